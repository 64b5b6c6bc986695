//! The grammar of selectors.

use std::iter::Peekable;
use std::vec::IntoIter;

#[derive(Debug, PartialEq)]
pub enum Selector {
    /// A name or glob, or `kind:value`. One in quotes is always a name.
    Word {
        text: String,
        quoted: bool,
    },
    /// With all that it needs and all after it, each up to this many steps away.
    Reach {
        from: Box<Selector>,
        before: usize,
        after: usize,
    },
    Not(Box<Selector>),
    All(Vec<Selector>),
    Any(Vec<Selector>),
}

#[derive(Debug, PartialEq)]
enum Token {
    Open,
    Close,
    BeforeRun(usize),
    After(usize),
    Word(String, bool),
}

const DEEPEST: usize = 64;

pub fn parse(text: &str) -> Result<Selector, String> {
    let mut parser = Parser { tokens: tokens(text)?.into_iter().peekable(), depth: 0 };
    let selector = parser.any()?;
    match parser.tokens.next() {
        None => Ok(selector),
        Some(Token::Close) => Err("a `)` has no `(`".into()),
        Some(_) => Err("join its parts with `and` or `or`".into()),
    }
}

fn tokens(text: &str) -> Result<Vec<Token>, String> {
    let (mut found, mut rest) = (Vec::new(), text);
    let digits = |text: &str| text.len() - text.trim_start_matches(|c: char| c.is_ascii_digit()).len();
    let depth = |digits: &str| digits.parse().unwrap_or(usize::MAX);
    loop {
        let touches =
            !rest.starts_with(char::is_whitespace) && matches!(found.last(), Some(Token::Close | Token::Word(..)));
        rest = rest.trim_start();
        let Some(first) = rest.chars().next() else { return Ok(found) };
        let number = digits(rest);
        let starts_operand = |text: &str| text[digits(text)..].starts_with(|c: char| !c.is_whitespace() && c != ')');
        let (token, length) = match first {
            '(' => (Token::Open, 1),
            ')' => (Token::Close, 1),
            '+' if touches => (Token::After(depth(&rest[1..=digits(&rest[1..])])), 1 + digits(&rest[1..])),
            '+' => (Token::BeforeRun(usize::MAX), 1),
            _ if number > 0 && rest[number..].strip_prefix('+').is_some_and(starts_operand) => {
                (Token::BeforeRun(depth(&rest[..number])), number + 1)
            }
            '"' | '\'' => {
                let (inner, _) = rest[1..].split_once(first).ok_or("a quote is not closed")?;
                (Token::Word(inner.into(), true), inner.len() + 2)
            }
            _ => {
                // Between the square brackets of an instance, any character may stand.
                let mut within = false;
                let ends = |c: char| {
                    within = c == '[' || (within && c != ']');
                    !within && (c.is_whitespace() || "()+".contains(c))
                };
                let length = rest.find(ends).unwrap_or(rest.len());
                (Token::Word(rest[..length].into(), false), length)
            }
        };
        found.push(token);
        rest = &rest[length..];
    }
}

struct Parser {
    tokens: Peekable<IntoIter<Token>>,
    depth: usize,
}

impl Parser {
    fn takes(&mut self, keyword: &str) -> bool {
        self.tokens
            .next_if(|token| matches!(token, Token::Word(word, false) if word.eq_ignore_ascii_case(keyword)))
            .is_some()
    }

    fn list(
        &mut self,
        keyword: &str,
        part: fn(&mut Self) -> Result<Selector, String>,
    ) -> Result<Vec<Selector>, String> {
        let mut parts = vec![part(self)?];
        while self.takes(keyword) {
            parts.push(part(self)?);
        }
        Ok(parts)
    }

    fn any(&mut self) -> Result<Selector, String> {
        self.list("or", |parser| parser.list("and", Self::term).map(Selector::All)).map(Selector::Any)
    }

    fn term(&mut self) -> Result<Selector, String> {
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err(format!("it nests deeper than the limit of {DEEPEST}"));
        }
        let term = if self.takes("not") { Selector::Not(self.term()?.into()) } else { self.reach()? };
        self.depth -= 1;
        Ok(term)
    }

    fn reach(&mut self) -> Result<Selector, String> {
        let before = self.tokens.next_if(|token| matches!(token, Token::BeforeRun(_)));
        let from = match self.tokens.next() {
            Some(Token::Word(text, quoted)) => Selector::Word { text, quoted },
            Some(Token::Open) => {
                let inner = self.any()?;
                self.tokens
                    .next_if_eq(&Token::Close)
                    .map(|_| inner)
                    .ok_or("a `(` is not closed, or `and` or `or` is missing")?
            }
            _ => return Err("a name is missing".into()),
        };
        let after = self.tokens.next_if(|token| matches!(token, Token::After(_)));
        let depth = |token| match token {
            Some(Token::BeforeRun(depth) | Token::After(depth)) => depth,
            _ => 0,
        };
        Ok(Selector::Reach { from: from.into(), before: depth(before), after: depth(after) })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// A term with its text.
    fn term() -> impl Strategy<Value = (String, Selector)> {
        let plain = "(tag:)?x[a-z0-9é*_-]{0,3}(\\[[a +()']{0,3}\\])?".prop_map(|text| (text.clone(), text, false));
        let quoted = "[a +()é]{0,3}|and".prop_map(|text| (format!("'{text}'"), text, true));
        let word =
            prop_oneof![plain, quoted].prop_map(|(written, text, quoted)| (written, Selector::Word { text, quoted }));
        reach(word).prop_recursive(4, 24, 3, |term| {
            let lists = prop::collection::vec(prop::collection::vec(term.clone(), 1..3), 1..3);
            let brackets = lists.prop_map(|lists| {
                let (written, any) =
                    joined(lists.into_iter().map(|all| joined(all, " and ", Selector::All)), " OR ", Selector::Any);
                (format!("({written})"), any)
            });
            let not = term.prop_map(|(written, term)| (format!("not {written}"), Selector::Not(term.into())));
            prop_oneof![reach(brackets), not]
        })
    }

    fn reach(from: impl Strategy<Value = (String, Selector)>) -> impl Strategy<Value = (String, Selector)> {
        let depth = |two| prop::sample::select(vec![("", 0), ("+", usize::MAX), (two, 2)]);
        (depth("2+"), from, depth("+2")).prop_map(|((left, before), (written, from), (right, after))| {
            (format!("{left}{written}{right}"), Selector::Reach { from: from.into(), before, after })
        })
    }

    fn joined(
        parts: impl IntoIterator<Item = (String, Selector)>,
        word: &str,
        list: fn(Vec<Selector>) -> Selector,
    ) -> (String, Selector) {
        let (written, parts): (Vec<_>, _) = parts.into_iter().unzip();
        (written.join(word), list(parts))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_selector_is_read_as_it_was_meant((written, term) in term()) {
            prop_assert_eq!(parse(&written), Ok(Selector::Any(vec![Selector::All(vec![term])])));
        }

        #[test]
        fn brackets_around_any_valid_text_change_nothing(text in "([()+1é' \u{a0}\"]|x|\\[.\\]| and | or |not ){0,9}") {
            if let Ok(from) = parse(&text) {
                let term = Selector::Reach { from: from.into(), before: 0, after: 0 };
                prop_assert_eq!(parse(&format!("({text})")), Ok(Selector::Any(vec![Selector::All(vec![term])])));
            }
        }
    }
}

//! An expression's tokens, read one by one.

use sqlparser::dialect::Dialect;
use sqlparser::tokenizer::{Location, Token, Tokenizer};

use crate::expression::mistake::{Mistake, Place};
use crate::model::value::excerpt;

/// Standard SQL, in which a name may also start with `$`.
#[derive(Debug)]
struct Names;

impl Dialect for Names {
    fn is_identifier_start(&self, c: char) -> bool {
        c.is_alphabetic() || c == '_' || c == '$'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || c == '_' || c == '$'
    }

    fn is_delimited_identifier_start(&self, c: char) -> bool {
        c == '"'
    }

    fn supports_nested_comments(&self) -> bool {
        true
    }
}

pub struct Tokens {
    /// Without blanks and comments.
    tokens: Vec<(Token, Place)>,
    next: usize,
    end: Place,
}

fn place(location: Location) -> Place {
    Place { line: location.line as usize, column: location.column as usize }
}

impl Tokens {
    pub fn new(text: &str) -> Result<Self, Mistake> {
        let mut all = Tokenizer::new(&Names, text)
            .tokenize_with_location()
            .map_err(|error| place(error.location).mistake(error.message.to_lowercase()))?;
        all.retain(|token| !matches!(token.token, Token::Whitespace(_)));
        let end = all.last().map_or(Place { line: 1, column: 1 }, |last| place(last.span.end));
        Ok(Self { tokens: all.into_iter().map(|token| (token.token, place(token.span.start))).collect(), next: 0, end })
    }

    pub fn peek(&self, ahead: usize) -> Option<&Token> {
        self.tokens.get(self.next + ahead).map(|(token, _)| token)
    }

    /// A word that is not in quotes, in lower case.
    pub fn peek_word(&self, ahead: usize) -> Option<String> {
        match self.peek(ahead)? {
            Token::Word(word) if word.quote_style.is_none() => Some(word.value.to_ascii_lowercase()),
            _ => None,
        }
    }

    pub fn place(&self) -> Place {
        self.tokens.get(self.next).map_or(self.end, |(_, place)| *place)
    }

    pub fn advance(&mut self) {
        self.next += 1;
    }

    /// Takes this token, if it is next.
    pub fn take(&mut self, token: &Token) -> bool {
        let is_next = self.peek(0) == Some(token);
        self.next += usize::from(is_next);
        is_next
    }

    /// Takes these keywords, which have a space between them, if all are next.
    pub fn take_words(&mut self, words: &str) -> bool {
        let is_at = |(ahead, word): (usize, &str)| self.peek_word(ahead).is_some_and(|w| w.eq_ignore_ascii_case(word));
        let are_next = words.split(' ').enumerate().all(is_at);
        if are_next {
            self.next += words.split(' ').count();
        }
        are_next
    }

    pub fn expect(&mut self, token: &Token) -> Result<(), Mistake> {
        if self.take(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub fn expect_words(&mut self, words: &str) -> Result<(), Mistake> {
        if self.take_words(words) { Ok(()) } else { Err(self.expected(words)) }
    }

    pub fn expected(&self, what: &str) -> Mistake {
        let found = self.peek(0).map_or_else(|| "the end".to_owned(), |token| excerpt(&token.to_string()));
        self.place().mistake(format!("expected {what}, but found {found}"))
    }
}

//! The grammar, with PostgreSQL's precedence. It never reads a token twice.

use sqlparser::tokenizer::Token;

use super::interval::Interval;
use super::names::{CLOCK_WORDS, RESERVED, TYPES, UNREPEATABLE_FUNCTIONS, main_name, type_named};
use super::tokens::Tokens;
use super::tree::{Arithmetic, Comparison, Form, Modifier, Node, too_deep};
use crate::error::suggest;
use crate::expression::limits::MAX_DEPTH;
use crate::expression::mistake::{Mistake, Place, not_repeatable};
use crate::model::CqlType;
use crate::model::value::excerpt;

/// How tightly an operator holds its operands, the loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Whole,
    Or,
    And,
    Not,
    Is,
    Compare,
    Like,
    Concat,
    Sum,
    Product,
    Zone,
    Sign,
    Cast,
}

type Parsed = Result<Node, Mistake>;

pub fn parse(text: &str) -> Parsed {
    let mut parser = Parser { tokens: Tokens::new(text)?, nesting: 0 };
    let tree = parser.whole()?;
    if parser.tokens.peek(0).is_some() { Err(parser.tokens.expected("an operator or the end")) } else { Ok(tree) }
}

struct Parser {
    tokens: Tokens,
    nesting: usize,
}

impl Parser {
    fn whole(&mut self) -> Parsed {
        self.above(Level::Whole)
    }

    /// An operand, with the operators after it that hold more tightly than `floor`.
    fn above(&mut self, floor: Level) -> Parsed {
        // An operand in parentheses takes two turns here, and makes one level of the tree.
        if self.nesting > 2 * MAX_DEPTH {
            return Err(too_deep(self.tokens.place()));
        }
        self.nesting += 1;
        let mut left = self.operand()?;
        let mut previous = Level::Whole;
        while let Some((level, form)) = self.next_operator().filter(|(level, _)| *level > floor) {
            let place = self.tokens.place();
            if level == Level::Compare && previous == Level::Compare {
                return place.refuse("comparisons cannot be chained; join them with AND");
            }
            left = match form {
                Some(form) => self.binary(left, form, level, place),
                None => self.suffix(left, level, place),
            }?;
            previous = level;
        }
        self.nesting -= 1;
        Ok(left)
    }

    /// The level of the next operator, and its form if it is one token between two operands.
    fn next_operator(&self) -> Option<(Level, Option<Form>)> {
        let compare = |comparison| (Level::Compare, Some(Form::Compare(comparison)));
        let arithmetic = |level, operator| (level, Some(Form::Arithmetic(operator)));
        Some(match self.tokens.peek(0)? {
            Token::Eq => compare(Comparison::Equal),
            Token::Neq => compare(Comparison::NotEqual),
            Token::Lt => compare(Comparison::Less),
            Token::LtEq => compare(Comparison::LessOrEqual),
            Token::Gt => compare(Comparison::Greater),
            Token::GtEq => compare(Comparison::GreaterOrEqual),
            Token::Plus => arithmetic(Level::Sum, Arithmetic::Add),
            Token::Minus => arithmetic(Level::Sum, Arithmetic::Subtract),
            Token::Mul => arithmetic(Level::Product, Arithmetic::Multiply),
            Token::Div => arithmetic(Level::Product, Arithmetic::Divide),
            Token::Mod => arithmetic(Level::Product, Arithmetic::Remainder),
            Token::StringConcat => (Level::Concat, Some(Form::Concat)),
            Token::DoubleColon => (Level::Cast, None),
            _ => match self.tokens.peek_word(0)?.as_str() {
                "or" => (Level::Or, Some(Form::Or)),
                "and" => (Level::And, Some(Form::And)),
                "is" => (Level::Is, None),
                "not" | "in" | "between" | "like" | "ilike" => (Level::Like, None),
                "at" => (Level::Zone, None),
                _ => return None,
            },
        })
    }

    fn binary(&mut self, left: Node, form: Form, level: Level, place: Place) -> Parsed {
        self.tokens.advance();
        let right = self.above(level)?;
        if matches!(form, Form::And | Form::Or) && left.form == form {
            return left.with(right);
        }
        Node::new(form, vec![left, right], place)
    }

    /// An operator that has a grammar of its own.
    fn suffix(&mut self, left: Node, level: Level, place: Place) -> Parsed {
        match level {
            Level::Cast => {
                self.tokens.advance();
                self.cast(left, place)
            }
            Level::Zone => {
                self.tokens.expect_words("AT TIME ZONE")?;
                Node::new(Form::AtTimeZone, vec![left, self.above(level)?], place)
            }
            Level::Is => self.is(left, place),
            _ => self.membership(left, place),
        }
    }

    fn is(&mut self, left: Node, place: Place) -> Parsed {
        self.tokens.advance();
        let negated = self.tokens.take_words("NOT");
        if self.tokens.take_words("DISTINCT FROM") {
            return Node::new(Form::Distinct { negated }, vec![left, self.above(Level::Is)?], place);
        }
        let value = match self.tokens.peek_word(0).as_deref() {
            Some("null") => None,
            Some("true") => Some(true),
            Some("false") => Some(false),
            _ => return Err(self.tokens.expected("NULL, TRUE, FALSE or DISTINCT FROM")),
        };
        self.tokens.advance();
        Node::new(Form::Is { value, negated }, vec![left], place)
    }

    /// `IN`, `BETWEEN`, `LIKE` or `ILIKE`, perhaps after `NOT`.
    fn membership(&mut self, left: Node, place: Place) -> Parsed {
        let negated = self.tokens.take_words("NOT");
        let mut args = vec![left];
        let form = if self.tokens.take_words("IN") {
            self.tokens.expect(&Token::LParen)?;
            args.push(self.whole()?);
            self.rest_of_list(&mut args)?;
            Form::In { negated }
        } else if self.tokens.take_words("BETWEEN") {
            args.push(self.above(Level::Like)?);
            self.tokens.expect_words("AND")?;
            args.push(self.above(Level::Like)?);
            Form::Between { negated }
        } else {
            let ignores_case = self.tokens.take_words("ILIKE");
            if !ignores_case && !self.tokens.take_words("LIKE") {
                return Err(self.tokens.expected("IN, BETWEEN, LIKE or ILIKE"));
            }
            args.push(self.above(Level::Like)?);
            if self.tokens.take_words("ESCAPE") {
                args.push(self.above(Level::Like)?);
            }
            Form::Like { negated, ignores_case }
        };
        Node::new(form, args, place)
    }

    /// What follows the first item of a list, up to and with its closing parenthesis.
    fn rest_of_list(&mut self, items: &mut Vec<Node>) -> Result<(), Mistake> {
        while self.tokens.take(&Token::Comma) {
            items.push(self.whole()?);
        }
        self.tokens.expect(&Token::RParen)
    }

    fn operand(&mut self) -> Parsed {
        let place = self.tokens.place();
        let form = match self.tokens.peek(0) {
            Some(Token::Word(_)) => return self.word(place),
            Some(Token::Minus | Token::Plus) => return self.signed(place),
            Some(Token::LParen) => {
                self.tokens.advance();
                let inner = self.whole()?;
                return self.tokens.expect(&Token::RParen).map(|()| inner);
            }
            Some(Token::Number(digits, false)) => Form::Number(digits.to_ascii_lowercase()),
            Some(Token::SingleQuotedString(text)) => Form::Text(text.clone()),
            _ => return Err(self.tokens.expected("a value")),
        };
        self.tokens.advance();
        Ok(Node::leaf(form, place))
    }

    fn signed(&mut self, place: Place) -> Parsed {
        let is_minus = self.tokens.peek(0) == Some(&Token::Minus);
        self.tokens.advance();
        let operand = self.above(Level::Sign)?;
        let form = match &operand.form {
            Form::Number(_) if !is_minus => return Ok(operand),
            _ if !is_minus => return place.refuse("a plus sign can only stand before a number, or between two values"),
            Form::Number(digits) => {
                Form::Number(digits.strip_prefix('-').map_or_else(|| format!("-{digits}"), str::to_owned))
            }
            Form::Interval(interval) => Form::Interval(interval.negated()),
            _ => return Node::new(Form::Negate, vec![operand], place),
        };
        Ok(Node::leaf(form, place))
    }

    /// An operand that starts with a word. What follows the word tells a field from a function or a type.
    fn word(&mut self, place: Place) -> Parsed {
        let Some(word) = self.tokens.peek_word(0) else { return self.field(place) };
        let constant = match (word.as_str(), self.tokens.peek(1)) {
            ("null", _) => Form::Null,
            ("true", _) => Form::Bool(true),
            ("false", _) => Form::Bool(false),
            ("case", _) => return self.case(place),
            ("not", _) => {
                self.tokens.advance();
                return Node::new(Form::Not, vec![self.above(Level::Not)?], place);
            }
            (word, _) if RESERVED.contains(&word) => {
                return place.refuse(format!(
                    "expected a value, but found the keyword `{word}`; put a field of that name in double quotes"
                ));
            }
            (word, _) if CLOCK_WORDS.contains(&word) => return place.refuse(not_repeatable(&format!("`{word}`"))),
            (_, Some(Token::LParen)) => return self.call(&word, place),
            (_, Some(Token::SingleQuotedString(text))) => return self.typed_literal(text.clone(), place),
            _ => return self.field(place),
        };
        self.tokens.advance();
        Ok(Node::leaf(constant, place))
    }

    fn field(&mut self, place: Place) -> Parsed {
        let mut names = Vec::new();
        while names.is_empty() || self.tokens.take(&Token::Period) {
            match self.tokens.peek(0) {
                Some(Token::Word(word)) if !word.value.is_empty() => names.push(word.value.clone()),
                _ => return Err(self.tokens.expected("a field's name")),
            }
            self.tokens.advance();
        }
        Ok(Node::leaf(Form::Field(names), place))
    }

    /// `DATE '2024-03-01'`, `INTERVAL '1 day'` or `INTERVAL '1' DAY`.
    fn typed_literal(&mut self, mut text: String, place: Place) -> Parsed {
        if !self.tokens.take_words("INTERVAL") {
            let cast = self.cast(Node::leaf(Form::Text(text), place), place)?;
            self.tokens.advance();
            return Ok(cast);
        }
        self.tokens.advance();
        if let Some(unit) = self.tokens.peek_word(0).filter(|word| Interval::is_unit(word)) {
            self.tokens.advance();
            text = format!("{text} {unit}");
        }
        interval(&text, place)
    }

    fn case(&mut self, place: Place) -> Parsed {
        self.tokens.advance();
        let mut args = Vec::new();
        let has_operand = !self.tokens.take_words("WHEN");
        if has_operand {
            args.push(self.whole()?);
            self.tokens.expect_words("WHEN")?;
        }
        loop {
            args.push(self.whole()?);
            self.tokens.expect_words("THEN")?;
            args.push(self.whole()?);
            if !self.tokens.take_words("WHEN") {
                break;
            }
        }
        args.push(if self.tokens.take_words("ELSE") { self.whole()? } else { Node::leaf(Form::Null, place) });
        self.tokens.expect_words("END")?;
        Node::new(Form::Case { has_operand }, args, place)
    }

    fn call(&mut self, name: &str, place: Place) -> Parsed {
        if UNREPEATABLE_FUNCTIONS.contains(&name) {
            return place.refuse(not_repeatable(&format!("`{name}()`")));
        }
        self.tokens.advance();
        self.tokens.advance();
        let (name, mut args) = match main_name(name) {
            "cast" => return self.cast_call(place),
            name if self.tokens.take(&Token::RParen) => return Ok(Node::leaf(Form::Call(name.into()), place)),
            "extract" => ("date_part", self.extract_arguments()?),
            "position" => ("strpos", self.position_arguments()?),
            "substring" => ("substring", self.substring_arguments()?),
            "trim" => self.trim_arguments()?,
            name => (name, vec![self.whole()?]),
        };
        self.rest_of_list(&mut args)?;
        Node::new(Form::Call(name.into()), args, place)
    }

    /// `year FROM x`
    fn extract_arguments(&mut self) -> Result<Vec<Node>, Mistake> {
        let part = match self.tokens.peek(0) {
            Some(Token::SingleQuotedString(part)) => part.to_ascii_lowercase(),
            _ => self.tokens.peek_word(0).ok_or_else(|| self.tokens.expected("a part of a date, such as year"))?,
        };
        let part = Node::leaf(Form::Text(part), self.tokens.place());
        self.tokens.advance();
        self.tokens.expect_words("FROM")?;
        Ok(vec![part, self.whole()?])
    }

    /// `'@' IN x`
    fn position_arguments(&mut self) -> Result<Vec<Node>, Mistake> {
        let sought = self.above(Level::Like)?;
        self.tokens.expect_words("IN")?;
        Ok(vec![self.whole()?, sought])
    }

    /// `x FROM 2 FOR 3`
    fn substring_arguments(&mut self) -> Result<Vec<Node>, Mistake> {
        let mut args = vec![self.whole()?];
        if self.tokens.take_words("FROM") {
            args.push(self.whole()?);
        }
        if self.tokens.take_words("FOR") {
            if args.len() == 1 {
                args.push(Node::leaf(Form::Number("1".into()), self.tokens.place()));
            }
            args.push(self.whole()?);
        }
        Ok(args)
    }

    /// `LEADING '0' FROM x`, with the function that does it.
    fn trim_arguments(&mut self) -> Result<(&'static str, Vec<Node>), Mistake> {
        let sides = [("LEADING", "ltrim"), ("TRAILING", "rtrim"), ("BOTH", "trim")];
        let name = sides.into_iter().find(|(side, _)| self.tokens.take_words(side)).map_or("trim", |(_, name)| name);
        let has_no_characters = self.tokens.take_words("FROM");
        let mut args = vec![self.whole()?];
        if !has_no_characters && self.tokens.take_words("FROM") {
            args.insert(0, self.whole()?);
        }
        Ok((name, args))
    }

    /// `x AS int)`
    fn cast_call(&mut self, place: Place) -> Parsed {
        let operand = self.whole()?;
        self.tokens.expect_words("AS")?;
        let cast = self.cast(operand, place)?;
        self.tokens.expect(&Token::RParen).map(|()| cast)
    }

    /// Reads the type that `operand` is cast to.
    fn cast(&mut self, operand: Node, place: Place) -> Parsed {
        if let Form::Text(text) = &operand.form
            && self.tokens.take_words("INTERVAL")
        {
            return interval(text, place);
        }
        let ty = self.type_name()?;
        let modifier = if self.tokens.take(&Token::LParen) { Some(self.modifier(&ty)?) } else { None };
        Node::new(Form::Cast(ty, modifier), vec![operand], place)
    }

    fn type_name(&mut self) -> Result<CqlType, Mistake> {
        let place = self.tokens.place();
        if self.tokens.take_words("TIMESTAMP WITHOUT TIME ZONE") {
            return place.refuse("a timestamp is always an instant, as in Cassandra; write `timestamp`");
        }
        let phrases = [
            ("DOUBLE PRECISION", CqlType::Double),
            ("CHARACTER VARYING", CqlType::Text),
            ("TIMESTAMP WITH TIME ZONE", CqlType::Timestamp),
        ];
        if let Some((_, ty)) = phrases.into_iter().find(|(phrase, _)| self.tokens.take_words(phrase)) {
            return Ok(ty);
        }
        let name = self.tokens.peek_word(0).ok_or_else(|| self.tokens.expected("a type"))?;
        self.tokens.advance();
        type_named(&name).ok_or_else(|| {
            let nearest = suggest(&name, TYPES.map(|(name, _)| name));
            place.mistake(format!("{} is not a type that a value can be cast to{nearest}", excerpt(&name)))
        })
    }

    /// `10, 2)`
    fn modifier(&mut self, ty: &CqlType) -> Result<Modifier, Mistake> {
        let modifier = match ty {
            CqlType::Text => Modifier::Length(self.count(1, 10 << 20)?),
            CqlType::Decimal => {
                let precision = self.count(1, 1000)?;
                let scale = if self.tokens.take(&Token::Comma) { self.count(0, precision)? } else { 0 };
                Modifier::Digits { precision: precision as u16, scale: scale as u16 }
            }
            _ => return self.tokens.place().refuse("only `decimal` and `varchar` take a size"),
        };
        self.tokens.expect(&Token::RParen).map(|()| modifier)
    }

    fn count(&mut self, least: u32, most: u32) -> Result<u32, Mistake> {
        let count = match self.tokens.peek(0) {
            Some(Token::Number(digits, false)) => digits.parse().ok().filter(|count| (least..=most).contains(count)),
            _ => None,
        };
        let count = count.ok_or_else(|| self.tokens.expected(&format!("a number from {least} to {most}")))?;
        self.tokens.advance();
        Ok(count)
    }
}

fn interval(text: &str, place: Place) -> Parsed {
    let interval = Interval::parse(text).map_err(|message| place.mistake(message))?;
    Ok(Node::leaf(Form::Interval(interval), place))
}

//! The tree of an expression. Ways of writing the same thing, such as `x::int` and `CAST(x AS integer)`, give one tree.

use super::interval::Interval;
use crate::expression::limits::MAX_DEPTH;
use crate::expression::mistake::{Mistake, Place};
use crate::model::CqlType;

pub struct Node {
    pub form: Form,
    pub args: Vec<Node>,
    pub place: Place,
    depth: usize,
}

/// What a node is. Its arguments are in the order in which they are written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Form {
    Null,
    Bool(bool),
    Number(String),
    Text(String),
    Interval(Interval),
    /// The names between the dots.
    Field(Vec<String>),
    Cast(CqlType, Option<Modifier>),
    /// Of two or more arguments, so that a long list of conditions is not deep.
    And,
    Or,
    Not,
    Negate,
    Arithmetic(Arithmetic),
    Concat,
    Compare(Comparison),
    /// `IS NULL`, `IS TRUE` or `IS FALSE`.
    Is {
        value: Option<bool>,
        negated: bool,
    },
    Distinct {
        negated: bool,
    },
    In {
        negated: bool,
    },
    Between {
        negated: bool,
    },
    /// The text, the pattern, and perhaps the escape character.
    Like {
        negated: bool,
        ignores_case: bool,
    },
    /// Perhaps an operand, then each `WHEN` and its `THEN`, and last the `ELSE`, which is NULL if none is written.
    Case {
        has_operand: bool,
    },
    AtTimeZone,
    /// A function, by its main name in lower case.
    Call(String),
}

/// The numbers in `decimal(10, 2)` and `varchar(20)`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Modifier {
    Digits { precision: u16, scale: u16 },
    Length(u32),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Node {
    pub fn leaf(form: Form, place: Place) -> Self {
        Self { form, args: Vec::new(), place, depth: 0 }
    }

    pub fn new(form: Form, args: Vec<Self>, place: Place) -> Result<Self, Mistake> {
        args.into_iter().try_fold(Self::leaf(form, place), Self::with)
    }

    /// Adds an argument.
    pub fn with(mut self, arg: Self) -> Result<Self, Mistake> {
        self.depth = self.depth.max(arg.depth + 1);
        self.args.push(arg);
        if self.depth > MAX_DEPTH { Err(too_deep(self.place)) } else { Ok(self) }
    }

    /// The path of each use of a field.
    pub fn paths(&self) -> Vec<String> {
        match &self.form {
            Form::Field(names) => vec![names.join(".")],
            _ => self.args.iter().flat_map(Self::paths).collect(),
        }
    }
}

pub fn too_deep(place: Place) -> Mistake {
    place.mistake(format!(
        "the expression is nested more than {MAX_DEPTH} deep, which is the limit; each operator of a chain such as \
         a + b + c counts, so group a long chain with parentheses"
    ))
}

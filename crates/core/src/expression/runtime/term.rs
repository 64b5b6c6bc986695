//! The tree of a compiled expression.

use chrono_tz::Tz;

use super::calendar::{DatePart, Period};
use super::date_format::DateFormat;
use super::decimal::Rounding;
use super::field::Field;
use super::like::Pattern;
use super::text::TextFunction;
use super::value::Value;
use crate::expression::syntax::{Arithmetic, Comparison, Interval, Modifier};
use crate::model::{Cause, CqlType, Reason, Reject};

/// An operation whose arguments have the types that it needs.
#[derive(Debug)]
pub struct Term {
    pub op: Op,
    pub args: Vec<Term>,
    pub ty: CqlType,
}

/// Arguments are in the order of the syntax tree.
#[derive(Debug)]
pub enum Op {
    Constant(Value<'static>),
    Field(Box<Field>),
    And,
    Or,
    /// `IS NULL`, `IS TRUE` or `IS FALSE`.
    Is(Option<bool>),
    Distinct,
    Compare(Comparison),
    In,
    Between,
    Case {
        has_operand: bool,
    },
    Coalesce,
    NullIf,
    Greatest,
    Least,
    /// `concat_ws`, whose first argument is the separator.
    Join,
    /// It gives NULL if any argument is NULL.
    Call(Function),
}

/// An operation on one to three values, of which none is NULL.
#[derive(Debug)]
pub enum Function {
    Not,
    Cast {
        zone: Tz,
        may_lose: bool,
    },
    Fit(Modifier),
    Arithmetic(Arithmetic),
    /// `div`, which drops the fraction.
    Quotient,
    Negate,
    Abs,
    Round(Rounding),
    Concat,
    Text(TextFunction),
    /// With a pattern that is known at the start.
    Matches(Pattern),
    Like {
        escape: Option<char>,
        ignores_case: bool,
    },
    Md5,
    Bucket,
    AddInterval(Interval, Tz),
    Truncate(Period, Tz),
    Extract(DatePart, Tz),
    Format(DateFormat, Tz),
    FromEpoch,
}

impl Term {
    /// Whether `wanted` holds for some field that the term reads. It is asked in the order of the text.
    pub fn any_field<'a>(&'a self, wanted: &mut impl FnMut(&'a Field) -> bool) -> bool {
        match &self.op {
            Op::Field(field) => wanted(field),
            _ => self.args.iter().any(|arg| arg.any_field(wanted)),
        }
    }

    /// Rejects a record for a failure of this term, and blames a field if the term reads only one.
    #[cold]
    pub fn reject(&self, reason: Reason) -> Box<Reject> {
        let mut first = None;
        let has_several = self.any_field(&mut |field| *first.get_or_insert(&field.path) != &field.path);
        Box::new(match first.filter(|_| !has_several) {
            Some(path) => Reject::in_field(Cause::Value, path, reason),
            None => Reject::new(Cause::Value, reason),
        })
    }
}

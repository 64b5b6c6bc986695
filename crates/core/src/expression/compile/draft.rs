//! A term whose type may not be known yet.

use crate::expression::mistake::{Mistake, Place};
use crate::expression::runtime::{Function, Op, Reading, Value};
use crate::expression::types::is_integer;
use crate::model::CqlType;

pub type Drafted = Result<Draft, Mistake>;

pub struct Draft {
    pub kind: Kind,
    pub args: Vec<Draft>,
    /// `None` while it is open.
    pub ty: Option<CqlType>,
    pub place: Place,
    /// It is a decimal only because open fields are read as that. Its source may well mean an integer.
    pub may_be_integer: bool,
}

pub enum Kind {
    Op(Op),
    /// `name` is the path as an expression writes it.
    Field {
        path: String,
        name: String,
        reading: Reading,
    },
    /// Text in quotes, which can stand for a value of any type.
    Literal(String),
    /// A division that may be of integers or of decimals, with the two ways to say which.
    UnclearDivision(String),
}

impl Draft {
    pub fn open(kind: Kind, args: Vec<Self>, place: Place) -> Self {
        Self { kind, args, ty: None, place, may_be_integer: false }
    }

    pub fn new(op: Op, args: Vec<Self>, ty: CqlType, place: Place) -> Self {
        Self { ty: Some(ty), ..Self::open(Kind::Op(op), args, place) }
    }

    pub fn call(function: Function, args: Vec<Self>, ty: CqlType, place: Place) -> Self {
        Self::new(Op::Call(function), args, ty, place)
    }

    pub fn constant(value: Value<'static>, ty: CqlType, place: Place) -> Self {
        Self::new(Op::Constant(value), Vec::new(), ty, place)
    }

    /// Puts a function of one argument around it.
    pub fn inside(self, function: Function, ty: CqlType) -> Self {
        let place = self.place;
        Self::call(function, vec![self], ty, place)
    }

    pub fn negated_if(self, negated: bool) -> Self {
        if negated { self.inside(Function::Not, CqlType::Boolean) } else { self }
    }

    /// Whether it has a type for which `test` holds.
    pub fn is(&self, test: impl Fn(&CqlType) -> bool) -> bool {
        self.ty.as_ref().is_some_and(test)
    }

    pub fn counts_as_integer(&self) -> bool {
        self.may_be_integer || self.is(is_integer) || matches!(self.kind, Kind::Op(Op::Constant(Value::Null)))
    }

    /// Its type, for a message.
    pub fn type_name(&self) -> String {
        self.ty.as_ref().map_or_else(|| "a value of no known type".to_owned(), CqlType::to_string)
    }

    /// Whether the argument at `index` may be given as the result, unchanged.
    pub fn passes_on(&self, index: usize) -> bool {
        match self.kind {
            Kind::Op(Op::Coalesce | Op::Greatest | Op::Least) => true,
            Kind::Op(Op::Case { has_operand }) => index + 1 == self.args.len() || is_then(index, has_operand),
            _ => false,
        }
    }

    /// The fields and literals that make it open.
    pub fn open_leaves(&self) -> Vec<&Kind> {
        match &self.kind {
            _ if self.ty.is_some() => Vec::new(),
            Kind::Field { .. } | Kind::Literal(_) => vec![&self.kind],
            _ => self.args.iter().flat_map(Self::open_leaves).collect(),
        }
    }

    /// The name of the first field that makes it open.
    pub fn open_field(&self) -> Option<&str> {
        self.open_leaves().into_iter().find_map(|leaf| match leaf {
            Kind::Field { name, .. } => Some(name.as_str()),
            _ => None,
        })
    }
}

/// Whether this argument of a `CASE` follows a `THEN`.
pub fn is_then(index: usize, has_operand: bool) -> bool {
    index > 0 && index.is_multiple_of(2) == has_operand
}

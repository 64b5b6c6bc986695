//! What an expression needs to know of the records that it will read.

use chrono_tz::Tz;

use crate::model::{CqlType, ValueOptions};

/// What is known of a field's type before an expression uses it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FieldType {
    /// It takes the type that its use asks for.
    Open,
    /// It also fills a column of this type, and is read as that, unless a cast directly around it asks for another.
    Usual(CqlType),
    /// It is a stored value of this type (a `Datum::Wire`), and can be read as no other.
    Fixed(CqlType),
}

/// Where an expression finds its fields.
pub trait Scope {
    /// The zone in which timestamps become dates and text. `None` is UTC.
    fn timezone(&self) -> Option<Tz>;

    /// Fails, with a message that has the nearest name, if there can be no such field.
    fn type_of(&self, path: &str) -> Result<FieldType, String>;

    /// The slot that will hold a field, and the options with which `value::encode` reads it as this type.
    ///
    /// One expression asks once for each path and type. A `Datum::Wire` in the slot must be of that type.
    fn bind(&mut self, path: &str, cql_type: &CqlType) -> (usize, ValueOptions);
}

/// A field that an expression reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Input {
    pub slot: usize,
    /// Whether the expression itself provides for its lack: some use of it is the operand of `IS [NOT] NULL`, or an
    /// argument of `COALESCE` other than the last.
    pub is_optional: bool,
}

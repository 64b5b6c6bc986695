//! Typed expressions, and what they do with each record.

mod absent;
mod arithmetic;
mod calendar;
mod cast;
mod date_format;
mod decimal;
mod evaluate;
mod field;
mod hash;
mod like;
mod output;
mod term;
mod text;
mod value;

pub use self::calendar::{DatePart, Period};
pub use self::cast::read_text;
pub use self::date_format::DateFormat;
pub use self::decimal::{Decimal, Rounding};
pub use self::field::{Field, Reading};
pub use self::like::Pattern;
pub use self::output::Output;
pub use self::term::{Function, Op, Term};
pub use self::text::TextFunction;
pub use self::value::Value;

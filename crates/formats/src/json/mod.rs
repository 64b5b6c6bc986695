//! JSON objects. Every other format but CSV is written as JSON first, or takes a shortcut to the same fields.

mod decoder;
mod reader;

#[cfg(feature = "messages")]
pub use self::decoder::{Extra, JsonDecoder, Wanted, syntax};
pub use self::reader::JsonReader;

//! Delimited text, as in RFC 4180 and as databases and their tools write it.

mod fields;
mod grammar;
mod header;
mod reader;
mod signs;
mod style;

pub use fields::Splitter;
pub use grammar::Grammar;
pub use header::{Header, find_header};
pub use reader::{Misread, RowReader};
pub use signs::check_escapes;
pub use style::Style;

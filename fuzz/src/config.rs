//! A table's settings, without those of the servers.

#[path = "../../src/config/column.rs"]
mod column;
#[path = "../../src/config/java_pattern.rs"]
mod java_pattern;
#[path = "../../src/config/table.rs"]
mod table;
#[path = "../../src/config/text.rs"]
mod text;
#[path = "../../src/config/values.rs"]
mod values;

pub use column::*;
pub use table::*;
pub use text::{Escapes, HeaderSetting, LineEnd};

pub type S3Settings = ();

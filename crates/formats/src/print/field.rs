//! A column of the output.

use lastword_core::model::CqlType;

/// A name, and the type of the cell that stands under it in every row.
pub type Field = (String, CqlType);

pub fn in_column(name: &str, cause: impl std::fmt::Display) -> String {
    format!("column `{name}`: {cause}")
}

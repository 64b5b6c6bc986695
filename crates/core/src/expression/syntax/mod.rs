//! An expression as it was written.
//!
//! `sqlparser` makes the tokens. The grammar is here, because its own tree has no place for an operator, no limit
//! on a chain such as `1 + 1 + ...`, and a printed form that may change with any release.

mod interval;
mod names;
mod parse;
mod print;
mod tokens;
mod tree;

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;

pub use self::interval::Interval;
pub use self::tree::{Arithmetic, Comparison, Form, Modifier, Node};
use super::limits::MAX_LENGTH;

/// An expression that has been parsed, but not yet typed. `Display` gives a canonical form, which is the same whatever
/// the spacing, comments and the case of keywords and functions, and which is stored in contracts, so it must never change.
#[derive(Clone, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Sql {
    text: Arc<str>,
    tree: Arc<Node>,
}

impl Sql {
    /// The dotted paths of the fields that it reads, each once.
    pub fn fields(&self) -> Vec<String> {
        self.tree.paths().into_iter().unique().collect()
    }

    /// The path of its field, if it is nothing but that.
    pub fn bare_field(&self) -> Option<String> {
        if let tree::Form::Field(names) = &self.tree.form { Some(names.join(".")) } else { None }
    }

    /// As the user wrote it.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn tree(&self) -> &Node {
        &self.tree
    }
}

impl TryFrom<String> for Sql {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.len() > MAX_LENGTH {
            return Err(format!("the expression is longer than {MAX_LENGTH} bytes, which is the limit"));
        }
        let tree = parse::parse(&text).map_err(|mistake| mistake.show(&text))?;
        Ok(Self { text: text.into(), tree: tree.into() })
    }
}

impl fmt::Display for Sql {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tree.fmt(f)
    }
}

impl fmt::Debug for Sql {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sql").field(&self.to_string()).finish()
    }
}

impl PartialEq for Sql {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

impl Eq for Sql {}

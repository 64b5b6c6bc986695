//! From the files as they were typed to one document, in which every table's section is written out.
//!
//! | Step | In |
//! |---|---|
//! | Replace each `${VAR}` | `variables` |
//! | Join the files that `include` names | `include` |
//! | Copy `[defaults]` into the tables | `defaults` |
//!
//! All that follows sees only the result. So what is stored about a table does not depend on how the file put it.

mod defaults;
mod include;
mod origins;
#[cfg(test)]
mod tests;
mod variables;

use std::path::Path;

pub(super) use self::origins::{Origins, without_value};
pub(super) use self::variables::{Lookup, environment, environment_without_secrets, escaped};
use crate::error::Result;

/// The settings of all the files, and where each was typed.
#[derive(Default)]
pub(super) struct Document {
    pub settings: toml::Table,
    pub origins: Origins,
}

impl Document {
    /// `text` is that of the first file, which has the path `file` if it was on a disk.
    pub fn read(file: Option<&Path>, text: &str, lookup: Lookup<'_>) -> Result<Self> {
        let mut document = include::read_all(file, text, lookup)?;
        defaults::apply(&mut document)?;
        Ok(document)
    }
}

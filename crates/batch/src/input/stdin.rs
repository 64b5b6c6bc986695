//! Standard input, which `-` names.

use std::io::Read;
use std::path::PathBuf;

use lastword_core::error::Result;
use lastword_formats::{FileBytes, Ranges};

use super::source::{Input, not_seekable};

pub struct StandardInput;

impl Input for StandardInput {
    fn name(&self) -> &str {
        "standard input"
    }

    fn identity(&self) -> Option<PathBuf> {
        None
    }

    fn size(&self) -> Option<u64> {
        None
    }

    fn has_changed(&self) -> bool {
        false
    }
}

impl FileBytes for StandardInput {
    fn stream(&self) -> Result<Box<dyn Read + '_>> {
        Ok(Box::new(std::io::stdin().lock()))
    }

    fn ranges(&self) -> Result<Ranges> {
        Err(not_seekable(self.name()))
    }
}

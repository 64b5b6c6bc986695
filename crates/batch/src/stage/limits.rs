//! The resources that sorting may use.

use std::path::PathBuf;

/// The memory and the folder that a load may use.
#[derive(Debug, Clone)]
pub struct SortLimits {
    pub memory: usize,
    pub dir: PathBuf,
}

//! A row or a message that gave no record.

use crate::model::{Cells, Reject, Tick};

/// A record that is set aside, with as much of its identity as could be read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rejected {
    pub reject: Reject,
    /// The cells of its key.
    pub key: Option<Cells>,
    /// Its date rounded down, if that is plausible.
    pub tick: Option<Tick>,
}

impl From<Reject> for Rejected {
    fn from(reject: Reject) -> Self {
        Self { reject, key: None, tick: None }
    }
}

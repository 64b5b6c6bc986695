//! The answer to a write.

use lastword_core::model::{Outcome, Reject};

/// What became of one record.
pub type WriteResult = Result<Outcome, Reject>;

//! Tells the user whether `--resume` can continue a load that has failed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lastword_core::error::Error;

/// Whether the stored checkpoint belongs to this load and is unfinished. If it does not, `--resume` might find the
/// checkpoint of other files.
#[derive(Debug, Clone, Default)]
pub struct Resumable(Arc<AtomicBool>);

impl Resumable {
    pub(super) fn set(&self, is_resumable: bool) {
        self.0.store(is_resumable, Ordering::Relaxed);
    }

    /// Adds advice on how to continue to the error that ended a load.
    pub fn advise(&self, error: Error) -> Error {
        match error {
            _ if !self.0.load(Ordering::Relaxed) => error,
            _ if error.is_unfinished_work() => {
                error.within("the load is partly written, and --resume goes on from there")
            }
            // These errors are fixed by changing the settings or the table, which invalidates the checkpoint.
            _ => error.within("the load is partly written; fix this, and run it again from the start"),
        }
    }
}

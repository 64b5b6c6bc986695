//! The limit on the size of a graph.

use crate::error::{Error, Place};

pub const MOST_STEPS: usize = 100_000;

pub fn too_many(at: &Place) -> Error {
    at.invalid(format_args!("this takes the run past the limit of {MOST_STEPS} steps"))
}

//! Keeps a panic of the Parquet library from ending the program.

use lastword_core::panics::unless_it_panics;

/// Runs the library's decoder, which answers some kinds of damage with a panic.
pub fn guarded<T, E: ToString>(decode: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    unless_it_panics(decode).ok_or("its parts contradict each other")?.map_err(|error| error.to_string())
}

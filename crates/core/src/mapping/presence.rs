//! Which of the fields that fill no cell a load has met.

use std::sync::atomic::AtomicBool;

/// What the rows so far have had, of the fields that fill no cell.
#[derive(Debug, Default)]
pub struct Presence {
    /// Whether `nulls = "keep"`, which is put off until `Mapping::keep_nulls`.
    pub keeps_nulls: bool,
    /// Whether the input is a whole snapshot, in which a field that is left out is null.
    pub absent_is_null: bool,
    pub delete_mark: AtomicBool,
    pub marked_live_row: AtomicBool,
    /// Whether some file's header has no field that `delete-when` reads.
    pub file_without_mark: AtomicBool,
    pub expiry: AtomicBool,
}

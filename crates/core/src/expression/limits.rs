//! How large an expression, and what it builds, may be. Numbers have the same limit as in a field.

/// The bytes of an expression's text.
pub const MAX_LENGTH: usize = 64 << 10;

/// How many operations may lie one inside the other. Every walk of a tree is recursive, and relies on this.
pub const MAX_DEPTH: usize = 64;

/// The bytes of a text that an expression builds. Cassandra takes no larger write by default.
pub const MAX_TEXT_BYTES: usize = if cfg!(fuzzing) { 64 << 10 } else { 16 << 20 };

/// The bytes of a pattern of `LIKE`. A match takes at most this many steps for each byte of the text.
pub const MAX_PATTERN_BYTES: usize = 1024;

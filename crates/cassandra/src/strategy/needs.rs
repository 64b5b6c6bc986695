//! What a strategy declares about itself.

/// What a strategy asks of a table and of its records. Start from `Needs::default()`, which asks nothing.
///
/// A table does not open if its strategy's needs contradict each other: `commutes` needs `dates`, `holds_stream`
/// excludes them, and `detects_stale` needs `dates` and `version_columns`, and excludes `commutes`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Needs {
    /// Every record has a date, and its version decides.
    pub dates: bool,
    /// A record has every mapped column.
    pub whole_rows: bool,
    /// Statements may be sent in any order, at once and again, with the same result. A non-frozen
    /// list doubles when it is written again, so the table can map none.
    pub commutes: bool,
    /// The table has a `bigint` version column and a `boolean` deleted column.
    pub version_columns: bool,
    /// The table's last clustering column is a `text` channel.
    pub channel_column: bool,
    /// Replies tell a stale record from a written one.
    pub detects_stale: bool,
    /// Consumers hold while a load runs, and then read again from before its export time.
    pub holds_stream: bool,
}

//! Compares one record with the stored row of its key, and decides whether and at which version to write it.
//!
//! # Where a tie is settled
//!
//! Cassandra resolves equal write times cell by cell, which can produce a row that nobody sent. So records with equal
//! dates are given different versions, or one of them is not written. A version is the date's tick plus a rank.
//!
//! | Equal dates between | Result | Where |
//! |---|---|---|
//! | A file and the stream | The message wins: its rank is at least 1, and a file row's is 0. But a snapshot taken after that tick overrules it | `MergeRules::precedence` in `rules.rs` |
//! | Two files, loaded one after the other | Different content is a [`Conflict::SameDate`] and is not written. A snapshot taken after that tick overrules the stored row | The same function |
//! | Two rows of one load | The later row wins in a plain load, and a snapshot is refused | `lastword-batch`, as it stages the rows |
//! | Two messages | The later offset wins, because it gets a higher rank | `order` in `lastword-stream` |
//! | A record that has no rank, such as a replayed one, and the stored row | Different content is a conflict | [`check_replay_tie`] |
//!
//! # The steps
//!
//! 1. [`MergeRules`] holds what is known about the input and the table.
//! 2. [`MergeRules::decide`] returns a [`Decision`]. `testscripts/merge/` shows its cases as examples.
//! 3. [`ReadBack`] reads the rows that a tombstone may have hidden, and [`MergeRules::review`] gives their outcomes.

mod action;
mod confirmed;
mod conflict;
mod dates;
mod decide;
mod difference;
mod merger;
mod planned;
mod read_back;
mod resolution;
mod review;
mod rules;
mod tie;
mod winning_row;

pub use action::{Action, Decision};
pub use conflict::{Conflict, ConflictCounts};
pub use dates::DateSummary;
pub use decide::{removes, spare_newer_collections};
pub use difference::{Difference, differences};
pub use merger::RecordMerger;
pub use planned::PlannedWrite;
pub use read_back::{FinalResult, ROWS_PER_READ, ReadBack};
pub use resolution::Resolution;
pub use review::Review;
pub use rules::MergeRules;
pub use tie::check_replay_tie;
pub use winning_row::WinningRow;

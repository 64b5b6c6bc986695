//! The bulk load: files into a table.
//!
//! | Module | Job |
//! |---|---|
//! | [`input`] | The files that a command line names, on a disk or in S3 |
//! | [`stage`] | Their rows, checked and sorted by token on disk |
//! | [`compare`] | The staged rows against the table's, and the writes that follow |
//! | [`load`] | The steps of a load, and its safety checks |
//! | [`follow`] | A leader's rows against its followers', to verify or rebuild those |
//! | [`rejects`] | The rows that were set aside, and their replay |
//! | [`swept`] | The rows that a sweep has deleted, and putting them back |
//! | [`erase`] | Removing keys for good, from the table and from those files |
//! | [`pause`] | Holding the stream during a load, under the `pause` strategy |
//!
//! Invariants:
//!
//! - Nothing is written until every row has been read and every safety check has passed.
//! - Memory is bounded by `--memory`, whatever the size of the input.
//! - A load that was killed can be run again, or resumed, with the same result.

pub mod compare;
pub mod erase;
pub mod follow;
pub mod input;
pub mod load;
pub mod metrics;
pub mod pause;
pub mod rejects;
pub mod report_file;
pub mod stage;
pub mod swept;

//! The settings on which all writers of a table must agree, or their versions do not compare.
//!
//! A contract belongs to one [generation](super::generation) of a table, and also says whether that still waits for
//! its [adoption](super::adoption).

mod existing_rows;
mod monitor;
mod notice;
mod read;
mod terms;
mod update;

pub use self::monitor::{Recheck, watch};
pub(crate) use self::notice::LastReading;
pub(super) use self::read::generation;
pub use self::read::{check_reader, recorded, stored};
pub use self::terms::Contract;
pub(crate) use self::update::agree;
pub use self::update::{OnDifferentContract, adopt, check_writer, preview, record};

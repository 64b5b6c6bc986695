//! The settings on which all writers of a table must agree, or their versions do not compare.
//!
//! A contract belongs to one [generation](super::generation) of a table, and also says whether that still waits for
//! its [adoption](super::adoption).

mod existing_rows;
mod follower_list;
mod leadership;
mod listing;
mod monitor;
mod notice;
mod read;
mod terms;
mod update;

pub use self::follower_list::FollowerList;
pub use self::listing::{is_built, mark_built};
pub use self::monitor::{Recheck, check_running_writer, watch};
pub use self::notice::NOTICE_TIME;
pub(crate) use self::notice::{LastReading, VALID_FOR};
pub(super) use self::read::generation;
pub use self::read::{check_reader, recorded, stored};
pub use self::terms::Contract;
pub(crate) use self::update::agree;
pub use self::update::{OnDifferentContract, adopt, check_writer, preview, record};

//! The rows that a sweep deletes. Each is saved whole before its delete, so that `lastword unsweep` can put it back.
//!
//! | Module | Job |
//! |---|---|
//! | [`line`] | The format of a file of swept rows |
//! | [`whole`] | Reads every column of a row, whoever writes it |
//! | [`save`] | A load's side: writes the file |
//! | [`file`] | Reads the file, and checks that it may be undone |
//! | [`restore`] | Puts one row back |
//! | [`unsweep`] | Puts a file's rows back, and counts them |

mod file;
mod line;
mod restore;
mod save;
mod unsweep;
mod whole;

pub(crate) use self::line::SweptRow;
pub use self::save::SweptRows;
pub use self::unsweep::{UnsweepOptions, Unswept, unsweep};

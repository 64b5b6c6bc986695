//! Rejected rows. A load keeps each in a file with its bytes, line and reason, from which it can be listed and
//! replayed.

mod collector;
mod files;
mod loaded;
mod rebuilt;
mod rejected_row;
mod replay;
mod rewrite;

pub use self::collector::{Rejects, RejectsReport};
pub use self::files::{ListedFile, find, list};
pub use self::loaded::RejectsLoaded;
pub use self::rebuilt::RebuiltRow;
pub use self::rejected_row::{DamagedLine, RejectedRow};
pub use self::replay::replay;

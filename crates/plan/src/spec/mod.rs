//! A plan as its files declare it: checked for form, with nothing expanded.

mod draft;
mod entry;
mod fields;
mod files;
mod keys;
mod layers;
mod load;
mod module;
mod scan;
mod script;
mod wait;

pub use self::entry::Entry;
pub use self::fields::{Command, FailurePolicy};
pub use self::files::{PlanReader, locate};
pub use self::load::Load;
pub use self::module::{Body, DEFAULT_POOL, Module, Plan, by_row};
pub use self::script::{RENDERED, Script};
pub use self::wait::Wait;

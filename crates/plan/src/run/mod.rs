//! Carries out a run, either in one process (`sequencer`) or in one process for each step (`worker`).
//!
//! Both drive the `engine`, which decides what starts when. A `job` runs the commands of one step.

mod attempt;
mod context;
mod engine;
mod flow;
mod focus;
mod gate;
mod job;
mod loaded;
mod process;
mod roles;
mod sequencer;
mod signals;
mod summary;
pub mod view;
mod wait;
mod worker;

pub use self::context::RunContext;
pub use self::focus::{Focus, Part};
pub use self::roles::{Role, Roles};
pub use self::sequencer::{close_abandoned, run_to_end};
pub use self::signals::Signals;
pub use self::worker::{close, watch_deadline, work};

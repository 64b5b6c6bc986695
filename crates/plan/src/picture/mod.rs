//! The dataflow of a plan, and pictures of it.

mod dataflow;
mod print;
mod views;

pub use self::dataflow::{Dataflow, Unit};
pub use self::views::{Edge, Kind, Picture};

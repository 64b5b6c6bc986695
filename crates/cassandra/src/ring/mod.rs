//! Divides the token ring into ranges, and works on them so that every node is busy.

mod lanes;
mod ranges;
mod shard;
mod slices;

pub use self::lanes::{across, lane_memory, lanes};
pub use self::ranges::TokenRanges;
pub use self::shard::Shard;
pub use self::slices::{SLICES, Slices, slice_of};

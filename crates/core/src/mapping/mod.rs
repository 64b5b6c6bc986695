//! Fields to a record, whatever their format. It takes two steps:
//!
//! 1. A format decodes a row or a message once. It puts each field that a [`Projection`](projection::Projection) wants
//!    in its slot, and what a message says of itself in a [`Change`].
//! 2. A [`Mapping`] projects those to its table: it dates the record, and encodes each value for its column.

mod change;
mod computed;
mod dates;
mod expressions;

mod load;
mod lost_fields;
mod members;
mod notices;
mod presence;
mod project;
pub mod projection;
mod projector;
mod rejected;
mod set;
mod slots;
mod table_mapping;
pub mod unsigned;

pub use self::change::Change;
pub use self::expressions::SEND_WHOLE_ROWS;

pub use self::members::Members;
pub use self::notices::{FileEnds, Notices};
pub use self::projection::fold;
pub use self::projector::Projector;
pub use self::rejected::Rejected;
pub use self::set::{Mapped, MappedRow, MappingSet};
pub use self::table_mapping::{MappedColumn, Mapping, NEEDS_WHOLE_ROWS, Requirements};

//! The rows that a leader's row gives a query table. They depend on that row alone.

mod derivation;
mod paths;

pub use self::derivation::{Derivation, MOST_ELEMENTS};
pub use self::paths::LeaderScope;

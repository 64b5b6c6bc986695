//! How long a table's rows live.

use lastword_core::config::TableSettings;
use lastword_core::model::TableShape;

/// What makes a table's rows expire.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    Unlimited,
    /// The `ttl` setting.
    ByRecord,
    /// The table's `default_time_to_live`, which counts from the last write.
    ByDefault,
}

impl Lifetime {
    pub(super) fn of(settings: &TableSettings, shape: &TableShape) -> Self {
        match (&settings.ttl, shape.default_ttl) {
            (Some(_), _) => Self::ByRecord,
            (None, 0) => Self::Unlimited,
            (None, _) => Self::ByDefault,
        }
    }
}

//! A write that has been decided on.

use lastword_core::model::{Record, Token};

use super::action::Action;

/// A record at the version at which it is written, with what is to follow the write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PlannedWrite {
    pub token: Token,
    pub action: Action,
    pub record: Record,
}

//! A write that has been decided on.

use lastword_core::model::{Record, Token};

use super::action::Action;

/// A record whose version is the one to write at, and the purpose of the write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PlannedWrite {
    pub token: Token,
    pub action: Action,
    pub record: Record,
}

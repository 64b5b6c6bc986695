//! One life of a table's rows: from `CREATE TABLE` or a `TRUNCATE`, up to the next `TRUNCATE` or `DROP TABLE`.
//!
//! All that the state says of a table's rows is filed under the [name](Generation::name) of a generation, and so says
//! nothing of a later one. The [contract](super::contract) records the latest.
//!
//! A table that is made again has a new id. A truncation shows only as a time on each node, and nodes come and go:
//!
//! | The generation began with | The nodes now say | It has ended |
//! |---|---|---|
//! | A 10, B 11 | A 10 | no: B is down |
//! | A 10 | A 10, B 11 | no: B was down, and A would know of another truncation |
//! | A 10, B 11 | A 10, C never | no: C has replaced B |
//! | A 10, B 11 | A 50, C 51 | yes |
//! | A 10, B 11 | C 51 | only if it began before 51, by the writer's clock |

use lastword_core::error::Result;
use lastword_core::model::{TableShape, now};
use serde::{Deserialize, Serialize};

use crate::store::{Store, Truncations};

/// Identifies one life of a table's rows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Generation {
    pub(super) table_id: String,
    /// How many truncations have been noticed since the table got its first contract.
    pub(super) number: u64,
    /// The truncation times that the nodes reported when this generation was first seen.
    truncations: Truncations,
    /// When this generation was first seen.
    pub(super) seen: i64,
}

impl Generation {
    /// The table's generation now, given the one that its contract has.
    pub(super) async fn find(store: &Store, shape: &TableShape, recorded: Option<&Self>) -> Result<Self> {
        let truncations = store.truncations(&shape.id).await?;
        let number = match recorded.filter(|recorded| recorded.table_id == shape.id) {
            Some(recorded) if !recorded.has_ended(&truncations) => return Ok(recorded.clone()),
            Some(recorded) => recorded.number + 1,
            None => 0,
        };
        let seen = truncations.values().copied().fold(now(), i64::max);
        Ok(Self { table_id: shape.id.clone(), number, truncations, seen })
    }

    /// The table's id, and after a truncation `+` and a number. It has no `/` and no `:`.
    pub fn name(&self) -> String {
        match self.number {
            0 => self.table_id.clone(),
            number => format!("{}+{number}", self.table_id),
        }
    }

    pub(super) fn has_ended(&self, truncations: &Truncations) -> bool {
        // Nodes that answered both times are compared with their own earlier answers, so clock skew plays no part.
        let mut truncated_again =
            truncations.iter().filter_map(|(node, time)| Some(time > self.truncations.get(node)?)).peekable();
        if truncated_again.peek().is_some() {
            return truncated_again.any(|is_later| is_later);
        }
        truncations.values().any(|time| *time > self.seen)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn said(times: &[(&str, i64)]) -> Truncations {
        times.iter().map(|(node, time)| ((*node).to_owned(), *time)).collect()
    }

    fn ends(then: &[(&str, i64)], now: &[(&str, i64)]) -> bool {
        Generation { table_id: String::new(), number: 0, truncations: said(then), seen: 20 }.has_ended(&said(now))
    }

    #[test]
    fn nodes_that_come_and_go_or_do_not_tell_end_nothing() {
        assert!(!ends(&[("a", 10), ("b", 11)], &[("a", 10)]));
        assert!(!ends(&[("a", 10)], &[("a", 10), ("clock ahead", 30)]));
        assert!(!ends(&[("a", 10), ("b", 11)], &[("a", 0), ("new", 0)]));
        assert!(!ends(&[("a", 10)], &[]) && !ends(&[], &[("a", 10)]));
    }

    #[test]
    fn a_truncation_shows_on_any_node() {
        assert!(ends(&[("a", 0)], &[("a", 15)]));
        assert!(ends(&[("a", 10), ("b", 11)], &[("a", 10), ("b", 50)]));
        assert!(ends(&[("a", 10)], &[("new", 50)]) && ends(&[], &[("a", 50)]));
    }
}

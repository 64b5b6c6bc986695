//! What `verify` last found about a table, kept in the keyspace for `lastword status`.
//!
//! Each shard of a load proves its own part of the ring, so a table can have several verdicts at once. One stands until
//! later ones have covered all of its part:
//!
//! | Saved, oldest first | [`Verdict::last`] gives |
//! |---|---|
//! | 0/2 wrong, 1/2 right | 0/2 wrong |
//! | 0/2 wrong, the whole ring right | the whole ring right |
//! | the whole ring wrong, 0/2 right | the whole ring wrong |
//! | the whole ring wrong, 0/2 right, 1/2 right | 1/2 right |

use std::cmp::Reverse;

use chrono::{DateTime, SubsecRound, Utc};
use indexmap::IndexMap;
use lastword_core::error::Result;
use lastword_core::model::TableName;
use serde::{Deserialize, Serialize};

use super::history::KEPT;
use crate::ring::{Shard, Slices, TokenRanges};
use crate::store::{StateDocument, Store};

/// The result of one `verify` of a table, or of one shard of it. It holds no key and no value.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Verdict {
    pub ended: DateTime<Utc>,
    pub outcome: VerdictOutcome,
    /// Why it could not finish.
    pub error: Option<String>,
    /// The time of the export. There is none for a follower, which is compared with its leader.
    pub as_of: Option<DateTime<Utc>>,
    /// `0/1` is the whole ring.
    pub shard: String,
    /// The counts that `verify` prints, such as `equal` and `missing`; empty if it could not finish.
    pub counts: IndexMap<String, u64>,
}

/// What `verify` has concluded, from the best to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum VerdictOutcome {
    Right,
    /// It could not finish, and so has proved nothing.
    Failed,
    /// Some rows differ, or cannot be shown to be right.
    Wrong,
}

impl VerdictOutcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Right => "right",
            Self::Failed => "failed",
            Self::Wrong => "wrong",
        }
    }
}

impl StateDocument for Verdict {
    const KIND: &'static str = "verdict";
    const FORMAT: u64 = 1;
}

impl Verdict {
    /// A verdict that is reached now, and has no counts yet. `as_of` is in microseconds since 1970.
    pub fn new(outcome: VerdictOutcome, as_of: Option<i64>, shard: String) -> Self {
        let (ended, as_of) = (Utc::now().trunc_subsecs(3), as_of.and_then(DateTime::from_timestamp_micros));
        Self { ended, outcome, error: None, as_of, shard, counts: IndexMap::new() }
    }

    /// Replaces the earlier verdict of its shard. Does nothing in a keyspace where nothing has been written yet.
    pub async fn save(&self, store: &Store, table: &TableName) -> Result<()> {
        let (state, stamp) = (store.state(table), self.ended.timestamp_micros());
        if state.exists().await? { state.put_for(&self.shard, self, stamp, KEPT).await } else { Ok(()) }
    }

    /// The worst of the verdicts that still stand, and of equally bad ones the latest.
    pub async fn last(store: &Store, table: &TableName) -> Result<Option<Self>> {
        let state = store.state(table);
        let saved = if state.exists().await? { state.all::<Self>().await? } else { Vec::new() };
        Ok(worst_standing(saved.into_iter().map(|(_, verdict)| verdict).collect()))
    }

    fn slices(&self) -> Slices {
        self.shard.parse().map_or(Slices::ALL, Shard::slices)
    }
}

fn worst_standing(mut verdicts: Vec<Verdict>) -> Option<Verdict> {
    verdicts.sort_by_key(|verdict| Reverse(verdict.ended));
    let mut uncovered = TokenRanges::of(Slices::ALL.tokens());
    verdicts.retain(|verdict| {
        let tokens = verdict.slices().tokens();
        let stands = uncovered.meets(&tokens);
        uncovered.remove(&tokens);
        stands
    });
    verdicts.into_iter().max_by_key(|verdict| (verdict.outcome, verdict.ended))
}

#[cfg(test)]
mod tests {
    use super::VerdictOutcome::{Failed, Right, Wrong};
    use super::*;

    fn last_of(oldest_first: &[(&str, VerdictOutcome)]) -> String {
        let verdicts = oldest_first.iter().zip(0..).map(|((shard, outcome), second)| Verdict {
            ended: DateTime::from_timestamp(second, 0).unwrap(),
            ..Verdict::new(*outcome, None, (*shard).to_owned())
        });
        let last = worst_standing(verdicts.collect()).unwrap();
        format!("{} {}", last.shard, last.outcome.name())
    }

    #[test]
    fn a_verdict_stands_until_later_ones_cover_its_part_of_the_ring() {
        assert_eq!(last_of(&[("0/2", Wrong), ("1/2", Right)]), "0/2 wrong");
        assert_eq!(last_of(&[("0/2", Wrong), ("1/2", Failed)]), "0/2 wrong");
        assert_eq!(last_of(&[("0/2", Wrong), ("0/1", Right)]), "0/1 right");
        assert_eq!(last_of(&[("0/1", Wrong), ("0/2", Right)]), "0/1 wrong");
        assert_eq!(last_of(&[("0/1", Wrong), ("0/2", Right), ("1/2", Right)]), "1/2 right");
    }
}

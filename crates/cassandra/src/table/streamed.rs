//! Which versions a table's stream can have written.
//!
//! With each commit the consumer stores a position, which has bounds on the versions that it has given so far. This
//! reads only those bounds, so that a reader needs neither Kafka nor the consumer's code.

use lastword_core::error::Result;
use lastword_core::model::{Rank, TableName, Tick, Ticks, Version};
use serde::{Deserialize, Serialize};

use crate::store::{StateDocument, Store};

/// Nearly every message has a rank up to this, and few clocks show so few microseconds past a tick.
const USUAL_RANK: Rank = Rank::new(16);

/// The part of a consumer's position that bounds its versions.
#[derive(Serialize, Deserialize)]
pub struct PositionBounds {
    seal: Option<Seal>,
}

impl StateDocument for PositionBounds {
    const KIND: &'static str = "position";
    const FORMAT: u64 = 2;
}

#[derive(Serialize, Deserialize)]
struct Seal {
    summary: Bounds,
}

#[derive(Serialize, Deserialize)]
struct Bounds {
    /// Of a change log.
    peaks: Peaks,
    /// Of any other topic.
    floors: Vec<Span>,
}

/// The highest versions of a few keys, and that of all others.
#[derive(Serialize, Deserialize)]
struct Peaks {
    keys: Vec<(Version, u64)>,
    others: Option<Version>,
}

/// The highest rank among the messages of some ticks.
#[derive(Serialize, Deserialize)]
struct Span {
    first: Tick,
    last: Tick,
    rank: Rank,
}

/// How a version compares with those of the committed messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// No committed message has it.
    Outside,
    /// It lies within bounds which are so wide that any clock's reading would.
    Loose,
    /// Messages of about its date have such ranks.
    Close,
}

/// The bounds of all partitions of a table's topics.
#[derive(Default)]
pub struct StreamedVersions(Vec<Bounds>);

impl StreamedVersions {
    /// `lastword_state` must exist.
    pub async fn read(store: &Store, table: &TableName) -> Result<Self> {
        let positions = store.state(table).all::<PositionBounds>().await?;
        Ok(Self(positions.into_iter().filter_map(|(_, position)| Some(position.seal?.summary)).collect()))
    }

    pub fn fit(&self, version: Version, ticks: Ticks) -> Fit {
        let tick = ticks.tick_of(version);
        let by_rank_alone = if version.rank_above(tick) <= USUAL_RANK { Fit::Close } else { Fit::Loose };
        let mut best = Fit::Outside;
        for Bounds { peaks, floors } in &self.0 {
            let peak = peaks.keys.iter().map(|(version, _)| *version).chain(peaks.others).max();
            if Some(version) <= peak {
                best = best.max(by_rank_alone);
            }
            for span in floors {
                if span.first <= tick && version <= Version::of(span.last.min(tick), span.rank) {
                    let fills_the_tick = Version::of(tick, span.rank) >= ticks.last(version);
                    best = best.max(if fills_the_tick { by_rank_alone } else { Fit::Close });
                }
            }
        }
        best
    }
}

#[cfg(test)]
mod tests {
    use lastword_core::model::Precision;

    use super::Fit::{Close, Loose, Outside};
    use super::*;

    fn fits<const N: usize>(bounds: &str, versions: [i64; N]) -> [Fit; N] {
        let streamed = StreamedVersions(vec![serde_json::from_str(bounds).unwrap()]);
        let ticks = Ticks { precision: Precision::Ms, timezone: chrono_tz::UTC };
        versions.map(|version| streamed.fit(Version::from_micros(version), ticks))
    }

    #[test]
    fn a_version_fits_the_dates_and_ranks_of_the_messages() {
        let bounds = r#"{"peaks": {"keys": []}, "floors": [{"first": 2000, "last": 9000, "rank": 175}]}"#;
        assert_eq!(fits(bounds, [1001, 2001, 9175, 5176, 10_001]), [Outside, Close, Close, Outside, Outside]);
    }

    #[test]
    fn where_any_rank_is_possible_only_a_usual_one_is_close() {
        let outgrown = r#"{"peaks": {"keys": []}, "floors": [{"first": 2000, "last": 9000, "rank": 1500}]}"#;
        let change_log = r#"{"peaks": {"keys": [[10500, 7]], "others": 3001}, "floors": []}"#;
        for bounds in [outgrown, change_log] {
            assert_eq!(fits(bounds, [5002, 5432, 10_501]), [Close, Loose, Outside]);
        }
    }
}

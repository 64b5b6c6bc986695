//! Debezium's events once `ExtractNewRecordState` has taken their envelope off. They come as plain rows, with some of
//! the envelope in added fields such as `__deleted` and `__source_ts_ms`.

use std::collections::VecDeque;

use serde::Deserializer;
use serde_json::value::RawValue;

use lastword_core::mapping::Members;
use lastword_core::mapping::projection::Projection;

/// How many deletes may wait for their tombstones. A tombstone follows its delete closely, or is never sent.
const AWAITED_TOMBSTONES: usize = 1_024;

/// What the added fields say of the event.
#[derive(Default)]
pub struct Flattened<'a> {
    deleted: Option<bool>,
    op: Option<&'a str>,
    pub connector: Option<&'a str>,
    commit_micros: Option<i64>,
    commit_millis: Option<i64>,
}

impl<'a> Flattened<'a> {
    /// `None` if the row has none of Debezium's added fields.
    pub fn of(row: &'a str) -> Option<Self> {
        if !row.contains("\"__") {
            return None;
        }
        let mut found: Option<Self> = None;
        let members = Members(|name: &str, raw: &'a RawValue| {
            let text = raw.get().trim_matches('"');
            let count = text.parse::<i64>().ok();
            match name {
                "__deleted" => found.get_or_insert_default().deleted = Some(text == "true"),
                "__op" => found.get_or_insert_default().op = Some(text),
                "__connector" | "__source_connector" => found.get_or_insert_default().connector = Some(text),
                "__source_ts_ms" => found.get_or_insert_default().commit_millis = count,
                "__source_ts_us" => found.get_or_insert_default().commit_micros = count,
                "__source_ts_ns" => found.get_or_insert_default().commit_micros = count.map(|nanos| nanos / 1_000),
                "__lsn" | "__source_lsn" | "__source_table" | "__source_db" => {
                    found.get_or_insert_default();
                }
                _ => {}
            }
        });
        serde_json::Deserializer::from_str(row).deserialize_map(members).ok()?;
        found
    }

    /// Whether the source deleted the row.
    pub fn is_delete(&self) -> bool {
        self.deleted.unwrap_or(self.op == Some("d"))
    }

    /// Whether the settings name the field that tells a delete, and so decide what it means.
    pub fn is_overridden(&self, projection: &Projection) -> bool {
        projection.find(if self.deleted.is_some() { "__deleted" } else { "__op" }).is_some()
    }

    pub fn is_insert(&self) -> bool {
        matches!(self.op, Some("c" | "r"))
    }

    /// The commit time, and the microseconds in its unit where that is coarse.
    pub fn committed(&self) -> Option<(i64, i64)> {
        let from_millis = self.commit_millis.map(|millis| (millis.saturating_mul(1_000), 1_000));
        self.commit_micros.map(|micros| (micros, 0)).or(from_millis)
    }
}

/// The keys of the latest flattened deletes. The tombstone that follows each adds nothing, and is skipped.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct AwaitedTombstones(VecDeque<Vec<u8>>);

impl AwaitedTombstones {
    pub fn add(&mut self, key: &[u8]) {
        if self.0.len() == AWAITED_TOMBSTONES {
            self.0.pop_front();
        }
        self.0.push_back(key.to_vec());
    }

    /// Forgets the delete of this key, and answers whether there was one.
    pub fn take(&mut self, key: &[u8]) -> bool {
        let place = self.0.iter().rposition(|deleted| deleted == key);
        place.and_then(|place| self.0.remove(place)).is_some()
    }
}

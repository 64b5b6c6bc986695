//! Sends partitions back for the loads that they have not honoured.
//!
//! What a partition has honoured is a note on its commit, so the two change together and pass together from one
//! consumer to the next. A partition is committed at 900 with load 6, and load 7 has the TIME 02:00. Its first
//! message since 01:55 is at 640, so it is committed at 640 with load 7. From 500 it would have stayed at 500.

use serde::{Deserialize, Serialize};

use super::offsets::Resume;
use super::sink::Sink;
use crate::error::{Error, Result};
use crate::kafka::{Brokers, CommitNotes};
use crate::model::show_date;
use crate::table::lease::{Honoured, Loads};

const FORMAT: u64 = 1;

/// The metadata of a commit.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    format: u64,
    pub honoured: Honoured,
    /// The committer's clock. The next owner writes above it, even if its own is behind.
    clock: i64,
}

impl Note {
    pub fn print(honoured: &Honoured, clock: i64) -> String {
        serde_json::json!(Self { format: FORMAT, honoured: honoured.clone(), clock }).to_string()
    }

    /// A commit that another strategy or another tool has made has honoured nothing.
    pub fn of(notes: &CommitNotes, partition: i32) -> Result<Self> {
        let note: serde_json::Value =
            notes.get(&partition).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        if note["format"].as_u64() > Some(FORMAT) {
            return Err(Error::Usage(format!(
                "the commit of partition {partition} has a format above {FORMAT}; use the release of lastword that made it"
            )));
        }
        Ok(serde_json::from_value(note).unwrap_or_default())
    }
}

/// Moves each place back as far as `loads` ask, and the clock above what the last owners have written.
pub fn rewind(brokers: &Brokers, sink: &Sink, loads: &Loads, notes: &CommitNotes, places: &mut [Resume]) -> Result<()> {
    let (name, topic) = (&sink.table.name, &sink.topic);
    for place in places {
        let (partition, note) = (place.partition, Note::of(notes, place.partition)?);
        sink.gate.iter().for_each(|gate| gate.clock.raise(note.clock));
        let Some(time) = loads.owed(&note.honoured) else { continue };
        let since = time.saturating_sub(sink.table.settings.rewind_margin.as_micros() as i64);
        let first = brokers.offsets_at(topic, &[partition], since)?[&partition];
        let (from, since) = (place.at, show_date(since));
        if first > 0 && first <= place.held.start {
            tracing::warn!(
                "{name}: partition {partition} is to be read again from {since}, but retention has removed the \
                 offsets below {first}. If any were that recent, their changes stay undone until a newer export is loaded"
            );
        }
        place.rewind(first);
        if place.at < from {
            tracing::info!("{name}: partition {partition} rewinds from offset {from} to {}, for {since}", place.at);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Note> {
        Note::of(&[(0, text.to_owned())].into(), 0)
    }

    #[test]
    fn a_note_keeps_its_stored_form() {
        let text = r#"{"format":1,"honoured":{"series":"a","load":7},"clock":12}"#;
        let note = read(text).unwrap();
        assert_eq!(Note::print(&note.honoured, note.clock), text);
    }

    #[test]
    fn a_foreign_note_has_honoured_nothing_and_a_newer_one_is_refused() {
        for text in ["", "host-3", "[1]", r#"{"format":"x"}"#] {
            assert_eq!(read(text), Ok(Note::default()), "{text}");
        }
        assert!(read(r#"{"format":2}"#).unwrap_err().to_string().contains("release"));
    }
}

//! Puts an explanation into words.

use chrono::SecondsFormat;
use indexmap::IndexMap;

use super::KeyRows;
use super::explain::{CellExplanation, RowExplanation};
use crate::table::provenance::{Author, LoadOrigin};

/// Why a key has its row, and which of its values may not be lastword's.
pub fn of(found: &KeyRows<'_>, cells: &IndexMap<String, CellExplanation>, stored: &[RowExplanation]) -> String {
    let mut sentences = vec![why_it_won(found, cells, stored)];
    let written_by = |writer| {
        let columns = cells.iter().filter(|(_, cell)| cell.writer == Some(writer) && cell.date.is_some());
        let columns = Vec::from_iter(columns.map(|(name, _)| format!("`{name}`")));
        (!columns.is_empty()).then(|| columns.join(", "))
    };
    if let Some(leader) = &found.table.settings.follows {
        sentences.push(format!("The table follows {leader}, whose row tells where the values came from."));
    } else if let Some(columns) = written_by(Author::Unknown) {
        sentences.push(format!("It cannot be told whether lastword or another writer set {columns}."));
    }
    if let Some(columns) = written_by(Author::Other) {
        sentences
            .push(format!("Another writer set {columns}, which hides the records that are dated before that write."));
    }
    sentences.join(" ")
}

/// The erasure's own reason is left out, as it is not for everybody who may read the table.
pub fn of_erased(found: &KeyRows<'_>) -> String {
    let reason = match found.rows.is_empty() {
        true => "The key is erased, so no record gives it a row. `lastword erase --list` tells when and why.",
        false => {
            "The key is erased, yet it has a row: another writer made it, or the erasure did not finish. Erase it again."
        }
    };
    reason.into()
}

fn why_it_won(found: &KeyRows<'_>, cells: &IndexMap<String, CellExplanation>, stored: &[RowExplanation]) -> String {
    if let Some(winner) = stored.iter().find(|row| row.wins && row.story.version.is_some()) {
        return winner.against(stored.iter().find(|row| !row.wins));
    }
    if !found.is_live() && !stored.is_empty() {
        return "The stored row has no version, so it is hidden until a record replaces it.".into();
    }
    if !found.is_live() {
        return "The key has no row: none was written, or it was deleted or has expired.".into();
    }
    if !found.table.mode.uses_dates() {
        return "The last write wins in this table, whatever the records' dates.".into();
    }
    let Some(newest) = cells.values().filter(|cell| cell.date.is_some()).max_by_key(|cell| cell.version) else {
        return "The row has nothing but its key and nulls, of which Cassandra tells no dates.".into();
    };
    let (rule, newest) = ("Each cell comes from the newest record that set it.", newest.name("record"));
    if cells.values().any(|cell| cell.version.is_none()) {
        format!(
            "{rule} The newest that has a value is {newest}; a null may be newer, but Cassandra tells no date for it."
        )
    } else {
        format!("{rule} The newest of all is {newest}.")
    }
}

impl RowExplanation {
    fn against(&self, rival: Option<&Self>) -> String {
        let name = |it: &Self| it.story.name(if it.row.is_some() { "record" } else { "delete or expiry" });
        let how = match rival {
            None => "is the newest that has come for this key".into(),
            Some(rival) if rival.story.date == self.story.date => {
                format!("ranks above {} in the same tick", name(rival))
            }
            Some(rival) => format!("is newer than {}", name(rival)),
        };
        format!("The winner, {}, {how}.", name(self))
    }
}

impl CellExplanation {
    /// Such as "a file's record of 2024-03-01T00:00:00Z".
    fn name(&self, what: &str) -> String {
        let whose = match self.writer {
            Some(Author::Load) => "a file's",
            Some(Author::Stream) => "the stream's",
            Some(Author::Other) => "another writer's",
            Some(Author::Unknown) | None => "a",
        };
        let source = self.source.as_ref().map(|name| format!(", from the source `{name}`")).unwrap_or_default();
        format!("{whose} {what} of {}{source}", self.date.as_deref().unwrap_or("no date"))
    }

    /// Who wrote the cell, such as "the load of night.csv at 2024-03-01T02:00:00Z". A null has no writer.
    pub fn origin(&self) -> Option<String> {
        let writer = match (self.writer?, &self.load) {
            (Author::Load, Some(load)) => describe(load),
            (Author::Load, None) => "a file or the library".into(),
            (Author::Stream, _) => "the stream".into(),
            (Author::Other, _) => "another writer".into(),
            (Author::Unknown, _) => "a writer that cannot be told".into(),
        };
        Some(match (&self.source, self.writer) {
            (Some(source), Some(Author::Load | Author::Stream)) => format!("the source `{source}`: {writer}"),
            (Some(source), _) => format!("{writer}, in a column of the source `{source}`"),
            (None, _) => writer,
        })
    }
}

fn describe(load: &LoadOrigin) -> String {
    let paths = load.paths.join(" ").replace(char::is_control, " ");
    let first = format!("the load of {paths} at {}", load.started.to_rfc3339_opts(SecondsFormat::Secs, true));
    match load.others {
        0 => first,
        1 => format!("{first}, or one other"),
        others => format!("{first}, or one of {others} others"),
    }
}

//! `split-row`: each channel has a row of its own for a key, and the reader picks the higher version.
//!
//! Within a channel the version is the write time, so replay and reordering change nothing. A
//! snapshot prunes the stream's rows that it has caught up with. It deletes each at its own version,
//! which shuts out a replay of that record and of all before it, and lets every later one in.

use lastword_core::model::{Channel, StoredRow};

use super::{Content, Needs, Reply, Stamp, Statement, Step, Strategy, Version, Winner, Write, marked};

/// The strategy `split-row`.
pub struct SplitRow;

impl Strategy for SplitRow {
    fn name(&self) -> &'static str {
        "split-row"
    }

    fn needs(&self) -> Needs {
        Needs {
            dates: true,
            whole_rows: true,
            commutes: true,
            version_columns: true,
            channel_column: true,
            ..Needs::default()
        }
    }

    fn step(&self, write: &Write, _last: Option<Reply>) -> Step {
        Step::Send(row(write, write.channel))
    }

    fn wins_by_write_times(&self) -> bool {
        false
    }

    fn winner(&self, rows: &[StoredRow]) -> Option<Winner> {
        marked::winner(rows)
    }

    fn is_untidy(&self, rows: &[StoredRow], cutoff: Version) -> bool {
        version_in(rows, Channel::Stream).is_some_and(|streamed| streamed <= cutoff)
    }

    fn tidy(&self, rows: &[StoredRow], cutoff: Version, file: Option<&Write>) -> Vec<Statement> {
        let Some(streamed) = version_in(rows, Channel::Stream).filter(|streamed| *streamed <= cutoff) else {
            return Vec::new();
        };
        let erase =
            Statement { channel: Some(Channel::Stream), ..Statement::new(Content::Delete, Stamp::At(streamed)) };
        match (version_in(rows, Channel::Batch), file) {
            (loaded, _) if loaded > Some(streamed) => vec![erase],
            // Statements for one partition are applied together, so no reader sees the key with neither row.
            (loaded, Some(copy)) if loaded < Some(streamed) => {
                row(copy, Channel::Batch).into_iter().chain([erase]).collect()
            }
            _ => Vec::new(),
        }
    }
}

fn row(write: &Write, channel: Channel) -> Vec<Statement> {
    marked::statements(write, Stamp::At(write.version), Some(channel))
}

fn version_in(rows: &[StoredRow], channel: Channel) -> Option<Version> {
    rows.iter().find(|row| row.channel == Some(channel))?.version
}

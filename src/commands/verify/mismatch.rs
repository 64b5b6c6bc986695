//! A key for which the file and the table differ, and whether a newer change explains it.

use std::borrow::Cow;

use indexmap::IndexMap;
use itertools::Itertools;
use lastword_batch::stage::{SortKey, Sortable};
use lastword_cassandra::merge::{MergeRules, WinningRow, differences};
use lastword_cassandra::table::Table;
use lastword_core::model::{Cell, Cells, JsonRow, Layout, Record, Token, Version, now, value};
use serde::Serialize;
use serde_json::value::RawValue;

use super::evidence::{Evidence, Explained};

/// Stands for a version that cannot be told.
const UNKNOWN: Version = Version::MIN;

/// How a key in the table differs from the file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MismatchKind {
    Newer,
    Different,
    Missing,
    Extra,
    /// It differs, and whether a newer change explains that cannot be told.
    Unknown,
}

impl MismatchKind {
    const ALL: [Self; 5] = [Self::Newer, Self::Different, Self::Missing, Self::Extra, Self::Unknown];

    pub fn name(self) -> &'static str {
        match self {
            Self::Newer => "newer",
            Self::Different => "different",
            Self::Missing => "missing",
            Self::Extra => "extra",
            Self::Unknown => "unknown",
        }
    }
}

/// A column whose stored value differs from the file's.
pub struct DifferingColumn {
    pub index: usize,
    /// The stored cell's version, or its row's where it has none of its own.
    version: Version,
    file: Option<Vec<u8>>,
    stored: Option<Vec<u8>>,
    /// Whether the stream has given the cell this very content since the cutoff.
    streamed: bool,
}

/// A key for which the file and the table differ.
pub struct Mismatch {
    pub token: Token,
    pub key: Cells,
    /// What kind of difference this is, unless a newer change explains it.
    verdict: MismatchKind,
    /// The version of the stored row or delete.
    version: Version,
    /// The version of the file's row: nothing below it is newer.
    file_version: Version,
    /// The columns that differ. This is empty if the difference is whether the row exists at all.
    pub columns: Vec<DifferingColumn>,
    /// Whether a stream record after the cutoff explains why the row exists, or why it does not.
    streamed: bool,
}

/// A line of the file of differences.
#[derive(Serialize)]
pub struct DifferenceLine {
    format: u32,
    verdict: &'static str,
    key: JsonRow,
    columns: IndexMap<String, Sides>,
}

#[derive(Serialize)]
struct Sides {
    file: Option<Box<RawValue>>,
    stored: Option<Box<RawValue>>,
}

impl Mismatch {
    /// `None` if the table has what the file says, or neither has a row.
    pub fn of(
        table: &Table,
        token: Token,
        record: Option<&Record>,
        stored: Option<WinningRow<'_>>,
        began: i64,
    ) -> Option<Self> {
        let (layout, mode) = (&table.layout, table.mode);
        let version = stored.and_then(|stored| stored.version).unwrap_or(UNKNOWN);
        let mut columns = Vec::new();
        let (verdict, cells) = match (record, stored.filter(|stored| stored.live)) {
            (None, None) => return None,
            (None, Some(stored)) => (MismatchKind::Extra, &stored.row.key),
            (Some(record), None) if record.may_be_gone(now()) => return None,
            (Some(record), None) if !layout.keeps_blank_rows() && layout.is_blank(&record.cells) => return None,
            (Some(record), None) => (MismatchKind::Missing, &record.cells),
            (Some(record), Some(_)) if record.surely_gone(began) => (MismatchKind::Different, &record.cells),
            (Some(record), Some(stored)) => {
                let own = |index: usize| stored.row.cells[index].written.filter(|_| mode.has_cell_versions());
                columns.extend(differences(layout, record, stored.row).map(|other| DifferingColumn {
                    index: other.index,
                    version: own(other.index).unwrap_or(version),
                    file: other.file.map(<[u8]>::to_vec),
                    stored: other.stored.map(<[u8]>::to_vec),
                    streamed: false,
                }));
                let mut expiring = MergeRules::plain(table).other_expiries(layout, record, stored, now());
                expiring.retain(|index| columns.iter().all(|column| column.index != *index));
                for index in expiring {
                    let value = stored.row.cells[index].value.clone();
                    let version = own(index).unwrap_or(version);
                    columns.push(DifferingColumn {
                        index,
                        version,
                        file: value.clone(),
                        stored: value,
                        streamed: false,
                    });
                }
                if columns.is_empty() {
                    return None;
                }
                (MismatchKind::Different, &record.cells)
            }
        };
        let is_untimed = layout.borrows_times && stored.is_some_and(WinningRow::is_untimed);
        Some(Self {
            token,
            key: cells.iter().take(layout.key_len).collect(),
            verdict: if is_untimed { MismatchKind::Unknown } else { verdict },
            version,
            file_version: record.map_or(Version::UNDATED, |record| record.version),
            columns,
            streamed: false,
        })
    }

    pub fn is_missing(&self) -> bool {
        self.verdict == MismatchKind::Missing
    }

    /// Notes what a stream record above the cutoff explains. Every such record counts, because any of them may be the
    /// last that the consumer has stored.
    pub fn apply_stream_record(&mut self, layout: &Layout, record: &Record, evidence: &Evidence<'_>) {
        if record.version < self.file_version {
            return;
        }
        let removes = record.surely_gone(evidence.began);
        let leaves_nothing =
            record.may_be_gone(now()) || (!layout.keeps_blank_rows() && layout.is_blank(&record.cells));
        self.streamed |= if self.is_missing() { leaves_nothing } else { !removes };
        for column in &mut self.columns {
            let cell =
                record.cells.iter().nth(layout.key_len + column.index).filter(|_| !removes).unwrap_or(Cell::Null);
            let cql_type = &layout.data()[column.index].cql_type;
            column.streamed |= cell != Cell::Unset && value::same(cell.value(), column.stored.as_deref(), cql_type);
        }
    }

    /// Returns the final verdict, and keeps only the columns that nothing explains.
    pub fn judge(&mut self, evidence: &Evidence<'_>) -> MismatchKind {
        // No record explains a row that lastword would not write.
        if self.verdict == MismatchKind::Unknown {
            return self.verdict;
        }
        let file_version = self.file_version;
        let (lowest, ticks) = (file_version.max(evidence.cut.next()), evidence.table.ticks);
        let explained = |version: Version, streamed: bool| match version {
            _ if streamed && (version == UNKNOWN || version >= lowest) => Explained::Yes,
            // Other content at the file's own version is no later change, even if that lies after the cutoff.
            _ if version == file_version => Explained::No,
            _ if version >= lowest => evidence.explains(version),
            _ if evidence.lacks_rows && version > ticks.last(self.file_version) && !ticks.ends_tick(version) => {
                Explained::Yes
            }
            _ => Explained::No,
        };
        // A null has no version to show that it is newer.
        let of_column = |column: &DifferingColumn| match column.stored {
            None if column.streamed => Explained::Yes,
            _ => explained(column.version, column.streamed),
        };
        let least = self.columns.iter().map(of_column).min().unwrap_or_else(|| explained(self.version, self.streamed));
        self.columns.retain(|column| of_column(column) != Explained::Yes);
        match least {
            Explained::Yes => MismatchKind::Newer,
            Explained::Perhaps => MismatchKind::Unknown,
            Explained::No => self.verdict,
        }
    }

    pub fn is_in_file(&self) -> bool {
        self.verdict != MismatchKind::Extra
    }

    pub fn to_line(&self, verdict: MismatchKind, layout: &Layout) -> Result<DifferenceLine, String> {
        let columns = self.columns.iter().map(|differing| {
            let column = &layout.data()[differing.index];
            let json =
                |side: &Option<Vec<u8>>| side.as_ref().map(|bytes| value::to_json(bytes, &column.cql_type)).transpose();
            Ok::<_, String>((
                column.name.clone(),
                Sides { file: json(&differing.file)?, stored: json(&differing.stored)? },
            ))
        });
        Ok(DifferenceLine {
            format: 1,
            verdict: verdict.name(),
            key: layout.key_to_json(&self.key)?,
            columns: columns.try_collect()?,
        })
    }
}

impl Sortable for Mismatch {
    fn sort_key(&self) -> SortKey {
        SortKey { token: self.token, class: self.verdict as u8, version: self.version, row: 0 }
    }

    fn write_fields(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.file_version.micros().to_le_bytes());
        out.extend_from_slice(&self.key.as_bytes().len().to_le_bytes());
    }

    /// The key, and then each column's index, version and two values.
    fn body(&self) -> Cow<'_, [u8]> {
        let mut body = self.key.as_bytes().to_vec();
        for column in &self.columns {
            body.extend_from_slice(&column.index.to_le_bytes());
            body.extend_from_slice(&column.version.micros().to_le_bytes());
            write_value(column.file.as_deref(), &mut body);
            write_value(column.stored.as_deref(), &mut body);
        }
        Cow::Owned(body)
    }

    fn decode(sort_key: SortKey, mut fields: &[u8], body: Vec<u8>) -> Option<Self> {
        let file_version = Version::from_micros(i64::from_le_bytes(take(&mut fields)?));
        let (key, mut rest) = body.split_at_checked(usize::from_le_bytes(take(&mut fields)?))?;
        let mut columns = Vec::new();
        while !rest.is_empty() {
            columns.push(DifferingColumn {
                index: usize::from_le_bytes(take(&mut rest)?),
                version: Version::from_micros(i64::from_le_bytes(take(&mut rest)?)),
                file: take_value(&mut rest)?,
                stored: take_value(&mut rest)?,
                streamed: false,
            });
        }
        Some(Self {
            token: sort_key.token,
            key: Cells::from_bytes(key.to_vec()),
            verdict: *MismatchKind::ALL.get(usize::from(sort_key.class))?,
            version: sort_key.version,
            file_version,
            columns,
            streamed: false,
        })
    }
}

/// Stands in place of the length of a null.
const NULL: usize = usize::MAX;

fn write_value(value: Option<&[u8]>, out: &mut Vec<u8>) {
    out.extend_from_slice(&value.map_or(NULL, <[u8]>::len).to_le_bytes());
    out.extend_from_slice(value.unwrap_or_default());
}

fn take_value(bytes: &mut &[u8]) -> Option<Option<Vec<u8>>> {
    match usize::from_le_bytes(take(bytes)?) {
        NULL => Some(None),
        length => Some(Some(bytes.split_off(..length)?.to_vec())),
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

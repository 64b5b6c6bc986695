//! Stages the rows of one of a load's tables.

use std::sync::Arc;

use lastword_cassandra::merge::DateSummary;
use lastword_cassandra::ring::Slices;
use lastword_cassandra::store::token;
use lastword_cassandra::table::erasures::ErasedKeys;
use lastword_cassandra::table::recent_deletes::{MOST_DELETES, fingerprint};
use lastword_core::error::Result;
use lastword_core::mapping::{Mapping, Rejected};
use lastword_core::model::{Cells, Layout, Record, Version, now};
use lastword_formats::{Chunk, Row};

use super::counts::StageCounts;
use super::entry::{Entry, Place, RowKind};
use super::presence::{ColumnUse, InputFile};
use super::sorter::SortBuffer;
use crate::rejects::Rejects;

/// A table that a load writes, or the static columns of one.
pub struct StageTarget<'a> {
    pub layout: &'a Arc<Layout>,
    pub mapping: &'a Mapping,
    /// Rows of other slices are only counted.
    pub own: Slices,
    /// The version of every row, if the rows have no dates.
    pub version: Option<Version>,
    pub keep_rejected_keys: bool,
    pub rejects: &'a Rejects,
    pub erased: Arc<ErasedKeys>,
}

/// What one worker has of one target.
pub(super) struct TargetWork<'a> {
    target: &'a StageTarget<'a>,
    sort_buffer: SortBuffer<'a, Entry>,
    counts: StageCounts,
    /// Which columns the rows of the chunk at hand give.
    usage: Vec<ColumnUse>,
}

impl<'a> TargetWork<'a> {
    pub fn new(target: &'a StageTarget<'a>, sort_buffer: SortBuffer<'a, Entry>) -> Self {
        let usage = vec![ColumnUse::default(); target.layout.columns.len()];
        Self { target, sort_buffer, counts: StageCounts::default(), usage }
    }

    /// Counts a row, and keeps what is needed of it.
    #[inline]
    pub fn stage(&mut self, Row { number, record, origin, .. }: Row<'_>) -> Result<()> {
        let place = self.count(number, origin.file, origin.line);
        match record {
            Ok(Some(record)) => self.keep(record, place),
            Ok(None) => {
                self.counts.filtered += 1;
                Ok(())
            }
            Err(Rejected { reject, key: None, .. }) => {
                self.counts.keyless += 1;
                self.target.rejects.add(number, &origin, &reject)
            }
            Err(Rejected { reject, key: Some(key), .. }) => match self.keep_rejected_key(key, place)? {
                true => self.target.rejects.add(number, &origin, &reject),
                false => Ok(()),
            },
        }
    }

    /// Answers whether the row's key is erased. If so it is counted, and only its key is kept, so that a comparison
    /// notices if the table has a row for it.
    #[inline]
    pub fn stage_if_erased(&mut self, row: &Row<'_>) -> Result<bool> {
        let StageTarget { layout, erased, own, .. } = self.target;
        let (Ok(Some(Record { cells, .. })) | Err(Rejected { key: Some(cells), .. })) = &row.record else {
            return Ok(false);
        };
        if !erased.has(layout, cells) {
            return Ok(false);
        }
        let (place, token) = (self.count(row.number, row.origin.file, row.origin.line), token(layout, cells));
        if !own.holds(token) {
            self.counts.of_other_shards += 1;
            return Ok(true);
        }
        self.counts.erased += 1;
        let record = Record::of_key(Cells::from_bytes(cells.prefix(layout.key_len).to_vec()), false);
        self.sort_buffer.push(&Entry { token, place, kind: RowKind::RejectedKey, record }).map(|()| true)
    }

    /// Takes what a row says of its partition's static columns. The row itself reports a reject.
    pub fn stage_statics(&mut self, row: &mut Row<'_>) -> Result<()> {
        match &mut row.record {
            Ok(Some(record)) => {
                let Some(statics) = record.statics.take() else { return Ok(()) };
                let place = self.count(row.number, row.origin.file, row.origin.line);
                self.keep(*statics, place)
            }
            Err(Rejected { key: Some(key), .. }) => {
                let key = Cells::from_bytes(key.prefix(self.target.layout.key_len).to_vec());
                let place = self.count(row.number, row.origin.file, row.origin.line);
                self.keep_rejected_key(key, place).map(drop)
            }
            Ok(None) | Err(_) => Ok(()),
        }
    }

    #[inline]
    fn count(&mut self, row: u64, file: &str, line: u64) -> Place {
        self.counts.read += 1;
        if self.counts.files.last_key_value().is_none_or(|(_, name)| name != file) {
            self.counts.files.insert(row, file.to_owned());
        }
        Place { row, line }
    }

    /// Answers whether the key is this shard's.
    fn keep_rejected_key(&mut self, key: Cells, place: Place) -> Result<bool> {
        let token = token(self.target.layout, &key);
        let is_own = self.target.own.holds(token);
        self.counts.of_other_shards += u64::from(!is_own);
        if is_own && self.target.keep_rejected_keys {
            self.sort_buffer.push(&Entry {
                token,
                place,
                kind: RowKind::RejectedKey,
                record: Record::of_key(key, false),
            })?;
        }
        Ok(is_own)
    }

    #[inline]
    fn keep(&mut self, mut record: Record, place: Place) -> Result<()> {
        let (StageTarget { layout, mapping, own, version, .. }, counts) = (self.target, &mut self.counts);
        if mapping.tracks_presence() && !record.delete {
            ColumnUse::note(&mut self.usage, &record.cells);
            mapping.keep_nulls(&mut record);
        }
        let token = token(layout, &record.cells);
        if !own.holds(token) {
            counts.of_other_shards += 1;
            return Ok(());
        }
        record.version = version.unwrap_or(record.version);
        match &mut counts.dates {
            Some(dates) => dates.add(record.version),
            None => counts.dates = Some(DateSummary::of(record.version)),
        }
        if record.delete || record.expires.is_some_and(|expires| expires <= now()) {
            counts.expired += u64::from(!record.delete);
            if counts.deletes.len() < MOST_DELETES {
                counts.deletes.push(fingerprint(layout, &record));
            }
        }
        self.sort_buffer.push(&Entry { token, place, kind: RowKind::Row, record })
    }

    pub fn end_chunk(&mut self, chunk: &Chunk) {
        let unused = vec![ColumnUse::default(); self.usage.len()];
        let file = InputFile { name: chunk.file_name().to_owned(), has_schema: chunk.has_schema() };
        self.counts.presence.add(file, std::mem::replace(&mut self.usage, unused));
    }

    pub fn finish(self) -> Result<StageCounts> {
        self.sort_buffer.spill().map(|()| self.counts)
    }
}

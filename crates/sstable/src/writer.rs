//! Takes partitions and rows, and hands each part of the SSTable what it needs of them.

use std::path::Path;

use crate::data::Data;
use crate::encode::{Encoder, Place};
use crate::files::{Component, Files};
use crate::filter::Filter;
use crate::index::Index;
use crate::partition::Partition;
use crate::statistics::Statistics;
use crate::times::{Times, check_timestamp};
use crate::{Column, Error, Finished, Row, Schema, header};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// In seconds since 1970: the local deletion time of every tombstone, from which its grace period counts.
    pub now: i64,
    /// Any value is right. A timestamp takes the fewer bytes the closer above this it is, and nine if it is below.
    pub base_timestamp: i64,
    /// Sizes the Bloom filter, at 10 bits for each. Too many cost memory only while writing; too few slow reads down.
    pub expected_partitions: u64,
}

/// Writes one SSTable. After any error it can only be dropped, which removes its files.
pub struct Writer {
    schema: Schema,
    times: Times,
    encoder: Encoder,
    partition: Partition,
    /// The encoded clustering values of the row at hand.
    clustering: Vec<u8>,
    partitions: u64,
    has_failed: bool,
    data: Data,
    index: Index,
    filter: Filter,
    statistics: Statistics,
    files: Files,
}

const NO_STATICS: Row<'static> = Row { marker: None, deleted_at: None, cells: &[] };

impl Writer {
    /// `folder` must exist. `generation` is the number in the files' names, and no other SSTable there may have it.
    pub fn create(folder: &Path, generation: u32, schema: &Schema, options: Options) -> Result<Writer, Error> {
        header::check(schema)?;
        let times = Times::new(options.base_timestamp, options.now)?;
        let mut files = Files::new(folder, generation)?;
        Ok(Writer {
            schema: schema.clone(),
            times,
            encoder: Encoder::new(schema, times),
            partition: Partition::default(),
            clustering: Vec::new(),
            partitions: 0,
            has_failed: false,
            data: Data::create(&mut files)?,
            index: Index::create(&mut files)?,
            filter: Filter::new(options.expected_partitions),
            statistics: Statistics::new(),
            files,
        })
    }

    /// Ends the partition before, and starts that of `key`, which must be higher by its token and then by its bytes.
    ///
    /// A key of several columns is in Cassandra's composite encoding. The row marker of `statics` is not stored, just
    /// as an `INSERT` stores none for static columns. CQL deletes those only one by one, so `deleted_at` is refused.
    pub fn start_partition(&mut self, key: &[u8], statics: Option<Row<'_>>) -> Result<(), Error> {
        self.unless_failed(|writer| {
            writer.close_partition()?;
            writer.partition.advance(key)?;
            statics.map_or(Ok(()), |statics| writer.write_statics(statics))
        })
    }

    /// Adds a row to the partition. The caller must give the rows in the table's clustering order, which is not checked.
    ///
    /// In a table without clustering columns, a row's deletion is stored as that of its partition, as CQL does.
    pub fn add_row(&mut self, clustering: &[&[u8]], row: Row<'_>) -> Result<(), Error> {
        self.unless_failed(|writer| writer.write_row(clustering, row))
    }

    /// The size of the data so far, before compression.
    pub fn data_bytes(&self) -> u64 {
        self.data.position()
    }

    /// The partitions so far. One that was given nothing to write is left out of the SSTable, and does not count.
    pub fn partitions(&self) -> u64 {
        self.partitions
    }

    /// Writes and syncs every component, still under temporary names. There must be at least one partition.
    pub fn finish(mut self) -> Result<Finished, Error> {
        self.unless_failed(Writer::close_partition)?;
        if self.partitions == 0 {
            return Err(Error::NoPartitions);
        }
        let mut files = self.files;
        let compression_ratio = self.data.finish(&mut files)?;
        self.index.finish(&mut files)?;
        self.filter.finish(&mut files)?;
        let header = header::serialize(&self.schema, self.times);
        files.write(Component::Statistics, &[&self.statistics.serialize(&header, compression_ratio)])?;
        Ok(files.finish()?)
    }

    /// A step that fails may have written half of something, so none may follow it.
    fn unless_failed(&mut self, step: impl FnOnce(&mut Writer) -> Result<(), Error>) -> Result<(), Error> {
        if self.has_failed {
            return Err(Error::Misuse("it was used again after an error"));
        }
        let result = step(self);
        self.has_failed = result.is_err();
        result
    }

    fn write_statics(&mut self, statics: Row<'_>) -> Result<(), Error> {
        check_width(statics, &self.schema.statics)?;
        if statics.deleted_at.is_some() {
            return Err(Error::Misuse("static columns must be deleted one by one"));
        }
        let statics = Row { marker: None, ..statics };
        if statics.has_survivors() {
            self.open_partition(None, statics)?;
        }
        Ok(())
    }

    fn write_row(&mut self, clustering: &[&[u8]], row: Row<'_>) -> Result<(), Error> {
        check_width(row, &self.schema.regulars)?;
        row.deleted_at.map_or(Ok(()), check_timestamp)?;
        self.encoder.clustering(clustering, &mut self.clustering)?;
        let has_survivors = row.has_survivors();
        if !has_survivors && row.deleted_at.is_none() {
            return Ok(());
        }

        self.partition.start_row(&self.clustering)?;
        // Deleted rows would count towards the tombstones at which a scan fails. Deleted partitions do not.
        let partition_deleted_at = row.deleted_at.filter(|_| clustering.is_empty());
        if !self.partition.is_open() {
            self.open_partition(partition_deleted_at, NO_STATICS)?;
        }
        if partition_deleted_at.is_some() && !has_survivors {
            return Ok(());
        }

        let distance_to_previous = self.partition.distance_to_previous_row(&self.data);
        let place = Place::Clustered { clustering: &self.clustering, distance_to_previous };
        let bytes = self.encoder.row(place, row, &mut self.statistics)?;
        Ok(self.partition.write_row(&mut self.data, bytes)?)
    }

    fn open_partition(&mut self, deleted_at: Option<i64>, statics: Row<'_>) -> Result<(), Error> {
        self.partition.open(&mut self.data, self.times, deleted_at)?;
        self.partitions += 1;
        if let Some(timestamp) = deleted_at {
            self.statistics.add_deletion(timestamp, self.times.now);
        }
        if !self.schema.statics.is_empty() {
            for bytes in self.encoder.row(Place::Static, statics, &mut self.statistics)? {
                self.data.write(bytes)?;
            }
        }
        Ok(())
    }

    fn close_partition(&mut self) -> Result<(), Error> {
        if self.partition.is_open() {
            let length = self.partition.close(&mut self.data, &mut self.index)?;
            self.filter.add(self.partition.hash);
            self.statistics.end_partition(&self.partition.key, length);
        }
        Ok(())
    }
}

fn check_width(row: Row<'_>, columns: &[Column]) -> Result<(), Error> {
    if row.cells.len() != columns.len() {
        return Err(Error::Misuse("a row must have a cell, or none, for each column of the schema"));
    }
    Ok(())
}

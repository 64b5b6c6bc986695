//! The reading half of a load, with no server.

use std::path::Path;
use std::sync::Arc;

use indicatif::ProgressBar;
use lastword_formats::FileOptions;

use lastword_batch::input::Inputs;
use lastword_batch::rejects::Rejects;
use lastword_batch::stage::{SortLimits, Stage, StageTarget};
use lastword_cassandra::ring::Slices;
use lastword_core::config::TableSettings;
use lastword_core::error::Result;
use lastword_core::mapping::{Mapping, Requirements};
use lastword_core::model::{Channel, Column, ColumnKind, CqlType, Layout, OwnColumns, TableName, now};

const CHUNK_BYTES: usize = 1 << 20;
const MEMORY: usize = 128 << 20;
const TYPES: [CqlType; 5] = [CqlType::Int, CqlType::BigInt, CqlType::Text, CqlType::Boolean, CqlType::Timestamp];

/// One file and its table.
pub struct Reading {
    layout: Arc<Layout>,
    files: Arc<FileOptions>,
    inputs: Inputs,
    limits: SortLimits,
}

impl Reading {
    /// `columns` are as in `CREATE TABLE`, with the key first; `settings` are the table's, in TOML.
    pub fn new(columns: &str, settings: &str, path: &Path) -> Result<Self, String> {
        let column = |(index, definition): (usize, &str)| {
            let mut words = definition.split_whitespace();
            let (name, type_name) = (words.next()?.to_owned(), words.next()?);
            let cql_type = TYPES.into_iter().find(|each| each.to_string() == type_name)?;
            Some(Column { name, cql_type, kind: if index == 0 { ColumnKind::Partition } else { ColumnKind::Regular } })
        };
        let columns = columns.split(',').enumerate().map(column).collect::<Option<_>>().ok_or("unknown columns")?;
        let name = TableName::new("bench", "rows");
        let layout = Arc::new(Layout::new(name, columns, OwnColumns::default()));
        let settings: TableSettings = toml::from_str(settings).map_err(|error| error.to_string())?;
        let mapping =
            Mapping::new(layout.clone(), &settings, Channel::Batch, Requirements { dates: true, whole_rows: false });
        Ok(Self {
            layout,
            files: FileOptions::new(Arc::new(told(mapping)?), &settings),
            inputs: told(Inputs::resolve(
                &[path.to_string_lossy().into_owned()],
                &settings.batch,
                &Default::default(),
            ))?,
            limits: SortLimits { memory: MEMORY, dir: std::env::temp_dir() },
        })
    }

    /// Unpacks the file and finds its rows. Gives the number of the file's bytes that they stand for.
    pub fn cut(&self) -> Result<u64, String> {
        let mut bytes = 0;
        let read = self.inputs.read(&self.files, CHUNK_BYTES, &mut |chunk| {
            bytes += chunk.input_bytes();
            Ok(())
        });
        told(read).map(|_| bytes)
    }

    /// Also makes records of them, on this thread. Gives their number.
    pub fn convert(&self) -> Result<u64, String> {
        let mut rows = 0;
        let read = self.inputs.read(&self.files, CHUNK_BYTES, &mut |chunk| {
            chunk.convert(now(), &mut |row| {
                rows += u64::from(row.record.is_ok());
                Ok(())
            })
        });
        told(read).map(|_| rows)
    }

    /// Also sorts them to disk, on every core.
    pub fn stage(&self) -> Result<u64, String> {
        let target = StageTarget {
            layout: &self.layout,
            mapping: &self.files.mappings.mappings()[0],
            own: Slices::ALL,
            version: None,
            keep_rejected_keys: false,
            rejects: &Rejects::new(&self.limits.dir, &self.layout.name),
            erased: Default::default(),
        };
        let stage =
            Stage { files: &self.files, targets: &[target], limits: &self.limits, progress: &ProgressBar::hidden() };
        told(stage.run(&self.inputs)).map(|staged| staged[0].0.entries())
    }
}

fn told<T>(result: Result<T>) -> Result<T, String> {
    result.map_err(|error| error.to_string())
}

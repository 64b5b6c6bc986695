//! The reading half of a load, with no server, for `benches/formats.rs`. No promise of stability covers it.

use std::path::Path;
use std::sync::Arc;

use indicatif::ProgressBar;

use crate::config::TableSettings;
use crate::error::Result;
use crate::format::{Demands, Inputs, Mapping};
use crate::model::{Channel, Column, ColumnKind, CqlType, Layout, OwnColumns, TableName, now};
use crate::stage::{Rejects, Room, Slices, Stage};

const CHUNK_BYTES: usize = 1 << 20;
const MEMORY: usize = 128 << 20;
const TYPES: [CqlType; 5] = [CqlType::Int, CqlType::BigInt, CqlType::Text, CqlType::Boolean, CqlType::Timestamp];

/// One file and its table.
pub struct Rehearsal {
    layout: Arc<Layout>,
    mapping: Arc<Mapping>,
    inputs: Inputs,
    room: Room,
}

impl Rehearsal {
    /// `columns` are as in `CREATE TABLE`, with the key first; `settings` are the table's, in TOML.
    pub fn new(columns: &str, settings: &str, path: &Path) -> Result<Self, String> {
        let column = |(index, definition): (usize, &str)| {
            let mut words = definition.split_whitespace();
            let (name, type_name) = (words.next()?.to_owned(), words.next()?);
            let cql_type = TYPES.into_iter().find(|each| each.to_string() == type_name)?;
            Some(Column { name, cql_type, kind: if index == 0 { ColumnKind::Partition } else { ColumnKind::Regular } })
        };
        let columns = columns.split(',').enumerate().map(column).collect::<Option<_>>().ok_or("unknown columns")?;
        let name = TableName { keyspace: "bench".into(), table: "rows".into() };
        let layout = Arc::new(Layout::new(name, columns, OwnColumns::default()));
        let settings: TableSettings = toml::from_str(settings).map_err(|error| error.to_string())?;
        let mapping =
            Mapping::new(layout.clone(), &settings, Channel::Batch, Demands { dates: true, whole_rows: false });
        Ok(Self {
            layout,
            mapping: Arc::new(told(mapping)?),
            inputs: told(Inputs::resolve(&[path.to_string_lossy().into_owned()], &settings.batch))?,
            room: Room { memory: MEMORY, dir: std::env::temp_dir() },
        })
    }

    /// Unpacks the file and finds its rows. Gives the number of the file's bytes that they stand for.
    pub fn cut(&self) -> Result<u64, String> {
        let mut bytes = 0;
        let read = self.inputs.read(&self.mapping, CHUNK_BYTES, &mut |chunk| {
            bytes += chunk.input_bytes();
            Ok(())
        });
        told(read).map(|_| bytes)
    }

    /// Also makes records of them, on this thread. Gives their number.
    pub fn convert(&self) -> Result<u64, String> {
        let mut rows = 0;
        let read = self.inputs.read(&self.mapping, CHUNK_BYTES, &mut |chunk| {
            chunk.convert(now(), &mut |row| {
                rows += u64::from(row.record.is_ok());
                Ok(())
            })
        });
        told(read).map(|_| rows)
    }

    /// Also sorts them to disk, on every core.
    pub fn stage(&self) -> Result<u64, String> {
        let stage = Stage {
            layout: &self.layout,
            mapping: &self.mapping,
            room: &self.room,
            own: Slices::ALL,
            version: None,
            keep_rejected_keys: false,
            rejects: &Rejects::new(&self.room.dir, &self.layout.name),
            progress: &ProgressBar::hidden(),
        };
        told(stage.run(&self.inputs)).map(|(sorted, _)| sorted.entries)
    }
}

fn told<T>(result: Result<T>) -> Result<T, String> {
    result.map_err(|error| error.to_string())
}

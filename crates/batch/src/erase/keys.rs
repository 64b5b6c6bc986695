//! The keys that a command is to erase or lift, from its command line or from files.

use std::sync::Arc;

use indexmap::IndexSet;
use lastword_cassandra::table::Table;
use lastword_core::error::{Code, Error, Result};
use lastword_core::mapping::{Mapping, Requirements};
use lastword_core::model::{Cells, Channel, Layout, OwnColumns, now};
use lastword_formats::FileOptions;

use crate::input::Inputs;

const CHUNK_BYTES: usize = 1 << 20;
/// The list is held in memory.
const MOST_KEYS: usize = 2_000_000;

/// Whole primary keys, each once.
#[derive(Default)]
pub struct KeyList(IndexSet<Cells>);

impl KeyList {
    pub fn add(&mut self, key: Cells) -> Result<()> {
        self.0.insert(key);
        if self.0.len() > MOST_KEYS {
            return Err(Error::new(
                Code::TooLarge,
                format!("there are over {MOST_KEYS} keys; give them in several runs"),
            ));
        }
        Ok(())
    }

    /// Adds the keys of files that have a field for each key column. One bad row fails them all. This blocks.
    pub fn read(&mut self, table: &Table, inputs: &Inputs) -> Result<()> {
        let settings = table.settings.for_list_of_keys();
        let layout = Arc::new(Layout::new(table.name.clone(), table.layout.key().to_vec(), OwnColumns::default()));
        let mapping =
            Mapping::new(layout, &settings, Channel::Batch, Requirements { dates: false, whole_rows: false })?;
        inputs.read(&FileOptions::new(Arc::new(mapping), &settings), CHUNK_BYTES, &mut |chunk| {
            chunk.convert(now(), &mut |row| match row.record {
                Ok(record) => record.map_or(Ok(()), |record| self.add(record.cells)),
                Err(rejected) => {
                    let (place, reject) = (row.origin.place(), rejected.reject);
                    Err(Error::new(
                        Code::BadFile,
                        format!("{place}: {reject}. Nothing was changed; correct it, and run again"),
                    ))
                }
            })
        })?;
        if self.0.is_empty() {
            return Err(Error::new(
                Code::BadFile,
                "the list has no keys; it needs a header that names the key's columns, and a line for each key",
            ));
        }
        Ok(())
    }

    pub fn count(&self) -> u64 {
        self.0.len() as u64
    }

    pub fn iter(&self) -> impl Iterator<Item = Cells> {
        self.0.iter().cloned()
    }
}

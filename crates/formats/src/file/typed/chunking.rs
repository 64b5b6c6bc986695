//! Makes a chunk of each batch of a Parquet or Avro file.

use std::sync::Arc;

use itertools::Itertools;
use lastword_core::error::Result;
use lastword_core::mapping::projection::fold;
use lastword_core::model::value::excerpt;

use super::rows::{Batch, Position, TypedRows};
use crate::file::chunk::{Body, Chunk};
use crate::file::chunker::Chunker;
use crate::file::open_file::{OpenFile, Syntax};
use crate::folders::{self, Folders, Partition};

/// The pass over one file.
pub struct BatchChunker<'a, 'b> {
    pub chunker: &'a mut Chunker<'b>,
    pub at: Position,
    /// The fields that the file's folders add to each row.
    partitions: Vec<Partition>,
    /// How much of the file the chunks so far stand for.
    reported: u64,
}

impl<'a, 'b> BatchChunker<'a, 'b> {
    pub fn new(chunker: &'a mut Chunker<'b>, name: &str) -> Self {
        let file = OpenFile {
            name: name.to_owned(),
            syntax: Syntax::JsonLines(Folders::default()),
            options: Arc::clone(chunker.options),
        };
        Self { chunker, at: Position { file: Arc::new(file), rows: 0 }, partitions: Vec::new(), reported: 0 }
    }

    /// Takes the names of the file's own columns, and adds those of its `NAME=VALUE` folders.
    pub fn begin(&mut self, columns: &[&str]) -> Result<()> {
        let file = Arc::clone(&self.at.file);
        let projection = file.options.mappings.projection();
        let mut names = columns.iter().map(|name| (*name).to_owned()).collect_vec();
        let found = Folders::of(&file.name, projection).map_err(|cause| self.at.refuse(cause))?;
        for partition in found.partitions {
            if !names.iter().any(|known| fold(known) == fold(&partition.0)) {
                self.chunker.digest.update(folders::as_path(&partition).as_bytes());
                names.push(partition.0.clone());
                self.partitions.push(partition);
            }
        }
        let routes = names.iter().filter_map(|name| projection.find(name)).map(|route| projection.route(route));
        let fed = routes.flat_map(|route| route.slots.iter().chain(&route.inside)).map(|(slot, _)| *slot).collect_vec();
        match file.options.mappings.required_slots().find(|slot| !fed.contains(slot)) {
            None => Ok(()),
            Some(slot) => Err(self.at.refuse(format!(
                "no column or partition folder is named `{}`; name the right one in `columns` or `modified`. It has {}",
                projection.name(slot),
                names.iter().take(50).map(|name| excerpt(name)).join(", ")
            ))),
        }
    }

    /// Hands over a batch of `count` rows. `progress` is how many bytes of the file are done with after it.
    pub fn push(&mut self, batch: impl Batch + 'static, count: u64, progress: u64) -> Result<()> {
        let rows = TypedRows { batch: Box::new(batch), start: self.at.clone(), partitions: self.partitions.clone() };
        let (first_row, input_bytes) = (self.chunker.rows, progress.saturating_sub(self.reported));
        self.reported += input_bytes;
        self.chunker.rows += count;
        self.at.rows += count;
        (self.chunker.each)(Chunk { file: Arc::clone(&self.at.file), body: Body::Typed(rows), first_row, input_bytes })
    }
}

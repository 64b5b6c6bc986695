//! A file of JSON lines that a run leaves behind, made only when its first line is written.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use chrono::Utc;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::model::TableName;

pub struct Journal {
    dir: PathBuf,
    prefix: String,
    suffix: String,
    file: Mutex<Option<(BufWriter<File>, PathBuf)>>,
}

impl Journal {
    /// The file will be `DIR/KEYSPACE.TABLE-TIME-RANDOM.KIND.jsonl`, readable by its owner only.
    pub fn new(dir: &Path, table: &TableName, kind: &str) -> Self {
        let prefix = format!("{}.{}-{}-", table.keyspace, table.table, Utc::now().format("%Y%m%dT%H%M%SZ"));
        Self { dir: dir.to_owned(), prefix, suffix: format!(".{kind}.jsonl"), file: Mutex::default() }
    }

    pub fn add(&self, line: &impl Serialize) -> Result<()> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let written = file.take().map_or_else(|| self.create(), Ok).and_then(|open| {
            let (writer, _) = file.insert(open);
            serde_json::to_writer(&mut *writer, line)?;
            writer.write_all(b"\n")
        });
        written.map_err(|error| self.error(&error))
    }

    /// Makes the lines so far durable, and returns the file's path if there is a file.
    pub fn sync(&self) -> Result<Option<PathBuf>> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let Some((writer, path)) = file.as_mut() else { return Ok(None) };
        writer.flush().and_then(|()| writer.get_ref().sync_all()).map_err(|error| self.error(&error))?;
        Ok(Some(path.clone()))
    }

    fn create(&self) -> io::Result<(BufWriter<File>, PathBuf)> {
        fs::create_dir_all(&self.dir)?;
        let (file, path) =
            tempfile::Builder::new().prefix(&self.prefix).suffix(&self.suffix).tempfile_in(&self.dir)?.keep()?;
        Ok((BufWriter::new(file), path))
    }

    fn error(&self, error: &io::Error) -> Error {
        Error::Failed(format!("cannot write to {}: {error}; name another folder with --rejects", self.dir.display()))
    }
}

//! An output file of JSON lines. Unless the user names it, it is only created when its first line is written.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use chrono::Utc;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::TableName;
use parking_lot::Mutex;
use serde::Serialize;

use super::disk_errors::disk_remedy;
use super::private;

/// A file to which several threads can append JSON lines.
pub struct JsonLinesFile {
    dir: PathBuf,
    prefix: String,
    suffix: String,
    file: Mutex<Option<(BufWriter<File>, PathBuf)>>,
}

impl JsonLinesFile {
    /// The file will be `DIR/KEYSPACE.TABLE-TIME-RANDOM.KIND.jsonl`, readable by its owner only.
    pub fn new(dir: &Path, table: &TableName, kind: &str) -> Self {
        let prefix = format!("{}.{}-{}-", table.keyspace, table.within_keyspace(), Utc::now().format("%Y%m%dT%H%M%SZ"));
        Self { dir: dir.to_owned(), prefix, suffix: format!(".{kind}.jsonl"), file: Mutex::default() }
    }

    /// Opens a file that the user has named, and truncates it at once.
    pub fn at(path: &Path) -> Result<Self> {
        let file = private::file(path);
        let file = file.map_err(|error| {
            Error::new(Code::Arguments, format!("cannot write {}: {error}", path.display())).caused_by(error)
        })?;
        let file = Mutex::new(Some((BufWriter::new(file), path.to_owned())));
        Ok(Self { dir: path.to_owned(), prefix: String::new(), suffix: String::new(), file })
    }

    pub fn add(&self, line: &impl Serialize) -> Result<()> {
        let mut file = self.file.lock();
        let written = file.take().map_or_else(|| self.create(), Ok).and_then(|open| {
            let (writer, _) = file.insert(open);
            serde_json::to_writer(&mut *writer, line)?;
            writer.write_all(b"\n")
        });
        written.map_err(|error| self.error(&error))
    }

    /// Makes the lines so far durable, and returns the file's path if there is a file.
    pub fn sync(&self) -> Result<Option<PathBuf>> {
        let mut file = self.file.lock();
        let Some((writer, path)) = file.as_mut() else { return Ok(None) };
        // A pipe or a terminal cannot be synced.
        let sync = |file: &File| if file.metadata()?.is_file() { file.sync_all() } else { Ok(()) };
        writer.flush().and_then(|()| sync(writer.get_ref())).map_err(|error| self.error(&error))?;
        Ok(Some(path.clone()))
    }

    fn create(&self) -> io::Result<(BufWriter<File>, PathBuf)> {
        private::folder(&self.dir)?;
        let (file, path) =
            tempfile::Builder::new().prefix(&self.prefix).suffix(&self.suffix).tempfile_in(&self.dir)?.keep()?;
        // The lock keeps a replay away while lines are added. If the file system has no locks, the lines are still
        // written.
        let _ = file.try_lock();
        Ok((BufWriter::new(file), path))
    }

    fn error(&self, error: &io::Error) -> Error {
        let remedy = disk_remedy(error, "place");
        Error::new(Code::Disk, format!("cannot keep rows in {}: {error}; {remedy}", self.dir.display()))
    }
}

//! A file, handed to the reader of its format.

use std::io::Read;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use lastword_core::config::{FileFormat, TableSettings};
use lastword_core::error::Result;
use lastword_core::mapping::Mapping;

use crate::avro::read_container;
use crate::csv::Style;
use crate::parquet::{Ranges, read_parquet};
use crate::text::Cutter;
use crate::typed::Feeder;
use crate::unpack::Compression;

/// The bytes of one file, wherever it lies.
pub trait FileBytes {
    /// All of them, from the start.
    fn stream(&self) -> Result<Box<dyn Read + '_>>;

    /// Any range of them, as often as it is asked for. A pipe fails.
    fn ranges(&self) -> Result<Ranges>;
}

impl FileBytes for &[u8] {
    fn stream(&self) -> Result<Box<dyn Read + '_>> {
        Ok(Box::new(*self))
    }

    fn ranges(&self) -> Result<Ranges> {
        let bytes = bytes::Bytes::copy_from_slice(self);
        let size = bytes.len() as u64;
        Ok(Ranges { size, fetch: Box::new(move |range| Ok(bytes.slice(range.start as usize..range.end as usize))) })
    }
}

/// A mapping, with what the settings say of the text files that it reads.
#[derive(Debug)]
pub struct FileMapping {
    pub fields: Arc<Mapping>,
    pub csv: Style,
    /// What text files are declared to be in.
    pub encoding: Option<&'static encoding_rs::Encoding>,
}

impl FileMapping {
    pub fn new(fields: Arc<Mapping>, settings: &TableSettings) -> Arc<Self> {
        Arc::new(Self { csv: Style::new(settings, &fields.layout), encoding: settings.batch.encoding, fields })
    }
}

impl Deref for FileMapping {
    type Target = Mapping;

    fn deref(&self) -> &Mapping {
        &self.fields
    }
}

impl Cutter<'_> {
    /// Reads one file to its end. With no `format`, its first byte tells CSV from JSON.
    pub fn read(&mut self, name: &str, format: Option<FileFormat>, bytes: &dyn FileBytes) -> Result<()> {
        match format {
            Some(FileFormat::Parquet) => read_parquet(Feeder::new(self, name), bytes.ranges()?),
            Some(FileFormat::Avro) => read_container(Feeder::new(self, name), &mut bytes.stream()?),
            format => self.cut(name, format, &mut bytes.stream()?),
        }
    }
}

/// The format that a file's name tells.
pub fn format_of(path: &Path) -> Option<FileFormat> {
    let path = if Compression::of(path).is_some() { Path::new(path.file_stem()?) } else { path };
    match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
        "csv" => Some(FileFormat::Csv),
        "tsv" => Some(FileFormat::Tsv),
        "jsonl" | "ndjson" | "json" => Some(FileFormat::Jsonl),
        "parquet" | "parq" => Some(FileFormat::Parquet),
        "avro" => Some(FileFormat::Avro),
        _ => None,
    }
}

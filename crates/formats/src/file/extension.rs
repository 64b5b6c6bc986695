//! What a file's name says of its format.

use std::path::Path;

use lastword_core::config::FileFormat;

use super::text::unpack::Compression;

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

//! Cuts a stream of CSV or JSON Lines into chunks, in bounded memory.

use std::io::Read;
use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3;

use super::chunk::{Chunk, OpenFile, Syntax};
use super::csv::{Header, find_header};
use super::rows::{Unfinished, is_blank, measure};
use super::{BYTE_ORDER_MARK, LONGEST_RECORD, Mapping};
use crate::config::FileFormat;
use crate::error::{Error, Result};
use crate::model::{Cause, Reject};

/// The size of a read, and so how much of a file is searched for its header.
const BLOCK: usize = 1 << 20;

/// The first bytes of files that are not UTF-8 text, and what to do about them.
const NOT_TEXT: [(&[u8], &str); 7] = [
    (b"\xff\xfe", WIDE_TEXT),
    (b"\xfe\xff", WIDE_TEXT),
    (b"\x1f\x8b", "the file is compressed with gzip; unpack it, or pipe it in: gzip -dc FILE | batch-loader ... -"),
    (
        b"\x28\xb5\x2f\xfd",
        "the file is compressed with zstd; unpack it, or pipe it in: zstd -dc FILE | batch-loader ... -",
    ),
    (b"PK\x03\x04", "the file is a zip archive or a workbook; unpack it, or save it as CSV UTF-8"),
    (b"PAR1\x15", "the file is Parquet; export it as CSV or JSON Lines"),
    (b"Obj\x01", "the file is Avro; export it as CSV or JSON Lines"),
];

const WIDE_TEXT: &str = "the file is in UTF-16 or UTF-32; save it as UTF-8, or convert it with iconv";

/// A row or message as text.
pub fn utf8(bytes: &[u8]) -> Result<&str, Reject> {
    str::from_utf8(bytes).map_err(|error| {
        let at = error.valid_up_to();
        let message =
            format!("byte {} (0x{:02X}) is not UTF-8; change the source's encoding to UTF-8", at + 1, bytes[at]);
        Reject::new(Cause::Syntax, message)
    })
}

/// One pass over all the files of a load.
pub struct Cutter<'a> {
    pub mapping: &'a Arc<Mapping>,
    pub delimiter: Option<u8>,
    pub chunk_bytes: usize,
    pub each: &'a mut dyn FnMut(Chunk) -> Result<()>,
    pub rows: u64,
    pub digest: Xxh3,
}

/// The part of a file that is in memory.
struct Window<'a> {
    name: &'a str,
    input: &'a mut dyn Read,
    bytes: Vec<u8>,
    /// Nothing follows `bytes`.
    last: bool,
}

impl Window<'_> {
    fn extend(&mut self, more: usize, digest: &mut Xxh3) -> Result<()> {
        let start = self.bytes.len();
        self.bytes.reserve_exact(more);
        let read = self.input.take(more as u64).read_to_end(&mut self.bytes);
        self.last = read.map_err(|error| Error::Failed(format!("cannot read {}: {error}", self.name)))? < more;
        digest.update(&self.bytes[start..]);
        Ok(())
    }

    fn refuse(&self, line: u64, message: &str) -> Error {
        Error::Refused(format!("{}, line {line}: {message}", self.name))
    }
}

impl Cutter<'_> {
    /// Reads one file to its end. With no `format`, its first byte tells.
    pub fn cut(&mut self, name: &str, format: Option<FileFormat>, input: &mut dyn Read) -> Result<()> {
        let mut window = Window { name, input, bytes: Vec::new(), last: false };
        window.extend(BLOCK, &mut self.digest)?;
        let (syntax, mut at, mut line) = self.open(&window, format)?;
        let delimiter = if let Syntax::Csv(header) = &syntax { Some(header.delimiter) } else { None };
        let file = Arc::new(OpenFile { name: name.to_owned(), syntax, mapping: Arc::clone(self.mapping) });

        // The chunk in the making is `window.bytes[start..at]`.
        let (mut start, mut rows, mut size) = (0, Vec::new(), 0_u64);
        loop {
            let done = window.last && at == window.bytes.len();
            if at > start && (done || at - start >= self.chunk_bytes) {
                let (bytes, first_row) = (window.bytes[start..at].to_vec(), self.rows);
                let input_bytes = bytes.len() as u64;
                (start, size, self.rows) = (at, size + input_bytes, first_row + rows.len() as u64);
                let rows = std::mem::take(&mut rows);
                (self.each)(Chunk { file: Arc::clone(&file), bytes, rows, first_row, input_bytes })?;
            }
            if done {
                // Where a file ends is part of the content: the next one has its own header.
                self.digest.update(&size.to_le_bytes());
                return Ok(());
            }
            let rest = &window.bytes[at..];
            match measure(rest, delimiter, window.last) {
                Ok(extent) if extent.length <= LONGEST_RECORD => {
                    if !is_blank(&rest[..extent.length], delimiter) {
                        rows.push((line, at - start..at - start + extent.length));
                    }
                    (at, line) = (at + extent.next, line + extent.lines);
                }
                // Doubling keeps the time spent on a long row linear.
                Err(_) if !window.last && rest.len() <= LONGEST_RECORD + 1 => {
                    let more = rest.len().min(LONGEST_RECORD + 1 - rest.len()).max(BLOCK);
                    window.bytes.drain(..start);
                    (at, start) = (at - start, 0);
                    window.extend(more, &mut self.digest)?;
                }
                Err(Unfinished::Quote) => {
                    let reach = if window.last {
                        "by the end of the file"
                    } else {
                        "within 32 MiB, the limit on a record's size"
                    };
                    let advice = "close it, and write a quote inside a value as \"\"";
                    return Err(window.refuse(line, &format!("a quote in this row is not closed {reach}; {advice}")));
                }
                _ => {
                    let message = "the row is over 32 MiB, the limit on a record's size; write one record to a line";
                    return Err(window.refuse(line, message));
                }
            }
        }
    }

    /// The file's syntax, and the offset and line at which its rows start.
    fn open(&self, window: &Window<'_>, format: Option<FileFormat>) -> Result<(Syntax, usize, u64)> {
        let bytes = &window.bytes[..];
        let known = NOT_TEXT.iter().find(|(magic, _)| bytes.starts_with(magic)).map(|(_, message)| *message);
        if let Some(message) = known.or_else(|| bytes.iter().take(2).any(|byte| *byte == 0).then_some(WIDE_TEXT)) {
            return Err(window.refuse(1, message));
        }
        let top = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
        let (mark, content) = (bytes.len() - top.len(), top.trim_ascii_start());
        let usual = match format {
            Some(FileFormat::Csv) => b',',
            Some(FileFormat::Tsv) => b'\t',
            None if !content.starts_with(b"{") => b',',
            Some(FileFormat::Jsonl) | None => {
                let first_line = content.split(|byte| matches!(byte, b'\n' | b'\r')).next().unwrap_or_default();
                let message = match first_line.trim_ascii_end() {
                    [b'[', ..] => "the file is a JSON array; write one object to a line, as jq -c '.[]' does",
                    b"{" => "an object is spread over several lines; write one to a line, as jq -c . does",
                    _ => return Ok((Syntax::JsonLines, mark, 1)),
                };
                let blank_lines = memchr::memchr_iter(b'\n', &top[..top.len() - content.len()]).count();
                return Err(window.refuse(blank_lines as u64 + 1, message));
            }
        };
        match find_header(top, window.last, self.delimiter, usual, self.mapping) {
            Ok(Some(header @ Header { rows_start: (offset, line), .. })) => {
                Ok((Syntax::Csv(header), mark + offset, line))
            }
            // All is blank, so no row is left for a syntax to read.
            Ok(None) => Ok((Syntax::JsonLines, bytes.len(), 1)),
            Err((line, message)) => Err(window.refuse(line, &message)),
        }
    }
}

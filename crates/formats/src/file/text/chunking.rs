//! Splits a stream of CSV or JSON into chunks, in bounded memory.

use std::io::Read;
use std::sync::Arc;

use encoding_rs::Encoding;
use memchr::memmem;
use xxhash_rust::xxh3::Xxh3;

use crate::file::chunk::{Body, Chunk};
use crate::file::chunker::Chunker;
use crate::file::csv::{Grammar, find_header};
use crate::file::open_file::{OpenFile, Syntax};
use crate::file::text::array::Expect;
use crate::file::text::rows::{Unfinished, is_blank, measure};
use crate::file::text::unpack::{Meter, unpack};
use crate::folders::{self, Folders};
use crate::limits::{BLOCK, BYTE_ORDER_MARK, LONGEST_RECORD};
use lastword_core::config::FileFormat;
use lastword_core::error::{Code, Error, Result};

/// The first bytes of files that are not UTF-8 text, and what to do about them.
const NOT_TEXT: [(&[u8], &str); 5] = [
    (b"\x1f\x8b", "the file is compressed with gzip; end its name in .gz, or pipe it through gzip -dc"),
    (b"\x28\xb5\x2f\xfd", "the file is compressed with zstd; end its name in .zst, or pipe it through zstd -dc"),
    (b"PK\x03\x04", "the file is a zip archive or a workbook; unpack it, or save it as CSV UTF-8"),
    (b"PAR1\x15", "the file is Parquet; end its name in .parquet, or set `format = \"parquet\"`"),
    (b"Obj\x01", "the file is Avro; end its name in .avro, or set `format = \"avro\"`"),
];

const WIDE_TEXT: &str = "the file is in UTF-32, or in UTF-16 with no byte-order mark; save it as UTF-8, or set `encoding` to \"utf-16le\" or \"utf-16be\"";

const CUT_SHORT: &str =
    "the file ends before its JSON is closed; check the brackets from here on, or copy the file again";

/// The part of a file that is in memory.
struct Window<'a> {
    name: &'a str,
    input: Box<dyn Read + 'a>,
    meter: &'a Meter,
    /// What the text was decoded from.
    encoding: Option<&'static Encoding>,
    bytes: Vec<u8>,
    /// Nothing follows `bytes`.
    last: bool,
}

impl Window<'_> {
    fn extend(&mut self, more: usize, digest: &mut Xxh3) -> Result<()> {
        let start = self.bytes.len();
        self.bytes.reserve_exact(more);
        let read = self.input.by_ref().take(more as u64).read_to_end(&mut self.bytes);
        self.last = read.map_err(|error| self.meter.blame(self.name, &error))? < more;
        digest.update(&self.bytes[start..]);
        Ok(())
    }

    /// The decoder marks what it cannot read, and no such mark may reach the table.
    fn check_decoded(&self, text: &[u8], line: u64) -> Result<()> {
        let Some(encoding) = self.encoding else { return Ok(()) };
        memmem::find(text, "\u{fffd}".as_bytes()).map_or(Ok(()), |_| {
            Err(self
                .refuse(line, &format!("it has bytes that are not {}, or U+FFFD; check `encoding`", encoding.name())))
        })
    }

    fn refuse(&self, line: u64, message: &str) -> Error {
        Error::new(Code::BadFile, format!("{}, line {line}: {message}", self.name))
    }
}

impl Chunker<'_> {
    /// Reads one file to its end. With no `format`, its first byte tells.
    pub fn read_text(&mut self, name: &str, format: Option<FileFormat>, input: &mut dyn Read) -> Result<()> {
        let meter = Meter::default();
        let (input, encoding) =
            unpack(name, input, self.options.encoding, &meter).map_err(|error| meter.blame(name, &error))?;
        let mut window = Window { name, input, meter: &meter, encoding, bytes: Vec::new(), last: false };
        window.extend(BLOCK, &mut self.digest)?;
        let folders =
            Folders::of(name, self.options.mappings.projection()).map_err(|cause| window.refuse(1, &cause))?;
        for partition in &folders.partitions {
            self.digest.update(folders::as_path(partition).as_bytes());
        }
        let (syntax, mut at, mut line) = self.open(&window, format, folders)?;
        let grammar = if let Syntax::Csv(header) = &syntax { Some(header.grammar.clone()) } else { None };
        let grammar = grammar.as_ref();
        let mut array = if grammar.is_none() { Expect::at_top(&window.bytes[at..]) } else { None };
        window.check_decoded(&window.bytes[..at], 1)?;
        let file = Arc::new(OpenFile { name: name.to_owned(), syntax, options: Arc::clone(self.options) });

        // The chunk in the making is `window.bytes[start..at]`.
        let (mut start, mut rows, mut size, mut reported) = (0, Vec::new(), 0_u64, 0);
        let mut ends_with_line_break = None;
        loop {
            let done = window.last && at == window.bytes.len();
            if done && array.is_some_and(|expect| !expect.may_end()) {
                return Err(window.refuse(line, CUT_SHORT));
            }
            if done || at - start >= self.chunk_bytes.max(1) {
                let (bytes, first_row) = (window.bytes[start..at].to_vec(), self.rows);
                let input_bytes = meter.bytes.get() - reported;
                reported += input_bytes;
                (start, size, self.rows) = (at, size + bytes.len() as u64, first_row + rows.len() as u64);
                let body = Body::Text(bytes, std::mem::take(&mut rows));
                (self.each)(Chunk { file: Arc::clone(&file), body, first_row, input_bytes })?;
            }
            if done {
                // Where a file ends is part of the content: the next one has its own header.
                self.digest.update(&size.to_le_bytes());
                if let Some(has_line_break) = ends_with_line_break {
                    self.options.mappings.note_end_of_file(name, has_line_break);
                }
                return Ok(());
            }
            let rest = &window.bytes[at..];
            let measured = match &mut array {
                Some(expect) => expect.measure(rest, window.last),
                None => measure(rest, grammar, window.last),
            };
            match measured {
                Ok(extent) if extent.length <= LONGEST_RECORD => {
                    window.check_decoded(&rest[..extent.length], line)?;
                    if !is_blank(&rest[..extent.length], grammar) {
                        rows.push((line, at - start..at - start + extent.length));
                        let has_line_break = extent.next > extent.length;
                        // JSON and a closing quote show by themselves that the row is whole.
                        let is_telling =
                            |grammar: &&Grammar| has_line_break || !(grammar.quotes && rest.ends_with(b"\""));
                        ends_with_line_break = grammar.filter(is_telling).map(|_| has_line_break);
                    }
                    (at, line) = (at + extent.next, line + extent.lines);
                }
                Err(Unfinished::Broken(message)) => return Err(window.refuse(line, message)),
                Err(Unfinished::Line) if window.last => return Err(window.refuse(line, CUT_SHORT)),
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
                    let advice = grammar.map(Grammar::quote_advice).unwrap_or_default();
                    return Err(
                        window.refuse(line, &format!("a quote in this row is not closed {reach}; if the file is truncated, fetch it again. Otherwise close it, {advice}"))
                    );
                }
                _ => {
                    let message = "the row is over 32 MiB, the limit on a record's size; write one record to a line";
                    return Err(window.refuse(line, message));
                }
            }
        }
    }

    /// The file's syntax, and the offset and line at which its rows start.
    fn open(&self, window: &Window<'_>, format: Option<FileFormat>, folders: Folders) -> Result<(Syntax, usize, u64)> {
        let bytes = &window.bytes[..];
        let known = NOT_TEXT.iter().find(|(magic, _)| bytes.starts_with(magic)).map(|(_, message)| *message);
        if let Some(message) = known.or_else(|| bytes.iter().take(2).any(|byte| *byte == 0).then_some(WIDE_TEXT)) {
            return Err(window.refuse(1, message));
        }
        let top = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
        let (mark, content) = (bytes.len() - top.len(), top.trim_ascii_start());
        let is_csv = match format {
            Some(format) => matches!(format, FileFormat::Csv | FileFormat::Tsv),
            None => self.options.csv.names.is_some() || !starts_as_json(content),
        };
        if !is_csv {
            return Ok((Syntax::JsonLines(folders), mark, 1));
        }
        match find_header(top, window.last, format, self.options, &folders) {
            Ok(Some(mut header)) => {
                header.has_slashed_nulls = header.grammar.is_null(b"\\N") && memmem::find(top, b"\\N").is_some();
                let (offset, line) = header.rows_start;
                let checked = self.options.csv.checks.check_top(&top[offset..], window.last, &header);
                checked.map_err(|sign| window.refuse(line, sign))?;
                Ok((Syntax::Csv(header.into()), mark + offset, line))
            }
            // All is blank, so no row is left for a syntax to read.
            Ok(None) => Ok((Syntax::JsonLines(folders), bytes.len(), 1)),
            Err((line, message)) => Err(window.refuse(line, &message)),
        }
    }
}

/// A header may start with a bracket too, as in `[id],[name]`.
fn starts_as_json(content: &[u8]) -> bool {
    match content {
        [b'[', rest @ ..] => matches!(rest.trim_ascii_start().first(), Some(b'{' | b']')),
        _ => content.starts_with(b"{"),
    }
}

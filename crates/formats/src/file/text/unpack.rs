//! A file's bytes to UTF-8 text: out of its compression, then out of its encoding.

use std::cell::Cell;
use std::io::{self, Cursor, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use lastword_core::error::{Code, Error};

/// How a text file is compressed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    /// What the end of a file's name says.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "gz" | "gzip" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }
}

/// What has become of the reads of the file itself.
#[derive(Debug, Default)]
pub struct Meter {
    pub bytes: Cell<u64>,
    failed: Cell<bool>,
}

impl Meter {
    /// Tells an error of the disk or the network, which may pass, from one in the content.
    pub fn blame(&self, name: &str, error: &io::Error) -> Error {
        if self.failed.get() {
            return Error::new(Code::StorageUnavailable, format!("cannot read {name}: {error}"));
        }
        Error::new(
            Code::BadFile,
            format!(
                "{name} cannot be unpacked ({error}); if it is damaged or truncated, copy it again, and if it is not \
                 compressed, rename it"
            ),
        )
    }
}

struct Metered<'a> {
    input: &'a mut dyn Read,
    meter: &'a Meter,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.input.read(buffer);
        self.meter.failed.set(read.is_err());
        read.inspect(|count| self.meter.bytes.update(|bytes| bytes + *count as u64))
    }
}

/// The text of the file `name`, and the encoding that it has left, if that is not UTF-8. A byte-order mark overrules
/// the `declared` encoding. Bytes that are not valid in it come out as U+FFFD.
pub fn unpack<'a>(
    name: &str,
    input: &'a mut dyn Read,
    declared: Option<&'static Encoding>,
    meter: &'a Meter,
) -> io::Result<(Box<dyn Read + 'a>, Option<&'static Encoding>)> {
    let input = Metered { input, meter };
    let mut bytes: Box<dyn Read> = match Compression::of(name.as_ref()) {
        None => Box::new(input),
        Some(Compression::Gzip) => Box::new(MultiGzDecoder::new(input)),
        Some(Compression::Zstd) => Box::new(zstd::Decoder::new(input)?),
    };
    let mut top = Vec::new();
    bytes.by_ref().take(3).read_to_end(&mut top)?;
    let encoding = Encoding::for_bom(&top).map(|(marked, _)| marked).or(declared).filter(|found| *found != UTF_8);
    let bytes = Cursor::new(top).chain(bytes);
    Ok(match encoding {
        None => (Box::new(bytes), None),
        Some(_) => (Box::new(DecodeReaderBytesBuilder::new().encoding(encoding).build(bytes)), encoding),
    })
}

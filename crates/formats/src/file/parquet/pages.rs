//! A file's bytes by range, read ahead within each column so that small pages do not each cost a request.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use parking_lot::Mutex;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};
use xxhash_rust::xxh3::Xxh3;

use super::packed::varint;

/// The largest footer or page, as it is stored. Unpacked, a page may also be as large as the load's memory.
const LARGEST_READ: u64 = 256 << 20;

/// A page's header opens with two numbers, its type and its size unpacked. Thrift puts this byte before each.
const NEXT_NUMBER: u8 = 0x15;
/// The most bytes that those take.
const HEADER_START: u64 = 8;

/// The bounds on how far one column is read ahead.
const LEAST_AHEAD: u64 = 8 << 10;
const MOST_AHEAD: u64 = 4 << 20;

/// A file of which any part can be fetched.
pub struct Ranges {
    pub size: u64,
    pub fetch: Box<dyn Fn(Range<u64>) -> io::Result<Bytes> + Send + Sync>,
}

#[derive(Clone)]
pub struct Pages {
    file: Arc<Ranges>,
    /// A failure to fetch, which is not an error in the file.
    failure: Arc<OnceLock<String>>,
    /// The most memory that a page may take.
    largest_page: u64,
    /// The size of a page that was refused for that.
    oversized: Arc<OnceLock<u64>>,
    /// Of the footer and the pages that were handed out, however far they were read ahead.
    digest: Arc<Mutex<Xxh3>>,
    /// How far all the columns together are read ahead.
    ahead: u64,
    /// In order of their place in the file.
    columns: Arc<[Column]>,
}

struct Column {
    extent: Range<u64>,
    /// Where the bytes that were fetched last start, and those bytes.
    window: Mutex<(u64, Bytes)>,
}

impl Pages {
    pub fn new(file: Ranges, ahead: u64, memory: u64) -> Self {
        Self {
            file: Arc::new(file),
            failure: Arc::default(),
            largest_page: memory.max(LARGEST_READ),
            oversized: Arc::default(),
            digest: Arc::default(),
            ahead,
            columns: Arc::new([]),
        }
    }

    pub fn reading_ahead(&self, mut extents: Vec<Range<u64>>) -> Self {
        extents.sort_by_key(|extent| extent.start);
        let columns = extents.into_iter().map(|extent| Column { extent, window: Mutex::default() }).collect();
        Self { columns, ..self.clone() }
    }

    pub fn size(&self) -> u64 {
        self.file.size
    }

    pub fn failure(&self) -> Option<&String> {
        self.failure.get()
    }

    pub fn digest(&self) -> u128 {
        self.digest.lock().digest128()
    }

    pub fn oversized(&self) -> Option<u64> {
        self.oversized.get().copied()
    }

    /// Fails if a page may not take so many bytes of memory.
    pub fn check_page_size(&self, bytes: u64) -> Result<()> {
        if bytes <= self.largest_page {
            return Ok(());
        }
        self.oversized.get_or_init(|| bytes);
        Err(ParquetError::General("a page is too large".into()))
    }

    /// The library unpacks a page as soon as it has read its header, and tells nobody the size.
    fn check_header(&self, start: u64) -> Result<()> {
        let header = self.at_least(start, HEADER_START.min(self.size().saturating_sub(start)))?;
        let Some((&[NEXT_NUMBER, _, NEXT_NUMBER], mut rest)) = header.split_first_chunk::<3>() else { return Ok(()) };
        // The lowest bit is the sign.
        self.check_page_size(varint(&mut rest).unwrap_or(0) as u64 / 2)
    }

    /// At least `length` bytes from `start` on.
    fn at_least(&self, start: u64, length: u64) -> Result<Bytes> {
        let end = start.saturating_add(length);
        if end > self.size() {
            return Err(ParquetError::EOF("a part of it lies beyond its end".into()));
        } else if length > LARGEST_READ {
            return Err(ParquetError::General("a page or the footer is over 256 MiB, which is the limit".into()));
        } else if length == 0 {
            return Ok(Bytes::new());
        }
        let earlier = &self.columns[..self.columns.partition_point(|column| column.extent.start <= start)];
        let Some(column) = earlier.last() else { return self.fetch(start..(start + LEAST_AHEAD).max(end)) };
        let mut window = column.window.lock();
        if start < window.0 || end > window.0 + window.1.len() as u64 {
            let ahead = (self.ahead / self.columns.len() as u64).clamp(LEAST_AHEAD, MOST_AHEAD);
            *window = (start, self.fetch(start..(end + ahead).min(column.extent.end).max(end))?);
        }
        Ok(window.1.slice((start - window.0) as usize..))
    }

    fn fetch(&self, range: Range<u64>) -> Result<Bytes> {
        let fetched = (self.file.fetch)(range.start..range.end.min(self.size()));
        fetched.map_err(|error| ParquetError::General(self.failure.get_or_init(|| error.to_string()).clone()))
    }
}

impl Length for Pages {
    fn len(&self) -> u64 {
        self.size()
    }
}

impl ChunkReader for Pages {
    type T = Cursor;

    fn get_read(&self, start: u64) -> Result<Cursor> {
        // Within the columns, the library reads nothing but the headers of pages in this way.
        Ok(Cursor { pages: self.clone(), next: start, held: Bytes::new(), is_at_header: !self.columns.is_empty() })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        let bytes = self.at_least(start, length as u64)?.slice(..length);
        self.digest.lock().update(&bytes);
        Ok(bytes)
    }
}

pub struct Cursor {
    pages: Pages,
    /// Where the bytes after `held` start.
    next: u64,
    held: Bytes,
    is_at_header: bool,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if std::mem::take(&mut self.is_at_header) {
            self.pages.check_header(self.next).map_err(io::Error::other)?;
        }
        if self.held.is_empty() && self.next < self.pages.size() {
            self.held = self.pages.at_least(self.next, 1).map_err(io::Error::other)?;
            self.next += self.held.len() as u64;
        }
        (&self.held.split_to(buffer.len().min(self.held.len()))[..]).read(buffer)
    }
}

//! Avro container files: a header, then blocks of compressed records.
//!
//! The library's own reader hides the schema as it was written, and takes an empty block or a file truncated inside a
//! block's count for the end. So the blocks are walked here, each decoded as the record that the specification gives.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value;
use apache_avro::{Codec, Schema};
use itertools::Itertools;
use xxhash_rust::xxh3::Xxh3;

use crate::avro::{AvroSchema, LARGEST, explain, to_json};
use crate::file::typed::calendar::{self, Legacy};
use crate::file::typed::{Batch, BatchChunker, RowSink};
use crate::json_text::{MICROS, MILLIS};
use crate::lakes;
use crate::limits::LONGEST_RECORD;
use lastword_core::error::Result;
use lastword_core::model::value::excerpt;

const MAGIC: &[u8] = b"Obj\x01";

const HEADER: &str = r#"{"type": "record", "name": "Header", "fields": [
    {"name": "meta", "type": {"type": "map", "values": "bytes"}},
    {"name": "sync", "type": {"type": "fixed", "name": "Sync", "size": 16}}]}"#;

const BLOCK: &str = r#"{"type": "record", "name": "Block", "fields": [
    {"name": "count", "type": "long"},
    {"name": "data", "type": "bytes"},
    {"name": "sync", "type": {"type": "fixed", "name": "Sync", "size": 16}}]}"#;

/// Reads one file to its end.
pub fn read_container(mut output: BatchChunker<'_, '_>, input: &mut dyn Read) -> Result<()> {
    let mut input = BufReader::new(Watched { input, count: 0, digest: Xxh3::new(), failure: None });
    let outcome = read_blocks(&mut output, &mut input);
    let Watched { digest, failure, .. } = input.into_inner();
    output.chunker.digest.update(&digest.digest128().to_le_bytes());
    failure.map_or(outcome, |failure| Err(output.at.unreadable(failure)))
}

fn read_blocks(output: &mut BatchChunker<'_, '_>, input: &mut BufReader<Watched<'_>>) -> Result<()> {
    let Header { schema, codec, sync, meta } = Header::read(input).map_err(|cause| output.at.damaged("Avro", cause))?;
    lakes::check_metadata(|key| entry(&meta, key)).map_err(|cause| output.at.refuse(cause))?;
    let legacy = Legacy::of(|key| entry(&meta, key), output.at.mappings().timezone());
    let codec: Codec = codec.parse().map_err(|_| {
        output.at.refuse(format!("its codec is {}; write it with null, deflate, snappy or zstandard", excerpt(&codec)))
    })?;
    let Schema::Record(record) = &schema.parsed else {
        return Err(output.at.refuse("its values are not records, so they have no fields; export records"));
    };
    output.begin(&record.fields.iter().map(|field| field.name.as_str()).collect_vec())?;
    let schema = Arc::new(schema);
    let framing = AvroSchema::parse(BLOCK).map_err(|cause| output.at.refuse(cause))?;
    let framing = framing.reader().map_err(|cause| output.at.refuse(cause))?;

    while !input.fill_buf().map_err(|error| output.at.unreadable(error))?.is_empty() {
        let (count, mut data) = next_block(&framing, input, &sync).map_err(|cause| output.at.damaged("Avro", cause))?;
        // This is not left to the workers, as each of them could then hold a block of the largest size.
        codec.decompress(&mut data).map_err(|error| output.at.damaged("Avro", explain(&error)))?;
        if count > data.len() as u64 {
            return Err(output.at.damaged("Avro", "a block counts more records than it holds"));
        }
        output.push(Block { schema: Arc::clone(&schema), legacy, count, data }, count, input.get_ref().count)?;
    }
    Ok(())
}

/// Records, unpacked and not yet decoded.
#[derive(Debug)]
struct Block {
    schema: Arc<AvroSchema>,
    legacy: Legacy,
    count: u64,
    data: Vec<u8>,
}

impl Batch for Block {
    fn bytes(&self) -> usize {
        self.data.len()
    }

    fn write_rows(&self, rows: &mut RowSink<'_>) -> Result<()> {
        let records = self.schema.reader().map_err(|cause| rows.at.refuse(cause))?;
        let mut rest = &self.data[..];
        for _ in 0..self.count {
            let before = rest.len();
            let mut value = records.read_value(&mut rest).map_err(|error| rows.at.damaged("Avro", explain(&error)))?;
            // As JSON it could grow sixfold before it is refused.
            if before - rest.len() > LONGEST_RECORD {
                return Err(rows.at.oversized());
            }
            if self.legacy.times {
                leave_legacy_calendar(&mut value, self.legacy).ok_or_else(|| rows.at.refuse(calendar::UNKNOWN_ZONE))?;
            }
            to_json(&value, &self.schema, &|_, _, _| false, &mut rows.row);
            rows.push()?;
        }
        match rest {
            [] => Ok(()),
            _ => Err(rows.at.damaged("Avro", "a block holds more than the records that it counts")),
        }
    }
}

/// `None` if a time depends on a zone that is not known.
fn leave_legacy_calendar(value: &mut Value, legacy: Legacy) -> Option<()> {
    let convert = |part: &mut Value| leave_legacy_calendar(part, legacy);
    match value {
        Value::Date(days) => *days = calendar::day(*days),
        Value::TimestampMillis(count) => *count = calendar::instant(*count, MILLIS, legacy.zone)?,
        Value::TimestampMicros(count) => *count = calendar::instant(*count, MICROS, legacy.zone)?,
        Value::Union(_, branch) => convert(branch)?,
        Value::Array(items) => items.iter_mut().try_for_each(convert)?,
        Value::Map(entries) => entries.values_mut().try_for_each(convert)?,
        Value::Record(fields) => fields.iter_mut().map(|(_, field)| field).try_for_each(convert)?,
        _ => {}
    }
    Some(())
}

struct Header {
    meta: HashMap<String, Value>,
    schema: AvroSchema,
    codec: String,
    sync: Value,
}

impl Header {
    fn read(input: &mut impl Read) -> Result<Self, String> {
        let mut magic = [0; 4];
        if input.read_exact(&mut magic).is_err() || magic != MAGIC {
            return Err("it does not start as a container file does".into());
        }
        let Some((Value::Map(meta), sync)) = fields(&AvroSchema::parse(HEADER)?.reader()?, input)?.collect_tuple()
        else {
            return Err("it has no header".into());
        };
        let schema = AvroSchema::parse(&entry(&meta, "avro.schema").ok_or("its header has no schema")?)?;
        Ok(Self { schema, codec: entry(&meta, "avro.codec").unwrap_or_else(|| "null".into()), sync, meta })
    }
}

fn entry(meta: &HashMap<String, Value>, key: &str) -> Option<String> {
    let Value::Bytes(bytes) = meta.get(key)? else { return None };
    Some(String::from_utf8_lossy(bytes).into_owned())
}

/// The next block's count of records, and their bytes.
fn next_block(reader: &GenericDatumReader<'_>, input: &mut impl Read, sync: &Value) -> Result<(u64, Vec<u8>), String> {
    match fields(reader, input)?.collect_tuple() {
        Some((Value::Long(count), Value::Bytes(data), end)) if end == *sync => {
            let count = u64::try_from(count).ok().filter(|count| *count <= LARGEST as u64);
            Ok((count.ok_or("a block counts more records than it can hold")?, data))
        }
        _ => Err("a block does not end with the file's sync marker".into()),
    }
}

fn fields(reader: &GenericDatumReader<'_>, input: &mut impl Read) -> Result<std::vec::IntoIter<Value>, String> {
    let value = reader.read_value(input).map_err(|error| explain(&error))?;
    let fields = if let Value::Record(fields) = value { fields } else { Vec::new() };
    Ok(fields.into_iter().map(|(_, value)| value).collect_vec().into_iter())
}

/// Counts and digests what is read, and remembers a failure to read, which is not an error in the file.
struct Watched<'a> {
    input: &'a mut dyn Read,
    count: u64,
    digest: Xxh3,
    failure: Option<String>,
}

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.input.read(buffer);
        self.failure = read.as_ref().err().map(io::Error::to_string);
        read.inspect(|count| {
            self.count += *count as u64;
            self.digest.update(&buffer[..*count]);
        })
    }
}

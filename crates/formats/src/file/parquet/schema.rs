//! Which columns of a file are decoded, and as what.
//!
//! Parquet's own types decide, so that every writer's file gives the same few kinds of array. The Arrow schema that
//! some writers attach is asked only which numbers are durations.

use std::sync::Arc;
use std::thread;

use arrow_schema::{DataType, Field, FieldRef, Schema, TimeUnit};
use chrono_tz::Tz;
use itertools::Itertools;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::schema::types::{ColumnDescriptor, Type};

use super::pages::Pages;
use super::panics::guarded;
use crate::file::typed::calendar::Legacy;
use crate::file::typed::{BatchChunker, Position};
use crate::lakes;
use lastword_core::error::Result;
use lastword_core::mapping::MappingSet;
use lastword_core::model::value::excerpt;

/// The most levels of a file's schema, in which a list or a map takes two.
const DEEPEST: usize = 64;

/// The library parses a schema by recursion, before its depth is known. Only what is used of this takes memory.
const PARSER_STACK: usize = 256 << 20;

pub struct Footer {
    pub metadata: ArrowReaderMetadata,
    /// The numbers of the leaves of the wanted columns.
    pub leaves: Vec<usize>,
    /// One for each leaf of the rows that are handed over. Outside a table, those are the same.
    pub contents: Arc<[Content]>,
}

/// What a leaf's values stand for, where their type does not say.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Bytes,
    Text,
    Uuid,
    /// Dates or times in Spark's legacy calendar, with the zone that Spark ran in.
    LegacyTime(Option<Tz>),
}

impl Content {
    /// `path` is what the mappings know the column by.
    pub fn of(column: &ColumnDescriptor, path: &[String], mappings: &MappingSet, legacy: Legacy) -> Self {
        let is_time = matches!(
            column.converted_type(),
            ConvertedType::DATE | ConvertedType::TIMESTAMP_MILLIS | ConvertedType::TIMESTAMP_MICROS
        );
        if (legacy.times && is_time) || (legacy.int96 && column.physical_type() == Physical::INT96) {
            Self::LegacyTime(legacy.zone)
        } else if matches!(column.logical_type_ref(), Some(LogicalType::Uuid)) {
            Self::Uuid
        } else {
            match Self::of_bytes(path, mappings) {
                Self::Bytes if column.converted_type() == ConvertedType::ENUM => Self::Text,
                content => content,
            }
        }
    }

    /// What bytes with no mark stand for, to judge by the columns that they fill.
    pub fn of_bytes(path: &[String], mappings: &MappingSet) -> Self {
        let (root, path) = (path.first().map_or("", String::as_str), path.join("."));
        if mappings.reads_as_uuid(&path) {
            Self::Uuid
        } else if mappings.reads_as_text(root) || mappings.reads_as_text(&path) {
            // Older writers do not mark their strings.
            Self::Text
        } else {
            Self::Bytes
        }
    }
}

impl Footer {
    pub fn read(pages: &Pages, output: &mut BatchChunker<'_, '_>) -> Result<Self> {
        let at = output.at.clone();
        let metadata = parse(pages, &at)?;
        let schema = metadata.file_metadata().schema_descr_ptr();
        let names = schema.root_schema().get_fields().iter().map(|field| field.name()).collect_vec();
        output.begin(&names)?;
        let mappings = at.mappings();
        let entry = |key: &str| entry(&metadata, key);
        lakes::check_metadata(entry).map_err(|cause| at.refuse(cause))?;
        let legacy = Legacy::of(entry, mappings.timezone());
        let wanted = |name: &str| mappings.projection().find(name).is_some();
        names.iter().filter(|name| !wanted(name)).for_each(|name| mappings.note_unused_field(name));
        let leaves =
            (0..schema.num_columns()).filter(|leaf| wanted(schema.get_column_root(*leaf).name())).collect_vec();
        let columns = || leaves.iter().map(|leaf| &schema.columns()[*leaf]);
        // The library would drop an interval's months.
        if let Some(column) = columns().find(|column| column.converted_type() == ConvertedType::INTERVAL) {
            let name = excerpt(&column.path().string());
            return Err(at.refuse(format!("{name} is an INTERVAL; export it as text, such as P1M2DT3H")));
        }
        let contents = columns().map(|column| Content::of(column, column.path().parts(), mappings, legacy)).collect();
        let metadata = guarded(|| with_types(metadata)).map_err(|cause| at.damaged("Parquet", cause))?;
        Ok(Self { metadata, leaves, contents })
    }
}

/// Reads a file's footer.
pub fn parse(pages: &Pages, at: &Position) -> Result<ParquetMetaData> {
    let parse = || {
        let metadata = guarded(|| ParquetMetaDataReader::new().parse_and_finish(pages))?;
        Ok::<_, String>(fits(metadata.file_metadata().schema(), DEEPEST).then_some(metadata))
    };
    let parsed = thread::scope(|scope| {
        let parser = thread::Builder::new().stack_size(PARSER_STACK).spawn_scoped(scope, parse);
        parser.map_err(|error| at.unreadable(error))?.join().map_err(|_| at.unreadable("a thread ended early"))
    })?;
    let too_deep = || at.refuse(format!("its schema is nested more than {DEEPEST} levels deep; flatten it"));
    parsed.map_err(|cause| at.damaged("Parquet", cause))?.ok_or_else(too_deep)
}

/// What a writer has noted in a file under this key.
pub fn entry(metadata: &ParquetMetaData, key: &str) -> Option<String> {
    let entry = metadata.file_metadata().key_value_metadata()?.iter().find(|entry| entry.key == key)?;
    Some(entry.value.clone().unwrap_or_default())
}

fn fits(ty: &Type, levels: usize) -> bool {
    !ty.is_group() || (levels > 0 && ty.get_fields().iter().all(|field| fits(field, levels - 1)))
}

pub fn with_types(metadata: ParquetMetaData) -> parquet::errors::Result<ArrowReaderMetadata> {
    let file = metadata.file_metadata();
    let plain = parquet_to_arrow_schema(file.schema_descr(), None)?;
    let mut attached = Vec::new();
    if let Ok(schema) = parquet_to_arrow_schema(file.schema_descr(), file.key_value_metadata()) {
        schema.fields().iter().for_each(|field| leaf_types(field.data_type(), &mut attached));
    }
    let (mut columns, mut attached) = (file.schema_descr().columns().iter(), attached.into_iter());
    let mut choose = |plain: &DataType| match (columns.next(), attached.next()) {
        (_, Some(duration @ DataType::Duration(_))) => duration,
        (Some(column), _) => leaf_type(plain, column),
        (None, _) => plain.clone(),
    };
    let fields = plain.fields().iter().map(|field| with_leaves(field, &mut choose)).collect_vec();
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    ArrowReaderMetadata::try_new(Arc::new(metadata), options)
}

/// Text and bytes are read as views, so that a long value which a dictionary repeats is held once.
fn leaf_type(plain: &DataType, column: &ColumnDescriptor) -> DataType {
    match plain {
        // Nanoseconds would wrap around outside the years 1677 to 2262.
        _ if column.physical_type() == Physical::INT96 => {
            DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
        }
        DataType::Utf8 => DataType::Utf8View,
        DataType::Binary => DataType::BinaryView,
        other => other.clone(),
    }
}

fn with_leaves(field: &Field, choose: &mut dyn FnMut(&DataType) -> DataType) -> FieldRef {
    let ty = match field.data_type() {
        DataType::List(element) => DataType::List(with_leaves(element, choose)),
        DataType::Map(entry, sorted) => DataType::Map(with_leaves(entry, choose), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| with_leaves(field, choose)).collect()),
        leaf => choose(leaf),
    };
    Arc::new(field.clone().with_data_type(ty))
}

pub fn leaf_types(ty: &DataType, leaves: &mut Vec<DataType>) {
    match ty {
        DataType::List(part)
        | DataType::LargeList(part)
        | DataType::ListView(part)
        | DataType::LargeListView(part)
        | DataType::FixedSizeList(part, _)
        | DataType::Map(part, _) => leaf_types(part.data_type(), leaves),
        DataType::Struct(fields) => fields.iter().for_each(|field| leaf_types(field.data_type(), leaves)),
        leaf => leaves.push(leaf.clone()),
    }
}

//! Rows as Arrow's columns, for Parquet. A type with no exact match there, such as `decimal`, becomes its text.

use std::sync::Arc;

use arrow_array::types::{
    ArrowPrimitiveType, Date32Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
    Time64NanosecondType, TimestampMillisecondType,
};
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, ListArray, MapArray, PrimitiveArray, RecordBatch, StringArray, StructArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, Field as Member};
use itertools::Itertools;

use super::field::{Field, in_column};
use lastword_core::model::{Cells, CqlType, Datum, value};

/// One column's values in their wire form; `None` is a null.
type Values<'a> = [Option<&'a [u8]>];

type Built<T> = Result<T, ArrowError>;

pub fn batch(fields: &[Field], rows: &[Cells]) -> Result<RecordBatch, String> {
    let mut rows = rows.iter().map(Cells::iter).collect_vec();
    let column = |(name, ty): &Field| {
        let values = rows.iter_mut().map(|cells| cells.next()?.value()).collect_vec();
        array(&values, ty).map(|array| (name.clone(), array, true)).map_err(|cause| in_column(name, cause))
    };
    let columns: Vec<_> = fields.iter().map(column).try_collect()?;
    RecordBatch::try_from_iter_with_nullable(columns).map_err(|error| error.to_string())
}

fn array(values: &Values<'_>, ty: &CqlType) -> Built<ArrayRef> {
    use CqlType::*;
    Ok(match ty {
        TinyInt => Arc::new(fixed::<Int8Type, _>(values, ty, i8::from_be_bytes)?),
        SmallInt => Arc::new(fixed::<Int16Type, _>(values, ty, i16::from_be_bytes)?),
        Int => Arc::new(fixed::<Int32Type, _>(values, ty, i32::from_be_bytes)?),
        BigInt | Counter => Arc::new(fixed::<Int64Type, _>(values, ty, i64::from_be_bytes)?),
        Float => Arc::new(fixed::<Float32Type, _>(values, ty, f32::from_be_bytes)?),
        Double => Arc::new(fixed::<Float64Type, _>(values, ty, f64::from_be_bytes)?),
        Date => Arc::new(fixed::<Date32Type, _>(values, ty, |days| i32::from_be_bytes(days) ^ value::DATE_BIAS)?),
        Time => Arc::new(fixed::<Time64NanosecondType, _>(values, ty, i64::from_be_bytes)?),
        Timestamp => {
            Arc::new(fixed::<TimestampMillisecondType, _>(values, ty, i64::from_be_bytes)?.with_timezone("UTC"))
        }
        Boolean => Arc::new(BooleanArray::from_iter(values.iter().map(|bytes| Some(*(*bytes)?.first()? != 0)))),
        Blob => Arc::new(BinaryArray::from_iter(values)),
        Text | Ascii => Arc::new(StringArray::try_from_binary(BinaryArray::from_iter(values))?),
        VarInt | Decimal | Uuid | TimeUuid | Inet | Duration => {
            let texts = values.iter().map(|bytes| filled(*bytes).map(|bytes| text(bytes, ty)).transpose());
            Arc::new(texts.collect::<Built<StringArray>>()?)
        }
        List { element, .. } | Set { element, .. } | Vector { element, .. } => {
            let Split { parts, lengths, nulls } = Split::of(values, ty)?;
            let elements = array(&parts.concat(), element)?;
            let member = Member::new("element", elements.data_type().clone(), true);
            Arc::new(ListArray::try_new(member.into(), OffsetBuffer::from_lengths(lengths), elements, Some(nulls))?)
        }
        Map { key, value, .. } => {
            let Split { parts, lengths, nulls } = Split::of(values, ty)?;
            let (keys, values): (Vec<_>, Vec<_>) = parts.into_iter().flatten().tuples::<(_, _)>().unzip();
            let entries = structure(
                [("key".into(), array(&keys, key)?, false), ("value".into(), array(&values, value)?, true)],
                None,
            )?;
            let member = Member::new_struct("key_value", entries.fields().clone(), false);
            let offsets = OffsetBuffer::from_lengths(lengths.into_iter().map(|length| length / 2));
            Arc::new(MapArray::try_new(member.into(), offsets, entries, Some(nulls), false)?)
        }
        Tuple(types) => record(values, ty, (1..).map(|number| format!("_{number}")).zip(types))?,
        Udt { fields, .. } => record(values, ty, fields.iter().map(|(name, ty)| (name.clone(), ty)))?,
    })
}

/// Cassandra's empty value of a type such as `int` counts as a null, as it does when a printed one is loaded.
fn filled(bytes: Option<&[u8]>) -> Option<&[u8]> {
    bytes.filter(|bytes| !bytes.is_empty())
}

fn fixed<T: ArrowPrimitiveType, const N: usize>(
    values: &Values<'_>,
    ty: &CqlType,
    read: fn([u8; N]) -> T::Native,
) -> Built<PrimitiveArray<T>> {
    let one = |bytes: &[u8]| bytes.try_into().map(read).map_err(|_| damaged(ty));
    values.iter().map(|bytes| filled(*bytes).map(one).transpose()).collect()
}

fn text(bytes: &[u8], ty: &CqlType) -> Built<String> {
    let json = value::to_json(bytes, ty).map_err(|_| damaged(ty))?;
    Datum::from_json(&json).ok().and_then(|datum| datum.as_text().map(str::to_owned)).ok_or_else(|| damaged(ty))
}

fn record<'t>(
    values: &Values<'_>,
    ty: &CqlType,
    members: impl Iterator<Item = (String, &'t CqlType)>,
) -> Built<ArrayRef> {
    let Split { parts, nulls, .. } = Split::of(values, ty)?;
    let member = |(index, (name, ty)): (usize, (String, &CqlType))| {
        let values = parts.iter().map(|parts| *parts.get(index)?).collect_vec();
        array(&values, ty).map(|array| (name, array, true))
    };
    let members: Vec<_> = members.enumerate().map(member).try_collect()?;
    Ok(Arc::new(structure(members, Some(nulls))?))
}

/// Each member has its name, its values, and whether they may be null.
fn structure(
    members: impl IntoIterator<Item = (String, ArrayRef, bool)>,
    nulls: Option<NullBuffer>,
) -> Built<StructArray> {
    let member =
        |(name, array, nullable): (_, ArrayRef, _)| (Member::new(name, array.data_type().clone(), nullable), array);
    let (members, arrays): (Vec<_>, Vec<_>) = members.into_iter().map(member).unzip();
    StructArray::try_new(members.into(), arrays, nulls)
}

/// The parts of each value of a column. A null has none.
struct Split<'a> {
    parts: Vec<Vec<Option<&'a [u8]>>>,
    lengths: Vec<usize>,
    nulls: NullBuffer,
}

impl<'a> Split<'a> {
    fn of(values: &Values<'a>, ty: &'a CqlType) -> Built<Self> {
        let split = |bytes: &Option<&'a [u8]>| filled(*bytes).map_or(Some(Vec::new()), |bytes| value::parts(bytes, ty));
        let parts: Vec<_> = values.iter().map(split).collect::<Option<_>>().ok_or_else(|| damaged(ty))?;
        let nulls = values.iter().map(|bytes| filled(*bytes).is_some()).collect();
        Ok(Self { lengths: parts.iter().map(Vec::len).collect(), parts, nulls })
    }
}

fn damaged(ty: &CqlType) -> ArrowError {
    ArrowError::ParseError(format!("the stored bytes are not a value of type {ty}"))
}

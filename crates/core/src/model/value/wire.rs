//! The shapes that values have on the wire.

use crate::model::CqlType;

/// A `date` is an unsigned count of days with 1970-01-01 in the middle: a signed one with this bit flipped.
pub const DATE_BIAS: i32 = i32::MIN;

pub fn has_parts(ty: &CqlType) -> bool {
    use CqlType::{List, Map, Set, Tuple, Udt, Vector};
    matches!(ty, List { .. } | Set { .. } | Map { .. } | Tuple(_) | Udt { .. } | Vector { .. })
}

/// The length of a type that a vector packs with no lengths between. Cassandra does not count
/// `tinyint`, `smallint`, `date` and `time` among them, although their lengths never vary.
pub fn packed_length(ty: &CqlType) -> Option<usize> {
    match ty {
        CqlType::Boolean => Some(1),
        CqlType::Int | CqlType::Float => Some(4),
        CqlType::BigInt | CqlType::Double | CqlType::Timestamp => Some(8),
        CqlType::Uuid | CqlType::TimeUuid => Some(16),
        CqlType::Vector { element, dimensions } => packed_length(element)?.checked_mul(*dimensions),
        _ => None,
    }
}

/// A two's complement integer without the leading bytes that only repeat its sign.
pub fn shortest(mut bytes: &[u8]) -> &[u8] {
    while let [0x00, 0x00..=0x7f, ..] | [0xff, 0x80..=0xff, ..] = bytes {
        bytes = &bytes[1..];
    }
    bytes
}

/// Appends a variable-length integer: as many one bits as bytes follow the first, then the value.
pub fn push_vint(value: u64, out: &mut Vec<u8>) {
    let following = ((value | 1).ilog2() / 7).min(8) as usize;
    let first = value.checked_shr(8 * following as u32).unwrap_or(0) as u8;
    out.push(first | (0xff00_u16 >> following) as u8);
    out.extend_from_slice(&value.to_be_bytes()[8 - following..]);
}

pub fn take_vint(rest: &mut &[u8]) -> Option<u64> {
    let first = *rest.split_off_first()?;
    let following = first.leading_ones() as usize;
    let high = u64::from(first) & (0xff >> following);
    Some(rest.split_off(..following)?.iter().fold(high, |sum, byte| sum << 8 | u64::from(*byte)))
}

/// A decimal's scale, and its digits as a two's complement integer.
pub fn split_decimal(mut bytes: &[u8]) -> Option<(i32, &[u8])> {
    let scale = take_i32(&mut bytes)?;
    (!bytes.is_empty()).then_some((scale, bytes))
}

fn take_i32(rest: &mut &[u8]) -> Option<i32> {
    Some(i32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?))
}

/// The parts of a collection, tuple, user type or vector, each with its type; `None` is a null.
///
/// A map gives keys and values in turn. Fields that are missing at the end, as in a value written
/// before its type grew, are null. Damaged bytes end the parts early.
pub struct Parts<'a> {
    rest: &'a [u8],
    ty: &'a CqlType,
    index: usize,
    count: usize,
}

impl<'a> Parts<'a> {
    pub fn new(mut rest: &'a [u8], ty: &'a CqlType) -> Self {
        let mut stated = || take_i32(&mut rest).map_or(0, |count| count.max(0) as usize);
        let count = match ty {
            CqlType::List { .. } | CqlType::Set { .. } => stated(),
            CqlType::Map { .. } => 2 * stated(),
            CqlType::Tuple(parts) => parts.len(),
            CqlType::Udt { fields, .. } => fields.len(),
            CqlType::Vector { dimensions, .. } => *dimensions,
            _ => 0,
        };
        Self { rest, ty, index: 0, count }
    }

    /// Whether every part has been read, and no byte is left.
    pub fn is_finished(&self) -> bool {
        self.index == self.count && self.rest.is_empty()
    }
}

impl<'a> Iterator for Parts<'a> {
    type Item = (Option<&'a [u8]>, &'a CqlType);

    fn next(&mut self) -> Option<Self::Item> {
        if self.index == self.count {
            return None;
        }
        let ty: &CqlType = match self.ty {
            CqlType::List { element, .. } | CqlType::Set { element, .. } | CqlType::Vector { element, .. } => element,
            CqlType::Map { key, value, .. } => [key, value][self.index % 2],
            CqlType::Tuple(parts) => &parts[self.index],
            CqlType::Udt { fields, .. } => &fields[self.index].1,
            _ => return None,
        };
        let length = match self.ty {
            CqlType::Vector { .. } => Some(packed_length(ty).or_else(|| take_vint(&mut self.rest)?.try_into().ok())?),
            CqlType::Tuple(_) | CqlType::Udt { .. } if self.rest.is_empty() => None,
            _ => usize::try_from(take_i32(&mut self.rest)?).ok(),
        };
        let part = match length {
            Some(length) => Some(self.rest.split_off(..length)?),
            None => None,
        };
        self.index += 1;
        Some((part, ty))
    }
}

/// How many cells Cassandra stores for a value: one for each element, unless it is frozen.
pub fn cell_count(bytes: &[u8], ty: &CqlType) -> usize {
    if !ty.is_multi_cell() {
        return 1;
    }
    let parts = Parts::new(bytes, ty).filter(|(part, _)| part.is_some()).count();
    if matches!(ty, CqlType::Map { .. }) { parts / 2 } else { parts }
}

/// The parts of a collection, tuple, user type or vector, a map's keys and values in turn; `None` if it is damaged.
pub fn parts<'a>(bytes: &'a [u8], ty: &'a CqlType) -> Option<Vec<Option<&'a [u8]>>> {
    let mut parts = Parts::new(bytes, ty);
    Some(parts.by_ref().map(|(part, _)| part).collect()).filter(|_| parts.is_finished())
}

/// One part of a collection, tuple or user type, unless it is null.
pub fn part<'a>(bytes: &'a [u8], ty: &CqlType, index: usize) -> Option<&'a [u8]> {
    let mut parts = Parts::new(bytes, ty);
    let length = parts.nth(index)?.0?.len();
    let end = bytes.len() - parts.rest.len();
    Some(&bytes[end - length..end])
}

//! Finds values at which a range of a clustering column can be split. No I/O.
//!
//! Repeated splitting reaches any value of the type: within 8 splits for an `int`, and 2 for each character of a text.

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode};
use itertools::Itertools;
use lastword_core::model::{CqlType, value};

/// A read that fails takes long, and one that finds nothing is quick. So a split makes many parts.
const PARTS: i128 = 16;
const NANOS_PER_DAY: i128 = 86_400_000_000_000;
/// The order of the bytes of a version 1 UUID's time.
const TIME_FIRST: [usize; 8] = [6, 7, 4, 5, 0, 1, 2, 3];

/// Some numbers from `first` to `last`, evenly apart.
pub fn spread(first: i128, last: i128) -> impl Iterator<Item = i128> {
    let step = (last - first) / PARTS + 1;
    (1..=PARTS).map(move |part| first + part * step - 1).take_while(move |point| *point <= last)
}

/// Values above `low` and below `high`, in rising order. There are none for a type that has parts.
pub fn between(low: Option<&[u8]>, high: Option<&[u8]>, ty: &CqlType) -> Vec<Vec<u8>> {
    // Any type may have an empty value, which lies below all others.
    let ends = [low, high].map(|end| end.filter(|end| !end.is_empty()));
    let mut points = match ty {
        CqlType::Text => texts(ends),
        CqlType::Ascii => strings(ends, 0x80),
        CqlType::Blob => strings(ends, 0x100),
        CqlType::Boolean => vec![vec![0], vec![1]],
        CqlType::TinyInt => fixed(ends, 1, flip_sign, flip_sign),
        CqlType::SmallInt => fixed(ends, 2, flip_sign, flip_sign),
        CqlType::Int => fixed(ends, 4, flip_sign, flip_sign),
        CqlType::BigInt | CqlType::Timestamp => fixed(ends, 8, flip_sign, flip_sign),
        CqlType::Date => fixed(ends, 4, |_| {}, |_| {}),
        CqlType::Time => times(ends),
        CqlType::Float => floats(ends, 4, ty),
        CqlType::Double => floats(ends, 8, ty),
        CqlType::Inet => [4, 16].into_iter().flat_map(|width| fixed(ends, width, |_| {}, |_| {})).collect(),
        CqlType::Uuid => fixed(ends, 16, uuid_to_key, key_to_uuid),
        CqlType::TimeUuid => time_uuids(ends),
        CqlType::VarInt | CqlType::Decimal => numbers(ends, *ty == CqlType::Decimal),
        _ => Vec::new(),
    };
    if matches!(ty, CqlType::Text | CqlType::Ascii | CqlType::Blob) {
        points.push(Vec::new());
    }
    // Whatever is proposed above, this keeps the pieces of a scan in order and apart.
    let order = |a: &[u8], b: &[u8]| value::order(a, b, ty);
    let is_inside = |point: &Vec<u8>| {
        low.is_none_or(|low| order(low, point).is_lt()) && high.is_none_or(|high| order(point, high).is_lt())
    };
    let inside = points.into_iter().filter(is_inside).sorted_by(|a, b| order(a, b));
    inside.dedup_by(|a, b| order(a, b).is_eq()).collect()
}

type Ends<'a> = [Option<&'a [u8]>; 2];

/// Words between two others in a dictionary's order. `top` gives the end of the digits to try, from the first one.
fn words(low: &[u32], mut high: Option<&[u32]>, top: impl Fn(u32) -> u32) -> Vec<Vec<u32>> {
    for place in 0..=low.len() {
        let first = low.get(place).map_or(0, |digit| digit + 1);
        let end = match high.map(|high| high.get(place..).unwrap_or_default()) {
            None => top(first),
            Some([]) => 0,
            Some([digit]) => *digit,
            Some([digit, ..]) => digit + 1,
        };
        if first < end {
            let digits = spread(first.into(), (end - 1).into());
            return digits.map(|digit| [&low[..place], &[digit as u32]].concat()).collect();
        }
        high = high.filter(|high| high.get(place) == low.get(place));
    }
    Vec::new()
}

fn strings(ends: Ends<'_>, top: u32) -> Vec<Vec<u8>> {
    let [low, high] = ends.map(|end| end.map(|bytes| bytes.iter().copied().map(u32::from).collect_vec()));
    let found = words(&low.unwrap_or_default(), high.as_deref(), |_| top);
    found.into_iter().map(|word| word.into_iter().map(|digit| digit as u8).collect()).collect()
}

/// Cassandra takes only valid UTF-8, whose order is that of its characters.
fn texts(ends: Ends<'_>) -> Vec<Vec<u8>> {
    // The digits leave out the surrogates, which are no characters.
    const GAP: u32 = 0xd800;
    const GAP_LENGTH: u32 = 0x800;
    let digit =
        |character: char| if u32::from(character) < GAP { character.into() } else { u32::from(character) - GAP_LENGTH };
    let character = |digit: u32| char::from_u32(if digit < GAP { digit } else { digit + GAP_LENGTH });
    let [low, high] = ends.map(|end| end.map(|bytes| String::from_utf8_lossy(bytes).chars().map(digit).collect_vec()));
    // Most keys are ASCII, so that is tried first.
    let top = |first| if first < 0x78 { 0x80 } else { digit(char::MAX) + 1 };
    let found = words(&low.unwrap_or_default(), high.as_deref(), top);
    found.into_iter().map(|word| word.into_iter().filter_map(character).collect::<String>().into_bytes()).collect()
}

/// For a type of `width` bytes, which `to_key` rearranges so that they sort as the values do.
fn fixed(ends: Ends<'_>, width: usize, to_key: fn(&mut [u8]), from_key: fn(&mut [u8])) -> Vec<Vec<u8>> {
    let key = |bytes: &[u8]| {
        let mut key = bytes.to_vec();
        key.resize(width, 0);
        to_key(&mut key);
        key.into_iter().fold(0, |number, byte| number << 8 | u128::from(byte))
    };
    let (first, last) = (ends[0].map_or(0, key), ends[1].map_or(u128::MAX >> (128 - 8 * width), key));
    let step = (last.saturating_sub(first) / PARTS as u128).max(1);
    let keys = (0..=2 * PARTS as u128).map_while(|part| first.checked_add(part.checked_mul(step)?));
    let values = keys.take_while(|key| *key <= last).map(|key| key.to_be_bytes()[16 - width..].to_vec());
    values.update(|bytes| from_key(bytes)).collect()
}

fn flip_sign(bytes: &mut [u8]) {
    bytes[0] ^= 0x80;
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

/// Every NaN lies above the numbers, whatever its sign.
fn floats([low, high]: Ends<'_>, width: usize, ty: &CqlType) -> Vec<Vec<u8>> {
    let high = high.filter(|high| value::order(high, &vec![0xff; width], ty).is_lt());
    fixed([low, high], width, float_to_key, key_to_float)
}

fn float_to_key(bytes: &mut [u8]) {
    if bytes[0] < 0x80 { flip_sign(bytes) } else { invert(bytes) }
}

fn key_to_float(bytes: &mut [u8]) {
    if bytes[0] < 0x80 { invert(bytes) } else { flip_sign(bytes) }
}

fn times(ends: Ends<'_>) -> Vec<Vec<u8>> {
    let [low, high] = ends.map(|end| Some(i128::from(i64::from_be_bytes(end?.try_into().ok()?))));
    let points = spread(low.map_or(0, |low| low + 1), high.unwrap_or(NANOS_PER_DAY) - 1);
    points.map(|nanos| (nanos as i64).to_be_bytes().to_vec()).collect()
}

/// A UUID sorts by its version, and then by its time if that is 1, else by its other bytes.
fn uuid_to_key(bytes: &mut [u8]) {
    let key = if bytes[6] >> 4 == 1 {
        u64::from_be_bytes(TIME_FIRST.map(|index| bytes[index]))
    } else {
        let half = u64::from_be_bytes(std::array::from_fn(|index| bytes[index]));
        ((half & 0xf000) << 48) | (half >> 16 << 12) | (half & 0xfff)
    };
    bytes[..8].copy_from_slice(&key.to_be_bytes());
}

fn key_to_uuid(bytes: &mut [u8]) {
    let key = u64::from_be_bytes(std::array::from_fn(|index| bytes[index]));
    if key >> 60 == 1 {
        TIME_FIRST.into_iter().zip(key.to_be_bytes()).for_each(|(index, byte)| bytes[index] = byte);
    } else {
        let half = (key >> 12 << 16) | (key >> 60 << 12) | (key & 0xfff);
        bytes[..8].copy_from_slice(&half.to_be_bytes());
    }
}

/// These have version 1, and the bytes after their time have signs.
fn time_uuids([low, high]: Ends<'_>) -> Vec<Vec<u8>> {
    const FIRST: [u8; 16] = (0x1000_8080_8080_8080_8080_u128).to_be_bytes();
    const LAST: [u8; 16] = (0xffff_ffff_ffff_1fff_7f7f_7f7f_7f7f_7f7f_u128).to_be_bytes();
    fn flip_signs(bytes: &mut [u8]) {
        bytes[8..].chunks_mut(1).for_each(flip_sign);
    }
    let to_key = |bytes: &mut [u8]| {
        uuid_to_key(bytes);
        flip_signs(bytes);
    };
    let from_key = |bytes: &mut [u8]| {
        key_to_uuid(bytes);
        flip_signs(bytes);
    };
    fixed([low.or(Some(&FIRST)), high.or(Some(&LAST))], 16, to_key, from_key)
}

/// For the types that have no highest value. A decimal has its scale in front of its digits.
fn numbers(ends: Ends<'_>, is_decimal: bool) -> Vec<Vec<u8>> {
    let read = |bytes: &[u8]| {
        let (scale, digits) = if is_decimal { bytes.split_first_chunk()? } else { (&[0; 4], bytes) };
        Some(BigDecimal::new(BigInt::from_signed_bytes_be(digits), i32::from_be_bytes(*scale).into()))
    };
    let power = |exponent: i64| BigDecimal::new(1.into(), -exponent);
    let away =
        |from: &BigDecimal| (0..PARTS as i64).map(|exponent| (from.abs() + power(0)) * power(exponent)).collect_vec();
    let points = match ends.map(|end| end.and_then(read)) {
        [None, None] => vec![BigDecimal::from(0)],
        [Some(low), None] => away(&low),
        [None, Some(high)] => away(&high).into_iter().map(|point| -point).collect(),
        [Some(low), Some(high)] => {
            // Round numbers, as the keys are that at some scale.
            let half = (&high - &low).half();
            let exponent = half.digits() as i64 - half.fractional_digit_count() - 1;
            let exponent = if is_decimal { exponent } else { exponent.max(0) };
            let first = low.with_scale_round(-exponent, RoundingMode::Floor);
            (1..=21).map(|step| &first + power(exponent) * BigDecimal::from(step)).collect()
        }
    };
    let write = |point: BigDecimal| {
        let (digits, scale) =
            if is_decimal { point.normalized() } else { point.with_scale(0) }.into_bigint_and_exponent();
        let scale = i32::try_from(scale).ok()?.to_be_bytes();
        Some([if is_decimal { &scale[..] } else { &[] }, &digits.to_signed_bytes_be()].concat())
    };
    points.into_iter().filter_map(write).collect()
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    fn any_value(ty: &CqlType, random: &mut StdRng) -> Vec<u8> {
        let mut bytes = |count: usize| (0..count).map(|_| random.random()).collect::<Vec<u8>>();
        match ty {
            CqlType::Text => {
                let letters = ['\0', 'a', 'z', '~', 'é', '\u{d7ff}', '\u{e000}', char::MAX];
                bytes(5).iter().map(|byte| letters[usize::from(*byte) % 8]).collect::<String>().into_bytes()
            }
            CqlType::Ascii => bytes(4).iter().map(|byte| byte & 0x7f).collect(),
            CqlType::Time => random.random_range(0..NANOS_PER_DAY as i64).to_be_bytes().to_vec(),
            CqlType::Boolean | CqlType::TinyInt => bytes(1),
            CqlType::SmallInt => bytes(2),
            CqlType::Int | CqlType::Date | CqlType::Float => bytes(4),
            CqlType::Inet if bytes(1)[0] < 128 => bytes(4),
            CqlType::Inet | CqlType::Uuid => bytes(16),
            CqlType::TimeUuid => [bytes(6), vec![0x1a], bytes(9)].concat(),
            CqlType::Decimal => [vec![0, 0, 0, bytes(1)[0] % 12], bytes(5)].concat(),
            _ => bytes(8),
        }
    }

    #[test]
    fn cutting_comes_to_any_value() {
        use CqlType::*;
        let types = [
            Text, Ascii, Blob, Boolean, TinyInt, SmallInt, Int, BigInt, Timestamp, Date, Time, Float, Double, Inet,
            Uuid, TimeUuid, VarInt, Decimal,
        ];
        for (ty, seed) in types.iter().cartesian_product(0..40) {
            let wanted = any_value(ty, &mut StdRng::seed_from_u64(seed));
            let (mut low, mut high) = (None::<Vec<u8>>, None::<Vec<u8>>);
            let is_found = (0..60).any(|_| {
                let points = between(low.as_deref(), high.as_deref(), ty);
                assert!(*ty != Text || points.iter().all(|point| str::from_utf8(point).is_ok()));
                assert!(*ty != TimeUuid || points.iter().all(|point| point[6] >> 4 == 1));
                let Err(place) = points.binary_search_by(|point| value::order(point, &wanted, ty)) else { return true };
                low = points[..place].last().cloned().or(low.take());
                high = points.get(place).cloned().or(high.take());
                false
            });
            assert!(is_found, "{ty}, seed {seed}: {wanted:?} lies between {low:?} and {high:?}");
        }
    }
}

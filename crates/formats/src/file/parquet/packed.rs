//! The two ways in which Parquet packs a number.

/// Takes a number that has seven bits in each byte, lowest first.
pub fn varint(rest: &mut &[u8]) -> Option<usize> {
    let bytes = rest.split_off(..=rest.iter().position(|byte| *byte < 0x80)?)?;
    Some(bytes.iter().rfold(0, |high, byte| high << 7 | usize::from(byte & 0x7f)))
}

/// The number that has `width` bits from bit `start` on, lowest first.
pub fn bits(bytes: &[u8], start: usize, width: usize) -> Option<u32> {
    let holding = bytes.get(start / 8..(start + width).div_ceil(8)).filter(|_| width <= 32)?;
    let word: u64 = holding.iter().rfold(0, |high, byte| high << 8 | u64::from(*byte));
    Some(((word >> (start % 8)) & ((1_u64 << width) - 1)) as u32)
}

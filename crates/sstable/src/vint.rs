//! Cassandra's integers of variable length.
//!
//! The number is big-endian, and the first byte starts with a 1 bit for each byte that follows: 127 is `7f`, and 128
//! is `80 80`.

/// How many bytes `value` takes: one for each seven bits, and at most nine.
pub(crate) fn length(value: u64) -> usize {
    let bits = u64::BITS - (value | 1).leading_zeros();
    bits.div_ceil(7).min(9) as usize
}

#[inline]
pub(crate) fn put(out: &mut Vec<u8>, value: u64) {
    if value < 0x80 {
        out.push(value as u8);
        return;
    }
    let following = length(value) - 1;
    let leading_ones = (0xff00_u16 >> following) as u8;
    let highest_bits = value.unbounded_shr(8 * following as u32) as u8;
    out.push(leading_ones | highest_bits);
    out.extend_from_slice(&value.to_be_bytes()[8 - following..]);
}

/// Writes 0, -1, 1, -2 as 0, 1, 2, 3, so that a small negative number is short too.
pub(crate) fn put_signed(out: &mut Vec<u8>, value: i64) {
    put(out, ((value << 1) ^ (value >> 63)) as u64);
}

/// Writes `bytes` after their length.
#[inline]
pub(crate) fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// Takes a number from the start of `bytes`.
#[cfg(test)]
pub(crate) fn take(bytes: &mut &[u8]) -> u64 {
    let following = bytes[0].leading_ones() as usize;
    let highest_bits = u64::from(bytes[0]) & (0xff >> following);
    let value = bytes[1..=following].iter().fold(highest_bits, |value, byte| value << 8 | u64::from(*byte));
    *bytes = &bytes[following + 1..];
    value
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn numbers_have_the_bytes_that_cassandra_gives_them() {
        let mut out = Vec::new();
        for value in [0, 127, 128, 16_383, 16_384, (1 << 56) - 1, 1 << 56, u64::MAX] {
            put(&mut out, value);
        }
        let expected = "00 7f 8080 bfff c04000 feffffffffffffff ff0100000000000000 ffffffffffffffffff";
        assert_eq!(hex::encode(&out), expected.replace(' ', ""));

        out.clear();
        for value in [0, -1, 1, -64, 64] {
            put_signed(&mut out, value);
        }
        assert_eq!(out, [0, 1, 2, 0x7f, 0x80, 0x80]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_number_of_any_size_reads_back(bits: u64, shift in 0..64) {
            let value = bits >> shift;
            let mut out = Vec::new();
            put(&mut out, value);
            prop_assert_eq!(out.len(), length(value));
            prop_assert_eq!(take(&mut out.as_slice()), value);
        }
    }
}

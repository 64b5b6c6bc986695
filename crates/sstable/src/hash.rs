//! Cassandra's two hashes of a partition key.
//!
//! Both are MurmurHash with a quirk that the common crates lack: the bytes after the last whole block count as signed.

/// The 128 bits of Murmur3, which give a key its token and its bits in the filter.
#[derive(Clone, Copy, Default)]
pub(crate) struct KeyHash {
    pub first: i64,
    pub second: i64,
}

impl KeyHash {
    pub fn of(key: &[u8]) -> KeyHash {
        const C1: u64 = 0x87c3_7b91_1142_53d5;
        const C2: u64 = 0x4cf5_ad43_2745_937f;
        let scramble_first = |word: u64| word.wrapping_mul(C1).rotate_left(31).wrapping_mul(C2);
        let scramble_second = |word: u64| word.wrapping_mul(C2).rotate_left(33).wrapping_mul(C1);

        let (blocks, tail) = key.as_chunks::<16>();
        let (mut first, mut second) = (0_u64, 0_u64);
        for block in blocks {
            let words = u128::from_le_bytes(*block);
            first ^= scramble_first(words as u64);
            first = first.rotate_left(27).wrapping_add(second).wrapping_mul(5).wrapping_add(0x52dc_e729);
            second ^= scramble_second((words >> 64) as u64);
            second = second.rotate_left(31).wrapping_add(first).wrapping_mul(5).wrapping_add(0x3849_5ab5);
        }

        let (first_tail, second_tail) = tail.split_at(tail.len().min(8));
        first ^= scramble_first(signed_word(first_tail)) ^ key.len() as u64;
        second ^= scramble_second(signed_word(second_tail)) ^ key.len() as u64;

        first = first.wrapping_add(second);
        second = second.wrapping_add(first);
        (first, second) = (avalanche(first), avalanche(second));
        first = first.wrapping_add(second);
        second = second.wrapping_add(first);
        KeyHash { first: first as i64, second: second as i64 }
    }

    /// The key's place on the ring. The lowest number stands for the ring's start, so no key may have it.
    pub fn token(self) -> i64 {
        if self.first == i64::MIN { i64::MAX } else { self.first }
    }
}

/// The 64 bits of Murmur2, by which Cassandra counts the distinct keys of several SSTables.
pub(crate) fn murmur2(key: &[u8]) -> u64 {
    const MULTIPLIER: u64 = 0xc6a4_a793_5bd1_e995;
    let fold = |word: u64| word ^ (word >> 47);

    let (blocks, tail) = key.as_chunks::<8>();
    let mut hash = MULTIPLIER.wrapping_mul(key.len() as u64);
    for block in blocks {
        let word = fold(u64::from_le_bytes(*block).wrapping_mul(MULTIPLIER)).wrapping_mul(MULTIPLIER);
        hash = (hash ^ word).wrapping_mul(MULTIPLIER);
    }
    if !tail.is_empty() {
        hash = (hash ^ signed_word(tail)).wrapping_mul(MULTIPLIER);
    }
    fold(fold(hash).wrapping_mul(MULTIPLIER))
}

/// Up to eight bytes as a little-endian word, where a byte from 128 up also flips every bit above it.
fn signed_word(bytes: &[u8]) -> u64 {
    bytes.iter().enumerate().fold(0, |word, (place, byte)| word ^ ((i64::from(*byte as i8) as u64) << (8 * place)))
}

fn avalanche(word: u64) -> u64 {
    let fold = |word: u64| word ^ (word >> 33);
    let word = fold(word).wrapping_mul(0xff51_afd7_ed55_8ccd);
    fold(fold(word).wrapping_mul(0xc4ce_b9fe_1a85_ec53))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The figures are from Cassandra 5.0, for keys whose bytes count down from 255.
    #[test]
    fn the_hashes_are_cassandras_for_bytes_with_the_high_bit() {
        let known: [(u8, i64, i64, i64); 5] = [
            (1, -4442228696663692417, -6049531771631615289, 7618038988497784788),
            (8, 8315091272545024489, -5041479967276960847, 7611329627445343135),
            (15, -5987817694781604974, 5033735977171457681, 3978637027548620350),
            (16, -6133381055187762524, -2277086322887875012, -4116937423934233774),
            (43, 3321960043732239451, -4017563243282238908, -4757833519401789710),
        ];
        for (length, token, second, counting) in known {
            let key: Vec<u8> = (0..length).map(|place| 255 - place).collect();
            let hash = KeyHash::of(&key);
            assert_eq!((hash.token(), hash.second, murmur2(&key) as i64), (token, second, counting), "{length} bytes");
        }
    }

    #[test]
    fn no_key_has_the_lowest_token() {
        assert_eq!(KeyHash { first: i64::MIN, second: 0 }.token(), i64::MAX);
    }
}

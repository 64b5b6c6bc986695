//! A HyperLogLog++ sketch of the partition keys.
//!
//! Cassandra merges the sketches of SSTables to learn how many keys they have together, and sizes the filter of a
//! compaction's result by that. So the hash and the precision must be those of its own sketches.

use crate::hash::murmur2;

/// This many bits of a key's hash choose its register.
const PRECISION: u8 = 13;
const REGISTERS: usize = 1 << PRECISION;

const REGISTER_BITS: usize = 5;
const REGISTERS_PER_WORD: usize = 6;

pub(super) struct Cardinality {
    /// Each holds one more than the longest run of zeros that began the rest of a hash.
    registers: Vec<u8>,
}

impl Cardinality {
    pub fn new() -> Cardinality {
        Cardinality { registers: vec![0; REGISTERS] }
    }

    pub fn add(&mut self, key: &[u8]) {
        let hash = murmur2(key);
        let register = &mut self.registers[(hash >> (64 - PRECISION)) as usize];
        let run = ((hash << PRECISION).leading_zeros() + 1).min((1 << REGISTER_BITS) - 1);
        *register = (run as u8).max(*register);
    }

    /// The sketch after its length, in the layout of the Java library stream-lib.
    pub fn serialize(&self) -> Vec<u8> {
        /// Stored as a negative number.
        const VERSION: i32 = 2;
        /// The precision of the sparse form, which a sketch names even when it is in the dense form.
        const SPARSE_PRECISION: u8 = 25;
        const DENSE_FORM: u8 = 0;
        const WORDS_LENGTH: usize = 4 * REGISTERS.div_ceil(REGISTERS_PER_WORD);

        let mut sketch = (-VERSION).to_be_bytes().to_vec();
        sketch.extend([PRECISION, SPARSE_PRECISION, DENSE_FORM]);
        // Seven bits in each byte, the lowest first. The high bit says that another byte follows.
        sketch.extend([WORDS_LENGTH as u8 | 0x80, (WORDS_LENGTH >> 7) as u8]);
        for registers in self.registers.chunks(REGISTERS_PER_WORD) {
            let word = registers.iter().rev().fold(0, |word, register| word << REGISTER_BITS | u32::from(*register));
            sketch.extend(word.to_be_bytes());
        }
        [&(sketch.len() as u32).to_be_bytes(), sketch.as_slice()].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The checksum is that of Cassandra's own sketch of the same keys.
    #[test]
    fn the_sketch_has_the_bytes_of_cassandras() {
        let mut keys = Cardinality::new();
        (0..20_000_u32).for_each(|key| keys.add(&key.to_be_bytes()));
        assert_eq!(crc32fast::hash(&keys.serialize()[4..]), 300_728_314);
    }
}

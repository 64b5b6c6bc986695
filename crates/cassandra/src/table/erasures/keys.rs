//! The keys that are erased, each known only by a salted hash. No I/O.

use lastword_core::model::{Cells, ColumnKind, CqlType, Layout, value};
use openssl::sha::Sha256;

/// The first half of the SHA-256 of a table's salt and a key.
pub type KeyHash = u128;

/// The erased keys of one table, as its log had them at one moment.
#[derive(Debug, Clone, Default)]
pub struct ErasedKeys {
    pub(super) salt: Vec<u8>,
    /// In order, each once.
    hashes: Vec<KeyHash>,
    /// Those whose erasure has ever been lifted, in the same way.
    lifted: Vec<KeyHash>,
    /// How many entries of the log have been read.
    pub(super) entries: u64,
}

impl ErasedKeys {
    pub fn count(&self) -> u64 {
        self.hashes.len() as u64
    }

    /// Whether the log has grown since `earlier` was read.
    pub fn is_later_than(&self, earlier: &Self) -> bool {
        self.entries > earlier.entries
    }

    /// Whether the key at the start of `cells` is erased.
    #[inline]
    pub fn has(&self, layout: &Layout, cells: &Cells) -> bool {
        !self.hashes.is_empty() && self.has_hash(self.hash(layout, cells))
    }

    /// Whether the key at the start of `cells` was once erased, and may so have a delete that no claim tells of.
    pub fn was_lifted(&self, layout: &Layout, cells: &Cells) -> bool {
        !self.lifted.is_empty() && self.lifted.binary_search(&self.hash(layout, cells)).is_ok()
    }

    pub(super) fn has_hash(&self, hash: KeyHash) -> bool {
        self.hashes.binary_search(&hash).is_ok()
    }

    /// Two keys have the same hash if Cassandra takes them for the same row.
    pub(super) fn hash(&self, layout: &Layout, cells: &Cells) -> KeyHash {
        let mut bytes = Vec::with_capacity(64);
        for (column, cell) in layout.key().iter().zip(cells.iter()) {
            // A partition key is compared by its bytes, and a clustering column by its value.
            let compared_as = if column.kind == ColumnKind::Partition { &CqlType::Blob } else { &column.cql_type };
            value::push_identity(cell.value().unwrap_or_default(), compared_as, &mut bytes);
        }
        let mut sha = Sha256::new();
        sha.update(&self.salt);
        sha.update(&bytes);
        let digest = sha.finish();
        KeyHash::from_be_bytes(std::array::from_fn(|index| digest[index]))
    }

    pub(super) fn add(&mut self, hashes: impl IntoIterator<Item = KeyHash>) {
        self.hashes.extend(hashes);
        // This sort makes use of the part that is in order already.
        self.hashes.sort();
        self.hashes.dedup();
    }

    pub(super) fn remove(&mut self, mut hashes: Vec<KeyHash>) {
        hashes.sort_unstable();
        self.hashes.retain(|hash| hashes.binary_search(hash).is_err());
        self.lifted.extend(hashes);
        self.lifted.sort();
        self.lifted.dedup();
    }
}

#[cfg(test)]
mod tests {
    use lastword_core::model::{Cell, Column, OwnColumns};

    use super::*;

    fn hash(salt: &str, ty: &CqlType, key: [&[u8]; 2]) -> KeyHash {
        let column = |kind| Column { name: format!("{kind:?}"), cql_type: ty.clone(), kind };
        let columns = vec![column(ColumnKind::Partition), column(ColumnKind::Clustering { descending: false })];
        let layout = Layout::new("k.t".parse().unwrap(), columns, OwnColumns::default());
        ErasedKeys { salt: salt.into(), ..ErasedKeys::default() }
            .hash(&layout, &key.map(Cell::Value).into_iter().collect())
    }

    #[test]
    fn a_hash_keeps_its_stored_form() {
        // printf 'salt\0\0\0\1a\0\0\0\2bc' | sha256sum
        assert_eq!(hash("salt", &CqlType::Text, [b"a", b"bc"]), 0x6aef_fba5_9630_78dd_787c_729a_12e8_49b7);
    }

    #[test]
    fn a_decimal_is_one_key_by_its_value_only_in_a_clustering_column() {
        let [one, one_point_zero, ten]: [&[u8]; 3] = [&[0, 0, 0, 0, 1], &[0, 0, 0, 1, 10], &[0, 0, 0, 0, 10]];
        let of = |key| hash("salt", &CqlType::Decimal, key);
        assert_eq!(of([one, one]), of([one, one_point_zero]));
        assert_ne!(of([one, one]), of([one_point_zero, one]));
        assert_ne!(of([one, one]), of([one, ten]));
    }
}

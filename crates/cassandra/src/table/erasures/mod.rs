//! The keys that `lastword erase` has removed from a table for good.
//!
//! A tombstone cannot do that: a later record beats it, and Cassandra purges it. So each writer keeps the table's
//! [log](log) of erasures in memory, and reads its end whenever it reads the [contract](super::contract). The log
//! belongs to the table's name, and so outlasts a truncation or a drop. [`crate::write`] enforces it.

mod keys;
mod log;

use std::sync::Arc;

use itertools::Itertools;
use lastword_core::error::Result;
use lastword_core::model::{Cells, Part};
use serde::Serialize;

pub use self::keys::ErasedKeys;
pub use self::log::Decree;
use self::log::{Entry, KEYS_PER_ENTRY, Salt};
use super::Table;
use crate::store::Store;

/// What a process has read of one table's log.
#[derive(Default)]
pub(super) struct KnownErasures {
    keys: parking_lot::Mutex<Arc<ErasedKeys>>,
    reading: tokio::sync::Mutex<()>,
}

/// What one command has added to the log.
#[derive(Debug, Clone, Serialize)]
pub struct Erasure {
    pub decree: Decree,
    pub at: i64,
    pub reason: String,
    pub keys: u64,
}

impl Table {
    fn known_erasures(&self) -> &KnownErasures {
        &self.main.as_deref().unwrap_or(self).erasures
    }

    /// The erased keys as they were last read. Static columns have none, as they belong to no one row.
    pub fn erased_keys(&self) -> Arc<ErasedKeys> {
        self.known_erasures().keys.lock().clone()
    }

    /// Reads what has been added to the log, and returns the keys that are erased now.
    pub async fn read_erasures(&self, store: &Store) -> Result<Arc<ErasedKeys>> {
        let known = self.known_erasures();
        let _turn = known.reading.lock().await;
        let mut has_more = self.layout.part != Part::Statics && store.state(&self.name).exists().await?;
        while has_more {
            let (first, lacks_salt) = (self.erased_keys().entries, self.erased_keys().salt.is_empty());
            let page = Entry::page(store, self, first).await?;
            has_more = page.is_full;
            if page.entries.is_empty() {
                break;
            }
            if lacks_salt {
                self.read_salt(store).await?;
            }
            known.apply(&page.entries)?;
        }
        Ok(self.erased_keys())
    }

    async fn read_salt(&self, store: &Store) -> Result<()> {
        let salt = Salt::read(store, self).await?;
        Arc::make_mut(&mut self.known_erasures().keys.lock()).salt = salt;
        Ok(())
    }

    /// Records that keys are erased, or no longer are. Answers how many of them this changes.
    pub async fn record_erasures(
        &self,
        store: &Store,
        (decree, at, reason): (Decree, i64, &str),
        keys: impl Iterator<Item = Cells>,
    ) -> Result<u64> {
        store.state(&self.name).create().await?;
        Salt::create(store, self).await?;
        self.read_salt(store).await?;
        let before = self.read_erasures(store).await?;
        let is_to_change = |known: &ErasedKeys, hash| known.has_hash(hash) != (decree == Decree::Erased);
        let hashes = keys.map(|key| before.hash(&self.layout, &key)).filter(|hash| is_to_change(&before, *hash));
        let hashes = hashes.sorted_unstable().dedup().collect_vec();
        let (mut left, mut known) = (hashes.clone(), before);
        // Another command may take a number first, so what is left is appended again until the log shows it all.
        while !left.is_empty() {
            for (number, some) in (known.entries..).zip(left.chunks(KEYS_PER_ENTRY)) {
                Entry::new(decree, at, reason, some).append(store, self, number).await?;
            }
            known = self.read_erasures(store).await?;
            left.retain(|hash| is_to_change(&known, *hash));
        }
        Ok(hashes.len() as u64)
    }

    /// The log, oldest first. With some `keys`, it counts only those, and leaves out the commands that had none of them.
    pub async fn list_erasures(
        &self,
        store: &Store,
        keys: Option<impl Iterator<Item = Cells>>,
    ) -> Result<Vec<Erasure>> {
        let known = self.read_erasures(store).await?;
        let asked = keys.map(|keys| keys.map(|key| known.hash(&self.layout, &key)).sorted_unstable().collect_vec());
        let (mut all, mut first) = (Vec::<Erasure>::new(), 0);
        while first < known.entries {
            let entries = Entry::page(store, self, first).await?.entries;
            first += entries.len().max(1) as u64;
            for entry in entries {
                let is_asked = |hash: &&u128| asked.as_ref().is_none_or(|asked| asked.binary_search(hash).is_ok());
                let keys = entry.hashes()?.iter().filter(is_asked).count() as u64;
                match all.last_mut().filter(|last| (last.at, last.decree) == (entry.at, entry.decree)) {
                    Some(last) => last.keys += keys,
                    None if keys > 0 => {
                        all.push(Erasure { decree: entry.decree, at: entry.at, reason: entry.reason, keys })
                    }
                    None => {}
                }
            }
        }
        Ok(all)
    }
}

impl KnownErasures {
    fn apply(&self, entries: &[Entry]) -> Result<()> {
        let mut keys = ErasedKeys::clone(&self.keys.lock());
        for run in entries.chunk_by(|a, b| a.decree == b.decree) {
            let hashes: Vec<_> = run.iter().map(Entry::hashes).flatten_ok().try_collect()?;
            match run[0].decree {
                Decree::Erased => keys.add(hashes),
                Decree::Lifted => keys.remove(hashes),
            }
        }
        keys.entries += entries.len() as u64;
        *self.keys.lock() = Arc::new(keys);
        Ok(())
    }
}

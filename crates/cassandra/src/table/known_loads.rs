//! Keeps a table's loads for a few seconds, so that not every explanation has to fetch thousands of them.
//!
//! The newest are always read anew, so a load that has just begun is never missed. An older one that still runs may be
//! seen as it was those seconds ago.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lastword_core::error::Result;
use lastword_core::model::TableName;
use parking_lot::Mutex;

use super::history::LoadRecord;
use crate::store::Store;

const ALWAYS_READ: i32 = 32;
const KEPT_FOR: Duration = Duration::from_secs(5);

/// Newest first.
type Loads = Vec<Arc<LoadRecord>>;

/// The loads of each of a table's sources, and when they were read.
#[derive(Default)]
pub struct KnownLoads(Mutex<HashMap<TableName, (Instant, Loads)>>);

impl KnownLoads {
    /// As [`LoadRecord::latest`], for a `count` that is the same each time.
    pub async fn latest(&self, store: &Store, table: &TableName, count: i32) -> Result<Loads> {
        let newest = read(store, table, ALWAYS_READ).await?;
        if newest.len() < ALWAYS_READ as usize {
            return Ok(newest);
        }
        if let Some(mut all) = self.completed(table, newest) {
            all.truncate(count as usize);
            return Ok(all);
        }
        let (asked, all) = (Instant::now(), read(store, table, count).await?);
        self.0.lock().insert(table.clone(), (asked, all.clone()));
        Ok(all)
    }

    /// The newest loads, followed by the known ones; `None` if those are too old, or there may be a gap between them.
    fn completed(&self, table: &TableName, mut newest: Loads) -> Option<Loads> {
        let by_table = self.0.lock();
        let (_, known) = by_table.get(table).filter(|(asked, _)| asked.elapsed() < KEPT_FOR)?;
        let last = newest.last()?;
        let overlap = known.iter().position(|load| load.id == last.id)?;
        newest.extend_from_slice(&known[overlap + 1..]);
        Some(newest)
    }
}

async fn read(store: &Store, table: &TableName, count: i32) -> Result<Loads> {
    Ok(LoadRecord::latest(store, table, count).await?.into_iter().map(Arc::new).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loads(ids: &str) -> Loads {
        let load = |id: char| LoadRecord { id: id.into(), ..LoadRecord::new(&[], None, String::new()) };
        ids.chars().map(load).map(Arc::new).collect()
    }

    #[test]
    fn known_loads_complete_the_newest_unless_they_are_old_or_leave_a_gap() {
        let (known, table) = (KnownLoads::default(), TableName::new("a", "b"));
        let completed = |asked: Instant, newest: &str| {
            known.0.lock().insert(table.clone(), (asked, loads("cdef")));
            let all = known.completed(&table, loads(newest))?;
            Some(all.iter().map(|load| load.id.as_str()).collect::<String>())
        };
        // No pause of the test makes this time old.
        let lately = Instant::now() + Duration::from_secs(3_600);
        assert_eq!(completed(lately, "cd").as_deref(), Some("cdef"));
        assert_eq!(completed(lately, "bc").as_deref(), Some("bcdef"));
        assert_eq!(completed(lately, "ab"), None);
        assert_eq!(completed(Instant::now() - KEPT_FOR, "cd"), None);
    }
}

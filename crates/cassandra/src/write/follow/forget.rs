//! Removes what the followers and the claims have of erased keys, once the leader has no row for them.

use std::sync::Arc;

use futures::future::try_join_all;
use itertools::Itertools;
use lastword_core::error::Result;
use lastword_core::model::{Cells, Record, StoredRow, Version};
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use super::claim::{Claim, above, entries, entry};
use super::shared::TICKET;
use super::{Following, Suspect, Tables, Target};
use crate::ring::Slices;
use crate::store::{CellMetadata, Scanner, Store};
use crate::table::erasures::ErasedKeys;

const PAGE_BYTES: usize = 1 << 20;

impl<T: Tables> Following<T> {
    /// A record may be only a key. If it has values, their places are cleared too, claimed or not.
    pub async fn forget(&self, records: &[Record]) -> Result<()> {
        let now = self.tables.now();
        let suspect = |record: &Record| {
            let attempt = self.attempt(record, now);
            Suspect { places: attempt.claim.places.clone(), is_erased: true, ..Suspect::written_by(&attempt) }
        };
        let suspects = records.iter().map(suspect).collect_vec();
        let keys = suspects.iter().map(|suspect| self.followers.claims_key(&suspect.key)).collect_vec();
        self.repair(suspects).await?;
        // A claim that still has places is that of a late writer. It must stay until that one has cleared up.
        let removal = |(key, claims): (&Cells, Vec<Claim>)| {
            let is_at_rest = !claims.is_empty() && claims.iter().all(|claim| claim.places.is_empty());
            is_at_rest.then(|| Record { version: above(&claims).previous(), ..Record::of_key(key.clone(), true) })
        };
        let claims = self.read_claims(&keys.iter().collect_vec()).await?;
        self.write_claims(&keys.iter().zip(claims).filter_map(removal).collect_vec()).await
    }
}

impl Following {
    /// The claims also name each key that has ever had a row of a `unique` follower, and only a scan finds those entries.
    /// This puts a ticket in the place of each erased key, so that the next writer of that row still goes above it.
    pub async fn forget_owners(&self, store: &Arc<Store>, erased: &ErasedKeys) -> Result<()> {
        if !self.followers.all.iter().any(|follower| follower.derivation.is_unique) {
            return Ok(());
        }
        let scanner = Scanner::new(store.clone(), self.followers.claims.clone(), PAGE_BYTES).with(CellMetadata::None);
        for span in Slices::ALL.spans(0) {
            let forget = |page: Vec<StoredRow>| {
                let rows = page.iter().map(|row| self.forget_owners_in(store, erased, row));
                block_in_place(|| Handle::current().block_on(try_join_all(rows))).map(drop)
            };
            scanner.scan(span.tokens(), 0, forget).await?;
        }
        Ok(())
    }

    async fn forget_owners_in(&self, store: &Store, erased: &ErasedKeys, row: &StoredRow) -> Result<()> {
        for (name, body) in entries(Some(row)) {
            // Only an owner's entry and a ticket have a write time as their whole body.
            let Ok(stamp) = body[..].try_into().map(i64::from_be_bytes) else { continue };
            if name != TICKET && erased.has(&self.followers.leader, &Cells::from_bytes(name.clone())) {
                self.tables
                    .write(Target::Claims, &[entry(&row.key, TICKET, &body, Version::from_micros(stamp))])
                    .await?;
                store.remove_claims_entry(&self.followers.claims, &row.key, &name, stamp).await?;
            }
        }
        Ok(())
    }
}

//! One record's way from its claim to its rows. Writers and repairs take these steps alike.

use std::collections::{HashMap, HashSet};

use futures::future::try_join_all;
use itertools::Itertools;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Cells, Record, Reject, Version};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::claim::{Claim, Place};
use super::{Following, Tables, Target};

pub struct Attempt {
    /// The leader's key.
    pub key: Cells,
    pub claims_key: Cells,
    pub claim: Claim,
    /// Each with its follower's index, in the order of the claim's places.
    pub rows: Vec<(usize, Record)>,
    /// The key's other claims, as they were read after this one was added.
    pub others: Vec<Claim>,
    /// Each follower that cannot have its rows, with the reason.
    pub rejects: Vec<(usize, Reject)>,
}

impl Attempt {
    pub fn reject(&self) -> Option<Reject> {
        self.rejects.first().map(|(_, reject)| reject.clone())
    }

    /// The places of other claims that this one lacks, each with the highest write time that its row can have.
    pub fn places_left(&self) -> HashMap<&Place, Version> {
        if self.others.is_empty() {
            return HashMap::new();
        }
        let own: HashSet<&Place> = self.claim.places.iter().collect();
        let all = self.others.iter().flat_map(|other| other.places.iter().map(|place| (place, other.stamp)));
        all.filter(|(place, _)| !own.contains(place)).into_grouping_map().max()
    }
}

impl<T: Tables> Following<T> {
    /// Works out a record's rows and its claim.
    pub(super) fn attempt(&self, record: &Record, now: i64) -> Attempt {
        self.attempt_until(record, record.expires, now)
    }

    /// For a record that is about to be written to the leader, whose default TTL then applies.
    pub(super) fn attempt_of_new(&self, record: &Record, now: i64) -> Attempt {
        self.attempt_until(record, record.expires.or(self.followers.default_life.map(|life| now + life)), now)
    }

    fn attempt_until(&self, record: &Record, expires: Option<i64>, now: i64) -> Attempt {
        let (followers, unclaimed_up_to) = (&self.followers, self.history.lock().unclaimed_up_to);
        let (version, terms) = (record.version, followers.terms);
        let mut claim = Claim { version, stamp: version, digest: terms, terms, made: now, expires, places: Vec::new() };
        let (mut rows, mut rejects) = (Vec::new(), Vec::new());
        for (index, follower) in followers.all.iter().enumerate().filter(|_| !record.removes(now)) {
            claim.stamp = claim.stamp.max(follower.lowest_stamp);
            for row in
                follower.derivation.rows(record).map_err(|reject| rejects.push((index, reject))).unwrap_or_default()
            {
                for part in [&row].into_iter().chain(row.statics.as_deref()) {
                    claim.digest = xxh3_64_with_seed(part.cells.as_bytes(), claim.digest ^ u64::from(follower.id));
                }
                // A row of nothing but its key shows no write time, so nobody could tell that an earlier client's beats ours.
                if let Some(earlier) = unclaimed_up_to
                    && follower.layout().is_blank(&row.cells)
                {
                    claim.stamp = claim.stamp.max(earlier);
                }
                let key = Cells::from_bytes(row.cells.prefix(follower.layout().key_len).to_vec());
                claim.places.push(Place { follower: follower.id, key });
                rows.push((index, Record { expires, ..row }));
            }
        }
        let key = Cells::from_bytes(record.cells.prefix(followers.leader.key_len).to_vec());
        Attempt { claims_key: followers.claims_key(&key), key, claim, rows, others: Vec::new(), rejects }
    }

    /// Adds each attempt's claim, and then reads the claims of its key.
    pub(super) async fn claim(&self, attempts: &[&Attempt]) -> Result<Vec<Vec<Claim>>> {
        let records =
            attempts.iter().map(|it| it.claim.to_record(&it.claims_key, self.end_of(&it.claim))).collect_vec();
        self.write_claims(&records).await?;
        self.read_claims(&attempts.iter().map(|attempt| &attempt.claims_key).collect_vec()).await
    }

    /// When a claim may go: once its rows are gone, and no record that it must keep out is still likely.
    fn end_of(&self, claim: &Claim) -> Option<i64> {
        let gone = if claim.places.is_empty() { Some(claim.made) } else { claim.expires };
        let is_ahead = claim.stamp.micros() > claim.made + self.followers.max_future.as_micros() as i64;
        gone.filter(|_| !is_ahead).map(|gone| gone + self.followers.claim_life())
    }

    pub(super) async fn write_claims(&self, records: &[Record]) -> Result<()> {
        let Some((_, reject)) = self.tables.write(Target::Claims, records).await?.pop() else { return Ok(()) };
        Err(Error::new(Code::CassandraRefuses, format!("table {}: {reject}", self.followers.claims.name)))
    }

    pub(super) async fn read_claims(&self, keys: &[&Cells]) -> Result<Vec<Vec<Claim>>> {
        self.tables.read(Target::Claims, keys).await?.iter().map(|row| Claim::all_in(row.as_ref())).collect()
    }

    /// Writes the rows of attempts that have won, and deletes the places that they leave. An attempt of which Cassandra
    /// refuses a row gets that among its `rejects`.
    pub(super) async fn write_rows(&self, attempts: &mut [Attempt]) -> Result<()> {
        self.register_owners(attempts).await?;
        let mut writes = HashMap::<Target, (Vec<usize>, Vec<Record>)>::new();
        for (index, attempt) in attempts.iter().enumerate() {
            let mut add = |target, record| {
                let (indexes, records) = writes.entry(target).or_default();
                indexes.push(index);
                records.push(record);
            };
            let version = attempt.claim.stamp;
            for (follower, row) in &attempt.rows {
                add(Target::Rows(*follower), Record { version, cells: row.cells.clone(), statics: None, ..*row });
                if let Some(statics) = &row.statics {
                    add(Target::Statics(*follower), Record { version, expires: row.expires, ..(**statics).clone() });
                }
            }
            for (place, version) in attempt.places_left() {
                if let Some(follower) = self.followers.index_of(place.follower) {
                    add(Target::Rows(follower), Record { version, ..Record::of_key(place.key.clone(), true) });
                }
            }
        }
        let writes = writes.into_iter().sorted_by_key(|(target, _)| *target).collect_vec();
        let requests = writes.iter().map(|(target, (_, records))| self.tables.write(*target, records)).collect_vec();
        for ((target, (indexes, _)), refused) in writes.iter().zip(try_join_all(requests).await?) {
            if let Target::Rows(follower) | Target::Statics(follower) = *target {
                refused
                    .into_iter()
                    .for_each(|(index, reject)| attempts[indexes[index]].rejects.push((follower, reject)));
            }
        }
        Ok(())
    }

    /// The last steps, once the leader has the attempts' records.
    pub(super) async fn conclude(&self, attempts: &[Attempt]) -> Result<()> {
        self.check_shared(attempts).await?;
        let below =
            |it: &Attempt| Record { version: it.claim.stamp.previous(), ..Record::of_key(it.claims_key.clone(), true) };
        self.write_claims(&attempts.iter().filter(|attempt| !attempt.others.is_empty()).map(below).collect_vec()).await
    }
}

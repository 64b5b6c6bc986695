//! The steps before and after a write to the leader.
//!
//! The highest claim is normally the leader's row. Where that is in doubt, the key is [repaired](super::repair) from the
//! leader after the write:
//!
//! | Doubt | What the leader may have |
//! |---|---|
//! | Another claim has the same version and other rows | Either record, or cells of both |
//! | The record is older than the followers, or than a claim that may have expired | A newer delete that has no claim |
//! | A higher claim is older than `gc_grace_seconds` | This record, as the newer tombstone is purged |
//! | The record leaves a followed column alone, or Cassandra refuses or hides it | Its earlier values |
//! | The write took so long that a repair may have given up on it | This record, and the followers the one before |

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use itertools::Itertools;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Outcome, Record, Reject, Version};

use super::attempt::Attempt;
use super::claim::{Claim, above, highest};
use super::{Following, Repairs, Suspect, Tables};
use crate::table::contract::VALID_FOR;
use crate::write::WriteResult;

/// The followers' rows that are held at once, as `for-each` can make many of one record.
const PORTION_BYTES: usize = 4 << 20;
const MOST_ROUNDS: usize = 50;

/// What is left to do for some records once the leader has been written.
pub struct Pending {
    /// How many records it covers, from the first.
    pub taken: usize,
    /// Those that must not be written to the leader, by their index.
    pub rejects: Vec<(usize, Reject)>,
    /// The index of each attempt's record.
    indexes: Vec<usize>,
    won: Vec<Attempt>,
    doubtful: Vec<Suspect>,
    began: i64,
}

/// Where records come from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Writer,
    /// They are the leader's stored rows.
    Leader,
}

/// How a claim stands among those of its key.
enum Standing {
    Highest,
    Beaten,
    /// It is the highest, but needs this write time.
    Again(Version),
    Tied,
}

impl<T: Tables> Following<T> {
    /// Writes the followers for as many of the records as fit in memory.
    pub async fn before_leader(&self, records: &[Record]) -> Result<Pending> {
        self.begin(records, Origin::Writer).await
    }

    async fn begin(&self, records: &[Record], origin: Origin) -> Result<Pending> {
        let (rejects, indexes, won, doubtful) = Default::default();
        let mut pending = Pending { taken: 0, rejects, indexes, won, doubtful, began: self.tables.now() };
        let mut open = self.newest_of_each_key(records, origin, &mut pending);
        for _ in 0..MOST_ROUNDS {
            let claims = self.claim(&open.iter().map(|(_, attempt)| attempt).collect_vec()).await?;
            let mut again = Vec::new();
            for ((index, mut attempt), claims) in open.into_iter().zip(claims) {
                let standing = self.standing(&mut attempt, claims, origin);
                if let Standing::Again(stamp) = standing {
                    attempt.claim.stamp = stamp;
                    again.push((index, attempt));
                    continue;
                }
                if self.is_in_doubt(&attempt, &standing, origin) {
                    pending.doubtful.push(Suspect::written_by(&attempt));
                }
                if let Standing::Highest = standing {
                    pending.indexes.push(index);
                    pending.won.push(attempt);
                }
            }
            open = again;
            if open.is_empty() {
                self.write_rows(&mut pending.won).await?;
                let refused =
                    pending.indexes.iter().zip(&pending.won).filter_map(|(index, it)| Some((*index, it.reject()?)));
                pending.rejects.extend(refused);
                return Ok(pending);
            }
        }
        let name = &self.followers.claims.name;
        Err(Error::new(
            Code::LoadIncomplete,
            format!(
                "another client hides what is written to {name}; stop it, truncate that table, and rebuild the followers"
            ),
        ))
    }

    /// Of a key's records, only the newest needs to reach the followers.
    fn newest_of_each_key(&self, records: &[Record], origin: Origin, pending: &mut Pending) -> Vec<(usize, Attempt)> {
        let (mut attempts, mut by_key, mut bytes) =
            (Vec::<(usize, Attempt)>::new(), HashMap::with_capacity(records.len()), 0);
        for (index, record) in records.iter().enumerate() {
            if bytes > PORTION_BYTES {
                break;
            }
            pending.taken += 1;
            let attempt = match origin {
                Origin::Writer => self.attempt_of_new(record, pending.began),
                Origin::Leader => self.attempt(record, pending.began),
            };
            bytes +=
                attempt.rows.iter().map(|(_, row)| size_of::<Record>() + row.cells.as_bytes().len()).sum::<usize>();
            let is_complete = self.followers.all.iter().all(|follower| follower.derivation.is_complete(record))
                && !(origin == Origin::Leader && self.followers.hides_its_expiry(record));
            match attempt.reject() {
                Some(reject) if is_complete && origin == Origin::Writer => pending.rejects.push((index, reject)),
                reject if reject.is_some() || !is_complete => pending.doubtful.push(Suspect::of(attempt.key)),
                _ => match by_key.entry(record.cells.prefix(self.followers.leader.key_len)) {
                    Entry::Vacant(place) => {
                        place.insert(attempts.len());
                        attempts.push((index, attempt));
                    }
                    Entry::Occupied(place) => {
                        let newest = &mut attempts[*place.get()];
                        if newest.1.claim.version < attempt.claim.version {
                            *newest = (index, attempt);
                        } else if newest.1.claim.version == attempt.claim.version
                            && !newest.1.claim.is_twin_of(&attempt.claim)
                        {
                            pending.doubtful.push(Suspect::written_by(&newest.1));
                        }
                    }
                },
            }
        }
        attempts
    }

    /// Gives the attempt the key's other claims.
    fn standing(&self, attempt: &mut Attempt, mut claims: Vec<Claim>, origin: Origin) -> Standing {
        let own = &mut attempt.claim;
        // An earlier delivery of the record may have had to raise its stamp.
        let stamp = claims.iter().filter(|claim| claim.is_twin_of(own)).map(|twin| twin.stamp).max();
        own.stamp = stamp.unwrap_or(own.stamp);
        claims.retain(|claim| claim.id() != own.id());
        attempt.others = claims;
        let others = &attempt.others;
        // The writers of other settings have stopped, so the leader's row is what their claims were for.
        let is_tie = |other: &Claim| {
            other.version == own.version
                && !other.is_twin_of(own)
                && (origin == Origin::Writer || other.terms == own.terms)
        };
        match stamp {
            _ if others.iter().any(|other| other.version > own.version) => Standing::Beaten,
            _ if others.iter().any(is_tie) => Standing::Tied,
            Some(stamp) if stamp >= above(others) => Standing::Highest,
            // Only a tombstone is left of the claim that has removed ours.
            None if others.is_empty() => Standing::Again(own.stamp.next().max(Version::from_micros(self.tables.now()))),
            _ => Standing::Again(above(others).max(own.stamp.next())),
        }
    }

    fn is_in_doubt(&self, attempt: &Attempt, standing: &Standing, origin: Origin) -> bool {
        let (followers, history, now) = (&self.followers, *self.history.lock(), self.tables.now());
        let (version, rival) = (attempt.claim.version, highest(&attempt.others));
        let expired_before = now - followers.claim_life();
        let may_have_expired = history.since < expired_before
            && version.micros() < expired_before + followers.max_future.as_micros() as i64;
        match (standing, rival) {
            (Standing::Tied, _) => true,
            (Standing::Beaten, Some(rival)) => rival.terms != followers.terms || rival.made < now - followers.grace,
            _ if origin == Origin::Leader => false,
            _ if Some(version) <= history.unclaimed_up_to => true,
            // A repair that found no row could not tell the version of its delete.
            (_, Some(rival)) => rival.version <= Version::UNDATED,
            (_, None) => may_have_expired,
        }
    }

    /// `results` are the leader's for the records that were taken.
    pub async fn after_leader(&self, pending: Pending, results: &[WriteResult]) -> Result<()> {
        self.sample(&pending.won);
        // A record that is delivered again has renewed its followers' rows, but not a leader's that calls it stale.
        let renews = self.followers.default_life.is_some();
        let has_failed = |index: usize| match results[index] {
            Err(_) | Ok(Outcome::Conflict) => true,
            Ok(outcome) => renews && outcome == Outcome::Stale,
        };
        let repairs = self.end(pending, has_failed).await?;
        repairs
            .first_reject
            .iter()
            .for_each(|reject| tracing::warn!("a stored row of {} fails {reject}", self.followers.leader.name));
        Ok(())
    }

    async fn end(
        &self,
        Pending { indexes, won, mut doubtful, began, .. }: Pending,
        has_failed: impl Fn(usize) -> bool,
    ) -> Result<Repairs> {
        let is_slow = self.tables.now() - began > VALID_FOR.as_micros() as i64;
        let failed =
            indexes.iter().zip(&won).filter(|(index, attempt)| has_failed(**index) || !attempt.rejects.is_empty());
        doubtful.extend(failed.map(|(_, attempt)| Suspect::written_by(attempt)));
        self.conclude(&won).await?;
        if is_slow {
            let claims = self.read_claims(&won.iter().map(|attempt| &attempt.claims_key).collect_vec()).await?;
            let is_given_up = |own: &Claim, claims: &[Claim]| {
                let is_alone = || claims.iter().all(|claim| claim.id() == own.id()) && !claims.is_empty();
                !(is_alone() || claims.iter().any(|claim| claim.version > own.version))
            };
            let given_up = won.iter().zip(claims).filter(|(attempt, claims)| is_given_up(&attempt.claim, claims));
            doubtful.extend(given_up.map(|(attempt, _)| Suspect::written_by(attempt)));
        }
        drop(won);
        self.repair(doubtful).await
    }

    /// Gives stored rows of the leader their claims and their followers' rows.
    pub async fn copy(&self, mut rows: &[Record]) -> Result<Repairs> {
        let mut repairs = Repairs::default();
        while !rows.is_empty() {
            let pending = self.begin(rows, Origin::Leader).await?;
            rows = &rows[pending.taken..];
            repairs += self.end(pending, |_| false).await?;
        }
        Ok(repairs)
    }

    /// For keys whose records the leader has turned out not to show.
    pub async fn take_back(&self, records: &[&Record]) -> Result<()> {
        let now = self.tables.now();
        self.repair(records.iter().map(|record| Suspect::written_by(&self.attempt(record, now))).collect())
            .await
            .map(drop)
    }
}

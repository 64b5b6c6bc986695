//! Makes the followers of some keys equal to the leader, while writers run.
//!
//! A repair is a writer whose record is the leader's row. Its claim takes a write time above all that it has seen, so it
//! beats a damaged row, and the next change beats it in turn. It ends only when a further look finds nothing wrong.
//!
//! A claim that is ahead of the leader belongs to a writer that is at work, or has died. The repair waits for it, and
//! then overrules it. A writer that has been as slow as that reads its claim again after its write.

use std::collections::HashMap;
use std::ops::AddAssign;

use itertools::Itertools;
use lastword_core::config::CLOCK_SKEW;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Reject, Version};

use super::attempt::Attempt;
use super::claim::{Claim, ClaimId, above, highest};
use super::look::Look;
use super::{Fault, Following, SharedPlace, Suspect, Tables};
use crate::table::contract::NOTICE_TIME;

const FIRST_PAUSE: i64 = 20_000;
const LONGEST_PAUSE: i64 = 500_000;
const MOST_WRITES: u32 = 12;
const KEYS_AT_ONCE: usize = 512;

/// What repairs have done.
#[derive(Debug, Clone, Default)]
pub struct Repairs {
    /// The rows that were wrong, by follower's id.
    pub faults: HashMap<(u32, Fault), u64>,
    /// The leader's rows that some follower can have no row for.
    pub rejected: u64,
    pub first_reject: Option<Reject>,
}

impl AddAssign for Repairs {
    fn add_assign(&mut self, other: Self) {
        other.faults.into_iter().for_each(|(kind, count)| *self.faults.entry(kind).or_default() += count);
        self.rejected += other.rejected;
        self.first_reject = self.first_reject.take().or(other.first_reject);
    }
}

impl Repairs {
    pub fn reject(&mut self, reject: Reject) {
        self.rejected += 1;
        self.first_reject.get_or_insert(reject);
    }
}

/// One key that is being repaired.
struct Case {
    suspect: Suspect,
    /// The highest version that was claimed at the first look.
    first_highest: Option<Version>,
    /// When each claim that is in flight was first seen.
    watched: HashMap<ClaimId, i64>,
    /// This repair's own claims. An erasure can leave one ahead of the leader, but no writer stands behind it.
    own_claims: Vec<ClaimId>,
    writes: u32,
    /// A tombstone in the table of claims has hidden a claim below this.
    floor: Version,
    is_counted: bool,
}

enum Next {
    Done,
    /// Leaves a claim that makes the key's next writer delete these places, and write above them.
    HandOver(Claim),
    Wait,
    Write,
}

impl Case {
    /// The look began and ended at these times. `shares` says whether any follower has shared places.
    fn next(&mut self, look: &Look, [began, now]: [i64; 2], shares: bool) -> Next {
        let (claims, own) = (&look.attempt.others, &look.attempt.claim);
        let first_highest =
            *self.first_highest.get_or_insert(highest(claims).map_or(Version::MIN, |claim| claim.version));
        let is_awaited = |claim: &&Claim| {
            let first_seen = *self.watched.entry(claim.id()).or_insert(now);
            Some((claim.version, claim.digest)) != self.suspect.finished
                && !self.own_claims.contains(&claim.id())
                && began - first_seen < NOTICE_TIME.as_micros() as i64
        };
        let wrong = || look.wrong.iter().filter(|wrong| wrong.fault != Fault::Duplicate);
        let Some(newest) = look.in_flight(now).filter(is_awaited).map(|claim| claim.version).max() else {
            let is_claimed = match highest(claims) {
                // A writer removes the lower claims only once it has seen to the shared places.
                Some(_) if shares && claims.len() > 1 => false,
                Some(top) => look.agrees_with(top) && top.stamp.next() == above(claims),
                None => !look.has_row || (own.places.is_empty() && look.attempt.reject().is_some()),
            };
            return if is_claimed && wrong().next().is_none() { Next::Done } else { Next::Write };
        };
        // A key that keeps changing is never at rest, but each of its writers writes all its rows.
        let left = wrong().filter(|wrong| look.is_beyond_writers(wrong)).collect_vec();
        match left[..] {
            _ if newest <= first_highest || self.suspect.is_erased => Next::Wait,
            [] => Next::Done,
            _ if claims.iter().any(|claim| claim.version == Version::MIN) => Next::Wait,
            _ => Next::HandOver(Claim {
                version: Version::MIN,
                stamp: left.iter().filter_map(|wrong| wrong.written).fold(above(claims), Version::max),
                places: left.iter().map(|wrong| wrong.place.clone()).collect(),
                expires: None,
                ..*own
            }),
        }
    }

    /// The attempt that writes the leader's row above everything that the look has seen.
    fn attempt(&self, look: &Look, mut attempt: Attempt, now: i64) -> Attempt {
        let seen = look.wrong.iter().filter_map(|wrong| wrong.written).map(Version::next);
        // No read shows a tombstone's time. If a write has had no effect, another client's clock has made one.
        let hidden_by = self.writes.checked_sub(1).filter(|_| !look.wrong.is_empty());
        let unseen =
            hidden_by.map(|tries| Version::from_micros(now + CLOCK_SKEW.as_micros() as i64 * (4_i64.pow(tries) - 1)));
        attempt.claim.stamp = seen
            .chain(unseen)
            .chain([self.floor])
            .fold(attempt.claim.stamp.max(above(&look.attempt.others)), Version::max);
        attempt.claim.version = look.version();
        attempt
    }
}

impl<T: Tables> Following<T> {
    pub async fn repair(&self, suspects: Vec<Suspect>) -> Result<Repairs> {
        let mut cases = Vec::<Case>::new();
        for suspect in suspects.into_iter().sorted_by(|a, b| a.key.as_bytes().cmp(b.key.as_bytes())) {
            match cases.last_mut().filter(|last| last.suspect.key == suspect.key) {
                Some(Case { suspect: same, .. }) => {
                    same.places.extend(suspect.places);
                    same.finished = same.finished.or(suspect.finished);
                }
                None => cases.push(Case {
                    suspect,
                    first_highest: None,
                    watched: HashMap::new(),
                    own_claims: Vec::new(),
                    writes: 0,
                    floor: Version::MIN,
                    is_counted: false,
                }),
            }
        }
        let (mut repairs, mut pause) = (Repairs::default(), FIRST_PAUSE);
        while !cases.is_empty() {
            let mut open = Vec::new();
            while !cases.is_empty() {
                let some = cases.split_off(cases.len().saturating_sub(KEYS_AT_ONCE));
                open.extend(Box::pin(self.repair_once(some, &mut repairs)).await?);
            }
            cases = open;
            if cases.iter().any(|case| !case.watched.is_empty()) {
                self.tables.sleep(pause).await;
                pause = (2 * pause).min(LONGEST_PAUSE);
            }
        }
        Ok(repairs)
    }

    /// Answers with the cases that need another look.
    async fn repair_once(&self, cases: Vec<Case>, repairs: &mut Repairs) -> Result<Vec<Case>> {
        let began = self.tables.now();
        let looks = self.look(&cases.iter().map(|case| &case.suspect).collect_vec()).await?;
        let (now, mut open, mut handed_over, mut writing) = (self.tables.now(), Vec::new(), Vec::new(), Vec::new());
        for (mut case, mut look) in cases.into_iter().zip(looks) {
            match case.next(&look, [began, now], self.has_shared_places()) {
                Next::Done => {
                    look.attempt.reject().into_iter().for_each(|reject| repairs.reject(reject));
                    let duplicates = look.wrong.into_iter().filter(|wrong| wrong.fault == Fault::Duplicate);
                    duplicates.for_each(|wrong| self.note_duplicate(wrong.place, true));
                    continue;
                }
                Next::Wait => {}
                Next::HandOver(claim) => handed_over.push(claim.to_record(&look.attempt.claims_key, None)),
                Next::Write if case.writes >= MOST_WRITES => return Err(self.cannot_repair()),
                Next::Write => {
                    let rows = std::mem::take(&mut look.attempt.rows);
                    let Attempt { key, claims_key, claim, .. } = &look.attempt;
                    let (key, claims_key, claim) = (key.clone(), claims_key.clone(), claim.clone());
                    let attempt = case.attempt(
                        &look,
                        Attempt { key, claims_key, claim, rows, others: Vec::new(), rejects: Vec::new() },
                        now,
                    );
                    writing.push((case, look, attempt));
                    continue;
                }
            }
            open.push(case);
        }
        self.write_claims(&handed_over).await?;
        open.extend(self.overrule(writing, repairs).await?);
        Ok(open)
    }

    /// Claims, and writes for each key at which no writer has come between.
    async fn overrule(&self, writing: Vec<(Case, Look, Attempt)>, repairs: &mut Repairs) -> Result<Vec<Case>> {
        let claims = self.claim(&writing.iter().map(|(.., attempt)| attempt).collect_vec()).await?;
        let (mut open, mut cases, mut attempts, mut shared) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for ((mut case, look, mut attempt), mut claims) in writing.into_iter().zip(claims) {
            case.own_claims.push(attempt.claim.id());
            let is_visible = claims.iter().any(|claim| claim.id() == attempt.claim.id());
            claims.retain(|claim| claim.id() != attempt.claim.id());
            if claims.iter().any(|claim| look.attempt.others.iter().all(|seen| seen.id() != claim.id())) {
                open.push(case);
                continue;
            }
            case.writes += 1;
            if !is_visible {
                case.floor = attempt.claim.stamp.next().max(Version::from_micros(self.tables.now()));
                open.push(case);
                continue;
            }
            for wrong in look.wrong.iter().filter(|wrong| wrong.fault != Fault::Duplicate) {
                *repairs.faults.entry((wrong.place.follower, wrong.fault)).or_default() += u64::from(!case.is_counted);
                let unique = self
                    .followers
                    .index_of(wrong.place.follower)
                    .filter(|it| self.followers.all[*it].derivation.is_unique);
                shared.extend(
                    unique
                        .map(|follower| (SharedPlace { follower, key: wrong.place.key.clone() }, attempt.claim.stamp)),
                );
            }
            case.is_counted = true;
            // The wrong rows are deleted as if a claim just below ours had made them.
            let places = look.wrong.into_iter().map(|wrong| wrong.place).collect();
            claims.push(Claim { stamp: attempt.claim.stamp.previous(), places, ..attempt.claim });
            attempt.others = claims;
            cases.push(case);
            attempts.push(attempt);
        }
        self.write_rows(&mut attempts).await?;
        self.resolve(shared).await?;
        self.conclude(&attempts).await?;
        for (case, attempt) in cases.into_iter().zip(attempts) {
            match attempt.reject() {
                Some(reject) => repairs.reject(reject),
                None => open.push(case),
            }
        }
        Ok(open)
    }

    pub(super) fn cannot_repair(&self) -> Error {
        let cause = format!("a follower of {} keeps losing what is written to it", self.followers.leader.name);
        let remedy = "stop any other client that writes to it; if one has written far in the future, truncate the follower and rebuild it";
        Error::new(Code::LoadIncomplete, format!("{cause}; {remedy}"))
    }
}

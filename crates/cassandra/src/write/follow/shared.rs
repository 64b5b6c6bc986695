//! What several rows of the leader may share: one row of a `unique` follower, or the static columns of a partition.
//!
//! The versions of two rows do not compare. When an e-mail address changes owner, the old owner's tombstone could hide
//! the new row. So after its write to the leader, a writer that finds the place contested resolves it:
//!
//! 1. It takes a *ticket*: a write time above all that the place has had, which it adds to the table of claims.
//! 2. It reads the leader's rows that may hold the place.
//! 3. It writes the newest of them, or a delete, at the ticket.
//!
//! A writer whose row came too late for step 2 sees the ticket, and takes a higher one.

use std::cmp::Reverse;
use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use lastword_core::config::CLOCK_SKEW;
use lastword_core::error::Result;
use lastword_core::model::{Cells, Layout, Record, StoredRow, Version};

use super::attempt::Attempt;
use super::claim::{Place, entries, entry};
use super::look::shows;
use super::{Fault, Following, Suspect, Tables, Target, Verdict, Wrong};

/// Write times this close, in microseconds, count as the same: a repair raises one by a few.
pub const CLOSE_ENOUGH: i64 = 1_000;
/// The name of the ticket's entry. That of an owner is its key in the leader, which is longer.
pub(super) const TICKET: &[u8] = b"t";
const LEADERS_PER_READ: usize = 512;
const PLACES_AT_ONCE: usize = 32;
const MOST_DUPLICATES: usize = 100_000;

/// A row's key in a `unique` follower, or a partition's key in one that has static columns.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SharedPlace {
    /// The follower's place in `Followers::all`.
    pub follower: usize,
    pub key: Cells,
}

/// What the table of claims has about a shared place.
#[derive(Default)]
pub(super) struct Owners {
    pub ticket: Option<Version>,
    /// In a `unique` follower, the key of every row of the leader that has written or deleted it.
    keys: Vec<Cells>,
    highest: Option<Version>,
}

/// One attempt's write to a shared place, or its leaving.
struct Touch<'a> {
    place: SharedPlace,
    attempt: &'a Attempt,
    statics: Option<&'a Record>,
}

impl<T: Tables> Following<T> {
    fn is_unique(&self, follower: usize) -> bool {
        self.followers.all[follower].derivation.is_unique
    }

    fn part(&self, follower: usize) -> (Target, &Layout) {
        let layout = self.followers.all[follower].layout();
        layout.statics.as_ref().map_or((Target::Rows(follower), layout), |statics| (Target::Statics(follower), statics))
    }

    fn is_shared(&self, follower: usize) -> bool {
        self.is_unique(follower) || self.followers.all[follower].layout().statics.is_some()
    }

    pub(super) fn has_shared_places(&self) -> bool {
        (0..self.followers.all.len()).any(|follower| self.is_shared(follower))
    }

    fn touches<'a>(&self, attempts: &'a [Attempt]) -> Vec<Touch<'a>> {
        let mut touches = Vec::new();
        for attempt in if self.has_shared_places() { attempts } else { &[] } {
            let written = attempt.rows.iter().map(|(follower, row)| (*follower, &row.cells, row.statics.as_deref()));
            let left = attempt.places_left().into_keys().sorted_by_key(|place| (place.follower, place.key.as_bytes()));
            let left = left.filter_map(|place| Some((self.followers.index_of(place.follower)?, &place.key, None)));
            for (follower, cells, statics) in written.chain(left).filter(|(follower, ..)| self.is_shared(*follower)) {
                let key = Cells::from_bytes(cells.prefix(self.part(follower).1.key_len).to_vec());
                touches.push(Touch { place: SharedPlace { follower, key }, attempt, statics });
            }
        }
        touches
    }

    fn note(&self, place: &SharedPlace, name: &[u8], stamp: Version) -> Record {
        entry(&self.followers.shared_key(place.follower, &place.key), name, &stamp.micros().to_be_bytes(), stamp)
    }

    /// Says who is about to write or delete rows of `unique` followers.
    pub(super) async fn register_owners(&self, attempts: &[Attempt]) -> Result<()> {
        let unique = self.touches(attempts).into_iter().filter(|touch| self.is_unique(touch.place.follower));
        self.write_claims(
            &unique.map(|it| self.note(&it.place, it.attempt.key.as_bytes(), it.attempt.claim.stamp)).collect_vec(),
        )
        .await
    }

    pub(super) async fn owners(&self, places: &[&SharedPlace]) -> Result<Vec<Owners>> {
        let keys = places.iter().map(|place| self.followers.shared_key(place.follower, &place.key)).collect_vec();
        let parse = |row: Option<StoredRow>| {
            let mut owners = Owners::default();
            for (name, body) in entries(row.as_ref()) {
                let stamp = body.try_into().ok().map(i64::from_be_bytes).map(Version::from_micros);
                owners.highest = owners.highest.max(stamp);
                if name == TICKET { owners.ticket = stamp } else { owners.keys.push(Cells::from_bytes(name)) }
            }
            owners
        };
        Ok(self.tables.read(Target::Claims, &keys.iter().collect_vec()).await?.into_iter().map(parse).collect())
    }

    pub(super) async fn is_contested(&self, place: &Place) -> Result<bool> {
        let Some(follower) = self.followers.index_of(place.follower).filter(|it| self.is_unique(*it)) else {
            return Ok(false);
        };
        let owners = self.owners(&[&SharedPlace { follower, key: place.key.clone() }]).await?.remove(0);
        Ok(owners.ticket.is_some() || owners.keys.len() > 1)
    }

    /// In the order of the places.
    async fn stored(&self, places: &[&SharedPlace]) -> Result<Vec<Option<StoredRow>>> {
        let mut stored = Vec::new();
        for run in places.chunk_by(|a, b| a.follower == b.follower).collect_vec() {
            let keys = run.iter().map(|place| &place.key).collect_vec();
            stored.extend(self.tables.read(self.part(run[0].follower).0, &keys).await?);
        }
        Ok(stored)
    }

    /// Resolves the places at which the attempts' own writes may not have given the right row.
    pub(super) async fn check_shared(&self, attempts: &[Attempt]) -> Result<()> {
        let touches = self.touches(attempts);
        let places =
            touches.iter().map(|touch| &touch.place).unique().sorted_by_key(|place| place.follower).collect_vec();
        let partitions = places.iter().copied().filter(|place| !self.is_unique(place.follower)).collect_vec();
        let stored: HashMap<_, _> = partitions.iter().copied().zip(self.stored(&partitions).await?).collect();
        let owners: HashMap<_, _> = places.iter().copied().zip(self.owners(&places).await?).collect();
        let mut contested = Vec::new();
        for touch in &touches {
            let owners = &owners[&touch.place];
            let is_right = match stored.get(&touch.place) {
                None => owners.ticket.is_none() && owners.keys.iter().all(|key| *key == touch.attempt.key),
                Some(row) => self.has_right_statics(touch, row.as_ref(), owners.ticket),
            };
            if !is_right {
                contested.push((touch.place.clone(), touch.attempt.claim.stamp));
            }
        }
        Box::pin(self.resolve(contested)).await
    }

    /// Whether the static columns are known to be those of the partition's newest row.
    fn has_right_statics(&self, touch: &Touch<'_>, stored: Option<&StoredRow>, ticket: Option<Version>) -> bool {
        let (claim, layout) = (&touch.attempt.claim, self.part(touch.place.follower).1);
        let (written, is_raised) =
            (stored.and_then(StoredRow::newest_cell), claim.stamp > claim.version.raised_by(CLOSE_ENOUGH));
        let is_from_a_newer_row = written > Some(claim.stamp) && written > ticket;
        let Some(ours) = touch.statics else { return is_from_a_newer_row };
        let is_ours = match stored {
            Some(row) => crate::merge::differences(layout, ours, row).next().is_none(),
            None => layout.is_blank(&ours.cells),
        };
        match ticket.filter(|ticket| *ticket >= claim.stamp) {
            _ if is_raised => false,
            None => is_ours || is_from_a_newer_row,
            Some(_) => is_ours && written == ticket && claim.expires.is_none(),
        }
    }

    /// Writes each place anew from the leader, above the version that comes with it.
    pub(super) async fn resolve(&self, contested: Vec<(SharedPlace, Version)>) -> Result<()> {
        let floors = contested.into_iter().into_grouping_map().max();
        let places = floors.keys().sorted_by_key(|place| (place.follower, place.key.as_bytes())).collect_vec();
        let (stored, owners) = (self.stored(&places).await?, self.owners(&places).await?);
        let ticket = |((place, stored), owners): ((&&SharedPlace, Option<StoredRow>), Owners)| {
            [stored.and_then(|row| row.newest_cell()), owners.highest]
                .into_iter()
                .flatten()
                .fold(floors[*place], Version::max)
                .next()
        };
        let tickets = places.iter().zip(stored).zip(owners).map(ticket).collect_vec();
        self.write_claims(
            &places.iter().zip(&tickets).map(|(place, ticket)| self.note(place, TICKET, *ticket)).collect_vec(),
        )
        .await?;

        let owners = self.owners(&places).await?;
        let writes = places
            .into_iter()
            .zip(tickets)
            .zip(owners)
            .map(|((place, ticket), owners)| self.write_holder(place, ticket, owners));
        stream::iter(writes.collect_vec()).buffer_unordered(PLACES_AT_ONCE).try_collect().await
    }

    async fn write_holder(&self, place: &SharedPlace, ticket: Version, owners: Owners) -> Result<()> {
        let holders = self.holders(place, self.candidates(place, owners).await?).await?;
        if self.is_unique(place.follower) {
            self.note_duplicate(self.as_place(place), holders.len() > 1);
        }
        let record = holders.into_iter().next().unwrap_or_else(|| Record::of_key(place.key.clone(), true));
        // If Cassandra refuses the row, its own writer has been told so.
        self.tables.write(self.part(place.follower).0, &[Record { version: ticket, ..record }]).await.map(drop)
    }

    fn as_place(&self, shared: &SharedPlace) -> Place {
        Place { follower: self.followers.all[shared.follower].id, key: shared.key.clone() }
    }

    pub(super) fn note_duplicate(&self, place: Place, is_duplicate: bool) {
        let mut duplicates = self.duplicates.lock();
        if !is_duplicate {
            duplicates.remove(&place);
        } else if duplicates.len() < MOST_DUPLICATES {
            duplicates.insert(place);
        }
    }

    /// The keys of the leader's rows that may hold a place.
    async fn candidates(&self, place: &SharedPlace, owners: Owners) -> Result<Vec<Cells>> {
        if self.is_unique(place.follower) {
            return Ok(owners.keys);
        }
        let (derivation, keys) =
            (&self.followers.all[place.follower].derivation, self.tables.keys_in(place.follower, &place.key).await?);
        Ok(keys.iter().filter_map(|key| derivation.leader_key(key.iter())).unique().collect())
    }

    /// What those of some rows of the leader that hold a place would write to it, the newest first. Of static columns it
    /// keeps only those that may count as the newest.
    pub(super) async fn holders(&self, place: &SharedPlace, candidates: Vec<Cells>) -> Result<Vec<Record>> {
        let (key_len, mut holders) = (self.part(place.follower).1.key_len, Vec::<Record>::new());
        for some in candidates.chunks(LEADERS_PER_READ) {
            for leader in self.tables.read_leader(&some.iter().collect_vec()).await?.into_iter().flatten() {
                let rows = self.attempt(&leader, self.tables.now()).rows.into_iter();
                let mut rows = rows.filter(|(follower, row)| {
                    *follower == place.follower && row.cells.prefix(key_len) == place.key.as_bytes()
                });
                let own = |(_, row): (usize, Record)| {
                    row.statics.clone().map_or(row.clone(), |statics| Record { expires: row.expires, ..*statics })
                };
                holders.extend(rows.by_ref().map(own));
            }
            holders.sort_by(|a, b| {
                (Reverse(a.version), a.cells.as_bytes()).cmp(&(Reverse(b.version), b.cells.as_bytes()))
            });
            if let Some(newest) =
                holders.first().filter(|_| !self.is_unique(place.follower)).map(|newest| newest.version)
            {
                holders.retain(|it| it.version.raised_by(CLOSE_ENOUGH) >= newest || it.version == Version::UNDATED);
                holders.dedup_by(|a, b| a.cells == b.cells);
            }
        }
        Ok(holders)
    }

    /// Judges a shared place once. Nothing is written.
    pub async fn examine_shared(&self, place: &SharedPlace) -> Result<Verdict> {
        let before = self.stored(&[place]).await?.remove(0).and_then(|row| row.newest_cell());
        let wrong = self.wrong_with(place).await?;
        let mut is_busy = wrong.as_ref().is_some_and(|wrong| wrong.written != before);
        // A row of the partition that is on its way to the leader may have written the static columns.
        if wrong.is_some() && !is_busy {
            let owners = self.owners(&[place]).await?.remove(0);
            for some in self.candidates(place, owners).await?.chunks(LEADERS_PER_READ) {
                let suspects = some.iter().cloned().map(Suspect::of).collect_vec();
                is_busy = is_busy
                    || self.examine(&suspects.iter().collect_vec()).await?.iter().any(|verdict| verdict.is_busy);
            }
        }
        Ok(Verdict { wrong: Vec::from_iter(wrong), is_busy, rejects: Vec::new() })
    }

    async fn wrong_with(&self, place: &SharedPlace) -> Result<Option<Wrong>> {
        let owners = self.owners(&[place]).await?.remove(0);
        let (ticket, layout) = (owners.ticket, self.part(place.follower).1);
        let holders = self.holders(place, self.candidates(place, owners).await?).await?;
        let (stored, now) = (self.stored(&[place]).await?.remove(0), self.tables.now());
        let written = stored.as_ref().and_then(StoredRow::newest_cell);
        let known = ticket.max(holders.first().map(|newest| newest.version.raised_by(CLOSE_ENOUGH)));
        let fault = match &stored {
            None if holders.is_empty()
                || holders.iter().any(|it| it.may_be_gone(now) || layout.is_blank(&it.cells)) =>
            {
                None
            }
            None => Some(Fault::Missing),
            Some(_) if holders.is_empty() => Some(Fault::Ghost),
            Some(row) => {
                (written > known || !holders.iter().any(|it| shows(layout, it, row, now))).then_some(Fault::Different)
            }
        };
        Ok(fault.map(|fault| Wrong { place: self.as_place(place), fault, written, is_contested: true }))
    }

    /// Makes a shared place right, and says what was wrong with it.
    pub async fn repair_shared(&self, place: &SharedPlace) -> Result<Option<Wrong>> {
        let first = self.wrong_with(place).await?;
        if first.is_none() {
            return Ok(None);
        }
        // A tombstone's time cannot be read, so the second try goes above every client's clock.
        let skew = CLOCK_SKEW.as_micros() as i64;
        for floor in [0, self.tables.now(), self.tables.now() + skew, self.tables.now() + skew] {
            self.resolve(vec![(place.clone(), Version::from_micros(floor))]).await?;
            if self.wrong_with(place).await?.is_none() {
                return Ok(first);
            }
        }
        // A writer that has written it since may have been what each look saw.
        let (ticket, stored) = (self.owners(&[place]).await?.remove(0).ticket, self.stored(&[place]).await?.remove(0));
        if stored.and_then(|row| row.newest_cell()) >= ticket { Ok(first) } else { Err(self.cannot_repair()) }
    }
}

//! What a comparison has found to differ, sorted on disk by the token of the leader's key.

use std::borrow::Cow;
use std::sync::Arc;

use itertools::Itertools;
use lastword_cassandra::ring::{Slices, lanes};
use lastword_cassandra::store::token;
use lastword_cassandra::write::follow::{Place, SharedPlace, Suspect};
use lastword_core::error::Result;
use lastword_core::model::{Cell, Cells, Column, ColumnKind, CqlType, Layout, OwnColumns, Token};

use super::Leader;
use crate::stage::{SortKey, Sortable, Sorted, Sorter};

const PER_PORTION: usize = 512;

#[derive(Debug, Clone)]
pub enum Subject {
    Row(Suspect),
    /// A partition's static columns, or a row of a `unique` follower that names no row of the leader.
    Shared(SharedPlace),
}

#[derive(Debug, Clone)]
pub struct Suspicion {
    token: Token,
    pub subject: Subject,
    /// Whether the last look at it has found it wrong.
    pub was_wrong: bool,
}

impl Leader {
    pub(super) fn suspect_row(&self, key: Cells, place: Option<Place>) -> Suspicion {
        let (token, mut suspect) = (token(&self.table.layout, &key), Suspect::of(key));
        suspect.places.extend(place);
        Suspicion { token, subject: Subject::Row(suspect), was_wrong: false }
    }

    pub(super) fn suspect_shared(&self, follower: usize, key: Cells) -> Suspicion {
        let token = token(&self.table.follower_tables[follower].layout, &key);
        Suspicion { token, subject: Subject::Shared(SharedPlace { follower, key }), was_wrong: false }
    }

    /// `shares` is the number of sorters that are in use at once.
    pub(super) fn sorter_of_suspects(&self, shares: usize) -> Result<Sorter<Suspicion>> {
        let key = Column { name: String::new(), cql_type: CqlType::Blob, kind: ColumnKind::Partition };
        let layout = Layout::new(self.table.name.clone(), vec![key], OwnColumns::default());
        Sorter::new(Arc::new(layout), &self.limits, shares * lanes(&self.table.ring))
    }
}

/// The suspicions of a span, with those of one key made into one. Reading blocks.
pub fn portions(
    suspects: &Sorted<Suspicion>,
    span: &Slices,
) -> Result<impl Iterator<Item = Result<Vec<Suspicion>>> + Send + use<>> {
    let mut items = suspects.read(span)?;
    let mut ahead: Option<Suspicion> = None;
    Ok(std::iter::from_fn(move || {
        let mut portion = Vec::from_iter(ahead.take());
        for next in items.by_ref() {
            let next = match next {
                Ok(next) => next,
                Err(error) => return Some(Err(error)),
            };
            let has_room = portion.len() < PER_PORTION;
            match (portion.last_mut().map(|last| &mut last.subject), &next.subject) {
                (Some(Subject::Row(last)), Subject::Row(same)) if last.key == same.key => {
                    last.places.extend(same.places.clone())
                }
                (Some(Subject::Shared(last)), Subject::Shared(same)) if last == same => {}
                _ if has_room => portion.push(next),
                _ => {
                    ahead = Some(next);
                    break;
                }
            }
        }
        (!portion.is_empty()).then_some(Ok(portion))
    }))
}

impl Sortable for Suspicion {
    fn sort_key(&self) -> SortKey {
        let shared_with = if let Subject::Shared(place) = &self.subject { 1 + place.follower as u64 } else { 0 };
        SortKey { token: self.token, row: shared_with, ..SortKey::default() }
    }

    fn write_fields(&self, out: &mut Vec<u8>) {
        out.push(self.was_wrong.into());
    }

    /// The key, and then each place's follower and key, as cells.
    fn body(&self) -> Cow<'_, [u8]> {
        let (key, places) = match &self.subject {
            Subject::Row(suspect) => (&suspect.key, &suspect.places[..]),
            Subject::Shared(place) => (&place.key, &[][..]),
        };
        let mut body = Cells::from_iter([Cell::Value(key.as_bytes())]);
        for Place { follower, key } in places {
            body.push(Cell::Value(&follower.to_le_bytes()));
            body.push(Cell::Value(key.as_bytes()));
        }
        Cow::Owned(body.as_bytes().to_vec())
    }

    fn decode(sort_key: SortKey, fields: &[u8], body: Vec<u8>) -> Option<Self> {
        let mut values = Cells::read(&body).filter_map(Cell::value);
        let key = Cells::from_bytes(values.next()?.to_vec());
        let subject = match sort_key.row.checked_sub(1) {
            Some(follower) => Subject::Shared(SharedPlace { follower: follower as usize, key }),
            None => {
                let place = |(follower, key): (&[u8], &[u8])| {
                    Some(Place {
                        follower: u32::from_le_bytes(follower.try_into().ok()?),
                        key: Cells::from_bytes(key.to_vec()),
                    })
                };
                let mut suspect = Suspect::of(key);
                suspect.places = values.tuples().map(place).collect::<Option<_>>()?;
                Subject::Row(suspect)
            }
        };
        Some(Self { token: sort_key.token, subject, was_wrong: fields == [1] })
    }
}

//! Which field of the input goes into which slot.
//!
//! Each wanted name has a slot. With `id` and `contact.phone` wanted:
//!
//! | Field | Goes to |
//! |---|---|
//! | `id` | slot 0 |
//! | `ID` | slot 0, unless the record also has `id` |
//! | `contact` | nowhere, but its members are looked at as `contact.NAME` |
//! | `Contact.Phone`, flat or nested | slot 1, unless the record also has `contact.phone` |
//!
//! A wanted field may have several names, of which the first that a record has takes the slot.
//! Two fields with an equal claim to a slot are an error.

use std::cmp::Reverse;
use std::collections::HashMap;

use itertools::Itertools;
use smallvec::SmallVec;

use crate::config::FieldName;
pub use crate::config::fold;
use crate::model::{Cause, Datum, Reject, value};

/// One record's wanted fields; `None` where a field is absent.
pub type Slots<'a> = SmallVec<[Option<Datum<'a>>; 24]>;

/// A field's name or dotted path that a mapping reads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Wanted {
    pub name: FieldName,
    /// Columns compete for a field. The date and the delete mark share theirs with whoever else reads it.
    pub for_column: bool,
}

/// How well a field's name fits a wanted one. An earlier alias beats any likeness to a later one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fit {
    alias: Reverse<usize>,
    likeness: Likeness,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Folded,
    /// Folded, and it fits another column just as well.
    Shared,
    Exact,
}

/// One name of a wanted field.
struct Alias<'a> {
    slot: usize,
    position: usize,
    name: &'a str,
    folded: String,
    /// The number of the table whose columns compete for the field, if it is a column's.
    column_of: Option<usize>,
}

/// What becomes of a field of some name.
#[derive(Debug, Default)]
pub struct Route {
    /// The slots that take its value.
    pub slots: Vec<(usize, Fit)>,
    /// The slots that take something nested in it.
    pub inside: Vec<(usize, Fit)>,
}

/// The wanted names, and the route of every name that fits one.
#[derive(Debug)]
pub struct Projection {
    wanted: Vec<Wanted>,
    routes: Vec<Route>,
    exact: HashMap<String, usize>,
    folded: HashMap<String, usize>,
    /// The route of every other name.
    other: Option<usize>,
}

impl Projection {
    pub fn new(wanted: Vec<Wanted>) -> Self {
        Self::of_tables(&[&wanted])
    }

    /// One that has the slots of each of these, one after another.
    pub fn joined(all: &[&Self]) -> Self {
        let mut joined = Self::of_tables(&all.iter().map(|one| &one.wanted[..]).collect_vec());
        if all.iter().any(|one| one.wants_all()) {
            joined.want_all();
        }
        joined
    }

    fn of_tables(tables: &[&[Wanted]]) -> Self {
        let (mut routes, mut exact, mut folded) = (Vec::new(), HashMap::new(), HashMap::new());
        let mut names = Vec::new();
        let wanted = tables.iter().enumerate().flat_map(|(table, wanted)| wanted.iter().map(move |want| (table, want)));
        for (slot, (table, want)) in wanted.enumerate() {
            for (position, name) in want.name.all().iter().enumerate() {
                names.push(Alias {
                    slot,
                    position,
                    name,
                    folded: fold(name),
                    column_of: want.for_column.then_some(table),
                });
            }
        }
        for path in names.iter().flat_map(|alias| parents(alias.name).chain([alias.name])).unique() {
            let path_folded = fold(path);
            exact.insert(path.to_owned(), routes.len());
            routes.push(route(&names, Some(path), &path_folded));
            folded.entry(path_folded).or_insert_with_key(|path_folded| {
                routes.push(route(&names, None, path_folded));
                routes.len() - 1
            });
        }
        Self { wanted: tables.concat(), routes, exact, folded, other: None }
    }

    /// Makes the formats that pass over unwanted fields read them all.
    pub(super) fn want_all(&mut self) {
        self.other = Some(self.routes.len());
        self.routes.push(Route::default());
    }

    pub fn wants_all(&self) -> bool {
        self.other.is_some()
    }

    /// The number of the route for a field's name or path, if anything wants it.
    pub fn find(&self, path: &str) -> Option<usize> {
        self.exact.get(path).or_else(|| self.folded.get(&fold(path))).copied().or(self.other)
    }

    pub fn route(&self, number: usize) -> &Route {
        &self.routes[number]
    }

    /// Whether a field with this route is the value of some column.
    pub fn feeds_column(&self, number: usize) -> bool {
        self.routes[number].slots.iter().any(|(slot, _)| self.wanted[*slot].for_column)
    }

    pub fn name(&self, slot: usize) -> &str {
        &self.wanted[slot].name
    }

    /// Every name that a slot's field may have.
    pub fn aliases(&self, slot: usize) -> &[String] {
        self.wanted[slot].name.all()
    }

    pub fn slot_count(&self) -> usize {
        self.wanted.len()
    }

    #[inline]
    pub fn empty_slots<'a>(&self) -> Slots<'a> {
        self.wanted.iter().map(|_| None).collect()
    }
}

/// `a` and `a.b` for `a.b.c`.
fn parents(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('.').map(|(dot, _)| &path[..dot])
}

/// The route of the field named `exact`, or of any other field whose name folds to `folded`.
fn route(names: &[Alias<'_>], exact: Option<&str>, folded: &str) -> Route {
    let mut route = Route::default();
    for alias in names {
        let fit = |likeness| (alias.slot, Fit { alias: Reverse(alias.position), likeness });
        let is_rival = |other: &&Alias<'_>| {
            alias.column_of.is_some()
                && other.column_of == alias.column_of
                && other.slot != alias.slot
                && other.folded == folded
        };
        let mut rivals = names.iter().filter(is_rival);
        if Some(alias.name) == exact {
            route.slots.push(fit(Likeness::Exact));
        } else if alias.folded == folded && !rivals.clone().any(|rival| Some(rival.name) == exact) {
            route.slots.push(fit(if rivals.next().is_some() { Likeness::Shared } else { Likeness::Folded }));
        } else if parents(alias.name).any(|parent| Some(parent) == exact) {
            route.inside.push(fit(Likeness::Exact));
        } else if parents(&alias.folded).any(|parent| parent == folded) {
            route.inside.push(fit(Likeness::Folded));
        }
    }
    // Two aliases of one slot may both fit the field, which is not its own rival.
    for claims in [&mut route.slots, &mut route.inside] {
        claims.sort_by_key(|(slot, fit)| (*slot, Reverse(*fit)));
        claims.dedup_by_key(|(slot, _)| *slot);
    }
    route
}

/// The best claim so far to each slot, among the fields of one record or header.
#[derive(Debug, Clone, Default)]
pub struct Claims(Vec<Claim>);

#[derive(Debug, Clone, Default)]
struct Claim {
    fit: Option<Fit>,
    /// A field that makes the claim ambiguous.
    rival: Option<String>,
}

impl Claims {
    pub fn reset(&mut self, projection: &Projection) {
        self.0.clear();
        self.0.resize_with(projection.wanted.len(), Claim::default);
    }

    /// Whether `field` takes the slot from all the fields before it.
    pub fn claim(&mut self, slot: usize, fit: Fit, field: &str) -> bool {
        let claim = &mut self.0[slot];
        let better = Some(fit) > claim.fit;
        if Some(fit) >= claim.fit {
            *claim = Claim {
                fit: Some(fit),
                rival: (!better || fit.likeness == Likeness::Shared).then(|| field.to_owned()),
            };
        }
        better
    }

    /// Fails if the best claim to some slot is ambiguous.
    pub fn check_unambiguous(&self, projection: &Projection) -> Result<(), Reject> {
        let mut claims = self.0.iter().enumerate();
        let Some((slot, fit, rival)) = claims.find_map(|(slot, claim)| Some((slot, claim.fit?, claim.rival.as_ref()?)))
        else {
            return Ok(());
        };
        let (name, rival) = (projection.name(slot), value::excerpt(rival));
        let message = match fit.likeness {
            Likeness::Exact => "it is there twice; remove or rename one".to_owned(),
            Likeness::Folded => {
                format!("both {rival} and another field could be meant; name one exactly in the settings")
            }
            Likeness::Shared => {
                format!("{rival} fits both this and another column; name their fields exactly in `columns`")
            }
        };
        Err(Reject::in_field(Cause::Syntax, name, message))
    }
}

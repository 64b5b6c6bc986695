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
//! Two fields with an equal claim to a slot are a fault.

use std::collections::HashMap;

use itertools::Itertools;
use smallvec::SmallVec;

pub use crate::config::fold;
use crate::model::{Cause, Datum, Reject, value};

/// One record's wanted fields; `None` where a field is absent.
pub type Slots<'a> = SmallVec<[Option<Datum<'a>>; 24]>;

/// A field's name or dotted path that a mapping reads.
#[derive(Debug, PartialEq, Eq)]
pub struct Wanted {
    pub name: String,
    /// Columns compete for a field. The date and the delete mark share theirs with whoever else reads it.
    pub for_column: bool,
}

/// How well a field's name fits a wanted one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Folded,
    /// Folded, and it fits another column just as well.
    Shared,
    Exact,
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
        let (mut routes, mut exact, mut folded) = (Vec::new(), HashMap::new(), HashMap::new());
        let names: Vec<(&Wanted, String)> = wanted.iter().map(|want| (want, fold(&want.name))).collect();
        for path in wanted.iter().flat_map(|want| parents(&want.name).chain([want.name.as_str()])).unique() {
            let path_folded = fold(path);
            exact.insert(path.to_owned(), routes.len());
            routes.push(route(&names, Some(path), &path_folded));
            folded.entry(path_folded).or_insert_with_key(|path_folded| {
                routes.push(route(&names, None, path_folded));
                routes.len() - 1
            });
        }
        Self { wanted, routes, exact, folded, other: None }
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
fn route(names: &[(&Wanted, String)], exact: Option<&str>, folded: &str) -> Route {
    let columns = || names.iter().filter(|(want, name)| want.for_column && name == folded);
    let taken = columns().any(|(want, _)| Some(want.name.as_str()) == exact);
    let mut route = Route::default();
    for (slot, (want, name)) in names.iter().enumerate() {
        if Some(want.name.as_str()) == exact {
            route.slots.push((slot, Fit::Exact));
        } else if name == folded && !(want.for_column && taken) {
            let shared = want.for_column && columns().count() > 1;
            route.slots.push((slot, if shared { Fit::Shared } else { Fit::Folded }));
        } else if parents(&want.name).any(|parent| Some(parent) == exact) {
            route.inside.push((slot, Fit::Exact));
        } else if parents(name).any(|parent| parent == folded) {
            route.inside.push((slot, Fit::Folded));
        }
    }
    route
}

/// The best claim so far to each slot, among the fields of one record or header.
#[derive(Debug, Default)]
pub struct Claims(Vec<Claim>);

#[derive(Debug, Default)]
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
            *claim = Claim { fit: Some(fit), rival: (!better || fit == Fit::Shared).then(|| field.to_owned()) };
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
        let message = match fit {
            Fit::Exact => "it is there twice; remove or rename one".to_owned(),
            Fit::Folded => format!("both {rival} and another field could be meant; name one exactly in the settings"),
            Fit::Shared => format!("{rival} fits both this and another column; name their fields exactly in `columns`"),
        };
        Err(Reject::in_field(Cause::Syntax, name, message))
    }
}

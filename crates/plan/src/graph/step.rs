//! One step of a graph, and what connects it to others.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::Place;
use crate::spec::{Body, Module};
use crate::template::Vars;

/// A step's position in [`Graph::steps`](super::Graph::steps).
pub type Id = usize;

/// Journals store these by name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// A command, a load, or a module with no body.
    Work,
    /// A `for-each` whose rows are known at the start.
    #[serde(rename = "fan")]
    FanOut,
    /// A `for-each` whose rows are found when it begins.
    #[serde(rename = "late-fan")]
    LateFanOut,
    /// A module that calls a child plan.
    #[serde(rename = "call")]
    ChildPlan,
    /// A load in several parts.
    Shards,
    Shard,
    /// Stands for the many writers of one resource, so that edges do not multiply.
    Junction,
}

impl Kind {
    pub fn is_fan_out(self) -> bool {
        matches!(self, Self::FanOut | Self::LateFanOut)
    }
}

#[derive(Debug)]
pub struct Step {
    /// Unique, such as `refresh[a]/load`.
    pub name: String,
    /// The name without its rows, such as `refresh/load`.
    pub path: String,
    /// Orders steps of equal priority.
    pub sort_key: String,
    pub module: Arc<Module>,
    pub kind: Kind,
    /// The position of its plan in the scopes of the graph.
    pub scope: usize,
    pub group: Option<Id>,
    pub members: Vec<Id>,
    /// Stands in for the instances of a late `for-each`, to be checked and linked. It is no member, and never runs.
    pub placeholder: bool,
    /// The loop variables of an instance.
    pub row: Vars,
    /// Its variables, as far as they are known before the run.
    pub known: Vars,
    pub tags: Vec<String>,
    pub reads: Vec<Reference>,
    pub writes: Vec<Reference>,
    /// Where the tables of its scanned file are only a guess, and why.
    pub guesses: Vec<(Place, String)>,
    pub parents: Vec<Edge>,
    pub children: Vec<Edge>,
    /// The resources that no other step may write while this one runs.
    pub locks: Vec<String>,
    pub pool: Option<String>,
    /// Its own, or that of a step around it.
    pub declared_priority: Option<i64>,
    pub priority: i64,
}

/// The name of a module or resource, and where it is given.
#[derive(Debug, Clone)]
pub struct Reference {
    pub name: String,
    pub at: Place,
    /// Written as `external:NAME`, so nothing in the plan needs to produce it.
    pub external: bool,
    /// From `depends-on-keys`.
    pub order_only: bool,
    /// From a scanned file, where a name is never a module's.
    pub scanned: bool,
}

#[derive(Debug, Clone)]
pub struct Edge {
    /// The other end.
    pub step: Id,
    /// From `depends-on-keys`: the parent only goes first, and its failure does not block the child.
    pub order_only: bool,
    pub at: Place,
}

impl Step {
    /// Whether it is one of the smallest things that a selector can choose. A sharded load is chosen as a whole.
    pub fn is_unit(&self) -> bool {
        match self.kind {
            _ if self.placeholder => false,
            Kind::Work | Kind::Shards => true,
            Kind::FanOut | Kind::LateFanOut | Kind::ChildPlan => self.members.is_empty(),
            Kind::Shard | Kind::Junction => false,
        }
    }

    /// Whether it needs a slot of a pool.
    pub fn takes_slot(&self) -> bool {
        let works = !matches!(self.module.body, Body::None) || self.module.until.is_some();
        works && matches!(self.kind, Kind::Work | Kind::Shard)
    }

    /// Whether the module's hooks belong to this step.
    pub fn has_hooks(&self) -> bool {
        matches!(self.kind, Kind::Work | Kind::ChildPlan | Kind::Shards) && self.module.policy.hooks().next().is_some()
    }

    /// Whether it is a group with something of its own to do or to report when its members have ended.
    pub fn needs_closing(&self) -> bool {
        let own = self.has_hooks() || self.module.until.is_some() || !self.locks.is_empty();
        own && matches!(self.kind, Kind::ChildPlan | Kind::Shards) && !self.members.is_empty()
    }

    /// Whether the module's `if` is decided at this step. One that is the same for all rows is decided once.
    pub fn decides(&self) -> bool {
        let by_row = self.module.condition.as_ref().is_some_and(|text| text.uses(&self.module.by_row));
        match self.kind {
            Kind::FanOut | Kind::LateFanOut => !by_row,
            Kind::Work | Kind::ChildPlan | Kind::Shards => by_row || self.row.is_empty(),
            Kind::Shard | Kind::Junction => false,
        }
    }
}

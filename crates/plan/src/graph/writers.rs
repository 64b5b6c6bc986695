//! The index of which steps write each resource.

use std::collections::{HashMap, HashSet};

use super::step::Id;

#[derive(Debug, Default)]
pub struct Writers {
    /// By resource and scope.
    pub found: HashMap<String, HashMap<usize, InScope>>,
    /// Each resource with the steps that write it and the groups around those.
    pub within: HashSet<(String, Id)>,
    /// By resource, scope, and whether only those that do not read it count.
    pub junctions: HashMap<(String, usize, bool), Id>,
}

#[derive(Debug, Default)]
pub struct InScope {
    /// The writers that are declared in this plan itself.
    pub own: Vec<Id>,
    /// Its own, and those of the plans that it calls.
    pub all: Vec<Id>,
}

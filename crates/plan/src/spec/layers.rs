//! Lays a module's own keys over its defaults, and over what `scan` has given it.

use itertools::chain;

use super::keys::BODIES;
use crate::error::Result;
use crate::yaml::{Data, Node, Pairs};

/// The keys of `over` on top of those of `under`. Tags add up, `vars` and `load` merge by key, and a body replaces any other.
pub fn layered(under: &Pairs, over: &Node) -> Result<Node> {
    let (mut merged, own) = (under.clone(), over.pairs()?);
    if BODIES.iter().any(|key| own.contains_key(*key)) {
        merged.retain(|key, _| !BODIES.contains(&key.as_str()) || own.contains_key(key));
    }
    for (key, (at, node)) in own {
        let data = match (key.as_str(), merged.get(key).map(|(_, below)| (below, &below.data)), &node.data) {
            ("vars" | "load", Some((_, Data::Map(below))), Data::Map(above)) => {
                Data::Map(chain!(below.clone(), above.clone()).collect())
            }
            ("tags", Some((below, _)), _) if !node.is_null() => Data::List([below.items(), node.items()].concat()),
            _ => node.data.clone(),
        };
        merged.insert(key.clone(), (at.clone(), Node { at: node.at.clone(), data }));
    }
    Ok(Node { at: over.at.clone(), data: Data::Map(merged) })
}

/// A module's own keys on top of those that `scan` has given it. Here its dependencies and products add up too.
pub fn merged(scanned: &Node, own: &Node) -> Result<Node> {
    let (under, mut pairs) = (scanned.pairs()?, layered(scanned.pairs()?, own)?.pairs()?.clone());
    for key in ["depends-on-data", "depends-on-keys", "produces"] {
        if let (Some((_, below)), Some((_, above))) =
            (under.get(key), own.pairs()?.get(key).filter(|(_, it)| !it.is_null()))
        {
            pairs[key].1.data = Data::List([below.items(), above.items()].concat());
        }
    }
    Ok(Node { at: own.at.clone(), data: Data::Map(pairs) })
}

//! The keys that a module may have.

use itertools::chain;

use super::fields::FailurePolicy;

/// A module has at most one of these.
pub const BODIES: [&str; 3] = ["run", "load", "plan"];
const KEYS: [&str; 14] = [
    "module",
    "tags",
    "vars",
    "depends-on-data",
    "depends-on-keys",
    "produces",
    "for-each",
    "parallel",
    "fail-fast",
    "if",
    "wait",
    "until",
    "pool",
    "priority",
];

pub fn module_keys() -> Vec<&'static str> {
    chain!(KEYS, BODIES, FailurePolicy::KEYS).collect()
}

//! The tests that take minutes each: `make test-full`.

#[path = "../support/mod.rs"]
mod support;

mod backlog;
mod million;
mod nodes;
mod outage;
mod snapshot;

//! A plan with its grids expanded and its order worked out.
//!
//! Steps nest: a `for-each` holds its instances, a child plan its modules, and a load its shards. The outer step is a
//! *group*, and the inner ones are its *members*. A member begins after its group begins, and a group ends after its
//! members end. An edge leads from a *parent*, which must end first, to a *child*.
//!
//! `build.rs` has the stages in their order. The scripts in `testscripts/graph/` show plans with their graphs.

mod build;
mod expand;
mod limit;
mod link;
mod lint;
mod locks;
mod model;
mod order;
mod rows;
mod sources;
mod step;
#[cfg(test)]
mod tests;
mod writers;

pub use self::model::{Graph, Grids, Scope};
pub use self::order::Vertex;
pub use self::rows::rows;
pub use self::step::{Edge, Id, Kind, Reference, Step};

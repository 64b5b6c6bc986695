//! Vectors that an index cannot hold.
//!
//! Cassandra does not refuse such a row. Its replicas fail it, with the reply of a replica that is broken, and after
//! a conditional write they fail every later one to that partition too. So the row is refused before it is sent.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use itertools::Itertools;
use lastword_core::model::{Column, CqlType, Layout, TableName, quoted};
use tokio::sync::Mutex;

use super::cql::Bound;
use crate::store::{Fault, Store, unreadable};
use crate::strategy::Content;

const INDEXES: &str = "SELECT options FROM system_schema.indexes WHERE keyspace_name = ? AND table_name = ?";

/// Indexes come and go while a writer runs.
const REMEMBER_FOR: Duration = Duration::from_secs(1);

const LARGEST_COMPONENT: f32 = 1e17;

/// An index, as `system_schema.indexes` describes it.
type Options = HashMap<String, String>;

/// Why a vector index may be unable to hold a vector.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Unindexable {
    /// It has no direction, so no cosine.
    Zeros,
    OutOfBounds,
}

impl Unindexable {
    fn of(vector: &[u8]) -> Option<Self> {
        let mut components = vector.as_chunks().0.iter().copied().map(f32::from_be_bytes);
        if components.clone().any(|component| component.is_nan() || component.abs() > LARGEST_COMPONENT) {
            return Some(Self::OutOfBounds);
        }
        components.all(|component| component == 0.0).then_some(Self::Zeros)
    }

    fn breaks(self, index: &Options, column: &str) -> bool {
        let option = |name: &str| index.get(name).map(|value| value.to_lowercase());
        index.get("target").is_some_and(|target| target == column || *target == quoted(column))
            && option("class_name").is_some_and(|class| class == "sai" || class.ends_with("storageattachedindex"))
            && (self == Self::OutOfBounds || option("similarity_function").is_none_or(|name| name == "cosine"))
    }

    fn explain(self, column: &str) -> String {
        let what = match self {
            Self::Zeros => "a vector of zeros, which has no cosine",
            Self::OutOfBounds => "a component that is not a number from -1e17 to 1e17",
        };
        format!("the index on `{column}` cannot hold {what}; send another value or a null")
    }
}

/// Checks the vectors of one table's rows. It reads the table's indexes only when it meets a vector that one might
/// refuse.
pub struct Vectors {
    /// The columns of float vectors, each with its place among a record's cells.
    columns: Vec<(usize, String)>,
    table: TableName,
    known: Mutex<Option<(Instant, Vec<Options>)>>,
}

impl Vectors {
    pub fn of(layout: &Layout) -> Self {
        let has_floats = |column: &Column| matches!(&column.cql_type, CqlType::Vector { element, .. } if **element == CqlType::Float);
        let columns = layout.columns.iter().enumerate().filter(|(_, column)| has_floats(column));
        let columns = columns.map(|(place, column)| (place, column.name.clone())).collect();
        Self { columns, table: layout.name.clone(), known: Mutex::default() }
    }

    pub async fn check(&self, store: &Store, statements: &[Bound<'_>]) -> Result<(), Fault> {
        for (place, column) in &self.columns {
            for bound in statements {
                let vector = bound.cells.iter().nth(*place).filter(|_| bound.statement.content == Content::Record);
                if let Some(defect) = vector.and_then(|cell| Unindexable::of(cell.value()?))
                    && self.indexes(store).await?.iter().any(|index| defect.breaks(index, column))
                {
                    return Err(Fault::Data(defect.explain(column)));
                }
            }
        }
        Ok(())
    }

    async fn indexes(&self, store: &Store) -> Result<Vec<Options>, Fault> {
        let mut known = self.known.lock().await;
        if let Some((_, indexes)) = known.as_ref().filter(|(asked, _)| asked.elapsed() < REMEMBER_FOR) {
            return Ok(indexes.clone());
        }
        let (question, key) = (store.prepare(INDEXES).await?, (&self.table.keyspace, &self.table.table));
        let reply = store.counted().execute_unpaged(&question, key).await?.into_rows_result().map_err(unreadable)?;
        let rows = reply.rows::<(Options,)>().map_err(unreadable)?;
        let indexes: Vec<Options> = rows.map_ok(|(options,)| options).try_collect().map_err(unreadable)?;
        *known = Some((Instant::now(), indexes.clone()));
        Ok(indexes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_zeros_and_components_out_of_bounds_are_odd() {
        let of = |vector: [f32; 2]| Unindexable::of(vector.map(f32::to_be_bytes).as_flattened());
        assert_eq!([[0.0, 1e-30], [-1e17, 1e17]].map(of), [None; 2]);
        assert_eq!(of([0.0, -0.0]), Some(Unindexable::Zeros));
        assert_eq!([[0.0, f32::NAN], [1.0, -2e17], [f32::INFINITY, 1.0]].map(of), [Some(Unindexable::OutOfBounds); 3]);
    }
}

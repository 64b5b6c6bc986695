//! The destination that writes to the cluster by CQL, and reads back what a tombstone may have hidden.

use std::sync::Arc;

use futures::future::BoxFuture;
use itertools::Itertools;
use lastword_cassandra::merge::{FinalResult, MergeRules, ReadBack};
use lastword_cassandra::store::{Scanner, Store};
use lastword_cassandra::table::Table;
use lastword_cassandra::table::state::TableState;
use lastword_cassandra::write::{WriteResult, Writer};
use lastword_core::error::Result;
use lastword_core::model::{Outcome, Version, now};

use super::compact::RowCompactor;
use super::destination::{Destination, KeyWrite, Portion};
use super::sstables::Arrival;

/// Writes a load's rows to Cassandra.
pub struct CqlDestination {
    pub store: Arc<Store>,
    pub table: Arc<Table>,
    pub writer: Arc<Writer>,
    pub rules: MergeRules,
    pub table_state: Arc<TableState>,
    /// The scanner that reads rows back, or `None` if they are read back by key.
    pub scanner: Option<Arc<Scanner>>,
    /// Set if the load's SSTables have been imported. What they have stored is then not sent.
    pub imported: Option<Arrival>,
}

impl Destination for CqlDestination {
    fn store<'a>(&'a self, portion: &'a Portion) -> BoxFuture<'a, Result<Vec<FinalResult>>> {
        Box::pin(async move {
            let Self { store, table, writer, rules, table_state, scanner, .. } = self;
            let results = self.write(&portion.changes).await?;
            let scanner = scanner.as_deref().map(|scanner| (scanner, portion.stored_in_span));
            let read_back = ReadBack { store, table, writer, rules, table_state, scanner };
            let writes = portion.changes.iter().map(|change| &change.write).collect_vec();
            let final_results = read_back.final_results(&writes, results).await?;
            RowCompactor { read_back: &read_back }.compact(portion.to_compact.iter().collect()).await?;
            Ok(final_results)
        })
    }

    fn arrival(&self) -> Version {
        Version::from_micros(self.writer.arrival())
    }
}

impl CqlDestination {
    /// Returns one result for each key. If Cassandra refuses any of the key's records, that refusal is the result.
    async fn write(&self, changes: &[KeyWrite]) -> Result<Vec<WriteResult>> {
        let (erased, now) = (self.table.erased_keys(), now());
        let is_imported = |change: &KeyWrite| {
            self.imported.as_ref().is_some_and(|arrival| arrival.is_proved(change.write.token))
                && change.records().all(|record| self.writer.file_statements(record, &erased, now).is_ok())
        };
        let changes = changes.iter().map(|change| (change, is_imported(change))).collect_vec();
        let to_send = changes.iter().filter(|(_, is_imported)| !is_imported).flat_map(|(change, _)| change.records());
        let to_send = to_send.cloned().collect_vec();
        let mut results = self.writer.write(to_send).await?.into_iter();
        let of_change = |(change, is_imported): (&KeyWrite, bool)| match is_imported {
            true => Some(Ok(if change.write.record.removes(now) { Outcome::Deleted } else { Outcome::Written })),
            false => results.by_ref().take(1 + change.leftovers.len()).reduce(Result::and),
        };
        Ok(changes.into_iter().filter_map(of_change).collect())
    }
}

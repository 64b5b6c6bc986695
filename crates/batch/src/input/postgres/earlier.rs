//! How late a query's export time must be, so that it can overrule what earlier loads have written.
//!
//! An open transaction holds the export time still. A second load at that export time would take the rows of the first
//! for its equals or for newer ones, and would keep those that the source has since changed or deleted.

use std::sync::Arc;

use lastword_cassandra::ring::Shard;
use lastword_cassandra::store::Store;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::marks::{ComparedMark, share_tokens};
use lastword_cassandra::table::state::TableState;
use lastword_core::error::Result;
use lastword_core::model::{Date, MICROS_PER_SECOND, Ticks, Version};

/// For each table that has been loaded, the highest version that a load has written or had as its cutoff.
#[derive(Debug, Clone)]
pub struct EarlierLoads(Vec<(Ticks, Version)>);

impl EarlierLoads {
    /// Other shards do not count, as they share no row with this one.
    pub async fn read(store: &Store, tables: &[Arc<Table>], shard: Shard) -> Result<Self> {
        let (tokens, mut found) = (shard.slices().tokens(), Vec::new());
        for table in tables {
            let state = Box::pin(TableState::read(store, table)).await?.of(&tokens);
            let compared = ComparedMark::read(store, table).await?;
            let arrival = compared.iter().filter(|mark| share_tokens(&mark.tokens, &tokens)).map(|mark| mark.arrival);
            found.extend(state.loaded.max(state.swept).max(arrival.max()).map(|highest| (table.ticks, highest)));
        }
        Ok(Self(found))
    }

    /// The earliest export time whose cutoff lies above all those versions. If that is over a second ahead of the
    /// server's `clock`, no transaction is to blame, and any export time in the present tick will do.
    #[cfg_attr(not(feature = "postgres"), allow(dead_code, reason = "only the client takes the export time"))]
    pub(super) fn earliest_time(&self, clock: i64) -> Option<i64> {
        let of_table = |&(ticks, highest): &(Ticks, Version)| {
            let soon = clock + MICROS_PER_SECOND;
            let above = ticks.last(highest.min(Version::from_micros(soon)).next()).next().micros();
            if above <= soon { above } else { ticks.cut(Date::from_micros(clock)).next().micros() }
        };
        self.0.iter().map(of_table).max()
    }
}

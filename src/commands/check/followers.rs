//! Checks that a table's followers are built, and that their keys suit Cassandra.

use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;
use lastword_cassandra::store::{Scanner, Store, token};
use lastword_cassandra::table::{Table, contract};
use lastword_core::error::Result;
use lastword_core::follow::Derivation;
use lastword_core::model::{Column, CqlType, Record, StoredRow, Token, now};

use super::findings::{Findings, Severity};

const SAMPLE: usize = 1_000;
const PAGE_BYTES: usize = 1 << 20;
/// With this many sampled rows to a partition, a large table has very large partitions.
const CROWDED: usize = 50;
/// Columns of these names tend to have few values, through which rows move.
const FEW_VALUES: [&str; 7] = ["status", "state", "stage", "phase", "type", "kind", "priority"];

pub async fn check(found: &mut Findings, store: &Arc<Store>, leader: &Table) {
    let Ok(Some(followers)) = leader.followers() else { return };
    let Some(rows) = found.ok_or_fault(&super::subject(&leader.name), sample(store, leader).await) else { return };
    for (follower, table) in followers.all.iter().zip(&leader.follower_tables) {
        let (name, subject) = (&table.name, &super::subject(&table.name));
        match found.ok_or_fault(subject, contract::is_built(store, leader, table).await) {
            Some(true) => found.add(Severity::Ok, subject, format!("it follows {}, and is built", leader.name)),
            Some(false) => {
                found.add(Severity::Fault, subject, format!("it is not built; run `lastword rebuild {name}`"))
            }
            None => {}
        }
        if let Some(reject) = rows.iter().find_map(|row| follower.derivation.rows(row).err()) {
            found.add(Severity::Fault, subject, format!("a row of {} fails {reject}", leader.name));
        }
        if lacks_a_bucket(&follower.derivation, &rows) {
            let key = table.layout.key()[..table.layout.partition_len].iter().map(|column| &column.name).join(", ");
            let advice = format!(
                "its partition key ({key}) has few values, and every row that moves leaves a tombstone, so its partitions \
                 will grow until Cassandra fails their reads. Add a bucket to that key, such as a day, or a column with \
                 sql = \"bucket({}, 64)\"",
                leader.layout.key()[0].name
            );
            found.add(Severity::Note, subject, advice);
        }
    }
}

/// The first rows of the ring, with their values.
async fn sample(store: &Arc<Store>, leader: &Table) -> Result<Vec<Record>> {
    let (keys, mut rows) = (store.sample(&leader.layout, SAMPLE).await?.rows, Vec::new());
    let Some(last) = keys.last().map(|row| token(&leader.layout, &row.key)) else { return Ok(rows) };
    let keep = |page: Vec<StoredRow>| {
        rows.extend(
            page.chunks(1).filter_map(|row| leader.as_record(row, now())).take(SAMPLE.saturating_sub(rows.len())),
        );
        Ok(())
    };
    Scanner::new(store.clone(), leader.layout.clone(), PAGE_BYTES).scan(Token::MIN..=last, 0, keep).await?;
    Ok(rows)
}

fn lacks_a_bucket(derivation: &Derivation, sample: &[Record]) -> bool {
    let layout = &derivation.layout;
    if !(0..layout.partition_len).all(|column| derivation.is_copy_of_data(column)) {
        return false;
    }
    let has_few_values = |Column { name, cql_type, .. }: &Column| {
        matches!(cql_type, CqlType::Boolean | CqlType::TinyInt)
            || name.rsplit('_').next().is_some_and(|word| FEW_VALUES.contains(&word))
    };
    let rows = sample.iter().flat_map(|row| derivation.rows(row).unwrap_or_default()).collect_vec();
    let partitions: HashSet<_> = rows.iter().map(|row| row.cells.prefix(layout.partition_len)).collect();
    layout.key()[..layout.partition_len].iter().all(has_few_values) || rows.len() > CROWDED * partitions.len().max(1)
}

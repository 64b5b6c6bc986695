//! What a message does to a table, leaving out the values. No I/O.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::leftovers::Effect;
use crate::decode::{Decoded, DecodedMessage};
use lastword_core::model::{Cell, Layout, Record};

/// Keeps the key of a partition's static columns apart from that of any row.
const STATICS_SEED: u64 = 1;

/// The writes of a message: to its row, to the row's static columns, and to the row that it has moved from.
pub fn effects<'t>(layout: &'t Layout, reading: &DecodedMessage, now: i64) -> Vec<Effect<'t>> {
    let tick = reading.change.map(|change| change.tick).unwrap_or_default();
    let effect = |layout: &'t Layout, record: &Record| Effect {
        key: key_of(layout, record),
        tick,
        delete: record.removes(now).then_some(record.version),
        columns: columns_written(layout, record, now),
    };
    let mut effects = Vec::from_iter(reading.old_row.iter().map(|old_row| effect(layout, old_row)));
    match (&reading.decoded, reading.change) {
        (Decoded::Record(record), _) => {
            effects.push(effect(layout, record));
            if let Some((layout, statics)) = layout.statics.as_deref().zip(record.statics.as_deref()) {
                let key = xxh3_64_with_seed(statics.cells.prefix(layout.key_len), STATICS_SEED);
                let effect = Effect { key, delete: None, ..effect(layout, statics) };
                effects.extend(Some(effect).filter(|effect| !effect.columns.is_empty()));
            }
        }
        // It is not written, because a newer change replaces its whole row.
        (Decoded::Skipped, Some(change)) => {
            effects.push(Effect { key: change.key, tick, delete: None, columns: mapped_columns(layout).collect() });
        }
        (Decoded::Skipped | Decoded::Filtered | Decoded::Rejected(_), _) => {}
    }
    effects
}

/// Names what two readings of one message disagree on, if that is its key or its date and the `former` was written.
pub fn disagreement(layout: &Layout, former: &DecodedMessage, present: &DecodedMessage) -> Option<&'static str> {
    let Decoded::Record(written) = &former.decoded else { return None };
    let present_key = match &present.decoded {
        Decoded::Record(record) => Some(key_of(layout, record)),
        _ => present.change.map(|change| change.key),
    };
    if present_key.is_some_and(|key| key != key_of(layout, written)) {
        return Some("key");
    }
    let (former, present) = former.change.zip(present.change)?;
    ((former.tick, former.above) != (present.tick, present.above)).then_some("date")
}

fn key_of(layout: &Layout, record: &Record) -> u64 {
    xxh3_64(record.cells.prefix(layout.key_len))
}

fn mapped_columns(layout: &Layout) -> impl Iterator<Item = &str> {
    layout.data().iter().map(|column| column.name.as_str())
}

/// A delete of a row also takes the columns of other sources and other clients.
fn columns_written<'t>(layout: &'t Layout, record: &Record, now: i64) -> Vec<&'t str> {
    if record.removes(now) {
        let of_others = layout.unmapped().filter(|_| layout.is_shared());
        return mapped_columns(layout).chain(of_others.map(|column| column.name.as_str())).collect();
    }
    let cells = mapped_columns(layout).zip(record.cells.iter().skip(layout.key_len));
    cells.filter(|(_, cell)| *cell != Cell::Unset).map(|(name, _)| name).collect()
}

//! Reads the changes that a table's topics have had since a cutoff.

use std::sync::Arc;

use lastword_batch::stage::{Entry, Place, RowKind, SortLimits, Sorted, Sorter};
use lastword_cassandra::store::token;
use lastword_cassandra::table::Table;
use lastword_core::config::Config;
use lastword_core::error::Result;
use lastword_core::model::{Layout, Part, Record, Version, now};
use lastword_stream::decode::{AddedColumns, Decoded, DecodedMessage, Decoder};
use lastword_stream::kafka::{Brokers, Message};

/// The records above the cutoff, and whether they are all that the stream has had. `layout` is the table's, or that of
/// its static columns. This blocks.
pub fn changes_since(
    config: &Config,
    table: &Table,
    layout: &Arc<Layout>,
    topics: Vec<(&str, AddedColumns)>,
    cut: Version,
    limits: &SortLimits,
) -> Result<(Sorted<Entry>, bool)> {
    let dated = table.mode.uses_dates();
    let changes = Sorter::new(layout.clone(), limits, 1)?;
    if topics.is_empty() {
        return Ok((changes.finish()?, false));
    }

    // A record's date may lie ahead of its message's timestamp.
    let margin = if dated { table.settings.max_future.as_micros() as i64 } else { 0 };
    let brokers = Brokers::connect(config.kafka()?)?;
    let mut sort_buffer = changes.sort_buffer();
    let mut keep = |decoder: &mut Decoder, message: Message| {
        let DecodedMessage { decoded, change, old_row, .. } = decoder.decode(&message, now())?;
        // A date in a coarse unit, such as a day, counts as the end of that unit, as it does in the consumer.
        let version = change.map_or(Version::UNDATED, |change| change.above);
        let record = if let Decoded::Record(record) = decoded { Some(record) } else { None };
        let records = match layout.part {
            Part::Statics => [record.and_then(|record| record.statics).map(|statics| *statics), None],
            _ => [record, old_row],
        };
        for record in records.into_iter().flatten().filter(|_| !dated || version > cut) {
            let (token, record) = (token(layout, &record.cells), Record { version, ..record });
            sort_buffer.push(&Entry { token, place: Place::default(), kind: RowKind::Row, record })?;
        }
        Ok(())
    };
    let mut complete = true;
    for (topic, added) in topics {
        let mut decoder = Decoder::of(table, &brokers, added)?;
        if !brokers.read_since(topic, cut.next().micros() - margin, |message| keep(&mut decoder, message))? {
            tracing::warn!(
                "topic `{topic}` may no longer reach back to the export time; a row deleted since may count as missing"
            );
            complete = false;
        }
    }
    drop(sort_buffer);
    Ok((changes.finish()?, complete))
}

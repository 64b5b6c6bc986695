//! What a table's topic has said since a cut.

use crate::config::Config;
use crate::decode::{Decoded, Decoder, Ranking};
use crate::error::Result;
use crate::kafka::{Brokers, Message};
use crate::model::{Version, now};
use crate::stage::{Entry, Place, ROW, Room, Sorted, Sorter};
use crate::store::token;
use crate::table::Table;

/// The records above the cut, and whether they are all that the stream has had. This blocks.
pub fn changes_since(config: &Config, table: &Table, cut: Version, room: &Room) -> Result<(Sorted, bool)> {
    let (layout, dated) = (&table.layout, table.needs.dates);
    let changes = Sorter::new(layout.clone(), room, 1)?;
    let Some(stream) = &table.settings.stream else { return Ok((changes.finish()?, false)) };

    // A record's date may lie ahead of its message's timestamp.
    let margin = if dated { table.settings.max_future.as_micros() as i64 } else { 0 };
    let mut decoder = Decoder::of(table, Ranking::None)?;
    let mut filler = changes.filler();
    let keep = |message: Message| match decoder.decode(&message, now())? {
        Decoded::Record(record) if !dated || record.version > cut => {
            filler.push(&Entry { token: token(layout, &record.cells), place: Place::default(), tag: ROW, record })
        }
        _ => Ok(()),
    };
    let complete = Brokers::connect(config.kafka()?)?.read_since(&stream.topic, cut + 1 - margin, keep)?;
    if !complete {
        tracing::warn!(
            "topic `{}` may no longer reach back to TIME; a row deleted since may count as missing",
            stream.topic
        );
    }
    drop(filler);
    Ok((changes.finish()?, complete))
}

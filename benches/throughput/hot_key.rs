//! The consumer with many changes of one key, beside as many keys, under the strategies that keep a key's order.

use crate::bench::{Bench, table_with};
use crate::check::{self, Version};
use crate::loads::lastword;
use crate::targets::{EVENTUAL_KEYS, EVENTUAL_ONE_KEY, LWT_KEYS, LWT_ONE_KEY, PAUSE_KEYS, PAUSE_ONE_KEY};
use testkit::rows::Row;
use testkit::{Message, Table};

const CHANGES: i32 = 20_000;

pub fn consumers(bench: &Bench) {
    let subjects = [
        ("eventual", EVENTUAL_KEYS, EVENTUAL_ONE_KEY),
        ("pause", PAUSE_KEYS, PAUSE_ONE_KEY),
        ("lwt", LWT_KEYS, LWT_ONE_KEY),
    ];
    for (strategy, many_keys, one_key) in subjects {
        check::rows(&consume(bench, many_keys, strategy, Row::new), CHANGES, Row::new, Version::Any);
        check::rows(&consume(bench, one_key, strategy, change), 1, |_| change(CHANGES - 1), Version::Any);
    }
}

fn change(number: i32) -> Row {
    Row { id: 0, ..Row::new(number) }
}

/// All messages are on one partition, as those of one key must be.
fn consume(bench: &Bench, subject: &str, strategy: &str, make: fn(i32) -> Row) -> Table {
    let own_columns = if strategy == "lwt" { ", version bigint, deleted boolean" } else { "" };
    let t = table_with(own_columns, &format!("strategy = '{strategy}'"));
    t.topic.send((0..CHANGES).map(make).map(|row| Message::new(row.json()).key(row.id.to_string())));
    bench.ledger.add_cost(subject, CHANGES, &lastword(&t, "stream-consumer", &["--until-caught-up"], CHANGES));
    t
}

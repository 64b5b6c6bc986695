//! Seeded histories with no server: the real ordering code between a model of Kafka and a model of Cassandra.
//!
//! A [`log`] grows, is compacted and loses its start. A [`consumer`] reads it, is killed, replaced and sent back, and
//! its writes land late and in any order in a [`table`]. The judge knows nothing of versions: it applies the messages
//! one after another, and the table must end the same. In [`nights`] a [`loader`] writes that table too, and
//! in [`restates`] wrong settings are undone.

mod consumer;
mod loader;
mod log;
mod nights;
mod old_rule;
mod restates;
mod statics;
mod table;

use std::collections::BTreeMap;

use rand::prelude::*;

use self::consumer::{Consumer, Rule};
use self::log::{Kind, Log, Message};
use self::table::Row;

const LOGS: u64 = 20_000;

/// The rows that some messages add up to, by key.
fn judge<'a>(kind: Kind, messages: impl Iterator<Item = &'a Message>) -> BTreeMap<u64, Row> {
    let mut messages: Vec<&Message> = messages.collect();
    messages.sort_by_key(|message| (if kind == Kind::ChangeLog { 0 } else { message.tick }, message.offset));
    let mut rows: BTreeMap<u64, Row> = BTreeMap::new();
    for message in messages {
        match message.row {
            None => {
                rows.remove(&message.key);
            }
            Some(cells) => {
                let row = rows.entry(message.key).or_default();
                row.iter_mut().zip(cells).for_each(|(cell, new)| *cell = new.or(*cell));
            }
        }
    }
    rows
}

/// Plays one history, and says what is wrong with its end.
fn play(seed: u64, rule: Rule) -> Result<(), String> {
    let random = &mut StdRng::seed_from_u64(seed);
    let mut log = Log::random(random);
    let upgrades =
        rule == Rule::Present && log.is_lasting() && log.kind != Kind::LateAndDense && random.random_ratio(1, 3);
    let mut consumer = Consumer::new(&log, if upgrades { Rule::Released } else { rule });
    if upgrades {
        log.publish(random);
        consumer.work(&log, random);
        consumer.upgrade(&log);
    }
    while log.has_more() {
        match random.random_range(0..12) {
            0..=2 => log.publish(random),
            3..=6 => consumer.work(&log, random),
            7 => consumer.kill(),
            8 => consumer.go_back(&log, random),
            9 => consumer.replay_letters(),
            _ => log.clean(consumer.committed(), random),
        }
    }
    consumer.catch_up(&log, random);

    let expected = judge(log.kind, log.published().filter(|message| consumer.counts(message)));
    let excused = consumer.lost_keys();
    let [found, expected] = [consumer.table.rows(), expected].map(|mut rows| {
        rows.retain(|key, _| !excused.contains(key));
        rows
    });
    if found != expected {
        return Err(format!("seed {seed}: the table has {found:?}, not {expected:?}, after {log:?}"));
    }
    if rule == Rule::Present && log.is_lasting() && !upgrades && !consumer.has_repeated_its_versions() {
        return Err(format!("seed {seed}: a message was written at two versions, in {log:?}"));
    }
    if log.kind == Kind::Late && !consumer.has_kept_to_the_ticks(&log) {
        return Err(format!("seed {seed}: a version has left its tick, in {log:?}"));
    }
    Ok(())
}

/// Plays the seeds below `count` on all cores, and returns what went wrong in the order of the seeds.
fn failures(count: u64, play: impl Fn(u64) -> Result<(), String> + Sync) -> Vec<String> {
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
    let share = count.div_ceil(threads);
    let play_share = |thread: u64| -> Vec<String> {
        let seeds = thread * share..count.min((thread + 1) * share);
        seeds.filter_map(|seed| play(seed).err()).collect()
    };
    std::thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|thread| scope.spawn(move || play_share(thread))).collect();
        running.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn every_history_ends_as_its_messages_add_up() {
    let wrong = failures(LOGS, |seed| play(seed, Rule::Present));
    assert!(
        wrong.is_empty(),
        "{} logs end wrong; the shortest is {:?}",
        wrong.len(),
        wrong.iter().min_by_key(|it| it.len())
    );
}

#[test]
fn the_judge_fails_the_rule_of_release_0_1_0() {
    let wrong = (0..LOGS / 10).filter(|seed| play(*seed, Rule::Released).is_err()).count();
    println!("{wrong} of {} logs end wrong", LOGS / 10);
    assert!(wrong as u64 > LOGS / 100, "only {wrong} logs end wrong");
}

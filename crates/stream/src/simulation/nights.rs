//! Histories in which loads come between the consumer's steps, the stream loses changes, and deletes are forgotten.

use rand::prelude::*;

use super::consumer::{Consumer, Rule};
use super::loader::{File, LoadKind, Loader};
use super::log::{Kind, Log};
use super::{LOGS, failures, judge};
use lastword_core::model::Version;

/// The ticks of a [`Kind::Late`] log, in milliseconds, and a few on either side.
pub const TICKS: std::ops::Range<i64> = 9..18;

pub fn end_of_tick(tick: i64) -> Version {
    Version::from_micros(tick * 1000 + 999)
}

/// An export of the source at the time `as_of`. It may have changes that the topic does not have yet.
pub fn export(log: &Log, as_of: Version) -> File {
    let changes = || log.all().filter(move |message| message.tick <= as_of.micros());
    let date = |key| changes().filter(|message| message.key == key).map(|message| message.tick).max();
    judge(log.kind, changes())
        .into_iter()
        .filter_map(|(key, row)| Some((key, (Version::from_micros(date(key)?), row))))
        .collect()
}

/// The same dates with other values, as a wrong setting gives.
fn garbled(mut file: File, random: &mut StdRng) -> File {
    for cell in file.values_mut().flat_map(|(_, row)| row) {
        if random.random() {
            *cell = random.random::<bool>().then(|| random.random());
        }
    }
    file
}

/// An export of any moment, loaded plainly or as a snapshot.
fn load_any(log: &Log, loader: &mut Loader, consumer: &mut Consumer, random: &mut StdRng) -> bool {
    let as_of = end_of_tick(random.random_range(TICKS.start..TICKS.end - 2));
    loader.load(
        &mut consumer.table,
        &export(log, as_of),
        if random.random() { LoadKind::Plain } else { LoadKind::Snapshot(as_of) },
    )
}

/// Draws logs until one has late messages and keeps them all.
fn lasting_late_log(random: &mut StdRng) -> Log {
    loop {
        let log = Log::random(random);
        if log.is_lasting() && log.kind == Kind::Late {
            return log;
        }
    }
}

/// Plays one history, and says what is wrong with it.
fn play(seed: u64, is_blind: bool) -> Result<(), String> {
    let random = &mut StdRng::seed_from_u64(seed);
    let mut log = lasting_late_log(random);
    let (mut consumer, mut loader) = (Consumer::new(&log, Rule::Present), Loader::new(is_blind));
    let (last_night, next_night) = (end_of_tick(TICKS.end - 2), end_of_tick(TICKS.end - 1));
    let (whole, truth) = (export(&log, last_night), judge(log.kind, log.all()));
    let expect = |consumer: &Consumer, log: &Log, after: &str| match consumer.table.rows() {
        found if found == truth => Ok(()),
        found => Err(format!("seed {seed}: after {after} the table has {found:?}, not {truth:?}, in {log:?}")),
    };

    let (loses_changes, is_corrected) = (random.random_ratio(1, 3), random.random_ratio(1, 3));
    let mut is_clean = true;
    if is_corrected {
        loader.load(&mut consumer.table, &garbled(whole.clone(), random), LoadKind::Plain);
        is_clean = loader.load(&mut consumer.table, &whole, LoadKind::Plain);
    }
    while log.has_more() {
        match random.random_range(0..10) {
            0..=2 => log.publish(random),
            3..=6 => consumer.work(&log, random),
            7 => consumer.kill(),
            _ if load_any(&log, &mut loader, &mut consumer, random) || is_corrected => {}
            // Only a deleted key of an old plain file, which a sweep has passed, may need the user's word.
            _ if loader.has_swept() => {}
            _ => return Err(format!("seed {seed}: a true export is a conflict, in {log:?}")),
        }
    }
    if loses_changes {
        consumer.catch_up_losing_letters(&log, random);
    } else {
        consumer.catch_up(&log, random);
        if is_clean {
            expect(&consumer, &log, "the stream has caught up")?;
        }
    }

    let is_settled = loader.load(&mut consumer.table, &whole, LoadKind::Snapshot(last_night))
        || (is_corrected && loader.load(&mut consumer.table, &whole, LoadKind::Restate(next_night)));
    if !is_settled {
        return Err(format!("seed {seed}: the last snapshot is a conflict, in {log:?}"));
    }
    expect(&consumer, &log, "the last snapshot")?;

    loader.forget_deletes(&mut consumer.table);
    for _ in 0..3 {
        load_any(&log, &mut loader, &mut consumer, random);
    }
    expect(&consumer, &log, "old files")
}

/// The same without a sweep, so that only the notes of deletes can keep old rows out.
fn play_forgotten_deletes(seed: u64, is_blind: bool) -> Result<(), String> {
    let random = &mut StdRng::seed_from_u64(seed);
    let mut log = lasting_late_log(random);
    let (mut consumer, mut loader) = (Consumer::new(&log, Rule::Present), Loader::new(is_blind));
    while log.has_more() {
        log.publish(random);
    }
    consumer.catch_up(&log, random);
    let before = consumer.table.rows();
    loader.forget_deletes(&mut consumer.table);
    load_any(&log, &mut loader, &mut consumer, random);
    match consumer.table.rows() {
        found if found == before => Ok(()),
        found => Err(format!("seed {seed}: an old file has made {found:?} of {before:?}, in {log:?}")),
    }
}

fn wrong(logs: u64, is_blind: bool) -> [Vec<String>; 2] {
    [play, play_forgotten_deletes].map(|play| failures(logs, |seed| play(seed, is_blind)))
}

#[test]
fn loads_and_sweeps_leave_the_table_right() {
    let wrong = wrong(LOGS / 4, false).concat();
    let shortest = wrong.iter().min_by_key(|fault| fault.len());
    assert!(wrong.is_empty(), "{} histories end wrong; the shortest is {shortest:?}", wrong.len());
}

#[test]
fn the_judge_fails_a_loader_that_writes_plain_files_unread() {
    let counts = wrong(LOGS / 40, true).map(|faults| faults.len() as u64);
    println!("{counts:?} of {} histories each end wrong", LOGS / 40);
    assert!(counts.iter().all(|count| *count > LOGS / 1000), "only {counts:?} histories end wrong");
}

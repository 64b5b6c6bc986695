//! The wording that `lastword status` and the status page share.

use chrono::{DateTime, SecondsFormat, Utc};
use indicatif::HumanCount;
use itertools::Itertools;
use lastword_cassandra::table::history::LoadRecord;
use lastword_cassandra::table::verdict::Verdict;
use lastword_stream::dead_letters::DeadLetterCount;

use super::{Health, PauseStatus, StatusReport, StreamStatus, TableStatus};

/// The verdict on all the tables.
pub fn headline(report: &StatusReport) -> String {
    let count = |health| report.tables.iter().filter(|table| table.health == health).count();
    let (tables, warned) = (counted(report.tables.len() as u64, "table"), count(Health::Warning));
    match report.health {
        Health::Ok => format!("All is well with {tables}"),
        Health::Warning => format!("Warnings for {warned} of {tables}"),
        Health::Trouble if warned == 0 => format!("Trouble in {} of {tables}", count(Health::Trouble)),
        Health::Trouble => format!("Trouble in {} of {tables}, and warnings for {warned}", count(Health::Trouble)),
    }
}

/// A table in one line: its worst finding, or else how its writers are doing.
pub fn summary(table: &TableStatus) -> String {
    match &table.findings[..] {
        [] => {}
        [only] => return only.message.clone(),
        [worst, others @ ..] => return format!("{} (and {} more)", worst.message, others.len()),
    }
    let parts = [
        table.follows.as_ref().map(|leader| format!("follows {leader}")),
        table.stream.as_ref().map(|stream| format!("lag {}", lag(stream))),
        table.pause.as_ref().map(|_| "paused by a load".into()),
        table.loads.first().map(|load| format!("load {} at {}", load.state.label(), time(load.seen))),
        table.verify.as_ref().map(|verdict| format!("verified at {}", time(verdict.ended))),
    ];
    let summary = parts.into_iter().flatten().join(", ");
    if summary.is_empty() { "no stream, and no load on record".into() } else { summary }
}

/// The facts about a table, other than its loads, each with a label.
pub fn facts(table: &TableStatus) -> Vec<(&'static str, String)> {
    let mut facts = vec![match &table.follows {
        Some(leader) => ("follows", leader.clone()),
        None => ("strategy", table.strategy.into()),
    }];
    if let Some(stream) = &table.stream {
        facts.push(("consumer", consumer(stream).into()));
        facts.push(("lag", format!("{} in topic {}", lag(stream), stream.topic)));
    }
    facts.extend(table.dead_letters.as_ref().map(|letters| ("dead letters", dead_letters(letters))));
    facts.extend(table.pause.as_ref().map(|lease| ("pause", pause(lease))));
    match &table.verify {
        Some(verdict) => {
            let (outcome, time) = (verdict.outcome.name(), time(verdict.ended));
            facts.push(("verify", format!("{outcome} at {time}: {}", verdict_details(verdict))));
        }
        None if table.faults.is_empty() => facts.push(("verify", "none on record".into())),
        None => {}
    }
    facts
}

fn consumer(stream: &StreamStatus) -> &'static str {
    match &stream.unread {
        None => "unknown",
        Some(unread) if unread.is_empty() => "running",
        Some(_) => "not running",
    }
}

fn lag(stream: &StreamStatus) -> String {
    stream.lag.map_or_else(|| "unknown".into(), |lag| HumanCount(lag.unsigned_abs()).to_string())
}

pub fn dead_letters(letters: &DeadLetterCount) -> String {
    let (count, what) = letters.waiting.map_or((letters.held, "held"), |waiting| (waiting, "waiting"));
    format!("{} {what} in topic {}", HumanCount(count), letters.topic)
}

fn pause(pause: &PauseStatus) -> String {
    let [as_of, expires] = [pause.as_of, pause.expires].map(|at| at.map_or_else(|| "an unknown time".into(), time));
    format!("load {}, as of {as_of}, holds the stream; its lease runs until {expires}", pause.load)
}

/// Its counts or its error, and what it was about.
pub fn verdict_details(verdict: &Verdict) -> String {
    let counts = verdict.counts.iter().filter(|(_, count)| **count > 0);
    let counts = counts.map(|(name, count)| format!("{} {name}", HumanCount(*count)));
    let about = [
        verdict.as_of.map(|as_of| format!("as of {}", time(as_of))),
        (verdict.shard != "0/1").then(|| format!("shard {}", verdict.shard)),
    ];
    let details = verdict.error.iter().cloned().chain(counts).chain(about.into_iter().flatten()).join(", ");
    if details.is_empty() { "no rows".into() } else { details }
}

/// Such as "2 read, 2 written".
pub fn rows(load: &LoadRecord) -> String {
    let counts = load.counts.iter().filter_map(|(name, count)| Some((name, (*count)?)));
    let counts = counts.filter(|(name, count)| *count > 0 || *name == "read");
    counts.map(|(name, count)| format!("{} {name}", HumanCount(count))).join(", ")
}

/// Such as "night.csv (shard 0/12)".
pub fn input(load: &LoadRecord) -> String {
    let paths = load.paths.join(" ");
    if load.shard == "0/1" { paths } else { format!("{paths} (shard {})", load.shard) }
}

pub fn time(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// Such as "1 table" or "1,200 tables".
pub fn counted(count: u64, thing: &str) -> String {
    format!("{} {thing}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

//! Decides what is wrong with a table, and how badly. No I/O.

use std::cmp::Reverse;

use chrono::DateTime;
use itertools::Itertools;
use lastword_cassandra::table::verdict::VerdictOutcome;
use lastword_stream::backlog::OVERDUE_AFTER;
use serde::Serialize;

use super::TableStatus;
use super::loads::{LoadState, LoadStatus};
use super::words::{self, counted};

/// How a table stands, from the best to the worst.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    #[default]
    Ok,
    /// Somebody should look, but it may be as intended.
    Warning,
    /// The table is wrong, is not being kept right, or cannot be seen.
    Trouble,
}

/// One thing that is wrong with a table.
#[derive(Serialize)]
pub struct Finding {
    pub health: Health,
    /// The kind of finding, for programs.
    pub code: &'static str,
    pub message: String,
}

fn trouble(code: &'static str, message: String) -> Finding {
    Finding { health: Health::Trouble, code, message }
}

fn warning(code: &'static str, message: String) -> Finding {
    Finding { health: Health::Warning, code, message }
}

/// All that is wrong with a table, worst first.
pub fn of(table: &TableStatus) -> Vec<Finding> {
    let mut findings = Vec::from_iter(table.faults.iter().map(|fault| trouble("fault", fault.to_string())));
    findings.extend(of_stream(table));
    findings.extend(of_loads(table));
    findings.extend(of_import(table));
    findings.extend(of_followers(table));
    findings.extend(of_verify(table));
    findings.extend(of_dead_letters(table));
    if table.is_unwritten && findings.is_empty() {
        findings.push(warning("unwritten", "Nothing has been loaded or streamed into the table yet.".into()));
    }
    findings.sort_by_key(|finding| Reverse(finding.health));
    findings
}

fn of_stream(table: &TableStatus) -> Option<Finding> {
    let stream = table.stream.as_ref()?;
    let (unread, lag, overdue) = (stream.unread.as_ref()?, stream.lag?.unsigned_abs(), stream.overdue?.unsigned_abs());
    if !unread.is_empty() {
        let (topics, waiting) = (unread.join(", "), counted(lag, "message"));
        return Some(trouble("no-consumer", format!("No consumer is running for {topics}, with {waiting} waiting.")));
    }
    // A load that holds the stream is meant to keep messages waiting.
    (overdue > 0 && table.pause.is_none()).then(|| {
        let (messages, minutes) = (counted(overdue, "message"), OVERDUE_AFTER.as_secs() / 60);
        let message = format!(
            "The consumer is stalled or behind: it has yet to store {messages} from over {minutes} minutes ago. Its \
             /readyz or its log says why."
        );
        trouble("behind", message)
    })
}

/// One finding for each state that standing loads are in, so that many shards with one problem take one line.
fn of_loads(table: &TableStatus) -> Vec<Finding> {
    let standing = || table.loads.iter().filter(|load| load.stands);
    let mut findings = Vec::new();
    for newest in standing().unique_by(|load| load.state) {
        let Some((code, fate)) = fate_of(newest) else { continue };
        let others = match standing().filter(|load| load.state == newest.state).count() as u64 - 1 {
            0 => String::new(),
            others => format!(", like {},", counted(others, "other")),
        };
        let message = format!("The load of {}{others} {fate}", words::input(&newest.record));
        findings.push(Finding { health: newest.state.health(), code, message });
    }
    if table.lacks_shards {
        findings.push(warning("shards-missing", "Some shards of the latest load have not begun.".into()));
    }
    findings
}

fn fate_of(load: &LoadStatus) -> Option<(&'static str, String)> {
    let (time, error) = (words::time(load.seen), load.record.error.as_deref().unwrap_or("no cause is on record"));
    Some(match load.state {
        LoadState::Running | LoadState::Done => return None,
        LoadState::Empty => ("load-empty", format!("had no rows, at {time}.")),
        LoadState::Rejected => {
            ("load-rejected", format!("rejected every row, at {time}. `lastword rejects list KS.T` shows why."))
        }
        LoadState::Partial => {
            let rows = counted(load.record.count("rejected"), "row");
            ("load-partial", format!("rejected {rows}, at {time}. `lastword rejects list KS.T` shows why."))
        }
        LoadState::Conflicts => ("load-conflicts", format!("left conflicts, at {time}. Its log names the remedy.")),
        LoadState::Refused => ("load-refused", format!("was refused at {time}: {error}")),
        LoadState::Failed => ("load-failed", format!("failed at {time}: {error}")),
        LoadState::Killed => (
            "load-killed",
            format!("was killed, or is frozen or cannot reach Cassandra: it was last seen at {time}. Run it again."),
        ),
    })
}

fn of_import(table: &TableStatus) -> Option<Finding> {
    let note = table.pending_import.as_ref()?;
    let [written, deadline] = [note.written, note.deadline]
        .map(|time| words::time(DateTime::from_timestamp_micros(time).unwrap_or_default()));
    Some(if note.is_overdue() {
        let message =
            format!("The SSTables of {written} were not imported by {deadline}. Delete them, and load again.");
        trouble("import-overdue", message)
    } else {
        let message = format!(
            "The table lacks the SSTables of {written}. Import them by {deadline}. If that is done, or never will be, \
             give the next load --discard-sstables."
        );
        trouble("import-pending", message)
    })
}

fn of_followers(table: &TableStatus) -> Option<Finding> {
    let (who, leader) = match &table.follows {
        Some(leader) => ("It may be ahead of its leader", leader),
        None => ("Its followers may be ahead of it", &table.table),
    };
    let message = format!("{who}, as a load did not end well, until the next load or `lastword rebuild {leader}`.");
    table.has_followers_ahead.then(|| trouble("followers-ahead", message))
}

fn of_verify(table: &TableStatus) -> Option<Finding> {
    let verdict = table.verify.as_ref()?;
    let (time, details) = (words::time(verdict.ended), words::verdict_details(verdict));
    match verdict.outcome {
        VerdictOutcome::Right => None,
        VerdictOutcome::Failed => {
            Some(trouble("verify-failed", format!("Verify could not finish at {time}: {details}")))
        }
        VerdictOutcome::Wrong => {
            Some(trouble("verify-wrong", format!("Verify did not find the table right at {time}: {details}.")))
        }
    }
}

fn of_dead_letters(table: &TableStatus) -> Option<Finding> {
    let letters = table.dead_letters.as_ref()?;
    let message = format!("Dead letters: {}. `lastword rejects list KS.T` shows why.", words::dead_letters(letters));
    (letters.waiting.unwrap_or(letters.held) > 0).then(|| warning("dead-letters", message))
}

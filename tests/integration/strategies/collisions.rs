//! Runs each script in `collisions/` under every strategy.
//!
//! A line is a step and its result. An indented line gives the result under the strategies that it names.
//!
//! ```text
//! stream 1=new@02:05 -> 1=new
//! load 1=old@01:00 --as-of 02:00 -> 1=new
//!     pause eventual -> 1=old
//! ```
//!
//! A record is `ID=A/B@DATE`, for a table of the columns `a` and `b`; `ID=A@DATE` has a null in `b`,
//! and `ID=-@DATE` is a delete.
//!
//! | Step | Does | Result |
//! |---|---|---|
//! | `stream RECORD...` | sends the records, and runs the consumer until it has caught up | the rows that a CQL reader sees |
//! | `replay` | consumes the topic again | the same |
//! | `load RECORD... FLAG...` | runs the loader | the same, or its exit code |
//! | `verify RECORD... FLAG...` | runs `lastword verify` | its exit code, and the counts that are not 0 |
//! | `get ID` | runs `lastword get` | the row |

use itertools::Itertools;

use super::{at, message, save};
use testkit::*;

/// Each step with its line number and its result under `strategy`.
fn steps<'a>(script: &'a str, strategy: &str) -> Vec<(usize, &'a str, &'a str)> {
    let mut steps = Vec::new();
    for (number, line) in (1..).zip(script.lines()).filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
        let (left, result) = line.split_once(" -> ").unwrap_or_else(|| panic!("no result in: {line}"));
        if !line.starts_with(' ') {
            steps.push((number, left, result));
            continue;
        }
        assert!(left.split_whitespace().all(|name| STRATEGIES.contains(&name)), "no such strategy in: {line}");
        if left.split_whitespace().contains(strategy) {
            steps.last_mut().expect("a step").2 = result;
        }
    }
    steps
}

fn record(word: &str) -> Value {
    let (id, content, time) = word.split(['=', '@']).collect_tuple().unwrap_or_else(|| panic!("not a record: {word}"));
    let (id, mut cells) = (id.parse::<i32>().unwrap(), content.split('/'));
    match content {
        "-" => json!({"id": id, "op": "D", "at": at(time)}),
        _ => json!({"id": id, "a": cells.next(), "b": cells.next(), "at": at(time)}),
    }
}

fn show(rows: &[Value]) -> String {
    let show = |row: &Value| format!("{}={}", row["id"], ["a", "b"].iter().filter_map(|c| row[c].as_str()).join("/"));
    if rows.is_empty() { "nothing".into() } else { rows.iter().map(show).join(" ") }
}

fn run(t: &Table, step: &str) -> String {
    let (verb, rest) = step.split_once(' ').unwrap_or((step, ""));
    let (words, flags) = rest.split_at(rest.find("--").unwrap_or(rest.len()));
    let records = || words.split_whitespace().map(record).collect_vec();
    let flags = flags.split_whitespace().map(|flag| if flag.contains(':') { at(flag) } else { flag.into() });
    let flags = flags.collect_vec();
    let with_file = |program: Program| {
        program.args(&[save(t, &records())]).args(&flags.iter().map(String::as_str).collect_vec()).run()
    };
    let written = match verb {
        "stream" => {
            t.topic.send(records().iter().map(message));
            t.consume()
        }
        "replay" => t.replay(),
        "load" => with_file(t.loader()),
        "verify" => {
            let outcome = with_file(t.sandbox.program("lastword").args(&["verify", &t.name, "--json"]));
            let found = outcome.json();
            let counts = ["equal", "newer", "different", "missing", "extra"].map(|name| (name, found[name].as_u64()));
            let counts =
                counts.iter().filter_map(|(name, count)| Some(format!("{name}={}", count.filter(|n| *n > 0)?)));
            return format!("exit {} {}", outcome.code.unwrap(), counts.format(" "));
        }
        "get" => return show(Some(t.get(&[&format!("id={words}")])).filter(|row| !row.is_null()).as_slice()),
        _ => panic!("no such step: {step}"),
    };
    match written.code {
        Some(code @ (2 | 3)) => format!("exit {code}"),
        _ => {
            written.ok().counts(json!({"rejected": 0}));
            show(&t.seen())
        }
    }
}

fn play_all(strategy: &str) {
    let pattern = root().join("tests/integration/strategies/collisions/*.txt");
    let paths = glob::glob(pattern.to_str().unwrap()).unwrap().map(Result::unwrap).collect_vec();
    assert!(!paths.is_empty());
    let mut wrong = Vec::new();
    for path in paths {
        let (t, script) = (Table::under(strategy, "a text, b text"), std::fs::read_to_string(&path).unwrap());
        for (line, step, expected) in steps(&script, strategy) {
            let found = run(&t, step);
            if found != expected {
                wrong.push(format!("{}:{line}: {step}\n  expected {expected}\n     found {found}", path.display()));
                break;
            }
        }
    }
    assert!(wrong.is_empty(), "under {strategy}:\n{}", wrong.join("\n"));
}

for_each_strategy!(play_all);

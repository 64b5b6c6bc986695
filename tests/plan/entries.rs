//! Entries: schedules, deadlines, and their own retries and hooks.

use chrono::{TimeDelta, Timelike, Utc};

use crate::site::Site;
use testkit::*;

#[test]
fn an_entry_has_its_selection_and_the_command_line_replaces_it() {
    let site = Site::traced(
        "modules: [{module: a}, {module: b, depends-on-data: a}, {module: c}]\nentries: {e: {select: +b}}",
    );
    assert_eq!((site.dry_run(&["e"]), site.dry_run(&["e", "-s", "c"])), ("a b".into(), "c".into()));
    site.touch("b.broken").plan(&["run", "e"]).exits(1);
    site.plan(&["run", "-s", "c"]).ok();
    assert_eq!(site.dry_run(&["e", "-s", "state:failed"]), "b");
    site.plan(&["status", "e"]).exits(1).prints(&["run 1 of e for ", "failed"]);
}

#[test]
fn the_date_is_that_of_the_latest_tick_in_the_entrys_zone() {
    for (zone, hours) in [("Pacific/Kiritimati", 14), ("Pacific/Pago_Pago", -11)] {
        // The day of a tick that lies 22 hours back is mostly not today.
        let tick = Utc::now() + TimeDelta::hours(hours - 22);
        let entry = format!("{{cron: '{} {} * * *', timezone: {zone}}}", tick.minute(), tick.hour());
        let site = Site::new(&format!(
            "modules: [{{module: m, run: 'echo {{{{ run.date }}}} >> trace'}}]\nentries: {{e: {entry}}}"
        ));
        site.plan(&["run", "e"]).ok();
        site.plan(&["run", "--due"]).ok();
        assert_eq!(site.trace(), format!("{0} {0}", tick.date_naive()));
    }
}

#[test]
fn due_starts_the_latest_missed_tick_once_and_never_overlaps_itself() {
    let site = Site::new(
        "
        modules: [{module: m, run: 'echo {{ run.entry }} >> trace; ./await go; test {{ run.entry }} = a'}]
        entries: {a: {cron: '0 0 29 2 *'}, b: {cron: '0 0 29 2 *'}, by-hand: {}}",
    );
    assert_eq!(site.dry_run(&["--due"]), "m m");
    let first = site.program(&["run", "--due"]).spawn();
    eventually("both entries run", || site.read("trace").lines().count() == 2);
    site.plan(&["run", "--due"]).ok();
    site.plan(&["run", "a"]).exits(3).says(&["entry `a` is under way"]);
    site.plan(&["resume", "a"]).exits(3).says(&["under way"]);
    site.touch("go");
    first.wait().exits(1).says(&["a: done", "b: failed"]);
    assert_eq!(site.trace().len(), 3);
    site.plan(&["run", "--due"]).ok();
    assert_eq!(site.trace(), "");

    // As if the last run had been for a tick long ago.
    let journal = ".lastword-plan/runs/1/journal.jsonl";
    let text = site.read(journal);
    let (start, rest) = text.split_once("\"tick\":\"").unwrap();
    site.file(journal, &format!("{start}\"tick\":\"2000{}", &rest[4..]));
    for trace in ["a", ""] {
        site.plan(&["run", "--due"]).ok();
        assert_eq!(site.trace(), trace);
    }
}

#[test]
fn a_missed_deadline_alerts_once_and_does_not_kill() {
    let site = Site::new(&format!(
        "modules: [{{module: m, run: ./await alerted && test -e go}}]
entries: {{e: {{deadline: '{}', on-failure: 'echo {{{{ reason }}}} >> trace; touch alerted'}}, far: {{deadline: '2999-01-01T00:00:00Z'}}}}",
        from_now(2)
    ));
    site.plan(&["run", "e", "--json"]).exits(1).says(&["missed its deadline"]).reports(json!({"late": true}));
    let trace = site.trace();
    assert!(trace.starts_with("the run has missed its deadline of ") && trace.ends_with(" m failed"), "{trace}");
    site.touch("go").plan(&["resume"]).ok().prints(&["done", "it has missed its deadline"]);
    assert_eq!(site.trace(), "");
    site.plan(&["run", "far", "--json"]).ok().reports(json!({"late": false}));
}

#[test]
fn an_entry_retries_what_is_left_and_then_fires_its_hooks() {
    let site = Site::traced(
        "
        modules: [{module: a}, {module: b, depends-on-data: a}, {module: slow, run: sleep 600}]
        entries:
          e: {select: +b, retries: 2, retry-delay: 10ms, on-failure: 'echo {{ module }}: {{ reason }} >> trace', finally: echo finally >> trace}
          hurried: {select: slow, timeout: 200ms, on-failure: 'echo {{ reason }} >> trace'}
          untidy: {select: a, finally: exit 1}",
    );
    site.touch("b.broken").plan(&["run", "e"]).exits(1);
    assert_eq!(site.trace(), "a b b b e: b failed finally");
    site.remove("b.broken").plan(&["run", "e"]).ok();
    assert_eq!(site.trace(), "a b finally");
    site.plan(&["run", "hurried"]).exits(1);
    assert_eq!(site.trace(), "the run timed out after 200ms");
    site.plan(&["run", "untidy"]).exits(1).prints(&["`finally` failed"]);
}

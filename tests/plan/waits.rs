//! `wait` and `until`.

use crate::site::Site;
use testkit::*;

#[test]
fn a_wait_takes_no_slot() {
    let site = Site::traced(
        "
        modules:
          - {module: a, wait: {file: ['in/{{ run.date }}/DONE', 'in/*.csv'], every: 20ms, settle: 0s}}
          - {module: b, wait: {probe: 'test -e ready || exit 75', every: 20ms}}
          - {module: c, depends-on-data: [a, b]}
          - {module: z}",
    );
    let run = site.program(&["run", "--date", "2024-03-01"]).spawn();
    site.sees("z", "done", "");
    site.sees("a", "waiting", "for the file in/2024-03-01/DONE");
    site.sees("b", "waiting", "for its probe");
    site.sees("c", "waiting", "for a, b");
    site.touch("in/2024-03-01/DONE").sees("a", "waiting", "in/*.csv");
    site.touch("in/x.csv").sees("c", "waiting", "for b");
    site.touch("ready");
    run.wait().ok();
    assert_eq!(site.trace(), "z a b c");
}

#[test]
fn a_wait_lets_a_growing_file_settle() {
    for awaited in ["in/a.csv", "in/*.csv", "in"] {
        let site =
            Site::traced(&format!("modules: [{{module: m, wait: {{file: '{awaited}', every: 20ms, settle: 1h}}}}]"));
        site.file("in/a.csv", "id\n");
        let run = site.program(&["run"]).spawn();
        site.sees("m", "waiting", "to stop changing");
        for path in ["in", "in/a.csv"] {
            let long_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(7200);
            std::fs::File::open(site.path(path)).unwrap().set_modified(long_ago).unwrap();
        }
        run.wait().ok();
        assert_eq!(site.trace(), "m");
    }
}

#[test]
fn a_time_of_day_is_one_of_the_runs_night() {
    let site = Site::new(
        "
        vars: {at: '04:00'}
        modules: [{module: m, wait: {at: '{{ at }}'}, run: date +%s > ran}]
        entries: {paris: {cron: '0 22 * * *', timezone: Europe/Paris}}",
    );
    site.plan(&["run", "paris", "--date", "2024-03-01"]).ok();
    let future = site.program(&["run", "paris", "--date", "2090-03-01"]).spawn();
    site.sees("m", "waiting", "until 2090-03-02 04:00:00 CET");
    future.terminate().exits(4);
    let soon = from_now(2);
    site.plan(&["run", "--var", &format!("at={soon}")]).ok();
    assert!(site.read("ran").trim().parse::<i64>().unwrap() >= micros(&soon) / 1_000_000);
}

#[test]
fn a_wait_that_times_out_or_whose_probe_fails_is_a_failure_and_is_not_retried() {
    for (wait, said) in [
        ("{file: never, timeout: 100ms}", "timed out after 100ms, waiting for the file never"),
        ("{probe: exit 75, every: 10ms, timeout: 100ms}", "timed out after 100ms, waiting for its probe"),
        ("{probe: sleep 600, timeout: 100ms}", "timed out"),
        ("{probe: echo why; exit 1}", "the probe failed (exit 1; 75 means not yet)"),
    ] {
        let site = Site::traced(&format!(
            "modules: [{{module: m, wait: {wait}, retries: 3, on-failure: echo hook >> trace}}]"
        ));
        site.run().exits(1).prints(&[said]);
        assert_eq!(site.trace(), "hook");
        site.plan(&["logs", "m"]).ok().prints(&[said]);
    }
}

const REMOTE: &str = r#"
    modules:
      - {module: a, run: 'echo submit >> trace; echo ''{"job": "j7"}'' > "$PLAN_OUTPUT"', retries: 1,
         until: {probe: 'test -e {{ job }} || exit 75; mv {{ job }} last; exit $(cat last)', every: 20ms}}
      - {module: b}"#;

#[test]
fn until_polls_a_remote_job_with_the_slot_held_and_a_failed_job_is_submitted_again() {
    let site = Site::traced(REMOTE);
    let run = site.program(&["run"]).spawn();
    site.sees("a", "running", "until its probe");
    site.sees("b", "waiting", "a slot");
    site.file("next", "1");
    std::fs::rename(site.path("next"), site.path("j7")).unwrap();
    eventually("it is submitted again", || site.read("trace").matches("submit").count() == 2);
    site.touch("j7");
    run.wait().ok();
}

#[test]
fn a_resume_polls_a_job_that_was_submitted_and_does_not_submit_it_again() {
    let site = Site::traced(REMOTE);
    let run = site.program(&["run"]).spawn();
    site.sees("a", "running", "until its probe");
    run.kill();
    site.touch("j7").plan(&["resume"]).ok();
    assert_eq!(site.trace(), "submit b");
}

#[test]
fn until_has_a_timeout_that_also_ends_what_the_command_left_behind() {
    let site = Site::new(
        "- {module: m, run: 'sleep 600 & echo $! > pid', until: {probe: exit 75, every: 10ms, timeout: 200ms}}",
    );
    site.run().exits(1).prints(&["`until` timed out after 200ms"]);
    assert!(!site.lives("pid"));
    site.file("plan.yaml", "- {module: m, plan: child.yaml, until: exit 3}").file("child.yaml", "- {module: x}");
    site.run().exits(1).prints(&["m: the probe failed (exit 3"]);
}

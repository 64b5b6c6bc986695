//! Plans that look sound, and that must not end well after doing the wrong work.

use crate::site::Site;

#[test]
fn a_glob_is_never_taken_before_its_files_are_made() {
    for awaited in ["depends-on-data: 'external:{{ t }}'", "wait: {file: 'in/{{ t }}/DONE'}"] {
        let site =
            Site::new(&format!("- {{module: m, for-each: {{t: [a], f: \"glob('in/' ~ t ~ '/*')\"}}, {awaited}}}"));
        site.plan(&["check"]).exits(2).says(&["would look for files before", "child plan"]);
    }
    let site = Site::new(
        "
        - {module: fetch, run: touch 1.csv}
        - {module: use, for-each: {f: glob('*.csv')}, depends-on-data: fetch, produces: 'of.{{ f }}'}",
    );
    site.run().exits(1).prints(&["`glob` has changed since the start"]);
    site.run().ok().prints(&["2 done"]);
}

#[test]
fn a_selection_is_not_resumed_past_a_renamed_or_new_parent() {
    let site = Site::traced("modules: [{module: a}, {module: b, depends-on-data: a}]");
    site.touch("a.broken").plan(&["run", "-s", "+b"]).exits(1);
    site.file("plan.yaml", "[{module: a2}, {module: b, depends-on-data: a2}]");
    site.plan(&["resume"]).exits(2).says(&["a is not finished", "start a new run"]);
    site.file("plan.yaml", "[{module: a}, {module: c}, {module: b, depends-on-data: [a, c]}]");
    site.plan(&["resume"]).exits(2).says(&["needs c, which is new"]);
    assert_eq!(site.states(), "a:failed b:blocked");
}

#[test]
fn a_slip_in_the_vars_of_an_entry_or_a_caller_is_refused() {
    let site = Site::new("vars: {tenants: [a]}\nentries: {e: {vars: {tenant: [b]}}}");
    site.plan(&["check"]).exits(2).says(&["plan.yaml:2", "did you mean `tenants`"]);
    site.file("child.yaml", "vars: {table: example}");
    site.file("plan.yaml", "- {module: c, plan: child.yaml, vars: {tabel: real}}");
    site.plan(&["check"]).exits(2).says(&["plan.yaml:1", "did you mean `table`"]);
}

#[test]
fn outputs_that_a_selection_loses_are_told_and_an_empty_run_hides_no_failure() {
    let site = Site::traced(
        r#"
        modules:
          - {module: a, run: 'echo "{\"path\": 1}" > "$PLAN_OUTPUT"'}
          - {module: b, depends-on-data: a}"#,
    );
    site.touch("b.broken").run().exits(1);
    site.plan(&["run", "-s", "state:failed and a"]).ok();
    site.remove("b.broken").plan(&["run", "-s", "state:failed"]).ok().says(&["nothing gets its `path`", "resume 1"]);
    assert_eq!(site.trace(), "b b");
}

#[test]
fn two_grids_with_one_name_for_their_rows_are_not_paired() {
    let site = Site::traced(
        "modules: [{module: a, for-each: {row: [1, 2]}}, {module: b, for-each: {row: [1]}, depends-on-data: a}]",
    );
    site.touch("a[2].broken").run().exits(1);
    assert_eq!(site.states(), "a[1]:done a[2]:failed b[1]:blocked");
}

#[test]
fn no_is_no() {
    let site = Site::traced("vars: {full: yes}\nmodules: [{module: m, if: full}]");
    for (value, trace) in [("no", ""), ("Off", ""), ("0", ""), ("yes", "m")] {
        site.plan(&["run", "--var", &format!("full={value}")]).ok();
        assert_eq!(site.trace(), trace);
    }
}

#[test]
fn one_at_a_time_is_in_the_order_of_the_rows_unless_a_row_needs_a_later_one() {
    let site = Site::traced(
        "modules: [{module: m, for-each: {r: [1, 2]}, parallel: 1, wait: {file: 'f{{ r }}', every: 20ms}}]",
    );
    let run = site.touch("f2").program(&["run"]).spawn();
    site.sees("m[2]", "waiting", "its turn");
    site.touch("f1");
    run.wait().ok();
    assert_eq!(site.trace(), "m[1] m[2]");
    let keys = "produces: 't{{ r }}', depends-on-data: 'external:t{{ r + 1 }}'";
    let site = Site::traced(&format!("modules: [{{module: m, for-each: {{r: [1, 2]}}, parallel: 1, {keys}}}]"));
    site.run().ok();
    assert_eq!(site.trace(), "m[2] m[1]");
}

#[test]
fn a_retry_waits_for_the_job_that_a_killed_run_has_left_in_the_background() {
    let site = Site::new(
        "
        - module: m
          run: echo start >> trace; (./await go; echo end >> trace) &
          until: {probe: 'test {{ attempt }} != 1 || exit 75; test {{ attempt }} = 3', every: 20ms}
          retries: 1",
    );
    let run = site.program(&["run"]).spawn();
    site.sees("m", "running", "until");
    run.kill();
    let resume = site.program(&["resume"]).spawn();
    site.sees("m", "waiting", "an earlier attempt has left running");
    site.touch("go");
    resume.wait().ok();
    assert!(site.trace().starts_with("start end start"));
}

#[test]
fn a_scheduled_run_that_was_killed_alerts_once() {
    let site = Site::new(
        "
        modules: [{module: m, run: ./await never}]
        entries: {e: {cron: '0 0 1 1 *', on-failure: 'echo {{ reason }} >> alerts'}}",
    );
    let run = site.program(&["run", "--due"]).spawn();
    site.sees("m", "running", "");
    run.kill();
    site.sees("m", "cancelled", "killed");
    site.plan(&["run", "--due"]).ok().says(&["run 1 was interrupted"]);
    site.plan(&["run", "--due"]).ok();
    assert_eq!(site.read("alerts").lines().count(), 1);
    site.touch("never").plan(&["resume"]).ok();
}

#[test]
fn an_alert_that_would_fail_at_the_deadline_is_found_before() {
    let site = Site::new("defaults: {on-failure: 'echo {{ t }}'}\nentries: {e: {deadline: '08:00'}}");
    site.plan(&["check"]).exits(2).says(&["no variable `t`"]);
}

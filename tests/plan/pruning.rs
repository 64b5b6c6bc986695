//! The removal of old runs.

use itertools::Itertools;

use crate::site::Site;

/// The numbers of the runs that have a folder.
fn runs(site: &Site) -> Vec<u64> {
    let folders = site.path(".lastword-plan/runs").read_dir().unwrap();
    folders.filter_map(|folder| folder.unwrap().file_name().to_str()?.parse().ok()).sorted().collect()
}

#[test]
fn each_entry_of_each_plan_keeps_its_newest_runs() {
    let plan = "keep-runs: 2\nmodules: [{module: a, run: echo hello}]\nentries: {rare: {}}";
    let site = Site::new(plan);
    site.plan(&["run", "rare"]).ok();
    site.file("other.yaml", plan).plan(&["run", "--file", "other.yaml"]).ok();
    for _ in 3..=6 {
        site.run().ok();
    }
    assert_eq!(runs(&site), [1, 2, 5, 6]);
    site.plan(&["logs", "a", "--run", "5"]).ok().prints(&["hello"]);
    site.plan(&["status", "4"]).exits(2).says(&["no run `4`"]);

    site.file("plan.yaml", &plan.replace('2', "all")).run().ok();
    assert_eq!(runs(&site), [1, 2, 5, 6, 7]);
    site.file("plan.yaml", &plan.replace('2', "0")).run().exits(2).says(&["1 or more, or `all`"]);
}

#[test]
fn a_hundred_runs_are_kept_by_default() {
    let site = Site::new("- {module: a}");
    for _ in 1..=101 {
        site.run().ok();
    }
    assert_eq!(runs(&site), (2..=101).collect_vec());
}

#[test]
fn a_run_stays_while_it_runs_and_for_as_long_as_it_can_be_resumed() {
    let site = Site::new(
        "keep-runs: 1\nvars: {file: plan.yaml}\nmodules: [{module: a, run: './await {{ file }}; ! test -e broken'}]",
    );
    site.touch("broken").run().exits(1);
    let held = || site.program(&["run", "--var", "file=go"]).spawn();
    let killed = held();
    site.sees("a", "running", "");
    killed.kill();
    site.sees("a", "cancelled", "");
    let running = held();
    site.sees("a", "running", "");
    site.remove("broken").run().ok();
    site.run().ok();
    assert_eq!(runs(&site), [1, 2, 3, 5]);

    site.touch("go");
    running.wait().ok().prints(&["run 3", "done"]);
    site.plan(&["resume", "1"]).ok();
    site.plan(&["resume", "2"]).ok();
    site.run().ok();
    assert_eq!(runs(&site), [6]);
}

#[test]
fn the_runs_that_due_and_a_selector_of_states_ask_about_stay() {
    let site = Site::traced("keep-runs: 1\nmodules: [{module: a}]\nentries: {yearly: {cron: '0 0 1 1 *'}}");
    site.plan(&["run", "--due"]).ok();
    site.plan(&["run", "yearly"]).ok();
    for _ in 3..=4 {
        site.plan(&["run", "yearly", "-s", "state:failed"]).ok().prints(&["nothing is selected"]);
    }
    assert_eq!((runs(&site), site.trace()), (vec![1, 2, 4], "a a".into()));
    site.plan(&["run", "--due"]).ok();
    assert_eq!((site.trace(), site.dry_run(&["yearly", "-s", "state:done"])), (String::new(), "a".into()));
}

#[test]
fn workers_prune_when_they_close_a_run_and_leave_open_and_damaged_ones() {
    let site = Site::traced("keep-runs: 1\nmodules: [{module: a}]");
    site.plan(&["step", "open", "a"]).ok();
    for name in ["damaged", "old", "new"] {
        site.plan(&["step", name, "a"]).ok();
        site.plan(&["step", name, "--part", "close"]).ok();
        let journal = ".lastword-plan/runs/2/journal.jsonl";
        site.file(journal, &site.read(journal).replacen("\"ended\"", "garbled", 1));
    }
    assert_eq!(runs(&site), [1, 2, 4]);
}

//! `plan step`, called as a DAG calls it, and what `export airflow` refuses. `tests/airflow/` runs the DAGs themselves.

use itertools::Itertools;

use crate::site::Site;
use testkit::*;

#[track_caller]
fn step(site: &Site, words: &str) -> Outcome {
    site.program(&["step", "night/1"]).args(&words.split(' ').collect_vec()).run()
}

#[test]
fn workers_pass_on_variables_skips_and_failures_as_a_sequencer_does() {
    let site = Site::traced(
        r#"
        modules:
          - {module: a, for-each: {n: [1, 2]}, run: 'echo "{\"rows\": {{ n }}}" > "$PLAN_OUTPUT"'}
          - {module: b, depends-on-data: a, run: 'echo {{ rows | sum }}-{{ run.date }} >> trace'}
          - {module: c, if: false}
          - {module: d, depends-on-data: [b, c], retries: 1, on-failure: echo alert >> trace}
          - {module: e, depends-on-data: d}
          - {module: f, depends-on-data: e}
        entries: {e: {cron: '0 22 * * *', on-failure: echo entry >> trace}}"#,
    );
    step(&site, "a[1] --entry e --at 2024-03-02T03:00:00Z").ok().prints(&["done a[1] of run 1"]);
    step(&site, "b").exits(1).prints(&["blocked b", "by a"]);
    step(&site, "a[2]").ok();
    step(&site, "c").ok().prints(&["skipped c"]);
    for _ in 0..2 {
        step(&site, "b").ok();
    }
    step(site.touch("d.broken"), "d").exits(1).prints(&["failed d", "exit 1"]);
    site.plan(&["status", "night/1"]).ok().prints(&["run 1 of e for 2024-03-01: running"]);
    for _ in 0..2 {
        step(&site, "--part close").exits(1);
    }
    assert_eq!(site.trace(), "3-2024-03-01 d d alert entry");
    assert_eq!(site.states(), "a[1]:done a[2]:done b:done c:skipped d:failed e:blocked f:blocked");

    step(&site, "b --again").ok();
    step(&site, "d --part done").ok();
    site.plan(&["step", "1", "e"]).ok();
    site.plan(&["resume"]).ok();
    assert_eq!(site.trace(), "3-2024-03-01 e f");
    step(&site, "b --part join").exits(2).says(&["no members"]);
    step(&site, "g").exits(2).says(&["no step `g`"]);
    site.plan(&["step", "2", "b"]).exits(2).says(&["no run `2`"]);
}

#[test]
fn many_workers_at_once_open_one_run_and_keep_to_the_pool() {
    let site = Site::new(
        "
        pools: {default: 1}
        modules: [{module: m, for-each: {n: range(12) | list}, run: 'mkdir slot && echo {{ n }} >> trace && rmdir slot'}]",
    );
    let workers = (0..12).map(|n| site.program(&["step", "night/1", &format!("m[{n}]")]).spawn()).collect_vec();
    workers.into_iter().for_each(|worker| drop(worker.wait().ok()));
    step(&site, "--part close").ok().prints(&["run 1 ", "done (12 done)"]);
    assert_eq!((site.trace().split(' ').count(), site.has(".lastword-plan/runs/2")), (12, false));
}

#[test]
fn a_wait_is_looked_at_once_and_keeps_its_timeout() {
    let site = Site::traced(
        "
        modules:
          - {module: a, wait: {file: ready, probe: 'echo probe >> trace'}}
          - {module: b, wait: {file: never, timeout: 300ms}, on-failure: echo alert >> trace}
        entries: {e: {deadline: '2999-01-01T00:00:00Z'}, late: {deadline: '00:00', on-failure: echo late >> trace}}",
    );
    step(&site, "a --part wait --entry e").exits(75).prints(&["waiting a", "for the file ready"]);
    step(site.touch("ready"), "a --part wait").ok();
    step(site.remove("ready"), "a").ok();
    step(&site, "b --part wait").exits(75);
    eventually("the wait times out", || step(&site, "b --part wait").code == Some(1));
    step(&site, "--part deadline").exits(75);
    step(&site, "--part close").exits(1);
    step(&site, "--part deadline").ok();
    for _ in 0..2 {
        site.plan(&["step", "night/2", "--entry", "late", "--part", "deadline"]).ok();
    }
    assert_eq!(site.trace(), "probe a alert late");
}

#[test]
fn the_hooks_of_a_killed_worker_are_run_by_its_teardown() {
    let site = Site::new(
        "- {module: a, run: ./await go, on-failure: 'echo {{ reason }} >> trace', finally: echo end >> trace}",
    );
    let worker = site.program(&["step", "night/1", "a"]).spawn();
    site.sees("a", "running", "");
    step(&site, "a").exits(3).says(&["another worker"]);
    site.plan(&["resume"]).exits(3);
    worker.kill();
    site.sees("a", "cancelled", "its worker was killed");
    for _ in 0..2 {
        step(&site, "a --part end").ok();
    }
    assert_eq!(site.trace(), "its worker was killed end");
    step(site.touch("go"), "a").ok();
    step(&site, "a --part end").ok();
    assert_eq!(site.trace(), "end");
}

#[test]
fn a_teardown_and_the_close_wait_for_a_worker_that_is_still_stopping() {
    let site = Site::new(
        "modules: [{module: a, run: ./await never, finally: 'touch stopping; ./await go; echo step >> trace'}]\nentries: {e: {finally: echo entry >> trace}}",
    );
    let worker = site.program(&["step", "night/1", "a", "--entry", "e"]).spawn();
    site.sees("a", "running", "");
    worker.signal(rustix::process::Signal::TERM);
    site.awaits("stopping");
    // A worker makes the run's folder of logs just before it asks for its locks, so that shows when it has got there.
    let logs = ".lastword-plan/runs/1/logs";
    let mut later = [&["a", "--part=end"][..], &["--part=close"]].map(|args| {
        site.remove_folder(logs);
        let process = site.program(&["step", "night/1"]).args(args).spawn();
        site.awaits(logs);
        process
    });
    // Longer than the two seconds for which any worker waits for a lock.
    std::thread::sleep(std::time::Duration::from_millis(2500));
    assert!(!site.has("trace"));
    assert!(later.iter_mut().all(Process::is_running));
    site.touch("go");
    assert_eq!((worker.wait().code, later.map(|it| it.wait().code)), (Some(4), [Some(0), Some(1)]));
    assert_eq!(site.trace(), "step entry");
}

#[test]
fn the_members_of_a_child_plan_share_its_lock_and_its_hooks_run_once() {
    let site = Site::new(
        "
        - {module: call, plan: child.yaml, produces: t, vars: {v: given}, finally: echo end >> trace}
        - {module: other, produces: t, run: echo other >> trace}
        - {module: after, depends-on-data: call}",
    );
    site.file("child.yaml", "[{module: a, run: ./await go}, {module: b, run: 'echo {{ v }} >> trace'}]");
    let first = site.program(&["step", "night/1", "call/a"]).spawn();
    site.sees("call/a", "running", "");
    let other = site.program(&["step", "night/1", "other"]).spawn();
    site.sees("other", "waiting", "its turn to write t");
    step(&site, "call/b").ok();
    site.touch("go");
    first.wait().ok();
    other.wait().ok();
    step(&site, "after").exits(1);
    for words in ["call --part join", "call --part end", "after", "--part close"] {
        step(&site, words).ok();
    }
    assert_eq!(site.trace(), "given other end");
}

#[test]
fn fail_fast_holds_across_workers_and_a_late_grid_is_one_step() {
    let site = Site::traced(
        r#"
        modules:
          - {module: m, for-each: {n: [1, 2]}, fail-fast: true}
          - {module: find, run: 'echo "{\"rows\": [7, 8]}" > "$PLAN_OUTPUT"'}
          - {module: late, for-each: {n: rows}, depends-on-data: find}"#,
    );
    step(site.touch("m[1].broken"), "m[1]").exits(1);
    step(&site, "m[2]").exits(1).prints(&["cancelled m[2]", "an earlier instance failed"]);
    step(&site, "find").ok();
    step(site.touch("late[8].broken"), "late").exits(1);
    step(site.remove("late[8].broken"), "late").ok();
    assert_eq!(site.trace(), "m[1] late[7] late[8] late[8]");
}

#[test]
fn what_has_no_faithful_form_is_refused_by_name_and_nothing_is_written() {
    for (plan, words) in [
        ("modules: [{module: files, for-each: {f: glob('*')}}]", ["module `files`", "glob"]),
        (
            "vars: {all: \"{{ glob('*') }}\"}\nmodules: [{module: files, for-each: {f: all}}]",
            ["module `files`", "glob"],
        ),
        ("modules: [{module: days, for-each: {d: '[run.date]'}}]", ["module `days`", "day to day"]),
        (
            "modules: [{module: m, for-each: {r: [1, 2]}, parallel: 1, produces: 't{{ r }}', depends-on-data: 'external:t{{ r + 1 }}'}]",
            ["module `m`", "no fixed order"],
        ),
        ("entries: {again: {select: 'state:failed'}}", ["entry `again`", "run to run"]),
        ("entries: {last: {cron: '0 2 * * 5L'}}", ["entry `last`", "cron line"]),
        ("entries: {twice: {retries: 1}}", ["entry `twice`", "retried"]),
    ] {
        let site = Site::new(plan);
        site.plan(&["export", "airflow", "--out", "dags"]).exits(2).says(&words).says(&["plan.yaml:"]);
        assert!(!site.has("dags"));
    }
}

#[test]
fn a_name_that_holds_the_day_is_no_asset() {
    let site = Site::new("- {module: a, produces: ['out/{{ run.date }}', lasting], wait: {file: x}}");
    site.plan(&["export", "airflow", "--out", "dags"]).ok();
    let dag = site.read("dags/lastword_plan.py");
    assert!(dag.contains(r#"outlets=assets("lasting"))"#) && dag.contains("poke_interval=30"), "{dag}");
}

#[test]
fn a_prefix_goes_before_the_names_of_dags_and_pools() {
    let site = Site::new("{pools: {heavy: 2}, modules: [{module: a, pool: heavy, run: 'true'}], entries: {night: {}}}");
    site.plan(&["export", "airflow", "--out", "dags", "--prefix", "shop_"]).ok();
    let (dag, pools) = (site.read("dags/lastword_shop_night.py"), site.read("dags/pools.json"));
    assert!(dag.contains(r#""shop_night""#) && dag.contains(r#"pool="shop_heavy""#), "{dag}");
    assert_eq!(pools.parse::<Value>().unwrap()["shop_heavy"]["slots"], 2);
}

#[test]
fn a_dag_that_is_out_of_date_opens_no_run() {
    let site = Site::traced("modules: [{module: a}]");
    site.plan(&["export", "airflow", "--out", "dags"]).ok().prints(&["dags/lastword_plan.py", "dags/pools.json"]);
    let dag = site.read("dags/lastword_plan.py");
    let shape = dag.split('"').find(|word| word.starts_with("--shape=")).unwrap();
    site.file("plan.yaml", "[{module: a, run: echo mended >> trace}]").plan(&["step", "night/0", "a", shape]).ok();
    step(site.file("plan.yaml", "[{module: a}, {module: new}]"), &format!("a {shape}"))
        .exits(2)
        .says(&["export airflow` again"]);
    assert!(site.trace() == "mended" && !site.has(".lastword-plan/runs/2"));
}

//! Retries, timeouts, hooks and signals.

use rustix::process::Signal;

use crate::site::Site;
use testkit::*;

#[test]
fn each_attempt_has_its_log_and_hooks_fire_after_the_last() {
    let site = Site::new(
        "
        - module: m
          retries: 2
          run: 'echo try{{ attempt }} | tee -a trace; echo err >&2; test -e go'
          on-failure: [./notify, '{{ module }}', '{{ log }}', '{{ reason }}']
          finally: echo finally >> trace",
    );
    site.script("notify", "echo \"$1 $(head -n 1 \"$2\") $3\" >> trace");
    site.run().exits(1).prints(&["m: exit 1", "log: "]);
    assert_eq!(site.trace(), "try1 try2 try3 m try3 exit 1 finally");
    assert_eq!(site.plan(&["logs", "m", "--attempt", "2"]).ok().stdout, "try2\nerr\nlastword: exit 1\n");
    site.plan(&["logs", "m", "--attempt", "9"]).exits(2).says(&["its attempts is 3"]);
    site.plan(&["logs", "n"]).exits(2).says(&["no step `n`", "`m`"]);
    site.touch("go").plan(&["resume"]).ok();
    assert_eq!(site.trace(), "try4 finally");
    site.run().ok();
    assert_eq!(site.plan(&["logs", "m", "--run", "1"]).ok().stdout, "try4\nerr\n");
}

#[test]
fn no_hook_turns_a_failure_into_a_success() {
    for (keys, code, said) in [
        ("run: exit 7, on-failure: 'true', finally: 'true'", 1, "m: exit 7"),
        ("run: exit 7, on-failure: exit 1, finally: exit 2", 1, "m: exit 7"),
        ("run: 'true', finally: exit 2", 1, "m: `finally` failed: exit 2"),
        ("run: 'true', on-failure: exit 1", 0, "1 done"),
        ("run: kill -9 $$", 1, "killed by signal 9"),
        ("run: [no-such-program]", 1, "cannot run `no-such-program`"),
        ("run: cat", 0, "1 done"),
    ] {
        Site::new(&format!("- {{module: m, {keys}}}")).run().exits(code).prints(&[said]);
    }
}

#[test]
fn the_slot_is_free_during_a_retry_delay() {
    let site = Site::traced(
        "modules: [{module: a, retries: 1, retry-delay: 1h, finally: echo finally >> trace}, {module: b}]",
    );
    let run = site.touch("a.broken").program(&["run"]).spawn();
    site.sees("b", "done", "");
    site.sees("a", "waiting", "1h for retry 1 of 1, after: exit 1");
    run.terminate().exits(4);
    assert_eq!(site.trace(), "a b finally");
}

#[test]
fn a_timeout_stops_the_whole_process_group_before_a_retry() {
    let site = Site::new("- {module: m, timeout: 2s, retries: 1, run: './work {{ attempt }}'}");
    site.script(
        "work",
        r#"
        if test $1 = 2; then ps -o stat= -p "$(cat deaf)" | grep -v Z; test $? = 1 && test -e cleaned; exit; fi
        sh -c 'trap "" TERM; echo $$ > deaf; exec sleep 600' &
        sh -c 'trap "sleep 0.3; touch cleaned; exit" TERM; sleep 600 & wait' &
        wait"#,
    );
    site.run().ok().says(&["timed out after 2s"]);
}

#[test]
fn a_failed_attempt_leaves_no_process_behind() {
    let site = Site::new("- {module: m, run: 'sleep 600 & echo $! > pid; exit 1'}");
    site.run().exits(1);
    assert!(!site.lives("pid"));
}

#[test]
fn a_signal_stops_the_work_cleans_up_and_leaves_the_run_to_be_resumed() {
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        let site = Site::traced(
            "
            modules:
              - {module: a, run: 'echo $$ > p; mv p pid; ./await go', on-failure: echo alarm >> trace, finally: echo finally >> trace}
              - {module: b}
              - {module: c, depends-on-keys: a}",
        );
        let run = site.program(&["run"]).spawn();
        site.awaits("pid");
        run.signal(signal);
        run.wait().exits(4).says(&["run 1 was stopped", "lastword plan resume 1"]);
        assert!(!site.lives("pid"));
        assert_eq!((site.trace(), site.states()), ("finally".into(), "a:cancelled b:cancelled c:cancelled".into()));
        site.plan(&["status"]).exits(4).prints(&["cancelled"]).says(&["lastword plan resume 1"]);
        site.touch("go").plan(&["resume"]).ok();
        assert_eq!(site.trace(), "finally b c");
        site.plan(&["status"]).ok();
    }
}

#[test]
fn a_second_hangup_lets_the_hooks_finish() {
    let site =
        Site::new("- {module: a, run: touch started; sleep 600, finally: touch cleaning; ./await go; touch clean}");
    let run = site.program(&["run"]).spawn();
    for file in ["started", "cleaning"] {
        site.awaits(file);
        run.signal(Signal::HUP);
    }
    site.touch("go");
    run.wait().exits(4);
    assert!(site.has("clean"));
}

#[test]
fn under_nohup_a_hangup_stops_nothing() {
    let site =
        Site::new("[{module: a, run: touch started; ./await go}, {module: b, depends-on-data: a, run: sleep 0.1}]");
    let lastword = from_cargo("CARGO_BIN_EXE_lastword");
    let run = Program::at("nohup".as_ref(), site.folder()).args(&[lastword.to_str().unwrap(), "plan", "run"]).spawn();
    site.awaits("started");
    run.signal(Signal::HUP);
    site.touch("go");
    run.wait().ok().prints(&["2 done"]);
}

#[test]
fn a_second_signal_stops_the_hooks_too() {
    let site = Site::new("- {module: a, run: touch started; sleep 600, finally: touch cleaning; sleep 600}");
    let run = site.program(&["run"]).spawn();
    site.awaits("started");
    run.signal(Signal::TERM);
    site.awaits("cleaning");
    run.terminate().exits(4).says(&["second signal"]);
}

#[test]
fn a_journal_that_cannot_be_written_stops_the_run() {
    let site = Site::traced("modules: [{module: m, for-each: {n: range(30)}, parallel: 1}]");
    site.program(&["run"]).file_size_limit(16).run().exits(4).says(&["cannot write", "journal.jsonl"]);
    let before = site.trace().split(' ').count();
    site.plan(&["resume"]).ok().prints(&["30 done"]);
    assert!((2..30).contains(&before) && (30..=31).contains(&(before + site.trace().split(' ').count())), "{before}");
}

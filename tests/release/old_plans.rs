//! Release 0.1.0 is killed in the middle of a scheduled run, and today's `lastword plan` finishes it.

use testkit::*;

use crate::use_old_release;

/// Each step adds its name to `trace`. The second one waits for the file `go`.
const PLAN: &str = "
modules:
  - {module: first, run: echo first >> trace}
  - {module: second, depends-on-data: first, run: 'touch begun; until test -e go; do sleep 0.1; done; echo second >> trace'}
  - {module: third, depends-on-data: second, run: echo third >> trace}
entries:
  yearly: {cron: '0 0 1 1 *'}
";

#[test]
fn a_scheduled_run_that_was_half_done_is_resumed_and_not_started_again() {
    let sandbox = Sandbox::new();
    sandbox.file("plan.yaml", PLAN);
    let trace = || std::fs::read_to_string(sandbox.folder().join("trace")).unwrap();

    use_old_release(&sandbox);
    let run = sandbox.program("lastword").args(&["plan", "run", "--due"]).spawn();
    eventually("the second step has begun", || sandbox.folder().join("begun").exists());
    run.kill();

    sandbox.use_own_programs();
    eventually("the run is known to have stopped", || sandbox.lastword(&["plan", "status"]).code == Some(4));
    sandbox.lastword(&["plan", "run", "--due"]);
    assert_eq!(trace(), "first\n");

    sandbox.file("go", "");
    sandbox.lastword(&["plan", "resume"]).ok().prints(&["run 1 of yearly", "3 done"]);
    sandbox.lastword(&["plan", "run", "--due"]).ok();
    assert_eq!(trace(), "first\nsecond\nthird\n");
}

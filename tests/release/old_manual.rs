//! The commands of 0.1.0's manual, with its example files, run on today's programs.

use testkit::*;

use crate::OLD_RELEASE;

/// The path of one of 0.1.0's files.
fn old(path: &str) -> String {
    OLD_RELEASE.join(path).to_str().unwrap().to_owned()
}

/// Messages and counts may change between releases. The rows and the exit codes that a page shows may not.
fn is_promised(line: &str) -> bool {
    line.starts_with(r#"{"id":"#) || line == "null" || line.starts_with("exit code") || line.ends_with(" cents")
}

fn run(page: &str, sandbox: &Sandbox) {
    for step in manual::run(page, sandbox.folder()) {
        let promised = Vec::from_iter(step.shown.lines().filter(|line| is_promised(line)));
        manual::assert_shown(&promised.join("\n"), &step.printed);
    }
}

/// Makes an upgrade step of the changelog in a page or a file, which must need it.
fn upgraded(text: &str, from: &str, to: &str) -> String {
    assert!(text.contains(from), "{from}");
    text.replace(from, to)
}

#[test]
fn the_tutorial_runs_unchanged() {
    let sandbox = Sandbox::new();
    sandbox.cassandra.execute(&sandbox.own(&old("cql/timestamp.cql")));
    sandbox.copy(&old("examples/tutorial"));
    run(&sandbox.own(&old("docs/tutorial.md")), &sandbox);
}

#[test]
fn the_mirror_of_postgresql_runs_once_its_sweep_has_a_row_count() {
    let sandbox = Sandbox::new();
    sandbox.cassandra.execute(&sandbox.own(&old("cql/mirror.cql")));
    sandbox.copy(&old("examples/postgres"));
    let page = sandbox.own(&old("docs/mirror-postgresql.md"));
    run(&upgraded(&page, "--sweep --allow-old", "--sweep --allow-old --expect-rows 27"), &sandbox);
}

#[test]
fn the_night_for_two_tenants_runs_unchanged() {
    let sandbox = Sandbox::new();
    sandbox.copy(&old("examples/nightly"));
    run(&sandbox.own(&old("docs/nightly.md")), &sandbox);
}

#[test]
fn the_pages_about_plans_run_unchanged() {
    let sandbox = Sandbox::new();
    run(&sandbox.own(&old("docs/plan.md")), &sandbox);

    let sandbox = Sandbox::new();
    sandbox.copy(&old("examples/warehouse"));
    run(&sandbox.own(&old("docs/scan.md")), &sandbox);
}

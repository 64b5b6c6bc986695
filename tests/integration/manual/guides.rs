//! Each guide's commands run on real servers, and print what the guide shows.

use std::collections::BTreeSet;

use testkit::*;

use super::pages;

/// Makes a test for each page, and the list `GUIDES` of them all.
macro_rules! guides {
    ($($test:ident: $page:literal,)*) => {
        const GUIDES: &[&str] = &[$($page),*];
        $(
            #[test]
            fn $test() {
                follow($page);
            }
        )*
    };
}

guides! {
    bad_deploy: "docs/guides/bad-deploy.md",
    change_strategy: "docs/guides/change-strategy.md",
    compute_columns: "docs/guides/compute-columns.md",
    erase: "docs/guides/erase.md",
    from_dsbulk: "docs/guides/from-dsbulk.md",
    from_kafka_connect: "docs/guides/from-kafka-connect.md",
    mirror_postgresql: "docs/guides/mirror-postgresql.md",
    nightly_snapshot: "docs/guides/nightly-snapshot.md",
    query_tables: "docs/guides/query-tables.md",
    replay_rejects: "docs/guides/replay-rejects.md",
    routing: "docs/guides/routing.md",
    serve: "docs/guides/serve.md",
    several_sources: "docs/guides/several-sources.md",
    sstables: "docs/guides/sstables.md",
    take_over_a_table: "docs/guides/take-over-a-table.md",
    undo_a_sweep: "docs/guides/undo-a-sweep.md",
    verify: "docs/guides/verify.md",
    tutorial: "docs/start/tutorial.md",
    your_own_table: "docs/start/your-own-table.md",
    exporting_a_plan: "docs/plans/airflow.md",
}

/// These pages run in `tests/plan/nightly.rs`.
const ABOUT_PLANS: &[&str] = &["docs/plans/first-plan.md", "docs/plans/dataflow.md", "docs/plans/reference.md"];

/// These pages run in `tests/airflow/guides.rs`.
const WITH_PYTHON: &[&str] = &["docs/guides/airflow.md", "docs/guides/python.md"];

/// Runs a page's commands, with the demo's tables that it names and the examples that it tells the reader to copy.
fn follow(page: &str) {
    let sandbox = Sandbox::new();
    let text = sandbox.own(page);
    for (name, _) in manual::files_of("cql") {
        let file = format!("cql/{name}");
        if text.contains(&file) {
            sandbox.cassandra.execute(&sandbox.own(&file));
        }
    }
    if let Some((_, rest)) = text.split_once("cp -r examples/") {
        let (folder, _) = rest.split_once("/*").unwrap();
        sandbox.copy(&format!("examples/{folder}"));
    }
    manual::follow(&text, sandbox.folder());
}

#[test]
fn every_page_with_commands_is_run() {
    let with_commands = pages().into_iter().filter(|(_, page)| page.contains("```console"));
    let with_commands = BTreeSet::from_iter(with_commands.map(|(path, _)| path));
    let run = BTreeSet::from_iter(GUIDES.iter().chain(ABOUT_PLANS).chain(WITH_PYTHON).map(|page| root().join(page)));
    assert_eq!(with_commands, run);
}

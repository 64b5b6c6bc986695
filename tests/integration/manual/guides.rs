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
    tutorial: "docs/start/tutorial.md",
}

/// These pages run in `tests/plan/nightly.rs`.
const ABOUT_PLANS: &[&str] = &["docs/plans/first-plan.md", "docs/plans/dataflow.md", "docs/plans/reference.md"];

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
    let run = BTreeSet::from_iter(GUIDES.iter().chain(ABOUT_PLANS).map(|page| root().join(page)));
    assert_eq!(with_commands, run);
}

//! `examples/nightly/`, and the examples of the manual.

use testkit::*;

#[test]
fn the_reference_prints_what_it_shows() {
    let page = std::fs::read_to_string(root().join("docs/plans/reference.md")).unwrap();
    manual::follow(&page, tempfile::tempdir().unwrap().path());
}

#[test]
fn the_warehouse_has_the_graph_that_the_manual_shows() {
    let (page, site) =
        (std::fs::read_to_string(root().join("docs/plans/dataflow.md")).unwrap(), crate::site::Site::new(""));
    manual::files_of("examples/warehouse").for_each(|(name, text)| _ = site.file(&name, &text));
    let drawn = site.plan(&["graph", "--format", "mermaid"]).ok().stdout;
    assert!(page.contains(&format!("```mermaid\n{drawn}```")), "{drawn}");
    manual::follow(&page, site.folder());
}

#[test]
fn every_key_is_in_the_reference() {
    let reference = std::fs::read_to_string(root().join("docs/plans/reference.md")).unwrap();
    for plan in ["{qqq: 1}", "[{qqq: 1}]", "[{module: a, wait: {qqq: 1}}]", "entries: {e: {qqq: 1}}"] {
        // The refusal of an unknown key lists the known ones.
        let said = crate::site::Site::new(plan).plan(&["check"]).exits(2).stderr;
        let (_, known) = said.split_once("known are").unwrap_or_else(|| panic!("{said}"));
        let keys = known.split('`').skip(1).step_by(2);
        assert_eq!(Vec::from_iter(keys.filter(|key| !reference.contains(&format!("`{key}`")))), [""; 0]);
    }
}

/// The page streams a change, breaks one tenant's file, and resumes.
#[test]
fn one_tenants_broken_file_leaves_the_other_finished_and_a_resume_runs_only_what_is_left() {
    let sandbox = Sandbox::new();
    sandbox.copy("examples/nightly");
    manual::follow(&sandbox.own("docs/plans/first-plan.md"), sandbox.folder());

    let status = sandbox.lastword(&["plan", "status", "--json"]).ok().json();
    let steps = status["steps"].as_array().unwrap();
    let repeated = Vec::from_iter(steps.iter().filter(|step| step["attempts"] != 1).map(|step| &step["name"]));
    assert_eq!((steps.len(), repeated), (12, vec![&json!("load[beta,products]")]));
    for (table, rows) in [("acme_customers", 2), ("acme_orders", 3), ("beta_products", 3), ("beta_orders", 2)] {
        let exported = sandbox.lastword(&["export", &format!("{}.{table}", sandbox.keyspace)]).ok().stdout;
        assert_eq!(exported.lines().count(), rows, "{table}");
    }
}

//! `plan graph`, and what `plan report` does without a browser.

use itertools::Itertools;

use crate::site::Site;
use testkit::*;

fn marts() -> Site {
    let site = Site::new(
        "
        defaults: {tags: night}
        modules:
          - {module: orders, tags: raw, load: {table: Shop.Orders, files: x.csv}}
          - {module: sales, tags: mart, depends-on-data: shop.orders, produces: mart.sales}
          - {module: staff, tags: mart, depends-on-data: 'external:hr.people', produces: mart.staff, depends-on-keys: sales}
          - {module: mail, depends-on-data: staff}",
    );
    let Addresses { cassandra, kafka } = Addresses::shared();
    site.file(
        "lastword.toml",
        &format!("cassandra.nodes = ['{cassandra}']\nkafka.brokers = ['{kafka}']\n\
         [tables.'shop.orders']\nmodified.field = 'at'\nstream.topic = 'changes'\n[tables.'shop.other']\nmodified.field = 'at'"),
    );
    site
}

#[test]
fn each_view_shows_both_channels() {
    let site = marts();
    let text = |args: &[&str]| site.program(&["graph"]).args(args).run().ok().stdout.lines().join("|");
    assert_eq!(
        text(&[]),
        "topic changes|orders|  <. topic changes  (shop.orders)|sales|  <- orders  (shop.orders)|  <- topic changes  (shop.orders)\
         |staff|  <. sales|mail|  <- staff"
    );
    assert_eq!(
        text(&["--view", "tables"]),
        "island 1|  topic changes|  module orders|  shop.orders|    <- topic changes  (stream-consumer)|    <- module orders\
         |  mart.sales|    <- shop.orders  (sales)|island 2|  hr.people|  mart.staff|    <- hr.people  (staff)|island 3|  shop.other"
    );
    assert_eq!(
        text(&["--view", "stages", "-s", "not mail"]),
        "topic changes|raw|  <. topic changes  (shop.orders)|mart|  <- raw  (shop.orders)|  <- topic changes  (shop.orders)"
    );
    assert_eq!(
        text(&["--view", "tables", "-s", "staff+"]),
        "island 1|  hr.people|  mart.staff|    <- hr.people  (staff)"
    );
    let nodes = site.plan(&["graph", "--view", "tables", "--json"]).ok().json()["nodes"].take();
    assert_eq!(
        (&nodes[0], &nodes[6]["island"]),
        (&json!({"name": "changes", "kind": "topic", "island": 1}), &json!(3))
    );
}

#[test]
fn the_configuration_is_the_one_beside_the_plan_unless_one_is_given() {
    let site = marts();
    site.file("other/plan.yaml", "[{module: a}]");
    let drawn = |args: &[&str]| site.program(&["graph", "--file", "other/plan.yaml"]).args(args).run().ok().stdout;
    assert_eq!([drawn(&[]), drawn(&["--config", "lastword.toml"])], ["a\n", "topic changes\na\n"]);
}

#[test]
fn edges_pass_through_groups_and_a_plan_without_tags_has_levels() {
    let site = Site::new(
        "
        - {module: part, for-each: {n: range(9) | list}, produces: all}
        - {module: call, plan: child.yaml, depends-on-data: all}
        - {module: last, depends-on-data: call}",
    );
    let graph = site.file("child.yaml", "[{module: a}, {module: b}]").plan(&["graph", "--json"]).ok().json();
    let [a, last] = [9, 11].map(|index| &graph["modules"][index]);
    assert_eq!((a["after"].as_array().unwrap().len(), &a["reads"]), (9, &json!(["all"])));
    assert_eq!((&last["after"], &last["stage"]), (&json!(["call/a", "call/b"]), &json!("level 3")));
}

#[test]
fn a_name_stays_text_in_dot_and_mermaid() {
    let site = Site::new(
        r#"[{module: "a\\\"; x -> <b>&lt;", produces: "`t`\"]|"}, {module: _end_, depends-on-data: "`t`\"]|"}]"#,
    );
    let lines = |format| site.plan(&["graph", "--format", format]).ok().stdout.lines().map(str::trim).join("\n");
    assert_eq!(
        lines("dot"),
        r#"digraph plan {
rankdir=LR
n0 [shape=box, label="a\\\"; x -> <b>&amp;lt;"]
n1 [shape=box, label="_end_"]
n0 -> n1 [style=solid, label="`t`\"]|"]
}"#
    );
    assert_eq!(
        lines("mermaid"),
        r##"flowchart LR
n0["a#92;#34;#59;#32;x#32;#45;#62;#32;#60;b#62;#38;lt#59;"]
n1["#95;end#95;"]
n0 -->|"#96;t#96;#34;]#124;"| n1"##
    );
}

#[test]
fn a_report_marks_a_run_that_failed_although_no_step_did() {
    let site = Site::new("{modules: [{module: a, run: 'true'}], entries: {night: {finally: exit 3}}}");
    site.plan(&["run", "night"]).exits(1);
    site.plan(&["report"]).ok();
    let page = site.read("plan-report.html");
    assert!(page.contains("The run did not end well") && page.contains("run.log"), "{page}");
}

#[test]
fn a_report_needs_no_run_and_survives_a_broken_plan() {
    let site = Site::traced("modules: [{module: a}]");
    site.plan(&["report"]).ok().prints(&["plan-report.html"]);
    assert!(site.read("plan-report.html").contains("has not run yet"));
    site.plan(&["report", "--out", "plan.yaml"]).exits(2).says(&["would be overwritten"]);
    site.plan(&["report", "1"]).exits(2).says(&["no run `1`"]);
    site.run().ok();
    site.plan(&["report", "--out", "gone/r.html"]).exits(2).says(&["check --out"]);
    site.file("plan.yaml", "[{modul: a}]")
        .touch("out/r.html")
        .plan(&["report", "--out", "out/r.html"])
        .ok()
        .says(&["no lineage"]);
    let page = site.read("out/r.html").replace("&#x2f;", "/");
    assert!(
        page.contains("cannot be read now") && page.contains(r#"href="../.lastword-plan/runs/1/logs/a.1.log""#),
        "{page}"
    );
}

#[test]
fn the_json_for_a_reports_script_stays_within_its_attribute() {
    let site = Site::traced("modules: [{module: a}]");
    site.run().ok();
    site.plan(&["report"]).ok();
    let page = site.read("plan-report.html");
    assert!(page.contains(r#"data-within='["a"]'"#), "{page}");
}

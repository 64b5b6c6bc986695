//! What a follower may be, and the commands that know of it.

use super::*;

#[test]
fn what_cannot_stay_exact_is_refused_with_the_reason() {
    for (strategy, columns, settings, reason) in [
        ("eventual", BY_V, "", "no versions"),
        ("split-row", BY_V, "", "two rows"),
        ("timestamp", "v text PRIMARY KEY, id int", "", "unique = true"),
        ("timestamp", "v text PRIMARY KEY, n int", "unique = true", "add the column `id`"),
        ("timestamp", "v text, id int, nn int, PRIMARY KEY (v, id)", "", "has no column `nn`"),
        ("timestamp", BY_V, "for-each = 'n'", "a list, a set or a map"),
        ("timestamp", BY_V, "modified.field = 'at'", "cannot have `modified`"),
    ] {
        let t = Table::under(strategy, "v text, n int");
        follow(&t, "by_v", columns, settings);
        t.untouched_by(|| t.try_load("a.csv", file(0..1, "a", T1), &[])).exits(2).says(&[reason]);
    }
}

#[test]
fn a_follower_takes_no_records_and_its_leader_only_whole_ones() {
    let t = with_follower("timestamp");
    t.sandbox.file("a.csv", file(0..1, "a", T1));
    t.sandbox.program("batch-loader").args(&["--table", &full(&t, "by_v"), "a.csv"]).run().exits(2).says(&["follows"]);
    assert!(t.rejections(Via::Stream, &[json!({"id": 1, "v": "a", "at": T1})])[0].contains("whole rows"));
}

#[test]
fn init_proposes_a_missing_follower_and_check_misses_its_bucket() {
    let t = Table::new("id int PRIMARY KEY, status text, placed timestamp, tags set<text>");
    configure(&t, "t_by_status", "");
    configure(&t, "t_by_status_and_day", "columns.day.sql = 'CAST(placed AS date)'");
    configure(&t, "t_by_tag", "for-each = 'tags'\ncolumns.tag.sql = 'item'");
    let proposed = t.sandbox.lastword(&["init"]).exits(2).prints(&[
        r#"(("status", "day"), "id")"#,
        r#"(("tag"), "id")"#,
        r#""day" date"#,
    ]);
    proposed.stdout.lines().for_each(|cql| t.cql(cql));
    t.sandbox.lastword(&["init"]).ok().prints(&["and is built"]);
    let said = t.sandbox.lastword(&["check"]).ok().stdout;
    assert!(
        said.contains("t_by_status: its partition key (status)") && said.matches("Add a bucket").count() == 1,
        "{said}"
    );
}

#[test]
fn readers_metrics_and_plans_know_followers() {
    let t = with_follower("timestamp");
    let name = full(&t, "by_v");
    let consumer = t.watched_consumer();
    t.topic.send([Message::json(&row(1, "a", T1))]);
    let labels = [("follower", name.as_str()), ("outcome", "written")];
    eventually("the row is counted", || consumer.metric("lastword_follower_rows_total", &labels) == Some(1.0));
    let expected = json!({"v": "a", "id": 1, "n": 1});
    assert_eq!(run(&t, "get", "by_v", &["v=a", "id=1"]).ok().json(), expected);
    assert_eq!(t.sandbox.lastword(&["export", &name]).ok().json(), expected);
    let server = t.serve(&[]);
    assert_eq!(server.metric("lastword_table_readable", &[("table", &name)]), Some(1.0));
    assert!(server.get("/").1.contains(&format!("follows {}", t.name)));

    t.sandbox.file("a.csv", file(2..3, "a", T1));
    let plan = format!(
        "- {{module: a_report, depends-on-data: {name}, run: 'true'}}\n- {{module: load, load: {{table: {}, files: a.csv}}}}",
        t.name
    );
    t.sandbox.file("plan.yaml", plan);
    t.sandbox.lastword(&["plan", "graph", "--view", "tables"]).ok().prints(&["by_v", "follows"]);
    t.sandbox.lastword(&["plan", "run"]).ok();
}

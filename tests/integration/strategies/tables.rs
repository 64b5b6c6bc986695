//! What a strategy needs of a table, and how `init` and `check` help to provide it.

use super::{MARKED, SWEEP_ANY, at, rows, save, set, snapshot};
use testkit::*;

#[test]
fn every_table_in_cql_serves_its_strategy() {
    let sandbox = Sandbox::new();
    for strategy in STRATEGIES {
        let cql = std::fs::read_to_string(root().join(format!("cql/{strategy}.cql"))).unwrap();
        let (name, definition) = cql.split_once("EXISTS shop.").unwrap().1.split_once(' ').unwrap();
        let t = Table::define(&sandbox, name, definition, 1);
        t.configure(&format!("strategy = '{strategy}'"));
        sandbox.lastword(&["init", &t.name]).ok();
        let person = |phone, time| json!({"id": 1, "name": "Ann", "phone": phone, "at": at(time)});
        snapshot(&t, &at("02:00"), &[person("111", "01:00")], &[]);
        t.stream(&[person("999", "03:00")]);
        assert_eq!(t.get(&["id=1"]), json!({"id": 1, "name": "Ann", "phone": "999"}), "{strategy}");
    }
    sandbox.lastword(&["check"]).ok();
}

#[test]
fn a_writer_set_to_another_strategy_stops_and_shows_both() {
    for loader_first in [true, false] {
        let t = Table::under("lwt", "v text");
        t.topic.send([Message::json(&set(1, "stream", "01:00"))]);
        let load = || {
            t.configure("strategy = 'timestamp'\ncolumns = { version = false, deleted = false }");
            t.loader().args(&[save(&t, &[set(1, "file", "01:00")])]).run()
        };
        let consume = || {
            t.configure("strategy = 'lwt'\ncolumns = {}");
            t.consumer().args(&["--until-caught-up"]).run()
        };
        let (first, second, v) = if loader_first { (load(), consume(), "file") } else { (consume(), load(), "stream") };
        first.ok();
        second.exits(2).says(&["strategy is", "\"timestamp\"", "\"lwt\""]);
        assert_eq!(t.value("v", 1), v);
    }
}

#[test]
fn a_non_frozen_list_is_replaced_whole_under_lwt_and_refused_under_split_row() {
    let list = |v: &[i32], time| [json!({"id": 1, "v": v, "at": at(time)})];
    let t = Table::under("lwt", "v list<int>");
    t.stream(&list(&[1, 2], "01:00"));
    t.replay();
    assert_eq!(t.value("v", 1), json!([1, 2]));
    for outcome in ["written", "unchanged"] {
        snapshot(&t, &at("03:00"), &list(&[3], "02:00"), &[]).counts(json!({outcome: 1}));
        assert_eq!(t.value("v", 1), json!([3]));
    }

    let t = Table::under("split-row", "v list<int>");
    let ways_out = ["`v`", "frozen<list<int>>", "`lwt`"];
    t.loader().args(&[save(&t, &list(&[1], "01:00"))]).run().exits(2).says(&ways_out);
    t.consumer().args(&["--until-caught-up"]).run().exits(2).says(&ways_out);
}

/// Runs the CQL that `init` prints, and returns the table that it is for.
fn prepare(t: Table, settings: &str) -> Table {
    t.configure(settings);
    t.sandbox.lastword(&["check"]).exits(1).prints(&["needs columns"]);
    t.loader().args(&[save(&t, &[])]).run().exits(2).says(&["needs columns", " TABLE "]);
    let cql = t.sandbox.lastword(&["init"]).exits(2).stdout;
    assert_eq!(t.sandbox.lastword(&["init", "--json"]).exits(2).json()["cql"], json!([cql.trim()]));
    t.cql(&cql);
    let t = if cql.starts_with("CREATE") { t.succeeded_by("t_split") } else { t };
    t.sandbox.lastword(&["init"]).ok();
    t.sandbox.lastword(&["check"]).ok();
    t
}

#[test]
fn the_cql_that_init_prints_works_for_a_composite_key() {
    for strategy in MARKED {
        let definition = r#"(a text, "B" int, c int, d text, v text, PRIMARY KEY (("B", a), d, c))
            WITH CLUSTERING ORDER BY (d DESC, c ASC)"#;
        let t = prepare(Table::define(&Sandbox::new(), "t", definition, 1), &format!("strategy = '{strategy}'"));
        let row = |d, c, v, time| json!({"a": "x", "B": 1, "c": c, "d": d, "v": v, "at": at(time)});
        t.stream(&[row("p", 1, "old", "01:00"), row("p", 2, "newer", "03:00"), row("q", 1, "swept", "01:00")]);
        let file = [row("p", 1, "file", "01:30"), row("p", 2, "file", "01:30"), row("q", 2, "file", "01:30")];
        snapshot(&t, &at("02:00"), &file, SWEEP_ANY).counts(json!({"written": 2, "stale": 1, "swept": 1}));
        let keys = [["d=p", "c=1"], ["d=p", "c=2"], ["d=q", "c=1"], ["d=q", "c=2"]];
        let found = keys.map(|[d, c]| t.get(&["a=x", "B=1", d, c])["v"].clone());
        assert_eq!(json!(found), json!(["file", "newer", null, "file"]), "{strategy}");
        let order = t.select("d, c", r#"WHERE "B" = 1 AND a = 'x'"#);
        assert_eq!(order, [("q", 1), ("q", 2), ("p", 1), ("p", 2)].map(|(d, c)| json!({"d": d, "c": c})));
        let verified = t.verifier(save(&t, &file), &at("02:00")).args(&["--whole", "--json"]).run();
        verified.ok().reports(json!({"equal": 2, "newer": 1, "extra": 0}));
    }
}

#[test]
fn the_new_table_for_split_row_keeps_the_default_ttl_and_the_grace_period() {
    let options = "default_time_to_live = 600 AND gc_grace_seconds = 1728000";
    let t = Table::define(&Sandbox::new(), "t", &format!("({ID_AND_V}) WITH {options}"), 1);
    let t = prepare(t, "strategy = 'split-row'");
    let kept = t.sandbox.cassandra.query::<(i32, i32)>(&format!(
        "SELECT default_time_to_live, gc_grace_seconds FROM system_schema.tables \
         WHERE keyspace_name = '{}' AND table_name = 't_split'",
        t.sandbox.keyspace
    ));
    assert_eq!(kept, [(600, 1_728_000)]);
}

#[test]
fn own_columns_can_be_renamed_where_the_table_has_those_names() {
    for strategy in MARKED {
        let t = Table::new("id int PRIMARY KEY, version text, deleted text, channel text");
        t.configure(&format!("strategy = '{strategy}'"));
        t.sandbox.lastword(&["init"]).exits(2).says(&["another name", "-column`"]);
        let t = prepare(t, "version-column = 'Lw Version'\ndeleted-column = 'gone'\nchannel-column = 'via'");
        let row = |text: &str| json!({"id": 1, "version": text, "deleted": text, "channel": text});
        let dated = |text, time| {
            let mut record = row(text);
            record["at"] = at(time).into();
            record
        };
        t.stream(&[dated("new", "02:00"), dated("newer", "03:00"), dated("old", "01:00")]);
        snapshot(&t, &at("02:30"), &[dated("new", "02:00")], &[]).counts(json!({"stale": 1}));
        assert_eq!(t.get(&["id=1"]), row("newer"), "{strategy}");
        let own = json!([t.value("\"Lw Version\"", 1), t.value("gone", 1)]);
        assert_eq!(own, json!([micros(&at("03:00")) + 1, false]), "{strategy}");
    }
}

#[test]
fn a_field_cannot_set_an_own_column() {
    for strategy in MARKED {
        let t = Table::under(strategy, "v text");
        t.stream(&[json!({"id": 1, "v": "x", "version": i64::MAX, "deleted": true, "channel": "BATCH", "at": T1})]);
        assert_eq!((t.seen(), t.value("version", 1)), (rows(&[(1, "x")]), json!(micros(T1) + 1)), "{strategy}");
        t.configure("columns.version = 'v'");
        t.sandbox.lastword(&["init"]).exits(2).says(&["`version`", "own column"]);
    }
}

#[test]
fn a_channel_column_must_come_last_in_the_key() {
    let t = Table::new("id int, channel text, n int, version bigint, deleted boolean, PRIMARY KEY (id, channel, n)");
    t.configure("strategy = 'split-row'");
    t.sandbox.lastword(&["init"]).exits(2).says(&["`channel`", "last clustering"]);
}

#[test]
fn check_finds_rows_that_have_no_version() {
    let t = Table::under("lwt", "v text");
    t.stream(&[set(1, "ours", "01:00")]);
    t.sandbox.lastword(&["check"]).ok();
    t.cql("INSERT INTO t (id, v) VALUES (2, 'theirs')");
    t.sandbox.lastword(&["check"]).exits(1).prints(&["1 of 2", "no version"]);
}

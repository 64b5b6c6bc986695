//! Rows that carry their version, under `lwt` and `split-row`: markers, expiry and whole records.

use super::{MARKED, SWEEP_ANY, at, delete, rows, set, snapshot};
use testkit::*;

#[test]
fn lwt_counts_an_older_record_and_a_repeat_as_stale() {
    let t = Table::under("lwt", "v text");
    for (id, via) in Via::ALL {
        for (date, outcome, stays) in [(T2, "written", T2), (T1, "stale", T2), (T3, "written", T3)] {
            t.deliver(via, &[json!({"id": id, "v": date, "at": date})]).counts(json!({outcome: 1}));
            let version = micros(stays) + i64::from(via == Via::Stream);
            assert_eq!(t.row(id), json!({"id": id, "v": stays, "version": version, "deleted": false}), "{via:?}");
        }
    }
    t.replay().counts(json!({"read": 3, "stale": 3}));
}

#[test]
fn a_delete_stays_as_a_marker_with_no_content() {
    for strategy in MARKED {
        let t = Table::under(strategy, "v text");
        t.stream(&[set(1, "x", "01:00"), delete(1, "02:00"), delete(2, "02:00")]).counts(json!({"deleted": 2}));
        let marker = json!({"v": null, "version": micros(&at("02:00")) + 1, "deleted": true});
        assert_eq!(t.select("v, version, deleted", ""), [marker.clone(), marker], "{strategy}");
        assert_eq!(t.get(&["id=1"]), Value::Null);
        // A marker is not a row to sweep.
        snapshot(&t, &at("03:00"), &[set(3, "x", "01:00")], &["--sweep"]).counts(json!({"swept": 0}));
    }
}

#[test]
fn under_split_row_a_marker_wins_a_tie() {
    let t = Table::under("split-row", "v text");
    // At this precision a message's rank carries it into the next tick.
    t.configure("precision = 'us'");
    let next_tick = at("01:00").replace('Z', ".000001Z");
    t.stream(&[set(1, "x", "01:00"), delete(2, "01:00")]);
    let file = [json!({"id": 1, "op": "D", "at": next_tick}), json!({"id": 2, "v": "x", "at": next_tick})];
    t.try_load("a.jsonl", format!("{}\n{}", file[0], file[1]), &[])
        .exits(1)
        .counts(json!({"deleted": 1, "conflict": 1}));
    assert_eq!(t.select("version", ""), vec![json!({"version": micros(&next_tick)}); 3]);
    assert_eq!([t.get(&["id=1"]), t.get(&["id=2"])], [Value::Null, Value::Null]);
}

#[test]
fn the_content_has_the_ttl_and_the_version_has_none() {
    for strategy in MARKED {
        for default_ttl in [false, true] {
            let t = Table::under(strategy, "v text");
            if default_ttl {
                t.cql("ALTER TABLE t WITH default_time_to_live = 82800");
            } else {
                t.configure("ttl = '1d'");
            }
            for (id, via) in [(1, Via::JsonLines), (2, Via::Stream)] {
                let date = from_now(-3600);
                t.deliver(via, &[json!({"id": id, "v": "x", "at": date}), json!({"id": -id, "op": "D", "at": date})]);
                for column in ["v", "deleted"] {
                    let ttl = t.value(&format!("TTL({column})"), id);
                    assert!((82_000..=82_800).contains(&ttl.as_i64().unwrap_or(0)), "{strategy}: {column} has {ttl}");
                }
                for id in [id, -id] {
                    assert!(t.value("version", id).is_i64() && t.value("TTL(version)", id).is_null(), "{strategy}");
                }
            }
        }
    }
}

#[test]
fn an_older_record_does_not_come_back_after_expiry() {
    for strategy in MARKED {
        let t = Table::under(strategy, "v text");
        t.configure("ttl = { field = 'until' }");
        let record = |id, v, time, seconds| json!({"id": id, "v": v, "at": at(time), "until": from_now(seconds)});
        // Key 2 has expired before it arrives. Key 1 is loaded again, if the loader took too long to see it alive.
        let mut lives = (0..10).map(|n| (format!("02:0{n}"), 3 << n));
        let time = lives.find_map(|(time, seconds)| {
            let file = [json!({"id": 1, "v": "brief", "at": at(&time), "until": from_now(seconds)})];
            (t.deliver(Via::JsonLines, &file).json()["written"] == 1).then_some(time)
        });
        t.stream(&[record(2, "late", "02:00", -60)]).counts(json!({"deleted": 1}));
        eventually("the row has expired", || t.value("deleted", 1).is_null());
        assert_eq!(t.value("version", 1), micros(&at(&time.unwrap())));

        for via in [Via::JsonLines, Via::Stream] {
            t.deliver(via, &[record(1, "older", "01:00", 3600), record(2, "older", "01:00", 3600)]);
            assert_eq!(t.seen(), rows(&[]), "{strategy}, {via:?}");
        }
        assert_eq!(t.get(&["id=1"]), Value::Null);
        t.stream(&[record(1, "newer", "03:00", 3600)]);
        assert_eq!(t.seen(), rows(&[(1, "newer")]), "{strategy}");
    }
}

#[test]
fn a_record_must_be_whole_unless_absent_means_null() {
    for strategy in MARKED {
        let t = Table::under(strategy, "v text, w text");
        t.stream(&[1, 2].map(|id| json!({"id": id, "v": "old", "w": "old", "at": at("01:00")})));
        let parts = [(Via::JsonLines, [set(1, "new", "02:00")]), (Via::Stream, [set(2, "new", "02:00")])];
        for (via, part) in &parts {
            let reason = t.rejections(*via, part).remove(0);
            assert!(reason.contains("whole rows") && reason.contains("absent"), "{strategy}: {reason}");
        }
        assert_eq!(t.seen(), [1, 2].map(|id| json!({"id": id, "v": "old", "w": "old"})), "{strategy}");
        t.configure("absent = 'null'");
        for (via, part) in &parts {
            t.deliver(*via, part);
        }
        assert_eq!(t.seen(), [1, 2].map(|id| json!({"id": id, "v": "new", "w": null})), "{strategy}");
    }
}

#[test]
fn a_row_of_nulls_is_still_a_row_and_an_unmapped_column_is_left_alone() {
    for strategy in MARKED {
        let t = Table::under(strategy, "v text, legacy text");
        t.configure("columns.legacy = false");
        t.deliver(Via::JsonLines, &[set(1, "x", "01:00"), set(2, "x", "01:00")]);
        let batch = if strategy == "lwt" { "" } else { "AND channel = 'BATCH'" };
        t.cql(&format!("UPDATE t SET legacy = 'theirs' WHERE id IN (1, 2) {batch}"));
        let file = [json!({"id": 1, "v": null, "at": at("02:00")})];
        snapshot(&t, &at("03:00"), &file, SWEEP_ANY).counts(json!({"written": 1, "swept": 1}));
        assert_eq!([t.get(&["id=1"]), t.get(&["id=2"])], [json!({"id": 1, "v": null}), Value::Null], "{strategy}");
        assert_eq!(t.value("legacy", 1), "theirs", "{strategy}");
    }
}

#[test]
fn explain_gives_every_cell_the_version_of_its_row() {
    for strategy in MARKED {
        let t = Table::under(strategy, "a int, b int");
        t.load("a.csv", format!("id,a,b,at\n1,1,1,{T1}\n2,1,,{T3}\n"));
        t.stream(&[(1, 4), (1, 5), (2, 6)].map(|(id, a)| json!({"id": id, "a": a, "b": null, "at": T2})));
        for (id, a, version, rank, channel) in [(1, 5, micros(T2), 2, "stream"), (2, 1, micros(T3), 0, "batch")] {
            let explained = t.get(&[&format!("id={id}"), "--explain"]);
            assert_eq!(explained["strategy"], strategy);
            assert_eq!(explained["row"], json!({"id": id, "a": a, "b": null}));
            for cell in ["a", "b"].map(|column| &explained["cells"][column]) {
                let story = json!([cell["version"], cell["rank"], cell["channel"]]);
                assert_eq!(story, json!([version + rank, rank, channel]), "{explained}");
            }
        }
    }
}

#[test]
fn a_column_that_only_one_channel_feeds_is_refused() {
    let t = Table::new("id int PRIMARY KEY, v text, w text, version bigint, deleted boolean");
    t.configure("strategy = 'lwt'\nbatch.columns.w = false");
    t.try_load("a.csv", format!("id,v,at\n1,x,{T1}\n"), &[]).exits(2).says(&["`w`", "whole rows"]);
}

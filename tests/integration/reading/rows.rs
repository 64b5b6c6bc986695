//! Which rows a reader sees, and in what order.

use std::collections::BTreeMap;

use itertools::Itertools;
use rand::prelude::*;

use super::ways::{Row, each_way, load, row, stream};
use testkit::*;

fn key(id: i32) -> Row {
    row(json!({"id": id}))
}

#[test]
fn the_freshest_row_is_seen_and_a_deleted_one_is_not() {
    for strategy in STRATEGIES {
        let t = Table::under(strategy, "v text");
        load(&t, (1..=4).map(|id| json!({"id": id, "v": "file", "at": T2})));
        let changes = [
            json!({"id": 2, "v": "stream", "at": T3}),
            json!({"id": 3, "v": "late", "at": T1}),
            json!({"id": 4, "op": "D", "at": T3}),
            json!({"id": 5, "v": null, "at": T1}),
        ];
        stream(&t, changes);
        let is_dated = !["pause", "eventual"].contains(&strategy);
        let with = |id, v: Value| Some(row(json!({"id": id, "v": v})));
        let third = with(3, json!(if is_dated { "file" } else { "late" }));
        let expected = [None, with(1, json!("file")), with(2, json!("stream")), third, None, with(5, json!(null))];
        each_way(&t, |way| {
            for (id, row) in (0..).zip(&expected) {
                assert_eq!(&way.get(&key(id)), row, "{strategy}");
                assert_eq!(way.partition(&key(id), 1), row.as_slice(), "{strategy}");
            }
            assert_eq!(way.get_many(&[2, 4, 1, 2].map(key)), [2, 4, 1, 2].map(|id| expected[id].clone()));
            assert_eq!(way.get_many(&[]), []);

            let (streamed, deleted) = (way.explain(&key(2)), way.explain(&key(4)));
            assert_eq!((&streamed["strategy"], &streamed["row"]["v"]), (&json!(strategy), &json!("stream")));
            assert_eq!(streamed["cells"]["v"]["date"], json!(is_dated.then_some(T3)));
            assert_eq!((&deleted["row"], &deleted["cells"]), (&json!(null), &json!({})));
            let reasons = match strategy {
                "timestamp" => [format!("the stream's record of {T3}"), "no row".into()],
                "lwt" => [format!("record of {T3}, is the newest"), format!("delete or expiry of {T3}")],
                "split-row" => [format!("{T3}, is newer than a file's record of {T2}"), "stream's delete".into()],
                _ => ["last write wins".into(), "no row".into()],
            };
            for (explanation, reason) in [&streamed, &deleted].into_iter().zip(reasons) {
                assert!(explanation["reason"].as_str().unwrap().contains(&reason), "{reason}: {explanation}");
            }
            if strategy == "split-row" {
                let stored = deleted["stored"].as_array().unwrap().iter();
                let stored = stored.map(|it| json!([it["channel"], it["wins"], it["row"]["v"]])).collect_vec();
                assert_eq!(stored, [json!(["batch", false, "file"]), json!(["stream", true, null])]);
            }
        });
    }
}

/// The keys have one channel's row or both, and a long run of them is deleted.
#[test]
fn pages_of_any_size_give_each_key_once_in_the_tables_order() {
    for (seed, strategy) in (1..).zip(STRATEGIES) {
        let mut random = StdRng::seed_from_u64(seed);
        let t = Table::keyed(
            &Sandbox::new(),
            "t",
            strategy,
            "p int, a int, b text, v text",
            ("p", &["a ASC", "b DESC"]),
            1,
        );
        let (mut file, mut changes, mut model) = (Vec::new(), Vec::new(), BTreeMap::new());
        for (p, a, (place, b)) in itertools::iproduct!(0..2, -6..14, ["z", "m", "a", ""].into_iter().enumerate()) {
            let record = |v: &str, op: &str, at: &str| json!({"p": p, "a": a, "b": b, "v": v, "op": op, "at": at});
            let fate = if (0..10).contains(&a) { 0 } else { random.random_range(0..5) };
            file.extend((fate < 3).then(|| record("file", "", T1)));
            changes.extend([0, 1, 3].contains(&fate).then(|| record("stream", if fate == 0 { "D" } else { "" }, T2)));
            if let Some(v) = [None, Some("stream"), Some("file"), Some("stream"), None][fate].filter(|_| p == 1) {
                model.insert((a, place), row(json!({"p": p, "a": a, "b": b, "v": v})));
            }
        }
        load(&t, file);
        stream(&t, changes);
        let all = model.values().cloned().collect_vec();
        each_way(&t, |way| {
            for limit in [1, 2, 3, 7, all.len(), 1000] {
                assert_eq!(way.partition(&row(json!({"p": 1})), limit), all, "{strategy}, limit {limit}");
            }
            for a in [-6, 3, 13] {
                let some = model.range((a, 0)..(a + 1, 0)).map(|(_, row)| row.clone()).collect_vec();
                assert_eq!(way.partition(&row(json!({"p": 1, "a": a})), 1), some, "{strategy}, a = {a}");
            }
            assert_eq!(way.partition(&row(json!({"p": 2})), 5), []);
        });
    }
}

#[test]
fn a_page_ends_early_after_many_markers_or_many_bytes() {
    let t = Table::keyed(&Sandbox::new(), "t", "split-row", "p int, c int, v text", ("p", &["c ASC"]), 1);
    let marker = |c| json!({"p": 1, "c": c, "v": "x", "op": if c < 10_050 { "D" } else { "" }, "at": T1});
    let large = |c| json!({"p": 2, "c": c, "v": "x".repeat(1 << 20), "at": T1});
    load(&t, (0..10_052).map(marker).chain((0..6).map(large)));
    each_way(&t, |way| assert_eq!([1, 2].map(|p| way.partition(&row(json!({"p": p})), 100).len()), [2, 6]));
    let server = t.serve(&[]);
    for (p, count) in [(1, 0), (2, 4)] {
        let page = server.ask("GET", &format!("/v1/{}/rows?p={p}", t.name), &[], "").json();
        assert!(page["rows"].as_array().unwrap().len() == count && page["cursor"].is_string(), "partition {p}");
    }
}

#[test]
fn an_expired_row_is_not_seen() {
    for strategy in ["timestamp", "lwt", "split-row"] {
        let t = Table::under(strategy, "v text");
        t.configure("ttl = '1h'");
        load(
            &t,
            [json!({"id": 1, "v": "soon", "at": from_now(-3597)}), json!({"id": 2, "v": "later", "at": from_now(0)})],
        );
        eventually("the row expires", || t.seen().len() == 1);
        each_way(&t, |way| {
            assert_eq!(way.get_many(&[1, 2].map(key)), [None, Some(row(json!({"id": 2, "v": "later"})))]);
            assert!((3000..=3600).contains(&way.explain(&key(2))["cells"]["v"]["ttl"].as_i64().unwrap()));
        });
    }
}

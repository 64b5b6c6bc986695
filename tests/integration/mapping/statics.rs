//! Static columns, which have the value of their partition's newest record.

use itertools::Itertools;
use rand::prelude::*;

use super::*;

fn orders(partitions: i32) -> Table {
    let columns = "id int, n int, v text, owner text STATIC, city text STATIC, PRIMARY KEY (id, n)";
    Table::create(&Sandbox::new(), "t", columns, partitions)
}

fn line(id: i32, n: i32, owner: &str, at: &str) -> Value {
    json!({"id": id, "n": n, "v": "x", "owner": owner, "city": owner.chars().rev().collect::<String>(), "at": at})
}

/// A file whose rows are `id,n,owner,at`.
fn file(rows: &[(i32, i32, &str, &str)]) -> String {
    let row = |(id, n, owner, at): &(i32, i32, &str, &str)| format!("{id},{n},x,{owner},c,{at}\n");
    format!("id,n,v,owner,city,at\n{}", rows.iter().map(row).join(""))
}

#[test]
fn the_newest_record_of_a_partition_wins_in_any_order() {
    for_each_seed(&[1, 2], |random| {
        let t = orders(1);
        let date = |second: i64| iso(micros(T1) + second * 1_000_000);
        let mut records = (0..120)
            .map(|index| line(index % 10, random.random_range(0..4), &format!("o{index}"), &date(index.into())))
            .collect_vec();
        records.shuffle(random);
        for some in records.chunks(30) {
            t.deliver(Via::ALL.choose(random).unwrap().1, some);
        }
        for id in 0..10 {
            assert_eq!(t.value("owner", id), format!("o{}", 110 + id));
        }
    });
}

#[test]
fn on_equal_dates_the_later_row_wins_whole() {
    let t = orders(1);
    for (id, via) in Via::ALL {
        t.deliver(via, &[line(id, 1, "za", T1), line(id, 1, "zb", T1), line(id, 2, "az", T1), line(id, 3, "ay", T1)]);
        assert_eq!((t.value("owner", id), t.value("city", id)), (json!("ay"), json!("ya")), "{via:?}");
    }
    t.replay();
    assert_eq!(t.value("owner", 3), "ay");
    t.try_load("late.csv", file(&[(1, 9, "other", T1)]), &[]).exits(1).says(&["same date"]);
}

#[test]
fn a_snapshot_compares_them_apart_from_the_rows() {
    let t = orders(1);
    let night = file(&[(1, 1, "old", T1), (1, 2, "new", T2), (2, 1, "b", T1)]);
    t.snapshot(&night, &[]).ok();
    t.untouched_by(|| t.snapshot(&night, &[])).ok().counts(json!({"unchanged": 3}));
    t.verify(&night, &["--whole"]).ok();
    // A part of the partition says nothing against its later rows.
    t.untouched_by(|| t.snapshot(file(&[(1, 1, "old", T1)]), &[])).ok();
    t.verify(file(&[(1, 1, "old", T1)]), &[]).ok();

    let renamed = file(&[(1, 1, "old", T1), (1, 2, "new", T2), (2, 1, "renamed", T1)]);
    assert_eq!(t.verify(&renamed, &[]).exits(1).json()["statics"]["different"], 1);
    t.snapshot(&renamed, &[]).ok();
    assert_eq!(t.value("owner", 2), "renamed");
    t.snapshot(file(&[(3, 1, "a", T1), (3, 2, "b", T1)]), &[]).exits(3).says(&["static", "line 2", "line 3"]);
}

#[test]
fn a_sweep_clears_those_of_a_partition_that_it_empties() {
    let t = orders(1);
    t.load("a.csv", file(&[(1, 1, "old", T1), (1, 2, "new", T2), (2, 1, "b", T1), (3, 1, "c", T1), (4, 1, "d", T1)]));
    t.stream(&[json!({"id": 3, "n": 1, "op": "D", "at": T2}), line(4, 2, "later", &from_now(0))]);
    let night = file(&[(1, 1, "old", T1)]);
    t.load_whole(&night, NIGHT, &[])
        .ok()
        .reports(json!({"swept": 3, "statics": {"written": 1, "swept": 2, "conflict": 0}}));
    assert_eq!(
        t.select("id, n, owner", "").into_iter().sorted_by_key(|row| row["id"].as_i64()).collect_vec(),
        [json!({"id": 1, "n": 1, "owner": "old"}), json!({"id": 4, "n": 2, "owner": "later"})]
    );
    t.verify(&night, &["--whole"]).ok();
    t.try_load("late.csv", file(&[(2, 1, "b", T1)]), &[]);
    assert_eq!(t.ids(), [1, 4]);
}

#[test]
fn readers_replays_and_the_library_know_them() {
    let t = orders(1);
    let table = crate::reading::ways::open(&t);
    block_on(table.write(&line(1, 1, "ab", T2))).unwrap();
    block_on(table.write(&line(1, 2, "older", T1))).unwrap();
    assert_eq!(t.get(&["id=1", "n=2"]), json!({"id": 1, "n": 2, "v": "x", "owner": "ab", "city": "ba"}));

    let unreadable =
        |id, owner: &str| json!({"id": id, "n": 1, "v": "x", "owner": owner, "city": "c", "at": "03/03/2024 10:00"});
    t.try_load("a.jsonl", unreadable(1, "file").to_string(), &["--max-rejects", "1"]).ok();
    t.rejections(Via::Stream, &[unreadable(2, "stream")]);
    t.replace_contract("modified.format = '%d/%m/%Y %H:%M'\ntimezone = 'UTC'");
    t.sandbox.lastword(&["rejects", "replay", &t.name]).ok();
    assert_eq!([1, 2].map(|id| t.value("owner", id)), ["file", "stream"]);
}

#[test]
fn those_of_another_client_must_be_adopted() {
    let t = orders(1);
    t.configure("columns = { owner = false, city = false }");
    t.load("a.csv", file(&[(1, 1, "ours", T1)]));
    t.cql("UPDATE t SET owner = 'theirs' WHERE id = 1");
    t.configure("columns = {}");
    t.try_load("a.csv", file(&[(1, 1, "ours", T2)]), &[]).exits(3).says(&["--restate"]);
    t.try_consume(&[]).exits(3);
    std::thread::sleep(std::time::Duration::from_millis(5));
    t.load_whole(&file(&[(1, 1, "ours", T1)]), &from_now(0), &["--restate"]).ok();
    t.consume();
    assert_eq!(t.value("owner", 1), "ours");
}

#[test]
fn rows_of_one_partition_from_several_kafka_partitions_never_mix_their_values() {
    let t = orders(2);
    let message =
        |id, n, owner| Message::json(&line(id, n, owner, T1)).key(format!("{id}/{n}")).partition(n).stamped(T1);
    t.topic.send((0..20).flat_map(|id| [message(id, 0, "az"), message(id, 1, "za")]));
    t.consume().counts(json!({"written": 40}));
    for id in 0..20 {
        let (owner, city) = (t.value("owner", id), t.value("city", id));
        assert!(
            [("az", "za"), ("za", "az")].contains(&(owner.as_str().unwrap(), city.as_str().unwrap())),
            "{owner} {city}"
        );
    }
}

#[test]
fn what_a_sweep_has_written_does_not_pass_for_a_later_row() {
    let t = orders(1);
    t.load("a.csv", file(&[(1, 1, "a", T1)]));
    t.load_whole(&file(&[(1, 1, "b", T1)]), T2, &[]).ok();
    t.verify(file(&[(1, 1, "c", T1)]), &[]).exits(1);
    t.snapshot(file(&[(1, 1, "c", T1)]), &[]).exits(1).says(&["--restate"]);
}

#[test]
fn they_are_refused_where_a_newer_row_may_expire_first() {
    let t = orders(1);
    t.configure("ttl.field = 'until'");
    t.try_load("a.csv", file(&[(1, 1, "a", T1)]), &[]).exits(2).says(&["static", "`ttl`"]);
}

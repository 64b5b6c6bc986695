//! Two loads that give one key different content at one date.

use lastword::client::{Client, Error};
use rustix::process::Signal;

use super::*;

#[test]
fn a_corrected_file_is_a_conflict_until_it_is_restated() {
    for strategy in DATED {
        let t = Table::under(strategy, "name text, cents int, phone text");
        t.load("a.csv", format!("id,name,cents,phone,at\n1,Ada,99900,,{T1}\n2,Bo,1,,{T1}\n"));
        let corrected = format!("id,name,cents,phone,at\n1,Adele,999,555,{T1}\n2,Bo,1,,{T1}\n");
        let run = t.untouched_by(|| t.try_load("b.csv", &corrected, &[]));
        run.exits(1).counts(json!({"conflict": 1, "unchanged": 1, "written": 0})).says(&["same date", "--restate"]);
        assert_eq!(t.seen()[0], json!({"id": 1, "name": "Ada", "cents": 99900, "phone": null}), "{strategy}");

        t.try_load("b.csv", &corrected, &["--as-of", T2, "--restate"]).ok().counts(json!({"repaired": 1}));
        assert_eq!(t.seen()[0], json!({"id": 1, "name": "Adele", "cents": 999, "phone": "555"}), "{strategy}");
    }
}

#[test]
fn a_large_file_is_compared_once_an_earlier_load_has_reached_its_dates() {
    for strategy in DATED {
        let t = Table::under(strategy, "v text");
        t.load("a.csv", file_of(0..MANY, "a", T1)).counts(json!({"written": MANY, "unchanged": null}));
        let again = t.untouched_by(|| t.try_load("b.csv", file_of(0..MANY, "a", T1).replace("\n7,a", "\n7,z"), &[]));
        again.exits(1).counts(json!({"conflict": 1, "unchanged": MANY - 1}));
        assert_eq!(t.count_of("a"), MANY as usize, "{strategy}");
        t.load("c.csv", file_of(0..MANY, "c", T2)).counts(json!({"written": MANY, "unchanged": null}));
    }
}

#[test]
fn a_file_that_is_small_beside_its_table_is_read_by_key() {
    let t = Table::under("timestamp", "v text");
    t.load("a.csv", file_of(0..20 * MANY, "a", T1));
    let again = t.try_load("b.csv", file_of(0..MANY, "a", T1).replace("\n7,a", "\n7,z"), &[]).exits(1);
    let requests = again.counts(json!({"conflict": 1, "unchanged": MANY - 1})).json()["requests"].as_i64();
    assert!(requests > Some(MANY.into()), "{requests:?} requests cannot have read each key");
}

#[test]
fn a_value_for_a_null_of_the_same_date_is_a_conflict_and_for_a_later_null_stale() {
    let t = Table::under("timestamp", "a int, b int");
    t.load("a.csv", format!("id,a,b,at\n1,1,,{T1}\n2,,,{T1}\n3,1,5,{T1}\n4,1,,{T3}\n"));
    let corrected = format!("id,a,b,at\n1,1,5,{T1}\n2,,5,{T1}\n");
    t.try_load("b.csv", &corrected, &[]).exits(1).counts(json!({"conflict": 2}));
    t.try_load("b.csv", &corrected, &["--as-of", T2]).ok().counts(json!({"repaired": 2}));
    t.stream(&[json!({"id": 3, "b": null, "at": T2})]);
    t.load("c.csv", format!("id,a,b,at\n3,1,5,{T1}\n")).counts(json!({"stale": 1}));
    assert_eq!([1, 2, 3].map(|id| t.value("b", id)), [json!(5), json!(5), Value::Null]);
}

#[test]
fn a_row_that_a_delete_of_its_own_date_hides_is_a_conflict() {
    for strategy in DATED {
        let t = Table::under(strategy, "v text");
        t.load("a.csv", format!("id,v,op,at\n1,,D,{T1}\n2,,D,{T2}\n"));
        t.load("next.csv", format!("id,v,op,at\n3,,D,{T3}\n"));
        let run = t.try_load("b.csv", format!("id,v,op,at\n1,b,,{T1}\n2,b,,{T1}\n"), &[]);
        run.exits(1).counts(json!({"conflict": 1, "stale": 1}));
    }
}

#[test]
fn whole_seconds_do_not_lose_to_a_message_of_their_own_second() {
    for strategy in DATED {
        let t = Table::under(strategy, "v text");
        let change = |id, at: &str| json!({"id": id, "v": "stream", "at": at});
        t.stream(&[change(1, "2024-03-01T10:00:00.400Z"), change(2, "2024-03-01T10:00:01.400Z")]);
        let file = file_of(1..=3, "file", "2024-03-01T10:00:00Z");
        t.try_load("a.csv", &file, &[]).exits(1).counts(json!({"conflict": 1, "stale": 1, "written": 1}));
        t.try_load("a.csv", &file, &["--as-of", "2024-03-01T10:00:01Z"])
            .ok()
            .counts(json!({"repaired": 1, "stale": 1}));
        assert_eq!(t.seen().iter().map(|row| &row["v"]).collect::<Vec<_>>(), ["file", "stream", "file"], "{strategy}");
    }
}

#[test]
fn a_snapshot_whose_time_is_later_than_its_export_undoes_nothing() {
    for strategy in DATED {
        let t = Table::under(strategy, "v text");
        t.stream(&[json!({"id": 1, "v": "fresh", "at": T2})]);
        let run = t.try_load("a.csv", file_of([1], "old", T1), &["--as-of", T3]);
        run.exits(1).counts(json!({"conflict": 1, "stale": 0})).says(&["later than the export"]);
        t.try_load("a.csv", format!("id,v,op,at\n1,,D,{T1}\n"), &["--as-of", T3]).exits(1);
        assert_eq!(t.count_of("fresh"), 1, "{strategy}");
    }
}

#[test]
fn two_loads_at_once_do_not_blend_unnoticed() {
    let t = Table::under("timestamp", "a int, b int");
    t.load("first.csv", format!("id,a,b,at\n0,0,0,{T2}\n"));
    let file = |a, b| (1..=200).fold("id,a,b,at\n".to_owned(), |file, id| file + &format!("{id},{a},{b},{T1}\n"));
    t.sandbox.file("slow.csv", file(1, 2));
    let before = t.writes();
    let slow = t.loader().args(&["slow.csv", "--rate", "20"]).spawn();
    eventually("the slow load has settled what it will write", || t.writes() > before);
    // This one finds no row for most keys, and writes them before the other does.
    slow.signal(Signal::STOP);
    t.try_load("quick.csv", file(2, 1), &[]);
    slow.signal(Signal::CONT);
    let slow = slow.wait();
    assert!(t.rows().iter().any(|row| row["a"] == 2 && row["b"] == 2));
    slow.exits(1).says(&["same date"]);
}

#[test]
fn two_services_that_write_one_tick_do_not_blend_unnoticed() {
    let t = Table::under("timestamp", "a int, b int");
    t.init();
    let open =
        || block_on(async { Client::open(t.sandbox.folder().join("lastword.toml")).await?.table(&t.name).await });
    let (one, other) = (open().unwrap(), open().unwrap());
    for (id, second) in (0..40).zip([&one, &other].into_iter().cycle()) {
        let [x, y] = [(1, 2), (2, 1)].map(|(a, b)| json!({"id": id, "a": a, "b": b, "at": T1}));
        let answers = block_on(futures::future::join(one.write(&x), second.write(&y)));
        let is_refused = matches!(answers, (Err(Error::Refused(_)), _) | (_, Err(Error::Refused(_))));
        assert!(is_refused, "key {id}: {answers:?}");
        // One process does not even blend.
        assert!(id % 2 == 1 || t.value("a", id) != t.value("b", id), "key {id}");
    }
}

#[test]
fn a_key_that_another_export_of_the_same_time_has_written_is_not_passed_over_by_a_sweep() {
    let t = Table::under("timestamp", "v text");
    t.configure("modified = {}\nstream = {}");
    t.load_whole("id,v\n1,a\n2,a\n", T2, &[]).ok();
    t.load_whole("id,v\n1,a\n", T2, &[]).exits(1).says(&["conflicts: 1"]);
    t.load_whole("id,v\n1,a\n", T3, &[]).ok().counts(json!({"swept": 1}));
}

#[test]
fn a_marker_does_not_tie_with_a_row_that_expires() {
    let t = Table::under("split-row", "v text");
    t.cql("ALTER TABLE t WITH default_time_to_live = 1000");
    t.load("a.csv", file_of([1], "a", T1));
    t.try_load("b.csv", format!("id,op,at\n1,D,{T1}\n"), &[]).exits(1).counts(json!({"conflict": 1}));
    assert_eq!(t.count_of("a"), 1);
}

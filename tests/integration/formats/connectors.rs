//! What a producer's messages say of their dates and keys, and what `check` makes of it.

use testkit::*;

const BY_CUSTOMER: &str = "customer int, id int, v text, PRIMARY KEY (customer, id)";

fn mirror(columns: &str) -> Table {
    let t = Table::new(columns);
    t.configure("stream.format = 'debezium'");
    t
}

/// An event whose source has the key `id`.
fn event(connector: &str, op: &str, before: Value, after: Value, committed: &str) -> Message {
    let key = json!({"id": if after.is_null() { &before["id"] } else { &after["id"] }});
    let source = json!({"connector": connector, "ts_us": micros(committed)});
    Message::json(&json!({"op": op, "before": before, "after": after, "source": source})).key(key.to_string())
}

fn update(before: Value, after: Value) -> Message {
    event("postgresql", "u", before, after, T1)
}

fn check(t: &Table) -> Outcome {
    t.sandbox.lastword(&["check"])
}

#[track_caller]
fn assert_passes_without(t: &Table, words: &str) {
    let outcome = check(t).ok();
    assert!(!outcome.stdout.contains(words), "{outcome}");
}

#[test]
fn the_tables_modified_dates_its_files_and_not_a_change_log() {
    let t = mirror("id int PRIMARY KEY, v text, at timestamp");
    t.configure("modified.unit = 'ms'");
    // The transaction that commits last began first.
    let row = |v: &str, began: &str| json!({"id": 1, "v": v, "at": micros(began) / 1000});
    t.topic.send([
        event("postgresql", "c", Value::Null, row("first", T2), T2),
        event("postgresql", "u", Value::Null, row("last", T1), T3),
    ]);
    t.consume().counts(json!({"written": 2}));
    t.load("a.csv", format!("id,v,at\n1,file,{T2}\n2,file,{T2}\n"));
    assert_eq!((t.value("v", 1), t.value("toUnixTimestamp(at)", 1)), (json!("last"), json!(micros(T1) / 1000)));
    assert_eq!(t.value("WRITETIME(v)", 2), micros(T2));
}

#[test]
fn kafkas_timestamp_settles_the_hour_that_occurs_twice() {
    let t = Table::new(ID_AND_V);
    t.configure("timezone = 'Europe/Paris'");
    let change = |id: i32, v: &str, wall: &str, published: &str| {
        let row = json!({"id": id, "v": v, "at": format!("2024-10-27 {wall}:00")});
        Message::json(&row).key(id.to_string()).stamped(&format!("2024-10-27T{published}:00Z"))
    };
    t.topic.send([
        change(1, "old", "02:50", "00:50"),
        change(1, "new", "02:10", "01:10"),
        // These were held up for hours.
        change(2, "old", "02:50", "09:00"),
        change(2, "new", "02:10", "09:00"),
        change(3, "new", "03:01", "09:00"),
        change(3, "old", "02:10", "09:01"),
    ]);
    t.consume();
    assert_eq!(t.rows(), [1, 2, 3].map(|id| json!({"id": id, "v": "new"})));
}

#[test]
fn check_names_the_connector_and_what_it_needs() {
    let t = mirror(ID_AND_V);
    let row = json!({"id": 1, "v": "x"});
    t.topic.send([update(Value::Null, row.clone())]);
    check(&t).ok().prints(&["`postgresql`", "skipped.operations=none"]);
    assert_passes_without(&t, "REPLICA IDENTITY");

    t.configure("ttl = '3000d'");
    check(&t).exits(1).prints(&["needs whole rows", "REPLICA IDENTITY FULL"]);
    t.topic.send([update(row.clone(), row.clone())]);
    assert_passes_without(&t, "REPLICA IDENTITY");

    t.topic.send([event("mariadb", "u", row.clone(), row, T2)]);
    check(&t).ok().prints(&["`mariadb`", "start of their statement", "give --as-of a time"]);
}

#[test]
fn check_sees_a_key_that_goes_beyond_the_sources() {
    let t = mirror(BY_CUSTOMER);
    let row = json!({"id": 5, "customer": 7, "v": "x"});
    t.topic.send([event("postgresql", "c", Value::Null, row.clone(), T1)]);
    check(&t).ok().prints(&["key has `customer`", "REPLICA IDENTITY FULL"]);
    t.topic.send([update(Value::Null, row.clone())]);
    check(&t).exits(1).prints(&["key has `customer`", "key-never-changes"]);
    t.configure("stream.key-never-changes = true");
    check(&t).ok().prints(&["a delete would stop the table"]);
    t.topic.send([event("postgresql", "d", json!({"id": 5, "customer": 0, "v": null}), Value::Null, T1)]);
    check(&t).exits(1).prints(&["a delete has no value there"]);
    t.topic.send([update(row.clone(), row)]);
    assert_passes_without(&t, "REPLICA IDENTITY");
}

#[test]
fn check_sees_a_key_that_leaves_out_the_sources() {
    let t = mirror("email text PRIMARY KEY, v text");
    let row = |id: i32, email: &str| json!({"id": id, "email": email, "v": "x"});
    // One row gives up its address before the other takes it.
    t.topic.send([
        update(row(1, "a"), row(1, "a")),
        update(row(1, "a"), row(1, "b")),
        update(row(2, "c"), row(2, "a")),
    ]);
    check(&t).ok().prints(&["source's key has `id`", "unique"]);
    t.topic.send([update(row(3, "d"), row(3, "a"))]);
    check(&t).exits(1).prints(&["source's key has `id`", "share a row"]);
}

#[test]
fn check_notes_messages_with_no_key_on_several_partitions() {
    let keyless = || [Message::json(&json!({"id": 1, "v": "x", "at": T1}))];
    let single = Table::new(ID_AND_V);
    single.topic.send(keyless());
    assert_passes_without(&single, "no key");

    let t = Table::create(&Sandbox::new(), "t", ID_AND_V, 2);
    t.topic.send(keyless());
    check(&t).ok().prints(&["have no key", "partitioned-by-row"]);
    t.configure("stream.partitioned-by-row = true");
    assert_passes_without(&t, "no key");
}

#[test]
fn check_faults_whole_seconds_that_the_settings_take_for_finer() {
    let t = Table::new(ID_AND_V);
    let change = |time: String| Message::json(&json!({"id": 1, "v": "x", "at": format!("2024-03-01T10:00:{time}Z")}));
    t.topic.send((0..19).map(|second| change(format!("{second:02}"))));
    check(&t).ok();
    t.topic.send([change("19".into())]);
    check(&t).exits(1).prints(&["whole seconds", "precision = \"s\"", "`format`"]);
    t.configure("precision = 's'");
    check(&t).ok();
    t.configure("precision = 'ms'\nmodified.format = '%Y-%m-%dT%H:%M:%SZ'");
    check(&t).ok();
    t.configure("stream.modified.field = 'at'");
    check(&t).exits(1);
    t.topic.send([change("20.5".into())]);
    check(&t).ok();
}

#[test]
fn an_unknown_connector_stops_the_table_until_the_settings_accept_it() {
    let t = mirror(ID_AND_V);
    t.topic.send([event("scylla", "u", Value::Null, json!({"id": 1, "v": "x"}), T1)]);
    t.consumer().args(&["--until-caught-up"]).run().exits(2).says(&["`scylla`", "set `connector`"]);
    assert!(t.rows().is_empty());
    assert!(check(&t).stdout.contains("set `connector`"));
    t.configure("stream.connector = 'scylla'");
    t.consume().counts(json!({"written": 1}));
}

#[test]
fn a_null_vector_stops_the_table_until_the_settings_say_what_it_means() {
    let t = mirror(&Cassandra::known_types("id int PRIMARY KEY, v text, place vector<float, 2>"));
    t.topic.send([event("postgresql", "c", Value::Null, json!({"id": 1, "v": "old", "place": [1, 2]}), T1)]);
    t.consume();
    t.topic.send([update(Value::Null, json!({"id": 1, "v": "new", "place": null}))]);
    t.consumer().args(&["--until-caught-up"]).run().exits(2).says(&["`place` is null", "REPLICA IDENTITY FULL"]);
    assert!(check(&t).stdout.contains("null-arrays"));
    t.configure("stream.null-arrays = 'unchanged'");
    t.consume();
    assert_eq!(t.row(1), json!({"id": 1, "v": "new", "place": [1.0, 2.0]}));
}

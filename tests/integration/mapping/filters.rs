//! `where`, `only` and `delete-when`.

use super::*;

fn record(id: i32, is_test: impl Into<Value>, at: &str) -> Value {
    json!({"id": id, "v": at, "is_test": is_test.into(), "at": at})
}

#[test]
fn a_row_that_leaves_the_filter_goes_in_any_order() {
    for strategy in ["timestamp", "lwt", "split-row"] {
        let t = Table::under(strategy, "v text");
        t.configure("where = 'NOT is_test'");
        for (id, via) in Via::ALL {
            t.deliver(via, &[record(id, true, T2), record(id + 10, false, T1), record(id + 20, Value::Null, T1)]);
            t.deliver(via, &[record(id, false, T1), record(id + 10, true, T2)]);
        }
        assert_eq!(t.seen(), [] as [Value; 0], "{strategy}");
        t.stream(&[record(1, false, T3)]);
        assert_eq!(t.seen(), [json!({"id": 1, "v": T3})], "{strategy}");
    }
}

#[test]
fn a_new_filter_removes_rows_with_the_next_snapshot_and_verify_applies_it() {
    let t = Table::new(ID_AND_V);
    let file = format!("id,v,is_test,at\n1,a,false,{T1}\n2,a,true,{T1}\n");
    t.snapshot(&file, &[]).ok();
    t.configure("where = 'NOT is_test'");
    t.verify(&file, &["--whole"]).exits(1).reports(json!({"different": 1}));
    t.untouched_by(|| t.snapshot(&file, &[])).exits(3).says(&["`where` would delete 1 of 2"]);
    t.snapshot(&file, &["--max-deletes", "1"]).ok();
    t.verify(&file, &["--whole"]).ok();
    assert_eq!(t.ids(), [1]);
}

#[test]
fn a_record_that_lacks_the_filters_field_deletes_nothing() {
    let t = Table::new(ID_AND_V);
    t.configure("where = 'NOT is_test'");
    t.stream(&[record(1, false, T1)]);
    assert!(t.rejections(Via::Stream, &[json!({"id": 1, "v": "b", "at": T2})])[0].contains("is_test"));
    t.untouched_by(|| t.load_whole(&format!("id,v,istest2,at\n1,b,false,{T2}\n"), T3, &[])).exits(3).says(&["is_test"]);
    t.configure("where = 'NOT is_tset'\nabsent = 'null'");
    t.untouched_by(|| t.try_load("a.jsonl", record(1, false, T2).to_string(), &[])).exits(3).says(&["`is_test`"]);
    assert_eq!(t.ids(), [1]);
}

#[test]
fn a_condition_makes_a_delete() {
    let t = Table::new(ID_AND_V);
    t.configure(r#"delete-when = "op IN ('D', 'X')""#);
    for (id, via) in Via::ALL {
        t.deliver(via, &[json!({"id": id, "v": "a", "at": T1}), json!({"id": id + 10, "v": "a", "at": T1})]);
        t.deliver(
            via,
            &[json!({"id": id, "v": "b", "op": "X", "at": T2}), json!({"id": id + 10, "v": "b", "op": "U", "at": T2})],
        );
    }
    assert_eq!((t.ids(), t.count_of("b")), (vec![11, 12, 13], 3));
}

#[test]
fn one_topic_fills_each_table_with_its_own_kind_of_message() {
    let sandbox = Sandbox::new();
    let customers = Table::create(&sandbox, "customers", ID_AND_V, 1);
    let orders = Table::create(&sandbox, "orders", "id uuid PRIMARY KEY, total int", 1);
    customers.configure(r#"stream.only = "type LIKE 'customer.%'""#);
    orders.configure(&format!(
        "stream.only = \"type = 'order' AND total > 0\"\nstream.topic = '{}'",
        customers.topic.name
    ));
    let order = "9c5b94b1-35ad-49bb-b118-8e8fc24abf80";
    let messages = [
        json!({"beat": 1}),
        json!({"type": "customer.created", "id": 1, "v": "a", "total": "none", "at": T1}),
        json!({"type": "order", "id": order, "total": 5, "at": T1}),
        json!({"type": "visit", "id": 1, "v": "wrong", "at": T2}),
    ];
    customers.topic.send(messages.iter().map(Message::json));
    for table in [&customers, &orders] {
        table.consume().counts(json!({"written": 1, "filtered": 3, "rejected": 0}));
    }
    assert_eq!((customers.value("v", 1), orders.rows().len()), (json!("a"), 1));
    customers.verify(format!("id,v,at\n1,a,{T1}\n"), &["--whole"]).ok();
}

#[test]
fn a_header_filters_messages_that_are_not_even_json() {
    let t = Table::new(ID_AND_V);
    t.configure("stream.only = \"$header.kind = 'row'\"\nstream.on-null = 'delete'");
    let row = |id: i32| Message::json(&json!({"id": id, "v": "a", "at": T1})).header("kind", "row");
    let delete = |id: &str, kind| Message::null().key(id).header("kind", kind);
    t.topic.send([
        row(1),
        row(2),
        Message::new([0xff, 0]).header("kind", "image"),
        delete("1", "other"),
        delete("2", "row"),
    ]);
    t.consume().counts(json!({"written": 2, "deleted": 1, "filtered": 2}));
    assert_eq!(t.ids(), [1]);
}

#[test]
fn a_delete_that_only_cannot_place_is_set_aside() {
    let t = Table::new(ID_AND_V);
    t.configure("stream.only = \"type = 'row'\"\nstream.on-null = 'delete'");
    t.topic.send([Message::json(&json!({"type": "row", "id": 1, "v": "a", "at": T1})), Message::null().key("1")]);
    t.consume().counts(json!({"written": 1, "rejected": 1}));
}

#[test]
fn a_field_that_no_message_has_stops_the_table_before_it_skips_any() {
    let t = Table::new(ID_AND_V);
    t.configure("stream.only = \"kind = 'row'\"");
    t.topic.send([Message::json(&json!({"type": "row", "id": 1, "v": "a", "at": T1}))]);
    t.try_consume(&[]).exits(2).says(&["`only`", "`kind`"]);
    t.configure("stream.only = \"type = 'row'\"");
    t.consume().counts(json!({"written": 1}));
}

#[test]
fn a_change_log_is_filtered_by_its_source_table() {
    let t = Table::new(ID_AND_V);
    t.configure("stream.format = 'debezium'\nstream.only = \"$source.table = 'people'\"");
    let event = |table: &str, op: &str, row: Value| {
        let (before, after) = if op == "d" { (row, Value::Null) } else { (Value::Null, row) };
        let source = json!({"connector": "postgresql", "table": table, "ts_ms": micros(T1) / 1000});
        Message::json(&json!({"op": op, "before": before, "after": after, "source": source})).key(r#"{"id": 1}"#)
    };
    t.topic.send([
        event("people", "c", json!({"id": 1, "v": "a"})),
        event("pets", "u", json!({"id": 1, "v": "b"})),
        event("pets", "d", json!({"id": 1})),
        event("pets", "t", Value::Null),
    ]);
    t.consume().counts(json!({"written": 1, "filtered": 3}));
    assert_eq!(t.value("v", 1), "a");

    // Without the old row, a delete does not say which kind of row it is of.
    t.configure("stream.only = \"v <> 'b'\"");
    t.topic.send([event("people", "d", json!({"id": 1, "v": ""}))]);
    t.try_consume(&[]).exits(2).says(&["`only`", "REPLICA IDENTITY FULL"]);
}

#[test]
fn a_mixed_file_is_filtered_for_its_sweep_and_for_verify() {
    let t = Table::new(ID_AND_V);
    t.stream(&[json!({"id": 2, "v": "a", "at": T1})]);
    t.configure("batch.only = \"type = 'row'\"");
    let file = format!("type,id,v,at\nrow,1,a,{T1}\nother,2,a,{T1}\nother,x,,\n");
    t.load_whole(&file, T2, &["--expect-rows", "3"]).ok().counts(json!({"written": 1, "filtered": 2, "swept": 1}));
    t.verify(&file, &["--whole"]).ok().reports(json!({"equal": 1, "filtered": 2}));
    assert_eq!(t.ids(), [1]);
}

#[test]
fn a_filter_that_names_a_column_or_a_lost_field_deletes_nothing() {
    let t = Table::new(ID_AND_V);
    t.configure("columns.v = 'name'\nwhere = 'v IS NOT NULL'");
    t.load_whole(&format!("id,name,at\n1,a,{T1}\n"), T2, &[]).exits(3).says(&["write `name`"]);

    t.configure("where = 'deleted_at IS NULL'");
    let renamed = format!("id,name,removed_at,at\n1,a,{T1},{T1}\n");
    t.load_whole(&renamed, T2, &[]).exits(3).says(&["`deleted_at`"]);
    assert!(
        t.rejections(Via::Stream, &[json!({"id": 1, "name": "a", "removed_at": T1, "at": T1})])[0]
            .contains("deleted_at")
    );
    assert_eq!(t.ids(), [] as [i64; 0]);
}

#[test]
fn a_field_that_an_expression_loses_refuses_the_load() {
    for (setting, field, value) in [
        ("columns.v.sql = \"coalesce(mail, 'none')\"", "mail", "m"),
        ("delete-when = \"op = 'D' OR gone\"", "gone", "false"),
    ] {
        let t = Table::new(ID_AND_V);
        t.configure(setting);
        t.load("a.csv", format!("id,v,op,{field},at\n1,a,U,{value},{T1}\n"));
        let renamed = format!("id,v,op,new_name,at\n1,a,U,{value},{T2}\n");
        t.untouched_by(|| t.try_load("b.csv", renamed, &[])).exits(3).says(&[&format!("`{field}`")]);
    }
}

#[test]
fn one_file_does_not_make_up_for_another_that_lacks_a_field() {
    for setting in ["precision = 'ms'", "delete-when = \"op = 'D'\"", "only = \"op <> 'X'\""] {
        let t = Table::new(ID_AND_V);
        t.configure(setting);
        t.sandbox.file("good.csv", format!("id,v,op,at\n2,a,U,{T1}\n"));
        let renamed = format!("id,v,action,at\n1,a,D,{T1}\n");
        t.untouched_by(|| t.try_load("renamed.csv", renamed, &["good.csv"])).exits(3).says(&["`op`"]);
    }
}

#[test]
fn a_message_of_ours_that_only_cannot_place_is_set_aside() {
    let t = Table::new(ID_AND_V);
    t.configure("only = \"type = 'row'\"");
    let messages =
        [json!({"type": "row", "id": 1, "v": "a", "at": T1}), json!({"kind": "row", "id": 1, "v": "b", "at": T2})];
    t.topic.send(messages.iter().map(Message::json));
    t.consume().counts(json!({"written": 1, "rejected": 1}));
}

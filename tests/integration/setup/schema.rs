//! Any existing table can be written, but for the few that are refused at start.

use testkit::*;

#[test]
fn a_composite_key_names_one_row() {
    let t = Table::new("shop text, id int, day date, n int, v text, PRIMARY KEY ((shop, id), day, n)");
    let record = |id, n, v, at| json!({"shop": "a", "id": id, "day": "2024-01-02", "n": n, "v": v, "at": at});
    for (id, via) in Via::ALL {
        t.deliver(via, &[record(id, 1, "new", T2), record(id, 2, "x", T1), record(id, 1, "old", T1)]);
        let delete = json!({"shop": "a", "id": id, "day": "2024-01-02", "n": 2, "op": "D", "at": T2});
        t.deliver(via, &[delete]);
        let rows = t.select("n, v", &format!("WHERE shop = 'a' AND id = {id}"));
        assert_eq!(rows, [json!({"n": 1, "v": "new"})], "{via:?}");
    }
    let got = t.sandbox.lastword(&["get", &t.name, "n=1", "shop=a", "id=3", "day=2024-01-02"]).ok();
    assert_eq!(got.json(), json!({"shop": "a", "id": 3, "day": "2024-01-02", "n": 1, "v": "new"}));
}

#[test]
fn a_key_that_cassandra_would_refuse_is_a_reject() {
    let t = Table::new("code text PRIMARY KEY, v text");
    let keys = [json!(null), json!(""), json!("x".repeat(70_000))];
    let records = keys.map(|code| json!({"code": code, "v": "x", "at": T1}));
    for (_, via) in Via::ALL {
        t.rejections(via, &records);
    }
    assert!(t.rows().is_empty());
}

#[test]
fn a_table_may_be_all_key() {
    let t = Table::new("id int, tag text, PRIMARY KEY (id, tag)");
    for (id, via) in Via::ALL {
        t.deliver(via, &[json!({"id": id, "tag": "x", "at": T1})]);
        assert_eq!(t.row(id), json!({"id": id, "tag": "x"}), "{via:?}");
    }
}

#[test]
fn names_that_need_quotes_work() {
    let columns = r#"id int PRIMARY KEY, "First Name" text, "select" text, "say ""hi""" text"#;
    let t = Table::create(&Sandbox::new(), r#""Order""#, columns, 1);
    for (id, via) in Via::ALL {
        let record = json!({"id": id, "First Name": "a", "select": "b", "say \"hi\"": "c", "at": T1});
        t.deliver(via, &[record]);
        let stored = [r#""First Name""#, r#""select""#, r#""say ""hi""""#].map(|c| t.value(c, id));
        assert_eq!(stored, ["a", "b", "c"], "{via:?}");
    }
}

#[test]
fn columns_are_fed_by_name_in_any_case_unless_the_settings_say_otherwise() {
    let t = Table::new("id int PRIMARY KEY, name text, phone text, legacy text, age int");
    t.configure(
        "columns = { phone = 'contact.phone', legacy = false, age = { on-invalid = 'null' } }
         batch.columns.phone = 'tel'",
    );
    t.init();
    t.cql("INSERT INTO t (id, legacy) VALUES (1, 'theirs') USING TIMESTAMP 1");
    t.load("a.csv", format!("ID,Name,tel,legacy,age,spare,at\n1,Ann,111,ours,n/a,x,{T1}\n")).says(&["spare"]);
    t.stream(&[json!({"Id": 2, "NAME": "Bo", "contact": {"phone": "222"}, "age": 7, "at": T1})]);
    let expected = [
        json!({"id": 1, "name": "Ann", "phone": "111", "legacy": "theirs", "age": null}),
        json!({"id": 2, "name": "Bo", "phone": "222", "legacy": null, "age": 7}),
    ];
    assert_eq!(t.rows(), expected);
}

#[track_caller]
fn assert_both_writers_refuse(t: &Table, words: &[&str]) {
    t.try_load("a.csv", format!("id,at\n1,{T1}\n"), &[]).exits(2).says(words);
    t.consumer().args(&["--until-caught-up"]).run().exits(2).says(words);
    t.sandbox.lastword(&["check"]).exits(1).prints(words);
}

#[test]
fn a_counter_table_is_refused() {
    assert_both_writers_refuse(&Table::new("id int PRIMARY KEY, hits counter"), &["counter"]);
}

#[test]
fn a_static_column_is_refused_where_it_can_have_no_version() {
    let t = Table::new("id int, n int, owner text STATIC, v text, PRIMARY KEY (id, n)");
    t.configure("strategy = 'eventual'");
    assert_both_writers_refuse(&t, &["owner", "static", "false"]);
    t.configure("columns.owner = false");
    t.load("a.csv", format!("id,n,v,at\n1,1,x,{T1}\n"));
    assert_eq!(t.value("v", 1), "x");
}

#[test]
fn a_list_that_is_not_frozen_is_refused_where_it_would_double() {
    let t = Table::new("id int PRIMARY KEY, tags list<text>");
    assert_both_writers_refuse(&t, &["tags", "frozen"]);
    t.configure("strategy = 'eventual'");
    for (id, via) in Via::ALL {
        let record = [json!({"id": id, "tags": ["b", "a"], "at": T1})];
        t.deliver(via, &record);
        t.deliver(via, &record);
        assert_eq!(t.value("tags", id), json!(["b", "a"]), "{via:?}");
    }
}

#[test]
fn a_live_table_can_follow_the_advice_on_its_list() {
    let t = Table::new("id int PRIMARY KEY, tags list<text>");
    let refusal = t.try_load("a.jsonl", json!({"id": 1, "tags": ["b", "a"], "at": T1}).to_string(), &[]).exits(2);
    t.cql(refusal.stderr.split('`').find(|part| part.starts_with("ALTER TABLE")).unwrap());
    t.configure("columns = { tags_frozen = 'tags', tags = false }");
    t.loader().args(&["a.jsonl"]).run().ok();
    t.stream(&[json!({"id": 2, "tags": ["b", "a"], "at": T1})]);
    t.replay();
    assert_eq!([1, 2].map(|id| t.value("tags_frozen", id)), [json!(["b", "a"]), json!(["b", "a"])]);
}

/// Why such a list is refused. The server names each element by its own clock, and a write removes only what lies below
/// its own write time. The one way left to remove the first copy is to read it, which misses a copy that is still on
/// its way: a request that has timed out, or a hint.
#[test]
fn no_statement_writes_a_list_twice_at_one_version_safely() {
    let t = Table::new("id int PRIMARY KEY, tags list<int>");
    let set = |id| format!("UPDATE {} USING TIMESTAMP 5 SET tags = [1, 2] WHERE id = {id}", t.name);
    t.cql(&set(0));
    t.cql(&set(0));
    assert_eq!(t.value("tags", 0), json!([1, 2, 1, 2]));

    let remove = |id| format!("UPDATE {} USING TIMESTAMP 5 SET tags = tags - [1, 2] WHERE id = {id}", t.name);
    let replace = |id| format!("BEGIN BATCH {}; {}; APPLY BATCH", remove(id), set(id));
    t.cql(&replace(0));
    assert_eq!(t.value("tags", 0), json!([1, 2]));
    let (cassandra, mut id) = (&t.sandbox.cassandra, 0);
    eventually("two such batches overlap", || {
        id += 1;
        let batch = replace(id);
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| cassandra.execute(&batch)))));
        t.value("tags", id) != json!([1, 2])
    });
}

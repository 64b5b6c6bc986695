//! Computed columns.

use super::*;

fn customers() -> Table {
    let t = Table::new("id int PRIMARY KEY, email text, tenant text, joined date, total decimal");
    t.configure(
        r#"timezone = "Europe/Paris"
        [columns]
        email.sql = "lower(trim(email))"
        tenant.sql = "'acme'"
        joined.sql = "CAST(created_at AS date)"
        total.sql = "price * quantity + 0.1""#,
    );
    t
}

fn customer(id: i32, email: &str, at: &str) -> Value {
    json!({"id": id, "email": email, "created_at": "2024-01-01T23:30:00Z", "price": 0.1, "quantity": 2, "at": at})
}

#[test]
fn every_way_gives_the_same_row() {
    let t = customers();
    let expected = |id| json!({"id": id, "email": "a@b.c", "tenant": "acme", "joined": "2024-01-02", "total": 0.3});
    for (id, via) in Via::ALL {
        t.deliver(via, &[customer(id, " A@b.C ", T1)]);
        assert_eq!(t.row(id), expected(id), "{via:?}");
    }
    block_on(crate::reading::ways::open(&t).write(&customer(4, "A@B.C", T1))).unwrap();
    assert_eq!(t.row(4), expected(4));
    let export = (1..=4).map(|id| format!("{}\n", customer(id, "a@B.c", T1))).collect::<String>();
    t.try_load("all.jsonl", export, &["--as-of", T2]).ok().counts(json!({"unchanged": 4}));
    t.verifier("all.jsonl", T2).args(&["--whole"]).run().ok();
}

#[test]
fn a_failure_rejects_its_record_and_a_replay_applies_the_new_expression() {
    let t = Table::new("id int PRIMARY KEY, share decimal");
    t.configure("columns.share.sql = 'CAST(part AS decimal) / whole'");
    for (id, via) in [(1, Via::Csv), (2, Via::Stream)] {
        let record = json!({"id": id, "part": 1, "whole": 0, "at": T1});
        if via == Via::Csv {
            t.try_load("a.jsonl", record.to_string(), &["--max-rejects", "1"]).ok().says(&["columns.share", "zero"]);
        } else {
            assert!(t.rejections(via, &[record])[0].contains("zero"));
        }
    }
    t.configure("columns.share.sql = 'COALESCE(CAST(part AS decimal) / NULLIF(whole, 0), -1)'");
    t.sandbox.lastword(&["rejects", "replay", &t.name, "--json"]).ok().counts(json!({"written": 2}));
    assert_eq!([1, 2].map(|id| t.value("share", id)), [json!(-1), json!(-1)]);
}

#[test]
fn a_mistake_is_reported_before_anything_is_written() {
    let t = customers();
    let file = format!("id,email,created_at,price,quantity,at\n1,a,{T1},1,1,{T1}\n");
    for (sql, code, words) in [
        ("lowr(email)", 2, ["lowr", "lower"]),
        ("lower(email", 2, ["line", ")"]),
        ("CAST(now() AS text)", 2, ["now", "clock"]),
        ("lower(emial)", 3, ["`emial`", "`email`"]),
        ("COALESCE(emial, 'none')", 3, ["`emial`", "`email`"]),
        ("lower(address)", 3, ["`address`", "columns.email"]),
    ] {
        t.configure(&format!("columns.email.sql = {sql:?}"));
        t.try_load("a.csv", &file, &[]).exits(code).says(&words);
    }
    t.configure("columns.email.sql = 'lower(emial)'");
    t.topic.send([Message::json(&customer(1, "a", T1))]);
    t.try_consume(&[]).exits(2).says(&["`emial`", "`email`"]);
    assert_eq!(t.rows(), [] as [Value; 0]);
}

#[test]
fn a_partial_record_never_computes_from_what_it_lacks() {
    let t = Table::new("id int PRIMARY KEY, name text, v text");
    t.configure(r#"columns.name.sql = "first || ' ' || last""#);
    t.stream(&[
        json!({"id": 1, "first": "Ada", "last": "King", "v": "a", "at": T1}),
        json!({"id": 1, "v": "b", "at": T2}),
    ]);
    assert!(t.rejections(Via::Stream, &[json!({"id": 1, "first": "Ann", "at": T3})])[0].contains("`last`"));
    assert_eq!(t.row(1), json!({"id": 1, "name": "Ada King", "v": "b"}));
}

#[test]
fn a_computed_key_is_part_of_the_contract() {
    let t = Table::new("part int, id int, v text, PRIMARY KEY (part, id)");
    t.configure("columns.part.sql = 'id % 4'\nstream.on-null = 'delete'");
    t.stream(&[json!({"id": 6, "v": "a", "at": T1}), json!({"id": 7, "v": "a", "at": T1})]);
    t.topic.send([Message::null().key("7")]);
    t.consume().counts(json!({"deleted": 1}));
    assert_eq!(t.rows(), [json!({"part": 2, "id": 6, "v": "a"})]);
    t.configure("columns.part.sql = 'id  %  4 -- the same'");
    t.consume();
    for other in ["columns.part.sql = 'id % 8'", "columns = {}"] {
        t.configure(other);
        t.try_load("a.csv", format!("part,id,v,at\n6,6,b,{T2}\n"), &[])
            .exits(2)
            .says(&["key expressions", "--replace"]);
    }
}

#[test]
fn an_expression_reads_nested_fields_the_key_and_headers() {
    let t = Table::new(ID_AND_V);
    t.configure(r#"columns.v.sql = "concat_ws('/', contact.phone, $key.region, $header.origin)""#);
    let value = json!({"id": 1, "contact": {"phone": 111}, "at": T1});
    t.topic.send([Message::json(&value).key(r#"{"region": "eu"}"#).header("origin", "web")]);
    t.consume();
    assert_eq!(t.value("v", 1), "111/eu/web");
}

#[test]
fn both_channels_compute_a_key_in_the_tables_zone() {
    let t = Table::new("day date, id int, v text, PRIMARY KEY (day, id)");
    t.configure("columns.day.sql = 'CAST(created AS date)'\nbatch.timezone = 'Asia/Tokyo'");
    t.load("a.csv", format!("id,v,created,at\n1,old,2024-01-02 08:30:00,{T1}\n"));
    t.stream(&[json!({"id": 1, "v": "new", "created": "2024-01-01T23:30:00Z", "at": T2})]);
    assert_eq!(t.rows(), [json!({"day": "2024-01-01", "id": 1, "v": "new"})]);
}

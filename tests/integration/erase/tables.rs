//! What goes with an erased row: followers, claims, other sources' values and static columns.

use testkit::*;

use super::{dump, erase};

#[test]
fn followers_and_claims_keep_nothing_of_the_key() {
    for strategy in ["timestamp", "lwt"] {
        let t = Table::keyed(&Sandbox::new(), "t", strategy, "id text, mail text, city text", ("id", &[]), 1);
        t.cql("CREATE TABLE by_city (city text, id text, PRIMARY KEY (city, id))");
        t.cql("CREATE TABLE by_mail (mail text PRIMARY KEY, id text)");
        let (name, keyspace) = (&t.name, &t.sandbox.keyspace);
        t.sandbox.configure(&format!(
            "tables.'{keyspace}.by_city'.follows = '{name}'
             tables.'{keyspace}.by_mail' = {{ follows = '{name}', unique = true }}"
        ));
        let person = |id: &str, mail: &str, at: &str| json!({"id": id, "mail": mail, "city": "Oslo", "at": at});
        t.stream(&[person("lovelace", "old@", T1), person("hopper", "g@", T1)]);
        t.stream(&[person("lovelace", "new@", T3)]);
        let in_hex = "6c6f76656c616365";
        assert!(dump(&t, "lastword_claims_t").contains(in_hex));

        erase(&t, &["id=lovelace"]).ok().reports(json!({"removed": 1}));
        t.stream(&[person("lovelace", "third@", &from_now(5))]);
        for table in ["t", "by_city", "by_mail", "lastword_claims_t", "lastword_state"] {
            let all = dump(&t, table);
            assert!(!all.contains("lovelace") && !all.contains(in_hex), "{strategy}, {table}: {all}");
        }
        // The address's next owner is dated before the erased one's delete of it.
        t.stream(&[person("hopper", "old@", T2)]);
        assert_eq!(dump(&t, "by_mail"), json!([{"mail": "old@", "id": "hopper"}]).to_string());
        t.sandbox.lastword(&["verify", &t.name]).ok();
        let of_follower = ["erase", &format!("{keyspace}.by_mail"), "mail=g@", "--reason", "x"];
        t.sandbox.lastword(&of_follower).exits(2).says(&["follows", name]);
    }
}

#[test]
fn after_a_lift_a_message_from_before_the_erasure_leaves_no_ghost() {
    let t = Table::new(ID_AND_V);
    t.cql("CREATE TABLE by_v (v text, id int, PRIMARY KEY (v, id))");
    t.sandbox.configure(&format!("tables.'{}.by_v'.follows = '{}'", t.sandbox.keyspace, t.name));
    t.stream(&[json!({"id": 1, "v": "a", "at": T1})]);
    erase(&t, &["id=1"]).ok();
    erase(&t, &["id=1", "--lift"]).ok();
    t.stream(&[json!({"id": 1, "v": "late", "at": T2})]);
    assert_eq!([dump(&t, "t"), dump(&t, "by_v")], ["[]", "[]"]);
    t.stream(&[json!({"id": 1, "v": "next", "at": from_now(0)})]);
    assert_eq!(dump(&t, "by_v"), json!([{"v": "next", "id": 1}]).to_string());
}

#[test]
fn a_source_that_creates_rows_cannot_create_an_erased_one() {
    let t = Table::new("id int PRIMARY KEY, v text, score int");
    t.configure("sources.scores = { owns = ['score'], creates-rows = true, modified.field = 'at' }");
    let score = |at: &str| t.try_load("s.csv", format!("id,score,at\n1,5,{at}\n"), &["--source", "scores"]).ok();
    t.load("a.csv", format!("id,v,at\n1,a,{T1}\n"));
    score(&from_now(100));
    erase(&t, &["id=1"]).ok();
    score(&from_now(200)).counts(json!({"erased": 1}));
    assert_eq!(t.rows(), [Value::Null; 0]);
}

#[test]
fn static_columns_go_with_the_last_row_of_their_partition() {
    let t = Table::new("id int, price decimal, owner text STATIC, PRIMARY KEY (id, price)");
    let file = |at: &str| format!("id,price,owner,at\n1,1.50,ada,{at}\n2,1.50,grace,{at}\n2,2,grace,{at}\n");
    t.load("a.csv", file(T1));
    erase(&t, &["id=1", "price=1.5", "price=1.500", "id=2"]).ok().reports(json!({"removed": 2}));
    t.load("a.csv", file(&from_now(5))).counts(json!({"erased": 2, "written": 1}));
    t.stream(&[json!({"id": 1, "price": "1.5000", "owner": "ada", "at": from_now(6)})]).counts(json!({"erased": 1}));
    assert_eq!(t.select("id, owner", ""), [json!({"id": 2, "owner": "grace"})]);
}

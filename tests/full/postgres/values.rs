//! What a query must not get wrong unnoticed: a TIME that stands still, values, keys and secrets.

use super::query::{OpenTransaction, loader};
use testkit::*;

#[test]
fn a_query_gives_the_right_rows_or_is_refused() {
    let (source, sandbox) = (Postgres::start(), Sandbox::new());
    let table = |name: &str, columns: &str| Table::create(&sandbox, name, columns, 1);
    let t = table("t", ID_AND_V);
    an_open_transaction_keeps_no_deleted_row(&source, &t);
    no_spelling_of_a_password_is_shown(&source, &t);
    proposals_have_keys_that_work(&source, &t);
    keys_stay_apart(&source, &table("keyed", "id int, k timestamp, PRIMARY KEY (id, k)"));
    let columns = "id int PRIMARY KEY, n decimal, m frozen<map<text, text>>, l frozen<list<text>>, v text";
    values_are_the_sources(&source, &table("typed", columns));
}

fn lastword(t: &Table, args: &[&str]) -> Outcome {
    let home = t.sandbox.folder().to_str().unwrap();
    t.sandbox.program("lastword").without_env("PG").env("HOME", home).args(args).run()
}

fn an_open_transaction_keeps_no_deleted_row(source: &Postgres, t: &Table) {
    let address = source.address("postgres");
    let sweep = || loader(t, &address, "TABLE t; -- nightly; whole").args(&["--sweep", "--max-deletes", "100%"]);
    source.sql("CREATE TABLE t (id int PRIMARY KEY, v text, at timestamptz DEFAULT now())");
    let open = OpenTransaction::begin(source, "SELECT 1", "COMMIT");
    source.sql("INSERT INTO t VALUES (1, 'kept'), (2, 'gone')");
    sweep().run().ok().counts(json!({"written": 2}));

    source.sql("DELETE FROM t WHERE id = 2");
    let process = source.sql("SELECT 'process ' || pid FROM pg_stat_activity WHERE application_name = 'held'");
    sweep().args(&["--max-wait", "2s"]).run().exits(4).says(&[process.trim(), "too early to overrule"]);
    let waiting = sweep().spawn();
    eventually("the load waits", || waiting.stderr().contains("past that of an earlier load"));
    open.end(source);
    waiting.wait().ok().counts(json!({"swept": 1}));
    assert_eq!(t.rows(), [json!({"id": 1, "v": "kept"})]);
}

fn no_spelling_of_a_password_is_shown(source: &Postgres, t: &Table) {
    let without_scheme = source.address("ada:hunter2").replace("postgresql://", "");
    for address in ["host=127.0.0.1 password=hunter2", without_scheme.as_str()] {
        let plan = json!([{"module": "load", "load": {"table": t.name, "files": address, "query": "TABLE t"}}]);
        t.sandbox.file("plan.yaml", plan.to_string());
        let planned = lastword(t, &["plan", "run"]).says(&["no password"]);
        for said in [planned, loader(t, address, "TABLE t").run(), t.loader().args(&[address]).run()] {
            let said = said.exits(2);
            assert!(!said.stderr.contains("hunter2") && !said.stdout.contains("hunter2"), "{said}");
        }
    }
    let state = json!(t.sandbox.cassandra.query_json("SELECT JSON * FROM lastword_state")).to_string();
    assert!(!state.contains("hunter2"), "{state}");

    let folder = t.sandbox.folder().join(".postgresql");
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("root.crl"), "").unwrap();
    let checked = format!("{}?sslrootcert=system", source.address("postgres"));
    loader(t, &checked, "TABLE t").run().exits(2).says(&["root.crl"]);
}

fn proposals_have_keys_that_work(source: &Postgres, t: &Table) {
    source.sql(
        "CREATE TABLE spans (span interval, k timestamptz, numbers int2vector, PRIMARY KEY (span, k));
         INSERT INTO spans VALUES ('1 day', now(), '1 2'), ('2 days', now(), '3')",
    );
    let (name, address) = (format!("{}.new", t.sandbox.keyspace), source.address("postgres"));
    let propose = |query: &str| lastword(t, &["init", &name, "--sample", &address, "--query", query, "--json"]).ok();
    propose("TABLE spans").reports(json!({"loads": 2})).prints(&["span text", "numbers text", "may have microseconds"]);
    propose("SELECT a.* FROM spans a, spans b").prints(&["or repeats it"]);
}

fn keys_stay_apart(source: &Postgres, t: &Table) {
    let load = |step: &str| {
        let query = format!(
            "SELECT 1 AS id, k, k AS at FROM generate_series(1, 2) n,
                 LATERAL (SELECT timestamptz '2024-03-01T10:00:00.0001Z' + n * interval '{step}' AS k) AS times"
        );
        loader(t, &source.address("postgres"), &query).run()
    };
    load("1 microsecond").exits(3).says(&["below the millisecond"]);
    load("1 millisecond").ok().counts(json!({"written": 2}));
}

fn values_are_the_sources(source: &Postgres, t: &Table) {
    source.sql("CREATE EXTENSION hstore");
    let query = "SELECT 1 AS id, now() AS at, 12::numeric AS n, ''::hstore AS m,
                     ARRAY[box '(1,1),(0,0)', box '(2,2),(1,1)'] AS l, tstzrange('2024-03-01T10:00Z', NULL) AS v";
    let load = |zone: &str| loader(t, &format!("{}?options=-c%20TimeZone={zone}", source.address("postgres")), query);
    t.configure("columns.n.scale = 2");
    load("UTC").run().exits(2).says(&["its point in place"]);
    t.configure("columns = {}");
    load("Asia/Tokyo").run().exits(2).says(&["TimeZone=UTC"]);
    load("UTC").run().ok();
    let (boxes, range) = (["(1,1),(0,0)", "(2,2),(1,1)"], r#"["2024-03-01 10:00:00+00",)"#);
    assert_eq!(t.row(1), json!({"id": 1, "n": 12, "m": {}, "l": boxes, "v": range}));
}

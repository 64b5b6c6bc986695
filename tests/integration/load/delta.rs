//! Delta Lake tables that delta-rs wrote. Those of Spark, with deletion vectors and mapped columns, are in
//! `tests/sources`.

use super::s3::{Moto, with_keys};
use testkit::*;

const HISTORY: &str = "id int PRIMARY KEY, v text, zone text, n text";

fn write_tables(sandbox: &Sandbox, job: &str) {
    python_script("write_delta.py", sandbox.folder()).args(&[job]).run().ok();
}

/// The rows of `history` at its newest version.
fn newest() -> Vec<Value> {
    let changed = [
        json!({"id": 1, "v": "old", "zone": "n/a: 5%20é", "n": null}),
        json!({"id": 3, "v": "old", "zone": null, "n": null}),
        json!({"id": 4, "v": "new", "zone": "west", "n": null}),
        json!({"id": 5, "v": "new", "zone": "east", "n": "x"}),
        json!({"id": 6, "v": "new", "zone": "east", "n": "x"}),
    ];
    changed.into_iter().chain((10..20).map(|id| json!({"id": id, "v": "old", "zone": "bulk", "n": null}))).collect()
}

#[test]
fn a_version_is_loaded_whole_from_a_disk_and_from_s3() {
    let t = Table::new(HISTORY);
    let began = from_now(0);
    write_tables(&t.sandbox, "history");
    t.configure("modified = {}");
    let first = t.loader().args(&["history@v0", "--as-of", T1]).run().ok();
    first.counts(json!({"read": 14, "written": 14})).says(&["version 0 of the Delta Lake table history"]);
    assert_eq!([t.value("v", 2), t.value("v", 4)], ["old", "old"]);

    // The file of this row is older than the column `n`, which must be cleared all the same.
    t.try_load("more.csv", "id,v,zone,n\n3,x,x,x\n", &["--as-of", T2]).ok();
    let sweep = t.loader().args(&["history", "--as-of", &began, "--sweep"]);
    sweep.run().ok().counts(json!({"read": 15, "swept": 1})).says(&["version 4 of"]);
    assert_eq!(t.rows(), newest());

    let moto = Moto::start(&t.sandbox);
    moto.put_folder(&t.sandbox.folder().join("history"), "a b/5%20/");
    let remote = Table::create(&t.sandbox, "remote", HISTORY, 1);
    with_keys(remote.loader()).args(&["s3://lake/a b/5%20/"]).run().ok().counts(json!({"read": 15}));
    assert_eq!(remote.rows(), newest());
    let verify = |path: &str| with_keys(remote.verifier(path, T2)).args(&["--json"]).run();
    verify("s3a://lake/a b/5%20@v3").ok().reports(json!({"equal": 14}));
    verify("s3://lake/a b/5%20/zone=east").exits(2).says(&["Delta Lake", "own folder"]);
}

#[test]
fn a_table_that_nothing_has_fed_cannot_pass_for_a_later_one() {
    let t = Table::new(ID_AND_V);
    write_tables(&t.sandbox, "stale");
    t.configure("modified = {}");
    t.try_load("newer.csv", "id,v\n1,new\n3,new\n", &["--as-of", T2]).ok();
    let newer = t.rows();
    let latest = format!("{T1} at the latest");
    for path in ["stale", "expired"] {
        let sweep = t.loader().args(&[path, "--as-of", T3, "--sweep", "--max-deletes", "100%"]);
        sweep.run().exits(3).says(&[&latest]);
        t.verifier(path, T3).run().exits(3).says(&[&latest]);
    }
    t.sandbox.lastword(&["preview", &t.name, "stale"]).ok().prints(&["stale@v", "old"]);
    assert_eq!(t.rows(), newer);

    t.loader().args(&["stale", "--as-of", T1]).run().ok().counts(json!({"read": 3}));
    assert_eq!([1, 2, 3, 12].map(|id| t.value("v", id)), ["new", "old", "new", "old"]);
}

#[test]
fn values_have_the_types_that_the_table_has_now() {
    let sandbox = Sandbox::new();
    write_tables(&sandbox, "types");
    let load = |t: &Table, path: &str| t.loader().args(&[path]).run();

    let parts = "tags frozen<list<text>>, counts frozen<map<text, int>>, phone text";
    let partitions = "day date, price decimal, flag boolean, small tinyint, ratio double, wall timestamp";
    let t = Table::create(&sandbox, "typed", &format!("id int PRIMARY KEY, {parts}, {partitions}"), 1);
    t.configure("columns.phone = 'contact.phone'");
    load(&t, "typed").ok().counts(json!({"written": 2}));
    let expected = json!({"id": 1, "tags": ["a"], "counts": {"k": 1}, "phone": "5", "day": "1969-12-31", "price": 1.5,
        "flag": true, "small": -7, "ratio": 0.25, "wall": "2024-03-01 10:00:00.500Z"});
    assert_eq!(t.row(1), expected);
    assert!(t.row(2).as_object().unwrap().iter().all(|(name, value)| name == "id" || value.is_null()));

    let t = Table::create(&sandbox, "wide", "id int PRIMARY KEY, ratio double, price text, wall text", 1);
    load(&t, "widened").ok();
    assert_eq!([t.value("price", 1), t.value("wall", 1)], ["3.00", "2024-03-01T00:00:00"]);
    // The float nearest to 0.1 is a little more than the double.
    assert!((0.100_000_001..0.100_000_002).contains(&t.value("ratio", 1).as_f64().unwrap()));
    let t = Table::create(&sandbox, "loose", "id int PRIMARY KEY, loose text", 1);
    load(&t, "widened").exits(3).says(&["`loose` is of the type variant"]);
    let name = format!("{}.proposed", sandbox.keyspace);
    sandbox.lastword(&["init", &name, "--sample", "by_time"]).prints(&["CREATE TABLE", "first 1 rows"]);

    let t = Table::create(&sandbox, "plain", ID_AND_V, 1);
    load(&t, "empty").ok().counts(json!({"read": 0}));
    load(&t, "tied").exits(3).says(&["different rows of one key"]);
    assert!(t.rows().is_empty());
    load(&t, "by_time").ok();
    assert_eq!(t.value("WRITETIME(v)", 1), micros(T1));
}

#[test]
fn a_table_that_cannot_be_read_rightly_is_refused_and_a_bad_row_is_replayed() {
    let t = Table::new(HISTORY);
    write_tables(&t.sandbox, "damaged");
    for (path, cause) in [
        ("history@v9", "no version 9, as its newest is 4"),
        ("beheaded", "lacks the commit of version 4"),
        ("sideless", "lost.parquet is missing; restore the table"),
        ("addless", "it adds 0 files, and its writer counted 1"),
        ("removeless", "it removes 0 files, and its writer counted 1"),
        ("gap", "lacks version 3"),
        ("cut", "damaged or truncated"),
        ("blank", "an empty file"),
        ("headless", "neither version 0 nor a checkpoint"),
        ("vacuumed", "VACUUM"),
        ("resized", "bytes, and the table's log says"),
        ("miscounted", "1 rows, and the table's log says 2"),
        ("unsummed", "checksum"),
        ("respelled", "writes that path differently"),
        ("future", "timeMachine"),
        ("managed", "catalogManaged"),
        ("elsewhere", "s3://pond"),
    ] {
        let refusal = t.loader().args(&[path]).run().exits(3).says(&["Delta Lake table", cause]);
        assert!(!refusal.stderr.contains("minValues") && !refusal.stderr.contains('\u{1b}'), "{refusal}");
    }
    assert!(t.rows().is_empty());

    // The folder above the table feeds no column, in the load or in the replay.
    let folder = t.sandbox.folder();
    std::fs::create_dir(folder.join("site=a")).unwrap();
    std::fs::rename(folder.join("history"), folder.join("site=a/history")).unwrap();
    let t = Table::create(&t.sandbox, "picky", "id int PRIMARY KEY, zone text, n int, site text", 1);
    let load = t.loader().args(&["site=a/history", "--max-rejects", "100%"]);
    load.run().ok().counts(json!({"written": 13, "rejected": 2}));
    t.configure("columns.n = { on-invalid = 'null' }");
    t.sandbox.lastword(&["rejects", "replay", &t.name]).ok();
    assert_eq!(t.row(5), json!({"id": 5, "zone": "east", "n": null, "site": null}));
    assert_eq!(t.value("site", 1), Value::Null);
}

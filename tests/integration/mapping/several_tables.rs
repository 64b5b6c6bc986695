//! One file for several tables.

use super::*;

fn tables() -> (Table, Table) {
    let sandbox = Sandbox::new();
    let by_id = Table::create(&sandbox, "by_id", ID_AND_V, 1);
    let by_text = Table::create(&sandbox, "by_text", "id text PRIMARY KEY, n int", 1);
    by_text.configure("columns.id.sql = 'upper(v)'");
    (by_id, by_text)
}

#[test]
fn standard_input_fills_two_tables() {
    let (first, second) = tables();
    let csv = format!("id,v,n,at\n1,a,10,{T1}\n2,b,x,{T1}\n");
    let jsonl = format!(
        "{}\n{}\n",
        json!({"id": 1, "v": "a", "n": 11, "at": T2}),
        json!({"id": 2, "v": "b", "n": "x", "at": T2})
    );
    for (input, n) in [(csv, 10), (jsonl, 11)] {
        let run = first.loader().args(&["--table", &second.name, "--max-rejects", "1", "-"]).stdin(input).run().ok();
        let counts =
            |index: usize| ["table", "written", "rejected"].map(|key| run.json()["tables"][index][key].clone());
        assert_eq!(counts(0), [json!(first.name), json!(2), json!(0)]);
        assert_eq!(counts(1), [json!(second.name), json!(1), json!(1)]);
        assert_eq!((first.ids(), second.rows()), (vec![1, 2], vec![json!({"id": "A", "n": n})]));
    }
    let status = first.sandbox.lastword(&["status", &second.name, "--json"]).exits(1).json();
    assert_eq!(status["tables"][0]["loads"][0]["counts"]["rejected"], 1);
}

#[test]
fn the_guards_of_the_last_table_pass_before_the_first_is_written() {
    let (first, second) = tables();
    let both = |file: String, args: &[&str]| {
        first.untouched_by(|| first.try_load("a.csv", file, &[&["--table", &second.name], args].concat()))
    };
    both(format!("id,v,n,at\n1,a,x,{T1}\n"), &[]).exits(3).says(&[&second.name, "--max-rejects"]);
    second.stream(&[json!({"v": "gone", "n": 1, "at": T1})]);
    both(format!("id,v,n,at\n1,a,1,{T1}\n"), &["--as-of", T2, "--sweep", "--expect-rows", "1"])
        .exits(3)
        .says(&["--max-deletes"]);
    second.configure("batch.delimiter = ';'");
    both(format!("id,v,n,at\n1,a,1,{T1}\n"), &[]).exits(2).says(&["cannot share a load"]);
}

#[test]
fn each_table_reads_a_parquet_column_as_its_own_type() {
    let sandbox = Sandbox::new();
    let numbers = Table::create(&sandbox, "numbers", "id bigint PRIMARY KEY, v text", 1);
    numbers.load("a.csv", format!("id,v,at\n7,a,{T1}\n"));
    sandbox.lastword(&["export", &numbers.name, "--out", "a.parquet"]).ok();
    let small = Table::create(&sandbox, "small", "id smallint PRIMARY KEY, v text, twice int", 1);
    let texts = Table::create(&sandbox, "texts", "id text PRIMARY KEY, v text", 1);
    small.configure("columns.twice.sql = 'id * 2'");
    small.loader().args(&["--table", &texts.name, "a.parquet"]).run().ok();
    assert_eq!(
        (small.rows(), texts.rows()),
        (vec![json!({"id": 7, "v": "a", "twice": 14})], vec![json!({"id": "7", "v": "a"})])
    );
}

//! `load` as a step, on real Cassandra.

use testkit::*;

fn plan(t: &Table, keys: &str, load: &str) {
    let name = &t.name;
    t.sandbox.file(
        "plan.yaml",
        format!(
            "- {{module: load, {keys}, load: {{table: {name}, files: 'in/*.csv', {load}}}}}
- {{module: after, depends-on-data: {name}, run: touch after}}"
        ),
    );
}

fn rows(ids: std::ops::Range<i32>) -> String {
    ids.fold("id,v,at\n".into(), |text, id| format!("{text}{id},file,{T1}\n"))
}

fn step(t: &Table, name: &str) -> Value {
    let status = t.sandbox.lastword(&["plan", "status", "--json"]);
    let steps = status.json()["steps"].as_array().cloned().unwrap_or_default();
    steps.into_iter().find(|step| step["name"] == name).unwrap_or_default()
}

#[test]
fn shards_share_one_time_and_load_every_row_between_them() {
    let (t, time) = (Table::new(ID_AND_V), from_now(-60));
    t.load("old.csv", rows(1000..1001));
    t.sandbox.file("in/a.csv", rows(0..300));
    t.sandbox.file("in/TIME", format!("\u{feff}{time}\r\n"));
    plan(
        &t,
        "finally: echo once >> hooks",
        "shards: 3, as-of-file: in/TIME, sweep: true, max-deletes: 1, json: true, metrics-file: load.prom",
    );
    t.sandbox.lastword(&["plan", "run"]).ok().prints(&["4 done"]);
    assert_eq!((t.rows().len(), t.row(1000)), (300, Value::Null));
    let written = (0..3).map(|shard| {
        let log = t.sandbox.lastword(&["plan", "logs", &format!("load/shard-{shard}-of-3")]).ok().stdout;
        assert!(t.sandbox.folder().join(format!("load-{shard}.prom")).exists());
        serde_json::from_str::<Value>(log.lines().last().unwrap()).unwrap()["written"].as_u64().unwrap()
    });
    let written: Vec<_> = written.collect();
    assert!(written.iter().sum::<u64>() == 300 && !written.contains(&0), "{written:?}");
    assert_eq!(std::fs::read_to_string(t.sandbox.folder().join("hooks")).unwrap(), "once\n");
}

#[test]
fn exits_2_and_3_are_not_retried_and_a_resume_keeps_the_time() {
    let (t, time) = (Table::new(ID_AND_V), from_now(-600));
    plan(&t, "retries: 2", "as-of-file: TIME, sweep: true, max-deletes: 100%");
    t.sandbox.lastword(&["plan", "run"]).exits(1).prints(&["cannot read the `as-of-file` TIME"]);
    assert_eq!(step(&t, "load")["attempts"], 3);
    t.sandbox.file("TIME", "last night");
    t.sandbox.lastword(&["plan", "resume"]).exits(1).prints(&["the loader would refuse this", "last night"]);
    t.sandbox.file("TIME", &time);
    t.sandbox.lastword(&["plan", "resume"]).exits(1).prints(&["the loader failed (exit 2)"]);
    t.sandbox.file("in/a.csv", "id,v,at\nx,file,never\n");
    t.sandbox.lastword(&["plan", "resume"]).exits(1).prints(&["the loader failed (exit 3)"]);
    assert_eq!((&step(&t, "load")["attempts"], &step(&t, "after")["state"]), (&json!(6), &json!("blocked")));

    // The later TIME would sweep this row, which is newer than the export.
    t.stream(&[json!({"id": 7, "v": "stream", "at": from_now(-300)})]);
    t.sandbox.file("TIME", from_now(-60));
    t.sandbox.file("in/a.csv", rows(0..2));
    t.sandbox.lastword(&["plan", "resume"]).ok();
    assert_eq!((t.rows().len(), t.value("v", 7), &step(&t, "load")["as_of"]), (3, json!("stream"), &json!(time)));
}

#[test]
fn a_load_that_timed_out_is_retried_with_its_time_even_if_its_files_have_changed() {
    let (t, time) = (Table::new(ID_AND_V), from_now(-600));
    t.sandbox.file("in/a.csv", rows(0..5000));
    t.sandbox.file("TIME", &time);
    t.sandbox.file("conf/other.toml", std::fs::read(t.sandbox.folder().join("lastword.toml")).unwrap());
    t.sandbox.file("lastword.toml", "not this one");
    plan(&t, "retries: 3, timeout: 8s", "as-of-file: TIME, rate: 50");
    let run = t.sandbox.program("lastword").args(&["plan", "run", "--config", "conf/other.toml"]).spawn();
    eventually("the load is writing", || !t.rows().is_empty());
    t.sandbox.file("TIME", from_now(-60));
    t.sandbox.file("in/a.csv", rows(9000..9002));
    run.wait().ok().says(&["timed out after 8s"]);
    assert_eq!((t.value("v", 9001), &step(&t, "load")["as_of"]), (json!("file"), &json!(time)));
}

#[test]
fn a_load_takes_several_tables_and_another_source_comes_after_the_main_one() {
    let t = Table::new("id int PRIMARY KEY, v text, score int");
    let copy = Table::create(&t.sandbox, "copy", ID_AND_V, 1);
    t.configure("sources.scores = { owns = ['score'], modified.field = 'at' }");
    t.sandbox.file("rows.csv", rows(1..2));
    t.sandbox.file("scores.csv", format!("id,score,at\n1,5,{T1}\n"));
    let plan = format!(
        "- {{module: a_scores, load: {{table: {0}, source: scores, files: scores.csv}}}}
- {{module: rows, load: {{table: [{0}, {1}], files: rows.csv}}}}",
        t.name, copy.name
    );
    t.sandbox.file("plan.yaml", plan);
    t.sandbox.lastword(&["plan", "run"]).ok();
    assert_eq!((t.value("score", 1), copy.value("v", 1)), (json!(5), json!("file")));
}

#[test]
fn shards_write_sstables_into_folders_of_their_own_and_can_be_tried_again() {
    let t = Table::new(ID_AND_V);
    t.init();
    t.sandbox.file("in/a.csv", rows(0..50));
    plan(&t, "retries: 0", "shards: 2, sstables: out, import: 'echo $LASTWORD_SSTABLES >> calls; false'");
    for verb in ["run", "resume"] {
        t.sandbox.lastword(&["plan", verb]).exits(1).prints(&["the loader failed (exit 4)"]);
    }
    let calls = std::fs::read_to_string(t.sandbox.folder().join("calls")).unwrap();
    assert_eq!(["out/shard-0/", "out/shard-1/"].map(|folder| calls.matches(folder).count()), [2, 2], "{calls}");
}

//! Rows with their versions, `lastword_state`, rejects files, dead letters and journals.

use itertools::Itertools;

use super::{backup, plan_of, releases, samples};
use testkit::*;

/// The export time of the snapshot, which lies between T1 and T3.
const NIGHT: &str = T2;

fn night(t: &Table, args: &[&str]) -> Outcome {
    let file = format!("id,v,at\n1,file,{T1}\n2,file,{T1}\n3,file,{T1}\n");
    t.try_load("night.csv", file, &[&["--as-of", NIGHT, "--allow-old"], args].concat())
}

fn dump(t: &Table) -> Value {
    let state =
        t.sandbox.cassandra.query_json("SELECT JSON kind, name, body, WRITETIME(body) AS written FROM lastword_state");
    let rows = t
        .rows()
        .into_iter()
        .zip(t.select("id, WRITETIME(v) AS written", "").into_iter().sorted_by_key(|row| row["id"].as_i64()));
    json!({"rows": Vec::from_iter(rows.map(|(row, time)| json!({"row": row, "written": time["written"]}))), "state": state})
}

fn restore(t: &Table, dump: &Value) {
    let insert = |table: &str, row: &Value, written: &Value| {
        let (row, written) = (row.to_string().replace('\'', "''"), written.as_i64().unwrap_or(micros(T3)));
        t.cql(&format!("INSERT INTO {table} JSON '{row}' DEFAULT UNSET USING TIMESTAMP {written}"));
    };
    t.cql("CREATE TABLE lastword_state (table_name text, kind text, name text, body text, PRIMARY KEY (table_name, kind, name))");
    dump["rows"].as_array().unwrap().iter().for_each(|it| insert("t", &it["row"], &it["written"]));
    // The table's id is the one thing that a copy of it cannot keep.
    let (old_id, new_id) = (stored_table_id(dump), backup::table_id(&t.sandbox, "t"));
    let own = |text: &Value| match &old_id {
        Some(old_id) => text.as_str().unwrap().replace(old_id, &new_id),
        None => text.as_str().unwrap().to_owned(),
    };
    for entry in dump["state"].as_array().unwrap() {
        let row =
            json!({"table_name": "t", "kind": entry["kind"], "name": own(&entry["name"]), "body": own(&entry["body"])});
        insert("lastword_state", &row, &entry["written"]);
    }
}

/// A contract has it, or in the formats of 0.1.0 only a checkpoint.
fn stored_table_id(dump: &Value) -> Option<String> {
    dump["state"].as_array().unwrap().iter().find_map(|entry| {
        let body: Value = entry["body"].as_str().unwrap().parse().unwrap();
        Some(body.pointer("/generation/table_id").or(body.get("table_id"))?.as_str()?.to_owned())
    })
}

#[test]
fn every_releases_rows_and_contracts_keep_their_meaning() {
    let make = |strategy| {
        let t = Table::under(strategy, "v text");
        night(&t, &[]).ok();
        t.stream(&[json!({"id": 2, "v": "stream", "at": T3})]);
        (strategy, dump(&t))
    };
    for (_, sample) in samples("tables.json", || format!("{:#}\n", Value::from_iter(STRATEGIES.map(make)))) {
        for (strategy, dump) in sample.parse::<Value>().unwrap().as_object().unwrap() {
            let t = Table::under(strategy, "v text");
            restore(&t, dump);
            assert_eq!(t.sandbox.lastword(&["init", "--json"]).ok().json()["tables"][0]["contract"], "unchanged");
            t.sandbox.lastword(&["status"]).exits(1).prints(&["done", "3 written"]);
            assert_eq!(
                [t.get(&["id=1"]), t.get(&["id=2"])],
                [json!({"id": 1, "v": "file"}), json!({"id": 2, "v": "stream"})]
            );
            // The same night again is old news where dates count, and takes the lease over under `pause`.
            let stale = u8::from(!["pause", "eventual"].contains(&strategy.as_str()));
            night(&t, &[]).ok().reports(json!({"unchanged": 2, "mended": 1 - stale}));
            t.stream(&[json!({"id": 1, "v": "newer", "at": T3})]);
            assert_eq!(t.get(&["id=1"])["v"], "newer", "{strategy}");
        }
    }
}

#[test]
fn every_releases_checkpoint_is_resumed() {
    let file = (0..400).fold("id,v,at\n".to_owned(), |text, id| format!("{text}{id},x,{T1}\n"));
    let make = || {
        let t = Table::new(ID_AND_V);
        t.sandbox.file("a.csv", &file);
        let load = t.loader().args(&["a.csv", "--rate", "40"]).spawn();
        let saved = || {
            t.sandbox
                .cassandra
                .query::<(String,)>("SELECT body FROM lastword_state WHERE table_name = 't' AND kind = 'checkpoint'")
        };
        eventually("half is written", || {
            t.rows().len() > 200 && saved().iter().any(|(body,)| !body.contains(r#""done":[]"#))
        });
        load.kill();
        format!("{:#}\n", dump(&t))
    };
    for (_, sample) in samples("checkpoint.json", make) {
        let t = Table::new(ID_AND_V);
        restore(&t, &sample.parse().unwrap());
        let skipped = t.try_load("a.csv", &file, &["--resume"]).ok().json()["skipped"].as_u64().unwrap();
        assert!((1..400).contains(&skipped) && t.rows().len() == 400, "{skipped}");
    }
}

#[test]
fn every_releases_rejects_file_is_listed_and_replayed() {
    let make = || {
        let t = Table::new(ID_AND_V);
        t.try_load("a.csv", "id,v,at\n1,x,2024-03-01 10:00:00\n", &["--max-rejects", "1"]).ok();
        t.sandbox.take_rejects("rejects").iter().map(|line| format!("{line}\n")).collect()
    };
    for (_, sample) in samples("rejects.jsonl", make) {
        let t = Table::new(ID_AND_V);
        t.configure("timezone = 'UTC'");
        t.load("b.csv", "id,v,at\n");
        let line: Value = sample.parse().unwrap();
        let stored = format!(
            "INSERT INTO lastword_state (table_name, kind, name, body) VALUES ('t', 'rejects', '{}', '{{\"format\":1}}')",
            line["load"].as_str().unwrap()
        );
        t.cql(&stored);
        t.sandbox.file(&format!("rejects/{}-20240301T100000Z-abcdef.rejects.jsonl", t.name), sample);
        t.sandbox.lastword(&["rejects", "list", &t.name]).ok().prints(&["date", "at"]);
        t.sandbox.lastword(&["rejects", "replay", &t.name, "--allow-old"]).ok();
        assert_eq!(t.value("WRITETIME(v)", 1), micros(T1));
    }
}

#[test]
fn every_releases_dead_letter_is_replayed_at_its_rank_and_only_once() {
    let table = || Table::new("id int PRIMARY KEY, v int");
    let holding = |letter: &Value| {
        let t = table();
        t.configure("stream.columns.v = 'w'");
        let headers = serde_json::from_value(letter["headers"].clone()).unwrap();
        let message = Message { headers, ..Message::new(letter["value"].as_str().unwrap()) };
        t.dead_letters.create(1);
        t.dead_letters.send([message.header("lastword.table", &t.name)]);
        t
    };
    let replay = |t: &Table| t.sandbox.lastword(&["rejects", "replay", &t.name, "--allow-old"]).ok();
    let make = || {
        let t = table();
        let changes = [json!({"id": 1, "v": 1, "at": T1}), json!({"id": 1, "v": "bad", "w": 2, "at": T1})];
        t.topic.send(changes.iter().map(Message::json));
        t.consume();
        let message = t.dead_letters.read().remove(0).header("lastword.table", "shop.t").header("lastword.topic", "t");
        let letter = json!({"value": String::from_utf8(message.value.unwrap()).unwrap(), "headers": message.headers});
        let t = holding(&letter);
        replay(&t);
        format!("{:#}\n", json!({"letter": letter, "replayed": dump(&t)}))
    };
    for (_, sample) in samples("letter.json", make) {
        let sample: Value = sample.parse().unwrap();
        let t = holding(&sample["letter"]);
        t.sandbox.lastword(&["status"]).exits(1).prints(&["1 waiting"]);
        replay(&t);
        assert_eq!((t.value("v", 1), t.value("WRITETIME(v)", 1)), (json!(2), json!(micros(T1) + 2)));

        let t = holding(&sample["letter"]);
        restore(&t, &sample["replayed"]);
        t.sandbox.lastword(&["status"]).exits(1).prints(&["0 waiting"]);
    }
}

#[test]
fn every_releases_notes_of_an_adoption_keep_their_meaning() {
    let make = || {
        let t = Table::new(ID_AND_V);
        // It could pass for a record of the stream.
        t.cql(&format!("INSERT INTO t (id, v) VALUES (1, 'file') USING TIMESTAMP {}", micros(T1) + 7));
        t.sandbox.lastword(&["init"]).ok();
        let before = dump(&t);
        night(&t, &["--restate", "--sweep"]).ok();
        format!("{:#}\n", json!({"before": before, "after": dump(&t)}))
    };
    for (_, sample) in samples("adoption.json", make) {
        for (moment, code) in [("before", 1), ("after", 0)] {
            let t = Table::new(ID_AND_V);
            restore(&t, &sample.parse::<Value>().unwrap()[moment]);
            assert_eq!(t.sandbox.lastword(&["check"]).exits(code).stdout.contains("outrank"), code == 1);
            t.try_load("a.csv", format!("id,v,at\n1,newer,{T3}\n"), &[]).exits(3 * code);
            assert_eq!(t.sandbox.lastword(&["init", "--json"]).ok().json()["tables"][0]["adopted"], code == 0);
        }
    }
}

#[test]
fn every_releases_journal_is_shown_and_resumed() {
    const JOURNAL: &str = ".lastword-plan/runs/1/journal.jsonl";
    let make = || {
        let sandbox = plan_of(releases().last().unwrap());
        sandbox.lastword(&["plan", "run", "night", "--date", "2024-03-01"]).exits(1);
        std::fs::read_to_string(sandbox.folder().join(JOURNAL)).unwrap()
    };
    for (release, journal) in samples("journal.jsonl", make) {
        let sandbox = plan_of(&release);
        sandbox.file(JOURNAL, journal);
        std::fs::remove_file(sandbox.folder().join("late[2].broken")).unwrap();
        sandbox.lastword(&["plan", "status"]).exits(1).prints(&["run 1 of night for 2024-03-01", "late[2] failed"]);
        sandbox.lastword(&["plan", "report"]).ok();
        sandbox.lastword(&["plan", "resume"]).ok();
        let trace = std::fs::read_to_string(sandbox.folder().join("trace")).unwrap();
        assert_eq!(trace, "late[2] calm 2024-03-01\nlate[3] calm 2024-03-01\nlast 3 6\n");
    }
}

//! `get --explain`: who wrote each cell, and the explanation as text.

use std::path::Path;

use super::ways::{each_way, open, row};
use testkit::*;

fn cell(t: &Table, id: i32) -> Value {
    t.get(&[&format!("id={id}"), "--explain"])["cells"]["v"].take()
}

fn text(t: &Table, id: i32) -> Outcome {
    t.sandbox.lastword(&["get", &t.name, &format!("id={id}"), "--explain", "--text"]).ok()
}

#[test]
fn it_is_text_on_a_terminal_and_json_in_a_pipe() {
    let t = Table::under("split-row", "v text");
    t.load("night.csv", format!("id,v,at\n1,old,{T1}\n"));
    t.stream(&[json!({"id": 1, "v": "new\n\u{1b}[2J", "at": T2})]);
    let shown = format!(
        r#"The winner, the stream's record of {T2}, is newer than a file's record of {T1}.
  id       1
  v        "new\n\u001b[2J"
             from the stream; dated {T2}; rank 1
  (loses)  {{"id":1,"v":"old"}}
             from the load of night.csv at ...; dated {T1}; rank 0
  (wins)   {{"id":1,..."#
    );
    manual::assert_shown(&shown, &text(&t, 1).stdout);

    let lastword = from_cargo("CARGO_BIN_EXE_lastword");
    let on_terminal = |more: &[&str]| {
        let python = Program::at(Path::new("python3"), t.sandbox.folder());
        let python = python.args(&["-c", "import pty, sys; pty.spawn(sys.argv[1:])", lastword.to_str().unwrap()]);
        python.args(&["get", &t.name, "id=1", "--explain"]).args(more).run().ok()
    };
    manual::assert_shown(&shown, &on_terminal(&[]).stdout);
    assert_eq!(on_terminal(&["--json"]).json(), t.get(&["id=1", "--explain"]));
    t.sandbox.lastword(&["get", &t.name, "id=1", "--explain", "--text", "--json"]).exits(2).says(&["exclude"]);
}

#[test]
fn it_names_the_load_that_had_a_cells_date() {
    for strategy in ["timestamp", "lwt", "split-row"] {
        let t = Table::under(strategy, "v text");
        t.load("monday.csv", format!("id,v,at\n1,a,{T1}\n"));
        t.load("tuesday.csv", format!("id,v,at\n2,b,{T2}\n"));
        t.load("again.csv", format!("id,v,at\n2,b,{T2}\n"));
        let load = |id| {
            let cell = cell(&t, id);
            json!([cell["writer"], cell["load"]["paths"], cell["load"]["others"]])
        };
        assert_eq!([1, 2].map(load), [json!(["load", ["monday.csv"], 0]), json!(["load", ["tuesday.csv"], 0])]);

        t.load("week.csv", format!("id,v,at\n2,b,{T2}\n3,c,{T3}\n"));
        assert_eq!([2, 3].map(load), [json!(["load", ["tuesday.csv"], 1]), json!(["load", ["week.csv"], 0])]);
        text(&t, 2).prints(&["from the load of tuesday.csv at ", ", or one other;"]);
    }
}

#[test]
fn a_repair_is_of_its_snapshot_and_a_write_of_the_library_is_of_no_load() {
    let t = Table::new(ID_AND_V);
    t.load("first.csv", format!("id,v,at\n1,wrong,{T1}\n"));
    t.snapshot(format!("id,v,at\n1,right,{T1}\n"), &[]).ok().counts(json!({"repaired": 1}));
    assert_eq!(cell(&t, 1)["load"]["paths"], json!(["night.csv"]));

    block_on(open(&t).write(&json!({"id": 2, "v": "x", "at": T2}))).unwrap();
    text(&t, 2).prints(&["from a file or the library"]);
}

#[test]
fn a_load_that_found_no_file_is_credited_with_nothing() {
    let t = Table::new(ID_AND_V);
    t.snapshot(format!("id,v,at\n1,x,{T1}\n"), &[]).ok();
    t.loader().args(&["typo.csv"]).run().exits(2);
    t.put(json!({"id": 1, "v": "by hand"}), micros(T2));
    assert_eq!(cell(&t, 1)["writer"], "unknown");
}

#[test]
fn another_clients_write_is_not_credited_to_the_stream() {
    let t = Table::new(ID_AND_V);
    t.stream(&[json!({"id": 1, "v": "x", "at": T1}), json!({"id": 2, "v": "x", "at": T3})]);
    // A clock with microseconds, among the messages' dates and after them, and one with whole milliseconds.
    for (id, version) in [(3, micros(T1) + 437), (4, micros(&from_now(0)) + 1), (5, micros(T2))] {
        t.put(json!({"id": id, "v": "by hand"}), version);
    }
    each_way(&t, |way| {
        let told = [1, 3, 4, 5].map(|id| {
            let cell = way.explain(&row(json!({"id": id})))["cells"]["v"].take();
            json!([cell["writer"], cell["channel"]])
        });
        assert_eq!(json!(told), json!([["stream", "stream"], ["unknown", null], ["unknown", null], ["other", null]]));
    });
    assert!(
        !text(&t, 3).prints(&["cannot be told whether lastword or another writer set `v`"]).stdout.contains("stream")
    );
}

#[test]
fn without_a_stream_what_no_load_wrote_is_another_writers() {
    for strategy in ["timestamp", "split-row"] {
        let t = Table::under(strategy, "v text, w text");
        t.configure("stream = {}");
        t.load("a.csv", format!("id,v,w,at\n1,x,y,{T1}\n"));
        let channel = if strategy == "split-row" { " AND channel = 'BATCH'" } else { "" };
        t.cql(&format!("UPDATE t SET v = 'by hand' WHERE id = 1{channel}"));
        text(&t, 1).prints(&["Another writer set `v`, which", "from another writer", "from the load of a.csv"]);
    }
}

//! The two writers of a table must agree on how they order records.

use testkit::*;

#[test]
fn a_writer_whose_settings_differ_stops_and_shows_both() {
    let t = Table::new(ID_AND_V);
    t.load("first.csv", format!("id,v,at\n1,first,{T1}\n"));
    t.topic.send([Message::json(&json!({"id": 1, "v": "second", "at": T2}))]);
    let differences: [(&str, &str, &[&str]); 3] = [
        ("strategy", "'eventual'", &["strategy", "timestamp", "eventual"]),
        ("precision", "'day'", &["precision", "ms", "day"]),
        ("timezone", "'Europe/Paris'", &["timezone", "Europe/Paris"]),
    ];
    for (key, value, words) in differences {
        t.configure(&format!("{key} = {value}"));
        let load = t.try_load("second.csv", format!("id,v,at\n1,second,{T2}\n"), &[]);
        load.exits(2).says(words).says(&["--replace"]);
        t.consumer().args(&["--until-caught-up"]).run().exits(2).says(words);
        t.configure(&format!("{key} = {{}}"));
    }
    assert_eq!(t.value("v", 1), "first");
    assert_eq!(t.committed(), [0]);
}

#[test]
fn only_init_with_replace_changes_the_contract() {
    let t = Table::new(ID_AND_V);
    let file = format!("id,v,at\n1,x,{T1}\n");
    t.sandbox.lastword(&["init"]).ok();
    t.sandbox.lastword(&["init"]).ok();

    t.configure("precision = 's'");
    t.sandbox.lastword(&["init"]).exits(2).says(&["precision", "--replace"]);
    t.sandbox.lastword(&["check"]).exits(1).prints(&["precision"]);
    t.try_load("a.csv", &file, &[]).exits(2);

    t.sandbox.lastword(&["init", &t.name, "--replace"]).ok();
    t.load("a.csv", &file);
    t.configure("precision = 'ms'");
    t.try_load("a.csv", &file, &[]).exits(2);
}

#[test]
fn the_consumer_records_the_contract_too_and_other_settings_may_change() {
    let t = Table::new(ID_AND_V);
    t.stream(&[json!({"id": 1, "v": "x", "at": T1})]);
    t.configure("precision = 's'");
    t.try_load("a.csv", format!("id,v,at\n2,y,{T1}\n"), &[]).exits(2);
    t.configure("precision = 'ms'\ncolumns.v = 'value'");
    t.load("a.csv", format!("id,value,at\n2,y,{T1}\n"));
    assert_eq!(t.value("v", 2), "y");
}

#[test]
fn a_replacement_without_a_stream_keeps_the_terms_of_the_stream() {
    let t = Table::new(ID_AND_V);
    t.stream(&[json!({"id": 1, "v": "x", "at": T1})]);
    t.configure("stream = {}");
    t.sandbox.lastword(&["init", "--replace"]).ok().prints(&["already"]);
    t.sandbox.lastword(&["check"]).ok();
}

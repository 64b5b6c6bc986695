//! JSON in lines, in an array and as `jq` prints it. The input is how the file starts, a shift, and the rest of it.

use std::sync::LazyLock;

use itertools::Itertools;
use serde_json::Value;
use serde_json::value::RawValue;

use super::table::{Row, Table, file};
use super::{choose, seed};
use lastword_core::model::Cell;
use lastword_formats::LONGEST_RECORD;

const TOPS: [&str; 4] = ["", "[{}", "{}\n", "{\n}"];

static TABLE: LazyLock<Table> =
    LazyLock::new(|| Table::new("columns.b = 'c.d.b'\ndelete-when = { field = 'gone', equals = true }"));

pub fn seeds() -> Vec<Vec<u8>> {
    let rows = [
        r#"{"id":"1","a":"\"]}\u00e9","C":{"d":{"b":null}},"other":[[{}]]}"#,
        r#"{"ID":2,"n":1e3,"l":["x"],"u":{"zip":1},"c.d":null,"gone":"f"}"#,
    ];
    let (lines, elements) = (rows.join("\r\n"), rows.join(",\r\n"));
    let deep = format!(r#"{{"id":1,"a":{}{}}}"#, "[".repeat(63), "]".repeat(63));
    vec![
        seed(&[0, 9], format!("\u{feff}[{elements}]")),
        seed(&[1, 9], format!(",{elements},7]")),
        seed(&[2, 9], &lines),
        seed(&[2, 9], deep),
        seed(&[3, 9], lines.replace(',', ",\n")),
    ]
}

pub fn check(mut input: &[u8]) {
    let top = *choose(&mut input, &TOPS);
    let [shift, rest @ ..] = input else { return };
    let rows = TABLE.however_split(None, top, rest, usize::from(*shift));
    if top.is_empty() {
        return;
    }
    // What serde_json takes for an array has the same elements here.
    let file = file(top, 0, rest);
    if let Ok(elements) = serde_json::from_slice::<Vec<&RawValue>>(&file)
        && file.len() < LONGEST_RECORD
    {
        let found = rows.iter().flatten().map(|row| &row.raw[..]).collect_vec();
        assert_eq!(found, elements.iter().map(|element| element.get().as_bytes()).collect_vec());
    }
    rows.iter().flatten().for_each(has_the_texts_of_its_object);
}

fn has_the_texts_of_its_object(row: &Row) {
    let Ok(record) = &row.record else { return };
    let raw = row.raw.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&row.raw);
    serde_json::from_slice::<&RawValue>(raw).expect("a record was made of broken JSON");
    let Ok(object) = serde_json::from_slice::<Value>(raw) else { return };
    for (cell, path) in record.cells.iter().zip(["/id", "/a", "/c/d/b"]) {
        if let Some(Value::String(text)) = object.pointer(path) {
            assert_eq!(cell, Cell::Value(text.as_bytes()), "{path} of {object}");
        }
    }
}

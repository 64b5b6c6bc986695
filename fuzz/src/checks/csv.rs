//! CSV. The input is the settings, whether it has its own header, a shift, and the file.

use std::sync::{Arc, LazyLock};

use itertools::{Itertools, iproduct};

use super::table::{NOW, Row, Table, file};
use super::{choose, seed};
use lastword_core::config::FileFormat;
use lastword_core::model::{Cell, Dialect};
use lastword_formats::{LONGEST_RECORD, Origin, Rereader};

static TABLES: LazyLock<[Table; 7]> = LazyLock::new(|| {
    [
        "",
        "batch.dialect = 'postgres'",
        "batch.dialect = 'dsbulk'",
        "batch.dialect = 'cqlsh'",
        "batch.delimiter = '||'",
        "batch.header = ['id', 'a', 'b']",
        "batch = { dialect = 'dsbulk', delimiter = '§' }",
    ]
    .map(Table::new)
});

pub fn seeds() -> Vec<Vec<u8>> {
    let files = [
        (1, "1,\"a\"\"\r\nb\",\r\n\r\n2,5'10\",\"\"\r3,\"\\\"\\\\\",é\n\\.\n"),
        (1, "1||\"a||\n\"|||\"b\n2§\"§\"§\n"),
        (0, "\u{feff}sep=;\nTitle;;\nID;d;t\n1;1,5;2024-03-01\n"),
        (0, "id, a, n\n1, b, 2\n"),
        (0, "1\tx\nid\ta\n"),
    ];
    let all = iproduct!(0..TABLES.len(), files).map(|(table, (headed, text))| seed(&[table, headed, 50], text));
    let wide = "\u{feff}id\n1\n".encode_utf16().flat_map(u16::to_le_bytes).collect_vec();
    all.chain([seed(&[0, 0, 0], wide)]).collect()
}

pub fn check(mut input: &[u8]) {
    let table = choose(&mut input, &*TABLES);
    let delimiter = table.settings.batch.delimiter.as_deref().unwrap_or(",");
    let header = ["id", "a", "b"].join(delimiter) + "\n";
    let top = *choose(&mut input, &["", &header]);
    let [shift, rest @ ..] = input else { return };
    if let Some(rows) = table.however_split(Some(FileFormat::Csv), top, rest, usize::from(*shift)) {
        if !top.is_empty() {
            stand_on_their_lines(&rows, &file(top, 0, rest));
        }
        // A kept row does not say which delimiter its file declared.
        if !rest.contains(&b'=') {
            read_again_alike(&rows, table);
        }
    }
    if let Some(text) = str::from_utf8(rest).ok().filter(|text| !top.is_empty() && text.len() < LONGEST_RECORD / 8) {
        values_read_back(&text.split('b').collect_vec(), table, &header, delimiter);
    }
}

/// Each row's bytes are those at the line that it names.
fn stand_on_their_lines(rows: &[Row], file: &[u8]) {
    let ends = (0..file.len()).filter(|at| matches!(file[*at], b'\n' | b'\r') && !file[*at..].starts_with(b"\r\n"));
    let starts = [0].into_iter().chain(ends.map(|end| end + 1)).collect_vec();
    for row in rows {
        assert!(file[starts[row.line as usize - 1]..].starts_with(&row.raw), "{row:?}");
    }
}

/// A row that was kept with its header gives the record that it gave in its file.
fn read_again_alike(rows: &[Row], table: &Table) {
    let mut reader = Rereader::new(Arc::clone(&table.options), &table.settings.batch);
    for Row { line, raw, header, record } in rows {
        let again = reader.read(&Origin { file: "file", line: *line, raw, header: header.as_deref() }, NOW);
        assert_eq!(again.ok().flatten().as_ref(), record.as_ref().ok(), "{raw:?} under {header:?}");
    }
}

/// Texts that are written as the dialect's tool writes them are read as they were.
fn values_read_back(texts: &[&str], table: &Table, header: &str, delimiter: &str) {
    let field = |text: &str| {
        let escaped = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"");
        let is_plain = !text.is_empty() && !text.contains(|c| delimiter.contains(c) || "\"\r\n".contains(c));
        match table.settings.batch.dialect {
            Dialect::Cqlsh if text.is_empty() => "\"\"".to_owned(),
            Dialect::Cqlsh => {
                let text = escaped(&text.replace('\\', r"\\").replace('\n', r"\n").replace('\r', r"\r"));
                if text.contains(delimiter) { format!("\"{text}\"") } else { text }
            }
            _ if is_plain => text.to_owned(),
            Dialect::Dsbulk => format!("\"{}\"", escaped(text)),
            _ => format!("\"{}\"", text.replace('"', "\"\"")),
        }
    };
    let written = texts.iter().circular_tuple_windows().map(|(a, b)| ["1", *a, *b]).collect_vec();
    let lines = written.iter().map(|row| row.map(field).join(delimiter)).join("\r\n");
    let rows = table.text(Some(FileFormat::Csv), [header, &lines].concat().as_bytes(), 1).expect(&lines);
    let read = rows.iter().map(|row| row.record.as_ref().unwrap().cells.iter().take(3).collect_vec());
    let expected = written.iter().map(|row| row.map(|text| Cell::Value(text.as_bytes())));
    assert_eq!(read.collect_vec(), expected.collect_vec(), "{lines}");
}

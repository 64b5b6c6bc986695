//! What holds for any rows and any bytes.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

/// Pieces that mean something to one format or the other.
const PIECES: &[&str] = &[
    "\"", "\"", "\"\"", ",", ",", ";", "\t", "\n", "\r", "\r\n", " ", "1", "é", "\u{feff}", "\\", "{", "}", "[", "]",
    ":", "null", "id", "\"id\":", "\"a\":", "sep=",
];

fn text() -> impl Strategy<Value = String> {
    vec(select(PIECES), 0..6).prop_map(|pieces| pieces.concat())
}

fn noise() -> impl Strategy<Value = Vec<u8>> {
    let piece = prop_oneof![9 => select(PIECES).prop_map(Vec::from), 1 => vec(any::<u8>(), 1..3)];
    vec(piece, 0..60).prop_map(|pieces| pieces.concat())
}

fn people() -> impl Strategy<Value = Vec<(i32, Option<String>, Option<String>)>> {
    vec((any::<i32>(), option::of(text()), option::of(text())), 0..12)
}

fn shown(id: i32, name: Option<&String>, phone: Option<&String>) -> String {
    format!("{id} {} {}", json!(name), json!(phone))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn written_csv_reads_back(
        people in people(),
        delimiter in select(&[",", ";", "\t", "|", "§", "~|"][..]),
        escape in select(&['"', '\\'][..]),
        end in select(&["\n", "\r\n", "\r"][..]),
        chunk_bytes in 1..200_usize,
    ) {
        let field = |value: &Option<String>| match value {
            None => String::new(),
            Some(text) if text.is_empty() || text.starts_with('"') || text.contains(delimiter) || text.contains(['\r', '\n']) => {
                let text = if escape == '"' { text.clone() } else { text.replace('\\', "\\\\") };
                format!("\"{}\"", text.replace('"', &format!("{escape}\"")))
            }
            Some(text) => text.clone(),
        };
        let (mut file, mut expected) = (["full_name", "id", "phone"].join(delimiter), Vec::new());
        for (id, name, phone) in &people {
            file += end;
            let line = file.replace("\r\n", "\n").matches(['\r', '\n']).count() as u64 + 1;
            expected.push((line, shown(*id, name.as_ref(), phone.as_ref())));
            file += &[field(name), id.to_string(), field(phone)].join(delimiter);
        }
        let (dialect, escapes) = if escape == '"' { ("standard", "none") } else { ("dsbulk", "backslash-in-quotes") };
        let set = if delimiter.len() > 1 { format!(", delimiter = '{delimiter}'") } else { String::new() };
        let table = Fixture::new(&format!("batch = {{ dialect = '{dialect}', quotes = true, escapes = '{escapes}', null = ['']{set} }}"));
        let rows = table.split(Some(FileFormat::Csv), file.as_bytes(), chunk_bytes).unwrap();
        prop_assert_eq!(rows.iter().map(|row| (row.line, table.show(&row.record))).collect_vec(), expected);
    }

    #[test]
    fn written_json_reads_back_whatever_the_order_of_its_members(people in people()) {
        let lines = people.iter().map(|(id, name, phone)| match id % 2 {
            0 => json!({ "id": id, "full_name": name, "a": { "phone": phone } }),
            _ => json!({ "a": { "id": 0, "Phone": phone }, "fullName": name, "id": id }),
        });
        let expected = people.iter().map(|(id, name, phone)| shown(*id, name.as_ref(), phone.as_ref())).collect_vec();
        prop_assert_eq!(Fixture::new("columns = { phone = 'a.phone' }").rows(lines.clone().join("\n")), expected.clone());
        let array = serde_json::to_string_pretty(&lines.collect_vec()).unwrap();
        prop_assert_eq!(Fixture::new("columns = { phone = 'a.phone' }").rows(array), expected);
    }

    #[test]
    fn any_bytes_give_the_same_answer_at_any_chunk_size(
        start in select(&["", "id,phone\n", "phone; id\n", "id\n", "{\"id\":1,", "[{\"id\":1},", "{\n"][..]),
        dialect in select(&["standard", "postgres", "dsbulk", "cqlsh", "postgres-text", "mysql", "sqlserver", "hive"][..]),
        noise in noise(),
        chunk_bytes in 0..40_usize,
    ) {
        let settings = format!("columns.full_name = 'a.id'\nbatch.dialect = '{dialect}'");
        let (table, file) = (Fixture::new(&settings), [start.as_bytes(), &noise].concat());
        prop_assert_eq!(table.split(None, &file[..], chunk_bytes), table.split(None, &file[..], 1 << 20));
    }

    #[test]
    fn a_message_is_read_the_same_whatever_came_before(noise in noise()) {
        let table = Fixture::new("columns = { phone = 'a.id' }");
        let mut reader = JsonReader::new(Arc::clone(&table.options.mappings));
        let _ = reader.read(&[b"{\"id\":2,\"a\":{", &noise[..]].concat(), NOW);
        prop_assert_eq!(table.show(&reader.read(br#"{"a":{"id":"x"},"id":1}"#, NOW).map(Option::unwrap)), r#"1 - "x""#);
    }
}

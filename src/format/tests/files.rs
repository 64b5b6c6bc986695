//! Paths, folders, globs and pipes.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use super::*;
use crate::format::{Inputs, Row};

pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

/// The rows with their numbers, and the digest.
pub fn load(folder: &TempDir, paths: &[&str], settings: &str) -> Result<(Vec<String>, u128)> {
    let table = Fixture::new(settings);
    let paths = paths.iter().map(|path| format!("{}/{path}", folder.path().display())).collect_vec();
    let inputs = Inputs::resolve(&paths, &table.settings.batch)?;
    let (mut rows, mut bytes) = (Vec::new(), 0);
    let digest = inputs.read(&table.mapping, 4, &mut |chunk| {
        bytes += chunk.input_bytes();
        chunk.convert(NOW, &mut |row| {
            rows.push(format!("{}: {}", row.number, table.show(&row.record)));
            Ok(())
        })
    })?;
    assert!(inputs.total_bytes().is_none_or(|total| total == bytes));
    Ok((rows, digest))
}

impl Fixture {
    /// The rows of a file of that name, each with its place.
    pub(super) fn read(&self, name: &str, bytes: &[u8]) -> Result<Vec<(String, Seen)>> {
        let folder = folder(&[(name, "")]);
        let path = folder.path().join(name);
        fs::write(&path, bytes).unwrap();
        let mut rows = Vec::new();
        Inputs::resolve(&[path.display().to_string()], &self.settings.batch)?.read(
            &self.mapping,
            64,
            &mut |chunk| {
                chunk.convert(NOW, &mut |Row { number, record, origin }| {
                    rows.push((origin.place(), Seen { number, line: origin.line, raw: origin.raw.to_vec(), record }));
                    Ok(())
                })
            },
        )?;
        Ok(rows)
    }

    /// The same as text. A reject has its place and its bytes.
    pub(super) fn file(&self, name: &str, bytes: &[u8]) -> Result<Vec<String>> {
        let show = |(place, row): (String, Seen)| match row.record {
            Ok(_) => self.show(&row.record),
            Err(_) => format!("{place}: {} {}", self.show(&row.record), String::from_utf8_lossy(&row.raw)),
        };
        Ok(self.read(name, bytes)?.into_iter().map(show).collect())
    }

    /// Changes each byte in turn. The file must be refused by name, or keep its number of rows.
    pub(super) fn survives_damage(&self, name: &str, whole: &[u8]) {
        let (count, mut refusals) = (self.read(name, whole).unwrap().len(), 0);
        for (at, bits) in (0..whole.len()).cartesian_product([0x01, 0x86]) {
            let mut bytes = whole.to_vec();
            bytes[at] ^= bits;
            match self.read(name, &bytes) {
                Ok(rows) => assert_eq!(rows.len(), count, "byte {at}"),
                Err(Error::Refused(text)) if text.contains(name) => refusals += 1,
                Err(error) => panic!("byte {at}: {error:?}"),
            }
        }
        assert!(refusals > 0);
    }
}

#[test]
fn a_folder_is_read_in_order_and_each_file_once() {
    let folder = folder(&[
        ("out/c.NDJSON", "{\"id\":4}"),
        ("out/b/part.tsv", "phone\tid\n5\t3\n\n"),
        ("out/a.CSV", "\u{feff}id\n2\n"),
        ("out/_late.csv", "id\n1\n"),
        ("out/empty.csv", ""),
        ("out/_SUCCESS", ""),
        ("out/_temporary/part.csv", "id\n9\n"),
        ("out/.a.csv.crc", "x"),
    ]);
    for paths in [&["out"][..], &["out/*"], &["out", "out/b/../a.CSV", "out/**/*.tsv"]] {
        assert_eq!(load(&folder, paths, "").unwrap().0, ["0: 1 - -", "1: 2 - -", "2: 3 - \"5\"", "3: 4 - -"]);
    }
}

#[test]
fn a_path_that_gives_nothing_to_read_is_wrong_usage() {
    let folder = folder(&[("out/a.csv", "id\n1"), ("out/notes.txt", "id\n2"), ("none/_SUCCESS", "")]);
    for (path, expected) in
        [("missing.csv", "missing.csv"), ("*.csv", "no file"), ("none", "no file"), ("out", "notes.txt"), ("[", "[")]
    {
        assert!(matches!(load(&folder, &[path], ""), Err(Error::Usage(text)) if text.contains(expected)), "{path}");
    }
    assert_eq!(load(&folder, &["out"], "batch = { format = 'csv' }").unwrap().0.len(), 2);
}

#[test]
fn a_glob_passes_over_unfinished_work_unless_it_is_named() {
    let folder = folder(&[
        ("out/_x=1/a.csv", "id\n1"),
        ("out/_SUCCESS", ""),
        ("out/_temporary/0/a.csv", "id\n2"),
        ("out/a.crc", "x"),
    ]);
    assert_eq!(load(&folder, &["out/**/*.c*"], "").unwrap().0, ["0: 1 - -"]);
    assert_eq!(load(&folder, &["out/_temporary/*/a.csv"], "").unwrap().0, ["0: 2 - -"]);
}

#[test]
fn a_table_that_keeps_its_deleted_rows_is_not_read_as_a_folder() {
    let folder = folder(&[("out/a.csv", "id\n1"), ("out/_delta_log/0.json", "{}")]);
    assert_has(&load(&folder, &["out"], "").unwrap_err().to_string(), &["Delta Lake", "export"]);
}

#[test]
fn such_a_table_is_refused_however_its_files_are_named() {
    for (log, kind) in [("out/_delta_log/0.json", "Delta Lake"), ("out/.hoodie/0.commit", "Hudi")] {
        let folder = folder(&[("out/z=1/a.parquet", ""), (log, "{}")]);
        for path in ["out/**/*.parquet", "out/z=1", "out/z=1/a.parquet"] {
            assert_has(&load(&folder, &[path], "").unwrap_err().to_string(), &[kind, "export"]);
        }
    }
}

#[test]
fn a_name_with_brackets_is_a_file_before_it_is_a_glob() {
    let folder = folder(&[("a[1].csv", "id\n1"), ("a1.csv", "id\n2")]);
    assert_eq!(load(&folder, &["a[1].csv"], "").unwrap().0, ["0: 1 - -"]);
}

#[test]
fn the_digest_follows_content_and_order() {
    let folder =
        folder(&[("a.csv", "id\n1\n"), ("same.csv", "id\n1\n"), ("b.csv", "id\n2\n"), ("ab.csv", "id\n1\nid\n2\n")]);
    let digest = |paths: &[&str]| load(&folder, paths, "").unwrap().1;
    assert_eq!(digest(&["a.csv"]), digest(&["same.csv"]));
    let others = [&["a.csv"][..], &["b.csv"], &["a.csv", "b.csv"], &["b.csv", "a.csv"], &["ab.csv"]];
    assert!(others.into_iter().map(digest).all_unique());
}

#[test]
fn a_named_pipe_is_read_like_standard_input() {
    let folder = folder(&[]);
    let pipe = folder.path().join("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let writer = std::thread::spawn(move || fs::write(pipe, "\n{\"id\":1}\n"));
    assert_eq!(load(&folder, &["pipe"], "").unwrap().0, ["0: 1 - -"]);
    writer.join().unwrap().unwrap();
}

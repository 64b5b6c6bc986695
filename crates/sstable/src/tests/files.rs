//! The names of the files, and what is left when a writer stops.

use super::*;
use crate::{Finished, is_component};

const DELETION: Row<'static> = Row { marker: None, deleted_at: Some(1), cells: &[None] };

#[test]
fn files_get_names_that_cassandra_reads_only_when_they_are_published() {
    let folder = Folder::new();
    let writer = folder.writer_with(DELETION);
    let finished = std::thread::spawn(|| writer.finish()).join().unwrap().unwrap();
    let temporary = folder.names();
    assert_eq!(temporary.len(), 8);
    assert!(temporary.iter().all(|name| is_component(name) && !name.contains('-')));

    let bytes = finished.bytes();
    finished.publish().unwrap();
    let contents = String::from_utf8(folder.read("TOC.txt")).unwrap();
    let mut listed: Vec<_> = contents.lines().map(|component| format!("nb-7-big-{component}")).collect();
    listed.sort();
    assert_eq!(folder.names(), listed);
    assert!(listed.iter().all(|name| is_component(name)));
    assert_eq!(contents.lines().map(|component| folder.read(component).len() as u64).sum::<u64>(), bytes);
}

#[test]
fn other_names_are_not_taken_for_ours() {
    for name in ["", "Data.db", "oa-1-big-Data.db", "nb-+1-big-Data.db", "nb-1-big-Data.db.tmp", "unfinished.1.txt"] {
        assert!(!is_component(name), "{name}");
    }
}

#[test]
fn a_writer_that_is_dropped_before_publishing_leaves_nothing() {
    let folder = Folder::new();
    let writer = folder.writer_with(DELETION);
    assert!(!folder.names().is_empty());
    drop(writer);
    assert!(folder.names().is_empty());

    let finished: Finished = folder.writer_with(DELETION).finish().unwrap();
    drop(finished);
    assert!(folder.names().is_empty());
}

#[test]
fn the_files_of_another_writer_are_neither_replaced_nor_removed() {
    let folder = Folder::new();
    let first = folder.writer_with(DELETION);
    let second = Writer::create(folder.0.path(), 7, &flat_schema(), OPTIONS);
    assert_eq!(second.err().unwrap().io().unwrap().kind(), std::io::ErrorKind::AlreadyExists);

    // This is the last name to be given, so the seven before it must be taken back.
    fs::write(folder.0.path().join("nb-7-big-Data.db"), "theirs").unwrap();
    let error = first.finish().unwrap().publish().unwrap_err();
    assert_eq!(error.io().unwrap().kind(), std::io::ErrorKind::AlreadyExists);
    assert_eq!((folder.names().len(), folder.read("Data.db")), (1, b"theirs".to_vec()));
}

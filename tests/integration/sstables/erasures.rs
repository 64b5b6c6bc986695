//! No import brings an erased row back.

use super::*;

#[track_caller]
fn erase(t: &Table, keys: &[&str]) -> Outcome {
    t.sandbox.program("lastword").args(&["erase", &t.name, "--reason", "request 1"]).args(keys).run()
}

#[test]
fn a_row_stays_away_whether_it_is_erased_before_the_files_are_written_or_after() {
    let t = Table::new("id int, part int, v text, owner text STATIC, PRIMARY KEY (id, part)");
    let file = |ids: &[i32], at: &str| {
        format!("id,part,v,owner,at\n{}", ids.iter().map(|id| format!("{id},0,a,ada,{at}\n")).join(""))
    };
    t.load("first.csv", file(&[1, 2], T1));
    erase(&t, &["id=1", "part=0"]).ok();
    // A delete at the time of the erasure would not hide rows of this date.
    write(&t, &file(&[1, 2, 3, 4], &from_now(240)), &[]).ok().counts(json!({"erased": 1, "written": 3}));
    let keys = ["id=2", "part=0", "id=3", "part=0"];
    erase(&t, &keys).exits(1).prints(&["SSTables"]).says(&["static columns", "again after the import"]);
    import_by_hand(&t);
    assert!(t.rows().iter().all(|row| row["id"] == 4 || row["part"].is_null()), "{:?}", t.rows());
    erase(&t, &keys).ok();
    // The static column of an erased row would show as a row with no `part`.
    assert_eq!(t.rows(), [json!({"id": 4, "part": 0, "v": "a", "owner": "ada"})]);
    t.load("next.csv", file(&[2, 5], T3)).counts(json!({"erased": 1, "written": 1}));
}

#[test]
fn under_split_row_an_erasure_hides_the_row_of_a_channel_that_had_none() {
    let t = Table::under("split-row", "v text");
    t.stream(&[json!({"id": 1, "v": "streamed", "at": T1})]);
    write(&t, &file_of(1..=3, "a", &from_now(240)), &[]).ok();
    erase(&t, &["id=1", "id=2"]).ok();
    import_by_hand(&t);
    assert_eq!(t.ids(), [3]);
}

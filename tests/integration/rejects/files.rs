//! Rejects files that are damaged, and the order of several.

use std::fs;
use std::path::Path;

use super::*;

#[test]
fn half_a_line_is_listed_and_kept_while_the_rest_is_replayed() {
    let t = Table::new(ID_V_N);
    t.try_load("a.csv", format!("id,v,n,at\n1,a,x,{T1}\n2,b,x,{T1}\n"), &ANY).ok();
    let [path] = &files(&t, "rejects")[..] else { panic!("expected one rejects file") };
    let whole = fs::read_to_string(path).unwrap();
    let half = &whole[..60];
    fs::write(path, format!("{half}\n{whole}{half}")).unwrap();
    // As a killed replay leaves it.
    let replayed = path.replace(".rejects.jsonl", ".replayed.jsonl");
    fs::write(&replayed, half).unwrap();

    let listed = rejects(&t, "list", &[]).ok().reports(json!({"rows": 4})).prints(&["line 4", "truncated"]);
    assert_eq!(groups(&listed), json!([["syntax", null, 2], ["value", "n", 2]]));

    t.configure(FORGIVE);
    rejects(&t, "replay", &[]).exits(1).counts(json!({"read": 4, "written": 2, "rejected": 2}));
    assert_eq!([1, 2].map(|id| t.value("v", id)), ["a", "b"]);
    assert_eq!(fs::read_to_string(path).unwrap(), format!("{half}\n{half}\n"));
    assert_eq!(fs::read_to_string(replayed).unwrap(), format!("{half}\n{whole}"));
}

#[test]
fn the_later_of_two_loads_in_one_second_settles_a_key() {
    let t = Table::new(ID_V_N);
    let mut named = Vec::new();
    // The random parts of their names put the later one first.
    for (v, random) in [("earlier", "zzzzzz"), ("later", "aaaaaa")] {
        t.try_load("a.csv", format!("id,v,n,at\n1,{v},x,{T1}\n"), &ANY).ok();
        let path = files(&t, "rejects").into_iter().find(|path| !named.contains(path)).unwrap();
        let name = Path::new(&path).with_file_name(format!("{}-20240301T100000Z-{random}.rejects.jsonl", t.name));
        fs::rename(&path, &name).unwrap();
        named.push(name.display().to_string());
    }
    t.configure(FORGIVE);
    rejects(&t, "replay", &[]).counts(json!({"read": 2, "written": 1}));
    assert_eq!(t.value("v", 1), "later");
}

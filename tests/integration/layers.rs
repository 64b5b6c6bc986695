//! The parts of `src/` use each other in one direction only. `docs/code.md` describes them.

use std::collections::BTreeSet;

use crate::support::root;

/// A part may use those in the lines above its own.
const LAYERS: &[&[&str]] = &[
    &["error", "panics"],
    &["model"],
    &["config", "metrics", "order", "sibling", "signals", "tls"],
    &["format", "strategy"],
    &["store", "kafka"],
    &["table"],
    &["apply", "stage", "decode"],
    &["merge"],
    &["batch", "stream", "read"],
    &["admin"],
    &["serve", "client", "compare", "demo", "rehearsal", "simulation"],
    &["cli"],
    &["lib", "bin"],
];

const PLAN_LAYERS: &[&[&str]] = &[
    &["Ending", "Host", "Table", "error"],
    &["yaml", "calendar"],
    &["template"],
    &["vars", "lineage"],
    &["spec"],
    &["graph"],
    &["journal"],
    &["select", "run", "picture"],
    &["report", "airflow"],
    &["cli"],
    &["lib"],
];

/// Each driver, and the one part that may use it.
const DRIVERS: [(&str, &str); 2] = [("scylla", "store"), ("rdkafka", "kafka")];

/// What is wrong with the code of the file at `path` below `src/`.
fn faults(layers: &[&[&str]], path: &str, text: &str) -> Vec<String> {
    let layer = |part: &str| layers.iter().position(|line| line.contains(&part));
    let part = path.split(['/', '.']).next().unwrap();
    let Some(own) = layer(part) else { return vec![format!("{path}: `{part}` has no place in LAYERS")] };
    let code: String = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let mut faults = Vec::new();
    for used in names_after(&code, "crate::") {
        if used.is_empty() {
            faults.push(format!("{path}: write one `use crate::PART` for each part, so that this test can read it"));
        } else if used != part && layer(used).is_none_or(|theirs| theirs >= own) {
            faults.push(format!("{path}: `{part}` may not use `{used}`"));
        }
    }
    for (driver, home) in DRIVERS {
        // Tests may ask a server directly.
        if part != home && !path.contains("tests") && code.contains(&format!("{driver}::")) {
            faults.push(format!("{path}: only `{home}` may use `{driver}`"));
        }
    }
    faults
}

fn names_after<'a>(code: &'a str, prefix: &str) -> BTreeSet<&'a str> {
    let name = |rest: &'a str| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next();
    code.split(prefix).skip(1).filter_map(name).collect()
}

#[test]
fn each_part_uses_only_those_above_it() {
    keeps_to(LAYERS, "src");
    keeps_to(PLAN_LAYERS, "crates/plan/src");
}

fn keeps_to(layers: &[&[&str]], folder: &str) {
    let src = root().join(folder);
    let files = walkdir::WalkDir::new(&src).into_iter().map(|entry| entry.unwrap().into_path());
    let files: Vec<_> = files.filter(|path| path.extension().is_some_and(|end| end == "rs")).collect();
    assert!(files.contains(&src.join("cli/mod.rs")));
    let found = files.iter().flat_map(|path| {
        faults(layers, path.strip_prefix(&src).unwrap().to_str().unwrap(), &std::fs::read_to_string(path).unwrap())
    });
    assert_eq!(found.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_use_in_the_wrong_direction_is_found() {
    assert_eq!(faults(LAYERS, "store/x.rs", "use crate::model::A;\nuse crate::store::B;\n/// [`crate::cli`]"), [""; 0]);
    for (path, code) in [
        ("model/x.rs", "use crate::store::Store;"),
        ("store/x.rs", "fn f() { crate::kafka::g() }"),
        ("store/x.rs", "use crate::{cli, model};"),
        ("demo/x.rs", "use scylla::client;"),
        ("elsewhere.rs", ""),
    ] {
        assert_eq!(faults(LAYERS, path, code).len(), 1, "{path}: {code}");
    }
}

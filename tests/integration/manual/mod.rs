//! The manual is true: its commands run, its settings parse, its links lead somewhere, and it leaves out no flag or key.

mod guides;
mod links;
mod reference;
mod words;

use std::path::PathBuf;

use testkit::*;

/// The README, the changelog and each page of `docs/`, with its text.
fn pages() -> Vec<(PathBuf, String)> {
    let docs = glob::glob(root().join("docs/**/*.md").to_str().unwrap()).unwrap().map(Result::unwrap);
    let others = ["README.md", "CHANGELOG.md"].map(|name| root().join(name));
    let read = |path: PathBuf| (path.clone(), std::fs::read_to_string(path).unwrap());
    docs.chain(others).map(read).collect()
}

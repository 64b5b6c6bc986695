//! The two promises: what a release has offered still works, and what it has stored still opens.
//! The samples are in `tests/releases/`.

mod backup;
mod keyspace;
mod offered;
mod programs;
mod stored;

use std::path::PathBuf;

use itertools::Itertools;

pub use self::offered::assert_members_kept;
use testkit::*;

/// The folder of each release.
fn releases() -> Vec<PathBuf> {
    let entries = root().join("tests/releases").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let folders = entries.filter(|path| path.is_dir()).sorted().collect_vec();
    assert!(folders.iter().any(|folder| folder.ends_with(env!("CARGO_PKG_VERSION"))), "this version has no samples");
    folders
}

/// The file of this name of each release that has its formats. If a release is being recorded, `make` first writes its file.
fn samples(name: &str, make: impl FnOnce() -> String) -> Vec<(PathBuf, String)> {
    if let Some(version) = std::env::var_os("LASTWORD_RECORD") {
        std::fs::write(root().join("tests/releases").join(version).join(name), make()).unwrap();
    }
    let predates_its_formats = |folder: &PathBuf| folder.ends_with("0.1.0") && name == "keyspace.json";
    let read = |folder: PathBuf| (folder.clone(), std::fs::read_to_string(folder.join(name)).unwrap());
    releases().into_iter().filter(|folder| !predates_its_formats(folder)).map(read).collect()
}

/// A sandbox with this release's plan, and its failing step.
fn plan_of(release: &std::path::Path) -> std::rc::Rc<Sandbox> {
    let sandbox = Sandbox::new();
    sandbox.file("plan.yaml", std::fs::read(release.join("plan.yaml")).unwrap());
    sandbox.file("late[2].broken", "");
    sandbox
}

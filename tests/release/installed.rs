//! Each way to install gives programs that run the main job, away from the checkout.
//! The archive and the wheel are those that `make dist` has left.

use std::path::PathBuf;

use itertools::Itertools;
use testkit::*;

use crate::BUILD_TIME;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Cargo's build folder.
fn target() -> PathBuf {
    from_cargo("CARGO_BIN_EXE_lastword").ancestors().nth(2).unwrap().to_owned()
}

/// The path of this version's file that `make dist` has written.
fn built(extension: &str) -> String {
    let pattern = target().join(format!("dist/lastword-{VERSION}-*.{extension}"));
    let found = glob::glob(pattern.to_str().unwrap()).unwrap().map(Result::unwrap).exactly_one();
    found.ok().expect("`make dist` has built it").to_str().unwrap().to_owned()
}

fn run(t: &Table, program: &str, args: &[&str]) {
    Program::at(program.as_ref(), t.sandbox.folder()).patience(BUILD_TIME).args(args).run().ok();
}

/// With the programs in the sandbox's `installed/bin`, a late snapshot loses to a newer change, and `verify` agrees.
fn run_the_main_job(t: &Table) {
    t.sandbox.use_programs_in(&t.sandbox.folder().join("installed/bin"));
    t.sandbox.lastword(&["--version"]).ok().prints(&[VERSION]);
    t.stream(&[json!({"id": 1, "v": "stream", "at": T3})]);
    let late_file = format!("id,v,at\n1,file,{T1}\n2,file,{T1}\n");
    t.snapshot(&late_file, &["--sweep", "--expect-rows", "2"]).ok().counts(json!({"written": 1, "stale": 1}));
    t.verify(&late_file, &[]).ok();
    assert_eq!(t.rows(), [json!({"id": 1, "v": "stream"}), json!({"id": 2, "v": "file"})]);
}

#[test]
fn from_the_archive() {
    let t = Table::new(ID_AND_V);
    run(&t, "mkdir", &["installed"]);
    run(&t, "tar", &["-xzf", &built("tar.gz"), "-C", "installed", "--strip-components", "1"]);
    run_the_main_job(&t);
}

#[test]
fn from_the_wheel() {
    let t = Table::new(ID_AND_V);
    run(&t, "python3", &["-m", "venv", "installed"]);
    let pip = t.sandbox.folder().join("installed/bin/pip");
    run(&t, pip.to_str().unwrap(), &["install", "--disable-pip-version-check", "--no-index", &built("whl")]);
    run_the_main_job(&t);
}

/// This installs the last commit, and not the files of the checkout.
#[test]
fn from_a_git_url() {
    let t = Table::new(ID_AND_V);
    let url = format!("file://{}", root().display());
    // A build folder that lasts saves the next run from compiling the dependencies again.
    let build_folder = target().join("installed-from-git");
    let install = ["install", "--locked", "--git", &url, "lastword", "--root", "installed"];
    run(&t, env!("CARGO"), &[&install[..], &["--target-dir", build_folder.to_str().unwrap()]].concat());
    run_the_main_job(&t);
}

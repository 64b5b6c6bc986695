//! The files that hold users' rows are their owner's alone, even under a umask that forbids nothing.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use itertools::Itertools;

use crate::cluster::Cluster;
use testkit::*;

fn without_umask(t: &Table, binary: &str, args: &str) -> Program {
    let path = std::env::var(format!("CARGO_BIN_EXE_{binary}")).unwrap();
    let shell = Program::at(Path::new("sh"), t.sandbox.folder()).args(&["-c", r#"umask 0; exec "$0" "$@""#, &path]);
    shell.args(&args.replace("KS.T", &t.name).split(' ').collect_vec())
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn rejects_swept_rows_and_differences_are_private() {
    let cluster = Cluster::hold();
    let t = Table::create(&cluster.sandbox(), "t", "id int PRIMARY KEY, v int", 1);
    let (folder, now) = (t.sandbox.folder(), from_now(0));
    let modes = || {
        let files = folder.join("out/rejects").read_dir().unwrap().map(|entry| entry.unwrap().path());
        let kind = |path: &Path| path.to_str().unwrap().rsplit('.').nth(1).unwrap().to_owned();
        files.map(|path| format!("{} {:o}", kind(&path), mode(&path))).sorted().collect_vec()
    };
    t.load("old.csv", format!("id,v,at\n9,9,{T1}\n"));
    t.sandbox.file("new.csv", format!("id,v,at\n1,1,{T2}\n2,x,{T2}\n3,3,never\n"));
    let load = format!("--table KS.T new.csv --as-of {now} --sweep --max-deletes 1 --max-rejects 2");
    without_umask(&t, "batch-loader", &format!("{load} --rejects out/rejects")).run().ok();
    assert_eq!(modes(), ["rejects 600", "swept 600"]);
    assert_eq!(["out", "out/rejects"].map(|name| mode(&folder.join(name))), [0o700; 2]);

    t.configure("columns.v.on-invalid = 'null'");
    without_umask(&t, "lastword", "rejects replay KS.T --rejects out/rejects").run().exits(1);
    assert_eq!(modes(), ["rejects 600", "replayed 600", "swept 600"]);

    std::fs::set_permissions(t.sandbox.file("there-before", ""), Permissions::from_mode(0o666)).unwrap();
    t.sandbox.file("other.csv", format!("id,v,at\n1,5,{T3}\n"));
    for name in ["differences", "there-before"] {
        let verify = format!("verify KS.T other.csv --as-of {now} --differences {name}");
        without_umask(&t, "lastword", &verify).run().exits(1);
        assert_eq!((t.sandbox.read_lines(name).len(), mode(&folder.join(name))), (1, 0o600));
    }
}

/// Staged files have no names, so only Linux can show them.
#[cfg(target_os = "linux")]
#[test]
fn staged_rows_are_private() {
    let cluster = Cluster::hold();
    let t = cluster.table();
    let rows = (0..50_000).map(|id| format!("{id},some text to fill the memory,{T1}\n")).join("");
    let stage = t.sandbox.file("rows.csv", format!("id,v,at\n{rows}")).with_file_name("stage");
    std::fs::create_dir(&stage).unwrap();
    let loader = without_umask(&t, "batch-loader", "--table KS.T rows.csv --stage-dir stage --memory 1MiB --rate 10");
    let loader = loader.spawn();
    eventually("it writes", || !t.select("id", "LIMIT 1").is_empty());

    let stage = stage.canonicalize().unwrap();
    let open = std::fs::read_dir(format!("/proc/{}/fd", loader.id())).unwrap().map(|entry| entry.unwrap().path());
    let staged = open.filter(|link| link.read_link().is_ok_and(|path| path.starts_with(&stage))).collect_vec();
    assert!(staged.iter().any(|link| link.metadata().unwrap().len() > 0), "nothing is staged");
    assert_eq!(staged.iter().map(|link| mode(link)).unique().collect_vec(), [0o600]);
    assert_eq!(stage.read_dir().unwrap().count(), 0);
    loader.kill();
}

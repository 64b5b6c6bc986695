//! The wheel, in an environment that has nothing else, away from the checkout. It holds this build's programs.

use std::path::Path;

use itertools::Itertools;
use testkit::*;

use crate::{airflow, create_database, guides};

#[test]
fn the_wheel_gives_the_programs_the_module_and_the_operators() {
    let sandbox = Sandbox::new();
    install(sandbox.folder());
    for program in ["lastword", "batch-loader", "stream-consumer"] {
        installed(program, sandbox.folder()).args(&["--version"]).run().ok().prints(&[env!("CARGO_PKG_VERSION")]);
    }

    let _tables = [
        Table::create(&sandbox, "t", ID_AND_V, 1),
        Table::create(&sandbox, "exact", "name text, big varint, price decimal, PRIMARY KEY (name, big)", 1),
    ];
    sandbox.file("use_module.py", include_str!("../python/use_module.py"));
    installed("python", sandbox.folder()).env("PATH", "").args(&["-I", "use_module.py", &sandbox.keyspace]).run().ok();

    // Airflow's environment is shared, so it only borrows the clean one's packages.
    let site =
        installed("python", sandbox.folder()).args(&["-c", "import site; print(site.getsitepackages()[0])"]).run().ok();
    let site = site.stdout.trim();
    try_the_operators(&Table::create(&sandbox, "nightly", ID_AND_V, 1), site);
    guides::try_the_script(site);
    guides::try_the_dag(site);
}

fn install(folder: &Path) {
    let binaries = Path::new(env!("CARGO_BIN_EXE_lastword")).parent().unwrap().to_str().unwrap();
    let script = root().join("python/build_wheel.py");
    let python = |args: &[&str]| airflow("python", folder).args(args).run().ok().stdout;
    let wheel = python(&[script.to_str().unwrap(), binaries, "dist", "--uncompressed"]);
    python(&["-m", "venv", "--without-pip", "clean"]);
    python(&["-m", "pip", "--python", "clean/bin/python", "install", "--no-index", wheel.trim()]);
}

fn installed(program: &str, folder: &Path) -> Program {
    Program::at(&folder.join("clean/bin").join(program), folder)
}

/// A load with a reject, a verification that fails, and a sweep whose first try is killed.
fn try_the_operators(t: &Table, site: &str) {
    let folder = t.sandbox.folder();
    t.sandbox.file("whole.csv", format!("id,v,at\n1,a,{T1}\n987654321,row-value,{T1}\nbad,row-value,{T1}\n"));
    t.sandbox.file("short.csv", format!("id,v,at\n1,a,{T1}\n"));
    t.sandbox.file("airflow/dags/operators_dag.py", include_str!("../python/operators_dag.py"));
    // The settings come with the DAG, and the worker has none.
    std::fs::rename(folder.join("lastword.toml"), folder.join("airflow/dags/settings.toml")).unwrap();
    create_database(folder);

    let dag = airflow("python", folder).env("PYTHONPATH", site).env("TABLE", &t.name);
    let outcome = dag.args(&["airflow/dags/operators_dag.py"]).run().ok();
    let text = std::fs::read_to_string(folder.join("ran.json")).unwrap();
    let ran: Value = text.parse().unwrap();

    let endings = ["first", "wrong", "sweep"].map(|task| json!([ran[task]["state"], ran[task]["tries"]]));
    assert_eq!(json!(endings), json!([["success", 1], ["failed", 1], ["success", 2]]), "{outcome}");
    let failure = &ran["wrong"]["failure"];
    assert_eq!(json!([failure["code"], failure["result"]["extra"]]), json!(["verify-wrong", 1]));
    assert_eq!(t.rows(), [json!({"id": 1, "v": "a"})]);

    let kept = std::fs::read_dir(folder.join("kept")).unwrap().map(|file| file.unwrap().file_name());
    let kept = kept.map(|name| name.into_string().unwrap()).sorted().collect_vec();
    let named = [&ran["first"]["result"]["rejects_file"], &ran["sweep"]["result"]["swept_file"]];
    assert_eq!(kept, named.map(|name| name.as_str().unwrap().to_owned()).into_iter().sorted().collect_vec());
    for name in kept {
        assert!(std::fs::read_to_string(folder.join("kept").join(&name)).unwrap().contains("row-value"), "{name}");
    }

    let shown = format!("{text}{}{}", outcome.stdout, outcome.stderr);
    assert!(shown.contains("whole.csv, line 4"), "the loader's log is missing from {outcome}");
    for hidden in ["987654321", "row-value", "hushhush"] {
        assert!(!shown.contains(hidden), "{hidden} is in {shown}");
    }
}

//! The guides' own Python: a script and a DAG, with the wheel that is installed in the folder `site`.

use testkit::*;

use crate::{airflow, create_database};

/// Runs a guide's commands, which saves its Python files too. Gives its sandbox and the output that it shows for those.
fn follow(page: &str) -> (std::rc::Rc<Sandbox>, String) {
    let sandbox = Sandbox::new();
    let page = sandbox.own(page);
    manual::follow(&page, sandbox.folder());
    let (_, shown) = manual::blocks(&page).find(|(language, _)| *language == "text").unwrap();
    (sandbox, shown.to_owned())
}

pub fn try_the_script(site: &str) {
    let (sandbox, shown) = follow("docs/guides/python.md");
    assert_eq!(airflow("python", sandbox.folder()).env("PYTHONPATH", site).args(&["load.py"]).run().ok().stdout, shown);
}

pub fn try_the_dag(site: &str) {
    let (sandbox, shown) = follow("docs/guides/airflow.md");
    create_database(sandbox.folder());
    let path = |name: &str| sandbox.folder().join(name).to_str().unwrap().to_owned();
    let dag =
        airflow("airflow", sandbox.folder()).env("PYTHONPATH", site).env("AIRFLOW__CORE__DAGS_FOLDER", &path("dags"));
    let run = dag.env("SHIPMENTS_DATA", &path("data")).args(&["dags", "test", "shipments"]).run().ok();
    let table = format!("{}.shipment_status", sandbox.keyspace);
    let row = sandbox.lastword(&["get", &table, "id=2", "--config", "dags/lastword.toml"]).ok();
    manual::assert_shown(&shown, &[run.stdout, run.stderr, row.stdout].concat());
}

//! Real Apache Airflow, with exported plans and with the wheel's operators: `make test-airflow`.

mod guides;
mod plans;
mod wheel;

use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use testkit::*;

fn airflow(program: &str, folder: &Path) -> Program {
    let binaries = Path::new(env!("CARGO_BIN_EXE_lastword")).with_file_name("");
    Program::at(&tool("airflow").join(program), folder)
        .env("PATH", &format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()))
        .env("AIRFLOW_HOME", folder.join("airflow").to_str().unwrap())
        .env("AIRFLOW__CORE__LOAD_EXAMPLES", "False")
        .env("AIRFLOW__USAGE_DATA_COLLECTION__ENABLED", "False")
        .env("SCARF_ANALYTICS", "false")
        .env("OTEL_SDK_DISABLED", "true")
        .patience(Duration::from_secs(600))
}

/// Gives the folder an empty database of Airflow's. Making one is slow, so that is done once and the file is copied.
fn create_database(folder: &Path) {
    static EMPTY: OnceLock<Vec<u8>> = OnceLock::new();
    let empty = EMPTY.get_or_init(|| {
        let scratch = tempfile::TempDir::with_prefix("lastword-airflow-").unwrap();
        airflow("airflow", scratch.path()).args(&["db", "migrate"]).run().ok();
        // A part of the database may still be in its write-ahead log.
        let copy = "import sqlite3; sqlite3.connect('airflow/airflow.db').execute(\"VACUUM INTO 'empty.db'\")";
        airflow("python", scratch.path()).args(&["-c", copy]).run().ok();
        std::fs::read(scratch.path().join("empty.db")).unwrap()
    });
    std::fs::create_dir_all(folder.join("airflow")).unwrap();
    std::fs::write(folder.join("airflow/airflow.db"), empty).unwrap();
}

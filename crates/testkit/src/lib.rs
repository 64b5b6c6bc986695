//! The harness of the black-box tests and the benchmarks. It runs the real binaries against real
//! servers and shares no code with the library, which only its own tests call.
//!
//! ```ignore
//! let t = Table::new("id int PRIMARY KEY, v text");
//! t.load("a.csv", format!("id,v,at\n1,file,{T2}\n")).counts(json!({"written": 1}));
//! t.stream(&[json!({"id": 1, "v": "stream", "at": T1})]);
//! assert_eq!(t.value("v", 1), "file");
//! ```
//!
//! A [`Sandbox`] is one test's keyspace, topics and folder; a [`Table`] lives in one. The servers
//! are those of `scripts/servers`: `make test` starts them, or run `scripts/servers up` and then
//! `cargo test NAME`.

mod cassandra;
mod connect;
mod http;
mod kafka;
pub mod manual;
mod model;
mod postgres;
mod process;
mod proxy;
mod registry;
mod relay;
pub mod rows;
mod sandbox;
mod servers;
mod steps;
mod strategy;
mod table;
mod tools;
mod typed;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use cassandra::Cassandra;
pub use connect::{Connect, Connector};
pub use http::{Reply, escaped, request};
pub use kafka::{Message, Topic, topics};
pub use model::{assert_same_rows, for_each_seed, seed_list};
pub use postgres::Postgres;
pub use process::{Outcome, Process, Program};
pub use proxy::{Mishap, Proxy};
pub use registry::Registry;
pub use relay::{Loss, Relay};
pub use sandbox::Sandbox;
pub use serde_json::{Value, json};
pub use servers::{Addresses, PrivateServers, SERVER_WARNS, nodetool, server_warnings};
pub use servers::{NODETOOL_IMPORT, import_command, server_cpu_seconds};
pub use steps::NIGHT;
pub use strategy::STRATEGIES;
pub use table::{Table, Via};
pub use tools::{python, python_script, tool};
pub use typed::{avro_rows, parquet_rows};

/// Three past dates, in order.
pub const T1: &str = "2024-03-01T10:00:00Z";
pub const T2: &str = "2024-03-02T10:00:00Z";
pub const T3: &str = "2024-03-03T10:00:00Z";

/// The columns of most tests.
pub const ID_AND_V: &str = "id int PRIMARY KEY, v text";

/// How long anything may take before a test calls it hung.
const PATIENCE: Duration = Duration::from_secs(90);

/// An RFC 3339 date in microseconds, the unit of `WRITETIME`.
pub fn micros(date: &str) -> i64 {
    let date = chrono::DateTime::parse_from_rfc3339(date).expect("an RFC 3339 date");
    date.timestamp_micros()
}

/// The reverse of [`micros`].
pub fn iso(micros: i64) -> String {
    let date = chrono::DateTime::from_timestamp_micros(micros).expect("a date in the calendar");
    date.to_rfc3339_opts(chrono::SecondsFormat::Micros, true)
}

/// The date that lies `seconds` from now, as RFC 3339 text.
pub fn from_now(seconds: i64) -> String {
    let date = chrono::Utc::now() + chrono::Duration::seconds(seconds);
    date.to_rfc3339_opts(chrono::SecondsFormat::Millis, true)
}

/// Waits until `condition` holds, and fails the test if it never does.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// The size of a big test: `whole`, or `sample` if `LASTWORD_SAMPLE` is set, as it is in CI.
pub fn sized<T>(whole: T, sample: T) -> T {
    if std::env::var_os("LASTWORD_SAMPLE").is_some() { sample } else { whole }
}

/// The repository's top folder.
pub fn root() -> std::path::PathBuf {
    from_cargo("CARGO_MANIFEST_DIR")
}

/// The program that cargo has built of an example.
pub fn example(name: &str) -> std::path::PathBuf {
    let path = from_cargo("CARGO_BIN_EXE_lastword").with_file_name("examples").join(name);
    assert!(path.exists(), "{path:?} is not built: run `cargo test` with no --test");
    path
}

pub fn from_cargo(variable: &str) -> std::path::PathBuf {
    let path = std::env::var_os(variable);
    path.unwrap_or_else(|| panic!("{variable} is not set: run this through cargo")).into()
}

/// Tests are plain functions; the drivers' futures run here.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> =
        LazyLock::new(|| tokio::runtime::Runtime::new().expect("a runtime"));
    RUNTIME.block_on(future)
}

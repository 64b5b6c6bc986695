//! Names every public item of 0.1.0, with the type that it had. It takes the name of a table
//! `(id int, n int, v text, PRIMARY KEY (id, n))` that has the strategy `plain` and its dates in `at`.

use std::fmt::Debug;
use std::hash::Hash;
use std::process::ExitCode;

use lastword::cli;
use lastword::client::{Client, Error, Explanation, Outcome, Page, Table};
use lastword::strategy::{
    Channel, Condition, Content, Expiry, Needs, Reply, Stamp, Statement, Step, StoredRow, Strategies, Strategy,
    Version, Winner, Write,
};
use serde_json::{Value, json};

/// Works like `timestamp`, and has every method of the trait.
struct Plain;

impl Strategy for Plain {
    fn name(&self) -> &'static str {
        "plain"
    }

    fn needs(&self) -> Needs {
        let mut needs = Needs::default();
        needs.dates = true;
        needs.commutes = true;
        needs.whole_rows = false;
        needs.version_columns = false;
        needs.channel_column = false;
        needs.detects_stale = false;
        needs.holds_stream = false;
        needs
    }

    fn step(&self, write: &Write, last: Option<Reply>) -> Step {
        match last {
            Some(Reply::Applied) => Step::Applied,
            Some(Reply::NotApplied { stored, after_lost_reply: true }) if stored == Some(write.version) => {
                Step::Applied
            }
            Some(_) => Step::Stale,
            None => {
                let content = if write.removes { Content::Delete } else { Content::Record };
                Step::Send(vec![Statement::new(content, Stamp::At(write.version))])
            }
        }
    }

    fn winner(&self, rows: &[StoredRow]) -> Option<Winner> {
        rows.first().map(|row| Winner::new(0, row.last_written(), true))
    }

    fn wins_by_write_times(&self) -> bool {
        true
    }

    fn is_untidy(&self, _rows: &[StoredRow], _cut: Version) -> bool {
        false
    }

    fn tidy(&self, _rows: &[StoredRow], _cut: Version, _file: Option<&Write>) -> Vec<Statement> {
        Vec::new()
    }
}

fn is_value<T: Debug + Clone + Eq + Send + Sync>(_: &[T]) {}
fn is_copy<T: Debug + Copy + Eq + Send + Sync>(_: &[T]) {}
fn is_key<T: Debug + Copy + Eq + Hash>(_: &[T]) {}
fn is_shared<T: Clone + Send + Sync + 'static>(_: &T) {}
fn is_serde<T: serde::Serialize + serde::de::DeserializeOwned>(_: &T) {}
fn is_error<T: std::error::Error + Clone + Eq + Send + Sync + 'static>(_: &[T]) {}

/// A service may hand any call to `tokio::spawn`.
fn sendable<F: Future + Send>(future: F) -> F {
    future
}

fn strategy_items() {
    let version: Version = 7_i64;
    let Write { version, channel, removes, may_expire, row_expected, .. } = Write::new(version, Channel::Stream);
    assert_eq!((version, channel, removes, may_expire, row_expected), (7_i64, Channel::Stream, false, false, false));

    let statement = Statement::new(Content::Nulls, Stamp::Arrival);
    let Statement { content, stamp, expiry, version, deleted, channel, .. } = statement;
    assert_eq!((content, stamp, expiry), (Content::Nulls, Stamp::Arrival, Expiry::WithRecord));
    assert_eq!((version, deleted, channel), (None::<i64>, None::<bool>, None::<Channel>));

    let Winner { index, version, live, .. } = Winner::new(1, Some(7), true);
    assert_eq!((index, version, live), (1_usize, Some(7_i64), true));

    let row = StoredRow::default();
    assert_eq!((row.version, row.deleted, row.channel), (None::<i64>, None::<bool>, None::<Channel>));
    assert_eq!(row.last_written(), None::<i64>);

    is_key(&[Channel::Batch, Channel::Stream]);
    is_serde(&Channel::Batch);
    is_key(&[Content::Record, Content::Nulls, Content::Untouched, Content::Delete]);
    is_copy(&[Stamp::At(7), Stamp::Arrival, Stamp::Server]);
    is_copy(&[Expiry::WithRecord, Expiry::Never]);
    is_copy(&[Condition::NoVersion, Condition::VersionBelow(7)]);
    is_copy(&[Reply::Applied, Reply::NotApplied { stored: Some(7), after_lost_reply: false }]);
    is_copy(&[statement]);
    is_copy(&[Needs::default()]);
    is_copy(&[Winner::new(0, None, false)]);
    is_copy(&[Write::new(7, Channel::Batch)]);
    is_value(&[row]);
    is_value(&[Step::Send(vec![statement]), Step::Ask(vec![statement], Condition::NoVersion)]);
    let _: &dyn Strategy = &Plain;
    let _: [fn(&Strategies) -> ExitCode; 3] = [cli::batch_loader, cli::stream_consumer, cli::lastword];
}

fn outcome_name(outcome: Outcome) -> &'static str {
    is_key(&[outcome.max(Outcome::Written)]);
    let name = match outcome {
        Outcome::Written => "written",
        Outcome::Deleted => "deleted",
        Outcome::Unchanged => "unchanged",
        Outcome::Stale => "stale",
        Outcome::Repaired => "repaired",
        Outcome::Conflict => "conflict",
        Outcome::Superseded => "superseded",
        Outcome::Skipped => "skipped",
        Outcome::Rejected => "rejected",
        _ => "unknown",
    };
    assert_eq!(outcome.name(), name);
    name
}

fn error_kind(error: Error) -> &'static str {
    is_error(&[Error::Usage(String::new()), Error::Refused(String::new()), Error::Failed(String::new())]);
    let printed = error.to_string();
    let (kind, text): (_, String) = match error {
        Error::Usage(text) => ("usage", text),
        Error::Refused(text) => ("refused", text),
        Error::Failed(text) => ("failed", text),
        _ => ("unknown", String::new()),
    };
    assert_eq!(printed, text);
    kind
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    strategy_items();
    let name = std::env::args().nth(1).expect("the name of a table");
    let strategies: Strategies = Strategies::built_in().with(Plain);
    is_shared(&strategies);
    let client: Client = sendable(Client::open("lastword.toml")).await?.with_strategies(strategies);
    let table: Table = sendable(client.table(&name)).await?;
    is_shared(&client);
    is_shared(&table);
    eprintln!("{client:?} {table:?}");

    for (n, v, day) in [(1, "new", 2), (1, "new", 2), (1, "old", 1), (2, "other", 1)] {
        let record = json!({ "id": 7, "n": n, "v": v, "at": format!("2024-03-0{day}T09:00:00Z") });
        println!("write: {}", outcome_name(sendable(table.write(&record)).await?));
    }
    let conflict = json!({ "id": 7, "n": 1, "v": "rival", "at": "2024-03-02T09:00:00Z" });
    println!("conflict: {}", error_kind(table.write(&conflict).await.unwrap_err()));
    println!("no such table: {}", error_kind(client.table("no.such").await.unwrap_err()));

    let keys = [json!({ "id": 7, "n": 1 }), json!({ "id": 7, "n": 3 })];
    let row: Option<Value> = sendable(table.get::<Value>(&keys[0])).await?;
    println!("get: {}", json!(row));
    let rows: Vec<Option<Value>> = sendable(table.get_many::<Value>(&keys)).await?;
    println!("get_many: {}", json!(rows));

    let partition = json!({ "id": 7 });
    let first: Page<Value> = sendable(table.page::<Value>(&partition, 1_usize, None)).await?;
    is_value(std::slice::from_ref(&first));
    let Page { rows, cursor, .. } = first;
    let (rows, cursor): (Vec<Value>, Option<String>) = (rows, cursor);
    let second: Page<Value> = table.page(&partition, 1, cursor.as_deref()).await?;
    println!("pages: {} {}", json!(rows), json!(second.rows));

    let explanation: Explanation = sendable(table.explain(&keys[0])).await?;
    eprintln!("{explanation}\n{explanation:?}");
    println!("explain: {}", json!(explanation)["strategy"]);
    Ok(())
}

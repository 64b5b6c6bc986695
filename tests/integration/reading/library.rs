//! What only the library does: writing, and Rust's types.

use futures::future::try_join_all;
use lastword::client::{Client, Error, Outcome};

use super::ways::{load, open, stream};
use testkit::*;

fn record(v: &str, at: &str) -> Value {
    json!({"id": 1, "v": v, "at": at})
}

#[track_caller]
fn says<T: std::fmt::Debug>(result: Result<T, Error>, kind: &str, words: &str) {
    let text = format!("{:?}", result.unwrap_err());
    assert!(text.starts_with(kind) && text.contains(words), "{text}");
}

#[test]
fn the_example_runs() {
    let t = Table::new("id int PRIMARY KEY, name text, phone text");
    t.configure("modified.field = 'modified_at'");
    let run = Program::at(&example("service"), t.sandbox.folder()).args(&[&t.name]).run().ok();
    run.prints(&["Ada Lovelace\n", "a file's record of 2024-03-02T09:00:00Z"]);
    assert_eq!(t.value("name", 7), "Ada Lovelace");
}

#[test]
fn a_write_takes_its_place_among_files_and_the_stream() {
    for strategy in ["timestamp", "lwt", "split-row"] {
        let t = Table::under(strategy, "v text");
        let table = open(&t);
        let write = |record: Value| block_on(table.write(&record));
        let seen = || t.seen().pop().map(|row| row["v"].clone()).unwrap_or_default();
        assert_eq!(write(record("service", T2)), Ok(Outcome::Written));
        load(&t, [record("file", T1)]);
        stream(&t, [record("stream", T1)]);
        assert_eq!(write(record("older", T1)), Ok(Outcome::Stale));
        assert_eq!(t.untouched_by(|| write(record("service", T2))), Ok(Outcome::Unchanged));
        says(t.untouched_by(|| write(record("z", T2))), "Refused", "same date");
        assert_eq!(seen(), "service", "{strategy}");

        stream(&t, [record("stream", T2)]);
        assert_eq!(seen(), "stream", "{strategy}");
        assert_eq!(write(json!({"id": 1, "op": "D", "at": T3})), Ok(Outcome::Deleted));
        t.replay();
        assert_eq!(seen(), Value::Null, "{strategy}");
        write(record("now", &from_now(0))).unwrap();
        t.sandbox.lastword(&["check"]).ok();
    }
}

#[test]
fn many_tasks_share_a_table_and_the_newest_wins() {
    for strategy in ["timestamp", "lwt", "split-row"] {
        let t = Table::under(strategy, "v text");
        let table = open(&t);
        let write = |n: i64| {
            let (table, n) = (table.clone(), n * 7 % 20);
            tokio::spawn(async move {
                table.write(&json!({"id": n % 4, "v": n.to_string(), "at": iso(micros(T1) + 1000 * n)})).await.unwrap();
                table.get_many::<Value>(&[json!({"id": n % 4})]).await.unwrap()[0].as_ref().unwrap();
                table.page::<Value>(&json!({"id": n % 4}), 1, None).await.unwrap()
            })
        };
        block_on(async { try_join_all((0..20).map(write)).await }).unwrap();
        assert_eq!(t.seen(), [0, 1, 2, 3].map(|id| json!({"id": id, "v": (16 + id).to_string()})), "{strategy}");
    }
}

#[test]
fn without_dates_the_last_write_wins_unless_a_load_would_undo_it() {
    let t = Table::under("eventual", "v text");
    let table = open(&t);
    for record in [record("first", T2), record("last", T1)] {
        block_on(table.write(&record)).unwrap();
    }
    assert_eq!(t.value("v", 1), "last");
    t.replace_contract("strategy = 'pause'");
    says(t.untouched_by(|| block_on(open(&t).write(&record("x", T3)))), "Usage", "through the topic");
}

#[test]
fn mistakes_are_errors_that_say_what_to_do() {
    let t = Table::new(ID_AND_V);
    let (table, config) = (open(&t), t.sandbox.folder().join("lastword.toml"));
    block_on(async {
        says(Client::open(config.with_extension("absent")).await, "Usage", "cannot read the configuration");
        says(Client::open(&config).await.unwrap().table("no.such").await, "Usage", "has no section");
        says(table.write(&json!({"id": 1, "v": "x"})).await, "Refused", "field `at`");
        says(table.write(&json!({"id": "one", "at": T1})).await, "Refused", "field `id`");
        says(table.get::<Value>(&1).await, "Usage", "id=VALUE");
        says(table.get_many::<Value>(&vec![json!({"id": 1}); 1001]).await, "Refused", "at most 1000");
        says(table.page::<Value>(&json!({"id": 1}), 0, None).await, "Refused", "from 1 to 1000");
        table.write(&record("x", T1)).await.unwrap();
        says(table.get::<Vec<u8>>(&json!({"id": 1})).await, "Usage", "does not fit the type");
    });
    t.configure("modified.field = 'other'");
    assert!(block_on(open(&t).get::<Value>(&json!({"id": 1}))).unwrap().is_some());
    says(block_on(open(&t).write(&record("x", T2))), "Usage", "contract");
}

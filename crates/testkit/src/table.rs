//! A table with its topic and settings, and the short ways to write and read it.

use std::rc::Rc;

use itertools::Itertools;
use serde_json::Value;

use super::sandbox::{merge, parse};
use super::{Message, Outcome, Process, Program, Sandbox, Topic, eventually, json};

/// A way for records to reach a table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Via {
    Csv,
    JsonLines,
    Stream,
}

impl Via {
    /// Every way, each with a row id of its own, so that one table serves them all.
    pub const ALL: [(i32, Via); 3] = [(1, Via::Csv), (2, Via::JsonLines), (3, Via::Stream)];
}

/// Its records are dated by the field `at`, and are deletes where `op` is `D`.
pub struct Table {
    /// `KEYSPACE.TABLE`, as in CQL, the settings and the command line.
    pub name: String,
    pub topic: Topic,
    pub dead_letters: Topic,
    pub sandbox: Rc<Sandbox>,
}

impl Table {
    /// Table `t` in a sandbox of its own, with a topic of one partition.
    pub fn new(columns: &str) -> Self {
        Self::create(&Sandbox::new(), "t", columns, 1)
    }

    pub fn create(sandbox: &Rc<Sandbox>, name: &str, columns: &str, partitions: i32) -> Self {
        Self::define(sandbox, name, &format!("({columns})"), partitions)
    }

    /// `definition` is all that follows the name in `CREATE TABLE`.
    pub fn define(sandbox: &Rc<Sandbox>, name: &str, definition: &str, partitions: i32) -> Self {
        let topic_name: String = name.chars().filter(char::is_ascii_alphanumeric).collect();
        let table = Self {
            name: format!("{}.{name}", sandbox.keyspace),
            topic: sandbox.topic(&topic_name),
            dead_letters: sandbox.topic(&format!("{topic_name}.rejects")),
            sandbox: Rc::clone(sandbox),
        };
        table.cql(&format!("CREATE TABLE {} {definition}", table.name));
        table.topic.create(partitions);
        table.configure(&format!(
            r#"
            modified = {{ field = "at" }}
            delete-when = {{ field = "op", equals = "D" }}
            stream.topic = "{}"
            "#,
            table.topic.name
        ));
        table
    }

    /// Merges TOML into the table's section of `lastword.toml`; `key = {}` removes a key.
    pub fn configure(&self, settings: &str) {
        let section = toml::Table::from_iter([(self.name.clone(), parse(settings).into())]);
        let tables = toml::Table::from_iter([("tables".to_owned(), section.into())]);
        self.sandbox.edit_config(|config| merge(config, tables));
    }

    /// [`Self::configure`], for a change to the recorded contract.
    #[track_caller]
    pub fn replace_contract(&self, settings: &str) {
        self.configure(settings);
        self.sandbox.lastword(&["init", &self.name, "--replace"]).ok();
    }

    /// Records the contract, so that rows which the test then stores by hand need no adoption.
    #[track_caller]
    pub fn init(&self) {
        self.sandbox.lastword(&["init", &self.name]).ok();
    }

    /// `batch-loader --table NAME --json`.
    pub fn loader(&self) -> Program {
        self.sandbox.program("batch-loader").args(&["--table", &self.name, "--json"])
    }

    /// `stream-consumer --table NAME --json`.
    pub fn consumer(&self) -> Program {
        self.sandbox.program("stream-consumer").args(&["--table", &self.name, "--json"])
    }

    /// Starts the consumer with its endpoints.
    pub fn watched_consumer(&self) -> Process {
        self.consumer().args(&["--listen", "127.0.0.1:0"]).spawn()
    }

    /// Starts `lastword serve` for the sandbox's tables.
    pub fn serve(&self, args: &[&str]) -> Process {
        self.sandbox.program("lastword").args(&["serve", "--listen", "127.0.0.1:0"]).args(args).spawn()
    }

    /// Writes a file and loads it with `args`, whatever comes of that.
    #[track_caller]
    pub fn try_load(&self, file: &str, content: impl AsRef<[u8]>, args: &[&str]) -> Outcome {
        self.sandbox.file(file, content);
        self.loader().args(&[file]).args(args).run()
    }

    /// Writes a file and loads it, which must succeed.
    #[track_caller]
    pub fn load(&self, file: &str, content: impl AsRef<[u8]>) -> Outcome {
        self.try_load(file, content, &[]).ok()
    }

    /// Runs the consumer until it has caught up, which must succeed.
    #[track_caller]
    pub fn consume(&self) -> Outcome {
        self.consumer().args(&["--until-caught-up"]).run().ok()
    }

    /// Consumes the topic again from its start.
    #[track_caller]
    pub fn replay(&self) -> Outcome {
        self.consumer().args(&["--until-caught-up", "--from", "2000-01-01T00:00:00Z"]).run().ok()
    }

    /// Sends records to partition 0 and consumes them; none may be rejected.
    #[track_caller]
    pub fn stream(&self, records: &[Value]) -> Outcome {
        self.deliver(Via::Stream, records)
    }

    /// Writes records in one run; none may be rejected.
    #[track_caller]
    pub fn deliver(&self, via: Via, records: &[Value]) -> Outcome {
        self.offer(via, records).counts(json!({"read": records.len(), "rejected": 0}))
    }

    /// Offers records that must all be rejected, and returns why each was.
    #[track_caller]
    pub fn rejections(&self, via: Via, records: &[Value]) -> Vec<String> {
        self.offer(via, records).counts(json!({"read": records.len(), "rejected": records.len()}));
        if via == Via::Stream {
            let letters = self.dead_letters.read();
            let new = &letters[letters.len() - records.len()..];
            return new.iter().map(|letter| letter.headers["lastword.reason"].clone()).collect();
        }
        let rejects = self.sandbox.take_rejects("rejects");
        assert_eq!(rejects.len(), records.len(), "{rejects:?}");
        let rejects = rejects.iter().sorted_by_key(|reject| reject["line"].as_u64());
        rejects.map(|reject| format!("{}: {}", reject["field"], reject["reason"])).collect()
    }

    #[track_caller]
    fn offer(&self, via: Via, records: &[Value]) -> Outcome {
        let budget = ["--max-rejects", "100%"];
        match via {
            Via::Csv => self.try_load("records.csv", csv(records), &budget).ok(),
            Via::JsonLines => self.try_load("records.jsonl", json_lines(records), &budget).ok(),
            Via::Stream => {
                self.topic.send(records.iter().map(Message::json));
                self.consume()
            }
        }
    }

    /// Runs CQL in the sandbox's keyspace.
    #[track_caller]
    pub fn cql(&self, cql: &str) {
        self.sandbox.cassandra.execute(cql);
    }

    /// The row whose `id` is given, or JSON's null.
    pub fn row(&self, id: i32) -> Value {
        self.select("*", &format!("WHERE id = {id}")).pop().unwrap_or_default()
    }

    /// A column or a function of one, such as `WRITETIME(v)`, in the row whose `id` is given.
    pub fn value(&self, selector: &str, id: i32) -> Value {
        let row = self.select(&format!("{selector} AS value"), &format!("WHERE id = {id}")).pop();
        row.map_or(Value::Null, |row| row["value"].clone())
    }

    /// Every row, in the order of `id`.
    pub fn rows(&self) -> Vec<Value> {
        self.select("*", "").into_iter().sorted_by_key(|row| row["id"].as_i64()).collect()
    }

    pub fn select(&self, selectors: &str, clauses: &str) -> Vec<Value> {
        let cql = format!("SELECT JSON {selectors} FROM {} {clauses}", self.name);
        self.sandbox.cassandra.query_json(&cql)
    }

    /// How many writes the server has taken for this table, even those that changed nothing.
    /// A batch counts once for each partition.
    pub fn writes(&self) -> i64 {
        let (keyspace, table) = self.name.split_once('.').unwrap();
        let cql = format!(
            "SELECT count FROM system_views.local_write_latency \
             WHERE keyspace_name = '{keyspace}' AND table_name = '{table}'"
        );
        // This view fails while any keyspace is being created or dropped.
        let mut counts = Vec::new();
        eventually("the server shows its count of writes", || {
            let reply = self.sandbox.cassandra.try_query::<(i64,)>(&cql);
            reply.map(|rows| counts = rows).inspect_err(|error| eprintln!("{cql}\nfailed: {error}")).is_ok()
        });
        counts.iter().map(|(count,)| count).sum()
    }

    /// Runs `action`, during which the table must get no write.
    #[track_caller]
    pub fn untouched_by<T>(&self, action: impl FnOnce() -> T) -> T {
        let before = self.writes();
        let result = action();
        assert_eq!(self.writes(), before, "{} was written to", self.name);
        result
    }

    /// `lastword verify NAME FILE --as-of EXPORT_TIME`.
    pub fn verifier(&self, file: &str, time: &str) -> Program {
        self.sandbox.program("lastword").args(&["verify", &self.name, file, "--as-of", time])
    }

    pub fn group(&self) -> String {
        format!("{}.{}", self.sandbox.keyspace, self.name)
    }

    /// The consumer group's committed offset for each partition.
    pub fn committed(&self) -> Vec<i64> {
        self.topic.committed(&self.group())
    }
}

fn json_lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

/// The header has every field of any record; null and absent are both an empty cell.
fn csv(records: &[Value]) -> String {
    let quote = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
    let fields = records.iter().flat_map(|record| record.as_object().expect("an object").keys());
    let fields: Vec<_> = fields.unique().collect();
    let cell = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => quote(text),
        Value::Array(_) | Value::Object(_) => quote(&value.to_string()),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
    };
    let row = |record: &Value| fields.iter().map(|field| cell(&record[field])).join(",");
    let header = fields.iter().map(|field| quote(field)).join(",");
    format!("{header}\n{}\n", records.iter().map(row).join("\n"))
}

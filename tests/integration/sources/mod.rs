//! Several sources for one row.

mod creating;
mod rows;
mod settings;

use testkit::*;

const T4: &str = "2024-03-04T10:00:00Z";

/// A table whose `score` comes from the source `scores`, with a topic of its own, and is dated by `scored`.
struct Scored {
    t: Table,
    topic: Topic,
}

impl Scored {
    fn new(settings: &str) -> Self {
        Self::added_to(Table::new("id int PRIMARY KEY, v text, score int"), settings)
    }

    fn added_to(t: Table, settings: &str) -> Self {
        let topic = t.sandbox.topic("scores");
        topic.create(1);
        t.sandbox.topic("scores.rejects");
        t.configure(&format!(
            "[sources.scores]
             owns = ['score']
             modified.field = 'scored'
             delete-when = {{ field = 'op', equals = 'D' }}
             stream.topic = '{}'
             {settings}",
            topic.name
        ));
        Self { t, topic }
    }

    /// Loads the lines `id,score,scored`.
    #[track_caller]
    fn load(&self, lines: &str, args: &[&str]) -> Outcome {
        self.t.try_load("scores.csv", format!("id,score,scored\n{lines}\n"), &[&["--source", "scores"], args].concat())
    }

    #[track_caller]
    fn stream(&self, records: &[Value]) -> Outcome {
        self.topic.send(records.iter().map(Message::json));
        self.t.try_consume(&["--source", "scores"]).ok()
    }

    #[track_caller]
    fn replay(&self) -> Outcome {
        self.t.sandbox.lastword(&["rejects", "replay", &self.t.name, "--json"])
    }
}

fn row(id: i32, v: impl Into<Value>, score: impl Into<Value>) -> Value {
    json!({"id": id, "v": v.into(), "score": score.into()})
}

fn upsert(id: i32, v: impl Into<Value>, at: &str) -> Value {
    json!({"id": id, "v": v.into(), "at": at})
}

fn delete(id: i32, at: &str) -> Value {
    json!({"id": id, "op": "D", "at": at, "scored": at})
}

fn score(id: i32, score: i32, at: &str) -> Value {
    json!({"id": id, "score": score, "scored": at})
}

//! What the programs must do when they are let in, and when they are not. Neither may show a secret.

use crate::cluster::SECRET;
use testkit::*;

#[track_caller]
pub fn assert_no_secret(text: &str) {
    assert!(!text.contains(SECRET) && !text.contains("BEGIN "), "a secret is in: {text}");
}

#[track_caller]
pub fn discreet(run: Outcome) -> Outcome {
    assert_no_secret(&run.stdout);
    assert_no_secret(&run.stderr);
    run
}

pub fn message(id: i32) -> Message {
    Message::json(&json!({"id": id, "v": "stream", "at": T2}))
}

pub fn loader(t: &Table, id: i32) -> Program {
    t.sandbox.file("rows.csv", format!("id,v,at\n{id},file,{T1}\n"));
    t.loader().args(&["rows.csv"])
}

pub fn consumer(t: &Table) -> Program {
    t.consumer().args(&["--until-caught-up"])
}

pub fn check(t: &Table) -> Program {
    t.sandbox.program("lastword").args(&["check"])
}

/// Each writer adds a row. The dead letter makes the consumer use each kind of Kafka client.
#[track_caller]
pub fn both_write(t: &Table) {
    let (id, letters) = (t.rows().len() as i32, t.dead_letters.read().len());
    discreet(loader(t, id).run()).ok().counts(json!({"written": 1}));
    t.topic.send([message(id + 1), Message::new("{broken")]);
    discreet(consumer(t).run()).ok().counts(json!({"written": 1, "rejected": 1}));
    assert_eq!((t.value("v", id), t.value("v", id + 1)), (json!("file"), json!("stream")));
    assert_eq!(t.dead_letters.read().len(), letters + 1);
}

/// The consumer ends with exit code 2 and these words, and `check` has them as a fault.
#[track_caller]
pub fn consumer_is_refused(t: &Table, words: &[&str]) {
    discreet(consumer(t).run()).exits(2).says(words);
    discreet(check(t).run()).exits(1).prints(words);
}

#[track_caller]
pub fn both_are_refused(t: &Table, words: &[&str]) {
    discreet(loader(t, -1).run()).exits(2).says(words);
    consumer_is_refused(t, words);
}

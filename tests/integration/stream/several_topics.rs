//! One table that reads several topics, and one topic that fills several tables.

use super::*;

const COLUMNS: &str = "v text, w text";

fn another_topic(t: &Table) -> Topic {
    let topic = t.sandbox.topic("other");
    topic.create(1);
    topic
}

fn list(t: &Table, topics: &[&Topic]) {
    t.configure(&format!("stream.topic = {:?}", Vec::from_iter(topics.iter().map(|topic| &topic.name))));
}

fn pair(id: i32, v: &str, w: &str, date: &str) -> Message {
    Message::json(&json!({"id": id, "v": v, "w": w, "at": date})).key(id.to_string())
}

fn status(t: &Table) -> Value {
    t.sandbox.lastword(&["status", &t.name, "--json"]).exits(1).json()["tables"][0].clone()
}

#[test]
fn the_newer_date_wins_and_a_tie_goes_to_one_whole_message() {
    for strategy in ["timestamp", "lwt", "split-row"] {
        let t = Table::under(strategy, COLUMNS);
        let other = another_topic(&t);
        list(&t, &[&t.topic, &other]);
        let later = iso(micros(T1) + 1000);
        t.topic.send([pair(1, "a", "a", &later), pair(2, "z", "z", T1), pair(3, "z", "a", T1)]);
        other.send([pair(1, "z", "z", T1), pair(2, "a", "a", &later), pair(3, "a", "z", T1)]);
        t.consume().counts(json!({"read": 6}));
        let whole = |(id, v, w)| json!({"id": id, "v": v, "w": w});
        assert_eq!(t.seen(), [(1, "a", "a"), (2, "a", "a"), (3, "a", "z")].map(whole), "{strategy}");
    }
}

#[test]
fn a_topic_keeps_its_position_and_its_versions_when_the_list_changes() {
    let t = Table::under("timestamp", COLUMNS);
    let other = another_topic(&t);
    t.topic.send([pair(1, "z", "a", T1), pair(2, "z", "z", T1)]);
    t.consume();

    list(&t, &[&other, &t.topic]);
    other.send([pair(1, "a", "z", T1), pair(3, "z", "a", T1)]);
    t.topic.send([pair(2, "a", "a", T1), pair(3, "a", "z", T1)]);
    assert_eq!(status(&t)["stream"]["lag"], 4);
    t.consume().counts(json!({"read": 4}));
    let cells = |id| [t.value("v", id), t.value("w", id)];
    assert_eq!([1, 2, 3].map(cells), [["a", "z"], ["a", "a"], ["a", "z"]]);

    let version = t.value("WRITETIME(v)", 3);
    for topics in [&[&t.topic, &other][..], &[&other]] {
        list(&t, topics);
        t.replay();
        assert_eq!((t.value("WRITETIME(v)", 3), cells(3)), (version.clone(), [json!("a"), json!("z")]));
        assert!([["a", "z"], ["z", "a"]].iter().any(|whole| cells(1) == *whole));
    }
}

#[test]
fn dates_decide_between_change_logs_also_for_one_that_is_added_later() {
    let t = mirror(ID_AND_V);
    let (other, at) = (another_topic(&t), lately());
    t.topic.send([event("u", row(1, "newer"), at + 5000), event("u", row(2, "older"), at)]);
    t.consume();
    list(&t, &[&t.topic, &other]);
    other.send([event("u", row(1, "older"), at), event("u", row(2, "newer"), at + 1000)]);
    t.consume();
    assert_eq!([1, 2].map(|id| t.value("v", id)), ["newer"; 2]);
}

#[test]
fn dead_letters_are_replayed_in_the_order_of_their_own_topic() {
    let t = Table::new(ID_AND_V);
    let other = another_topic(&t);
    list(&t, &[&t.topic, &other]);
    let bad = |id: i32, v: &str| Message::json(&json!({"id": id, "v": v, "at": micros(T1) / 1000})).key(id.to_string());
    t.topic.send([change(1, "z", T1), bad(1, "a")]);
    other.send([change(2, "z", T1), bad(2, "y"), change(2, "a", T1)]);
    t.consume().counts(json!({"rejected": 2}));
    assert_eq!(status(&t)["dead_letters"]["waiting"], 2);

    t.replace_contract("modified.unit = 'ms'");
    t.sandbox.lastword(&["rejects", "replay", &t.name, "--allow-old"]).ok();
    assert_eq!([1, 2].map(|id| t.value("v", id)), ["a"; 2]);
    assert_eq!(status(&t)["dead_letters"]["waiting"], 0);
}

#[test]
fn verify_finds_the_changes_of_every_topic() {
    let t = Table::new(ID_AND_V);
    let other = another_topic(&t);
    list(&t, &[&t.topic, &other]);
    t.load("rows.csv", format!("id,v,at\n1,x,{T1}\n2,x,{T1}\n"));
    let delete = |id: i32| Message::json(&json!({"id": id, "op": "D", "at": T3}));
    t.topic.send([delete(1)]);
    other.send([delete(2)]);
    t.consume();
    t.verifier("rows.csv", T2).run().ok();
}

#[test]
fn one_stopped_topic_shows_in_the_tables_state() {
    let t = Table::new(ID_AND_V);
    let other = another_topic(&t);
    list(&t, &[&other, &t.topic]);
    let consumer = t.watched_consumer();
    eventually("it is ready", || consumer.get("/readyz").0 == 200);
    assert_eq!(consumer.metric("lastword_topic_lag_records", &[("topic", &other.name)]), Some(0.0));
    other.send((0..2000).map(|_| Message::new("{broken")));
    eventually("it has stopped", || consumer.metric("lastword_table_state", &[("state", "stopped")]) == Some(1.0));
    let (code, reasons) = consumer.get("/readyz");
    assert!(code == 503 && reasons.contains(&format!("topic `{}`: stopped", other.name)), "{reasons}");
    consumer.terminate().exits(2);
}

#[test]
fn a_list_that_cannot_be_read_or_ordered_is_refused() {
    let t = Table::new(ID_AND_V);
    let both = format!("stream.topic = ['{}', '{}']", t.topic.name, another_topic(&t).name);
    for (settings, words) in [
        ("stream.topic = []".to_owned(), "is empty"),
        ("stream.topic = ['a', 'a']".to_owned(), "listed twice"),
        (format!("stream.topic = ['{}', 'absent']", t.topic.name), "no topic `absent`"),
        (format!("{both}\nprecision = 'us'"), "leaves no versions"),
        (format!("{both}\nprecision = 'day'"), "do not compare"),
        (format!("{both}\nprecision = {{}}\nstrategy = 'eventual'"), "order of arrival"),
    ] {
        t.configure(&settings);
        t.consumer().args(&["--until-caught-up"]).run().exits(2).says(&[words]);
    }
    t.sandbox.lastword(&["check"]).exits(1).prints(&["order of arrival"]);
}

#[test]
fn tables_that_share_a_topic_keep_their_dead_letters_apart() {
    let sandbox = Sandbox::new();
    let [a, b] = ["a", "b"].map(|name| Table::create(&sandbox, name, ID_AND_V, 1));
    list(&b, &[&a.topic]);
    b.configure("columns.id = 'number'");
    let with = |field: &str, id: i32| Message::json(&json!({field: id, "v": "x", "at": T1}));
    a.topic.send([with("id", 1), with("id", 2), with("number", 3), with("neither", 4)]);
    sandbox.program("stream-consumer").args(&["--until-caught-up"]).run().ok();
    let waiting = || [&a, &b].map(|t| status(t)["dead_letters"]["waiting"].clone());
    assert_eq!((a.dead_letters.read().len(), waiting()), (5, [json!(2), json!(3)]));
    let listed = |t: &Table| sandbox.lastword(&["rejects", "list", &t.name, "--json"]).ok().json().to_string();
    assert!(listed(&a).contains("offset 2") && !listed(&a).contains("offset 0") && listed(&b).contains("offset 0"));

    // The last message is a dead letter of both tables. To replay it for one leaves it waiting for the other.
    a.configure("columns.id = 'neither'");
    sandbox.lastword(&["rejects", "replay", &a.name, "--allow-old"]).exits(1);
    assert_eq!((waiting(), a.rows().len(), b.rows().len()), ([json!(1), json!(3)], 3, 1));
}

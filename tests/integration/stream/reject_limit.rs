//! Too many bad messages stop their table, so that they do not drain the topic.

use testkit::*;

/// How many bad messages in a row the default of `max-rejects` takes.
const TAKEN: i64 = 111;

fn good(id: i64) -> Message {
    Message::json(&json!({"id": id, "v": "x", "at": T1})).key(id.to_string())
}

/// From a producer that has renamed its key.
fn renamed(id: i64) -> Message {
    Message::json(&json!({"number": id, "v": "x", "at": T1}))
}

#[track_caller]
fn assert_stops_at(t: &Table, offset: i64) -> Outcome {
    let stopped = t.consumer().args(&["--until-caught-up"]).run().exits(2);
    assert_eq!(t.committed(), [offset], "{stopped}");
    stopped.says(&["too many bad messages", "`max-rejects`", &t.name, &format!("from offset {offset},")])
}

#[test]
fn a_flood_stops_at_one_message_however_often_it_is_started_until_the_settings_are_mended() {
    for strategy in ["timestamp", "pause"] {
        let t = Table::under(strategy, "v text");
        t.topic.send((0..10).map(good).chain((10..70).map(renamed)));
        t.consume().counts(json!({"written": 10, "rejected": 60}));

        // The count goes on from one run to the next.
        t.topic.send((70..5000).map(renamed));
        assert_stops_at(&t, 10 + TAKEN).says(&["field `id`", "rejects list"]).counts(json!({"rejected": TAKEN - 60}));
        assert_stops_at(&t, 10 + TAKEN);
        assert_eq!(t.dead_letters.read().len() as i64, TAKEN);

        t.configure("stream.columns.id = 'number'");
        t.topic.send([Message::new("a stray")]);
        t.consume().counts(json!({"written": 4990 - TAKEN, "rejected": 1}));
        let replay = t.sandbox.lastword(&["rejects", "replay", &t.name, "--json"]).exits(1);
        replay.counts(json!({"written": TAKEN, "rejected": 1}));
        assert_eq!(t.rows().len(), 5000);
    }
}

#[test]
fn the_setting_stops_it_at_the_first_or_lets_all_through() {
    let t = Table::new(ID_AND_V);
    t.topic.send([good(0)].into_iter().chain((1..=1500).map(renamed)).chain([good(1)]));
    t.configure("stream.max-rejects = '0%'");
    assert_stops_at(&t, 1);
    assert!(t.dead_letters.read().is_empty());

    for wrong in ["10", "'101%'", "'-1%'", "'NaN%'", "true"] {
        t.configure(&format!("stream.max-rejects = {wrong}"));
        t.consumer().run().exits(2).says(&["lastword.toml", "is not a share"]);
    }
    t.configure("stream.max-rejects = '100%'");
    t.consume().counts(json!({"written": 1, "rejected": 1500}));
}

#[test]
fn a_steady_trickle_is_no_flood_but_a_bad_third_is() {
    let t = Table::new(ID_AND_V);
    let mixed = |one_in: i64| (0..3000).map(move |id| if id % one_in == 0 { renamed(id) } else { good(id) });
    t.topic.send(mixed(12));
    t.consume().counts(json!({"rejected": 250}));
    // Each three messages add 0.7 to the debt, which the 143rd bad one would take past 100.
    t.topic.send(mixed(3));
    assert_stops_at(&t, 3000 + 3 * 142).counts(json!({"rejected": 142}));
}

#[test]
fn rows_that_cassandra_refuses_count_too() {
    let (cql_type, index, value, cause) = match Cassandra::is_version_4() {
        true => ("text", "", json!("v".repeat(70_000)), "index"),
        false => ("vector<float, 2>", "USING 'sai'", json!([0, 0]), "vector of zeros"),
    };
    let t = Table::new(&format!("id int PRIMARY KEY, e {cql_type}"));
    t.cql(&format!("CREATE INDEX ON t (e) {index}"));
    t.topic.send((0..200).map(|id| Message::json(&json!({"id": id, "e": value, "at": T1}))));
    assert_stops_at(&t, TAKEN).says(&[cause]);
}

#[test]
fn a_flood_stops_its_table_in_every_member_and_no_other_table() {
    let sandbox = Sandbox::new();
    let [flooded, sound] = ["a", "b"].map(|name| Table::create(&sandbox, name, ID_AND_V, 2));
    sandbox.lastword(&["init"]).ok();
    let members = [(); 2].map(|()| sandbox.program("stream-consumer").args(&["--listen", "127.0.0.1:0"]).spawn());
    eventually("both are at work", || {
        [&flooded, &sound].iter().all(|t| t.topic.members(&t.group()) == 2)
            && members.iter().all(|member| member.get("/readyz").0 == 200)
    });
    flooded.topic.send((0..1000).map(|_| Message::json(&json!({"id": "private", "at": T1})).partition(1)));
    eventually("both have stopped it", || members.iter().all(|member| member.state(&flooded) == "stopped"));
    assert_eq!((flooded.committed(), flooded.dead_letters.read().len() as i64), (vec![0, TAKEN], TAKEN));

    sound.topic.send([good(0), good(1).partition(1)]);
    eventually("the other table goes on", || sound.committed() == [1, 1]);
    for member in members {
        let (status, reasons) = member.get("/readyz");
        assert!(
            status == 503 && reasons.contains("too many bad messages") && !reasons.contains("private"),
            "{reasons}"
        );
        assert!(member.stderr().contains("[dead-letters]"));
        let (status, health) = member.get("/healthz");
        assert!(status == 200 && health.contains(&format!("{}: stopped", flooded.name)), "{health}");
        assert!(!health.contains(&sound.name) && member.state(&sound) != "stopped", "{health}");
        member.terminate().exits(2).says(&["too many bad messages", "partition 1", "field `id`"]);
    }
}

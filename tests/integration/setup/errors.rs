//! Each kind of failure gives one clear message and its own exit code.

use testkit::*;

/// The loader, the consumer and `get` all fail with `code`, in a few lines that hold `words`.
#[track_caller]
fn assert_all_fail(t: &Table, code: i32, words: &[&str]) {
    t.sandbox.file("a.csv", format!("id,v,at\n1,x,{T1}\n"));
    let programs = [
        t.loader().args(&["a.csv"]),
        t.consumer().args(&["--until-caught-up"]),
        t.sandbox.program("lastword").args(&["get", &t.name, "id=1"]),
    ];
    for process in programs.map(Program::spawn) {
        assert_brief(process.wait().exits(code).says(words));
    }
}

#[track_caller]
fn assert_brief(outcome: Outcome) {
    assert!(outcome.stderr.lines().count() <= 10, "more than one message from {outcome}");
}

#[test]
fn a_bad_row_is_named_by_file_line_and_field() {
    let t = Table::new("id int PRIMARY KEY, age int");
    let good: String = (0..40).map(|id| format!("{id},7,{T1}\n")).collect();
    let outcome = t.try_load("people.csv", format!("id,age,at\n{good}40,old,{T1}\n"), &[]);
    assert_brief(outcome.exits(3).says(&["people.csv", "42", "age", "not a whole number"]));
    assert!(t.rows().is_empty());
}

#[test]
fn a_bad_setting_is_named() {
    let t = Table::new(ID_AND_V);
    let cases: [(&str, &str, &[&str]); 5] = [
        ("precison", "'s'", &["lastword.toml", "precison", "precision"]),
        ("strategy", "'newest'", &["newest", "timestamp"]),
        ("timezone", "'Europe/Pariss'", &["Europe/Pariss"]),
        ("ttl", "'soon'", &["lastword.toml", "line", "soon"]),
        ("columns", "{ fone = 'phone' }", &["fone"]),
    ];
    for (key, value, words) in cases {
        t.configure(&format!("{key} = {value}"));
        assert_all_fail(&t, 2, words);
        t.configure(&format!("{key} = {{}}"));
    }
    t.configure("modified = {}");
    t.loader().args(&["a.csv"]).run().exits(2).says(&["modified"]);
    assert!(t.rows().is_empty());
}

#[test]
fn kafka_properties_cannot_undo_the_guarantees() {
    let t = Table::new(ID_AND_V);
    t.sandbox.configure("kafka.properties.'enable.auto.commit' = 'true'");
    t.consumer().args(&["--until-caught-up"]).run().exits(2).says(&["enable.auto.commit"]);
}

#[test]
fn wrong_usage_is_named() {
    let t = Table::new(ID_AND_V);
    t.sandbox.file("a.csv", format!("id,v,at\n1,x,{T1}\n"));
    let cases: [(&[&str], &str); 6] = [
        (&["a.csv", "absent.csv"], "absent.csv"),
        (&["a.csv", "absent-*.csv"], "absent-*.csv"),
        (&["a.csv", "--config", "absent.toml"], "absent.toml"),
        (&["a.csv", "--memory", "1KiB"], "--memory"),
        (&["a.csv", "--max-rejects", "many"], "--max-rejects"),
        (&[], "PATH"),
    ];
    for (args, word) in cases {
        assert_brief(t.loader().args(args).run().exits(2).says(&[word]));
    }
    t.consumer().args(&["--from", "yesterday-ish"]).run().exits(2).says(&["--from"]);
    let unknown = t.sandbox.program("batch-loader").args(&["--table", "no.such", "a.csv"]);
    unknown.run().exits(2).says(&["no.such"]);
    assert!(t.rows().is_empty());
}

#[test]
fn a_missing_topic_or_table_is_named() {
    let t = Table::new(ID_AND_V);
    let absent = t.sandbox.topic("absent").name;
    t.configure(&format!("stream.topic = '{absent}'"));
    assert_brief(t.consumer().run().exits(2).says(&[&absent]));

    t.configure(&format!("stream.topic = '{}'", t.topic.name));
    t.cql("DROP TABLE t");
    assert_all_fail(&t, 2, &[&t.name]);
}

#[test]
fn an_unreachable_server_is_named() {
    let stopped = PrivateServers::start(1).addresses();
    let t = Table::new(ID_AND_V);

    t.sandbox.configure(&format!("kafka.brokers = ['{}']", stopped.kafka));
    let consumer = t.consumer().spawn();
    t.sandbox.lastword(&["check"]).exits(1).prints(&[&stopped.kafka]);
    assert_brief(consumer.wait().exits(4).says(&["Kafka", &stopped.kafka]));
    // The loader has no need of Kafka.
    t.load("a.csv", format!("id,v,at\n1,x,{T1}\n"));

    t.sandbox.configure(&format!(
        "cassandra.nodes = ['{}']\nkafka.brokers = ['{}']",
        stopped.cassandra, t.sandbox.addresses.kafka
    ));
    assert_all_fail(&t, 4, &["Cassandra", &stopped.cassandra]);
    t.sandbox.lastword(&["check"]).exits(1).prints(&[&stopped.cassandra]);
}

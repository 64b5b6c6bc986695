//! The grants in `docs/operate/security.md` are enough for each command, and none of them can be spared.

use itertools::Itertools;

use crate::acls::{self, Resource};
use crate::cluster::*;
use crate::writers::*;
use testkit::*;

/// A permission, and the heading of the column in which it stands.
type Grant = (String, String);

/// The grants in the row of the manual whose first cell is `command`, from right to left. In that order, a run that
/// lacks one does not make anything that would spare a later run another.
fn listed(command: &str) -> Vec<Grant> {
    let page = std::fs::read_to_string(root().join("docs/operate/security.md")).unwrap();
    let cells = |line: &str| line.split('|').skip(1).map(|cell| cell.trim().replace('`', "")).collect_vec();
    let mut tables = page.split("\n\n").filter(|block| block.starts_with("| Command |"));
    let found = tables.find_map(|table| {
        let row = table.lines().map(cells).find(|row| row[0] == command)?;
        Some(itertools::zip_eq(row, cells(table.lines().next()?)).skip(1).collect_vec())
    });
    let mut grants = Vec::new();
    for (cell, place) in found.unwrap_or_else(|| panic!("docs/operate/security.md has no row `{command}`")) {
        grants.extend(cell.split(", ").filter(|word| !word.is_empty()).map(|word| (word.to_owned(), place.clone())));
    }
    grants.reverse();
    grants
}

/// Makes the programs those of a new user of both servers, over TLS, who has `grants` and nothing else.
fn become_user(cluster: &Cluster, t: &Table, grants: &[Grant]) {
    let (sandbox, user) = (&t.sandbox, format!("user_{:016x}", rand::random::<u64>()));
    create_role(sandbox, &user);
    for (permission, place) in grants {
        let cql = |on: &str| t.cql(&format!("GRANT {permission} ON {on} TO {user}"));
        let acl = |resource, name: &str| {
            acls::allow(&sandbox.addresses.kafka, &format!("User:CN={user}"), permission, resource, name);
        };
        match place.as_str() {
            "Table" => cql(&t.name),
            "lastword_state" => cql("lastword_state"),
            "Keyspace" => cql(&format!("KEYSPACE {}", sandbox.keyspace)),
            "ALL KEYSPACES" => cql(place),
            "Topic" => acl(Resource::Topic, &t.topic.name),
            "Dead letters" => acl(Resource::Topic, &t.dead_letters.name),
            "Group" => acl(Resource::Group, &t.group()),
            other => match other.split_once(' ') {
                Some(("Topics", prefix)) => acl(Resource::Topic, prefix),
                Some(("Groups", prefix)) => acl(Resource::Group, &prefix.replace("GROUP", &sandbox.keyspace)),
                _ => panic!("docs/operate/security.md has an unknown column `{other}`"),
            },
        }
    }
    sandbox.file("user.pem", AUTHORITY.issue(&user).key_and_certificates());
    sandbox.configure(&format!(
        "cassandra = {{ username = '{user}', tls.ca-file = 'ca.pem' }}\n{}\n\
         kafka.tls = {{ ca-file = 'ca.pem', certificate-file = 'user.pem', key-file = 'user.pem' }}",
        cluster.brokers(Listener::Mutual)
    ));
}

fn with_exactly(cluster: &Cluster, t: &Table, command: &str, program: Program) -> Outcome {
    become_user(cluster, t, &listed(command));
    discreet(program.run()).ok()
}

/// Runs a command without each of its grants in turn, and then with them all. `prepare` gets a new row id each time.
fn with_least(cluster: &Cluster, t: &Table, command: &str, prepare: impl Fn(i32) -> Program) -> Outcome {
    let grants = listed(command);
    for withheld in 0..grants.len() {
        let mut rest = grants.clone();
        let (permission, place) = rest.remove(withheld);
        become_user(cluster, t, &rest);
        let run = discreet(prepare(1 + withheld as i32).run());
        let said = format!("{}{}", run.stdout, run.stderr).to_lowercase();
        let is_named = said.contains(&format!("no {} permission", permission.to_lowercase()));
        let code = if command == "lastword check" { 1 } else { 2 };
        assert!(
            run.code == Some(code) && (is_named || said.contains("authorization failed")),
            "`{command}` was not refused without {permission} on {place}: {run}"
        );
    }
    with_exactly(cluster, t, command, prepare(0))
}

fn lastword(t: &Table, args: &str) -> Program {
    t.sandbox.program("lastword").args(&args.replace("KS.T", &t.name).split(' ').collect_vec())
}

fn initialised(cluster: &Cluster, strategy: &str) -> Table {
    let t = Table::within(&cluster.sandbox(), strategy, "v text", 1);
    lastword(&t, "init").run().ok();
    t
}

fn has(t: &Table, id: i32, v: &str) -> bool {
    t.seen().contains(&json!({"id": id, "v": v}))
}

/// The row of the manual for a writer under a strategy.
fn row(writer: &str, strategy: &str) -> String {
    match (writer, strategy) {
        (_, "lwt") => format!("{writer} under {strategy}"),
        _ => writer.into(),
    }
}

#[test]
fn a_plain_load() {
    let cluster = Cluster::hold();
    for strategy in ["timestamp", "lwt", "split-row", "eventual"] {
        let t = initialised(&cluster, strategy);
        let load = match strategy {
            // Where the last write wins, only a snapshot reads.
            "eventual" => with_exactly(&cluster, &t, "batch-loader", loader(&t, 0)),
            _ => with_least(&cluster, &t, "batch-loader", |id| loader(&t, id)),
        };
        load.counts(json!({"written": 1}));
        assert!(has(&t, 0, "file") && t.sandbox.take_rejects("rejects").is_empty(), "{strategy}");
    }
}

#[test]
fn a_snapshot() {
    let cluster = Cluster::hold();
    for strategy in STRATEGIES {
        let t = initialised(&cluster, strategy);
        let snapshot = |id| loader(&t, id).args(&["--as-of", &from_now(0), "--sweep", "--max-deletes", "100%"]);
        snapshot(-1).run().ok();
        match strategy {
            "timestamp" => with_least(&cluster, &t, "batch-loader", snapshot),
            _ => with_exactly(&cluster, &t, "batch-loader", snapshot(0)),
        };
        assert_eq!(t.seen(), [json!({"id": 0, "v": "file"})], "{strategy}");
    }
}

#[test]
fn the_consumer() {
    let cluster = Cluster::hold();
    for strategy in STRATEGIES {
        let (t, command) = (initialised(&cluster, strategy), row("stream-consumer", strategy));
        let feed = |id| {
            t.topic.send([message(id), Message::new("{broken")]);
            consumer(&t)
        };
        match strategy {
            "split-row" | "eventual" => with_exactly(&cluster, &t, &command, feed(0)),
            _ => with_least(&cluster, &t, &command, feed),
        };
        // A missing grant has cost no record, and has made a dead letter of none.
        let (sent, letters) = (t.topic.read().len(), t.dead_letters.read());
        assert_eq!((t.seen().len(), t.committed()), (sent / 2, vec![sent as i64]), "{strategy}");
        assert!(letters.len() >= sent / 2, "{strategy}");
        assert!(letters.iter().all(|letter| letter.value.as_deref() == Some(b"{broken")), "{strategy}");
    }
}

#[test]
fn a_consumer_that_may_only_read_its_dead_letters_stops() {
    let cluster = Cluster::hold();
    let t = initialised(&cluster, "timestamp");
    t.dead_letters.create(1);
    t.topic.send([Message::new("{broken")]);
    let mut grants = listed("stream-consumer");
    grants.iter_mut().filter(|(permission, _)| permission == "Write").for_each(|grant| grant.0 = "Read".into());
    become_user(&cluster, &t, &grants);
    discreet(consumer(&t).run()).exits(2).says(&["authorization failed", &t.dead_letters.name]);
    assert_eq!(t.committed(), [0]);
}

#[test]
fn an_erasure_and_a_consumer_that_cannot_read_the_table() {
    let cluster = Cluster::hold();
    let t = initialised(&cluster, "timestamp");
    loader(&t, 0).run().ok();
    let erase = |_| lastword(&t, "erase KS.T id=0 --reason test");
    with_least(&cluster, &t, "lastword erase", erase);
    t.topic.send([message(0), message(1)]);
    with_exactly(&cluster, &t, "stream-consumer", consumer(&t)).counts(json!({"erased": 1, "written": 1}));
    assert_eq!(t.seen(), [json!({"id": 1, "v": "stream"})]);
}

#[test]
fn unsweep() {
    let cluster = Cluster::hold();
    let t = initialised(&cluster, "timestamp");
    loader(&t, 1).run().ok();
    let sweep = loader(&t, 0).args(&["--as-of", &from_now(0), "--sweep", "--max-deletes", "1"]).run().ok().json();
    let command = format!("unsweep KS.T {}", sweep["swept_file"].as_str().unwrap());
    with_least(&cluster, &t, "lastword unsweep", |_| lastword(&t, &command));
    assert!(has(&t, 1, "file"));
}

#[test]
fn init() {
    let cluster = Cluster::hold();
    let t = cluster.table();
    t.sandbox.file("rows.csv", format!("id,v,at\n1,file,{T1}\n"));
    with_least(&cluster, &t, "lastword init --sample", |_| lastword(&t, "init KS.T --sample rows.csv"));
    for (command, reset) in [
        ("lastword init, the first in a keyspace", "DROP TABLE IF EXISTS lastword_state"),
        ("lastword init", "DELETE FROM lastword_state WHERE table_name = 't'"),
    ] {
        let run = with_least(&cluster, &t, command, |_| {
            t.cql(reset);
            lastword(&t, "init")
        });
        run.prints(&["is recorded"]);
    }
}

#[test]
fn the_commands_that_only_read() {
    let cluster = Cluster::hold();
    let t = cluster.table();
    t.load("night.csv", format!("id,v,at\n1,file,{T1}\n2,file,{T1}\n"));
    t.topic.send([message(1), Message::json(&json!({"id": 2, "op": "D", "at": T3})), Message::new("{broken")]);
    t.consume();
    let consumer = t.watched_consumer();
    eventually("the consumer is at work", || consumer.state(&t) == "working");
    let least = |command, args: &str| with_least(&cluster, &t, command, |_| lastword(&t, args));
    least("lastword get", "get KS.T id=1 --explain --json").reports(json!({"row": {"id": 1, "v": "stream"}}));
    least("lastword export", "export KS.T").prints(&["stream"]);
    least("lastword status", "status").prints(&["1 waiting", "consumer      running"]);
    consumer.terminate().ok();
    least("lastword check", "check").prints(&["1 of its newest 3 messages"]);
    least("lastword verify", "verify KS.T night.csv --as-of 2024-03-01T12:00:00Z --json")
        .reports(json!({"newer": 2}))
        .says(&["will not show this verdict"]);
    least("lastword rejects list", "rejects list KS.T --json").reports(json!({"dead_letters": 1}));
}

#[test]
fn the_server_needs_only_to_read() {
    let cluster = Cluster::hold();
    let t = cluster.table();
    both_write(&t);
    let grants = listed("lastword serve");
    for withheld in grants.iter().filter(|(permission, _)| permission == "SELECT") {
        become_user(&cluster, &t, &grants.iter().filter(|grant| *grant != withheld).cloned().collect_vec());
        discreet(t.serve(&["--no-token"]).wait()).exits(2).says(&["no SELECT permission"]);
    }
    become_user(&cluster, &t, &grants);
    discreet(t.serve(&[]).wait()).exits(2).says(&["this login to Cassandra", "--token-file"]);
    let server = t.serve(&["--no-token"]);
    assert_eq!(server.get(&format!("/v1/{}/row?id={}", t.name, t.rows()[0]["id"])).0, 200);
    let status = server.ask("GET", "/v1/status", &[], "");
    assert_eq!(status.json()["tables"][0]["faults"], json!([]));
    assert_no_secret(&(status.body + &server.get("/").1));
    discreet(server.terminate()).ok();
}

#[test]
fn a_replay() {
    let cluster = Cluster::hold();
    let t = cluster.table();
    t.topic.send([Message::json(&json!({"number": 1, "v": "stream", "at": T1}))]);
    t.consume().counts(json!({"rejected": 1}));
    t.configure("columns.id = 'number'");
    let run = with_least(&cluster, &t, "lastword rejects replay", |_| {
        t.cql("TRUNCATE t");
        lastword(&t, "rejects replay KS.T --json")
    });
    run.counts(json!({"written": 1}));
    assert!(has(&t, 1, "stream"));
}

#[test]
fn compare_whose_report_has_no_secret() {
    let cluster = Cluster::hold();
    let t = cluster.table();
    let small = "compare --strategies pause --no-warm-up --rows 100 --stream-rate 20 --read-rate 100 --length 3s";
    with_exactly(&cluster, &t, "lastword compare", lastword(&t, &format!("{small} --json")));
    assert_no_secret(&std::fs::read_to_string(t.sandbox.folder().join("compare.html")).unwrap());
}

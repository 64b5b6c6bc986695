//! One seed from start to verdict, in a keyspace and a topic of its own.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use itertools::Itertools;
use rand::prelude::*;
use scylla::statement::Consistency;
use testkit::{Sandbox, Table, eventually, from_now, micros};

use crate::brokers::Brokers;
use crate::cluster::Cluster;
use crate::faults::{Blow, Striker};
use crate::feed::Feed;
use crate::followers;
use crate::judge::{Moment, Promise, Read, judge};
use crate::network::Network;
use crate::reader::{Reader, has_answer};
use crate::report::Report;
use crate::run::Run;
use crate::schedule::{Schedule, Seed};
use crate::shape::Shape;
use crate::shelves;
use crate::workload::{PARTITIONS, Workload};
use crate::writers::{CONSUMERS, LOADER, Writers};

const REST: Duration = Duration::from_millis(50);
/// Records that follow the load and the last fault. Under `pause`, their commit shows that the rewind is done.
const TAIL: usize = 100;

pub fn play(seed: Seed, mutant: Option<&Path>, cluster: &Cluster, run: &Run) -> Report {
    let (began, mut random) = (Instant::now(), StdRng::seed_from_u64(seed.0));
    run.note(format_args!("seed {}, under `{}`", seed.0, seed.strategy()));
    let schedule = Schedule::new(seed, &mut random);
    let workload = Workload::new(&mut random, micros(&from_now(-600)));
    let table = create(seed, cluster);
    let brokers = Brokers::new(&table, cluster.shape.brokers());
    let network = Network::before(&table.sandbox.addresses.cassandra);
    let writers = Writers::new(seed, mutant, &table, &workload, &network, run);
    let (feed, mut reader) = (Feed::new(&table, &workload), Reader::new(&table));
    let keyspace = table.sandbox.keyspace.as_str();
    let striker = &Striker { cluster, brokers: &brokers, keyspace, network: &network, writers: &writers, run };

    let blows: Vec<Blow> = thread::scope(|scope| {
        let _end = run.end_on_drop();
        scope.spawn(|| run.repeat(REST, || writers.tend()));
        scope.spawn(|| run.repeat(2 * REST, || feed.look()));
        feed.make(workload.exported);
        CONSUMERS.iter().for_each(|consumer| writers.start(*consumer, Duration::ZERO));
        // The stream has lost some deletes. A sweep can make up for those only once their rows have arrived.
        run.wait("the stream has reached the export", || feed.has_caught_up() && feed.have_shelves_caught_up());

        run.note("the failures begin");
        scope.spawn(|| run.repeat(REST, || reader.sample(&mut random, &workload.records, &feed, writers.has_loaded())));
        writers.start(LOADER, schedule.lateness);
        let (shelves, folder) = (shelves::name(&table), table.sandbox.folder());
        let erasure = scope.spawn(move || shelves::erase(&shelves, folder, run));
        let lanes = schedule.lanes.iter().map(|lane| scope.spawn(move || striker.play(lane))).collect_vec();
        run.wait("the failures and the load are over", || {
            let are_over = lanes.iter().all(|lane| lane.is_finished());
            if !are_over {
                feed.trickle();
            }
            are_over && writers.has_loaded()
        });
        let blows = lanes.into_iter().flat_map(|lane| lane.join().expect("a lane of failures")).collect();

        run.note("the failures are over");
        erasure.join().expect("the erasure");
        feed.make(TAIL);
        run.wait("the consumers have caught up", || feed.has_caught_up());
        writers.stop();
        blows
    });

    let (promise, records) = (Promise::of(seed.strategy()), &workload.records[..feed.made()]);
    let mut complaints = run.complaints();
    if complaints.is_empty() {
        complaints.extend(gaps(seed, &blows, &reader.reads));
        reader.scan(records, Moment::CaughtUp);
        complaints.extend(bypassed(&network, &reader.reads));
        complaints.extend(set_aside(&table));
        shelves::catch_up(&table);
        complaints.extend(brokers.unreplicated());
        let mut moment = Moment::CaughtUp;
        if promise == Promise::AfterNextLoad {
            let args = ["--as-of", &from_now(0), "--sweep", "--max-deletes", "100%"];
            table.try_load("next.csv", workload.next_file(records.len()), &args).ok();
            moment = Moment::Reloaded;
            reader.scan(records, moment);
        }
        if cluster.shape == Shape::Spread {
            refuse_local_writers(&table);
            repair(&table);
        }
        for &node in cluster.shape.first_nodes() {
            let (session, datacenter) = (cluster.session(node, keyspace), cluster.shape.datacenters()[node]);
            let mut faults = shelves::faults(&session, &workload, records.len());
            faults.extend(followers::faults(&session, leader(seed)));
            complaints.extend(faults.iter().map(|fault| format!("in {datacenter}, {fault}")));
            reader.move_to(session);
            reader.scan(records, moment);
        }
    }
    let findings = judge(promise, records, &reader.reads);
    findings.iter().for_each(|finding| run.note(format_args!("{}: {}", finding.wrong.name(), finding.evidence)));
    let (records, reads) = (records.len(), reader.reads.len());
    Report { seed, blows, records, reads, findings, complaints, time: began.elapsed() }
}

fn create(seed: Seed, cluster: &Cluster) -> Table {
    let (sandbox, strategy) = (Sandbox::on(cluster.servers.addresses()), seed.strategy());
    let replication = cluster.shape.replication();
    sandbox.configure(&format!("cassandra.datacenter = '{}'", cluster.shape.datacenters()[0]));
    if cluster.shape == Shape::Spread {
        sandbox.configure("cassandra.consistency = 'QUORUM'");
    }
    sandbox.cassandra.execute(&format!("ALTER KEYSPACE {} WITH replication = {replication}", sandbox.keyspace));
    sandbox.configure(&format!("kafka.properties.'session.timeout.ms' = '{}'", seed.session_timeout()));
    let (rest, settings) = match strategy {
        "lwt" => ("version bigint, deleted boolean, PRIMARY KEY (id)", ""),
        "split-row" => ("version bigint, deleted boolean, channel text, PRIMARY KEY (id, channel)", ""),
        "pause" => ("PRIMARY KEY (id)", "modified = {}\nlease = '4s'"),
        "eventual" => ("PRIMARY KEY (id)", "modified = {}"),
        _ => ("PRIMARY KEY (id)", ""),
    };
    let columns = format!("id int, name text, number int, note text, {rest}");
    let table = Table::create(&sandbox, "t", &columns, PARTITIONS as i32);
    table.configure(&format!("strategy = '{strategy}'\n{settings}"));
    shelves::create(&table);
    followers::create(&table, leader(seed));
    sandbox.lastword(&["init"]).ok();
    table
}

/// A writer whose quorum is local would miss what the other data centre has written, so the contract must keep it out.
fn refuse_local_writers(table: &Table) {
    for local in [
        "consistency = 'LOCAL_QUORUM', serial-consistency = 'SERIAL'",
        "consistency = 'QUORUM', serial-consistency = 'LOCAL_SERIAL'",
    ] {
        table.sandbox.configure(&format!("cassandra = {{ {local} }}"));
        table.consumer().args(&["--until-caught-up"]).run().exits(2).says(&["must see each other's writes"]);
    }
}

/// Brings every replica up to date, as hints do in time, by reading every table at `ALL`. This also spreads any write
/// that reached one node only, which a quorum may not have shown.
fn repair(table: &Table) {
    let (cassandra, keyspace) = (&table.sandbox.cassandra, &table.sandbox.keyspace);
    let cql = format!("SELECT table_name FROM system_schema.tables WHERE keyspace_name = '{keyspace}'");
    for (name,) in cassandra.query::<(String,)>(&cql) {
        let everything = format!("SELECT * FROM \"{name}\"");
        eventually("every replica answers", || has_answer(cassandra, &everything, Consistency::All));
    }
}

/// The table that has followers.
fn leader(seed: Seed) -> &'static str {
    if matches!(seed.strategy(), "timestamp" | "lwt") { "t" } else { "shelves" }
}

/// Where the night has tested less than it should.
fn gaps(seed: Seed, blows: &[Blow], reads: &[Read]) -> Vec<String> {
    let missed =
        seed.kinds().into_iter().filter(|(kind, _)| !blows.iter().any(|blow| blow.kind == *kind && blow.hits > 0));
    let missed = missed.map(|(_, name)| format!("the failure \"{name}\" hit no request"));
    missed.chain(reads.is_empty().then(|| "no read was answered during the failures".into())).collect()
}

/// Whatever shows in the table must have gone through a proxy.
fn bypassed(network: &Network, reads: &[Read]) -> Option<String> {
    let passed = network.records();
    let stored = reads.iter().filter_map(|read| read.row.as_ref()?.index()).unique();
    let count = stored.filter(|index| !passed.contains(index)).count();
    (count > 0).then(|| format!("{count} records reached the table past the proxies"))
}

/// Every record is sound, so only an outage can have been taken for bad data. A killed writer prints no summary.
fn set_aside(table: &Table) -> Option<String> {
    let (letters, rejects) = (table.dead_letters.read(), table.sandbox.take_rejects("rejects"));
    let reasons = letters.iter().map(|letter| letter.headers["lastword.reason"].clone());
    // The folder also lists the swept rows, which have no reason.
    let reasons =
        reasons.chain(rejects.iter().filter_map(|reject| Some(reject.get("reason")?.to_string()))).collect_vec();
    reasons.first().map(|first| format!("{} valid records were set aside, the first because {first}", reasons.len()))
}

#[test]
fn a_kind_of_fault_that_hit_nothing_fails_the_seed() {
    let read = [Read { key: 1, row: None, moment: Moment::CaughtUp, made: 0 }];
    let mut blows = Seed(1).kinds().into_iter().map(|(kind, _)| Blow { kind, hits: 1 }).collect_vec();
    let on_two_data_centres = gaps(Seed(21), &blows, &read);
    assert_eq!(
        on_two_data_centres,
        ["leader changed", "network partition"].map(|name| format!("the failure \"{name}\" hit no request"))
    );
    let gaps = |blows: &[Blow], reads: &[Read]| gaps(Seed(1), blows, reads);
    assert_eq!((gaps(&blows, &read).len(), gaps(&blows[1..], &read).len(), gaps(&blows, &[]).len()), (0, 1, 1));
    blows[1].hits = 0;
    assert_eq!(gaps(&blows, &read), ["the failure \"loader killed\" hit no request"]);
}

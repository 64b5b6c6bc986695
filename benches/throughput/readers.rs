//! What a load does to the readers of its cluster.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rand::prelude::*;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::bench::{Bench, table};
use crate::check::{self, Version};
use crate::ledger::RATE;
use crate::loads::{lastword, run_dsbulk};
use crate::measure::Cost;
use crate::targets::{LATENCY_TARGET_MS, READERS, READERS_WITH_TARGET};
use testkit::rows::{NAMES, Row};
use testkit::{Cassandra, Table, block_on};

const SERVED_ROWS: i32 = 20_000;
const READ_EVERY: Duration = Duration::from_millis(5);
const QUIET_TIME: Duration = Duration::from_secs(10);

/// The table that the readers read, once they have warmed the server's read path.
pub fn served_table(bench: &Bench) -> Table {
    let served = table();
    lastword(&served, "batch-loader", &[&bench.file("rows.csv", SERVED_ROWS, Row::new)], SERVED_ROWS);
    reading(&served, || std::thread::sleep(QUIET_TIME / 2));
    served
}

pub fn during_loads(bench: &Bench) {
    let served = served_table(bench);
    bench.ledger.add_latencies("readers, no load", reading(&served, || std::thread::sleep(QUIET_TIME)).1);

    let file = bench.file("rows.csv", bench.rows, Row::new);
    let ours = |t: &Table| lastword(t, "batch-loader", &[&file], bench.rows);
    let during = |subject: &str, settings: &str, load: &dyn Fn(&Table) -> Cost| {
        let t = table();
        t.sandbox.configure(settings);
        let (cost, latencies) = reading(&served, || load(&t));
        bench.ledger.add_latencies(subject, latencies);
        bench.ledger.add(subject, RATE, f64::from(bench.rows) / cost.seconds);
        check::rows(&t, bench.rows, Row::new, Version::Rank(0));
    };
    during(READERS, "", &ours);
    during("readers, DSBulk", "", &|t| run_dsbulk(t, &file));
    during(READERS_WITH_TARGET, &format!("cassandra.latency-target = '{LATENCY_TARGET_MS}ms'"), &ours);
}

/// Reads random rows while `work` runs. Reads come at a steady rate whatever became of the earlier ones,
/// and each is timed from the moment when it was due.
pub fn reading<T>(served: &Table, work: impl FnOnce() -> T) -> (T, Vec<Duration>) {
    let session = Arc::new(Cassandra::connect(&served.sandbox.addresses.cassandra).session);
    let select = block_on(session.prepare(format!("SELECT {NAMES} FROM {} WHERE id = ?", served.name))).unwrap();
    let (done, mut random) = (CancellationToken::new(), StdRng::seed_from_u64(1));
    let reader = async {
        let (mut reads, mut due) = (JoinSet::new(), Instant::now());
        while !done.is_cancelled() {
            due += READ_EVERY;
            tokio::time::sleep_until(due.into()).await;
            let (session, select, id) = (session.clone(), select.clone(), random.random_range(0..SERVED_ROWS));
            reads.spawn(async move {
                let reply = session.execute_unpaged(&select, (id,)).await.unwrap();
                assert_eq!(reply.into_rows_result().unwrap().rows_num(), 1);
                due.elapsed()
            });
        }
        reads.join_all().await
    };
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| block_on(reader));
        let ending = done.clone().drop_guard();
        let result = work();
        drop(ending);
        (result, reader.join().unwrap())
    })
}

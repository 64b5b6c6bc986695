//! The loader's side of the `pause` strategy. It takes the [lease](lastword_cassandra::table::lease), which keeps the
//! consumers from writing for as long as the load runs.

use std::sync::Arc;
use std::time::Duration;

use lastword_cassandra::store::Store;
use lastword_cassandra::table::lease::{self, Heartbeat, Lease, Term};
use lastword_cassandra::table::{Table, contract};
use lastword_cassandra::write::Clock;
use lastword_core::error::{Code, Error, Kind, Result};
use lastword_core::model::{now, show_date};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::load::LoadOptions;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
const RENEWALS_PER_TERM: u32 = 4;
/// How many write timestamps each term of the lease reserves for retries.
const RETRIES_PER_TERM: i64 = 10_000;
/// How long a finished load spends on releasing the lease.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(5);

/// Keeps a table's consumers paused while one load writes.
#[derive(Clone)]
pub struct StreamPause {
    store: Arc<Store>,
    table: Arc<Table>,
    holder: String,
    time: i64,
    stop: CancellationToken,
    /// The source of write timestamps. It is fixed at the moment when the consumers had drained, and allows writes only
    /// while the lease is valid.
    pub clock: Arc<Clock>,
}

impl StreamPause {
    /// Returns the pause that a load needs, if any. Fails if the load's options do not allow a pause.
    pub fn of(store: &Arc<Store>, table: &Arc<Table>, options: &LoadOptions) -> Result<Option<Self>> {
        if !table.mode.holds_stream() {
            return Ok(None);
        }
        let refuse = |rest| {
            Error::new(Code::Arguments, format!("table {}: under `{}` {rest}", table.name, table.strategy.name()))
        };
        let time = options.snapshot.map(|snapshot| snapshot.time).ok_or_else(|| {
            refuse(
                "the stream is read again from the time at which the export began; give that with --as-of \
                 <EXPORT_TIME>",
            )
        })?;
        if !options.shard.is_whole() {
            return Err(refuse("one load at a time holds the stream; leave out --shard"));
        }
        let (store, table, clock) = (store.clone(), table.clone(), Arc::new(Clock::standing()));
        Ok((!options.dry_run).then(|| Self {
            store,
            table,
            holder: lease::new_name(),
            time,
            stop: options.stop.clone(),
            clock,
        }))
    }

    /// Runs `work` while the stream is paused, and releases the stream whether or not the work succeeds.
    pub async fn around(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        contract::record(&self.store, &self.table, contract::OnDifferentContract::Keep).await?;
        let mut began = false;
        let held = async {
            let term = self.take_lease().await?;
            // The lease is renewed in a separate task, because the work sometimes blocks.
            let renewer = AbortOnDropHandle::new(tokio::spawn(self.clone().keep_renewing(term)));
            began = true;
            tokio::select! {
                ended = work => ended,
                lost = renewer => Err(lost.unwrap_or_else(Error::of_worker)),
            }
        };
        let ended = tokio::select! {
            biased;
            () = self.stop.cancelled() => Err(interrupted()),
            ended = held => ended,
        };
        let was_refused = ended.as_ref().is_err_and(|error| error.kind() == Kind::Refused);
        let may_have_written = began && !was_refused;
        self.end(may_have_written).await;
        ended
    }

    /// Takes the lease, waits until no consumer writes, and sets the clock above all that was written before.
    async fn take_lease(&self) -> Result<Term> {
        let Self { store, table, holder, time, clock, .. } = self;
        let Lease { mut term, loads, .. } = Lease::take(store, table, holder, *time).await?;
        let (name, number) = (&table.name, loads.latest());
        tracing::info!("{name}: load {number}, as of {}, waits for the consumers to drain", show_date(*time));
        clock.raise(term.ceiling);
        let mut renewed = tokio::time::Instant::now();
        loop {
            let terms = Heartbeat::terms(store, table).await?;
            if !terms.iter().any(|term| term.runs_at(now())) {
                clock.raise(terms.iter().map(|term| term.ceiling).fold(now(), i64::max));
                break;
            }
            sleep(POLL_INTERVAL).await;
            if renewed.elapsed() >= self.renew_every() {
                (term, renewed) = (self.renew(term).await?, tokio::time::Instant::now());
            }
        }
        let term = self.renew(term).await?;
        tracing::info!("{name}: load {number} holds the stream");
        Ok(term)
    }

    /// Renews the lease, and returns only when it is lost.
    async fn keep_renewing(self, mut term: Term) -> Error {
        loop {
            sleep(self.renew_every()).await;
            match self.renew(term).await {
                Ok(next) => term = next,
                Err(error) => return error,
            }
        }
    }

    async fn renew(&self, current: Term) -> Result<Term> {
        let Self { store, table, holder, clock, .. } = self;
        let next = Term { expires: lease::expiry(table), ceiling: clock.reading() + RETRIES_PER_TERM };
        let left = Duration::from_micros(u64::try_from(current.expires - now()).unwrap_or(0));
        let cause = match timeout(left, Lease::renew(store, table, holder, next)).await {
            Ok(Ok(true)) => {
                // Writes stop before the lease expires, so that requests in flight have time to arrive.
                clock.allow(Term { expires: next.expires - self.renew_every().as_micros() as i64, ..next });
                return Ok(next);
            }
            Ok(Ok(false)) => "another writer found it expired; check the machines' clocks".into(),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it could not be renewed in time; a longer `lease` outlasts a longer outage".into(),
        };
        clock.shut();
        Err(Error::new(Code::LoadIncomplete, format!("table {}: the lease is lost: {cause}", table.name)))
    }

    fn renew_every(&self) -> Duration {
        self.table.settings.lease / RENEWALS_PER_TERM
    }

    async fn end(&self, wrote: bool) {
        let Self { store, table, holder, clock, .. } = self;
        let ended = timeout(RELEASE_TIMEOUT, Lease::end(store, table, holder, clock.shut().ceiling, wrote)).await;
        if !matches!(ended, Ok(Ok(()))) {
            tracing::warn!("{}: the lease could not be ended, so the stream holds until it expires", table.name);
        }
    }
}

pub fn interrupted() -> Error {
    Error::new(Code::Interrupted, "the load was interrupted by a signal")
}

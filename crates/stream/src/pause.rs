//! The consumer's side of the `pause` strategy: it stops writing while a load holds the
//! [lease](lastword_cassandra::table::lease), and rewinds afterwards.
//!
//! Several times a second, a task sends a heartbeat that announces until when this consumer may write (its *term*), and
//! then reads the lease. An assignment may write for as long as no load begins and the term does not run out. After
//! either, the assignment ends, and the next one works out where to read from.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use crate::metrics::ConsumerState;
use crate::subscription::CommitMetadata;
use lastword_cassandra::store::Store;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::lease::{self, Heartbeat, Lease, Loads, Term};
use lastword_cassandra::write::Clock;
use lastword_core::error::{Error, Result};
use lastword_core::model::now;

const LOOK_EVERY: Duration = Duration::from_millis(250);
const WITHDRAW_TIME: Duration = Duration::from_secs(3);

/// What was last read of the lease.
#[derive(Clone)]
enum LeaseStatus {
    /// No load held the lease when it was read, which was after this term had been announced.
    Free(Loads, Term),
    /// The load with this number holds the lease.
    Held(u64),
    Unreadable(Error),
}

struct WatcherState {
    status: LeaseStatus,
    /// The loads that the running assignment knows of.
    open: Option<Loads>,
    /// The serial number of the last heartbeat.
    serial: i64,
}

/// Whether an assignment may start.
pub enum Permission {
    /// Yes, once its partitions have been rewound for these loads.
    Go(Loads),
    /// No, for this reason.
    Wait(ConsumerState, String),
}

/// Follows one table's lease, and lets the consumer's writes through only while no load holds it.
pub struct LeaseWatcher {
    store: Arc<Store>,
    table: Arc<Table>,
    name: String,
    pub clock: Arc<Clock>,
    state: Mutex<WatcherState>,
}

impl LeaseWatcher {
    pub fn new(store: Arc<Store>, table: Arc<Table>) -> Self {
        let state =
            WatcherState { status: LeaseStatus::Free(Loads::default(), Term::over(0)), open: None, serial: now() };
        Self { store, table, name: lease::new_name(), clock: Arc::new(Clock::running()), state: Mutex::new(state) }
    }

    /// Says whether an assignment may start now. Fails if the lease cannot be read and retrying would not help.
    pub fn permission(&self) -> Result<Permission> {
        match self.state().status.clone() {
            LeaseStatus::Free(loads, term) if term.runs_at(now()) => Ok(Permission::Go(loads)),
            LeaseStatus::Free(..) => Ok(Permission::Wait(
                ConsumerState::Stalled,
                "holding until Cassandra says whether a load is running".into(),
            )),
            LeaseStatus::Held(load) => Ok(Permission::Wait(ConsumerState::Holding, format!("holding for load {load}"))),
            LeaseStatus::Unreadable(error) => Err(error),
        }
    }

    /// Lets an assignment write, unless another load has begun since it got its permission.
    pub fn open(&self, known: &Loads) {
        let mut state = self.state();
        if let LeaseStatus::Free(loads, term) = &state.status
            && loads == known
        {
            self.clock.allow(*term);
            state.open = Some(known.clone());
        }
    }

    /// Takes over a partition from its last owner, whose commit had `note`.
    ///
    /// It raises the clock above that owner's writes, and marks `loads` as dealt with. If the partition has not been
    /// rewound for all of them yet, it returns the time to rewind to.
    pub fn take_over(&self, metadata: &mut CommitMetadata, loads: &Loads) -> Option<i64> {
        self.clock.raise(metadata.clock);
        let last_rewind = std::mem::replace(&mut metadata.honoured, loads.honoured());
        let time = loads.owed(&last_rewind)?;
        Some(time.saturating_sub(self.table.settings.rewind_margin.as_micros() as i64))
    }

    /// Whether the running assignment may go on.
    pub fn is_open(&self) -> bool {
        self.allows_writes(&self.state())
    }

    fn allows_writes(&self, state: &WatcherState) -> bool {
        matches!(&state.status, LeaseStatus::Free(loads, _) if state.open.as_ref() == Some(loads))
            && self.clock.is_open()
    }

    /// Forbids further writes. It must be called when the assignment has drained or is cancelled.
    pub fn shut(&self) {
        let mut state = self.state();
        state.open = None;
        self.clock.shut();
    }

    /// Follows the lease, for ever.
    pub async fn watch(self: Arc<Self>) {
        loop {
            match self.refresh().await {
                Ok(()) => {}
                Err(cause) if cause.is_retryable() => {
                    tracing::warn!("{}: cannot read the lease: {cause}", self.table.name)
                }
                Err(lasting) => self.set_status(LeaseStatus::Unreadable(lasting)),
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    /// Sends one heartbeat and reads the lease. While a load holds it, the heartbeat says that writing has stopped.
    async fn refresh(&self) -> Result<()> {
        let Self { store, table, clock, .. } = self;
        let (held, drained) = {
            let state = self.state();
            (matches!(state.status, LeaseStatus::Held(_)), state.open.is_none())
        };
        if held {
            if drained {
                self.announce(clock.shut()).await?;
            }
            if !Lease::read(store, table).await?.term.is_over() {
                return Ok(());
            }
        }
        let expires = lease::expiry(table);
        let term = Term { expires, ceiling: expires + (clock.reading() - now()).max(0) };
        self.announce(term).await?;
        let lease = Lease::read(store, table).await?;
        if lease.term.is_over() {
            clock.raise(lease.term.ceiling);
            self.set_status(LeaseStatus::Free(lease.loads, term));
        } else {
            self.set_status(LeaseStatus::Held(lease.loads.latest()));
        }
        Ok(())
    }

    fn set_status(&self, status: LeaseStatus) {
        let mut state = self.state();
        state.status = status;
        if let LeaseStatus::Free(_, term) = state.status
            && self.allows_writes(&state)
        {
            self.clock.allow(term);
        }
    }

    /// Says that this consumer will write no more, so that no load waits for it.
    pub async fn withdraw(&self) {
        self.set_status(LeaseStatus::Free(Loads::default(), Term::over(0)));
        if !matches!(tokio::time::timeout(WITHDRAW_TIME, self.announce(self.clock.shut())).await, Ok(Ok(()))) {
            tracing::warn!(
                "{}: the heartbeat could not be withdrawn; a load may wait for it to expire",
                self.table.name
            );
        }
    }

    async fn announce(&self, term: Term) -> Result<()> {
        let serial = {
            let mut state = self.state();
            state.serial += 1;
            state.serial
        };
        Heartbeat { term }.send(&self.store, &self.table, &self.name, serial).await
    }

    fn state(&self) -> MutexGuard<'_, WatcherState> {
        self.state.lock()
    }
}

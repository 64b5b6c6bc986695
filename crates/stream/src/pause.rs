//! The consumer's side of the [lease](lastword_cassandra::table::lease): when it may write.
//!
//! A task announces a term and reads the lease, several times a second. The consumer's thread opens the gate
//! for an assignment, and the task keeps it open for as long as no load begins and no term runs out. After
//! either, the assignment is given up, and the next one finds out where to read from.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use crate::metrics::ConsumerState;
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
enum Sight {
    /// There was none, after this term had been announced.
    Free(Loads, Term),
    Held(u64),
    Unreadable(Error),
}

struct State {
    sight: Sight,
    /// The loads that the running assignment knows of.
    open: Option<Loads>,
    /// That of the last heartbeat.
    serial: i64,
}

/// Whether an assignment may start.
pub enum Leave {
    /// Yes, if it honours these loads.
    Go(Loads),
    /// No, for this reason.
    Wait(ConsumerState, String),
}

pub struct Gate {
    store: Arc<Store>,
    table: Arc<Table>,
    name: String,
    pub clock: Arc<Clock>,
    state: Mutex<State>,
}

impl Gate {
    pub fn new(store: Arc<Store>, table: Arc<Table>) -> Self {
        let state = State { sight: Sight::Free(Loads::default(), Term::over(0)), open: None, serial: now() };
        Self { store, table, name: lease::new_name(), clock: Arc::new(Clock::running()), state: Mutex::new(state) }
    }

    pub fn leave(&self) -> Result<Leave> {
        match self.state().sight.clone() {
            Sight::Free(loads, term) if term.runs_at(now()) => Ok(Leave::Go(loads)),
            Sight::Free(..) => {
                Ok(Leave::Wait(ConsumerState::Stalled, "holding until Cassandra says whether a load is running".into()))
            }
            Sight::Held(load) => Ok(Leave::Wait(ConsumerState::Holding, format!("holding for load {load}"))),
            Sight::Unreadable(error) => Err(error),
        }
    }

    /// Lets an assignment write, unless another load has begun since it was given leave.
    pub fn open(&self, known: &Loads) {
        let mut state = self.state();
        if let Sight::Free(loads, term) = &state.sight
            && loads == known
        {
            self.clock.allow(*term);
            state.open = Some(known.clone());
        }
    }

    /// Whether the running assignment may go on.
    pub fn is_open(&self) -> bool {
        self.lets_on(&self.state())
    }

    fn lets_on(&self, state: &State) -> bool {
        matches!(&state.sight, Sight::Free(loads, _) if state.open.as_ref() == Some(loads)) && self.clock.is_open()
    }

    /// To be called when the assignment has drained or is cancelled.
    pub fn shut(&self) {
        let mut state = self.state();
        state.open = None;
        self.clock.shut();
    }

    /// Follows the lease, for ever.
    pub async fn watch(self: Arc<Self>) {
        loop {
            match self.look().await {
                Ok(()) => {}
                Err(cause) if cause.is_retryable() => {
                    tracing::warn!("{}: cannot read the lease: {cause}", self.table.name)
                }
                Err(lasting) => self.see(Sight::Unreadable(lasting)),
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    async fn look(&self) -> Result<()> {
        let Self { store, table, clock, .. } = self;
        let (held, drained) = {
            let state = self.state();
            (matches!(state.sight, Sight::Held(_)), state.open.is_none())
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
            self.see(Sight::Free(lease.loads, term));
        } else {
            self.see(Sight::Held(lease.loads.latest()));
        }
        Ok(())
    }

    fn see(&self, sight: Sight) {
        let mut state = self.state();
        state.sight = sight;
        if let Sight::Free(_, term) = state.sight
            && self.lets_on(&state)
        {
            self.clock.allow(term);
        }
    }

    /// Says that this consumer will write no more, so that no load waits for it.
    pub async fn withdraw(&self) {
        self.see(Sight::Free(Loads::default(), Term::over(0)));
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

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

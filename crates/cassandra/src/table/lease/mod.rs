//! How a load holds a table's stream: the loader's lease, and the consumers' heartbeats.
//!
//! | The loader | A consumer |
//! |---|---|
//! | | announces a [`Term`], reads that there is no lease, and writes for that term |
//! | takes the lease as load 7, export time 02:00 | |
//! | reads the heartbeats, and waits | reads the lease, drains, and says that its term is over |
//! | writes, above every ceiling, and renews | holds |
//! | ends the lease | raises its clock above the lease's ceiling, and rewinds to before 02:00 |
//!
//! Each side writes its own document before it reads the other's, so at least one sees the other. Expiries
//! only decide how long anybody waits. The order of writes rests on the ceilings, so a wrong clock or a late
//! request cannot change it.

mod loads;

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{now, show_date};
use serde::{Deserialize, Serialize};

use super::Table;
use crate::store::{StateDocument, Store};

pub use self::loads::{LastRewind, Loads};

/// A heartbeat is kept after its consumer has stopped, because its ceiling still matters. This is the most that clocks
/// may differ by.
const HEARTBEAT_KEPT: Duration = Duration::from_secs(3600);

/// A writer's promise to send nothing from `expires` on, and to use no write time above `ceiling`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Term {
    pub expires: i64,
    pub ceiling: i64,
}

impl Term {
    /// A term that has ended, and whose write times were at most `ceiling`.
    pub fn over(ceiling: i64) -> Self {
        Self { expires: 0, ceiling }
    }

    pub fn runs_at(self, time: i64) -> bool {
        time < self.expires
    }

    pub fn is_over(self) -> bool {
        self.expires == 0
    }
}

/// When a term that begins now expires.
pub fn expiry(table: &Table) -> i64 {
    now() + table.settings.lease.as_micros() as i64
}

/// A name that no other writer has.
pub fn new_name() -> String {
    format!("{:016x}", RandomState::new().hash_one(now()))
}

/// A load's exclusive right to write a table under `pause`. The document stays after the load has ended.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Lease {
    holder: String,
    pub term: Term,
    pub loads: Loads,
}

impl StateDocument for Lease {
    const KIND: &'static str = "lease";
    const FORMAT: u64 = 1;
}

impl Lease {
    /// The lease as it stands. One that has expired is ended first, so that its loader cannot go on with it.
    pub async fn read(store: &Store, table: &Table) -> Result<Self> {
        let end_expired = |lease: Option<&Self>| {
            let expired = lease.filter(|lease| !lease.term.is_over() && !lease.term.runs_at(now()));
            Ok(expired.map(|lease| Self { term: Term::over(lease.term.ceiling), ..lease.clone() }))
        };
        Ok(store.state(&table.name).update("", end_expired).await?.unwrap_or_default())
    }

    /// The lease, if a load has it now. Writes nothing.
    pub async fn in_force(store: &Store, table: &Table) -> Result<Option<Self>> {
        let state = store.state(&table.name);
        let lease: Option<Self> = if state.exists().await? { state.get("").await? } else { None };
        Ok(lease.filter(|lease| lease.term.runs_at(now())))
    }

    /// Takes the lease for a load that has every change up to `time`.
    pub async fn take(store: &Store, table: &Table, holder: &str, time: i64) -> Result<Self> {
        let take = |lease: Option<&Self>| match lease.cloned().unwrap_or_default() {
            // The reply to an earlier try was lost.
            lease if lease.holder == holder => Ok(None),
            Self { term, loads, .. } if term.runs_at(now()) => Err(Error::new(
                Code::LeaseHeld,
                format!(
                    "load {} of table {} holds the lease; nothing was written. Run again when it has ended; \
                 if its loader is dead, the lease expires at {}",
                    loads.latest(),
                    table.name,
                    show_date(term.expires)
                ),
            )),
            Self { term, loads, .. } => {
                let term = Term { expires: expiry(table), ..term };
                Ok(Some(Self { holder: holder.into(), term, loads: loads.and(time, holder) }))
            }
        };
        Ok(store.state(&table.name).update("", take).await?.unwrap_or_default())
    }

    /// Gives the lease a new term, and says whether `holder` still had it.
    pub async fn renew(store: &Store, table: &Table, holder: &str, term: Term) -> Result<bool> {
        let renew = |lease: Option<&Self>| Ok(Self::of(lease, holder).map(|lease| Self { term, ..lease }));
        Ok(Self::of(store.state(&table.name).update("", renew).await?.as_ref(), holder).is_some())
    }

    /// Ends the lease, if `holder` still has it. Nobody rewinds for a load that has not written.
    pub async fn end(store: &Store, table: &Table, holder: &str, ceiling: i64, wrote: bool) -> Result<()> {
        let ended = |Self { holder, term, loads }| Self {
            holder,
            term: Term::over(ceiling.max(term.ceiling)),
            loads: if wrote { loads } else { loads.without_latest() },
        };
        store.state(&table.name).update("", |lease| Ok(Self::of(lease, holder).map(ended))).await.map(drop)
    }

    fn of(lease: Option<&Self>, holder: &str) -> Option<Self> {
        lease.filter(|lease| lease.holder == holder && !lease.term.is_over()).cloned()
    }
}

/// A consumer's current term. Each consumer stores one under its own name.
#[derive(Serialize, Deserialize)]
pub struct Heartbeat {
    pub term: Term,
}

impl StateDocument for Heartbeat {
    const KIND: &'static str = "heartbeat";
    const FORMAT: u64 = 1;
}

impl Heartbeat {
    /// Stores the heartbeat. Of one consumer's heartbeats, Cassandra keeps that with the highest `serial`.
    pub async fn send(&self, store: &Store, table: &Table, name: &str, serial: i64) -> Result<()> {
        store.state(&table.name).put_for(name, self, serial, HEARTBEAT_KEPT).await
    }

    /// The term of every consumer that has run lately.
    pub async fn terms(store: &Store, table: &Table) -> Result<Vec<Term>> {
        Ok(store.state(&table.name).all::<Self>().await?.into_iter().map(|(_, heartbeat)| heartbeat.term).collect())
    }
}

//! Keeps a leader's query tables exact, in any order of delivery and with any number of writers.
//!
//! An order goes from NEW to PAID, so its row in `orders_by_status` must move. Two writers that each read the old row
//! and delete its place can miss each other, and leave a ghost. So a writer first says where its rows will be:
//!
//! 1. It adds a [claim](claim::Claim) for the leader's key: its version, and its places in all followers.
//! 2. It reads the key's claims.
//! 3. If its own is the highest, it deletes the others' places at their write times, and writes its rows.
//! 4. It writes the leader's row, and then removes the claims below its own.
//!
//! A writer that wrote a row saw no higher claim, so every higher writer sees its claim. The leader goes last, so a
//! load may skip a row that the leader has already.
//!
//! | Module | Job |
//! |---|---|
//! | [`steps`], [`attempt`] | Those four steps |
//! | [`shared`] | What several rows of the leader may share: a row of a `unique` follower, and static columns |
//! | [`look`] | Compares one key's followers with the leader's row |
//! | [`repair`] | Makes them equal, for a rebuild, and wherever the claims cannot tell what the leader has |
//! | [`sample`] | Reads back some of a load's rows |
//! | [`forget`] | Removes the rows and the claims of erased keys |
//! | [`tables`], [`cql`] | The requests that all this makes, and how they reach Cassandra |

mod attempt;
mod claim;
mod cql;
mod forget;
mod look;
mod repair;
mod sample;
mod shared;
mod steps;
mod tables;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use lastword_core::model::{Cells, Version};
use parking_lot::Mutex;

pub use self::claim::Place;
pub use self::cql::{CqlTables, FollowerCounts};
pub use self::look::{Fault, Suspect, Verdict, Wrong, shows};
pub use self::repair::Repairs;
pub use self::shared::{CLOSE_ENOUGH, SharedPlace};
pub use self::tables::{Tables, Target};
use crate::store::{RetryLimit, Store};
use crate::table::Table;
use crate::table::followers::Followers;

/// Writes, checks and repairs the followers of one leader.
pub struct Following<T = CqlTables> {
    pub followers: Arc<Followers>,
    pub tables: T,
    /// From the contract's [list](crate::table::contract::FollowerList). No record is written before it is known.
    history: Mutex<ClaimHistory>,
    /// The rows of `unique` followers that several live rows of the leader had, when they were last written.
    duplicates: Mutex<HashSet<Place>>,
    /// Some keys whose rows this has written, by their claims' digests.
    sampled: Mutex<BTreeMap<u64, Cells>>,
}

/// How far back the claims tell all that has been written.
#[derive(Debug, Clone, Copy, Default)]
pub struct ClaimHistory {
    pub since: i64,
    pub unclaimed_up_to: Option<Version>,
}

impl<T> Following<T> {
    pub fn new(followers: Arc<Followers>, tables: T) -> Self {
        Self { followers, tables, history: Mutex::default(), duplicates: Mutex::default(), sampled: Mutex::default() }
    }

    pub fn set_history(&self, history: ClaimHistory) {
        *self.history.lock() = history;
    }

    /// How many rows of `unique` followers this has left with more than one live row of the leader.
    pub fn duplicates(&self) -> u64 {
        self.duplicates.lock().len() as u64
    }
}

impl Following {
    /// `None` for a table that has no followers. If they cannot be opened, the contract is not agreed either.
    pub fn of(store: &Arc<Store>, leader: &Arc<Table>, retry_limit: RetryLimit) -> Option<Self> {
        let followers = leader.followers().ok()??;
        Some(Self::new(followers.clone(), CqlTables::new(store, leader, followers, retry_limit)))
    }
}

//! The part of a leader's contract that lists its followers, so that no writer can leave one out. No I/O.

use std::collections::BTreeMap;

use itertools::Itertools;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Version, now};
use serde::{Deserialize, Serialize};

use super::notice::NOTICE_TIME;
use crate::table::Table;
use crate::table::generation::Generation;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FollowerList {
    /// By the follower's name.
    pub listed: BTreeMap<String, Listing>,
    /// Of the table of claims.
    pub(super) claims: Generation,
    /// When the first claim can have been made.
    pub since: i64,
    /// Up to this version, the leader or a follower may have writes that no claim tells of.
    pub unclaimed_up_to: Option<Version>,
    /// Whether the list has just changed, so that a running writer may not have noticed that.
    pub(super) is_announcing: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    pub(super) terms: BTreeMap<String, String>,
    pub(super) generation: Generation,
    /// The latest drop of a column that it or its leader has again.
    pub(super) last_drop: Option<i64>,
    /// When it was listed with these terms.
    pub at: i64,
    /// Whether it has had a row for every row of the leader.
    pub is_built: bool,
}

/// The generations that a leader's claims and followers have now.
pub(super) struct Generations {
    pub claims: Generation,
    pub followers: Vec<Generation>,
}

impl FollowerList {
    /// The names of the followers that `lastword rebuild` has yet to fill.
    pub fn unbuilt(&self) -> impl Iterator<Item = &String> {
        self.listed.iter().filter(|(_, listing)| !listing.is_built).map(|(name, _)| name)
    }

    /// Fails unless the settings have every listed follower, and, unless it `may_change`, as it is listed. They may have
    /// more followers, and more columns.
    pub(super) fn check(&self, table: &Table, may_change: bool) -> Result<()> {
        let leader = &table.name;
        let followers = table.followers()?.into_iter().flat_map(|followers| &followers.all).collect_vec();
        for (name, listing) in &self.listed {
            let refuse = |cause| Err(Error::new(Code::Contract, format!("table {leader}: {cause}")));
            let Some(ours) = followers.iter().find(|follower| follower.layout().name.to_string() == *name) else {
                return refuse(format!(
                    "its contract lists the follower {name}, which this configuration lacks and would leave wrong. Use \
                     the configuration that has it, or retire it with `lastword init {leader} --replace`"
                ));
            };
            let ours = |term: &String| ours.derivation.terms.get(term).map_or("not set", String::as_str);
            if let Some((term, theirs)) =
                listing.terms.iter().find(|(term, theirs)| !may_change && ours(term) != *theirs)
            {
                return refuse(format!(
                    "in its follower {name}, {term} is {} here and {theirs} in the contract. Start again with the \
                     contract's settings, or change the follower to these with `lastword rebuild {name}`",
                    ours(term)
                ));
            }
        }
        Ok(())
    }

    /// The list with a table's present followers. One that is new, changed or truncated, or has lost a column, is not built.
    pub(super) fn of(
        table: &Table,
        found: &Generations,
        before: Option<&Self>,
        is_first: bool,
    ) -> Result<Option<Self>> {
        let Some(followers) = table.followers()? else { return Ok(None) };
        let (now, kept) = (now(), before.filter(|before| before.claims.name() == found.claims.name()));
        let mut list = kept.cloned().unwrap_or_else(|| Self {
            listed: BTreeMap::new(),
            claims: found.claims.clone(),
            since: now,
            unclaimed_up_to: None,
            is_announcing: false,
        });
        let mut earlier = std::mem::take(&mut list.listed);
        for ((follower, opened), generation) in followers.all.iter().zip(&table.follower_tables).zip(&found.followers) {
            let (name, terms, last_drop) =
                (opened.name.to_string(), &follower.derivation.terms, last_drop(table, opened));
            let is_same = |it: &Listing| {
                it.terms == *terms && it.generation.name() == generation.name() && it.last_drop == last_drop
            };
            let same = earlier.remove(&name).filter(is_same);
            if same.is_none() {
                list.is_announcing |= !is_first;
                let ahead = (followers.max_future + NOTICE_TIME).as_micros() as i64;
                list.unclaimed_up_to = Some(Version::from_micros(now + ahead));
            }
            let new = || Listing {
                terms: terms.clone(),
                generation: generation.clone(),
                last_drop,
                at: now,
                is_built: false,
            };
            list.listed.insert(name, same.unwrap_or_else(new));
        }
        Ok(Some(list))
    }
}

pub(super) fn last_drop(leader: &Table, follower: &Table) -> Option<i64> {
    leader.shape.readded.values().chain(follower.shape.readded.values()).copied().max()
}

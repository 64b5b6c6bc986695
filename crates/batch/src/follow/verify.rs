//! Proves a follower against its leader. Nothing is written.
//!
//! A row counts as wrong only if two looks find it so, further apart than any write takes, and no writer is at work on
//! its key.

use std::sync::Arc;

use futures::future::try_join_all;
use itertools::{Either, Itertools};
use lastword_cassandra::ring::Slices;
use lastword_cassandra::table::{contract, data_loss};
use lastword_cassandra::write::follow::{Fault, Verdict, Wrong};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Cells, JsonRow, Layout};
use serde::Serialize;
use tokio::task::block_in_place;

use super::Leader;
use super::suspects::{Subject, Suspicion, portions};
use crate::compare::Samples;
use crate::stage::JsonLinesFile;

/// Together these take longer than a dead writer's claim counts as work in flight.
const MOST_LOOKS: usize = 14;

#[derive(Debug, Default, Serialize)]
pub struct FollowerVerification {
    pub table: String,
    pub follows: String,
    pub built: bool,
    /// How many rows it should have.
    pub rows: u64,
    pub missing: u64,
    pub ghost: u64,
    pub different: u64,
    pub duplicate: u64,
    /// Rows of the leader on which its settings fail.
    pub rejected: u64,
    /// Keys that a writer was changing at every look.
    pub changing: u64,
    pub samples: Samples,
}

#[derive(Serialize)]
struct DifferenceLine<'a> {
    format: u32,
    verdict: &'static str,
    table: &'a str,
    key: JsonRow,
}

impl FollowerVerification {
    pub fn is_clean(&self) -> bool {
        self.built && self.missing + self.ghost + self.different + self.duplicate + self.rejected == 0
    }

    /// `None` stands for a rejected row of the leader.
    fn count(
        &mut self,
        fault: Option<Fault>,
        layout: &Layout,
        key: &Cells,
        file: Option<&JsonLinesFile>,
    ) -> Result<()> {
        let (verdict, count) = match fault {
            Some(Fault::Missing) => ("missing", &mut self.missing),
            Some(Fault::Ghost) => ("ghost", &mut self.ghost),
            Some(Fault::Different) => ("different", &mut self.different),
            Some(Fault::Duplicate) => ("duplicate", &mut self.duplicate),
            None => ("rejected", &mut self.rejected),
        };
        *count += 1;
        self.samples.offer(verdict, layout, key, std::iter::empty())?;
        let Some(file) = file else { return Ok(()) };
        file.add(&DifferenceLine {
            format: 1,
            verdict,
            table: &self.table,
            key: layout.key_to_json(key).map_err(Error::internal)?,
        })
    }
}

impl Leader {
    pub async fn verify(
        self: &Arc<Self>,
        follower: usize,
        file: Option<&JsonLinesFile>,
    ) -> Result<FollowerVerification> {
        let (store, table) = (&self.store, &self.table.follower_tables[follower]);
        let (built, name) = (contract::is_built(store, &self.table, table).await?, table.name.to_string());
        if !built && !store.has_table(&self.following.followers.claims.name).await? {
            return Err(Error::new(
                Code::NotBuilt,
                format!("table {name} has never been built; run `lastword rebuild {name}`"),
            ));
        }
        let comparison = self.compare(&[follower]).await?;
        let (rows, follows) = (comparison.rows[0], self.table.name.to_string());
        let mut found = FollowerVerification { table: name, follows, built, rows, ..FollowerVerification::default() };
        let mut suspects = comparison.suspects;
        for look in 0..MOST_LOOKS {
            if suspects.entries == 0 {
                break;
            } else if look > 0 {
                tokio::time::sleep(contract::NOTICE_TIME).await;
            }
            let left = self.sorter_of_suspects(1)?;
            let (mut buffer, mut portions) = (left.sort_buffer(), portions(&suspects, &Slices::ALL)?);
            while let Some(portion) = block_in_place(|| portions.next()).transpose()? {
                for (mut suspicion, verdict) in self.examine(portion).await? {
                    if self.needs_another_look(follower, &suspicion, &verdict, &mut found, file)? {
                        suspicion.was_wrong = !verdict.is_busy;
                        buffer.push(&suspicion)?;
                    }
                }
            }
            drop(buffer);
            suspects = block_in_place(|| left.finish())?;
        }
        found.changing = suspects.entries;
        data_loss::check(store, &self.table).await?;
        data_loss::check(store, table).await.map(|()| found)
    }

    async fn examine(&self, portion: Vec<Suspicion>) -> Result<Vec<(Suspicion, Verdict)>> {
        let (rows, shared): (Vec<_>, Vec<_>) = portion.iter().partition_map(|suspicion| match &suspicion.subject {
            Subject::Row(suspect) => Either::Left(suspect),
            Subject::Shared(place) => Either::Right(place),
        });
        let mut verdicts = self.following.examine(&rows).await?;
        for some in shared.chunks(self.store.reads_in_flight()) {
            verdicts.extend(try_join_all(some.iter().map(|place| self.following.examine_shared(place))).await?);
        }
        let in_that_order =
            portion.into_iter().sorted_by_key(|suspicion| matches!(suspicion.subject, Subject::Shared(_)));
        Ok(in_that_order.zip(verdicts).collect())
    }

    /// Counts what is certain.
    fn needs_another_look(
        &self,
        follower: usize,
        suspicion: &Suspicion,
        verdict: &Verdict,
        found: &mut FollowerVerification,
        file: Option<&JsonLinesFile>,
    ) -> Result<bool> {
        let of = &self.following.followers.all[follower];
        let wrong = verdict.wrong.iter().filter(|wrong| wrong.place.follower == of.id).collect_vec();
        let reject = verdict.rejects.iter().find(|(index, _)| *index == follower);
        if wrong.is_empty() && reject.is_none() {
            return Ok(false);
        } else if verdict.is_busy || !suspicion.was_wrong {
            return Ok(true);
        }
        let is_shared = matches!(suspicion.subject, Subject::Shared(_));
        let layout = of.layout().statics.as_ref().filter(|_| is_shared).unwrap_or(of.layout());
        for Wrong { place, fault, .. } in wrong {
            found.count(Some(*fault), layout, &place.key, file)?;
        }
        if let (Some((_, reject)), Subject::Row(suspect)) = (reject, &suspicion.subject) {
            if found.rejected == 0 {
                tracing::warn!("a row of {} fails {reject}", self.table.name);
            }
            found.count(None, &self.table.layout, &suspect.key, file)?;
        }
        Ok(false)
    }
}

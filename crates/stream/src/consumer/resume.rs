//! Everything that is asked of Kafka and Cassandra before some newly assigned partitions are read. It blocks.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use tokio_util::sync::CancellationToken;

use super::intake::Intake;
use super::ledger::Ledger;
use super::place::{Place, Since};
use super::safeguards::Safeguards;
use super::sink::Sink;
use super::{ConsumeOptions, ask_cassandra, growth, identity, note};
use crate::decode::{self, AddedColumns, Decoder, Rereading, Stretch};
use crate::kafka::Member;
use crate::order::{Order, Rules};
use crate::subscription::{Subscription, Terms, Witness};
use lastword_cassandra::table::Table;
use lastword_cassandra::table::deletes::PurgeableDeletes;
use lastword_cassandra::table::lease::Loads;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{MICROS_PER_SECOND, now, show_date};

/// Reading back that takes longer gets a line in the log.
const LONG_READING: i64 = 5 * MICROS_PER_SECOND;

/// What an assignment starts with.
pub struct Resumed {
    pub places: Vec<Place>,
    pub ledger: Ledger,
    pub intake: Intake,
}

pub struct Resumption<'a> {
    pub sink: &'a Sink,
    pub member: &'a Member,
    pub options: ConsumeOptions,
    /// The partitions that `--from` is still to move.
    pub unmoved: Vec<i32>,
    pub loads: &'a Loads,
    pub stop: &'a CancellationToken,
}

impl Resumption<'_> {
    pub fn run(&self, partitions: &[i32]) -> Result<Resumed> {
        let Sink { store, topic, brokers, .. } = self.sink;
        let table = &self.sink.reopen()?.table;
        let extent = brokers
            .extent(topic)?
            .ok_or_else(|| Error::new(Code::KafkaUnavailable, format!("Kafka has no topic `{topic}`")))?;
        let (starts, all) = (&extent.0, Vec::from_iter(extent.0.keys().copied()));
        if partitions.iter().any(|partition| !starts.contains_key(partition)) {
            return Err(Error::new(
                Code::KafkaUnavailable,
                format!("the brokers do not agree yet on the partitions of topic `{topic}`"),
            ));
        }
        let commits = note::commits(self.member, &all)?;
        let may_begin_anew = self.options.from.is_some() && !self.unmoved.is_empty();
        let mut subscription = identity::subscribe(self.sink, starts, &commits, may_begin_anew)?;
        let rules = decode::rules(table);
        growth::join(self.sink, rules, &mut subscription, &extent)?;

        let mut stored = ask_cassandra(subscription.positions(store, table))?;
        let known = Vec::from_iter(stored.keys().copied());
        let commits = identity::own_commits(self.sink, commits, &known, starts, self.options.from.is_some())?;
        let moves = self.options.from.map(|time| brokers.offsets_at(topic, &self.unmoved, time)).transpose()?;
        // Asked last, so that no offset above can lie past its end merely by being newer.
        let ends = brokers.ends(topic, partitions)?;
        let mut places = Vec::new();
        for &partition in partitions {
            let (held, commit) = (starts[&partition]..ends[&partition], commits.get(&partition).cloned());
            let mut place = Place::new(&subscription, partition, held, stored.remove(&partition), commit);
            let from = self.options.from.zip(moves.as_ref().and_then(|moves| moves.get(&partition).copied()));
            self.settle(&mut place, table, &subscription, from.map(|(time, offset)| Since { time, offset }))
                .map_err(|error| error.within(format_args!("partition {partition} of topic `{topic}`")))?;
            places.push(place);
        }

        let added = AddedColumns::new(table, &subscription, places.iter().map(|place| &place.position));
        let mut decoder = Decoder::of(table, brokers, added)?;
        let forgotten = match table.mode.by_cell() && !self.options.allow_old {
            true => ask_cassandra(PurgeableDeletes::read(store, table))?,
            false => PurgeableDeletes::default(),
        };
        let mut safeguards = Safeguards::new(table, &places, all.len(), forgotten);
        let mut order = match rules {
            Some(rules) => Some(self.read_back(&subscription, rules, &mut places, &mut decoder, &mut safeguards)?),
            None => None,
        };
        let ledger = Ledger::open(self.sink, table, subscription, &places, order.as_mut())?;
        Ok(Resumed { places, ledger, intake: Intake::new(self.sink.status.clone(), table, decoder, order, safeguards) })
    }

    /// Moves a place to where it must begin, and checks that it may.
    fn settle(&self, place: &mut Place, table: &Table, subscription: &Subscription, from: Option<Since>) -> Result<()> {
        if let Some(since) = from {
            self.check_reaches_back(place, since, "--from")?;
            place.move_to(since);
        }
        place.check_in_log()?;
        let changed = self.changed_setting(place, table)?;
        if changed.is_some() {
            place.change_mapping();
        }
        if let Some(offset) = subscription.redo_from(place.position.partition, place.position.note.redone) {
            place.rewind(offset.max(place.position.mapped_from));
        }
        place.position.note.redone = subscription.redos();
        if self.sink.gate.is_some() {
            self.rewind_for_loads(place)?;
        }
        if table.mode.uses_dates() { place.check_mapping(changed.as_deref()) } else { Ok(()) }
    }

    fn check_reaches_back(&self, place: &Place, since: Since, cause: &str) -> Result<()> {
        if self.options.allow_missing { Ok(()) } else { place.check_reaches_back(since, cause) }
    }

    /// Gives the place today's terms, and names one that differs from those that it had.
    fn changed_setting(&self, place: &mut Place, table: &Table) -> Result<Option<String>> {
        let terms = Terms::of(table);
        let before = std::mem::replace(&mut place.position.mapping, terms.name());
        if before.is_empty() || before == place.position.mapping {
            return Ok(None);
        }
        let state = self.sink.store.state(&table.name);
        let Some(before) = ask_cassandra(state.get::<Terms>(&before))? else { return Ok(None) };
        let changed = terms.difference(&before).map(str::to_owned);
        let terms = terms.with_lapsed(before);
        place.position.mapping = terms.name();
        ask_cassandra(state.put(&terms.name(), &terms, now())).map(|()| changed)
    }

    /// Sends a partition back for the loads that it has not honoured, and the clock above what its last owner wrote.
    ///
    /// A partition is committed at 900 with load 6, and load 7 has the TIME 02:00. Its first message since 01:55 is at
    /// 640, so it is committed at 640 with load 7. From 500 it would have stayed at 500.
    fn rewind_for_loads(&self, place: &mut Place) -> Result<()> {
        let Sink { table, topic, brokers, gate, .. } = self.sink;
        gate.iter().for_each(|gate| gate.clock.raise(place.position.note.clock));
        let honoured = std::mem::replace(&mut place.position.note.honoured, self.loads.honoured());
        let Some(time) = self.loads.owed(&honoured) else { return Ok(()) };
        let (partition, was) = (place.position.partition, place.at());
        let time = time.saturating_sub(table.settings.rewind_margin.as_micros() as i64);
        let since = Since { time, offset: brokers.offsets_at(topic, &[partition], time)?[&partition] };
        self.check_reaches_back(place, since, "a load may have undone changes, so the table")?;
        place.rewind(since.offset);
        if place.at() < was {
            let (name, at, time) = (&table.name, place.at(), show_date(time));
            tracing::info!("{name}: partition {partition} rewinds from offset {was} to {at}, for {time}");
        }
        Ok(())
    }

    /// Reads each partition's block again up to its place, and writes nothing.
    fn read_back(
        &self,
        subscription: &Subscription,
        rules: Rules,
        places: &mut [Place],
        decoder: &mut Decoder,
        safeguards: &mut Safeguards,
    ) -> Result<Order> {
        let Sink { store, table, topic, brokers, .. } = self.sink;
        let stretch = async |place: &Place| {
            let (partition, at) = (place.position.partition, place.at());
            let history = subscription.history(store, table, &place.position, at).await?;
            subscription.prune(store, table, partition, place.held.start).await?;
            Ok::<_, Error>(Stretch { partition, history, log_start: place.held.start, from: at, to: at })
        };
        let stretches = ask_cassandra(try_join_all(places.iter().map(stretch)))?;
        let (began, mut told, mut firsts) = (now(), false, BTreeMap::new());
        let order = Rereading { brokers, topic, rules, decoder }.run(stretches, |message, reading| {
            firsts.entry(message.partition).or_insert_with(|| Witness::of(message));
            safeguards.recall(&reading);
            if !told && message.offset % 1024 == 0 && now() - began > LONG_READING {
                tracing::info!("{}: reading earlier messages again, to learn their versions", table.name);
                told = true;
            }
            if self.stop.is_cancelled() { Err(Error::new(Code::Interrupted, "told to stop")) } else { Ok(()) }
        })?;
        // These were read just after the topic was found to be the same, and outlast older witnesses.
        for Place { position, .. } in places {
            position.witness = firsts.remove(&position.partition).or(position.witness);
        }
        Ok(order)
    }
}

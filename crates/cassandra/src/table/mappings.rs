//! Builds the mappings that turn the fields of a file or a message into a table's records.

use std::sync::Arc;

use lastword_core::config::Ttl;
use lastword_core::error::{Code, Error, Result};
use lastword_core::mapping::{Mapping, Requirements};
use lastword_core::model::Channel;

use super::Table;

impl Table {
    /// The mapping from a channel's fields to records. Fails if the strategy needs dates and the channel has none.
    pub fn mapping(&self, channel: Channel) -> Result<Arc<Mapping>> {
        self.check_dated(channel)?;
        self.any_mapping(channel).map(Arc::new)
    }

    /// Fails if the table is a follower, which takes no records of its own.
    pub fn check_takes_records(&self) -> Result<()> {
        let Some(leader) = &self.settings.follows else { return Ok(()) };
        let remedy = "give the records to that table, which keeps this one right";
        Err(Error::new(Code::Config, format!("table {} follows {leader}; {remedy}", self.name)))
    }

    fn check_dated(&self, channel: Channel) -> Result<()> {
        self.check_takes_records()?;
        let counts_from_time = channel == Channel::Batch && matches!(self.settings.ttl, Some(Ttl::After(..)));
        if counts_from_time && !self.is_dated(channel) {
            let cause = "its files' `ttl` counts from the time of their export; give that with --as-of";
            return Err(Error::new(Code::Config, format!("table {}: {cause}", self.name)));
        }
        if self.mode.uses_dates() && !self.is_dated(channel) {
            let (name, strategy) = (&self.name, self.strategy.name());
            let or_else = if channel == Channel::Batch { ", or date the whole file with --as-of" } else { "" };
            return Err(Error::new(
                Code::Config,
                format!(
                    "table {name}: the strategy `{strategy}` needs each record's date; \
                 name its field with modified = {{ field = \"...\" }}{or_else}"
                ),
            ));
        }
        Ok(())
    }

    /// The stream's mapping, in which the fields of some columns may be left out even of whole rows.
    pub fn stream_mapping(&self, optional: &[String]) -> Result<Arc<Mapping>> {
        self.check_dated(Channel::Stream)?;
        Ok(Arc::new(self.any_mapping(Channel::Stream)?.with_optional(optional)))
    }

    /// The mapping for a snapshot, whose records need no dates of their own. `time` is its `--as-of`, if that is known.
    pub fn snapshot_mapping(&self, time: Option<i64>) -> Result<Arc<Mapping>> {
        Ok(Arc::new(self.any_mapping(Channel::Batch)?.as_of(time)))
    }

    /// The mapping for a load, which also tracks the fields that rows leave out. A snapshot has a `time`.
    pub fn load_mapping(&self, time: Option<i64>, whole: bool) -> Result<Arc<Mapping>> {
        if time.is_none() {
            self.check_dated(Channel::Batch)?;
        }
        Ok(Arc::new(self.any_mapping(Channel::Batch)?.tracking_presence(whole).as_of(time)))
    }

    fn any_mapping(&self, channel: Channel) -> Result<Mapping> {
        self.check_takes_records()?;
        let followers = self.followers()?.into_iter().flat_map(|followers| &followers.all);
        let followers = followers.map(|follower| follower.derivation.clone()).collect();
        let demands = Requirements { dates: self.mode.uses_dates(), whole_rows: self.whole_rows() };
        let mapping = Mapping::new(self.layout.clone(), &self.settings, channel, demands);
        Ok(mapping.map_err(|error| error.within(format_args!("table {}", self.name)))?.followed_by(followers))
    }

    /// Builds the mappings of both writers, to report a wrong setting before either starts.
    pub fn check_mappings(&self) -> Result<()> {
        self.snapshot_mapping(None)?;
        self.settings.stream.as_ref().map_or(Ok(()), |_| self.mapping(Channel::Stream).map(drop))
    }
}

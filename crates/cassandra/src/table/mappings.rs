//! Builds the mappings that turn the fields of a file or a message into a table's records.

use std::sync::Arc;

use lastword_core::config::Ttl;
use lastword_core::error::{Code, Error, Result};
use lastword_core::mapping::{Mapping, Requirements};
use lastword_core::model::Channel;

use super::Table;

/// The message for a table that [takes no files](Table::takes_no_files).
pub const NO_FILES: &str = "its ttl counts from each record's date, and only the stream has dates. To load or verify a \
                            file, name the file's date with modified = { field = \"...\" } in the batch section";

impl Table {
    /// The mapping from a channel's fields to records. Fails if the strategy needs dates and the channel has none.
    pub fn mapping(&self, channel: Channel) -> Result<Arc<Mapping>> {
        self.check_dated(channel)?;
        self.any_mapping(channel).map(Arc::new)
    }

    fn check_dated(&self, channel: Channel) -> Result<()> {
        if self.mode.uses_dates() && !self.is_dated(channel) && !self.takes_no_files() {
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

    /// The mapping for a snapshot, whose records need no dates of their own.
    pub fn snapshot_mapping(&self) -> Result<Arc<Mapping>> {
        self.any_mapping(Channel::Batch).map(Arc::new)
    }

    /// The mapping for a load, which also tracks the fields that rows leave out.
    pub fn load_mapping(&self, snapshot: bool, whole: bool) -> Result<Arc<Mapping>> {
        if !snapshot {
            self.check_dated(Channel::Batch)?;
        }
        Ok(Arc::new(self.any_mapping(Channel::Batch)?.tracking_presence(whole)))
    }

    fn any_mapping(&self, channel: Channel) -> Result<Mapping> {
        if channel == Channel::Batch && self.takes_no_files() {
            return Err(Error::new(Code::Config, format!("table {}: {NO_FILES}", self.name)));
        }
        let demands = Requirements { dates: self.mode.uses_dates(), whole_rows: self.whole_rows() };
        let mapping = Mapping::new(self.layout.clone(), &self.settings, channel, demands);
        mapping.map_err(|error| error.within(format_args!("table {}", self.name)))
    }

    /// Whether only the stream can write the table, as a `ttl` counts from dates that files do not have.
    pub fn takes_no_files(&self) -> bool {
        let only_stream_is_dated =
            self.has_stream() && self.is_dated(Channel::Stream) && !self.is_dated(Channel::Batch);
        only_stream_is_dated && matches!(self.settings.ttl, Some(Ttl::After(_)))
    }

    /// Builds the mappings of both writers, to report a wrong setting before either starts.
    pub fn check_mappings(&self) -> Result<()> {
        if !self.takes_no_files() {
            self.snapshot_mapping()?;
        }
        self.settings.stream.as_ref().map_or(Ok(()), |_| self.mapping(Channel::Stream).map(drop))
    }
}

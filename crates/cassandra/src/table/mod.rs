//! Settings, schema and strategy, bound together and checked against each other.

pub mod adoption;
pub mod contract;
pub mod deletes;
pub mod fields;
pub mod generation;
pub mod history;
mod layout;
pub mod leads;
pub mod lease;
mod lifetime;
pub mod marks;
mod mode;
mod own;
pub mod past;
mod readded;
pub mod recent_deletes;
pub mod timely;

use std::sync::Arc;

use self::generation::Generation;
pub use self::layout::bind;
pub use self::lifetime::Lifetime;
pub use self::mode::Mode;
use crate::store::{CellMetadata, KeyRead, Replicas, Store};
use crate::strategy::{Strategies, Strategy};
use lastword_core::config::{ChannelSettings, Config, TableSettings, Ttl};
use lastword_core::error::{Code, Error, Result};
use lastword_core::mapping::{Mapping, Requirements};
use lastword_core::model::{Channel, Layout, Outcome, TableName, TableShape, Ticks};

/// What is said of a table that [takes no files](Table::takes_no_files).
pub const NO_FILES: &str = "its ttl counts from each record's date, and only the stream has dates. To load or verify a \
                            file, name the file's date with modified = { field = \"...\" } in the batch section";

/// A table that its strategy can serve.
pub struct Table {
    pub name: TableName,
    /// As they were written. What takes working out, such as `ticks` and [`Table::channel`], is resolved below.
    pub settings: TableSettings,
    pub shape: TableShape,
    /// As it was when the table was opened.
    pub generation: Generation,
    pub layout: Arc<Layout>,
    pub strategy: Arc<dyn Strategy>,
    pub mode: Mode,
    pub ticks: Ticks,
    pub lifetime: Lifetime,
    pub ring: Arc<Replicas>,
    /// Asks for no more than a reader needs.
    pub row_read: KeyRead,
    whole_rows: bool,
    batch_channel: ChannelSettings,
    stream_channel: ChannelSettings,
}

impl Table {
    pub async fn open(store: &Store, config: &Config, strategies: &Strategies, name: &TableName) -> Result<Arc<Self>> {
        let settings = config.table(name)?.clone();
        let within = |error: Error| error.within(format_args!("table {name}"));
        let strategy = Self::strategy_of(config, strategies, name)?;
        let mode = mode_of(strategy.as_ref()).map_err(within)?;
        let shape = store.shape(name).await?;
        let layout = Arc::new(bind(&shape, &settings, strategy.as_ref(), strategies).map_err(within)?);
        let ring = Arc::new(store.replicas(name));
        let row_read = KeyRead::new(
            &layout,
            if strategy.wins_by_write_times() { CellMetadata::Written } else { CellMetadata::None },
        );
        let generation = contract::generation(store, &shape).await?;
        Ok(Arc::new(Self {
            name: name.clone(),
            ticks: settings.ticks(),
            lifetime: Lifetime::of(&settings, &shape),
            whole_rows: strategy.needs().whole_rows || settings.ttl.is_some(),
            batch_channel: settings.channel(Channel::Batch),
            stream_channel: settings.channel(Channel::Stream),
            settings,
            shape,
            generation,
            layout,
            strategy,
            mode,
            ring,
            row_read,
        }))
    }

    /// The strategy that the configuration gives a table.
    pub fn strategy_of(config: &Config, strategies: &Strategies, name: &TableName) -> Result<Arc<dyn Strategy>> {
        let chosen = config.table(name)?.strategy.as_deref();
        strategies.find(chosen).map_err(|error| error.within(format_args!("table {name}")))
    }

    /// The CQL that the user must run before the table's strategy can serve it, if any.
    pub async fn missing_cql(
        store: &Store,
        config: &Config,
        strategies: &Strategies,
        name: &TableName,
    ) -> Result<Option<String>> {
        let own = own::names(config.table(name)?, Self::strategy_of(config, strategies, name)?.needs());
        own::missing_cql(&store.shape(name).await?, &own).map_err(|error| error.within(format_args!("table {name}")))
    }

    /// Whether every record must have every mapped column.
    pub fn whole_rows(&self) -> bool {
        self.whole_rows
    }

    /// Whether a channel's records have dates of their own.
    pub fn is_dated(&self, channel: Channel) -> bool {
        self.settings.has_commit_times(channel) || self.channel(channel).modified.is_some()
    }

    /// The settings that a channel may override, as they stand for it.
    pub fn channel(&self, channel: Channel) -> &ChannelSettings {
        match channel {
            Channel::Batch => &self.batch_channel,
            Channel::Stream => &self.stream_channel,
        }
    }

    /// Whether the configuration gives the table a stream.
    pub fn has_stream(&self) -> bool {
        self.settings.stream.is_some()
    }

    /// The way from a channel's fields to records, each with its own date if the strategy needs one.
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

    /// The way from a snapshot's fields to records, which may have no dates.
    pub fn snapshot_mapping(&self) -> Result<Arc<Mapping>> {
        self.any_mapping(Channel::Batch).map(Arc::new)
    }

    /// The way from a load's fields to records, which shows the fields that are left out.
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

    /// Finds what would stop either writer at its start.
    pub fn check_mappings(&self) -> Result<()> {
        if !self.takes_no_files() {
            self.snapshot_mapping()?;
        }
        self.settings.stream.as_ref().map_or(Ok(()), |_| self.mapping(Channel::Stream).map(drop))
    }

    /// The outcomes that a writer cannot tell unless it reads the table.
    pub fn unknowable(&self) -> Vec<Outcome> {
        if self.mode.detects_stale() { vec![Outcome::Unchanged] } else { vec![Outcome::Unchanged, Outcome::Stale] }
    }
}

fn mode_of(strategy: &dyn Strategy) -> Result<Mode> {
    Mode::of(strategy.needs()).map_err(|reason| {
        let name = strategy.name();
        Error::new(Code::Config, format!("the strategy `{name}` declares needs that contradict each other: {reason}"))
    })
}

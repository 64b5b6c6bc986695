//! Opens a table: reads its schema and checks it against the settings and the strategy.

use std::sync::Arc;

use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Channel, TableName};

use super::{Lifetime, Mode, Table, bind, contract, strategy_columns};
use crate::store::{CellMetadata, KeyRead, Store};
use crate::strategy::{Strategies, Strategy};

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
        let reserved =
            strategy_columns::names(config.table(name)?, Self::strategy_of(config, strategies, name)?.needs());
        let change = strategy_columns::required_change(&store.shape(name).await?, &reserved)
            .map_err(|error| error.within(format_args!("table {name}")))?;
        Ok(change.map(|change| change.cql().to_owned()))
    }
}

fn mode_of(strategy: &dyn Strategy) -> Result<Mode> {
    Mode::of(strategy.needs()).map_err(|reason| {
        let name = strategy.name();
        Error::new(Code::Config, format!("the strategy `{name}` declares needs that contradict each other: {reason}"))
    })
}

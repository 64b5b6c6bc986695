//! `lastword preview`: the rows that records would give. It reads the table's schema, and writes nothing.

mod previewed;

use lastword_batch::input::postgres::Purpose;
use lastword_batch::input::{Inputs, first_rows};
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::Table;
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Channel, TableName, now};
use lastword_formats::FileOptions;
use lastword_stream::decode::{AddedColumns, Decoded, Decoder};
use lastword_stream::kafka::Brokers;
use serde_json::json;
use tokio::task::block_in_place;

use self::previewed::Previewed;
use super::args::{self, SourceArg};
use super::query::{self, QueryArgs};
use super::{CommandOutcome, open, output};

#[derive(clap::Args)]
pub struct PreviewArgs {
    /// The table whose settings to try
    #[arg(value_name = "KS.T")]
    table: TableName,
    #[command(flatten)]
    source: SourceArg,
    /// The input, as for batch-loader [default: the newest messages of the table's topics]
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
    #[command(flatten)]
    postgres: QueryArgs,
    /// How many records to show
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=1000))]
    limit: u16,
    /// The export time, for a table whose ttl counts from it [default: now]
    #[arg(long, value_name = "EXPORT_TIME", value_parser = args::instant, requires = "paths")]
    as_of: Option<i64>,
}

impl PreviewArgs {
    pub async fn run(&self, config: &Config, strategies: &Strategies, json: bool) -> Result<CommandOutcome> {
        let name = self.source.of(&self.table);
        let store = open::connect(config, strategies, &[&name]).await?;
        let table = Table::open(&store, config, strategies, &name).await?;
        let of_query = match self.postgres.request(&self.paths)? {
            Some(request) => Some(query::open(&request, Purpose::Sample).await?),
            None => None,
        };
        let (records, mistake) = block_in_place(|| match &of_query {
            Some((inputs, _)) => self.of_inputs(inputs, &table),
            None if self.paths.is_empty() => self.of_topics(config, &table),
            None => self.of_inputs(&Inputs::resolve(&self.paths, &table.settings.batch, &config.s3)?, &table),
        })?;
        if json {
            output::json(&json!({ "format": 1, "records": records }))?;
        } else {
            records.iter().try_for_each(output::line)?;
        }
        if let Some(mistake) = &mistake {
            tracing::error!("{mistake}");
        }
        let is_clean = mistake.is_none() && !records.iter().any(Previewed::is_rejected);
        Ok(if is_clean { CommandOutcome::Clean } else { CommandOutcome::FoundProblems })
    }

    /// The first records, and a mistake for which a writer would stop.
    fn of_inputs(&self, inputs: &Inputs, table: &Table) -> Result<(Vec<Previewed>, Option<String>)> {
        let mapping = table.snapshot_mapping(self.as_of.or(Some(now())))?;
        let mut records = Vec::new();
        first_rows(inputs, &FileOptions::new(mapping.clone(), &table.settings), &mut |row| {
            if records.len() < self.limit.into() {
                let mapped = row.record.map_err(|rejected| rejected.reject);
                records.push(Previewed::new(row.origin.place(), mapped, &table.layout)?);
            }
            Ok(())
        })?;
        Ok((records, mapping.misspelt_field(true)))
    }

    fn of_topics(&self, config: &Config, table: &Table) -> Result<(Vec<Previewed>, Option<String>)> {
        let no_stream = || Error::new(Code::Arguments, format!("table {} has no stream; name a file", table.name));
        let stream = table.settings.stream.as_ref().ok_or_else(no_stream)?;
        table.mapping(Channel::Stream)?;
        let brokers = Brokers::connect(config.kafka()?)?;
        let (mut records, mut hazard) = (Vec::new(), None);
        for topic in &stream.topics {
            if brokers.partitions(topic)?.is_none() {
                return Err(Error::new(
                    Code::NoTopic,
                    format!("Kafka has no topic `{topic}`; create it, or correct `topic`"),
                ));
            }
            let mut decoder = Decoder::of(table, &brokers, AddedColumns::default())?;
            for message in brokers.newest(topic, self.limit.into())? {
                let place = format!("topic {topic}, partition {}, offset {}", message.partition, message.offset);
                let reading = decoder.decode(&message, now())?;
                hazard = hazard.or(reading.hazard.map(|hazard| format!("{place}: {hazard}")));
                if let Some(old_row) = reading.old_row {
                    records.push(Previewed::new(place.clone(), Ok(Some(old_row)), &table.layout)?);
                }
                records.push(match reading.decoded {
                    Decoded::Record(record) => Previewed::new(place, Ok(Some(record)), &table.layout)?,
                    Decoded::Filtered => Previewed::new(place, Ok(None), &table.layout)?,
                    Decoded::Rejected(reject) => Previewed::new(place, Err(reject), &table.layout)?,
                    Decoded::Skipped => Previewed::skipped(place),
                });
            }
        }
        Ok((records, hazard))
    }
}

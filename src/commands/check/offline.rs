//! What can be known of a configuration with no server. Reading it has checked its keys, values and SQL syntax.

use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::{Mode, Table};
use lastword_core::config::{Config, DeleteWhen, TableSettings};
use lastword_core::error::{Code, Error, Result};
use lastword_core::expression::Expression;
use lastword_core::model::{Channel, TableName};
use lastword_formats::TopicReader;

use super::findings::{Finding, Findings, Severity};
use super::subject;

pub const UNDATED_FILES: &str =
    "its files have no `modified`, so a load of a file needs --as-of. A query of PostgreSQL does not";

pub fn check(config: &Config, strategies: &Strategies) -> Vec<Finding> {
    let mut found = Findings::default();
    check_has_tables(&mut found, config);
    for (name, settings) in config.writers() {
        let subject = &subject(&name);
        let Some(mode) = found.ok_or_fault(subject, check_writer(config, strategies, &name, settings)) else {
            continue;
        };
        found.add(Severity::Ok, subject, "its settings agree with each other");
        if mode.uses_dates() && !settings.is_dated(Channel::Batch) {
            found.add(Severity::Note, subject, UNDATED_FILES);
        }
    }
    for (name, follower) in config.tables.iter().filter(|(_, table)| table.follows.is_some()) {
        found.ok_or_fault(&subject(name), check_expressions(follower));
    }
    let untried = "logins, columns, types, contracts, topics and Kafka's properties are tried only without --offline";
    found.add(Severity::Note, "configuration", untried);
    found.0
}

pub fn check_has_tables(found: &mut Findings, config: &Config) {
    if config.tables.is_empty() {
        let message = "it names no table; add a section such as [tables.\"shop.person\"]";
        found.add(Severity::Fault, "configuration", message);
    }
}

fn check_writer(config: &Config, strategies: &Strategies, name: &TableName, settings: &TableSettings) -> Result<Mode> {
    let strategy = Table::strategy_of(config, strategies, name)?;
    let mode = Mode::of(strategy.needs()).map_err(|reason| Error::new(Code::Config, reason))?;
    check_expressions(settings)?;
    if let Some(stream) = &settings.stream {
        TopicReader::check_settings(stream)?;
        if mode.uses_dates() && !settings.is_dated(Channel::Stream) {
            let message = format!(
                "the strategy `{}` goes by dates, and its messages have none; set modified = {{ field = \"NAME\" }}",
                strategy.name()
            );
            return Err(Error::new(Code::Config, message));
        }
    }
    Ok(mode)
}

fn check_expressions(settings: &TableSettings) -> Result<()> {
    for own in settings.channels().map(|channel| settings.channel(channel)) {
        let delete_when = if let Some(DeleteWhen::Condition(sql)) = own.delete_when { Some(sql) } else { None };
        let conditions = [("where", settings.condition.clone()), ("only", own.only), ("delete-when", delete_when)];
        let columns = own.columns.iter().map(|(column, setting)| {
            (format!("columns.{column}"), setting.field_setting().and_then(|setting| setting.sql.clone()))
        });
        for (key, sql) in conditions.into_iter().map(|(key, sql)| (key.to_owned(), sql)).chain(columns) {
            let checked = sql.as_ref().map_or(Ok(()), Expression::check_calls);
            checked.map_err(|cause| Error::new(Code::Config, format!("`{key}`: {cause}")))?;
        }
    }
    Ok(())
}

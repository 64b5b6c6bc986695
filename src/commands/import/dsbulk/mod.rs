//! A load of DSBulk as a job for `batch-loader`.

mod arguments;
mod files;
mod mapping;
mod settings_file;

use chrono::DateTime;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::TableName;

use super::cluster::{self, Cluster};
use super::codec::Codec;
use super::columns::Columns;
use super::expiry;
use super::job::{Job, Section, TableJob, command};
use super::notes::Effect;
use super::options::Options;

/// These are about speed, logs or other commands than a load.
const UNNEEDED: &[&str] = &[
    "batch.",
    "codec.formatNumbers",
    "codec.roundingStrategy",
    "engine.dataSizeSamplingEnabled",
    "engine.executionId",
    "engine.maxConcurrentQueries",
    "executor.",
    "log.",
    "monitoring.",
    "runner.",
    "s3.",
    "schema.splits",
    "stats.",
];

pub fn translate(typed: &[String], options: &mut Options) -> Result<Job> {
    arguments::read(typed, options)?;
    let cluster = Cluster::translate(options);
    let connectors = [("csv", "csv"), ("json", "json")];
    let connector = options.choice("connector.name", &connectors, "lastword has no such connector").unwrap_or("csv");
    let mut table = table(options, connector)?;
    let mut flags = load_flags(options);
    let needs_time = translate_dates(options, &mut table, &mut flags);
    table.translate_nulls(options, "schema.nullToUnset");

    let (name, path) = (table.name.to_string(), files::path(options, connector));
    let load = command(["batch-loader", "--table", &name, &path].into_iter().chain(flags.iter().map(String::as_str)))?;
    let load = if needs_time { format!("{load} --as-of \"$EXPORT_TIME\"") } else { load };
    let commands = vec![command(["lastword", "init", &name])?, load];

    options.dismiss(&["log.checkpoint.file"], Effect::Differs, "lastword loads all of the input, not the rest of it");
    options.dismiss(UNNEEDED, Effect::Unneeded, "it has no bearing on the rows");
    let other_connector = if connector == "csv" { "connector.json." } else { "connector.csv." };
    options.dismiss(&[other_connector], Effect::Unneeded, "the job uses the other connector");
    options.dismiss(&["schema.query"], Effect::Differs, "lastword writes its own statements; say it in `columns`");
    options.dismiss_the_rest();
    Ok(Job { cluster, kafka: None, tables: vec![table], commands })
}

fn table(options: &mut Options, connector: &str) -> Result<TableJob> {
    let (Some(keyspace), Some(table)) = (options.word("schema.keyspace"), options.word("schema.table")) else {
        let remedy = "give -k and -t, and -m in place of a -query, which does not translate";
        return Err(Error::new(Code::Arguments, format!("the job names no table; {remedy}")));
    };
    let codec = codec(options, connector);
    let (mut settings, mut batch) = (Section::default(), Section::default());
    settings.set("consistency", cluster::consistency(options, cluster::CONSISTENCY));
    settings.set("timezone", codec.timezone.as_str());
    files::translate_text(options, connector, &mut batch);
    let has_names = connector != "csv" || files::translate_csv(options, &codec.null_strings, &mut batch);
    options.only("codec.locale", "en_US", "lastword reads numbers in JSON only with a decimal point");
    let mapping = mapping::translate(options, has_names, &mut batch);
    if options.flag("schema.allowMissingFields", false) {
        batch.set("absent", "null");
    }
    options.only(
        "schema.allowExtraFields",
        "true",
        "lastword warns of a field that is not mapped to any column, and stores the row",
    );
    for option in ["schema.preserveTimestamp", "schema.preserveTtl"] {
        options.only(option, "false", "a record has one date and one expiry, not one for each cell; see `modified`");
    }
    let columns = Columns { mapping, codec, empty_is_delete: false };
    Ok(TableJob { name: TableName::new(keyspace, table), settings, channel_name: "batch", channel: batch, columns })
}

fn codec(options: &mut Options, connector: &str) -> Codec {
    let mut codec = Codec::translate(options, "codec.");
    codec.null_strings = options.list("codec.nullStrings");
    options.dismiss(&["codec.binary"], Effect::Unneeded, "it applies to an unload; a load reads both Base64 and hex");
    if connector == "csv" {
        codec.read_blobs_from_text();
    } else {
        codec.read_json(options);
    }
    let is_known = |pair: &String| {
        let pair = pair.to_ascii_lowercase();
        ["true:false", "t:f", "1:0", "yes:no", "y:n", "on:off"].contains(&pair.as_str())
    };
    if !options.list("codec.booleanStrings").iter().all(is_known) {
        options.differs("codec.booleanStrings", "give each such column a condition, as in { sql = \"FIELD = 'ja'\" }");
    }
    let numbers = options.list("codec.booleanNumbers");
    if !numbers.is_empty() && numbers != ["1", "0"] {
        options.differs("codec.booleanNumbers", "to lastword 1 is true and 0 is false");
    }
    options.only("codec.number", "#,###.##", "lastword has no patterns for numbers");
    options.only("codec.overflowStrategy", "REJECT", "lastword rejects a number that does not fit its column");
    codec
}

fn load_flags(options: &mut Options) -> Vec<String> {
    let mut flags = Vec::new();
    if options.flag("engine.dryRun", false) {
        flags.push("--dry-run".to_owned());
    }
    if let Some(rate) = options.word("executor.maxPerSecond").filter(|rate| !rate.starts_with(['-', '0'])) {
        flags.extend(["--rate".to_owned(), rate]);
    }
    let meaning = match options.word("log.maxErrors") {
        Some(most) => {
            let most = if most.starts_with('-') { "100%".to_owned() } else { most };
            flags.extend(["--max-rejects".to_owned(), most]);
            "above --max-rejects a load writes nothing. Up to it, it exits 0 where DSBulk exits 1, so read its count"
        }
        None => "DSBulk passes over 100 bad rows. lastword writes nothing if there is one, unless given --max-rejects",
    };
    options.note(Effect::Changed, "log.maxErrors", meaning);
    flags
}

/// Says what dates the rows, and when they expire. Answers whether the user must give each load its export time.
fn translate_dates(options: &mut Options, table: &mut TableJob, flags: &mut Vec<String>) -> bool {
    let Columns { mapping, codec, .. } = &table.columns;
    let ttl = expiry::translate(options, "schema.queryTtl", mapping.ttl.as_deref(), 1);
    let adoption = "If the table has rows that DSBulk dated in this way, add --stamped-by-date to `lastword init`; if \
                    the clock dated any, adopt the table";
    let mut needs_time = false;
    if let Some(field) = &mapping.write_time {
        let mut modified = Section::default();
        modified.set("field", field.as_str());
        if let Some((key, value)) = &codec.timestamp {
            modified.set(key, value.as_str());
        }
        table.settings.set("modified", modified);
        table.settings.set("precision", "us");
        options.note(Effect::Changed, "__timestamp", format!("it is `modified`, and must not be null. {adoption}"));
        let ties = "of two rows with one key and one __timestamp, lastword stores the later row. DSBulk mixes the two, \
            taking the greater value of each cell";
        options.note(Effect::Changed, "ties", ties);
    } else if let Some(time) = options.word("schema.queryTimestamp") {
        needs_time = matches!(codec.timestamp, Some(("format", _))) || DateTime::parse_from_rfc3339(&time).is_err();
        if needs_time {
            options.differs("schema.queryTimestamp", "give this time to --as-of, as in 2024-03-01T02:00:00Z");
        } else {
            flags.extend(["--as-of".to_owned(), time]);
        }
        options.note(Effect::Changed, "schema.queryTimestamp", format!("it is the load's --as-of. {adoption}"));
    } else if ttl.is_some() {
        needs_time = true;
    } else {
        table.settings.set("strategy", "eventual");
        let format = codec.timestamp.as_ref().map(|(key, value)| format!(", {key} = {value:?}")).unwrap_or_default();
        let advice = format!(
            "as with DSBulk, the last load wins, however old its file. For the newest record to win, put \
             modified = {{ field = \"FIELD\"{format} }} in place of `strategy`, and adopt the table"
        );
        options.note(Effect::Changed, "write time", advice);
    }
    if let Some(ttl) = ttl {
        table.settings.set("ttl", ttl.setting(mapping.write_time.is_none()));
    }
    needs_time
}

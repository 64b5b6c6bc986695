//! A bulk load as a module's body. Its options are whatever the loader's own command line takes.

use std::num::NonZeroUsize;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::fields::{Fields, template_of};
use crate::error::{Place, Result};
use crate::template::{Template, Vars, pattern};
use crate::yaml::Node;

/// An address of PostgreSQL that has a password before its host, or as a parameter.
static WITH_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)postgres[^/\s]*://([^/@]*:.*@|.*[?&](ssl)?password=)"));

/// A password in an address in another format: `host=db password=secret` or `ada:secret@db/shop`. SQL may look the
/// same, so this is only for the places of an address.
static WITH_BARE_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?is)(^|[\s;?&'])(ssl)?password\s*=|^(\w+://)?[^/:{]*:(/?[^/].*)?@"));

#[derive(Debug, Clone)]
pub struct Load {
    pub at: Place,
    pub tables: Vec<Template>,
    files: Vec<Template>,
    pub as_of: Option<Template>,
    pub as_of_file: Option<Template>,
    pub shards: Option<Template>,
    options: Vec<Flag>,
}

#[derive(Debug, Clone)]
struct Flag {
    name: String,
    takes_value: bool,
    text: Template,
}

impl Load {
    pub const SHARDS: &str = "a number of shards, 1 or more";
    const KEYS: [&str; 5] = ["table", "files", "as-of", "as-of-file", "shards"];

    /// The sequencer gives this option itself.
    pub const SUMMARY_FILE: &str = "summary-file";

    pub fn read(node: &Node, loader: &clap::Command) -> Result<Self> {
        let flags = loader.get_arguments().filter_map(|arg| Some((arg.get_long()?, arg.get_action().takes_values())));
        let flags = flags.filter(|(name, _)| !Self::KEYS.contains(name) && *name != Self::SUMMARY_FILE).collect_vec();
        let known = flags.iter().map(|(name, _)| *name).chain(Self::KEYS).collect_vec();
        let fields = Fields::new(node, "`load`", &known)?;
        let given = flags.iter().filter_map(|&(name, takes_value)| Some((name, takes_value, fields.node(name)?)));
        let options = given
            .map(|(name, takes_value, node)| Ok(Flag { name: name.into(), takes_value, text: Template::read(node)? }));
        let load = Self {
            at: node.at.clone(),
            tables: fields.need("table", |_| fields.list("table", Template::read))?,
            files: fields.need("files", |_| fields.list("files", Template::read))?,
            as_of: fields.get("as-of", Template::read)?,
            as_of_file: fields.get("as-of-file", Template::read)?,
            shards: fields.get("shards", |node| template_of::<NonZeroUsize>(node, Self::SHARDS))?,
            options: options.collect::<Result<_>>()?,
        };
        for (one, other) in [("as-of", "as-of-file"), ("shards", "shard")] {
            if let (Some(_), Some(node)) = (fields.node(one), fields.node(other)) {
                return Err(node.at.invalid(format_args!("a load takes `{one}` or `{other}`, not both")));
            }
        }
        load.refuse_passwords(&WITH_PASSWORD, load.templates().map(|text| &text.source))?;
        load.refuse_passwords(&WITH_BARE_PASSWORD, load.addresses().map(|text| &text.source))?;
        Ok(load)
    }

    /// A plan's text and variables are kept in its journal and shown in its reports, so they are no place for a secret.
    fn refuse_passwords<'a>(&self, spelling: &Regex, mut words: impl Iterator<Item = &'a String>) -> Result<()> {
        if words.any(|word| spelling.is_match(word)) {
            return Err(self.at.invalid("a plan's address must hold no password; put it in PGPASSWORD or ~/.pgpass"));
        }
        Ok(())
    }

    /// The places where an address may stand.
    fn addresses(&self) -> impl Iterator<Item = &Template> {
        self.files.iter().chain(self.options.iter().filter(|flag| flag.name == "primary").map(|flag| &flag.text))
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        let own = self.tables.iter().chain(&self.files).chain(&self.as_of).chain(&self.as_of_file);
        own.chain(&self.shards).chain(self.options.iter().map(|flag| &flag.text))
    }

    pub fn sets(&self, option: &str) -> bool {
        self.options.iter().any(|flag| flag.name == option)
    }

    /// The loader's arguments, which it has accepted. `shard` is the I and N of its `--shard`.
    pub fn arguments(
        &self,
        vars: &Vars,
        as_of: Option<&str>,
        shard: Option<(usize, usize)>,
        loader: &clap::Command,
    ) -> Result<Vec<String>> {
        let mut words = Vec::new();
        for table in &self.tables {
            words.extend(table.words(vars)?.iter().map(|name| format!("--table={name}")));
        }
        words.extend(as_of.map(|time| format!("--as-of={time}")));
        words.extend(shard.map(|(index, count)| format!("--shard={index}/{count}")));
        for Flag { name, takes_value, text } in &self.options {
            if !takes_value {
                words.extend(text.parse::<bool>(vars, "true or false")?.then(|| format!("--{name}")));
                continue;
            }
            let mut value = text.render(vars)?;
            if let Some((index, _)) = shard.filter(|_| name == "metrics-file") {
                let stem = value.strip_suffix(".prom").unwrap_or(&value).len();
                value.insert_str(stem, &format!("-{index}"));
            }
            if let Some((index, _)) = shard.filter(|_| name == "sstables" && !value.is_empty()) {
                value = format!("{value}/shard-{index}");
            }
            words.push(format!("--{name}={value}"));
        }
        words.push("--".into());
        for file in &self.files {
            words.extend(file.words(vars)?);
        }
        self.refuse_passwords(&WITH_PASSWORD, words.iter())?;
        for address in self.addresses() {
            self.refuse_passwords(&WITH_BARE_PASSWORD, address.words(vars)?.iter())?;
        }
        let checked = loader.clone().no_binary_name(true).try_get_matches_from(&words);
        checked.map(|_| words).map_err(|error| {
            let said = error.render().to_string();
            let said = said.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            self.at.invalid(format_args!("the loader would refuse this: {}", said.split_whitespace().join(" ")))
        })
    }
}

//! A translated job, and its text as `lastword.toml`.

use itertools::Itertools;
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{TableName, TableShape};
use serde::Serialize;

use super::cluster::Cluster;
use super::columns::Columns;
use super::notes::Effect;
use super::options::Options;

/// A section of the file.
#[derive(Clone, Default, PartialEq, Serialize)]
pub struct Section(toml::Table);

impl Section {
    pub fn set(&mut self, key: &str, value: impl Into<toml::Value>) {
        self.0.insert(key.to_owned(), value.into());
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<Section> for toml::Value {
    fn from(section: Section) -> Self {
        Self::Table(section.0)
    }
}

pub struct Job {
    pub cluster: Cluster,
    pub kafka: Option<Section>,
    pub tables: Vec<TableJob>,
    /// What runs the job, as lines for a shell.
    pub commands: Vec<String>,
}

/// What a job does to one table.
#[derive(Clone, PartialEq)]
pub struct TableJob {
    pub name: TableName,
    pub settings: Section,
    /// The name of the section that says how records are read: `batch` or `stream`.
    pub channel_name: &'static str,
    pub channel: Section,
    pub columns: Columns,
}

impl TableJob {
    /// Sets `nulls` from the option `nullToUnset`, which both tools have, once any `ttl` is set.
    pub fn translate_nulls(&mut self, options: &mut Options, name: &str) {
        let keeps = options.flag(name, true);
        if keeps && self.settings.has("ttl") {
            options.differs(name, "under a `ttl` a row expires whole, so a null clears its cell and does not leave it");
        } else if keeps {
            let text = "as in your job, a null or an empty field leaves the stored value alone. If it means that the \
                        value is gone, as in a full export, set nulls = \"clear\"";
            options.note(Effect::Changed, name, text);
        }
        self.settings.set("nulls", if keeps && !self.settings.has("ttl") { "keep" } else { "clear" });
    }

    fn into_section(mut self, shape: Option<&TableShape>, options: &mut Options) -> Section {
        let is_dated = !self.settings.has("strategy");
        let columns = self.columns.section(&self.name, shape, is_dated, options);
        if !columns.is_empty() {
            self.channel.set("columns", columns);
        }
        if let Some(shape) = shape {
            self.columns.add_deletes(shape, &mut self.channel, options);
            let unmapped = self.columns.unmapped(shape);
            if !unmapped.is_empty() {
                self.settings.set("columns", unmapped);
            }
        }
        self.settings.set(self.channel_name, self.channel);
        self.settings
    }
}

impl Job {
    /// `shapes` has those of the tables that could be read. A file that lastword would refuse is an error.
    pub fn into_file(self, shapes: &[TableShape], options: &mut Options) -> Result<String> {
        let (mut file, mut tables) = (Section::default(), Section::default());
        for table in self.tables {
            let shape = shapes.iter().find(|shape| shape.name == table.name);
            let name = table.name.to_string();
            tables.set(&name, table.into_section(shape, options));
        }
        file.set("cassandra", self.cluster.section);
        if let Some(kafka) = self.kafka {
            file.set("kafka", kafka);
        }
        file.set("tables", tables);
        let settings = toml::to_string(&file).map_err(Error::internal)?;
        Config::parse(&settings).map_err(|error| {
            Error::new(Code::Arguments, format!("the job has a value that lastword cannot take: {error}"))
        })?;
        let lenience = "a field's name matches in any letter case, and more formats of dates and numbers are read. So \
            lastword may store a record that the other tool rejected";
        options.note(Effect::Changed, "fields", lenience);
        let notes = options.notes().iter().map(|note| comment(&note.to_string())).join("\n");
        let commands = self.commands.iter().map(|command| comment(&format!("  {command}"))).join("\n");
        Ok(format!("{notes}\n#\n# Save this as lastword.toml, and run:\n{commands}\n\n{settings}"))
    }
}

fn comment(text: &str) -> String {
    format!("# {}", text.replace(char::is_control, "?"))
}

/// A line for a shell.
pub fn command<'w>(words: impl IntoIterator<Item = &'w str>) -> Result<String> {
    shlex::try_join(words).map_err(|_| Error::new(Code::Arguments, "a name or a path of the job has a NUL in it"))
}

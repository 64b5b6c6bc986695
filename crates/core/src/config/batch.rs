//! A table's `batch` section.

use chrono_tz::Tz;
use indexmap::IndexMap;
use serde::Deserialize;

use super::column::ColumnSetting;
use super::record::{Absent, DateField, DeleteWhen};
use super::text::{self, Escapes, HeaderSetting, LineEnd};
use super::values;
use crate::expression::Sql;
use crate::model::{DecimalMark, Dialect};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileFormat {
    Csv,
    Tsv,
    #[serde(alias = "json")]
    Jsonl,
    Parquet,
    Avro,
}

/// The `batch` section: how files are read.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct BatchSettings {
    /// For standard input, and for files whose name does not tell.
    pub format: Option<FileFormat>,
    pub dialect: Dialect,
    #[serde(deserialize_with = "text::delimiter")]
    pub delimiter: Option<String>,
    pub header: Option<HeaderSetting>,
    #[serde(deserialize_with = "text::null_markers")]
    pub null: Option<Vec<String>>,
    pub quotes: Option<bool>,
    pub escapes: Option<Escapes>,
    pub line_end: Option<LineEnd>,
    /// Whether CSV files end with a line break. If that is not stated, they are expected to end as earlier ones did.
    pub final_line_break: Option<bool>,
    #[serde(deserialize_with = "text::encoding")]
    pub encoding: Option<&'static encoding_rs::Encoding>,
    pub decimal_mark: Option<DecimalMark>,
    pub(super) absent: Option<Absent>,
    pub(super) modified: Option<DateField>,
    #[serde(deserialize_with = "values::timezone")]
    pub(super) timezone: Option<Tz>,
    pub(super) delete_when: Option<DeleteWhen>,
    pub(super) only: Option<Sql>,
    pub(super) columns: IndexMap<String, ColumnSetting>,
}

impl BatchSettings {
    /// Only those that say how text is written, and none that maps its fields.
    pub fn text_settings(self) -> Self {
        Self {
            absent: None,
            modified: None,
            timezone: None,
            delete_when: None,
            only: None,
            columns: IndexMap::new(),
            ..self
        }
    }

    /// Whether both take a file apart in the same way.
    pub fn reads_text_like(&self, other: &Self) -> bool {
        self.clone().text_settings() == other.clone().text_settings()
    }

    /// The format of a file whose name does not tell. A dialect is one of CSV.
    pub fn unnamed_format(&self) -> Option<FileFormat> {
        self.format.or((self.dialect != Dialect::Standard).then_some(FileFormat::Csv))
    }
}

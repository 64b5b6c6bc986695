//! The fields that a table's files have had, so that a load notices when one stops arriving.

use std::collections::BTreeSet;

use lastword_core::error::Result;
use lastword_core::model::now;
use serde::{Deserialize, Serialize};

use super::Table;
use crate::store::{StateDocument, Store};

/// The fields that earlier loads have had. They are stored under the table's generation, so a truncation resets them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KnownFields {
    /// The columns for which every file of some load had a field.
    pub columns: BTreeSet<String>,
    /// The kinds of input in which rows that are no deletes have had the field of `delete-when`.
    pub delete_marks: BTreeSet<InputKind>,
    /// Each field that an expression has read, after the kind of input and the setting.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub expression_fields: BTreeSet<(InputKind, String, String)>,
    /// The kinds of input whose CSV files have ended with a line break.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub final_line_breaks: BTreeSet<InputKind>,
}

/// Whether an input lists changes or is a complete export. The former often has a delete flag that the latter lacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum InputKind {
    Changes,
    Whole,
}

impl StateDocument for KnownFields {
    const KIND: &'static str = "fields";
    const FORMAT: u64 = 1;
}

impl KnownFields {
    pub async fn read(store: &Store, table: &Table) -> Result<Self> {
        let state = store.state(&table.name);
        let found = if state.exists().await? { state.get(&table.generation.name()).await? } else { None };
        Ok(found.unwrap_or_default())
    }

    /// Adds these to the stored ones. The table must have its contract.
    pub async fn record(mut self, store: &Store, table: &Table) -> Result<()> {
        let (state, name) = (store.state(&table.name), table.generation.name());
        let stored: Self = state.get(&name).await?.unwrap_or_default();
        self.columns.extend(stored.columns.iter().cloned());
        self.delete_marks.extend(&stored.delete_marks);
        self.expression_fields.extend(stored.expression_fields.iter().cloned());
        self.final_line_breaks.extend(&stored.final_line_breaks);
        if self == stored { Ok(()) } else { state.put(&name, &self, now()).await }
    }
}

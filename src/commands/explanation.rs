//! An explanation as the lines that `lastword get` and the status page show.

use lastword_cassandra::read::{CellExplanation, Explanation};
use lastword_core::error::{Error, Result};
use serde::Serialize;

#[derive(Serialize)]
pub struct ExplanationLines {
    pub reason: String,
    /// One for each column of the row that readers see.
    pub cells: Vec<Line>,
    /// One for each stored row, named `wins` or `loses`.
    pub stored: Vec<Line>,
}

/// A cell or a stored row, with its value as JSON.
#[derive(Serialize)]
pub struct Line {
    pub name: String,
    pub value: String,
    /// Who wrote it, in words.
    pub origin: Option<String>,
    /// A column of the key has none.
    pub story: Option<CellExplanation>,
}

impl ExplanationLines {
    pub fn of(Explanation { reason, row, cells: mut stories, stored: stored_rows, .. }: Explanation) -> Result<Self> {
        let mut lines = Self { reason, cells: Vec::new(), stored: Vec::new() };
        for (name, value) in row.into_iter().flatten() {
            let (value, story) = (value.as_ref().map_or("null", |json| json.get()), stories.swap_remove(&name));
            lines.cells.push(Line::new(name, value.into(), story));
        }
        for stored in stored_rows {
            let name = if stored.wins { "wins" } else { "loses" };
            let content = stored.row.as_ref().map(serde_json::to_string).transpose().map_err(Error::internal)?;
            lines.stored.push(Line::new(
                name.into(),
                content.unwrap_or_else(|| "a delete or an expiry".into()),
                Some(stored.story),
            ));
        }
        Ok(lines)
    }
}

impl Line {
    fn new(name: String, value: String, story: Option<CellExplanation>) -> Self {
        Self { name, value, origin: story.as_ref().and_then(CellExplanation::origin), story }
    }
}

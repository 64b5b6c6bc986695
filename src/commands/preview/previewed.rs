//! What one record would do, as `lastword preview` prints it.

use std::fmt;

use lastword_core::error::{Error, Result};
use lastword_core::model::{JsonRow, Layout, Record, Reject, Version, now, show_date};
use serde::Serialize;

#[derive(Default, Serialize)]
pub struct Previewed {
    place: String,
    /// `upsert`, `delete`, `filtered`, `skipped` or `rejected`.
    action: &'static str,
    /// The columns that it sets. A delete has only the key's.
    row: Option<JsonRow>,
    date: Option<String>,
    expires: Option<String>,
    reason: Option<String>,
}

impl Previewed {
    /// `mapped` is `None` for a record that `only` leaves out.
    pub fn new(place: String, mapped: Result<Option<Record>, Reject>, layout: &Layout) -> Result<Self> {
        let bare = Self { place, ..Self::default() };
        let record = match mapped {
            Ok(Some(record)) => record,
            Ok(None) => return Ok(Self { action: "filtered", ..bare }),
            Err(reject) => {
                return Ok(Self { action: "rejected", reason: Some(reject.reason().with_values().into()), ..bare });
            }
        };
        let mut row = layout.to_json(record.cells.iter()).map_err(Error::internal)?;
        if let Some((statics, layout)) = record.statics.as_ref().zip(layout.statics.as_ref()) {
            row.extend(layout.to_json(statics.cells.iter()).map_err(Error::internal)?);
        }
        Ok(Self {
            action: if record.removes(now()) { "delete" } else { "upsert" },
            row: Some(row),
            date: (record.version != Version::UNDATED).then(|| show_date(record.version.micros())),
            expires: record.expires.map(show_date),
            ..bare
        })
    }

    pub fn skipped(place: String) -> Self {
        Self { place, action: "skipped", ..Self::default() }
    }

    pub fn is_rejected(&self) -> bool {
        self.reason.is_some()
    }
}

impl fmt::Display for Previewed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place.replace(char::is_control, " "), self.action)?;
        if let Some(date) = &self.date {
            write!(f, ", dated {date}")?;
        }
        if let Some(expires) = &self.expires {
            write!(f, ", expires {expires}")?;
        }
        if let Some(row) = &self.row {
            write!(f, "\n  {}", serde_json::to_string(row).map_err(|_| fmt::Error)?)?;
        }
        self.reason.iter().try_for_each(|reason| write!(f, "\n  {}", reason.replace(char::is_control, " ")))
    }
}

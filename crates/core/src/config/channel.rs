//! A table's settings as they stand for its files or for its stream.

use std::fmt;

use chrono_tz::Tz;
use indexmap::IndexMap;

use super::column::{ColumnSetting, FieldSetting, fold};
use super::field_name::FieldName;
use super::record::{Absent, DateField, DeleteWhen};
use crate::expression::Sql;
use crate::model::time::lacks_century;
use crate::model::{Layout, ValueOptions};

/// The settings that a channel may override, as they stand for that channel.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChannelSettings {
    pub absent: Absent,
    pub modified: Option<DateField>,
    pub timezone: Option<Tz>,
    /// The zone in which expressions see dates. It is the table's for every writer, or their keys could differ.
    pub calendar: Option<Tz>,
    pub delete_when: Option<DeleteWhen>,
    /// A record for which this is not true is not about the table.
    pub only: Option<Sql>,
    pub columns: IndexMap<String, ColumnSetting>,
    /// The fields whose form `modified` or `ttl` gives, whether or not they date this channel's records.
    pub time_fields: Vec<DateField>,
}

/// Where a column's value comes from.
#[derive(Debug, Clone)]
pub enum ValueSource<'a> {
    Field(FieldName),
    Computed(&'a Sql),
}

impl fmt::Display for ValueSource<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Field(name) => name.fmt(f),
            Self::Computed(sql) => write!(f, "({sql})"),
        }
    }
}

impl ChannelSettings {
    /// What fills a column, and how that is written; `None` if the column is set to false.
    pub fn source_of(&self, column: &str) -> Option<(ValueSource<'_>, ValueOptions)> {
        let Some(setting) = self.columns.get(column) else {
            return Some((ValueSource::Field(column.into()), self.options(column, &FieldSetting::default())));
        };
        let own = setting.field_setting()?;
        if let Some(sql) = &own.sql {
            return Some((ValueSource::Computed(sql), own.options(self.timezone)));
        }
        let field = own.field.clone().unwrap_or_else(|| column.into());
        let options = self.options(&field, own);
        Some((ValueSource::Field(field), options))
    }

    /// The field that fills a column as it is, if one does.
    pub fn field_of(&self, column: &str) -> Option<(FieldName, ValueOptions)> {
        match self.source_of(column)? {
            (ValueSource::Field(field), options) => Some((field, options)),
            (ValueSource::Computed(_), _) => None,
        }
    }

    /// Fails if a field gives years of two digits, and nothing says in which century.
    pub fn check_centuries(&self, layout: &Layout) -> Result<(), String> {
        let dates = self.time_fields.iter().map(|date| (date.field.to_string(), date.time_format(None)));
        let columns = layout.all_columns.iter().filter_map(|column| self.source_of(&column.name));
        let columns = columns.map(|(source, own)| (source.to_string(), own.time));
        for (field, time_format) in dates.chain(columns) {
            if time_format.pivot.is_none() && time_format.format.as_deref().is_some_and(lacks_century) {
                return Err(format!(
                    "the `format` of `{field}` has a year of two digits, so 55 could be 1955 or 2055; beside it, set \
                     `pivot` to the earliest year that can be meant, as in pivot = 1930"
                ));
            }
        }
        Ok(())
    }

    /// How a field is written, by these settings and those of `modified` and `ttl`.
    pub fn options(&self, field: &str, own: &FieldSetting) -> ValueOptions {
        let mut options = own.options(self.timezone);
        // A column that stores the date or the expiry need not repeat how the field is written.
        if let Some(time) =
            self.time_fields.iter().find(|time| time.field.all().iter().any(|name| fold(name) == fold(field)))
            && (own.unit, &own.format, own.zoneless) == (None, &None, false)
        {
            options.time = time.time_format(options.time.timezone);
        }
        options
    }
}

//! A table's settings as they stand for its files or for its stream.

use chrono_tz::Tz;
use indexmap::IndexMap;

use super::column::{ColumnSetting, FieldSetting, fold};
use super::record::{Absent, DateField, DeleteWhen};
use crate::model::time::lacks_century;
use crate::model::{CqlType, Layout, ValueOptions};

/// The settings that a channel may override, as they stand for that channel.
#[derive(Debug, Clone)]
pub struct ChannelSettings {
    pub absent: Absent,
    pub modified: Option<DateField>,
    pub timezone: Option<Tz>,
    pub delete_when: Option<DeleteWhen>,
    pub columns: IndexMap<String, ColumnSetting>,
    /// The fields whose form `modified` or `ttl` gives, whether or not they date this channel's records.
    pub time_fields: Vec<DateField>,
}

impl ChannelSettings {
    /// The field that feeds a column, and how it is written; `None` if the column is set to false.
    pub fn source_of<'a>(&'a self, column: &'a str) -> Option<(&'a str, ValueOptions)> {
        let Some(setting) = self.columns.get(column) else {
            return Some((column, self.options(column, &FieldSetting::default())));
        };
        let own = setting.field_setting()?;
        let field = own.field.as_deref().unwrap_or(column);
        Some((field, self.options(field, own)))
    }

    /// Fails if a field gives years of two digits, and nothing says in which century.
    pub fn check_centuries(&self, layout: &Layout) -> Result<(), String> {
        let dates = self.time_fields.iter().map(|date| (date.field.as_str(), date.time_format(None)));
        let columns = layout.columns.iter().filter(|column| column.cql_type.has(&[CqlType::Date, CqlType::Timestamp]));
        let columns = columns.filter_map(|column| self.source_of(&column.name)).map(|(field, own)| (field, own.time));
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

    fn options(&self, field: &str, own: &FieldSetting) -> ValueOptions {
        let mut options = own.options(self.timezone);
        // A column that stores the date or the expiry need not repeat how the field is written.
        if let Some(time) = self.time_fields.iter().find(|time| fold(&time.field) == fold(field))
            && (own.unit, &own.format, own.zoneless) == (None, &None, false)
        {
            options.time = time.time_format(options.time.timezone);
        }
        options
    }
}

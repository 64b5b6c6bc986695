//! Notices that an expression reads a field which the input does not have, as it is misspelt or has been renamed.

use std::sync::atomic::Ordering::Relaxed;

use super::Mapping;
use super::computed::ExpressionField;
use crate::config::{Absent, fold};
use crate::model::Channel;

impl Mapping {
    /// Notes the fields that a file's header or schema has.
    pub(super) fn note_header(&self, has: impl Fn(usize) -> bool) {
        self.expression_fields.iter().filter(|field| !has(field.slot)).for_each(ExpressionField::note_not_in_header);
        if let Some(presence) = self.presence.as_ref().filter(|_| !self.delete_slots.iter().any(|slot| has(*slot))) {
            presence.file_without_mark.store(true, Relaxed);
        }
    }

    /// Says which field an expression seems to misspell, if no record so far, or no row of some file, has had it.
    ///
    /// Once `all_read`, that is reason enough. Before, it takes a field that has no use and nearly the same name,
    /// except for `only`: whatever that filters out by mistake leaves no trace.
    pub fn misspelt_field(&self, all_read: bool) -> Option<String> {
        let (has_strays, is_unstated) = (self.has_stray_fields(), self.stated_absent == Absent::Unstated);
        let is_misspelt = |field: &&ExpressionField| {
            let (is_unknown, in_a_file) = (field.is_unknown(), all_read && field.is_lacking_in_a_file());
            let is_renamed_in_a_file = in_a_file && field.is_seen() && has_strays && is_unstated;
            let is_evident = match field.setting.as_str() {
                _ if self.stated_absent == Absent::Null => false,
                "only" => in_a_file || (is_unknown && !field.is_optional),
                "where" => in_a_file || (is_unknown && all_read && (has_strays || !field.is_optional)),
                // An export of live rows has no such field.
                "delete-when" => is_renamed_in_a_file,
                _ => is_renamed_in_a_file || (is_unknown && all_read && is_unstated && !field.is_optional),
            };
            is_evident
                || (is_unknown
                    && (self.notices.has_near_miss(field.slot) || self.field_of_column_named_by(field).is_some()))
        };
        let field = self.expression_fields.iter().find(is_misspelt)?;
        let (setting, name) = (&field.setting, self.projection.name(field.slot));
        let lack = if field.is_seen() { "some file lacks" } else { "no record has had" };
        let advice = match (self.field_of_column_named_by(field), self.notices.suggest(name)) {
            (Some(other), _) => format!("; that is a column, and expressions read fields, so write `{other}`"),
            _ if name.starts_with('$') && self.channel == Channel::Batch => {
                "; only messages have it, so move the setting to the stream section".into()
            }
            (None, hint) => {
                let hint = if hint.is_empty() { "; check its name." } else { &hint };
                format!("{hint} If a field that is left out is null, set absent = \"null\"")
            }
        };
        Some(format!("`{setting}` reads the field `{name}`, which {lack}{advice}"))
    }

    /// Whether some record has had each field that an expression reads, so that no later one can show it misspelt.
    pub fn has_seen_every_expression_field(&self) -> bool {
        self.expression_fields.iter().all(ExpressionField::is_seen)
    }

    /// If a filter's field has the name of a column that another field fills, that field.
    fn field_of_column_named_by(&self, field: &ExpressionField) -> Option<&str> {
        let name = fold(self.projection.name(field.slot));
        let mut columns =
            self.mapped_columns(&self.layout).filter(|_| field.setting == "where" || field.setting == "only");
        columns.find(|mapped| fold(mapped.column) == name && fold(mapped.field) != name).map(|mapped| mapped.field)
    }

    /// Each expression's setting with a field of its that some record has had.
    pub fn seen_expression_fields(&self) -> impl Iterator<Item = (&str, &str)> {
        let seen = self.expression_fields.iter().filter(|field| field.is_seen());
        seen.map(|field| (field.setting.as_str(), self.projection.name(field.slot)))
    }

    /// The same for those that no record has had, and that may have been renamed or dropped.
    pub fn lost_expression_fields(&self) -> impl Iterator<Item = (&str, &str)> {
        let is_lost = |field: &&ExpressionField| {
            let is_dropped = field.is_lacking_in_a_file() && field.setting != "delete-when";
            self.tracks_presence() && field.is_unknown() && (is_dropped || self.has_stray_fields())
        };
        self.expression_fields
            .iter()
            .filter(is_lost)
            .map(|field| (field.setting.as_str(), self.projection.name(field.slot)))
    }
}

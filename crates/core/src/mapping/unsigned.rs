//! The `unsigned` setting, which lists the fields that are `BIGINT UNSIGNED` at the source.

use super::projection::{Wanted, fold};
use crate::config::ChannelSettings;
use crate::error::{Code, Error, Result, suggest};

/// The source's column that a field comes from: `id` for `$key.id`, and `place` for `place.wkb`.
pub fn source_column(field: &str) -> &str {
    let path = field.strip_prefix("$key.").unwrap_or(field);
    path.split_once('.').map_or(path, |(column, _)| column)
}

/// Whether a name in the list means this field.
pub fn names_field(listed: &str, field: &str) -> bool {
    [field, source_column(field)].into_iter().any(|name| fold(name) == fold(listed))
}

/// Fails if a listed name is no field of the mapping. Any list states that all other fields have a sign, so a misspelt
/// name would let a wrong number through.
pub(super) fn check(listed: &[String], wanted: &[Wanted], settings: &ChannelSettings) -> Result<()> {
    let fields = || wanted.iter().flat_map(|want| want.name.all()).map(String::as_str);
    let Some(unknown) = listed.iter().find(|name| !fields().any(|field| names_field(name, field))) else {
        return Ok(());
    };
    let hint = match settings.field_of(unknown) {
        Some((field, _)) if *field != **unknown => format!("; that column is mapped from `{field}`, so list that"),
        _ => suggest(unknown.rsplit('.').next().unwrap_or(unknown), fields()),
    };
    Err(Error::new(
        Code::Config,
        format!("`unsigned` lists `{unknown}`, which is no field that the stream reads{hint}"),
    ))
}

//! Proposes which field maps to which column, and the format of its values.

use itertools::Itertools;
use lastword_core::mapping::fold;
use lastword_core::model::time::lacks_century;
use lastword_core::model::value::excerpt;
use lastword_core::model::{Column, ColumnKind, CqlType, Encoding, TableShape, ValueOptions};

use super::fields::{Field, FileSample};
use super::section::{TomlSection, inline, setting, text};
use super::types::time_readings;

const ALIKE: f64 = 0.9;

/// Proposes the mapping for a table that already exists.
pub fn of_table(
    shape: &TableShape,
    sample: &FileSample,
    date: Option<&Field>,
    mark: Option<&Field>,
    section: &mut TomlSection,
) {
    let is_taken = |field: &Field| shape.columns.iter().any(|column| fold(&column.name) == fold(&field.path));
    let mut used: Vec<&Field> = date.into_iter().chain(mark).collect();
    for column in &shape.columns {
        let (name, shown) = (fold(&column.name), excerpt(&column.name));
        if column.kind == ColumnKind::Static {
            section.guess("a static column cannot be mapped.", &column.name, "false");
            continue;
        }
        if matches!(column.cql_type, CqlType::List { frozen: false, .. }) {
            let question =
                format!("the list {shown} is not frozen. Freeze it, leave it out, or use strategy = \"lwt\"");
            section.decide(&question, &[setting(&column.name, "false")]);
        }
        let fit = |field: &Field| match fold(&field.path) {
            _ if field.path == column.name => 4,
            path if path == name => 3,
            _ if is_taken(field) => 0,
            path if path.replace('.', "") == name || field.name() == name => 2,
            path => u8::from(path.ends_with(&name) || strsim::jaro_winkler(&path, &name) > ALIKE),
        };
        let best = sample.fields.iter().filter(|field| fit(field) > 0).max_set_by_key(|field| fit(field));
        used.extend(&best);
        match best[..] {
            [field] => map_column(column, field, fit(field) < 3, date, section),
            [] if !column.is_key() => section.note(&format!("No field is mapped to the column {shown}.")),
            _ => {
                let paths = best.iter().map(|field| field.path.as_str()).pad_using(1, |_| "FIELD");
                let answers = paths.map(|path| setting(&column.name, &text(path))).collect_vec();
                section.decide(&format!("which field is mapped to the column {shown}?"), &answers);
            }
        }
    }
    let is_used = |field: &Field| used.iter().any(|used| used.path.split('.').next() == field.path.split('.').next());
    let unused = sample.fields.iter().filter(|field| field.parent.is_none() && !is_used(field));
    unused.for_each(|field| section.note(&format!("The field {} is not mapped to any column.", field.shown())));
}

/// Adds the settings that map the field to the column, if any are needed. `named` says that the field must be named
/// explicitly.
pub fn map_column(column: &Column, field: &Field, named: bool, date: Option<&Field>, section: &mut TomlSection) {
    let value = |format: Option<(&str, &str)>| match format {
        None => text(&field.path),
        Some(format) => inline(named.then_some(("field", field.path.as_str())).into_iter().chain([format])),
    };
    // The date's column takes its format from `modified`.
    let is_date = date.is_some_and(|date| date.path == field.path);
    let ways = if is_date || field.fits(&column.cql_type) { Vec::new() } else { fitting_settings(column, field) };
    let values = ways.iter().map(|(name, way)| value(Some((name, way)))).collect_vec();
    if ways.iter().any(|(name, way)| *name == "format" && lacks_century(way)) {
        let with_pivot =
            |value: &String| setting(&column.name, &format!("{}, pivot = 1930 }}", value.trim_end_matches(" }")));
        let question =
            format!("{} has years of two digits; set `pivot` to the earliest that can be meant", field.shown());
        return section.decide(&question, &values.iter().map(with_pivot).collect_vec());
    }
    match &values[..] {
        [] if named => {
            section.guess(&format!("{} is mapped to this column.", field.shown()), &column.name, &value(None))
        }
        [] => {}
        [value] => {
            section.guess(&format!("the values of {} are written in this format.", field.shown()), &column.name, value)
        }
        _ => {
            let answers = values.iter().map(|value| setting(&column.name, value)).collect_vec();
            section.decide(&format!("{} can be read in more than one way; take one", field.shown()), &answers);
        }
    }
}

/// Returns each setting under which all of the field's values fit the column.
fn fitting_settings(column: &Column, field: &Field) -> Vec<(&'static str, String)> {
    let options = ValueOptions::default;
    let mut tried = Vec::new();
    match column.cql_type {
        CqlType::Timestamp | CqlType::Date => tried.extend(
            time_readings(field).into_iter().map(|way| (way.setting, ValueOptions { time: way.format, ..options() })),
        ),
        CqlType::Blob => {
            tried.extend([(Encoding::Hex, "hex"), (Encoding::Base64, "base64")].map(|(encoding, name)| {
                (Some(("encoding", name.to_owned())), ValueOptions { encoding: Some(encoding), ..options() })
            }))
        }
        _ => {}
    }
    tried
        .into_iter()
        .filter(|(_, options)| field.fits_with(&column.cql_type, options))
        .filter_map(|(way, _)| way)
        .collect()
}

//! The program that wrote a CSV sample, and its way to write a null, as far as the sample shows them.

use lastword_core::config::BatchSettings;
use lastword_core::model::Dialect;
use lastword_formats::check_escapes;

use super::grid::CsvRow;
use super::section::{TomlSection, text};

/// A guess at how files are written. Each part is `None` where what the user has declared stands.
#[derive(Debug, Clone, Copy, Default)]
pub struct Convention {
    pub dialect: Option<Dialect>,
    pub quotes: Option<bool>,
    pub null: Option<&'static str>,
}

impl Convention {
    pub fn of(dialect: Dialect) -> Self {
        Self { dialect: Some(dialect), ..Self::default() }
    }

    /// The conventions that differ in how they escape a quote, the plainest first.
    pub fn quotings(declared: &BatchSettings) -> Vec<Self> {
        let mut quotings = vec![Self::default()];
        if declared.dialect == Dialect::Standard && declared.escapes.is_none() {
            quotings.push(Self::of(Dialect::Dsbulk));
        }
        quotings
    }

    /// The conventions in which a quote is an ordinary character.
    pub fn unquoted(declared: &BatchSettings, delimiter: &str) -> Vec<Self> {
        let mut unquoted = Vec::new();
        if declared.dialect == Dialect::Standard && declared.quotes.is_none() {
            unquoted.push(Self { quotes: Some(false), ..Self::default() });
            unquoted.extend((delimiter == "\t").then(|| Self::of(Dialect::Mysql)));
        }
        unquoted
    }

    /// The conventions that some rows show signs of, the likeliest first.
    pub fn suggested_by(rows: &[CsvRow], delimiter: &str, file: &str) -> Vec<Self> {
        let seen = |test: &dyn Fn(&str) -> bool| rows.iter().flatten().flatten().any(|cell| test(cell));
        let name = file.rsplit('/').next().unwrap_or(file);
        let is_escaped = delimiter == "\t" && seen(&|cell| cell == "\\N" || check_escapes(cell.as_bytes()).is_err());
        let is_postgres =
            seen(&|cell| is_from_postgres(cell.strip_prefix('\\').filter(|_| is_escaped).unwrap_or(cell)));
        let signs = [
            (delimiter == "\u{1}", Dialect::Hive),
            (seen(&|cell| cell == "\0"), Dialect::Sqlserver),
            (is_escaped && is_postgres, Dialect::PostgresText),
            (is_escaped && seen(&|cell| cell == "\\N"), Dialect::Mysql),
            (delimiter == "|" && name.contains("_part_"), Dialect::Redshift),
            (name.starts_with("part-") && name.contains("c000"), Dialect::Spark),
            (seen(&is_from_cqlsh), Dialect::Cqlsh),
            (is_postgres, Dialect::Postgres),
        ];
        signs.into_iter().filter(|(is_seen, _)| *is_seen).map(|(_, dialect)| Self::of(dialect)).collect()
    }

    /// Variants of this convention, one for each null string that occurs in the rows.
    pub fn with_markers(self, rows: &[CsvRow]) -> impl Iterator<Item = Self> {
        let is_seen = |marker: &&str| rows.iter().flatten().flatten().any(|cell| cell == marker);
        ["\\N", "NULL", "null"].into_iter().filter(is_seen).map(move |marker| Self { null: Some(marker), ..self })
    }

    pub fn applied_to(self, declared: &BatchSettings) -> BatchSettings {
        let mut settings = declared.clone();
        settings.dialect = self.dialect.unwrap_or(declared.dialect);
        settings.quotes = self.quotes.or(declared.quotes);
        settings.null = self.null.map(|marker| vec![marker.to_owned()]).or(settings.null);
        settings
    }

    pub fn propose(self, section: &mut TomlSection) {
        if let Some(dialect) = self.dialect {
            let name = serde_json::json!(dialect).to_string();
            section.guess("quotes, nulls or values are written as this program writes them.", "dialect", &name);
        }
        if self.quotes == Some(false) {
            section.guess("quotes are part of the values, and do not enclose them.", "quotes", "false");
        }
        if let Some(marker) = self.null {
            section.guess("this means null, and an empty field empty text.", "null", &format!("[{}]", text(marker)));
        }
    }
}

/// What follows the seconds of a time such as `2024-03-01 10:00:00`.
fn after_seconds(cell: &str) -> Option<&str> {
    chrono::NaiveDateTime::parse_and_remainder(cell, "%Y-%m-%d %H:%M:%S").ok().map(|(_, rest)| rest)
}

fn is_from_cqlsh(cell: &str) -> bool {
    after_seconds(cell).is_some_and(|rest| rest.starts_with('.') && rest.ends_with("+0000"))
}

/// An offset of whole hours, bytes after `\x`, or an array in braces.
fn is_from_postgres(cell: &str) -> bool {
    let offset = after_seconds(cell).and_then(|rest| rest.split_once(['+', '-']));
    let array = cell.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    offset.is_some_and(|(_, hours)| hours.len() == 2)
        || cell.strip_prefix("\\x").is_some_and(|digits| hex::decode(digits).is_ok())
        || array.is_some_and(|inner| inner.contains(',') && !inner.contains([':', '\'']))
}

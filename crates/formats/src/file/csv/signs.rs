//! Signs that a file follows another convention than its settings say. After one sign none of its rows can be trusted,
//! so the file is refused. Once the setting that the refusal names is set, either way, that sign is not looked for.

use memchr::memchr;

use super::fields::{Splitter, unescaped};
use super::{Grammar, Header};
use crate::file::text::rows::{is_blank, measure};
use lastword_core::config::{BatchSettings, Escapes};
use lastword_core::model::Dialect;

pub const SWALLOWED_RECORDS: &str = "a value in quotes takes in the next lines, which look like whole records; \
    if quotes are only text in this file, set `quotes = false`, and if that is one value, set `quotes = true`";

pub const ESCAPED_BREAK: &str = "a backslash stands before a delimiter or a line break, as if to escape it; \
    name the program that wrote the file in `dialect`, or set `escapes = \"backslash\"`. \
    If backslashes are only text, set `escapes = \"none\"`";

pub const DOUBLED_BACKSLASH: &str = "has two backslashes in quotes, which is how Spark and DSBulk write one; \
    set `dialect` to \"spark\" or \"dsbulk\". If backslashes are only text, set `escapes = \"none\"`";

/// How many rows at the top of a file show how it ends its lines and whether it quotes its text.
const TOP_ROWS: usize = 100;

/// The signs that are looked for, because no setting rules them out.
#[derive(Debug, Clone, Copy)]
pub struct ConventionChecks {
    /// That a null is written as `\N`, as a word, or as nothing with a NUL byte for empty text.
    slashed_nulls: bool,
    worded_nulls: bool,
    nul_bytes: bool,
    /// The setting under which only the dialect's own null string is null.
    usual_null: &'static str,
    escapes: bool,
    /// That the file has no quoting, though it is read with it.
    pub bare_quotes: bool,
    /// The opposite.
    enclosing_quotes: bool,
    crlf: bool,
}

impl ConventionChecks {
    pub fn new(settings: &BatchSettings) -> Self {
        let is_standard = settings.dialect == Dialect::Standard;
        // These programs can be told to escape, and to quote.
        let may_escape = matches!(settings.dialect, Dialect::Redshift | Dialect::Hive);
        let may_quote = matches!(settings.dialect, Dialect::Redshift | Dialect::Hive | Dialect::Mysql);
        let may_mark =
            |dialects: &[Dialect]| settings.null.is_none() && (is_standard || dialects.contains(&settings.dialect));
        Self {
            slashed_nulls: may_mark(&[Dialect::Spark, Dialect::Sqlserver, Dialect::Redshift]),
            worded_nulls: may_mark(&[Dialect::Mysql, Dialect::Sqlserver, Dialect::Redshift]),
            nul_bytes: may_mark(&[]),
            usual_null: if settings.dialect == Dialect::Mysql { "null = ['\\N']" } else { "null = [\"\"]" },
            escapes: (is_standard || may_escape) && settings.escapes.is_none(),
            bare_quotes: is_standard && settings.quotes.is_none(),
            enclosing_quotes: may_quote && settings.quotes.is_none(),
            crlf: settings.dialect == Dialect::Mysql && settings.line_end.is_none(),
        }
    }

    /// Whether the fields of a row are to be searched for escapes. Between commas a backslash is mostly a path's or
    /// JSON's, unless nulls have one too.
    pub fn may_have_escapes(self, row: &[u8], grammar: &Grammar) -> bool {
        self.escapes
            && (grammar.dialect != Dialect::Standard || grammar.delimiter == "\t" || grammar.is_null(b"\\N"))
            && memchr(b'\\', row).is_some()
    }

    /// Whether a file is named as Spark and DSBulk name theirs, which double a backslash in quotes.
    pub fn may_escape_in_quotes(self, file: &str, grammar: &Grammar) -> bool {
        let name = file.rsplit('/').next().unwrap_or(file);
        let is_from_spark = name.starts_with("part-") && name.contains("c000");
        self.escapes && grammar.dialect == Dialect::Standard && (is_from_spark || name.starts_with("output-0"))
    }

    /// Judges a field that has no quotes. In a column that is not of text, `null` is JSON's.
    pub fn check_null(self, text: &str, feeds_text: bool) -> Result<(), String> {
        let advice = match text {
            "\\N" if self.slashed_nulls => {
                "set `dialect` to \"postgres-text\", \"mysql\" or \"hive\" if one of those wrote the file, or set `null = ['\\N']`"
            }
            "NULL" if self.worded_nulls => "if it means null, set `null = [\"NULL\"]`",
            "null" if self.worded_nulls && feeds_text => "if it means null, set `null = [\"null\"]`",
            "\0" if self.nul_bytes => {
                return Err("is one NUL byte, which is how bcp writes empty text; set `dialect = \"sqlserver\"`, \
                            or `null = [\"\"]` to keep the byte"
                    .into());
            }
            _ => return Ok(()),
        };
        Err(format!("is {text} with no quotes; {advice}. If it is text, set `{}`", self.usual_null))
    }

    /// Judges the rows at the start of `rows`, which are all the file's if `last`.
    pub fn check_top(self, rows: &[u8], last: bool, header: &Header) -> Result<(), &'static str> {
        if !self.crlf && !self.enclosing_quotes {
            return Ok(());
        }
        let rows = top_rows(rows, last, &header.grammar);
        // The last row may lack its line break.
        let ended = &rows[..rows.len().saturating_sub(1).max(1).min(rows.len())];
        if self.crlf && !ended.is_empty() && ended.iter().all(|row| row.ends_with(b"\r")) {
            return Err("its rows end in CRLF, and MySQL ends them in LF unless it is told otherwise; \
                        set `line-end = \"crlf\"`, or `line-end = \"lf\"` if the CR belongs to the last value");
        }
        if self.crlf && header.raw.strip_suffix(b"\r").unwrap_or(&header.raw).contains(&b'\r') {
            return Err(
                "its rows end in CR alone, and MySQL ends them in LF; export it again, or convert its line ends",
            );
        }
        if self.enclosing_quotes && quotes_all_text(&rows, &header.grammar) {
            return Err("all its text is in quotes, which this dialect takes for part of the value; \
                        set `quotes = true`, or `quotes = false` if they are");
        }
        Ok(())
    }
}

/// Whether a field is one of the texts that some program writes for a null, or for empty text.
#[inline]
pub fn may_be_null_marker(text: &str) -> bool {
    matches!(text, "\\N" | "NULL" | "null" | "\0")
}

fn top_rows<'a>(mut bytes: &'a [u8], last: bool, grammar: &Grammar) -> Vec<&'a [u8]> {
    let mut rows = Vec::new();
    while !bytes.is_empty()
        && rows.len() < TOP_ROWS
        && let Ok(extent) = measure(bytes, Some(grammar), last)
    {
        rows.extend(Some(&bytes[..extent.length]).filter(|row| !is_blank(row, Some(grammar))));
        bytes = &bytes[extent.next..];
    }
    rows
}

/// Whether some field is in quotes, and every other is a number, or a piece of a quoted one.
fn quotes_all_text(rows: &[&[u8]], grammar: &Grammar) -> bool {
    let mut splitter = Splitter::new(grammar.with_quotes(true));
    let mut any_quoted = false;
    for row in rows {
        let Ok(fields) = splitter.split(row, usize::MAX) else { return false };
        for field in (0..fields.count).filter_map(|position| fields.get(position)) {
            any_quoted |= field.quoted;
            if !field.quoted && !field.text.is_some_and(|text| text.is_empty() || text.parse::<f64>().is_ok()) {
                return false;
            }
        }
    }
    any_quoted
}

/// Fails if a field has backslashes, and each could be an escape of one of the programs that write them.
pub fn check_escapes(written: &[u8]) -> Result<(), String> {
    let mut rest = written;
    let mut has_usual_escape = false;
    while let Some(at) = memchr(b'\\', rest) {
        match rest.get(at + 1) {
            Some(b'\\' | b'n' | b'r' | b't') => has_usual_escape = true,
            Some(next) if unescaped(*next).is_none() => return Ok(()),
            _ => {}
        }
        rest = rest.get(at + 2..).unwrap_or_default();
    }
    if !has_usual_escape {
        return Ok(());
    }
    Err("has what looks like an escape, such as \\n or \\\\; name the program that wrote the file in `dialect`, \
         or set `escapes = \"backslash\"`. If backslashes are only text, set `escapes = \"none\"`"
        .into())
}

/// Whether a row that has the wrong number of fields may be one whose delimiter or line break is escaped.
pub fn has_escaped_break(row: &[u8], grammar: &Grammar) -> bool {
    let escaping = grammar.with_escapes(Escapes::Backslash);
    let delimiters = memchr::memmem::find_iter(row, grammar.delimiter.as_bytes());
    delimiters.chain([row.len()]).any(|at| escaping.is_escaped(&row[..at], false))
}

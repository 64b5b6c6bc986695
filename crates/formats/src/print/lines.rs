//! Rows as lines of JSON or of CSV, each value [as `get` prints it](value::to_json).

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::field::{Field, in_column};
use crate::json_text;
use lastword_core::model::{Cells, CqlType, Datum, value};

/// A spreadsheet runs a cell that starts with one of these, quoted or not.
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

pub struct Lines {
    fields: Arc<[Field]>,
    /// `None` for JSON.
    delimiter: Option<char>,
    defuses: bool,
    formulas: AtomicU64,
}

impl Lines {
    pub fn json(fields: Arc<[Field]>) -> Self {
        Self { fields, delimiter: None, defuses: false, formulas: AtomicU64::new(0) }
    }

    pub fn delimited(fields: Arc<[Field]>, delimiter: char, defuses: bool) -> Self {
        Self { delimiter: Some(delimiter), defuses, ..Self::json(fields) }
    }

    /// Those that were left as they are.
    pub fn formulas(&self) -> u64 {
        self.formulas.load(Relaxed)
    }

    pub fn header(&self) -> String {
        let (Some(delimiter), mut out) = (self.delimiter, String::new()) else { return String::new() };
        for (index, (name, _)) in self.fields.iter().enumerate() {
            out.extend((index > 0).then_some(delimiter));
            field(&self.tamed(name), &mut out);
        }
        out + "\n"
    }

    pub fn print(&self, rows: &[Cells]) -> Result<String, String> {
        let mut out = String::with_capacity(rows.iter().map(|row| 2 * row.as_bytes().len()).sum());
        let header = self.header();
        for row in rows {
            let start = out.len();
            for (index, ((name, ty), cell)) in self.fields.iter().zip(row.iter()).enumerate() {
                let printed = match self.delimiter {
                    Some(delimiter) => {
                        out.extend((index > 0).then_some(delimiter));
                        cell.value().map_or(Ok(()), |bytes| self.in_csv(bytes, ty, &mut out))
                    }
                    None => {
                        out.push(if index == 0 { '{' } else { ',' });
                        json_text::name(name, &mut out);
                        let json = cell.value().map(|bytes| value::to_json(bytes, ty)).transpose();
                        json.map(|json| out.push_str(json.as_ref().map_or("null", |json| json.get())))
                    }
                };
                printed.map_err(|cause| in_column(name, cause))?;
            }
            out.push_str(if self.delimiter.is_some() { "\n" } else { "}\n" });
            // A load would take it for the header of a second file.
            if out[start..] == header && !header.starts_with('"') {
                out.insert(start + header.find([self.delimiter.unwrap_or('\n'), '\n']).unwrap_or(0), '"');
                out.insert(start, '"');
            }
        }
        Ok(out)
    }

    fn in_csv(&self, bytes: &[u8], ty: &CqlType, out: &mut String) -> Result<(), String> {
        if let (CqlType::Text | CqlType::Ascii, Ok(text)) = (ty, str::from_utf8(bytes)) {
            field(&self.tamed(text), out);
        } else {
            let json = value::to_json(bytes, ty)?;
            field(Datum::from_json(&json).map_err(|error| error.to_string())?.as_text().unwrap_or_default(), out);
        }
        Ok(())
    }

    fn tamed<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if text.starts_with(FORMULA_STARTS) {
            if self.defuses {
                return format!("'{text}").into();
            }
            self.formulas.fetch_add(1, Relaxed);
        }
        text.into()
    }
}

/// Quotes empty text, which is otherwise a null, and all that any reader could take for a null, an escape or a
/// delimiter, or drop as a blank.
fn field(text: &str, out: &mut String) {
    let is_special = |byte| matches!(byte, b'"' | b',' | b';' | b'|' | b'\t' | b'\r' | b'\n' | b'\\' | 0);
    if matches!(text, "" | "NULL" | "null") || text.trim().len() < text.len() || text.bytes().any(is_special) {
        out.extend(["\"", &text.replace('"', "\"\""), "\""]);
    } else {
        out.push_str(text);
    }
}

//! The rows under one header, to records.

use std::borrow::Cow;

use super::fields::{Field, Splitter};
use super::{Header, signs};
use crate::file::options::FileOptions;
use crate::limits::utf8;
use lastword_core::mapping::MappedRow;
use lastword_core::mapping::projection::Slots;
use lastword_core::model::{Cause, CqlType, Datum, Dialect, Notation, NumberMarks, Reject, value};

/// Why a row cannot be taken apart.
#[derive(Debug)]
pub enum Misread {
    Row(Reject),
    /// It shows that the whole file may follow another convention.
    File(String),
}

impl From<Reject> for Misread {
    fn from(reject: Reject) -> Self {
        Self::Row(reject)
    }
}

/// What a slot is mapped to, as far as that decides how its field is read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Target {
    Text,
    /// A number whose decimal mark is not stated.
    Fraction,
    /// A blob, in a file that has its bytes as they are.
    RawBlob,
    /// A UUID, in such a file.
    RawUuid,
    /// Anything, from a field that has the type of a date or a time.
    IsoTime,
    Other,
}

/// Reads the rows under one header, reusing its buffers from one to the next.
pub struct RowReader<'a> {
    columns: Columns<'a>,
    splitter: Splitter,
}

/// How the fields of a row get into their slots.
struct Columns<'a> {
    options: &'a FileOptions,
    header: &'a Header,
    notation: Notation,
    /// One for each slot.
    targets: Vec<Target>,
    may_escape_in_quotes: bool,
}

impl<'a> RowReader<'a> {
    pub fn new(options: &'a FileOptions, header: &'a Header) -> Self {
        let notation = options.csv.notation(&header.grammar.delimiter);
        let has_raw_bytes = notation.dialect == Dialect::Mysql && options.encoding.is_none();
        let target = |slot: usize| match options.mappings.only_column(slot) {
            _ if header.time_slots.contains(&slot) => Target::IsoTime,
            Some((CqlType::Text | CqlType::Ascii, _)) => Target::Text,
            Some((CqlType::Decimal | CqlType::Float | CqlType::Double, _))
                if matches!(notation.marks, NumberMarks::Evident | NumberMarks::Ambiguous) =>
            {
                Target::Fraction
            }
            Some((CqlType::Blob, options)) if has_raw_bytes && options.encoding.is_none() => Target::RawBlob,
            Some((CqlType::Uuid | CqlType::TimeUuid, _)) if has_raw_bytes => Target::RawUuid,
            _ => Target::Other,
        };
        Self {
            columns: Columns {
                options,
                header,
                notation,
                targets: (0..header.positions.len()).map(target).collect(),
                may_escape_in_quotes: false,
            },
            splitter: Splitter::new(header.grammar.clone()).padded(header.padded),
        }
    }

    /// A file's name can be a sign of its convention too.
    pub fn in_file(mut self, name: &str) -> Self {
        let Columns { options, header, .. } = self.columns;
        self.columns.may_escape_in_quotes = options.csv.checks.may_escape_in_quotes(name, &header.grammar);
        self
    }

    pub fn read(&mut self, row: &[u8], now: i64) -> Result<MappedRow, Misread> {
        let Columns { options, header, .. } = self.columns;
        let (checks, syntax) = (options.csv.checks, |message: String| Reject::new(Cause::Syntax, message));
        if row == header.raw {
            return Err(syntax("the header is repeated here; load the files without joining them".into()).into());
        }
        let may_have_escapes = checks.may_have_escapes(row, &header.grammar);
        let fields = match self.splitter.split(row, header.width) {
            Ok(fields) => fields,
            Err(fault) => return Err(self.columns.blame(row, syntax(fault), now)),
        };
        if !fields.is_text() && header.grammar.dialect != Dialect::Mysql {
            utf8(row)?;
        }
        if fields.count != header.width {
            return Err(self.columns.blame(row, syntax(wrong_width(header, fields.count)), now));
        }
        let mut slots = options.mappings.projection().empty_slots();
        for (slot, position) in header.positions.iter().enumerate() {
            let Some(position) = position else { continue };
            let Some(field) = fields.get(*position) else {
                slots[slot] = Some(Datum::Null);
                continue;
            };
            // Most fields can show no sign, and are their text.
            if let (Target::Text | Target::Other, Some(text)) = (self.columns.targets[slot], field.text)
                && !(may_have_escapes || self.columns.may_escape_in_quotes || signs::may_be_null_marker(text))
            {
                slots[slot] = Some(Datum::Field(text, self.columns.notation));
                continue;
            }
            self.columns.check(slot, &field, may_have_escapes)?;
            slots[slot] = Some(self.columns.datum(slot, &field)?);
        }
        header.folders.fill(&mut slots);
        if checks.bare_quotes && fields.has_quotes() && self.columns.swallows_records(row, now) {
            return Err(Misread::File(signs::SWALLOWED_RECORDS.into()));
        }
        Ok(options.mappings.records(&slots, now))
    }
}

impl Columns<'_> {
    /// Looks for signs of another convention in one field.
    #[inline(never)]
    fn check(&self, slot: usize, field: &Field<'_>, may_have_escapes: bool) -> Result<(), Misread> {
        let text = field.text.unwrap_or_default();
        let checked = || {
            if !field.quoted && !self.header.has_slashed_nulls {
                self.options.csv.checks.check_null(text, self.targets[slot] == Target::Text)?;
            }
            if !field.quoted && may_have_escapes {
                signs::check_escapes(field.bytes)?;
            }
            if field.quoted && self.may_escape_in_quotes && text.contains("\\\\") {
                return Err(signs::DOUBLED_BACKSLASH.into());
            }
            if self.targets[slot] == Target::Fraction {
                self.header.marks[slot].check(text, self.notation.marks)?;
            }
            Ok(())
        };
        let name = || value::excerpt(self.options.mappings.projection().name(slot));
        checked().map_err(|sign: String| Misread::File(format!("the field {} {sign}", name())))
    }

    #[inline(never)]
    fn datum<'a>(&self, slot: usize, field: &Field<'a>) -> Result<Datum<'a>, Reject> {
        match (self.targets[slot], field.text) {
            (Target::RawBlob, _) => Ok(Datum::Wire(field.bytes)),
            (Target::RawUuid, _) if field.bytes.len() == 16 => Ok(Datum::Text(Cow::Owned(hex::encode(field.bytes)))),
            (Target::IsoTime, Some(text)) => {
                Ok(Datum::Field(text, Notation { dialect: Dialect::IsoTime, ..self.notation }))
            }
            (_, Some(text)) => Ok(Datum::Field(text, self.notation)),
            (_, None) => Err(Reject::in_field(
                Cause::Syntax,
                self.options.mappings.projection().name(slot),
                "it is not UTF-8; export it with CHARACTER SET utf8mb4, or load bytes into a blob column",
            )),
        }
    }

    /// A row that cannot be split is rejected, unless it is a sign about the whole file.
    #[cold]
    fn blame(&self, row: &[u8], reject: Reject, now: i64) -> Misread {
        let (checks, grammar) = (self.options.csv.checks, &self.header.grammar);
        if checks.bare_quotes && self.swallows_records(row, now) {
            Misread::File(signs::SWALLOWED_RECORDS.into())
        } else if checks.may_have_escapes(row, grammar) && signs::has_escaped_break(row, grammar) {
            Misread::File(signs::ESCAPED_BREAK.into())
        } else {
            reject.into()
        }
    }

    /// Whether the lines that a row's quotes take in would be records if quotes were only text.
    fn swallows_records(&self, row: &[u8], now: i64) -> bool {
        if self.header.width == 1 || memchr::memchr2(b'\n', b'\r', row).is_none() {
            return false;
        }
        let mut splitter = Splitter::new(self.header.grammar.with_quotes(false)).padded(self.header.padded);
        let mut is_record = |line: &[u8]| {
            let fields = splitter.split(line, self.header.width);
            fields.ok().filter(|fields| fields.count == self.header.width).is_some_and(|fields| {
                let datum = |position| Some(Datum::Field(fields.get(position)?.text?, self.notation));
                let mut slots: Slots<'_> = self.header.positions.iter().map(|at| at.and_then(datum)).collect();
                self.header.folders.fill(&mut slots);
                self.options.mappings.has_key_and_date(&slots, now)
            })
        };
        let lines: Vec<_> = row.split(|byte| matches!(byte, b'\n' | b'\r')).filter(|line| !line.is_empty()).collect();
        match lines[..] {
            [first, ref between @ .., last] => {
                between.iter().any(|line| is_record(line)) || (is_record(first) && is_record(last))
            }
            _ => false,
        }
    }
}

fn wrong_width(header: &Header, count: usize) -> String {
    let delimiter = header.grammar.delimiter.escape_debug();
    let advice = if !header.grammar.quotes {
        format!(
            "check `delimiter` and `header`, and export values that hold '{delimiter}' or a line break with quotes or escapes"
        )
    } else if !header.in_file {
        "check `delimiter`, and list the file's fields in `header`".into()
    } else if count > header.width {
        format!("put a value that holds '{delimiter}' in double quotes")
    } else {
        "write every field, even an empty one, and put a value that holds a line break in double quotes".into()
    };
    let expected = if header.in_file { "the header has" } else { "each row should have" };
    format!("{expected} {} fields and this row has {count}; {advice}", header.width)
}

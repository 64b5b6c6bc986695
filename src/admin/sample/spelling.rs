//! How a sample is written: the `batch` section's delimiter, dialect, header and decimal mark.

use itertools::Itertools;

use super::fields::{Field, Sample};
use super::grid::Grid;
use super::section::{Section, setting, text};
use crate::config::{BatchSettings, HeaderSetting, TableSettings};
use crate::error::{Error, Result};
use crate::format::{Inputs, Survey};
use crate::model::{CqlType, DecimalMark, Dialect, Marks, Notation, TableName, TableShape};

const DELIMITERS: [&str; 4] = [",", ";", "\t", "|"];

/// The files, and what the user has already said about them.
pub struct Source<'a> {
    pub table: &'a TableName,
    pub shape: Option<&'a TableShape>,
    pub inputs: &'a Inputs,
    pub declared: &'a BatchSettings,
}

/// One way to split a CSV file, and what comes of it.
struct Split {
    delimiter: String,
    notation: Notation,
    grid: Grid,
}

impl Source<'_> {
    /// Reads the sample, and adds to `section` what had to be guessed for that.
    pub fn read(&self, section: &mut Section) -> Result<Sample> {
        let as_declared = self.survey(self.declared.delimiter.as_deref(), self.declared.dialect);
        match as_declared {
            Ok(Survey { rows, notation: None }) => Ok(Sample::of_json(&rows)),
            // Under another delimiter or dialect, a quote that is left open may close.
            Ok(_) | Err(Error::Refused(_)) => match self.best_split() {
                Some(split) => Ok(self.csv(split, section)),
                None => as_declared.map(|_| Sample::default()),
            },
            Err(error) => Err(error),
        }
    }

    fn survey(&self, delimiter: Option<&str>, dialect: Dialect) -> Result<Survey> {
        let mut settings = TableSettings::default();
        (settings.batch.encoding, settings.batch.decimal_mark) = (self.declared.encoding, self.declared.decimal_mark);
        (settings.batch.delimiter, settings.batch.dialect) = (delimiter.map(str::to_owned), dialect);
        Survey::of(self.inputs, self.table, settings)
    }

    fn split(&self, delimiter: &str, dialect: Dialect) -> Option<Split> {
        let Survey { rows, notation } = self.survey(Some(delimiter), dialect).ok()?;
        Some(Split { delimiter: delimiter.to_owned(), notation: notation?, grid: Grid::of(rows) })
    }

    /// Of splits that are equally good, the plainest.
    fn best_split(&self) -> Option<Split> {
        let delimiters = self.declared.delimiter.as_deref().map_or(DELIMITERS.into(), |set| vec![set]);
        let dialects = match self.declared.dialect {
            Dialect::Standard => vec![Dialect::Standard, Dialect::Dsbulk],
            set => vec![set],
        };
        let splits = itertools::iproduct!(dialects, delimiters);
        let splits = splits.filter_map(|(dialect, delimiter)| self.split(delimiter, dialect));
        let best = splits.min_by_key(|split| split.grid.misfit())?;
        let seen = |test: fn(&str) -> bool| best.grid.rows.iter().flatten().flatten().any(|cell| test(cell));
        let signed = [(Dialect::Cqlsh, seen(is_from_cqlsh)), (Dialect::Postgres, seen(is_from_postgres))];
        let signed = signed.into_iter().filter(|(_, seen)| *seen && self.declared.dialect == Dialect::Standard);
        let mut signed = signed.filter_map(|(dialect, _)| self.split(&best.delimiter, dialect));
        let signed = signed.find(|split| split.grid.misfit() <= best.grid.misfit());
        Some(signed.unwrap_or(best))
    }

    fn csv(&self, Split { delimiter, mut notation, mut grid }: Split, section: &mut Section) -> Sample {
        if notation.dialect != self.declared.dialect {
            let name = format!("{:?}", notation.dialect).to_lowercase();
            section.guess("quotes or values are spelled as this program does it.", "dialect", &text(&name));
        }
        let names = match &self.declared.header {
            Some(HeaderSetting::Names(names)) => Some(names.clone()),
            Some(HeaderSetting::Absent) => None,
            Some(HeaderSetting::Present) | None => grid.take_header(),
        };
        if self.declared.delimiter.is_none() {
            if grid.width == 1 {
                section.note("Each row is read as one field. If it has several, set `delimiter` and run this again.");
            } else if delimiter != "," || names.is_none() {
                section.guess("this parts the fields.", "delimiter", &text(&delimiter));
            }
        }
        if names.is_some() && self.declared.header.is_none() && notation.dialect == Dialect::Cqlsh {
            section.guess("the first row names the fields.", "header", "true");
        }
        let names = names.unwrap_or_else(|| self.name_fields(grid.width, section));
        if matches!(notation.marks, Marks::Evident | Marks::Doubtful)
            && let Some(mark) = decimal_mark(&Sample::of_csv(&names, &grid.rows, notation), notation, section)
        {
            notation.marks = Marks::Stated(mark);
        }
        Sample::of_csv(&names, &grid.rows, notation)
    }

    fn name_fields(&self, width: usize, section: &mut Section) -> Vec<String> {
        let (names, why): (Vec<String>, _) = match self.shape.filter(|shape| shape.columns.len() == width) {
            Some(shape) => (shape.columns.iter().map(|column| column.name.clone()).collect(), "the table's order"),
            None => {
                section.decide("the file has no header; name its fields in `header`, and run this again", &[]);
                ((1..=width).map(|number| format!("field_{number}")).collect(), "some order")
            }
        };
        let list = format!("[{}]", names.iter().map(|name| text(name)).join(", "));
        section.guess(&format!("the first row is data, and the fields are in {why}."), "header", &list);
        names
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

/// The mark that some numbers need, if the sample shows which it is.
fn decimal_mark(sample: &Sample, notation: Notation, section: &mut Section) -> Option<DecimalMark> {
    let reads = |field: &Field, marks| field.spelled(Notation { marks, ..notation }).fits(&CqlType::Decimal);
    let marked = sample.fields.iter().filter(|field| field.texts().any(|text| text.contains(['.', ','])));
    let marked = marked.filter(|field| !field.fits(&CqlType::Inet));
    let numbers = marked
        .map(|field| (field, [DecimalMark::Point, DecimalMark::Comma].map(|mark| reads(field, Marks::Stated(mark)))));
    let numbers = numbers.filter(|(_, marks)| marks.contains(&true)).collect_vec();
    let (needy, _) = numbers.iter().find(|(field, _)| !reads(field, Marks::Plain) || !reads(field, notation.marks))?;
    let (mark, sign) = match [0, 1].map(|mark| numbers.iter().all(|(_, marks)| marks[mark])) {
        [true, false] => (DecimalMark::Point, "."),
        [false, true] => (DecimalMark::Comma, ","),
        _ => {
            let question = format!("if {} holds numbers, say what starts a fraction and run this again", needy.shown());
            section.decide(&question, &[".", ","].map(|sign| setting("decimal-mark", &text(sign))));
            return None;
        }
    };
    section.guess(&format!("this starts the fractions in {}.", needy.shown()), "decimal-mark", &text(sign));
    Some(mark)
}

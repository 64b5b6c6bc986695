//! How a sample is written: the `batch` section's delimiter, dialect, header and decimal mark.

use itertools::Itertools;
use lastword_batch::input::{Inputs, RawSample};
use lastword_core::config::{BatchSettings, HeaderSetting, TableSettings};
use lastword_core::error::{Kind, Result};
use lastword_core::model::{CqlType, DecimalMark, Dialect, Notation, NumberMarks, TableName, TableShape};
use lastword_formats::Partition;

use super::conventions::Convention;
use super::fields::{Field, FileSample};
use super::grid::Grid;
use super::section::{TomlSection, setting, text};

const DELIMITERS: [&str; 5] = [",", ";", "\t", "|", "\u{1}"];

/// The files, and what the user has already said about them.
pub struct SampleFiles<'a> {
    pub table: &'a TableName,
    pub shape: Option<&'a TableShape>,
    pub inputs: &'a Inputs,
    pub declared: &'a BatchSettings,
}

/// One way to split a CSV file, and what comes of it.
struct Split {
    delimiter: String,
    convention: Convention,
    notation: Notation,
    grid: Grid,
    folders: Vec<Partition>,
}

impl SampleFiles<'_> {
    /// Reads the sample, and adds to `section` what had to be guessed for that.
    pub fn read(&self, section: &mut TomlSection) -> Result<FileSample> {
        let as_declared = self.survey(self.declared.delimiter.as_deref(), Convention::default());
        match as_declared {
            Ok(RawSample { rows, notation: None, folders }) => Ok(FileSample::of_json(&rows).in_folders(&folders)),
            // Under another delimiter or dialect, a quote that is left open may close.
            Err(error) if error.kind() != Kind::Refused => Err(error),
            _ => match self.best_split() {
                Some(split) => Ok(self.csv(split, section)),
                None => as_declared.map(|_| FileSample::default()),
            },
        }
    }

    fn survey(&self, delimiter: Option<&str>, convention: Convention) -> Result<RawSample> {
        let mut settings = TableSettings::default();
        settings.batch = convention.applied_to(self.declared).text_settings();
        settings.batch.delimiter = delimiter.map(str::to_owned);
        RawSample::of(self.inputs, self.table, settings)
    }

    fn split(&self, delimiter: &str, convention: Convention) -> Option<Split> {
        let RawSample { rows, notation, folders } = self.survey(Some(delimiter), convention).ok()?;
        Some(Split { delimiter: delimiter.to_owned(), convention, notation: notation?, grid: Grid::of(rows), folders })
    }

    /// Of splits that are equally good, the plainest, unless the values show who wrote them.
    fn best_split(&self) -> Option<Split> {
        let delimiters = self.declared.delimiter.as_deref().map_or(DELIMITERS.into(), |set| vec![set]);
        let splits = itertools::iproduct!(Convention::quotings(self.declared), delimiters.clone());
        let splits = splits.filter_map(|(convention, delimiter)| self.split(delimiter, convention));
        let mut best = splits.min_by_key(|split| split.grid.misfit())?;
        for delimiter in delimiters {
            for convention in Convention::unquoted(self.declared, delimiter) {
                let explains_more = |split: &Split| split.grid.explains_more_than(&best.grid);
                best = self.split(delimiter, convention).filter(explains_more).unwrap_or(best);
            }
        }
        if self.declared.dialect != Dialect::Standard {
            return Some(best);
        }
        let suggested_by = Convention::suggested_by(&best.grid.rows, &best.delimiter, self.inputs.names().next()?);
        let mut suggested_by =
            suggested_by.into_iter().filter_map(|convention| self.split(&best.delimiter, convention));
        if let Some(split) = suggested_by.find(|split| split.grid.misfit() <= best.grid.misfit()) {
            best = split;
        }
        // A null string only counts if it is unquoted, which shows in that declaring it turns some value into a null.
        let marked = best.convention.with_markers(&best.grid.rows).filter(|_| self.declared.null.is_none());
        let count =
            |split: &Split, marker| split.grid.rows.iter().flatten().filter(|cell| cell.as_deref() == marker).count();
        let is_used = |split: &Split| count(split, split.convention.null) < count(&best, split.convention.null);
        let has_own_marker =
            matches!(best.convention.dialect, Some(Dialect::PostgresText | Dialect::Hive | Dialect::Mysql));
        let marked = marked.filter(|_| !has_own_marker);
        let marked = marked.filter_map(|convention| self.split(&best.delimiter, convention)).find(is_used);
        Some(marked.unwrap_or(best))
    }

    fn csv(
        &self,
        Split { delimiter, convention, mut notation, mut grid, folders }: Split,
        section: &mut TomlSection,
    ) -> FileSample {
        convention.propose(section);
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
        if matches!(notation.marks, NumberMarks::Evident | NumberMarks::Ambiguous)
            && let Some(mark) = decimal_mark(&FileSample::of_csv(&names, &grid.rows, notation), notation, section)
        {
            notation.marks = NumberMarks::Stated(mark);
        }
        FileSample::of_csv(&names, &grid.rows, notation).in_folders(&folders)
    }

    fn name_fields(&self, width: usize, section: &mut TomlSection) -> Vec<String> {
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

/// The mark that some numbers need, if the sample shows which it is.
fn decimal_mark(sample: &FileSample, notation: Notation, section: &mut TomlSection) -> Option<DecimalMark> {
    let reads = |field: &Field, marks| field.with_notation(Notation { marks, ..notation }).fits(&CqlType::Decimal);
    let marked = sample.fields.iter().filter(|field| field.texts().any(|text| text.contains(['.', ','])));
    let marked = marked.filter(|field| !field.fits(&CqlType::Inet));
    let numbers = marked.map(|field| {
        (field, [DecimalMark::Point, DecimalMark::Comma].map(|mark| reads(field, NumberMarks::Stated(mark))))
    });
    let numbers = numbers.filter(|(_, marks)| marks.contains(&true)).collect_vec();
    let (needs_mark, _) =
        numbers.iter().find(|(field, _)| !reads(field, NumberMarks::Plain) || !reads(field, notation.marks))?;
    let (mark, sign) = match [0, 1].map(|mark| numbers.iter().all(|(_, marks)| marks[mark])) {
        [true, false] => (DecimalMark::Point, "."),
        [false, true] => (DecimalMark::Comma, ","),
        _ => {
            let question =
                format!("if {} holds numbers, say what starts a fraction and run this again", needs_mark.shown());
            section.decide(&question, &[".", ","].map(|sign| setting("decimal-mark", &text(sign))));
            return None;
        }
    };
    section.guess(&format!("this starts the fractions in {}.", needs_mark.shown()), "decimal-mark", &text(sign));
    Some(mark)
}

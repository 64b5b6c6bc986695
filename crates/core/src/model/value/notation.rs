//! Values without parts that a CSV file writes in its own way, rewritten as every other source has them.

use std::borrow::Cow;

use itertools::Itertools;

use super::literal::cqlsh_text;
use super::number::{GROUP_MARKS, may_have_thousands};
use crate::model::numeral::{split_digits, split_sign};
use crate::model::{CqlType, DecimalMark, Dialect, Notation, NumberMarks};

/// Whether [`normalize`] has anything to look for. It spares JSON and plain CSV the call.
pub fn may_normalize(ty: &CqlType, notation: Notation) -> bool {
    match (notation.dialect, notation.marks) {
        (Dialect::Standard, NumberMarks::Plain) => false,
        (Dialect::Standard, NumberMarks::Evident) => matches!(ty, CqlType::BigInt | CqlType::VarInt),
        _ => true,
    }
}

/// An error ends a sentence that starts with the value.
pub fn normalize<'a>(text: &'a str, ty: &CqlType, notation: Notation) -> Result<Cow<'a, str>, String> {
    Ok(match (ty, notation.dialect, notation.marks) {
        (CqlType::Text | CqlType::Ascii, Dialect::Cqlsh, _) if text.contains('\\') => {
            cqlsh_text(text).ok_or("has a backslash that cqlsh would not write; check `dialect`")?.into()
        }
        (CqlType::Timestamp, Dialect::Cqlsh, _) => with_full_year(text),
        (CqlType::Duration, Dialect::Dsbulk, _) if text.is_empty() => "0s".into(),
        // A BIT(1) is written as its byte.
        (CqlType::Boolean, Dialect::Mysql, _) if matches!(text, "\0" | "\u{1}") => (text != "\0").to_string().into(),
        (_, _, NumberMarks::Plain) => text.into(),
        (CqlType::BigInt | CqlType::VarInt, Dialect::Standard, _) if looks_shortened(text) => {
            return Err("is how a spreadsheet shortens a long number, and digits may be lost; \
                        format the column as text, and export it again"
                .into());
        }
        (_, _, NumberMarks::Stated(mark)) if is_number(ty) => number(text, mark)
            .ok_or("does not have its marks where `decimal-mark` puts them; check that setting")?
            .into(),
        (_, _, NumberMarks::Ambiguous) if is_number(ty) && may_have_thousands(text) => {
            return Err("may have a point between thousands, as files with semicolons often do; \
                        set `decimal-mark` to \".\" or \",\""
                .into());
        }
        _ => text.into(),
    })
}

/// The plain form of a number that is not plain, if the decimal mark makes no difference or only one fits.
pub fn evident_number(text: &str, ty: &CqlType, marks: NumberMarks) -> Option<String> {
    let is_open = match marks {
        // Here `1.234` is taken for a fraction, so a point between thousands shows that the file is being misread.
        NumberMarks::Evident => is_number(ty) && (!text.contains('.') || number(text, DecimalMark::Point).is_some()),
        NumberMarks::Ambiguous => is_number(ty),
        NumberMarks::Stated(mark) => return number(text, mark).filter(|_| is_number(ty) && may_have_thousands(text)),
        NumberMarks::Plain => false,
    };
    let readings = [DecimalMark::Point, DecimalMark::Comma].into_iter().filter(|_| is_open);
    readings.filter_map(|mark| number(text, mark)).all_equal_value().ok()
}

/// The decimal mark that a number is read with, if it shows one.
pub fn decimal_mark(text: &str, marks: NumberMarks) -> Option<DecimalMark> {
    let text = text.trim();
    let (mut points, mut commas) = (0, 0);
    for byte in text.bytes() {
        match byte {
            b'.' => points += 1,
            b',' => commas += 1,
            b'a'..=b'd' | b'f'..=b'z' | b'A'..=b'D' | b'F'..=b'Z' => return None,
            _ => {}
        }
    }
    match (points, commas) {
        (0, 0) => None,
        (1, 0) if marks == NumberMarks::Ambiguous && may_have_thousands(text) => None,
        (1, 0) => Some(DecimalMark::Point),
        _ => {
            let fitting = [DecimalMark::Point, DecimalMark::Comma].into_iter();
            fitting.filter(|mark| number(text, *mark).is_some()).exactly_one().ok()
        }
    }
}

fn is_number(ty: &CqlType) -> bool {
    use CqlType::*;
    matches!(ty, TinyInt | SmallInt | Int | BigInt | VarInt | Decimal | Float | Double)
}

/// From twelve digits on, a spreadsheet saves 123456789012 as `1.23457E+11`.
fn looks_shortened(text: &str) -> bool {
    matches!(text.as_bytes(), [.., b'E', b'+', b'1'..=b'9', b'0'..=b'9'])
}

/// The plain form of a number with this decimal mark, whose digits may be grouped in threes.
fn number(text: &str, mark: DecimalMark) -> Option<String> {
    let (point, grouping) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let is_grouping = |c: char| c == grouping || GROUP_MARKS.contains(&c);
    // Spreadsheets in Swedish, Norwegian and Finnish save the typographic minus.
    let text = text.replace('−', "-");
    let text = text.as_str();
    let (whole, fraction) = text.split_once(point).map_or((text, None), |(whole, rest)| (whole, Some(rest)));
    let mut groups = split_sign(whole).1.split(is_grouping);
    let digits = |group: &str| split_digits(group).1.is_empty().then_some(group.len());
    let in_thousands = groups.next().is_some_and(|lead| matches!(digits(lead), Some(1..=3)) && !lead.starts_with('0'))
        && groups.all(|group| digits(group) == Some(3))
        && whole.matches(is_grouping).all_equal();
    let has_stray_mark = fraction.is_some_and(|digits| digits.contains(is_grouping) || digits.contains(point));
    if (whole.contains(is_grouping) && !in_thousands) || has_stray_mark {
        return None;
    }
    let mut plain = whole.replace(is_grouping, "");
    plain.extend(fraction.into_iter().flat_map(|digits| [".", digits]));
    // The exponent leaves the value alone, and shows that this point is not between thousands.
    Some(if may_have_thousands(&plain) { plain + "e0" } else { plain })
}

/// cqlsh writes the year 1 with one digit: `1-01-01 00:00:00.000+0000`.
fn with_full_year(text: &str) -> Cow<'_, str> {
    const AFTER_YEAR: &str = "-00-00 00:00:00.000+0000";
    let (year, rest) = split_digits(text);
    let shape = rest.chars().map(|c| if c.is_ascii_digit() { '0' } else { c });
    let is_short = (1..4).contains(&year.len()) && shape.eq(AFTER_YEAR.chars());
    if is_short { format!("{year:0>4}{rest}").into() } else { text.into() }
}

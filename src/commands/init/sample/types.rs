//! Guesses a field's CQL type from its values, and finds the formats in which they could be times.

use std::net::IpAddr;

use lastword_core::model::{
    CqlType, Datum, DecimalMark, Dialect, MICROS_PER_SECOND, NumberMarks, TimeFormat, Unit, ValueOptions, now, time,
};

use super::fields::Field;
use super::names::column_name;

/// A count is taken for a time only if it lies between 1990 and some years from now, where no two units overlap.
const EARLIEST_COUNT: i64 = 631_152_000 * MICROS_PER_SECOND;
const COUNTS_AHEAD: i64 = 20 * 365 * 86_400 * MICROS_PER_SECOND;

/// A spreadsheet's serial dates are accepted from 1920, because they are often dates of birth.
const EARLIEST_SERIAL: i64 = -1_577_923_200 * MICROS_PER_SECOND;

const UNITS: [(Unit, &str); 6] = [
    (Unit::Serial, "serial"),
    (Unit::Day, "day"),
    (Unit::S, "s"),
    (Unit::Ms, "ms"),
    (Unit::Us, "us"),
    (Unit::Ns, "ns"),
];
const DIGITS: [&str; 2] = ["%Y%m%d", "%Y%m%d%H%M%S"];
const DAYS: [&str; 9] =
    ["%d-%b-%y", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y", "%d.%m.%y"];
const CLOCKS: [&str; 6] = ["", " %H:%M", " %H:%M:%S%.f", " %H:%M:%S%.f %#z", " %I:%M %p", " %I:%M:%S %p"];

/// A way to read all of a field's values as times.
pub struct TimeReading {
    pub format: TimeFormat,
    /// `unit` or `format` with its value, unless the text explains itself.
    pub setting: Option<(&'static str, String)>,
}

impl TimeReading {
    pub fn members(&self) -> Option<(&str, &str)> {
        self.setting.as_ref().map(|(name, value)| (*name, value.as_str()))
    }

    pub fn instants(&self, field: &Field) -> Option<Vec<i64>> {
        field.data().map(|datum| time::data_instant(&datum, &self.format).ok()).collect()
    }
}

/// Every way to read the field as times. More than one means that the sample cannot tell.
pub fn time_readings(field: &Field) -> Vec<TimeReading> {
    let formatted = |format: String| TimeReading {
        format: TimeFormat { format: Some(format.clone()), pivot: Some(1970), ..TimeFormat::default() },
        setting: Some(("format", format)),
    };
    let counted = |(unit, name): (Unit, &str)| TimeReading {
        format: TimeFormat { unit: Some(unit), ..TimeFormat::default() },
        setting: Some(("unit", name.into())),
    };
    let plain = TimeReading { format: TimeFormat::default(), setting: None };
    if field.data().next().is_none() {
        Vec::new()
    } else if field.all(is_number) {
        let is_plausible = |time_reading: &TimeReading| {
            let earliest =
                if time_reading.format.unit == Some(Unit::Serial) { EARLIEST_SERIAL } else { EARLIEST_COUNT };
            let range = earliest..now() + COUNTS_AHEAD;
            time_reading.instants(field).is_some_and(|instants| instants.iter().all(|at| range.contains(at)))
        };
        let digits = DIGITS.into_iter().filter(|format| field.all(|text| text.len() == format.len() + 2));
        let tried = UNITS.into_iter().map(counted).chain(digits.map(|format| formatted(format.into())));
        tried.filter(is_plausible).collect()
    } else if plain.instants(field).is_some() {
        vec![plain]
    } else {
        let formats = itertools::iproduct!(DAYS, CLOCKS).map(|(day, clock)| formatted(format!("{day}{clock}")));
        formats.filter(|time_reading| time_reading.instants(field).is_some()).collect()
    }
}

/// Whether a field's name suggests a time. Otherwise its numbers are not read as times.
pub fn is_named_as_time(field: &Field) -> bool {
    let (name, path, words) = (field.name(), &field.path, column_name(&field.path));
    let last = words.rsplit('_').next().unwrap_or_default();
    if ["id", "by", "count", "no", "number", "code", "key", "value"].contains(&last) {
        return false;
    }
    // Any id, price or response time of four or five digits could be a count of days.
    if field.all(|text| text.split('.').next().is_some_and(|whole| whole.len() <= 5)) {
        return ["at", "on"].contains(&last) || words.split('_').any(|word| ["date", "day"].contains(&word));
    }
    ["time", "date", "modif", "updated", "changed", "created", "expir"].iter().any(|word| name.contains(word))
        || ["at", "ts", "tsms", "tsus"].contains(&name.as_str())
        || ["_at", "At", "_ts", "_AT", "_TS"].iter().any(|end| path.ends_with(end))
}

/// Digits as a number is written. A postcode with a leading zero and a phone number with a plus are text.
fn is_number(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    text.parse::<f64>().is_ok() && matches!(digits, [b'1'..=b'9' | b'.', ..] | [b'0'] | [b'0', b'.' | b'e' | b'E', ..])
}

/// The first value that is no number, if most are.
pub fn odd_among_numbers(field: &Field) -> Option<String> {
    let (numbers, others): (Vec<_>, Vec<_>) = field.texts().partition(|text| is_number(text));
    others.first().filter(|_| numbers.len() > others.len()).cloned()
}

/// The narrowest type that holds every value. Only generous types are considered, such as `bigint` but not `int`.
pub fn type_of(field: &Field) -> CqlType {
    let times = time_readings(field);
    if let Some(time_reading) = times.first().filter(|_| is_named_as_time(field) || !field.all(is_number)) {
        let options = ValueOptions { time: time_reading.format.clone(), ..ValueOptions::default() };
        let has_clock = field.texts().any(|text| text.contains(':') || (is_number(&text) && text.len() > 8));
        return if !has_clock && field.fits_with(&CqlType::Date, &options) {
            CqlType::Date
        } else {
            CqlType::Timestamp
        };
    }
    let bare = !field.is_quoted();
    let plain = |text: &str| match field.notation.marks {
        NumberMarks::Stated(DecimalMark::Comma) => text.replace('.', "").replace(',', "."),
        NumberMarks::Stated(DecimalMark::Point) => text.replace(',', ""),
        _ => text.to_owned(),
    };
    let numbers = bare && field.all(|text| is_number(&plain(text)));
    let whole = numbers && field.all(|text| !plain(text).contains(['.', 'e', 'E']));
    let not_finite = |text: &str| ["NaN", "Infinity", "-Infinity"].contains(&text);
    let word = |text: &str| ["true", "false", "t", "f", "yes", "no"].iter().any(|word| text.eq_ignore_ascii_case(word));
    let scalars = [
        (bare && field.all(word), CqlType::Boolean),
        (field.all(|text| text.parse::<IpAddr>().is_ok()), CqlType::Inet),
        (whole, CqlType::BigInt),
        (whole, CqlType::VarInt),
        (numbers, CqlType::Decimal),
        (
            field.all(|text| is_number(text) || not_finite(text)) && field.texts().any(|text| not_finite(&text)),
            CqlType::Double,
        ),
        (field.all(|text| text.len() == 36), CqlType::Uuid),
        (field.all(|text| text.contains(':')), CqlType::Time),
        (field.all(|text| text.starts_with("0x") || text.starts_with("\\x")), CqlType::Blob),
    ];
    let scalars = scalars.into_iter().filter(|(looks_so, _)| *looks_so).map(|(_, cql_type)| cql_type);
    scalars.chain(collections(field)).find(|cql_type| field.fits(cql_type)).unwrap_or(CqlType::Text)
}

/// The lists or maps that a field's values could be.
fn collections(field: &Field) -> Vec<CqlType> {
    if field.notation.dialect == Dialect::Hive {
        return hive_collections(field);
    }
    let is_object = |text: &str| serde_json::from_str::<serde_json::Map<_, _>>(text).is_ok();
    let objects = field.all(is_object) && !field.all(|text| text == "{}");
    if !objects && !field.all(|text| text.starts_with(['[', '{'])) {
        return Vec::new();
    }
    // Quotes in a list, or after a key, mean text, even around digits.
    let quoted = |datum: Datum<'_>| {
        let text = datum.as_text().unwrap_or_default();
        if objects { text.contains(":\"") || text.contains(": \"") } else { text.contains(['"', '\'']) }
    };
    let numbers = !field.data().any(quoted) && field.texts().any(|text| text.contains(|c: char| c.is_ascii_digit()));
    let whole = numbers && !field.texts().any(|text| text.contains('.'));
    let elements = [(whole, CqlType::BigInt), (numbers, CqlType::Decimal), (true, CqlType::Text)];
    let elements = elements.into_iter().filter(|(looks_so, _)| *looks_so).map(|(_, element)| Box::new(element));
    let lists = elements.clone().filter(|_| !objects).map(|element| CqlType::List { element, frozen: true });
    lists.chain(elements.map(|value| CqlType::Map { key: Box::new(CqlType::Text), value, frozen: true })).collect()
}

/// Hive marks a list or a map only by the separators in it.
fn hive_collections(field: &Field) -> Vec<CqlType> {
    let has = |separator: char| field.texts().any(|text| text.contains(separator));
    let parts = [CqlType::BigInt, CqlType::Decimal, CqlType::Text].into_iter().map(Box::new);
    if has('\u{3}') {
        parts.map(|value| CqlType::Map { key: Box::new(CqlType::Text), value, frozen: true }).collect()
    } else {
        parts.filter(|_| has('\u{2}')).map(|element| CqlType::List { element, frozen: true }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::init::sample::fields::FileSample;

    #[test]
    fn a_number_is_a_time_only_if_its_name_means_one() {
        for (name, value, expected) in [
            ("candidate_id", "10001", CqlType::BigInt),
            ("updatedBy", "1709287200", CqlType::BigInt),
            ("response_time", "12000", CqlType::BigInt),
            ("birth_date", "12000", CqlType::Date),
            ("lastModified", "1709287200", CqlType::Timestamp),
        ] {
            let sample = FileSample::of_csv(&[name.into()], &[vec![Some(value.into())]], Default::default());
            assert_eq!(type_of(&sample.fields[0]), expected, "{name}");
        }
    }
}

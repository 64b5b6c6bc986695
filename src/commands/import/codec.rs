//! The `codec` options, by which both tools read dates and times.

use chrono_tz::Tz;
use lastword_core::config::to_strftime;

use super::notes::Effect;
use super::options::Options;

/// Java's names for the units of a count, and ours.
pub const UNITS: &[(&str, &str)] =
    &[("DAYS", "day"), ("SECONDS", "s"), ("MILLISECONDS", "ms"), ("MICROSECONDS", "us"), ("NANOSECONDS", "ns")];

/// The formats that lastword reads with no setting.
const STANDARD_FORMATS: &[&str] = &[
    "CQL_TIMESTAMP",
    "ISO_INSTANT",
    "ISO_LOCAL_DATE",
    "ISO_LOCAL_DATE_TIME",
    "ISO_LOCAL_TIME",
    "ISO_OFFSET_DATE_TIME",
    "RFC_1123_DATE_TIME",
];

/// The setting that a field of some type needs, such as `unit = "ms"`.
pub type Spelling = Option<(&'static str, String)>;

#[derive(Clone, PartialEq)]
pub struct Codec {
    pub timezone: String,
    /// The unit of a count from 1970.
    pub unit: &'static str,
    pub timestamp: Spelling,
    pub date: Spelling,
    pub time: Spelling,
    pub blob: Spelling,
    /// The texts that mean null, in quotes too.
    pub null_strings: Vec<String>,
}

impl Codec {
    /// Each option's name is `prefix` and then, for example, `timeZone`.
    pub fn translate(options: &mut Options, prefix: &str) -> Self {
        let name = |option: &str| format!("{prefix}{option}");
        let mut timezone = options.word(&name("timeZone")).unwrap_or_else(|| "UTC".into());
        if timezone.parse::<Tz>().is_err() {
            options.differs(&name("timeZone"), "set `timezone` to the zone's name, such as Europe/Paris");
            timezone = "UTC".into();
        }
        let stated_unit = options.choice(&name("unit"), UNITS, "lastword has no such `unit`");
        let unit = stated_unit.unwrap_or("ms");
        options.only(&name("epoch"), "1970-01-01T00:00:00Z", "lastword counts from 1970");
        let [mut timestamp, date, time] =
            ["timestamp", "date", "time"].map(|kind| spelling(options, &name(kind), unit));
        if stated_unit.is_some() {
            let (key, _) = timestamp.get_or_insert_with(|| ("unit", unit.to_owned()));
            if *key == "format" {
                let remedy = "a field takes a `format` or a `unit`; give each that holds counts its `unit` instead";
                options.differs(&name("unit"), remedy);
            }
        }
        Self { timezone, unit, timestamp, date, time, blob: None, null_strings: Vec::new() }
    }

    pub fn read_blobs_from_text(&mut self) {
        self.blob = Some(("encoding", "base64-or-hex".to_owned()));
    }

    /// For records in JSON.
    pub fn read_json(&mut self, options: &mut Options) {
        self.read_blobs_from_text();
        let meaning = "one that goes into a text column is stored as it is written, such as 1.50 or 1e3. The other \
            tool may have stored other text for it, which in a key makes another row";
        options.note(Effect::Changed, "numbers in JSON", meaning);
    }

    /// Whether some column needs a setting, if it has the right type.
    pub fn depends_on_types(&self) -> bool {
        let spellings = [&self.timestamp, &self.date, &self.time, &self.blob];
        spellings.iter().any(|spelling| spelling.is_some()) || !self.null_strings.is_empty()
    }
}

fn spelling(options: &mut Options, name: &str, unit: &str) -> Spelling {
    let pattern = options.word(name).filter(|pattern| !STANDARD_FORMATS.contains(&pattern.as_str()))?;
    if pattern == "UNITS_SINCE_EPOCH" && name.ends_with("timestamp") {
        return Some(("unit", unit.to_owned()));
    }
    let format = exact_strftime(&pattern);
    if format.is_none() {
        options.differs(name, "strftime has no sure equal of this pattern; give each such field its `format`");
    }
    Some(("format", format?))
}

/// [`to_strftime`] forgives the usual slips, such as `YYYY` for `yyyy`. Java does not, and has stored what they mean.
fn exact_strftime(pattern: &str) -> Option<String> {
    let has_slip = pattern.contains(['Y', 'D', '[', '%'])
        || (pattern.contains('h') && !pattern.contains('a'))
        || (pattern.contains('d') && !pattern.contains('M'));
    to_strftime(pattern).filter(|format| !has_slip && !format.contains("%y"))
}

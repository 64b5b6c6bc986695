//! Durations: months, days and nanoseconds, which are converted into one another only if the column says so.

use std::fmt::Write;

use super::wire;
use crate::model::numeral::{Numeral, split_sign};
use crate::model::time::{NANOS_PER_DAY, NANOS_PER_SECOND};

const MONTHS: usize = 0;
const DAYS: usize = 1;
const NANOS: usize = 2;

/// Each unit's name in CQL, the total that it adds to, and how much. The largest comes first.
const UNITS: [(&str, usize, i64); 10] = [
    ("y", MONTHS, 12),
    ("mo", MONTHS, 1),
    ("w", DAYS, 7),
    ("d", DAYS, 1),
    ("h", NANOS, 3600 * NANOS_PER_SECOND),
    ("m", NANOS, 60 * NANOS_PER_SECOND),
    ("s", NANOS, NANOS_PER_SECOND),
    ("ms", NANOS, 1_000_000),
    ("us", NANOS, 1_000),
    ("ns", NANOS, 1),
];

/// A twelfth of 365.25 days, as Debezium counts a month.
const NANOS_PER_MONTH: i64 = NANOS_PER_DAY / 16 * 487;

pub fn encode(text: &str, fixed_length: bool, out: &mut Vec<u8>) -> Result<(), String> {
    let (negative, unsigned) = split_sign(text);
    let totals =
        totals(unsigned).map(|totals| totals.map(|total| if negative { total.saturating_neg() } else { total }));
    let mut totals = (totals.or_else(|| interval(text)))
        .ok_or("is not a duration; write it as 1h30m or PT1H30M, the largest unit first")?;
    if fixed_length {
        let parts = totals.into_iter().zip([NANOS_PER_MONTH, NANOS_PER_DAY, 1]);
        totals =
            [0, 0, parts.fold(0, |sum: i128, (total, size)| sum.saturating_add(total.saturating_mul(size.into())))];
    }
    if totals.iter().any(|total| *total < 0) && totals.iter().any(|total| *total > 0) {
        return Err(
            "has parts of both signs, which a duration cannot hold; set fixed-length = true to add them up".into()
        );
    }
    for (total, bits) in totals.into_iter().zip([32, 32, 64]) {
        if !(-1 << (bits - 1)..1 << (bits - 1)).contains(&total) {
            return Err("is too long for a duration; give the greater part in years or days".into());
        }
        let total = total as i64;
        wire::push_vint(((total << 1) ^ (total >> 63)) as u64, out);
    }
    Ok(())
}

/// A stored duration as CQL writes it; `None` if the bytes are not one.
pub fn show(mut bytes: &[u8]) -> Option<String> {
    let mut next = || wire::take_vint(&mut bytes).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
    let totals = [next()?, next()?, next()?];
    let negative = totals.iter().any(|total| *total < 0);
    if !bytes.is_empty() || (negative && totals.iter().any(|total| *total > 0)) {
        return None;
    }
    let mut left = totals.map(i64::unsigned_abs);
    let mut text = String::from(if negative { "-" } else { "" });
    for (name, total, size) in UNITS {
        let count = left[total] / size.unsigned_abs();
        if count > 0 && name != "w" {
            write!(text, "{count}{name}").ok()?;
            left[total] %= size.unsigned_abs();
        }
    }
    Some(if text.is_empty() { "0s".into() } else { text })
}

fn totals(text: &str) -> Option<[i128; 3]> {
    let mut sum = Sum::default();
    match text.strip_prefix(['P', 'p']) {
        None => sum.add_terms(text, &[("µs", "us"), ("μs", "us")], true)?,
        Some(iso) if iso.contains(':') => {
            let mut amounts = iso.split(['-', 'T', ':']);
            ["y", "mo", "d", "h", "m", "s"].into_iter().try_for_each(|unit| sum.add(false, amounts.next()?, unit))?;
            amounts.next().is_none().then_some(())?;
        }
        Some(iso) => {
            let (date, clock) = iso.split_once(['T', 't']).unwrap_or((iso, ""));
            sum.add_terms(date, &[("y", "y"), ("m", "mo"), ("w", "w"), ("d", "d")], false)?;
            sum.add_terms(clock, &[("h", "h"), ("m", "m"), ("s", "s")], false)?;
        }
    }
    (sum.units_passed > 0).then_some(sum.totals)
}

/// PostgreSQL's `1 year 2 mons -3 days +04:05:06.5`, or MySQL's `-838:59:59`. Each part has its own sign.
fn interval(text: &str) -> Option<[i128; 3]> {
    let (mut sum, mut words) = (Sum::default(), text.split(' '));
    while let Some(word) = words.next() {
        let (negative, amount) = split_sign(word);
        if let [hours, minutes, seconds] = amount.split(':').collect::<Vec<_>>()[..] {
            let mut clock = [(hours, "h"), (minutes, "m"), (seconds, "s")].into_iter();
            clock.try_for_each(|(amount, unit)| sum.add(negative, amount, unit))?;
            continue;
        }
        let unit = match words.next()?.trim_end_matches('s') {
            "year" => "y",
            "mon" => "mo",
            "day" => "d",
            _ => return None,
        };
        sum.add(negative, amount, unit)?;
    }
    Some(sum.totals)
}

#[derive(Default)]
struct Sum {
    totals: [i128; 3],
    units_passed: usize,
}

impl Sum {
    /// Adds terms such as `1h30m`. A unit is written as in `aliases`, or as in CQL if `cql_names` is set.
    fn add_terms(&mut self, mut text: &str, aliases: &[(&str, &str)], cql_names: bool) -> Option<()> {
        while !text.is_empty() {
            let (amount, rest) = text.split_at(text.find(char::is_alphabetic)?);
            let (name, rest) = rest.split_at(rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len()));
            let alias = aliases.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name));
            // In the ISO form, PostgreSQL and Debezium give each term its own sign.
            let unsigned = amount.strip_prefix('-').filter(|_| !cql_names);
            self.add(
                unsigned.is_some(),
                unsigned.unwrap_or(amount),
                alias.map(|(_, unit)| *unit).or(cql_names.then_some(name))?,
            )?;
            text = rest.trim_ascii_start();
        }
        Some(())
    }

    fn add(&mut self, negative: bool, amount: &str, unit: &str) -> Option<()> {
        let place = UNITS.iter().position(|(name, ..)| name.eq_ignore_ascii_case(unit))?;
        let (_, total, size) = UNITS[place];
        let numeral = Numeral::parse(amount).ok().filter(|_| !amount.starts_with(['-', '+']))?;
        if place < self.units_passed || (total != NANOS && !numeral.is_whole()) {
            return None;
        }
        self.units_passed = place + 1;
        let amount = numeral.small_floor(size).unwrap_or(i128::MAX);
        self.totals[total] = self.totals[total].saturating_add(if negative { -amount } else { amount });
        Some(())
    }
}

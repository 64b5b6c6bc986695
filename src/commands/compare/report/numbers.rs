//! Formats counts and durations for people.

pub fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

pub fn time(ms: f64) -> String {
    match ms {
        ..9.95 => format!("{ms:.1} ms"),
        ..999.5 => format!("{ms:.0} ms"),
        _ => format!("{:.1} s", ms / 1e3),
    }
}

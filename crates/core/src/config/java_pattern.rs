//! The strftime form of a date pattern as Java, and so DSBulk, Spark and Kafka Connect, write it.

use itertools::Itertools;

/// `None` if the pattern has a letter that strftime has nothing for.
pub fn to_strftime(pattern: &str) -> Option<String> {
    let mut strftime = String::new();
    let mut in_quotes = false;
    for (count, letter) in pattern.chars().dedup_with_count() {
        if letter == '\'' {
            strftime.push_str(&"'".repeat(count / 2));
            in_quotes ^= count % 2 == 1;
        } else if in_quotes || !letter.is_ascii_alphabetic() {
            strftime.extend(std::iter::repeat_n(letter, count));
        } else {
            strftime.push_str(specifier(letter, count)?);
        }
    }
    // Those who write `dd/mm/yyyy` mean the month, and by `hh` with no AM or PM they mean 24 hours.
    if strftime.contains("%d") && !["%m", "%b", "%B"].iter().any(|month| strftime.contains(month)) {
        strftime = strftime.replacen("%M", "%m", 1);
    }
    if !strftime.contains("%p") {
        strftime = strftime.replace("%I", "%H");
    }
    strftime.contains('%').then_some(strftime)
}

/// `YYYY` and `DD` mean something else to Java, but those who write them mean the year and the day of the month.
fn specifier(letter: char, count: usize) -> Option<&'static str> {
    Some(match (letter, count) {
        ('y' | 'u' | 'Y', 2) => "%y",
        ('y' | 'u' | 'Y', _) => "%Y",
        ('M' | 'L', 1 | 2) => "%m",
        ('M' | 'L', 3) => "%b",
        ('M' | 'L', 4) => "%B",
        ('d' | 'D', 1 | 2) => "%d",
        ('D', 3) => "%j",
        ('E', 1..=3) => "%a",
        ('E', 4) => "%A",
        ('H', 1 | 2) => "%H",
        ('h', 1 | 2) => "%I",
        ('a', 1) => "%p",
        ('m', 1 | 2) => "%M",
        ('s', 1 | 2) => "%S",
        ('S', _) => "%f",
        ('X' | 'x' | 'Z', _) => "%#z",
        ('z', 1..=3) => "%Z",
        ('T', 1) => "T",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_respelled_or_not_at_all() {
        for (java, strftime) in [
            ("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", Some("%Y-%m-%dT%H:%M:%S.%f%#z")),
            ("dd/MM/yy", Some("%d/%m/%y")),
            ("EEE, d MMM uuuu h 'o''clock' a", Some("%a, %d %b %Y %I o'clock %p")),
            ("yyyyMMddHHmmss", Some("%Y%m%d%H%M%S")),
            ("dd/mm/yyyy hh:mm", Some("%d/%m/%Y %H:%M")),
            ("ISO_INSTANT", None),
            ("", None),
        ] {
            assert_eq!(to_strftime(java).as_deref(), strftime, "{java}");
        }
    }
}

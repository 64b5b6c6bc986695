//! Cassandra's errors and warnings, without the keys and values that some of them quote.

/// The words with which Cassandra begins to quote a row, in lower case.
const QUOTES: [&str; 7] = [" for key", " with key", " in row ", " top keys", " decoratedkey(", " vector[", " where "];

/// What follows a quoted statement in the refusal of a read, and names the cause.
const AFTER_STATEMENT: &str = " (see ";

pub(super) fn without_values(text: &str) -> String {
    let lower = text.to_ascii_lowercase();
    let starts = QUOTES.iter().flat_map(|words| lower.match_indices(words));
    let Some((start, words)) = starts.filter(|(at, _)| !lower[*at..].starts_with(" for keyspace")).min() else {
        return text.to_owned();
    };
    let end = lower.rfind(AFTER_STATEMENT).filter(|end| words == " where " && *end > start).unwrap_or(text.len());
    format!("{} ...{}", &text[..start], &text[end..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_stays_and_the_row_goes() {
        for (text, expected) in [
            ("Key may not be empty", "Key may not be empty"),
            (
                "Can't add term of column v to index for key: é4111, term size 9KiB",
                "Can't add term of column v to index ...",
            ),
            (
                "Rejected an oversized mutation (9/8) for keyspace: a. Top keys are: b:4111",
                "Rejected an oversized mutation (9/8) for keyspace: a. ...",
            ),
            (
                "1 nodes aborted the query SELECT v FROM a.b WHERE id = 4111 (see tombstone_failure_threshold): READ_TOO_MANY_TOMBSTONES",
                "1 nodes aborted the query SELECT v FROM a.b ... (see tombstone_failure_threshold): READ_TOO_MANY_TOMBSTONES",
            ),
        ] {
            assert_eq!(without_values(text), expected);
        }
    }
}

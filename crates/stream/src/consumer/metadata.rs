//! Writes and parses the JSON metadata of a Kafka commit, which tells other members whose commit it is.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::kafka::{Member, Offset};
use crate::subscription::CommitMetadata;
use lastword_core::error::{Code, Error, Result};

const FORMAT: u64 = 2;

/// The group's committed offset and its metadata, for each partition that has a commit.
pub type Commits = BTreeMap<i32, (Offset, CommitMetadata)>;

#[derive(Serialize)]
struct Numbered<'a> {
    format: u64,
    #[serde(flatten)]
    metadata: &'a CommitMetadata,
}

pub fn print(metadata: &CommitMetadata) -> String {
    serde_json::json!(Numbered { format: FORMAT, metadata }).to_string()
}

pub fn commits(member: &Member, partitions: &[i32]) -> Result<Commits> {
    let (offsets, texts) = member.committed(partitions)?;
    let commit = |(partition, offset)| {
        let metadata = parse(texts.get(&partition).map_or("", String::as_str));
        Ok((partition, (offset, metadata.map_err(|error| error.within(format_args!("partition {partition}")))?)))
    };
    offsets.into_iter().map(commit).collect()
}

/// Metadata that another tool has written is treated as empty.
fn parse(text: &str) -> Result<CommitMetadata> {
    let metadata: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
    match metadata["format"].as_u64() {
        Some(..=FORMAT) => Ok(serde_json::from_value(metadata).unwrap_or_default()),
        Some(_) => Err(Error::new(
            Code::StoredFormat,
            format!("its commit has a format above {FORMAT}; use the release of lastword that made it"),
        )),
        None => Ok(CommitMetadata::default()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_keeps_its_stored_form() {
        let text =
            r#"{"format":2,"subscription":"s","redone":3,"honoured":{"series":"a","load":7},"clock":12,"debt":900000}"#;
        assert_eq!(print(&parse(text).unwrap()), text);
    }

    #[test]
    fn a_note_of_format_1_opens_and_names_no_subscription() {
        let text = r#"{"format":1,"honoured":{"series":"a","load":7},"clock":12,"debt":900000}"#;
        let expected = text.replace(r#""format":1"#, r#""format":2,"subscription":null,"redone":0"#);
        assert_eq!(print(&parse(text).unwrap()), expected);
        assert_eq!(parse(&text.replace(r#","debt":900000"#, "")).unwrap().clock, 12);
    }

    #[test]
    fn a_foreign_note_has_honoured_nothing_and_a_newer_one_is_refused() {
        for text in ["", "host-3", "[1]", r#"{"format":"x"}"#] {
            assert_eq!(parse(text), Ok(CommitMetadata::default()), "{text}");
        }
        assert!(parse(r#"{"format":3}"#).unwrap_err().to_string().contains("release"));
    }
}

//! The table options of ScyllaDB under which write times cannot decide. It keeps them in the schema's `extensions`,
//! which are empty on Cassandra.

use std::collections::HashMap;

use lastword_core::error::{Code, Error, Result};
use lastword_core::model::TableName;

use super::{Store, unreadable};

const EXTENSIONS: &str = "SELECT extensions FROM system_schema.tables WHERE keyspace_name = ? AND table_name = ?";

type Extensions = HashMap<String, Vec<u8>>;

impl Store {
    /// Fails if the table would not keep a delete for its grace period, or not take a write at a past time.
    pub async fn check_takes_past_times(&self, name: &TableName) -> Result<()> {
        let reply = self.execute(EXTENSIONS, (&name.keyspace, &name.table)).await?;
        let reply = reply.into_rows_result().map_err(unreadable)?;
        let row = reply.maybe_first_row::<(Option<Extensions>,)>().map_err(unreadable)?;
        match obstacle(&row.and_then(|(extensions,)| extensions).unwrap_or_default()) {
            Some((cause, option)) => {
                Err(Error::new(Code::Schema, format!("{cause}; run `ALTER TABLE {} WITH {option}`", name.cql())))
            }
            None => Ok(()),
        }
    }
}

/// What is wrong, and the option that fixes it.
fn obstacle(extensions: &Extensions) -> Option<(&'static str, &'static str)> {
    // A mode that cannot be read counts as wrong, as nothing else would show that a delete has gone.
    let mode = extensions.get("tombstone_gc").map_or(Some("timeout"), |bytes| setting(bytes, "mode"));
    if !matches!(mode, Some("timeout" | "disabled")) {
        return Some((
            "its `tombstone_gc` may drop a delete before gc_grace_seconds are over, and an older record would then \
             bring the row back",
            "tombstone_gc = {'mode': 'timeout'}",
        ));
    }
    if extensions.get("cdc").and_then(|bytes| setting(bytes, "enabled")) == Some("true") {
        return Some((
            "it has ScyllaDB's CDC, which refuses a write that is timed by its record's date",
            "cdc = {'enabled': false}",
        ));
    }
    None
}

/// Looks a key up in an extension. That is a count, and then keys and values in turn, each after its length. The
/// numbers have four bytes, the lowest first.
fn setting<'a>(extension: &'a [u8], key: &str) -> Option<&'a str> {
    let mut rest = extension.get(size_of::<u32>()..)?;
    loop {
        let (name, after_name) = split_text(rest)?;
        let (value, after_value) = split_text(after_name)?;
        if name == key {
            return Some(value);
        }
        rest = after_value;
    }
}

fn split_text(bytes: &[u8]) -> Option<(&str, &[u8])> {
    let (length, rest) = bytes.split_first_chunk::<4>()?;
    let (text, rest) = rest.split_at_checked(usize::try_from(u32::from_le_bytes(*length)).ok()?)?;
    Some((std::str::from_utf8(text).ok()?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As a ScyllaDB node has shown `tombstone_gc = {'mode': 'repair'}`.
    const REPAIR: &[u8] =
        b"\x02\0\0\0\x04\0\0\0mode\x06\0\0\0repair\x1c\0\0\0propagation_delay_in_seconds\x04\0\0\x003600";

    fn encoded(settings: &[(&str, &str)]) -> Vec<u8> {
        let mut bytes = (settings.len() as u32).to_le_bytes().to_vec();
        for text in settings.iter().flat_map(|(key, value)| [key, value]) {
            bytes.extend((text.len() as u32).to_le_bytes());
            bytes.extend(text.as_bytes());
        }
        bytes
    }

    fn remedy(extension: &str, bytes: &[u8]) -> Option<&'static str> {
        obstacle(&Extensions::from([(extension.to_owned(), bytes.to_vec())])).map(|(_, option)| option)
    }

    #[test]
    fn a_delete_must_last_for_the_grace_period() {
        assert_eq!(encoded(&[("mode", "repair"), ("propagation_delay_in_seconds", "3600")]), REPAIR);
        for (mode, is_safe) in [("timeout", true), ("disabled", true), ("repair", false), ("immediate", false)] {
            assert_eq!(remedy("tombstone_gc", &encoded(&[("mode", mode)])).is_none(), is_safe, "{mode}");
        }
        for length in 0..=REPAIR.len() {
            assert_eq!(remedy("tombstone_gc", &REPAIR[..length]), Some("tombstone_gc = {'mode': 'timeout'}"));
        }
    }

    #[test]
    fn cdc_must_be_off() {
        let cdc = |enabled| remedy("cdc", &encoded(&[("delta", "full"), ("enabled", enabled), ("ttl", "86400")]));
        assert_eq!([cdc("true"), cdc("false")], [Some("cdc = {'enabled': false}"), None]);
        assert_eq!(remedy("cdc", &encoded(&[])), None);
    }

    #[test]
    fn other_extensions_do_not_matter() {
        assert_eq!((obstacle(&Extensions::new()), remedy("scylla_tags", b"any")), (None, None));
    }
}

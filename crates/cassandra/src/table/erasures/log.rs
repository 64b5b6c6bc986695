//! The stored form of a table's erasures: a salt, and a log of numbered entries that never change.

use base64::prelude::*;
use itertools::Itertools;
use lastword_core::error::{Code, Error, Result};
use serde::{Deserialize, Serialize};

use super::keys::KeyHash;
use crate::store::{StateDocument, Store};
use crate::table::Table;

/// With both at their most, a page has 11 MB.
pub const KEYS_PER_ENTRY: usize = 1_024;
const ENTRIES_PER_PAGE: u64 = 500;

/// What an entry does to its keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decree {
    Erased,
    Lifted,
}

/// One entry of the log. A command that has many keys makes several, with the same time.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub decree: Decree,
    pub at: i64,
    pub reason: String,
    /// The keys' hashes, big-endian and one after another, in Base64.
    hashes: String,
}

impl StateDocument for Entry {
    const KIND: &'static str = "erasure";
    const FORMAT: u64 = 1;
}

impl Entry {
    pub(super) fn new(decree: Decree, at: i64, reason: &str, hashes: &[KeyHash]) -> Self {
        let bytes = hashes.iter().flat_map(|hash| hash.to_be_bytes()).collect_vec();
        Self { decree, at, reason: reason.into(), hashes: BASE64_STANDARD.encode(bytes) }
    }

    pub(super) fn hashes(&self) -> Result<Vec<KeyHash>> {
        let bytes = BASE64_STANDARD.decode(&self.hashes).map_err(|_| damaged("an entry"))?;
        let (hashes, []) = bytes.as_chunks() else { return Err(damaged("an entry")) };
        Ok(hashes.iter().copied().map(KeyHash::from_be_bytes).collect())
    }

    /// The entries from number `first` on, as many as make a page. There are more only if `is_full`.
    pub(super) async fn page(store: &Store, table: &Table, first: u64) -> Result<Page> {
        let names = name_of(first)..=name_of(first + ENTRIES_PER_PAGE - 1);
        let named = store.state_of_erasures(&table.name).range::<Self>(&names).await?;
        if named.iter().zip(first..).any(|((name, _), number)| *name != name_of(number)) {
            return Err(damaged("an entry"));
        }
        let entries = named.into_iter().map(|(_, entry)| entry).collect_vec();
        Ok(Page { is_full: entries.len() as u64 == ENTRIES_PER_PAGE, entries })
    }

    /// Has no effect if the log has an entry of that number already.
    pub(super) async fn append(&self, store: &Store, table: &Table, number: u64) -> Result<()> {
        store.state_of_erasures(&table.name).put_once(&name_of(number), self).await
    }
}

pub(super) struct Page {
    pub entries: Vec<Entry>,
    pub is_full: bool,
}

fn name_of(number: u64) -> String {
    format!("{number:012}")
}

/// How a table's keys are hashed. It is stored before the first entry.
#[derive(Serialize, Deserialize)]
pub(super) struct Salt {
    salt: String,
    table_id: String,
    /// Each key column's name and type.
    key: Vec<String>,
}

impl StateDocument for Salt {
    const KIND: &'static str = "salt";
    const FORMAT: u64 = 1;
}

impl Salt {
    /// Stores a random one, unless the table has one.
    pub async fn create(store: &Store, table: &Table) -> Result<()> {
        let mut bytes = [0; 16];
        openssl::rand::rand_bytes(&mut bytes).map_err(Error::internal)?;
        let new = Self { salt: hex_of(bytes), table_id: table.shape.id.clone(), key: key_of(table) };
        store.state_of_erasures(&table.name).put_once("", &new).await
    }

    /// Fails if the table has been made again with another key, whose hashes would match no erasure.
    pub async fn read(store: &Store, table: &Table) -> Result<Vec<u8>> {
        let found: Self = store.state_of_erasures(&table.name).get("").await?.ok_or_else(|| damaged("the salt"))?;
        if found.table_id == table.shape.id || found.key == key_of(table) {
            return Ok(found.salt.into_bytes());
        }
        let (name, key) = (table.name.without_source(), found.key.join(", "));
        Err(Error::new(
            Code::Contract,
            format!(
                "table {name} has erasures for the key ({key}), and has been made again with another, so erased rows \
                 would come back. Give it that key; or give it a new name, and erase the keys there"
            ),
        ))
    }
}

fn hex_of(bytes: [u8; 16]) -> String {
    format!("{:032x}", u128::from_be_bytes(bytes))
}

fn key_of(table: &Table) -> Vec<String> {
    table.layout.key().iter().map(|column| format!("{} {}", column.name, column.cql_type)).collect()
}

fn damaged(what: &str) -> Error {
    let remedy = "restore lastword_state from a backup, as erased rows could come back without it";
    Error::new(Code::StoredFormat, format!("{what} of the table's erasures is damaged or missing; {remedy}"))
}

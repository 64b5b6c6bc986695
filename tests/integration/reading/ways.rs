//! The three ways to read, behind one face. Values stay JSON text, in which no digit is lost.

use std::collections::BTreeMap;

use itertools::Itertools;
use lastword::client::{self, Client};
use serde::Deserialize;
use serde_json::value::RawValue;

use testkit::*;

/// A row or a key: each column's value as JSON.
pub type Row = BTreeMap<String, String>;
type Raw = BTreeMap<String, Box<RawValue>>;

pub fn row(json: impl ToString) -> Row {
    from_raw(serde_json::from_str(&json.to_string()).unwrap())
}

fn from_raw(raw: Raw) -> Row {
    raw.into_iter().map(|(name, value)| (name, value.get().into())).collect()
}

pub fn to_json(row: &Row) -> Box<RawValue> {
    RawValue::from_string(format!("{{{}}}", row.iter().map(|(name, value)| format!("{name:?}:{value}")).join(",")))
        .unwrap()
}

/// Each column as `name=value`, where a string has no quotes.
fn pairs(key: &Row, escape: fn(&str) -> String) -> Vec<String> {
    let bare = |json: &String| serde_json::from_str(json).unwrap_or_else(|_| json.clone());
    key.iter().map(|(name, json)| format!("{}={}", escape(name), escape(&bare(json)))).collect()
}

pub fn open(t: &Table) -> client::Table {
    block_on(async { Client::open(t.sandbox.folder().join("lastword.toml")).await?.table(&t.name).await }).unwrap()
}

pub enum Way<'a> {
    Http(&'a Table, Process),
    Command(&'a Table),
    Library(client::Table),
}

#[derive(Deserialize)]
struct Rows {
    rows: Vec<Option<Raw>>,
    cursor: Option<String>,
}

/// Runs `test` in each way.
pub fn each_way(t: &Table, test: impl Fn(&Way<'_>)) {
    for (name, way) in
        [("HTTP", Way::Http(t, t.serve(&[]))), ("get", Way::Command(t)), ("the library", Way::Library(open(t)))]
    {
        eprintln!("reading {} by {name}", t.name);
        test(&way);
    }
}

fn command(t: &Table, key: &Row, flags: &[&str]) -> String {
    let key = pairs(key, str::to_owned);
    t.sandbox
        .program("lastword")
        .args(&["get", &t.name])
        .args(&key.iter().map(String::as_str).collect_vec())
        .args(flags)
        .run()
        .ok()
        .stdout
}

fn url(t: &Table, route: &str, key: &Row) -> String {
    format!("/v1/{}/{route}?{}", escaped(&t.name), pairs(key, escaped).join("&"))
}

#[track_caller]
fn body(reply: Reply) -> String {
    assert_eq!(reply.status, 200, "{reply:?}");
    reply.body
}

impl Way<'_> {
    pub fn get(&self, key: &Row) -> Option<Row> {
        let raw: Option<Raw> = match self {
            Self::Http(t, server) => match server.ask("GET", &url(t, "row", key), &[], "") {
                reply if reply.status == 404 && reply.json()["error"] == "no_row" => None,
                reply => Some(serde_json::from_str(&body(reply)).unwrap()),
            },
            Self::Command(t) => serde_json::from_str(&command(t, key, &[])).unwrap(),
            Self::Library(table) => block_on(table.get(&to_json(key))).unwrap(),
        };
        raw.map(from_raw)
    }

    /// The command takes one key at a time.
    pub fn get_many(&self, keys: &[Row]) -> Vec<Option<Row>> {
        let objects = keys.iter().map(to_json).collect_vec();
        let raws = match self {
            Self::Http(t, server) => {
                let request = format!(r#"{{"keys": [{}]}}"#, objects.iter().join(","));
                serde_json::from_str::<Rows>(&body(server.ask("POST", &url(t, "rows", &Row::new()), &[], &request)))
                    .unwrap()
                    .rows
            }
            Self::Command(_) => return keys.iter().map(|key| self.get(key)).collect(),
            Self::Library(table) => block_on(table.get_many(&objects)).unwrap(),
        };
        raws.into_iter().map(|raw| raw.map(from_raw)).collect()
    }

    pub fn explain(&self, key: &Row) -> Value {
        match self {
            Self::Http(t, server) => {
                serde_json::from_str(&body(server.ask("GET", &(url(t, "row", key) + "&explain=true"), &[], "")))
            }
            Self::Command(t) => serde_json::from_str(&command(t, key, &["--explain"])),
            Self::Library(table) => serde_json::to_value(block_on(table.explain(&to_json(key))).unwrap()),
        }
        .unwrap()
    }

    /// Every row, by pages of at most `limit`. The command chooses its own pages.
    pub fn partition(&self, key: &Row, limit: usize) -> Vec<Row> {
        let (mut all, mut cursor) = (Vec::new(), None::<String>);
        loop {
            let page = match self {
                Self::Http(t, server) => {
                    let after = cursor.map_or_else(String::new, |cursor| format!("&cursor={cursor}"));
                    let path = format!("{}&limit={limit}{after}", url(t, "rows", key));
                    serde_json::from_str(&body(server.ask("GET", &path, &[], ""))).unwrap()
                }
                Self::Command(t) => return command(t, key, &["--partition"]).lines().map(row).collect(),
                Self::Library(table) => {
                    let page = block_on(table.page(&to_json(key), limit, cursor.as_deref())).unwrap();
                    Rows { rows: page.rows, cursor: page.cursor }
                }
            };
            assert!(page.rows.len() <= limit);
            all.extend(page.rows.into_iter().map(|raw| from_raw(raw.unwrap())));
            cursor = page.cursor;
            if cursor.is_none() {
                return all;
            }
        }
    }
}

/// Loads records, which must all be sound, in a way that every strategy allows.
pub fn load(t: &Table, records: impl IntoIterator<Item = impl ToString>) {
    let lines: String = records.into_iter().map(|record| record.to_string() + "\n").collect();
    let settings = std::fs::read_to_string(t.sandbox.folder().join("lastword.toml")).unwrap();
    let as_of = ["--as-of", &from_now(0)];
    t.try_load("rows.jsonl", lines, if settings.contains("\"pause\"") { &as_of } else { &[] }).ok();
}

pub fn stream(t: &Table, records: impl IntoIterator<Item = impl ToString>) {
    t.topic.send(records.into_iter().map(|record| Message::new(record.to_string())));
    t.consume().counts(json!({"rejected": 0}));
}

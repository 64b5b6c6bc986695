//! A leader, its followers and its claims, as the model keeps them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use futures::future::join_all;
use itertools::Itertools;
use lastword_core::error::Result;
use lastword_core::model::{Cell, Cells, Layout, Part, Record, Reject, StoredCell, StoredRow};

use super::cluster::Cluster;
use super::table::Table;
use crate::table::followers::Followers;
use crate::write::follow::{Tables, Target};

/// `None` stands for the leader.
#[derive(Default)]
pub struct Keyspace {
    tables: BTreeMap<Option<Target>, Table>,
    /// The name of each entry that a map of claims has had. Its place here is its column in the model.
    entry_names: Vec<Vec<u8>>,
}

impl Keyspace {
    pub fn write(&mut self, target: Option<Target>, layout: &Layout, record: &Record, now: i64) {
        let (table, key) = (self.tables.entry(target).or_default(), record.cells.prefix(layout.key_len));
        let (version, expires, data) = (record.version, record.expires, record.cells.iter().skip(layout.key_len));
        match (record.removes(now), layout.part) {
            (true, _) => table.delete(key, version),
            (false, Part::Claims) => {
                let map = data.last().and_then(Cell::value).unwrap();
                let name = Cells::read(&map[4..]).next().and_then(Cell::value).unwrap();
                let column = self.entry_names.iter().position(|known| known == name).unwrap_or_else(|| {
                    self.entry_names.push(name.to_vec());
                    self.entry_names.len() - 1
                });
                table.write(key, Some(column), Cell::Value(&map[4..]), version, expires);
            }
            (false, part) => {
                data.enumerate().for_each(|(column, cell)| table.write(key, Some(column), cell, version, expires));
                table.write(
                    key,
                    None,
                    if part == Part::Rows { Cell::Value(&[]) } else { Cell::Unset },
                    version,
                    expires,
                );
            }
        }
    }

    pub fn read(&self, target: Option<Target>, layout: &Layout, key: &[u8], now: i64) -> Option<StoredRow> {
        if layout.part != Part::Claims {
            return self.tables.get(&target)?.read(key, layout.data().len(), now);
        }
        let row = self.tables.get(&target)?.read(key, self.entry_names.len(), now)?;
        let entries = row.cells.into_iter().filter_map(|cell| cell.value).collect_vec();
        let value = Some([(entries.len() as i32).to_be_bytes().to_vec(), entries.concat()].concat());
        Some(StoredRow { cells: vec![StoredCell { value, ..StoredCell::default() }], ..row })
    }

    pub fn rows(&self, target: Option<Target>, layout: &Layout, now: i64) -> Vec<StoredRow> {
        let keys = self.tables.get(&target).into_iter().flat_map(Table::keys);
        keys.filter_map(|key| self.read(target, layout, key, now)).collect()
    }
}

/// One writer's connection.
pub struct Client {
    pub cluster: Rc<Cluster<Keyspace>>,
    pub followers: Arc<Followers>,
    /// For a deliberately broken writer, which reads the claims before its own has landed: those that it holds back.
    pub held_back: Option<RefCell<Vec<Record>>>,
}

impl Client {
    pub fn layout(&self, target: Option<Target>) -> Arc<Layout> {
        match target {
            None => self.followers.leader.clone(),
            Some(Target::Claims) => self.followers.claims.clone(),
            Some(Target::Rows(follower)) => self.followers.all[follower].layout().clone(),
            Some(Target::Statics(follower)) => self.followers.all[follower].layout().statics.clone().unwrap(),
        }
    }

    pub async fn send(&self, target: Option<Target>, records: &[Record]) {
        let send = |record: &Record| {
            let (layout, record) = (self.layout(target), record.clone());
            self.cluster.request(move |keyspace, now| keyspace.write(target, &layout, &record, now))
        };
        join_all(records.iter().map(send)).await;
    }

    async fn fetch(&self, target: Option<Target>, keys: &[&Cells], own: Vec<Record>) -> Vec<Option<StoredRow>> {
        let fetch = |key: &&Cells| {
            let (layout, key, own) = (self.layout(target), key.as_bytes().to_vec(), own.clone());
            self.cluster.request(move |keyspace, now| {
                let stored = keyspace.read(target, &layout, &key, now);
                let Some(own) = own.first() else { return stored };
                // The broken writer counts its own claim in.
                let mut map = stored.map_or(vec![0; 4], |row| row.cells[0].value.clone().unwrap());
                map[3] += 1;
                map.extend(&own.cells.iter().last().and_then(Cell::value).unwrap()[4..]);
                Some(StoredRow {
                    cells: vec![StoredCell { value: Some(map), ..StoredCell::default() }],
                    ..StoredRow::default()
                })
            })
        };
        join_all(keys.iter().map(fetch)).await
    }

    pub async fn scan(&self, target: Option<Target>) -> Vec<StoredRow> {
        let layout = self.layout(target);
        self.cluster.request(move |keyspace, now| keyspace.rows(target, &layout, now)).await
    }
}

pub fn as_record(row: &StoredRow, now: i64) -> Record {
    row.to_record(row.newest_cell(), now)
}

impl Tables for Client {
    fn now(&self) -> i64 {
        self.cluster.clock.get()
    }

    async fn sleep(&self, micros: i64) {
        self.cluster.sleep(micros).await;
    }

    async fn write(&self, target: Target, records: &[Record]) -> Result<Vec<(usize, Reject)>> {
        match (&self.held_back, records) {
            (Some(held), [claim]) if target == Target::Claims && !claim.delete => held.borrow_mut().push(claim.clone()),
            _ => self.send(Some(target), records).await,
        }
        Ok(Vec::new())
    }

    async fn read(&self, target: Target, keys: &[&Cells]) -> Result<Vec<Option<StoredRow>>> {
        let held = self.held_back.as_ref().map(RefCell::take).unwrap_or_default();
        let rows = self.fetch(Some(target), keys, held.clone()).await;
        self.send(Some(Target::Claims), &held).await;
        Ok(rows)
    }

    async fn read_leader(&self, keys: &[&Cells]) -> Result<Vec<Option<Record>>> {
        Ok(self
            .fetch(None, keys, Vec::new())
            .await
            .iter()
            .map(|row| Some(as_record(row.as_ref()?, self.now())))
            .collect())
    }

    async fn keys_in(&self, follower: usize, partition: &Cells) -> Result<Vec<Cells>> {
        let keys = self.scan(Some(Target::Rows(follower))).await.into_iter().map(|row| row.key);
        Ok(keys.filter(|key| key.as_bytes().starts_with(partition.as_bytes())).collect())
    }
}

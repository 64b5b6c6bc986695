//! Each strategy's table, and the way that a plain CQL client reads it, as the manual gives them.

use std::rc::Rc;

use itertools::Itertools;

use super::{Sandbox, Table, Value};

pub const STRATEGIES: [&str; 5] = ["timestamp", "lwt", "split-row", "pause", "eventual"];

impl Table {
    /// Table `t` in a sandbox of its own, with the key `id int`, the `columns`, and what `strategy` needs.
    pub fn under(strategy: &str, columns: &str) -> Self {
        Self::partitioned(strategy, columns, 1)
    }

    /// [`Self::under`], with a topic of several partitions.
    pub fn partitioned(strategy: &str, columns: &str, partitions: i32) -> Self {
        Self::within(&Sandbox::new(), strategy, columns, partitions)
    }

    /// [`Self::partitioned`], in a given sandbox.
    pub fn within(sandbox: &Rc<Sandbox>, strategy: &str, columns: &str, partitions: i32) -> Self {
        Self::keyed(sandbox, "t", strategy, &format!("id int, {columns}"), ("id", &[]), partitions)
    }

    /// A table with any key: the partition's columns, and each clustering column with its order, as in `c DESC`.
    pub fn keyed(
        sandbox: &Rc<Sandbox>,
        name: &str,
        strategy: &str,
        columns: &str,
        key: (&str, &[&str]),
        partitions: i32,
    ) -> Self {
        let (own, channel) = match strategy {
            "lwt" => (", version bigint, deleted boolean", None),
            "split-row" => (", version bigint, deleted boolean, channel text", Some("channel ASC")),
            _ => ("", None),
        };
        let orders = key.1.iter().copied().chain(channel).collect_vec();
        let clustering = orders.iter().map(|order| format!(", {}", order.rsplit_once(' ').unwrap().0)).join("");
        let mut definition = format!("({columns}{own}, PRIMARY KEY (({}){clustering}))", key.0);
        if !orders.is_empty() {
            definition += &format!(" WITH CLUSTERING ORDER BY ({})", orders.join(", "));
        }
        let table = Self::define(sandbox, name, &definition, partitions);
        table.configure(&format!("strategy = '{strategy}'"));
        table
    }

    /// Moves the settings and the topic to another table of the keyspace, which must exist.
    pub fn succeeded_by(self, name: &str) -> Self {
        let name = format!("{}.{name}", self.sandbox.keyspace);
        self.sandbox.edit_config(|config| {
            let tables = config["tables"].as_table_mut().unwrap();
            let settings = tables.remove(&self.name).unwrap();
            tables.insert(name.clone(), settings);
        });
        Self { name, ..self }
    }

    /// The rows that a reader sees, in the order of `id`, without lastword's own columns.
    pub fn seen(&self) -> Vec<Value> {
        let is_live = |row: &Value| row.get("deleted").is_none_or(|deleted| deleted == false);
        let keys = self.rows().into_iter().chunk_by(|row| row["id"].clone());
        let winners =
            keys.into_iter().filter_map(|(_, rows)| rows.max_by_key(|row| (row["version"].as_i64(), !is_live(row))));
        let content = |mut row: Value| {
            row.as_object_mut().unwrap().retain(|name, _| !["version", "deleted", "channel"].contains(&name.as_str()));
            row
        };
        winners.filter(is_live).map(content).collect()
    }

    /// What `lastword get` prints for a key.
    #[track_caller]
    pub fn get(&self, key: &[&str]) -> Value {
        self.sandbox.program("lastword").args(&["get", &self.name]).args(key).run().ok().json()
    }
}

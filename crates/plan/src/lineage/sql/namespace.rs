//! Where a script's unqualified names point, which `USE` and its like change.
//!
//! | After | `orders` is | `sales.orders` is |
//! |---|---|---|
//! | `USE dw` | `dw.orders` | `sales.orders` |
//! | `USE CATALOG main; USE SCHEMA dw` | `main.dw.orders` | `main.sales.orders` |
//! | Snowflake's `USE main` | `main.public.orders` | `main.sales.orders` |
//! | `SET search_path = dw, public` | `orders`, as only the database knows which has it | `sales.orders` |

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::Dialect;
use crate::lineage::fold;
use crate::template::pattern;

static USE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?i)\Ause\s+(?:(?<kind>catalog|database|schema|namespace)\s+)?(?<name>(?:[\w.-]|"[^"]*"|`[^`]*`|'[^']*')+)\s*\z"#,
    )
});
/// PostgreSQL's search path, and BigQuery's default dataset.
static SET: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?is)\Aset\s+(?:(?:session|local)\s+)?(?:(?:search_path|@@dataset_id)\s*(?:=|to\b)|schema\s)(?<names>.*)\z",
    )
});
static RESET: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\Areset\s+search_path\b"));
static PLAIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\A[\w.-]+\z"));

/// Each part is `None` while it is whatever the script's client has chosen.
#[derive(Default)]
pub struct Namespace {
    catalog: Option<String>,
    schema: Option<String>,
}

impl Namespace {
    /// Takes note of a statement, if it is one that changes the namespace.
    pub fn follow(&mut self, statement: &str, dialect: Dialect) {
        if let Some(found) = USE.captures(statement) {
            let kind = found.name("kind").map(|kind| kind.as_str().to_lowercase());
            self.enter(kind.as_deref(), unquoted(&found["name"]), dialect);
        } else if let Some(found) = SET.captures(statement) {
            let names = found["names"].split(',').map(unquoted);
            let only = names.filter(|name| !matches!(name.as_str(), "$user" | "pg_catalog" | "pg_temp")).exactly_one();
            self.schema = only.ok().filter(|name| name != "default" && PLAIN.is_match(name));
        } else if RESET.is_match(statement) {
            self.schema = None;
        }
    }

    fn enter(&mut self, kind: Option<&str>, name: String, dialect: Dialect) {
        match (name.split_once('.'), kind, dialect) {
            (Some((catalog, schema)), ..) => (self.catalog, self.schema) = (Some(catalog.into()), Some(schema.into())),
            (None, None | Some("database"), Dialect::Snowflake) => {
                (self.catalog, self.schema) = (Some(name), Some("public".into()));
            }
            (None, Some("catalog"), _) => (self.catalog, self.schema) = (Some(name), Some("default".into())),
            (None, ..) => self.schema = Some(name),
        }
    }

    /// A table's name with the parts that the script has left out.
    pub fn qualify(&self, name: &str) -> String {
        let left_out = match name.split('.').count() {
            1 => [&self.catalog, &self.schema],
            2 => [&self.catalog, &None],
            _ => [&None, &None],
        };
        left_out.into_iter().flatten().map(String::as_str).chain([name]).join(".")
    }
}

fn unquoted(name: &str) -> String {
    fold(&name.trim().replace('\'', "\""))
}

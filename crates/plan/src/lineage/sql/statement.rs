//! What each kind of statement does to tables.
//!
//! Definitions and loads are read from their first words, as their options differ in each dialect and name no table.
//! The token scan then checks every statement: a name that it finds, and that nothing has accounted for, makes it a guess.

use std::collections::HashSet;

use sqlparser::tokenizer::{Location, TokenWithSpan};

use super::Dialect;
use super::guess::scan;
use super::tokens::{Name, Tokens};
use crate::lineage::Access;

/// These may be followed by the words that tables follow, and touch no rows.
const IDLE: &str = "GRANT|REVOKE|SHOW|DESC|DESCRIBE|COMMENT|LOCK|UNLOCK|UNCACHE|FLUSH|PUT|GET";
const NO_TABLES: &str = "USE|START|COMMIT|ROLLBACK|SAVEPOINT|RELEASE|END|APPLY|RESET|UNSET|CLEAR|RELOAD|QUIT|EXIT|\
                         CONSISTENCY|SERIAL|PAGING|TRACING|LIST|REMOVE|DEALLOCATE|DISCARD|CHECKPOINT";
const UPKEEP: &str = "ANALYZE|OPTIMIZE|VACUUM|REINDEX|CLUSTER|REFRESH";
const TABLES: &str = "TABLE|VIEW|COLUMNFAMILY";
const OBJECTS: &str = "TABLE|VIEW|COLUMNFAMILY|INDEX|FUNCTION|PROCEDURE|TRIGGER|DATABASE|SCHEMA|KEYSPACE";
const REFRESH: &str = "a refresh reads the tables of its view, which it does not name";
const CONDITIONS: &str = "IF|NOT|EXISTS|ONLY";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Read,
    /// It is made for this session alone.
    Temporary,
    Write,
    Drop,
}

#[derive(Default)]
pub struct Findings {
    pub effects: Vec<(Effect, Name)>,
    /// Why they are only a guess.
    pub guess_reason: Option<String>,
    accounted: HashSet<Location>,
}

impl Findings {
    pub fn add(&mut self, effect: Effect, name: Name) {
        self.pass(name.at);
        self.effects.push((effect, name));
    }

    /// The name there is no table.
    pub fn pass(&mut self, at: Location) {
        self.accounted.insert(at);
    }

    pub fn mark_guessed(&mut self, cause: impl Into<String>) {
        self.guess_reason.get_or_insert_with(|| cause.into());
    }

    /// Adds what the token scan finds beyond what is accounted for, and gives the first of those names.
    pub fn scan(&mut self, t: &[TokenWithSpan]) -> Option<String> {
        let before = self.effects.len();
        for (access, name) in scan(t) {
            if !self.accounted.contains(&name.at) {
                self.add(if access == Access::Read { Effect::Read } else { Effect::Write }, name);
            }
        }
        self.effects.get(before).map(|(_, name)| name.text.clone())
    }
}

pub struct StatementReader {
    pub dialect: Dialect,
    pub found: Findings,
}

pub fn read(t: &[TokenWithSpan], dialect: Dialect) -> Findings {
    let t = match t.skip(0, "BEGIN|EXPLAIN|ANALYZE|VERBOSE|UNLOGGED|COUNTER") {
        _ if t.is(0, IDLE)
            || (t.is(0, "EXPLAIN") && !t.iter().take(4).any(|it| it.to_string().eq_ignore_ascii_case("analyze"))) =>
        {
            &[]
        }
        at if t.is(0, "BEGIN|EXPLAIN") && !t.is(at, "TRANSACTION|WORK|ISOLATION") => &t[at..],
        _ => t,
    };
    let mut reader = StatementReader { dialect, found: Findings::default() };
    reader.statement(t);
    if let Some(name) = reader.found.scan(t) {
        reader.found.mark_guessed(format!("`{name}` looks like a table, in a place that is not understood"));
    }
    reader.found
}

impl StatementReader {
    fn statement(&mut self, t: &[TokenWithSpan]) {
        let first = |words| t.is(0, words);
        let object = (1..t.len().min(16)).find(|&at| t.is(at, OBJECTS)).unwrap_or(t.len());
        let (on_table, named) = (t.is(object, TABLES), t.skip(object + 1, CONDITIONS));
        if t.is_empty() || first(NO_TABLES) || first("BEGIN") {
            // It changes no table.
        } else if first("SELECT|WITH|FROM|VALUES|TABLE|(|INSERT|REPLACE|UPDATE|DELETE|MERGE|BATCH") {
            self.rows(t);
        } else if first("SET|DECLARE|ASSERT") {
            self.subqueries(t);
        } else if first("CREATE") {
            self.create(t, object, named);
        } else if first("ALTER") && on_table {
            self.alter(t, named);
        } else if first("DROP") && on_table {
            self.take_all(Effect::Drop, t, named);
        } else if first("DROP") && t.is(object, "DATABASE|SCHEMA|KEYSPACE") {
            self.found.mark_guessed("it drops tables that it does not name");
        } else if first("ALTER|DROP") {
            // It changes no table.
        } else if first("TRUNCATE") {
            self.take_all(Effect::Write, t, t.skip(t.skip(1, TABLES), CONDITIONS));
        } else if first("MSCK|REPAIR|UNDROP|RESTORE|IMPORT") && on_table {
            self.take(Effect::Write, t, named);
        } else if first("RENAME") {
            t.level(2).filter(|&at| t.is(at - 1, "TABLE|,")).for_each(|at| self.rename(t, at));
        } else if first("LOAD") && t.is(1, "DATA|XML") {
            self.load(t);
        } else if first("COPY") {
            self.copy(t);
        } else if first("EXPORT") && t.is(1, "DATA") {
            self.defined_as(t, 2);
        } else if first("CACHE") && (named..t.len()).any(|at| t.starts_query(at)) {
            self.define(Effect::Temporary, t, named);
        } else if first("CACHE|EXPORT") && on_table {
            self.take(Effect::Read, t, named);
        } else if first("REFRESH") && t.is(1, "MATERIALIZED") {
            self.take(Effect::Write, t, t.skip(named, "CONCURRENTLY"));
            self.found.mark_guessed(REFRESH);
        } else if first(UPKEEP) {
            let at = t.level(1).find(|&at| !t.is(at, "(|TABLE|FULL|FREEZE|VERBOSE|ANALYZE|LOCAL|CONCURRENTLY"));
            if let Some(at) = at {
                self.take_all(Effect::Read, t, at);
            }
        } else {
            self.found.mark_guessed(format!("what `{}` does to tables cannot be told", t[0]));
        }
    }

    /// Notes the name at `at`, and gives the position after it.
    pub(super) fn take(&mut self, effect: Effect, t: &[TokenWithSpan], at: usize) -> usize {
        let Some((name, next)) = t.name(at) else {
            self.found.mark_guessed("the name of a table is missing");
            return at;
        };
        if t.get(next).is_some_and(|it| it.span.start == t[next - 1].span.end) && !t.is(next, "(|)|,") {
            self.found.mark_guessed(format!("the name `{}` goes on with `{}`", name.text, t[next]));
        }
        self.found.add(effect, name);
        next
    }

    fn take_all(&mut self, effect: Effect, t: &[TokenWithSpan], at: usize) {
        let mut next = self.take(effect, t, at);
        while t.is(next, ",") {
            next = self.take(effect, t, t.skip(next + 1, "ONLY"));
        }
    }

    /// CQL has no joins or subqueries, so there the token scan is exact.
    fn rows(&mut self, t: &[TokenWithSpan]) {
        if self.dialect != Dialect::Cql {
            self.query(t);
        } else if self.found.scan(t).is_none() {
            self.found.mark_guessed("the name of a table is missing");
        }
    }

    fn create(&mut self, t: &[TokenWithSpan], object: usize, named: usize) {
        let has = |words| (1..object).any(|at| t.is(at, words));
        if t.is(object, TABLES) && !t.is(named, "FUNCTION") && !has("STREAM") {
            self.define(if has("TEMP|TEMPORARY|VOLATILE") { Effect::Temporary } else { Effect::Write }, t, named);
        } else if let Some(on) = t.level(object).find(|&at| t.is(object, "INDEX") && t.is(at, "ON")) {
            self.take(Effect::Read, t, t.skip(on + 1, "TABLE|ONLY"));
        } else if (0..t.len()).any(|at| t.is(at, "PROCEDURE|TRIGGER|LANGUAGE|STREAM|PIPE|TASK|CLONE")) {
            self.found.mark_guessed("what this definition does to tables cannot be told");
        }
    }

    fn define(&mut self, effect: Effect, t: &[TokenWithSpan], named: usize) {
        let next = self.take(effect, t, named);
        for at in t.level(next).take_while(|&at| !t.starts_query(at)) {
            if t.is(at, "LIKE|CLONE") || (at == next && t.is(at, "COPY") && !t.is(at + 1, "GRANTS")) {
                self.take(Effect::Read, t, at + 1);
            } else if (t.is(at, "(|PARTITION") && t.is(at + 1, "LIKE|OF")) || t.is(at, "INHERITS") {
                self.take_all(Effect::Read, t, at + 2);
            } else if t.is(at, "(") {
                for like in t.level(at + 1).filter(|&like| t.is(like, "LIKE") && t.is(like - 1, ",")) {
                    self.take(Effect::Read, t, like + 1);
                }
            } else if t.is(at, "EXECUTE")
                || (t.is(at, "AS") && !t.is(at - 1, "STORED") && !t.starts_query(at + 1) && !t.is(at + 1, "VALUES|'"))
            {
                self.found.mark_guessed("its query cannot be told");
            }
        }
        self.defined_as(t, next);
    }

    fn defined_as(&mut self, t: &[TokenWithSpan], from: usize) {
        let bounds = |at: usize| t.is(at - 1, "VALUES") && t.is(at, "FROM");
        let Some(start) = t.level(from).find(|&at| t.starts_query(at) && !bounds(at)) else { return };
        let end = t.level(start + 1).find(|&at| t.is(at, "WITH") && t.is(at + 1, "NO|DATA|CHECK|LOCAL|CASCADED"));
        let end = if t.is(start, "(") && t.is(t.closing(start) + 1, "WITH") { Some(t.closing(start) + 1) } else { end };
        self.rows(&t[start..end.unwrap_or(t.len())]);
    }

    fn alter(&mut self, t: &[TokenWithSpan], named: usize) {
        let next = self.take(Effect::Write, t, named);
        for at in t.level(next) {
            if t.is(at, "RENAME") && t.is(at + 1, "TO|AS") && !t.is(at + 2, "PARTITION") {
                self.moved(t, named);
                self.take(Effect::Write, t, at + 2);
            } else if t.is(at, "REBUILD") {
                self.found.mark_guessed(REFRESH);
            } else if t.is(at, "WITH") && (t.is(at - 1, "SWAP") || t.is(at + 1, "TABLE")) {
                self.moved(t, t.skip(at + 1, "TABLE"));
                t.is(at - 1, "SWAP").then(|| self.moved(t, named));
            } else if t.is(at, "ATTACH|DETACH") {
                self.moved(t, at + 2);
            } else if t.is(at, "AS") && t.starts_query(at + 1) {
                return self.defined_as(t, at);
            } else if (t.is(at, "SET") && t.is(at + 1, "SCHEMA"))
                || (t.is(at, "RENAME") && t.name(at + 1).is_some_and(|(_, end)| end == t.len()))
            {
                self.found.mark_guessed("the table's new name is not understood");
            }
        }
    }

    /// The rows leave this table, which is both a read and a write.
    fn moved(&mut self, t: &[TokenWithSpan], at: usize) -> usize {
        self.take(Effect::Read, t, at);
        self.take(Effect::Write, t, at)
    }

    fn rename(&mut self, t: &[TokenWithSpan], old: usize) {
        let next = self.moved(t, old);
        self.take(Effect::Write, t, t.skip(next, "TO"));
    }

    fn load(&mut self, t: &[TokenWithSpan]) {
        let into = t.level(0).find(|&at| t.is(at, "INTO|OVERWRITE")).unwrap_or(t.len());
        let named = t.skip(into, "INTO|OVERWRITE|TEMP|TEMPORARY|TABLE");
        self.take(if t.is(named - 2, "TEMP|TEMPORARY") { Effect::Temporary } else { Effect::Write }, t, named);
    }

    /// `COPY a FROM …`, `COPY a TO …`, and Snowflake's `COPY INTO a FROM b`, where either may be a stage or a path.
    fn copy(&mut self, t: &[TokenWithSpan]) {
        let way = t.level(1).find(|&at| t.is(at, "FROM|TO")).unwrap_or(t.len());
        match t.skip(1, "INTO|BINARY") {
            at if t.name(at).is_some() => {
                _ = self.take(if t.is(way, "FROM") { Effect::Write } else { Effect::Read }, t, at)
            }
            _ if t.is(1, "INTO") && t.name(way + 1).is_some() => _ = self.take(Effect::Read, t, way + 1),
            _ => self.subqueries(t),
        }
    }
}

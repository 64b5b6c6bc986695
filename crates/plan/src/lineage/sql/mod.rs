//! The lineage of a SQL script, statement by statement.

mod dialect;
mod guess;
mod namespace;
mod query;
mod rewrite;
mod split;
mod statement;
mod tokens;
mod walk;

use std::collections::HashSet;
use std::sync::LazyLock;

use itertools::{Itertools, chain};
use regex::Regex;
use sqlparser::tokenizer::Token;

pub use self::dialect::Dialect;
use self::namespace::Namespace;
use self::statement::{Effect, Findings};
use super::variables::Scope;
use super::{Access, Lineage, Lookup, REFERENCE, Traced, unknown};
use crate::template::pattern;

const LONGEST_STATEMENT: usize = 1 << 20;

/// A chain of 50,000 additions is a tree of that depth, which sqlparser drops by recursion.
const STACK: usize = 256 << 20;

const QUOTED: &str = r#"'[^']*'|"[^"]*""#;
static PSQL: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r#"{QUOTED}|::|\B:(?:"(?<name>\w+)"|(?<bare>[A-Za-z_]\w*))"#)));
static PSQL_TEXT: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"{QUOTED}|\B:'\w+'")));
static SNOWSQL: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"{QUOTED}|&\{{(?<name>\w+)\}}|(?:&|\B\$)(?<bare>[A-Za-z_]\w*)")));
static SETTING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?is)\A(?:(?:set|!define)\s+([\w.:-]+)\s*=|\\set\s+(\w+))\s*(.*?)\s*\z"));
/// A later line that starts like a statement of its own.
static RUNS_ON: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\n\s*(?:insert|create|drop|alter|truncate|merge|update|delete|load|replace)\s"));
static IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?i)\b(?:identifier|table)\s*\(\s*(?:'([\w."`]+)'|(lwvar\w+))\s*\)|\bidentifier\s*\([^()]*\)"#)
});

/// What lasts from one statement of a script to the next.
struct Session<'a> {
    dialect: Dialect,
    scope: Scope<'a>,
    namespace: Namespace,
    temporary: HashSet<String>,
    /// Kept to the end, as a script may drop a temporary table before it makes it.
    drops: Vec<(String, u32)>,
    lineage: &'a mut Lineage,
}

impl Dialect {
    pub fn trace(self, script: &Traced, given: Lookup<'_>, lineage: &mut Lineage) {
        let trace = || {
            let (namespace, temporary, drops) = Default::default();
            let mut session = Session { dialect: self, scope: Scope::new(given), namespace, temporary, drops, lineage };
            for statement in &self.statements(script) {
                session.take(statement);
            }
            for (name, line) in &session.drops {
                session.lineage.add(Access::Write, name, *line);
            }
        };
        let ended = std::thread::scope(|scope| {
            std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, trace).is_ok_and(|it| it.join().is_ok())
        });
        if !ended {
            lineage.guess(script.line(0), "the parser has failed");
        }
    }

    /// The variables that a script sets itself.
    pub fn settings(self, script: &Traced) -> HashSet<String> {
        let name = |statement: &Traced| {
            Some(SETTING.captures(&statement.text)?.extract::<2>().1[0].rsplit(':').next()?.to_owned())
        };
        self.statements(script).iter().filter_map(name).collect()
    }
}

impl Session<'_> {
    fn take(&mut self, statement: &Traced) {
        let statement = self.scope.fill(statement, &REFERENCE);
        let statement = match self.dialect {
            Dialect::Postgres => {
                let statement = statement.replace(&PSQL_TEXT, |found| found[0].starts_with(':').then(|| "''".into()));
                self.scope.fill(&statement, &PSQL)
            }
            Dialect::Snowflake => self.scope.fill(&statement, &SNOWSQL),
            _ => statement,
        };
        if let Some((_, [name, value])) = SETTING.captures(&statement.text).map(|found| found.extract()) {
            self.scope.set(name, if statement.text.starts_with('\\') { value.trim_matches('\'') } else { value });
            // There a value is any text. Elsewhere it may be a query.
            let is_text =
                matches!(self.dialect, Dialect::Hive | Dialect::Spark) || statement.text.starts_with(['\\', '!']);
            if is_text && !RUNS_ON.is_match(value) {
                return;
            }
        }
        let statement = statement.replace(&IDENTIFIER, |found| {
            Some(found.get(1).or(found.get(2)).map_or_else(|| unknown("IDENTIFIER"), |name| name.as_str().into()))
        });
        let starts = chain!([0], statement.text.match_indices('\n').map(|(at, _)| at + 1)).collect_vec();
        let line = |line: u64| statement.line(starts.get((line as usize).saturating_sub(1)).copied().unwrap_or(0));
        for Findings { mut effects, guess_reason, .. } in self.read(&statement.text) {
            if let Some(cause) = guess_reason {
                self.lineage.guess(statement.line(0), cause);
            }
            // `CREATE TEMP TABLE a AS SELECT * FROM a` reads the permanent table.
            effects.sort_by_key(|(effect, name)| (*effect, name.at));
            for (effect, name) in effects {
                self.note(effect, name.text, line(name.at.line));
            }
        }
        self.namespace.follow(&statement.text, self.dialect);
    }

    fn read(&self, text: &str) -> Vec<Findings> {
        static IDLE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?i)\A(?:\\(?:echo|timing|pset|unset|x|t|a|q|(?:un)?restrict)\b|!(?:set|print|echo|connect|quit|outputformat)\b|(?:add|delete|list)\s+(?:jar|file|archive)|(?:put|get)\s)",
            )
        });
        let text = text.strip_prefix('\\').filter(|rest| rest.to_lowercase().starts_with("copy")).unwrap_or(text);
        let guessed = |cause: String, text: &str| {
            let mut found = Findings::default();
            found.mark_guessed(cause);
            found.scan(&tokens::rough(text, 1));
            vec![found]
        };
        if IDLE.is_match(text) {
            return Vec::new();
        } else if text.len() > LONGEST_STATEMENT {
            return guessed(
                "the statement is past the limit of 1 MiB".into(),
                &text[..text.floor_char_boundary(LONGEST_STATEMENT)],
            );
        }
        let (tokens, strings) = match tokens::tokenize(text, self.dialect) {
            (Ok(tokens), strings) => (tokens, strings),
            (Err(cause), _) => return guessed(format!("the statement could not be parsed ({cause})"), text),
        };
        // A variable may have held several statements.
        let statements = tokens.split(|it| it.token == Token::SemiColon);
        let mut found = statements.map(|tokens| statement::read(tokens, self.dialect)).collect_vec();
        static TELLS: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?i)\A(?:set|show|desc|describe|comment|lock|unlock|uncache|flush)\b"));
        if let Some(next) = RUNS_ON.find(text).filter(|_| TELLS.is_match(text)) {
            found.extend(guessed("a semicolon seems to be missing".into(), &text[next.start()..]));
        }
        // What is run from a string, or defined by one, is worth a look. That of a plain query is data.
        static RUNS: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?i)\A\s*(?:do|prepare|create\b[^(]*\b(?:function|procedure|task))\b|\bexecute\b|\bdblink\b|\bexternal_query\b",
            )
        });
        static FOREIGN: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?is)\Acreate\b.*\boptions\b.*\b(?:dbtable|query)\b\W*'"));
        if self.dialect == Dialect::Spark && FOREIGN.is_match(text) {
            for found in &mut found {
                found.mark_guessed("it reads a table that only its options name");
            }
        }
        if let Some(guessed_statement) =
            found.iter_mut().find(|found| found.guess_reason.is_some()).filter(|_| RUNS.is_match(text))
        {
            for (line, string) in &strings {
                guessed_statement.scan(&tokens::rough(string, *line));
            }
        }
        found
    }

    fn note(&mut self, effect: Effect, name: String, line: u32) {
        let of_session = ["pg_temp.", "global_temp.", "_session."].iter().any(|schema| name.starts_with(schema));
        let qualified = self.namespace.qualify(&name);
        match effect {
            Effect::Drop if self.temporary.remove(&name) => {}
            _ if of_session || self.temporary.contains(&name) => {}
            Effect::Temporary => {
                self.drops.retain(|(dropped, _)| *dropped != qualified);
                self.temporary.insert(name);
            }
            Effect::Drop => self.drops.push((qualified, line)),
            Effect::Read => self.lineage.add(Access::Read, &qualified, line),
            Effect::Write => self.lineage.add(Access::Write, &qualified, line),
        }
    }
}

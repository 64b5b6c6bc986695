//! Queries and inserts. What sqlparser lacks is removed or rewritten, and it parses the rest.

use itertools::{Itertools, chain};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::rewrite::{simplify, without_scripts};
use super::statement::{Effect, StatementReader};
use super::tokens::{Tokens, made};
use super::walk::walk;

const MOST_TOKENS: usize = 100_000;

/// Queries whose tables are read.
type Parts = Vec<Vec<TokenWithSpan>>;

impl StatementReader {
    /// A statement of the form `[WITH …] [FROM …] INSERT …`, with any number of inserts, or any other query or change.
    pub(super) fn query(&mut self, t: &[TokenWithSpan]) {
        let t = &without_scripts(t)[..];
        let verb = t.level(0).find(|&at| t.is(at, "SELECT|FROM|INSERT|REPLACE|UPDATE|DELETE|MERGE")).unwrap_or(0);
        let inserts =
            t.level(0).filter(|&at| t.is(at, "INSERT|REPLACE") && (at == verb || t.is(at + 1, "INTO|OVERWRITE")));
        let inserts = inserts.collect_vec();
        let Some(&first) = inserts.first().filter(|_| t.is(verb, "FROM|INSERT|REPLACE")) else { return self.parse(t) };
        let mut parts = Parts::from_iter((verb < first).then(|| [&made("SELECT *"), &t[verb..first]].concat()));
        for (start, end) in chain!(inserts, [t.len()]).tuple_windows() {
            self.insert(&t[start..end], &mut parts);
        }
        self.parse_all(&t[..verb], parts);
    }

    fn insert(&mut self, t: &[TokenWithSpan], parts: &mut Parts) {
        let target = t.skip(1, "INTO|OVERWRITE|TABLE|IGNORE|LOW_PRIORITY|HIGH_PRIORITY|DELAYED");
        let several = t.is(target, "ALL|FIRST") && t.is(target + 1, "INTO|WHEN");
        let head =
            if several || t.is(target, "LOCAL|DIRECTORY") { target } else { self.take(Effect::Write, t, target) };
        let body = t.level(head).find(|&at| t.starts_query(at) || (!several && t.is(at, "VALUES|VALUE|SET")));
        let body = body.unwrap_or(t.len());
        if body == t.len() {
            self.found.mark_guessed("the query of this `INSERT` cannot be told");
        }
        for into in (head..body).filter(|&at| several && t.is(at, "INTO")) {
            self.take(Effect::Write, t, into + 1);
        }
        let tail =
            t.level(body).find(|&at| t.is(at, "RETURNING") || (t.is(at, "ON") && t.is(at + 1, "CONFLICT|DUPLICATE")));
        let tail = if t.starts_query(body) { tail.unwrap_or(t.len()) } else { body };
        parts.extend((body < tail).then(|| t[body..tail].to_vec()));
        parts.extend(subqueries(&t[tail..]));
    }

    /// The queries in brackets, wherever they stand.
    pub(super) fn subqueries(&mut self, t: &[TokenWithSpan]) {
        self.parse_all(&[], subqueries(t));
    }

    fn parse_all(&mut self, with: &[TokenWithSpan], parts: Parts) {
        if !(with.is_empty() && parts.is_empty()) {
            let parts = parts.iter().flat_map(|part| chain!(made("UNION ALL ("), part.iter().cloned(), made(")")));
            self.parse(&chain!(with.iter().cloned(), made("SELECT x"), parts).collect_vec());
        }
    }

    /// Each of sqlparser's dialects lacks something that its generic one has.
    fn parse(&mut self, t: &[TokenWithSpan]) {
        if t.len() > MOST_TOKENS {
            return self.found.mark_guessed(format!("the statement is past the limit of {MOST_TOKENS} tokens"));
        }
        let plain = simplify(t);
        let parse = |dialect| {
            let mut parser = Parser::new(dialect).with_recursion_limit(200).with_tokens_with_locations(plain.clone());
            parser.parse_statement().and_then(|statement| parser.expect_token(&Token::EOF).map(|_| statement))
        };
        match parse(self.dialect.parser()).or_else(|error| parse(&GenericDialect).map_err(|_| error)) {
            Ok(statement) => walk(&statement, self.dialect, &mut self.found),
            Err(error) => {
                let error = error.to_string();
                let cause =
                    error.trim_start_matches("sql parser error: ").split(" at Line: ").next().unwrap_or_default();
                self.found.mark_guessed(format!("the statement could not be parsed ({cause})"));
            }
        }
    }
}

fn subqueries(t: &[TokenWithSpan]) -> Parts {
    let (mut parts, mut at) = (Parts::new(), 0);
    while let Some(open) = (at..t.len()).find(|&at| t.is(at, "(") && !t.is(at + 1, "(") && t.starts_query(at)) {
        at = t.closing(open);
        parts.push(t[open + 1..at].to_vec());
    }
    parts
}

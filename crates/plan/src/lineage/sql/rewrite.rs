//! Rewrites what sqlparser lacks into something that it has, and that names the same tables.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::tokens::{Tokens, made};

pub fn simplify(t: &[TokenWithSpan]) -> Vec<TokenWithSpan> {
    let targets = t.level(0).take_while(|&at| t.is(0, "UPDATE") && !t.is(at, "SET")).filter(|&at| t.is(at, ","));
    let (targets, mut plain, mut window, mut skipped) = (Vec::from_iter(targets), Vec::new(), 0, 0);
    for at in 0..t.len() {
        let (after, token) =
            (|words| t.is(at.wrapping_sub(1), words), |back: usize| t.get(at.wrapping_sub(back)).map(|it| &it.token));
        let sum = matches!((token(2), token(1)), (Some(Token::Plus | Token::Minus), Some(Token::Number(..))));
        if t.is(at, "(") && after("OVER") && at > window {
            window = t.closing(at);
        } else if t.is(at, "FOR")
            && t.is(at + 1, "SYSTEM_TIME|SYSTEM_VERSION")
            && (t.is(at + 4, "'") || t.get(at + 4).is_some_and(is_number))
        {
            skipped = at + 5;
        }
        let replacement = if at < skipped || (sum && t.is(at, "DAY|DAYS|MONTHS|YEARS|HOURS")) {
            Vec::new()
        } else if t.is(at, "TABLE") && t.starts_query(at) && (at == 0 || after("(|UNION|ALL|EXCEPT|INTERSECT")) {
            made("SELECT * FROM")
        } else if at < window && t.is(at, "DISTRIBUTE|CLUSTER") && t.is(at + 1, "BY") {
            made("PARTITION")
        } else if at < window && t.is(at, "SORT") && t.is(at + 1, "BY") {
            made("ORDER")
        } else if t.is(at, "DIV")
            && !after("SELECT|,|(|AS|BY|FROM|JOIN")
            && (t.is(at + 1, "(") || t.get(at + 1).is_some_and(is_number))
        {
            made("*")
        } else if targets.binary_search(&at).is_ok() {
            made("CROSS JOIN")
        } else {
            vec![t[at].clone()]
        };
        plain.extend(replacement);
    }
    plain
}

fn is_number(it: &TokenWithSpan) -> bool {
    matches!(it.token, Token::Number(..))
}

/// Makes a plain `SELECT` of Hive's `SELECT TRANSFORM (…) USING '…' AS …`, and of its `MAP` and `REDUCE`.
pub fn without_scripts(t: &[TokenWithSpan]) -> Vec<TokenWithSpan> {
    const AFTER: &str = "FROM|WHERE|CLUSTER|DISTRIBUTE|SORT|ORDER|GROUP|LIMIT|INSERT|UNION";
    // For each open bracket, where its last such clause could have begun.
    let (mut plain, mut starts, mut at) = (Vec::new(), vec![None], 0);
    while at < t.len() {
        let script = t.is(at, "USING") && t.is(at + 1, "'");
        match starts.last_mut() {
            Some(Some(start)) if script => {
                plain.truncate(*start);
                plain.extend(made("SELECT x"));
                at = t.level(at).take_while(|&at| !t.is(at, AFTER)).last().unwrap_or(at);
                at = if t.is(at, "(") { t.closing(at) } else { at } + 1;
                continue;
            }
            Some(start) if t.is(at, "SELECT") || (t.is(at, "MAP|REDUCE") && !t.is(at + 1, "(")) => {
                *start = Some(plain.len())
            }
            _ if t.is(at, "(") => starts.push(None),
            _ if t.is(at, ")") => drop(starts.pop()),
            _ => {}
        }
        plain.push(t[at].clone());
        at += 1;
    }
    plain
}

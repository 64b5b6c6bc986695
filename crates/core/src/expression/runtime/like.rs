//! The patterns of `LIKE` and `ILIKE`.

use super::text::lower;
use crate::expression::limits::MAX_PATTERN_BYTES;
use crate::model::Reason;

#[derive(Debug, Clone)]
pub struct Pattern {
    pieces: Vec<Piece>,
    ignores_case: bool,
}

#[derive(Debug, Clone)]
enum Piece {
    Literal(String),
    /// `_`
    One,
    /// `%`
    Any,
}

impl Pattern {
    pub fn new(pattern: &str, escape: Option<char>, ignores_case: bool) -> Result<Self, Reason> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(
                format!("the pattern of LIKE is longer than {MAX_PATTERN_BYTES} bytes, which is the limit").into()
            );
        }
        let mut pieces = Vec::new();
        let mut characters = pattern.chars();
        while let Some(character) = characters.next() {
            let literal = match character {
                _ if Some(character) == escape => {
                    characters.next().ok_or("the pattern of LIKE ends with its escape character")?
                }
                '%' | '_' => {
                    pieces.push(if character == '%' { Piece::Any } else { Piece::One });
                    continue;
                }
                _ => character,
            };
            let literal = if ignores_case { literal.to_lowercase().next().unwrap_or(literal) } else { literal };
            match pieces.last_mut() {
                Some(Piece::Literal(text)) => text.push(literal),
                _ => pieces.push(Piece::Literal(literal.into())),
            }
        }
        Ok(Self { pieces, ignores_case })
    }

    /// After a mismatch only the latest `%` takes another character: an earlier one could gain nothing by it.
    pub fn matches(&self, text: &str) -> bool {
        let text = if self.ignores_case { lower(text.into()) } else { text.into() };
        let (mut pieces, mut rest) = (&self.pieces[..], &*text);
        let mut after_any = None;
        loop {
            let matched = match pieces {
                [] if rest.is_empty() => return true,
                [] => None,
                [Piece::Any] => return true,
                [Piece::Any, later @ ..] => {
                    after_any = Some((later, rest));
                    Some(rest)
                }
                [Piece::One, ..] => without_first(rest),
                [Piece::Literal(literal), ..] => rest.strip_prefix(literal.as_str()),
            };
            if let Some(matched) = matched {
                (pieces, rest) = (&pieces[1..], matched);
                continue;
            }
            after_any = after_any.and_then(|(later, tried)| Some((later, without_first(tried)?)));
            let Some(retry) = after_any else { return false };
            (pieces, rest) = retry;
        }
    }
}

fn without_first(text: &str) -> Option<&str> {
    let mut characters = text.chars();
    characters.next().map(|_| characters.as_str())
}

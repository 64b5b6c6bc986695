//! Functions of text. Places and lengths count characters, from 1. A result borrows from its argument where it can.

use std::borrow::Cow;
use std::ops::Range;

use itertools::Itertools;

use super::value::{Value, mistyped};
use crate::expression::limits::MAX_TEXT_BYTES;
use crate::model::Reason;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TextFunction {
    Lower,
    Upper,
    Trim,
    TrimStart,
    TrimEnd,
    Length,
    Substring,
    Left,
    Right,
    Replace,
    SplitPart,
    Position,
    PadStart,
    PadEnd,
    StartsWith,
}

/// Fails if a text of this many bytes may not be built.
pub fn check_size(bytes: usize) -> Result<(), Reason> {
    if bytes > MAX_TEXT_BYTES {
        return Err(
            format!("a text in the expression grows past {} MiB, which is the limit", MAX_TEXT_BYTES >> 20).into()
        );
    }
    Ok(())
}

impl TextFunction {
    /// `rest` has the arguments after the first, of which none is NULL.
    pub fn apply<'a>(self, text: Cow<'a, str>, rest: &[Value]) -> Result<Value<'a>, Reason> {
        use Value::{Int, Text};
        let range = match (self, rest) {
            (Self::Lower, []) => return Ok(Text(lower(text))),
            (Self::Upper, []) => return Ok(Text(upper(text))),
            (Self::Length, []) => return Ok(Int(count(&text))),
            (Self::StartsWith, [Text(start)]) => return Ok(Value::Bool(text.starts_with(&**start))),
            (Self::Position, [Text(sought)]) => {
                return Ok(Int(text.find(&**sought).map_or(0, |at| count(&text[..at]) + 1)));
            }
            (Self::Replace, [Text(old), Text(new)]) => return replace(text, old, new).map(Text),
            (Self::PadStart | Self::PadEnd, [Int(length)]) => return self.pad(text, *length, " ").map(Text),
            (Self::PadStart | Self::PadEnd, [Int(length), Text(fill)]) => {
                return self.pad(text, *length, fill).map(Text);
            }
            (Self::Trim | Self::TrimStart | Self::TrimEnd, []) => self.trim(&text, |c| c == ' '),
            (Self::Trim | Self::TrimStart | Self::TrimEnd, [Text(set)]) => self.trim(&text, |c| set.contains(c)),
            (Self::Substring, [Int(from)]) => after(&text, from - 1)..text.len(),
            (Self::Substring, [_, Int(..0)]) => return Err("the length of a substring is negative".into()),
            (Self::Substring, [Int(from), Int(length)]) => after(&text, from - 1)..after(&text, from - 1 + length),
            (Self::Left, [Int(length @ 0..)]) => 0..after(&text, *length),
            (Self::Left, [Int(dropped)]) => 0..after(&text, count(&text) + dropped),
            (Self::Right, [Int(length @ 0..)]) => after(&text, count(&text) - length)..text.len(),
            (Self::Right, [Int(dropped)]) => after(&text, -dropped)..text.len(),
            (Self::SplitPart, [Text(separator), Int(number)]) => part(&text, separator, *number)?,
            _ => return Err(mistyped()),
        };
        Ok(Text(slice(text, range)))
    }

    fn trim(self, text: &str, is_trimmed: impl Fn(char) -> bool) -> Range<usize> {
        let end = if self == Self::TrimStart { text.len() } else { text.trim_end_matches(&is_trimmed).len() };
        let start = if self == Self::TrimEnd { 0 } else { end - text[..end].trim_start_matches(&is_trimmed).len() };
        start..end
    }

    fn pad<'a>(self, text: Cow<'a, str>, length: i64, fill: &str) -> Result<Cow<'a, str>, Reason> {
        let missing = length - count(&text);
        if missing <= 0 || fill.is_empty() {
            let end = after(&text, length);
            return Ok(slice(text, 0..end));
        }
        let (repeats, tail) = ((missing / count(fill)) as usize, &fill[..after(fill, missing % count(fill))]);
        check_size(repeats.saturating_mul(fill.len()).saturating_add(tail.len() + text.len()))?;
        let padding = fill.repeat(repeats);
        Ok(if self == Self::PadStart { [&padding, tail, &text].concat() } else { [&text, &*padding, tail].concat() }
            .into())
    }
}

fn count(text: &str) -> i64 {
    text.chars().count() as i64
}

/// The place in bytes after this many characters, within the text.
fn after(text: &str, characters: i64) -> usize {
    text.char_indices().nth(characters.max(0) as usize).map_or(text.len(), |(at, _)| at)
}

fn slice(text: Cow<'_, str>, range: Range<usize>) -> Cow<'_, str> {
    match text {
        Cow::Borrowed(text) => text[range].into(),
        Cow::Owned(mut text) => {
            text.truncate(range.end);
            text.drain(..range.start);
            text.into()
        }
    }
}

/// Each character becomes one character, whatever stands around it, as in PostgreSQL.
pub fn lower(mut text: Cow<'_, str>) -> Cow<'_, str> {
    if !text.is_ascii() {
        return text.chars().map(|c| c.to_lowercase().next().unwrap_or(c)).collect();
    }
    if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        text.to_mut().make_ascii_lowercase();
    }
    text
}

fn upper(mut text: Cow<'_, str>) -> Cow<'_, str> {
    if !text.is_ascii() {
        return text.chars().map(|c| c.to_uppercase().exactly_one().unwrap_or(c)).collect();
    }
    if text.bytes().any(|byte| byte.is_ascii_lowercase()) {
        text.to_mut().make_ascii_uppercase();
    }
    text
}

fn replace<'a>(text: Cow<'a, str>, old: &str, new: &str) -> Result<Cow<'a, str>, Reason> {
    let matches = if old.is_empty() { 0 } else { text.matches(old).count() };
    if matches == 0 {
        return Ok(text);
    }
    check_size(matches.saturating_mul(new.len()).saturating_add(text.len() - matches * old.len()))?;
    Ok(text.replace(old, new).into())
}

/// Where the part of this number lies. A negative number counts from the end.
fn part(text: &str, separator: &str, number: i64) -> Result<Range<usize>, Reason> {
    if number == 0 {
        return Err("split_part is asked for part 0, and parts count from 1".into());
    }
    if separator.is_empty() {
        return Ok(0..if number.abs() == 1 { text.len() } else { 0 });
    }
    let index = if number > 0 { number - 1 } else { text.split(separator).count() as i64 + number };
    let mut start = 0;
    for (at, part) in text.split(separator).enumerate() {
        if at as i64 == index {
            return Ok(start..start + part.len());
        }
        start += part.len() + separator.len();
    }
    Ok(0..0)
}

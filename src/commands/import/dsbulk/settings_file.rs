//! Reads DSBulk's settings file, which is in HOCON.
//!
//! The format passes over a missing include and an unset variable, and the parser over whatever is still open at the
//! end of a file. Each would lose options unseen, so the file and its includes are examined too.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use hocon_rs::parser::HoconParser;
use hocon_rs::parser::read::StrRead;
use hocon_rs::raw::field::ObjectField;
use hocon_rs::raw::include::{Inclusion, Location};
use hocon_rs::raw::raw_object::RawObject;
use hocon_rs::raw::raw_value::RawValue;
use lastword_core::error::{Code, Error, Result};
use serde_json::Value;

use crate::commands::import::options::Options;

const ENDINGS: [&str; 2] = ["conf", "json"];

pub fn read(path: &Path, options: &mut Options) -> Result<Value> {
    // For any other ending, the parser would read a file of the same stem in this one's place.
    if !has_known_ending(path) {
        return Err(unreadable(path, "the name of DSBulk's settings must end in .conf or .json"));
    }
    let mut survey = Survey { options, seen: HashSet::new(), optional: Vec::new() };
    survey.file(path)?;
    let settings: Value = hocon_rs::Config::parse_file(path, None).map_err(|error| unreadable(path, error))?;
    for parts in survey.optional {
        let name = parts.join(".");
        let is_in_file = parts.iter().try_fold(&settings, |value, part| value.get(part)).is_some();
        if !is_in_file && std::env::var(&name).is_err() {
            let remedy = "it is not set here; set it as it is for DSBulk, or remove it from the file";
            survey.options.differs(&format!("${{?{name}}}"), remedy);
        }
    }
    Ok(settings)
}

fn has_known_ending(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ENDINGS.iter().any(|known| ending == *known))
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(Code::Arguments, format!("cannot read {}: {cause}", path.display()))
}

/// A walk through a file and all that it includes.
struct Survey<'o> {
    options: &'o mut Options,
    seen: HashSet<PathBuf>,
    /// The name in each `${?NAME}`, split at its dots.
    optional: Vec<Vec<String>>,
}

impl Survey<'_> {
    fn file(&mut self, path: &Path) -> Result<()> {
        if !self.seen.insert(path.canonicalize().map_err(|error| unreadable(path, error))?) {
            return Ok(());
        }
        let text = std::fs::read_to_string(path).map_err(|error| unreadable(path, error))?;
        let object = parse(&text).map_err(|cause| unreadable(path, cause))?;
        self.object(&object, path)
    }

    fn object(&mut self, object: &RawObject, file: &Path) -> Result<()> {
        object.0.iter().try_for_each(|field| match field {
            ObjectField::Inclusion { inclusion, .. } => self.include(inclusion, file),
            ObjectField::KeyValue { value, .. } => self.value(value, file),
            ObjectField::NewlineComment(_) => Ok(()),
        })
    }

    fn value(&mut self, value: &RawValue, file: &Path) -> Result<()> {
        match value {
            RawValue::Object(object) => self.object(object, file),
            RawValue::Array(items) => items.0.iter().try_for_each(|item| self.value(item, file)),
            RawValue::Concat(parts) => parts.get_values().iter().try_for_each(|part| self.value(part, file)),
            RawValue::AddAssign(added) => self.value(added, file),
            RawValue::Substitution(variable) if variable.optional => {
                self.optional.push(variable.path.as_path().into_iter().map(str::to_owned).collect());
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn include(&mut self, inclusion: &Inclusion, file: &Path) -> Result<()> {
        let name = inclusion.path.as_str();
        if inclusion.location == Some(Location::Url) || name.contains("://") {
            return Err(unreadable(file, "it includes a URL; save that as a file, and include the file"));
        }
        let target = file.with_file_name("").join(name);
        let candidates = match target.extension() {
            None => ENDINGS.map(|ending| target.with_extension(ending)).to_vec(),
            Some(_) => vec![target],
        };
        let found = Vec::from_iter(candidates.into_iter().filter(|path| has_known_ending(path) && path.is_file()));
        let is_in_working_folder =
            || file.with_file_name(".").canonicalize().ok() == Path::new(".").canonicalize().ok();
        let fault = match inclusion.location {
            Some(Location::Classpath) => Some("lastword has no classpath; include that file by its path"),
            Some(Location::File) if Path::new(name).is_relative() && !is_in_working_folder() => {
                Some("DSBulk looks for it in its working folder, and lastword beside the file; give its whole path")
            }
            _ if found.is_empty() => Some("no such .conf or .json file is here; put it in place, or remove the line"),
            _ => None,
        };
        if let Some(fault) = fault {
            self.options.differs(&inclusion.to_string(), fault);
        }
        found.iter().try_for_each(|path| self.file(path))
    }
}

/// No error quotes the text, which may hold a password.
fn parse(text: &str) -> Result<RawObject, String> {
    if text.contains('\r') && !text.contains('\n') {
        return Err("its lines end in CR alone, which ends no line in HOCON; save it with LF or CRLF".into());
    }
    check_all_is_closed(text)?;
    let attempt = |text: &str| HoconParser::new(StrRead::new(text)).parse().map_err(|error| error.to_string());
    attempt(text).map_err(|fault| {
        // The parser tells no position, so this finds the fewest lines that have the same error.
        let ends = Vec::from_iter(text.match_indices('\n').map(|(end, _)| end));
        let line = 1 + ends.partition_point(|end| attempt(&text[..=*end]).err().as_ref() != Some(&fault));
        format!("line {line} is not valid HOCON; a value with a sign such as : or \\ needs quotes, and \\ is doubled")
    })
}

/// A quote must close on its line, and a bracket or a triple quote before the end.
fn check_all_is_closed(text: &str) -> Result<(), String> {
    let unclosed = |what: &str, rest: &str| {
        let line = 1 + text[..text.len() - rest.len()].matches('\n').count();
        format!("line {line} opens {what} that is not closed")
    };
    let (mut rest, mut brackets) = (text, Vec::new());
    while let Some(letter) = rest.chars().next() {
        let after = &rest[letter.len_utf8()..];
        rest = if let Some(inner) = rest.strip_prefix("\"\"\"") {
            inner.split_once("\"\"\"").ok_or_else(|| unclosed("a triple quote", rest))?.1.trim_start_matches('"')
        } else if letter == '"' {
            after_closing_quote(after).ok_or_else(|| unclosed("a quote", rest))?
        } else if letter == '#' || rest.starts_with("//") {
            rest.split_once('\n').map_or("", |(_, next_line)| next_line)
        } else {
            if matches!(letter, '{' | '[') {
                brackets.push(rest);
            } else if matches!(letter, '}' | ']') {
                brackets.pop();
            }
            after
        };
    }
    brackets.pop().map_or(Ok(()), |rest| Err(unclosed("a bracket", rest)))
}

fn after_closing_quote(text: &str) -> Option<&str> {
    let mut is_escaped = false;
    for (place, letter) in text.char_indices().take_while(|(_, letter)| *letter != '\n') {
        if letter == '"' && !is_escaped {
            return Some(&text[place + 1..]);
        }
        is_escaped = letter == '\\' && !is_escaped;
    }
    None
}

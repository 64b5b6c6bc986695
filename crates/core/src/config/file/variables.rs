//! `${VAR}` and `${VAR:-default}`. They are replaced after the file is parsed, so a value can never be taken for TOML.

use std::env::VarError;

use toml::Value;

use super::Origins;
use crate::config::schema;
use crate::error::Result;

/// Gives a variable's value.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Result<String, VarError>;

/// How the name of a variable that holds a secret ends.
const SECRET_ENDINGS: [&str; 12] = [
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "SECRET",
    "TOKEN",
    "SALT",
    "PEPPER",
    "CREDENTIALS",
    "API_KEY",
    "ACCESS_KEY",
    "SECRET_KEY",
    "PRIVATE_KEY",
];

/// The sections, and the keys of the other sections, whose values are shown in messages or stored in `lastword_state`.
const PUBLIC_SECTIONS: [&str; 3] = ["include", "defaults", "tables"];
const PUBLIC_KEYS: [&str; 5] = ["nodes", "datacenter", "brokers", "group", "region"];

const FORMS: &str = "a variable is written ${NAME} or ${NAME:-default}, and `$${` gives a plain `${`";

pub fn environment(name: &str) -> Result<String, VarError> {
    std::env::var(name)
}

/// For a check that logs in nowhere.
pub fn environment_without_secrets(name: &str) -> Result<String, VarError> {
    if is_secret(name) { Ok("unread".into()) } else { environment(name) }
}

fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn is_public(path: &[String]) -> bool {
    path.first().is_some_and(|section| PUBLIC_SECTIONS.contains(&section.as_str()))
        || path.get(1).is_some_and(|key| PUBLIC_KEYS.contains(&key.as_str()))
}

/// Replaces the variables in the setting that `path` leads to, and in all that it holds.
pub fn expand_value(value: &mut Value, path: &[String], lookup: Lookup<'_>, origins: &mut Origins) -> Result<()> {
    match value {
        Value::String(typed) if typed.contains("${") => {
            let text = expand(typed, path, lookup).map_err(|cause| origins.fault(path, cause))?;
            origins.note_expansion(&text, typed);
            *value = with_its_type(text, path);
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                expand_value(item, &[path, &[index.to_string()]].concat(), lookup, origins)?;
            }
        }
        Value::Table(table) => {
            for (key, inner) in table.iter_mut() {
                expand_value(inner, &[path, std::slice::from_ref(key)].concat(), lookup, origins)?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// A number or a boolean only where the setting takes one, so that a topic may be named `2024`.
fn with_its_type(text: String, path: &[String]) -> Value {
    match (text.parse::<bool>(), text.parse::<i64>()) {
        (Ok(truth), _) if schema::takes(path, "boolean") => Value::Boolean(truth),
        (_, Ok(number)) if schema::takes(path, "integer") => Value::Integer(number),
        _ => Value::String(text),
    }
}

/// Replaces the variables in a text of the setting that `path` leads to. No error quotes the text or a value.
pub fn expand(typed: &str, path: &[String], lookup: Lookup<'_>) -> Result<String, String> {
    let (mut text, mut rest) = (String::new(), typed);
    while let Some((before, after)) = rest.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            text.extend([before, "${"]);
            rest = after;
            continue;
        }
        let (reference, after) = after.split_once('}').ok_or(FORMS)?;
        text.push_str(before);
        text.push_str(&value_of(reference, path, lookup)?);
        rest = after;
    }
    Ok(text + rest)
}

/// `reference` is what stands between the braces.
fn value_of(reference: &str, path: &[String], lookup: Lookup<'_>) -> Result<String, String> {
    let (name, default) = reference.split_once(":-").map_or((reference, None), |(name, text)| (name, Some(text)));
    let is_name =
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_name || reference.contains("${") {
        return Err(FORMS.into());
    }
    if is_secret(name) && is_public(path) {
        return Err(format!(
            "by its name {name} holds a secret, and this setting is shown in messages or stored in Cassandra; if it is \
             no secret, give the variable another name"
        ));
    }
    let fault = match (lookup(name), default) {
        (Err(VarError::NotUnicode(_)), _) => return Err(format!("the environment variable {name} is not UTF-8")),
        (Ok(value), _) if !value.is_empty() => return Ok(value),
        (_, Some(default)) => return Ok(default.into()),
        // Many pipelines pass on a variable that they lack as an empty one.
        (Ok(_), None) => "is empty",
        (Err(VarError::NotPresent), None) => "is not set",
    };
    Err(format!("the environment variable {name} {fault}; set it, or give a default, as in ${{{name}:-default}}"))
}

/// The settings as they must be typed to be read as they are.
pub fn escaped(settings: toml::Table) -> toml::Table {
    fn escape(value: Value) -> Value {
        match value {
            Value::String(text) => Value::String(text.replace("${", "$${")),
            Value::Array(items) => Value::Array(items.into_iter().map(escape).collect()),
            Value::Table(table) => Value::Table(escaped(table)),
            other => other,
        }
    }
    settings.into_iter().map(|(key, value)| (key, escape(value))).collect()
}

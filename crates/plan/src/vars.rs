//! Declared variables, their types, and the values that are given for them.

use std::collections::BTreeMap;

use minijinja::value::ValueKind;
use serde_json::Value as Json;

use crate::error::{Place, Result};
use crate::template::{Value, ValueTemplate, Vars, from_json, is_list};
use crate::yaml::Node;

/// Variables as they are stored and handed to commands.
pub type Stored = BTreeMap<String, Json>;

/// The sequencer sets these itself.
pub const BUILT_IN: [&str; 6] = ["run", "module", "instance", "attempt", "log", "reason"];

/// Has the counts of the loads before a step, unless the plan has a variable of its own by this name.
pub const LOADED: &str = "loaded";

pub fn store(vars: &Vars) -> Stored {
    vars.iter().map(|(name, value)| (name.clone(), serde_json::to_value(value).unwrap_or_default())).collect()
}

pub fn restore(stored: &Stored) -> Vars {
    stored.iter().map(|(name, value)| (name.clone(), from_json(value))).collect()
}

/// One `name: value` under `vars` or `for-each`.
#[derive(Debug, Clone)]
pub struct Binding {
    pub name: String,
    pub at: Place,
    pub shape: ValueTemplate,
    /// As it is written, to compare with another revision.
    pub definition: Json,
}

impl Binding {
    pub fn read_all(node: &Node, read: fn(&Node) -> Result<ValueTemplate>) -> Result<Vec<Self>> {
        let binding = |(name, (at, value)): (&String, &(Place, Node))| {
            check_name(name).map_err(|cause| at.invalid(cause))?;
            Ok(Self { name: name.clone(), at: at.clone(), shape: read(value)?, definition: value.json() })
        };
        node.pairs()?.iter().map(binding).collect()
    }

    pub fn is_required(&self) -> bool {
        matches!(&self.shape, ValueTemplate::Fixed(value) if value.is_none())
    }

    /// Whether its value cannot be had from `vars` yet.
    pub fn is_unresolved(&self, vars: &Vars) -> bool {
        let open = |text: &&crate::template::Template| {
            text.awaits(vars) || (text.lacks(vars).next().is_some() && text.value(vars).is_err())
        };
        self.shape.templates().iter().any(open)
    }

    /// Before a run, a value that cannot be had yet is left undefined.
    fn value(&self, vars: &Vars, when: When) -> Result<Value> {
        match when {
            When::BeforeRun if self.is_unresolved(vars) => Ok(Value::UNDEFINED),
            When::BeforeRun => Ok(self.shape.value(vars).unwrap_or_default()),
            When::Now => self.shape.value(vars),
        }
    }
}

/// When a variable is evaluated.
#[derive(Clone, Copy, PartialEq)]
pub enum When {
    /// A value that cannot be had yet is left undefined.
    BeforeRun,
    /// A value that cannot be had is an error.
    Now,
}

pub fn check_name(name: &str) -> Result<(), String> {
    if BUILT_IN.contains(&name) {
        return Err(format!("the sequencer sets the variable `{name}` itself; choose another name"));
    }
    if ["true", "false", "none", "True", "False", "None", "not"].contains(&name) {
        return Err(format!("`{name}` is a word of the template language; choose another name"));
    }
    let word = name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if !word || name.chars().next().is_none_or(char::is_numeric) {
        return Err(format!("a template could not name `{}`; use letters, digits and `_`", name.escape_debug()));
    }
    Ok(())
}

/// Sets each of `bindings` in turn, so that one can use those before it.
pub fn bind<'a>(bindings: impl IntoIterator<Item = &'a Binding>, vars: &mut Vars, when: When) -> Result<()> {
    for binding in bindings {
        vars.insert(binding.name.clone(), binding.value(vars, when)?);
    }
    Ok(())
}

/// Fills in a plan's defaults where `vars` has no value, and checks the types of the rest.
pub fn complete(declared: &[Binding], vars: &mut Vars, when: When) -> Result<()> {
    for binding in declared {
        let name = &binding.name;
        match vars.get(name) {
            Some(given) => {
                let default = binding.value(vars, When::BeforeRun)?;
                check_type(name, &default, given).map_err(|cause| binding.at.invalid(cause))?;
            }
            None if binding.is_required() => {
                return Err(binding.at.invalid(format_args!(
                    "`{name}` has no default; give it with --var {name}=VALUE, or in the `vars` of the entry or the caller"
                )));
            }
            None => bind([binding], vars, when)?,
        }
    }
    Ok(())
}

pub fn check_type(name: &str, default: &Value, given: &Value) -> Result<(), String> {
    match (type_of(default), type_of(given)) {
        (Some(declared), Some(found)) if declared != found => {
            Err(format!("`{name}` is {declared}, as its default shows, but was given {found}"))
        }
        _ => Ok(()),
    }
}

pub fn type_of(value: &Value) -> Option<&'static str> {
    match value.kind() {
        ValueKind::Undefined | ValueKind::None => None,
        ValueKind::Bool => Some("true or false"),
        ValueKind::Number => Some("a number"),
        ValueKind::Map => Some("a map"),
        _ if is_list(value) => Some("a list"),
        _ => Some("text"),
    }
}

/// Reads the V of `--var K=V` as the type of its default asks.
pub fn from_argument(text: &str, default: Option<&Value>, at: &Place) -> Result<Value> {
    let parsed = || Node::parse(text, &at.origin).map(|node| node.json());
    Ok(match default.and_then(type_of) {
        Some("text") => text.into(),
        Some(_) => Some(parsed()?).filter(|json| !json.is_null()).map_or_else(|| text.into(), |json| from_json(&json)),
        // With no type to go by, `1.10` and `a: b` stay as they were typed.
        None => match parsed() {
            Ok(json) if text.starts_with(['[', '{']) => from_json(&json),
            Ok(json @ (Json::Bool(_) | Json::Number(_))) if json.to_string().as_str() == text => from_json(&json),
            _ => text.into(),
        },
    })
}

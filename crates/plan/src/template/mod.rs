//! Values of a plan that hold `{{ ... }}`.

mod filters;
mod shell;
mod values;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;
use std::sync::LazyLock;

use itertools::Itertools;
pub use minijinja::Value;
use minijinja::value::ValueKind;
use minijinja::{Environment, ErrorKind};
use regex::Regex;
use serde_json::Value as Json;

pub use self::filters::matches;
pub use self::values::{from_json, is_list, marked, plain};
use crate::error::{Error, Place, Result, hint};
use crate::yaml::{Data, Node};

/// Variables by name. Before a run, [`Value::UNDEFINED`] stands for one whose value comes later.
pub type Vars = BTreeMap<String, Value>;

static PLAIN: LazyLock<Environment<'static>> = LazyLock::new(|| filters::environment(plain));
static SHELL: LazyLock<Environment<'static>> = LazyLock::new(|| filters::environment(shell::mark));
static SOURCE: LazyLock<Environment<'static>> = LazyLock::new(|| filters::environment(marked));
static SLICE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\[[^\[\]{}'"]*:[^\[\]{}'"]*\]"#));

/// For the regular expressions that are part of the code.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// A template whose syntax is valid.
#[derive(Debug, Clone)]
pub struct Template {
    pub at: Place,
    pub source: String,
    /// The variables and functions that it uses.
    pub names: BTreeSet<String>,
}

impl Template {
    pub fn new(source: &str, at: &Place) -> Result<Self> {
        let mut text = Self { at: at.clone(), source: source.into(), names: BTreeSet::new() };
        if source.contains('\0') {
            return Err(at.invalid("a value cannot hold the character NUL"));
        }
        if !text.is_literal() {
            let template = PLAIN.template_from_str(source).map_err(|error| text.fault(&error, &Vars::new()))?;
            text.names = template.undeclared_variables(false).into_iter().collect();
            // minijinja overlooks the variables of what is sliced, but not of what is indexed.
            if let Cow::Owned(indexed) = SLICE.replace_all(source, "[0]") {
                text.names
                    .extend(PLAIN.template_from_str(&indexed).iter().flat_map(|it| it.undeclared_variables(false)));
            }
        }
        Ok(text)
    }

    pub fn read(node: &Node) -> Result<Self> {
        Self::new(node.text()?, &node.at)
    }

    /// For keys that take an expression, with or without its braces.
    pub fn expression(node: &Node) -> Result<Self> {
        match node.text()? {
            source if source.contains("{{") => Self::read(node),
            source => Self::new(&format!("{{{{ {} }}}}", source.trim()), &node.at),
        }
    }

    pub fn is_literal(&self) -> bool {
        !self.source.contains("{{") && !self.source.contains("{%")
    }

    pub fn uses(&self, names: &BTreeSet<String>) -> bool {
        !self.names.is_disjoint(names)
    }

    /// Whether it uses a variable whose value comes later.
    pub fn awaits(&self, vars: &Vars) -> bool {
        self.names.iter().any(|name| vars.get(name).is_some_and(Value::is_undefined))
    }

    /// The variables that it uses and `vars` lacks.
    pub fn lacks<'a>(&'a self, vars: &'a Vars) -> impl Iterator<Item = &'a str> {
        let known = |name: &str| vars.contains_key(name) || PLAIN.globals().any(|(global, _)| global == name);
        self.names.iter().map(String::as_str).filter(move |name| !known(name))
    }

    pub fn render(&self, vars: &Vars) -> Result<String> {
        self.render_in(&PLAIN, vars)
    }

    pub fn parse<T: FromStr>(&self, vars: &Vars, what: &str) -> Result<T> {
        let text = self.render(vars)?;
        text.parse().map_err(|_| self.at.invalid(format_args!("expected {what}, but found `{}`", text.escape_debug())))
    }

    /// One expression and nothing else keeps its type; all else is text.
    pub fn value(&self, vars: &Vars) -> Result<Value> {
        let inner = self.source.trim_end_matches('\n').strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
        let Some(Ok(expression)) = inner.map(|inner| PLAIN.compile_expression(inner)) else {
            return self.render(vars).map(Value::from);
        };
        expression.eval(self.context(vars)).and_then(filters::evaluated).map_err(|error| self.fault(&error, vars))
    }

    /// Like [`Self::render`], but a list gives one word for each of its values.
    pub fn words(&self, vars: &Vars) -> Result<Vec<String>> {
        shell::words(&self.value(vars)?).map_err(|error| self.fault(&error, vars))
    }

    pub fn holds(&self, vars: &Vars) -> Result<bool> {
        let value = self.value(vars)?;
        // These texts are meant as no, although they are not empty.
        Ok(value.is_true()
            && !value.as_str().is_some_and(|text| ["false", "no", "off", "0"].contains(&&*text.trim().to_lowercase())))
    }

    /// The arguments of `sh` that run this as a script.
    pub fn shell(&self, vars: &Vars) -> Result<Vec<String>> {
        shell::arguments(&self.render_in(&SHELL, vars)?).map_err(|cause| self.at.invalid(cause))
    }

    /// With each value [`marked`].
    pub fn marked(&self, vars: &Vars) -> Result<String> {
        self.render_in(&SOURCE, vars)
    }

    fn render_in(&self, environment: &Environment<'_>, vars: &Vars) -> Result<String> {
        if self.is_literal() {
            return Ok(self.source.clone());
        }
        environment.render_str(&self.source, self.context(vars)).map_err(|error| self.fault(&error, vars))
    }

    fn context(&self, vars: &Vars) -> Value {
        let used = self.names.iter().filter_map(|name| Some((name.as_str(), vars.get(name)?.clone())));
        Value::from_pairs(used.chain([(filters::FOLDER, Value::from(self.at.folder().to_string_lossy()))]))
    }

    fn fault(&self, error: &minijinja::Error, vars: &Vars) -> Error {
        let line = self.source.lines().nth(error.line().unwrap_or(1).saturating_sub(1)).unwrap_or_default();
        let undefined = error.kind() == ErrorKind::UndefinedError || error.to_string().contains("undefined");
        let cause = undefined.then(|| self.missing(vars)).flatten().unwrap_or_else(|| match error.detail() {
            Some(detail) => format!("{}: {detail}", error.kind()),
            None => error.kind().to_string(),
        });
        // A template that is a whole file knows the line itself.
        let at = match error.line() {
            Some(line) if self.at.line == 0 => Place { line: line as u64, ..self.at.clone() },
            _ => self.at.clone(),
        };
        at.invalid(format_args!("in `{}`: {cause}", line.trim().chars().take(100).collect::<String>()))
    }

    /// Names the first variable or field that is not there.
    fn missing(&self, vars: &Vars) -> Option<String> {
        if let Some(name) = self.lacks(vars).next() {
            return Some(format!("there is no variable `{name}`{}", hint(name, vars.keys().map(String::as_str))));
        }
        PLAIN.template_from_str(&self.source).ok()?.undeclared_variables(true).iter().sorted().find_map(|path| {
            let mut parts = path.split('.');
            let mut owner = parts.next()?;
            let mut value = vars.get(owner)?.clone();
            for part in parts {
                let Some(inner) = value.get_attr(part).ok().filter(|inner| !inner.is_undefined()) else {
                    let fields = value.try_iter().ok().filter(|_| value.kind() == ValueKind::Map);
                    let fields = fields.into_iter().flatten().map(|field| field.to_string()).collect_vec();
                    return Some(format!("`{owner}` has no `{part}`{}", hint(part, fields.iter().map(String::as_str))));
                };
                (owner, value) = (part, inner);
            }
            None
        })
    }
}

/// Any value of a plan, with templates in its strings.
#[derive(Debug, Clone)]
pub enum ValueTemplate {
    Fixed(Value),
    Template(Template),
    List(Vec<ValueTemplate>),
    Map(Vec<(String, ValueTemplate)>),
}

impl ValueTemplate {
    pub fn read(node: &Node) -> Result<Self> {
        let shape = match &node.data {
            Data::Scalar(Json::String(_), _) => Self::Template(Template::read(node)?),
            Data::List(items) => Self::List(items.iter().map(Self::read).try_collect()?),
            Data::Map(pairs) => Self::Map(
                pairs.iter().map(|(key, (_, value))| Ok((key.clone(), Self::read(value)?))).collect::<Result<_>>()?,
            ),
            _ => return Ok(Self::Fixed(from_json(&node.json()))),
        };
        Ok(if shape.templates().iter().all(|text| text.is_literal()) {
            Self::Fixed(from_json(&node.json()))
        } else {
            shape
        })
    }

    pub fn templates(&self) -> Vec<&Template> {
        match self {
            Self::Fixed(_) => Vec::new(),
            Self::Template(text) => vec![text],
            Self::List(items) => items.iter().flat_map(Self::templates).collect(),
            Self::Map(pairs) => pairs.iter().flat_map(|(_, value)| value.templates()).collect(),
        }
    }

    pub fn value(&self, vars: &Vars) -> Result<Value> {
        match self {
            Self::Fixed(value) => Ok(value.clone()),
            Self::Template(text) => text.value(vars),
            Self::List(items) => items.iter().map(|item| item.value(vars)).collect::<Result<Vec<_>>>().map(Value::from),
            Self::Map(pairs) => {
                let pairs = pairs.iter().map(|(key, value)| Ok((key.as_str(), value.value(vars)?)));
                pairs.collect::<Result<Vec<_>>>().map(Value::from_pairs)
            }
        }
    }
}

//! The template language: Jinja, strict about unknown names, with a few additions for grids and days.

use std::path::{Path, PathBuf};

use chrono::{NaiveDate, TimeDelta};
use itertools::Itertools;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, ValueKind};
use minijinja::{Environment, Error, ErrorKind, State, UndefinedBehavior, Value};

use super::values::is_list;

/// Where `glob` finds the folder of the template's file. No template can use this name, as it holds a space.
pub const FOLDER: &str = "the folder";

pub fn environment(print: fn(&Value) -> Result<String, Error>) -> Environment<'static> {
    let mut environment = Environment::new();
    // Jinja's own `{#` would start a comment in the shell's `${#name}`.
    let syntax = SyntaxConfig::builder().comment_delimiters("{{#", "#}}").keep_trailing_newline(true).build();
    environment.set_syntax(syntax.unwrap_or_default());
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(5_000_000));
    environment.set_formatter(move |out, _, value| Ok(out.write_str(&print(value)?)?));
    environment.add_filter("unique", unique);
    environment.add_filter("append", append);
    environment.add_filter("flatten", flatten);
    environment.add_filter("add_days", add_days);
    environment.add_function("glob", glob);
    environment
}

fn invalid(detail: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, detail.into())
}

/// Evaluates lazy lists, and refuses a value that holds an undefined one.
pub fn evaluated(value: Value) -> Result<Value, Error> {
    match value.kind() {
        ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
        ValueKind::Seq | ValueKind::Iterable => value.try_iter()?.map(evaluated).collect(),
        _ => Ok(value),
    }
}

fn rows(grid: &Value) -> Result<impl Iterator<Item = Value> + use<>, Error> {
    if is_list(grid) { grid.try_iter() } else { Err(invalid(format!("expected a list, but found {}", grid.kind()))) }
}

/// Unlike Jinja's, this tells `a` from `A`: they may be two tables. The order of a row's fields does not count.
fn unique(grid: Value, options: Kwargs) -> Result<Value, Error> {
    let field: Option<&str> = options.get("attribute")?;
    options.assert_all_used()?;
    let keyed = rows(&grid)?.map(|row| {
        let key = field.map_or_else(|| Ok(row.clone()), |field| row.get_attr(field).and_then(evaluated))?;
        let mut key = serde_json::to_value(key).map_err(|error| invalid(error.to_string()))?;
        key.sort_all_objects();
        Ok::<_, Error>((key.to_string(), row))
    });
    keyed.process_results(|keyed| keyed.unique_by(|(key, _)| key.clone()).map(|(_, row)| row).collect())
}

fn append(grid: Value, row: Value) -> Result<Value, Error> {
    Ok(rows(&grid)?.chain([row]).collect())
}

fn flatten(grid: Value) -> Result<Value, Error> {
    Ok(rows(&grid)?.flat_map(|row| rows(&row).map_or_else(|_| vec![row.clone()], Iterator::collect)).collect())
}

fn add_days(day: &str, days: i64) -> Result<String, Error> {
    let moved = day.parse::<NaiveDate>().ok().and_then(|day| day.checked_add_signed(TimeDelta::try_days(days)?));
    moved.map(|day| day.to_string()).ok_or_else(|| invalid("`add_days` takes a day such as 2024-03-01"))
}

fn glob(state: &State<'_, '_>, pattern: &str) -> Result<Value, Error> {
    let folder = state.lookup(FOLDER).unwrap_or_default().to_string();
    let found = matches(Path::new(&folder), pattern).map_err(invalid)?;
    let names = found.iter().map(|path| path.to_str().map(Value::from));
    names.map(|name| name.ok_or_else(|| invalid("the name of a file is not UTF-8"))).collect()
}

/// The paths that fit `pattern`, in order, and relative to `folder` if the pattern is.
pub fn matches(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>, String> {
    let whole = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
    let found =
        glob::glob(&whole.to_string_lossy()).map_err(|error| format!("`{pattern}` is no glob: {}", error.msg))?;
    // As in a shell, `*` does not find the hidden files that editors and uploads leave.
    let hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let wanted = found.filter_ok(|path| !hidden(path) || hidden(Path::new(pattern)));
    let short = |path: PathBuf| match path.strip_prefix(folder) {
        Ok(relative) if Path::new(pattern).is_relative() => relative.into(),
        _ => path,
    };
    wanted.map_ok(short).try_collect().map_err(|error| error.to_string())
}

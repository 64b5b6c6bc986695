//! Finds tables in shell, Sqoop, Spark and workflow files, by the user's regular expressions.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Match, Regex};

use super::variables::Scope;
use super::{Access, Dialect, Lineage, Lookup, REFERENCE, Traced, assignments, fold, unknown};
use crate::template::pattern;

/// What counts of a match is its first group that took part, or else all of it.
#[derive(Debug, Default)]
pub struct Patterns {
    pub reads: Vec<Regex>,
    pub writes: Vec<Regex>,
    /// These find whole statements.
    pub sql: Vec<Regex>,
}

/// Stands for a quote within a value, which must not end the string that the value is put into.
const QUOTE: &str = "\u{e000}";
static MASKED: LazyLock<Regex> = LazyLock::new(|| pattern(QUOTE));
static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?m)^[ \t]*(?:#|//).*|[ \t]# [^"\n]*$|(?s:<!--.*?-->)"#));
static CONTINUATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"[ \t]*\\\r?\n[ \t]*"));
static COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\(([^()\n]*)\)|\\`|`([^`\n]*)`"));
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"\\\$|{}|\$(?<bare>\w+)", REFERENCE.as_str())));

/// Less the mark of an interpolated string, and what a shell would not take as part of the word.
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\A(?:[sf]")?([\w.:/=*@$`"'-]+)(?:[;)>|&]\S*)?\z"#));
/// The ways to set a variable that are not followed.
static ROUNDABOUT: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    let after_a_command = r"(?:[;&|({]|\b(?:then|do|else)|\b\w+=\S*)[ \t]+(\w+)=";
    [
        after_a_command,
        r#"\b(\w+)=(?:[^\s"']\S*|"[^"]*";|'[^']*';)[ \t]+[^\s#]"#,
        r"\bfor\s+(\w+)\s+in\b",
        r"\bread\s+(?:-\w+\s+)*(\w+)",
    ]
    .map(pattern)
});

impl Patterns {
    /// Tells whether any pattern has matched.
    pub fn trace(&self, text: &Traced, dialect: Dialect, given: Lookup<'_>, lineage: &mut Lineage) -> bool {
        let text = text.replace(&COMMENT, |_| Some(String::new())).replace(&CONTINUATION, |_| Some(" ".into()));
        let text = filled(&with_commands_apart(&text), given);
        let variables: HashSet<_> = assignments(&text.text).map(|(_, name, _)| name).collect();
        let mut matched = false;
        for (access, patterns) in [(Access::Read, &self.reads), (Access::Write, &self.writes)] {
            for found in matches(patterns, &text.text) {
                let (with_unknowns_named, line) = (found.as_str().trim(), text.line(found.start()));
                let name = NAME
                    .captures(with_unknowns_named)
                    .map(|name| name[1].replace(['"', '\''], ""))
                    .filter(|name| !name.is_empty());
                let quoted = text.text[..found.start()].ends_with(['"', '\'', ' ', '=', '>', '\n']);
                match name.filter(|_| quoted || !variables.contains(with_unknowns_named)) {
                    Some(name) => lineage.add(access, &fold(&name), line),
                    None => lineage.guess(line, format!("`{with_unknowns_named}` is no plain name of a table")),
                }
                matched = true;
            }
        }
        for found in matches(&self.sql, &text.text) {
            static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\\?\$(CONDITIONS)|\\(["`$])"#));
            let sql = text.slice(found.range()).replace(&MASKED, |_| Some("\"".into()));
            dialect.trace(&sql.replace(&ESCAPE, |found| Some(found.extract::<1>().1[0].into())), given, lineage);
            matched = true;
        }
        matched
    }
}

/// What `$(…)` puts out is not known, but its own words count: they get a line before the one that they are in.
fn with_commands_apart(text: &Traced) -> Traced {
    let (mut apart, mut start) = (Traced::default(), 0);
    for line in text.text.split_inclusive('\n') {
        let line = text.slice(start..start + line.len());
        start += line.text.len();
        let rest = line.replace(&COMMAND, |found| {
            // In SQL, backticks quote one word.
            let words = found.get(1).or(found.get(2).filter(|words| words.as_str().contains(' ')))?;
            apart.push(&format!("{}\n", words.as_str()), line.line(words.start()));
            Some(unknown("a command"))
        });
        apart.append(&rest, 0..rest.text.len());
    }
    apart
}

/// The variables whose value at a line depends on how the script runs.
fn unsteady(text: &str) -> HashSet<&str> {
    static BRANCH: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[ \t]*(?:if|case|for|while)\b"));
    let roundabout = ROUNDABOUT.iter().flat_map(|way| way.captures_iter(text));
    let values: HashMap<_, _> = assignments(text).map(|(_, name, value)| (name, value)).into_group_map();
    let branches = BRANCH.is_match(text);
    let varying = values.into_iter().filter(|(_, values)| branches && !values.iter().all_equal()).map(|(name, _)| name);
    roundabout.map(|found| found.extract::<1>().1[0]).chain(varying).collect()
}

/// Each variable has the value of the last assignment above it.
fn filled(text: &Traced, given: Lookup<'_>) -> Traced {
    let given = |name: &str| given(name).map(|value| value.replace('"', QUOTE));
    let (mut scope, mut filled, mut done) = (Scope::new(&given), Traced::default(), 0);
    let unsteady = unsteady(&text.text);
    for (end, name, value) in
        assignments(&text.text).filter(|(_, name, _)| !unsteady.contains(name)).chain([(text.text.len(), "", "")])
    {
        let piece = scope.fill(&text.slice(done..end), &VARIABLE);
        filled.append(&piece, 0..piece.text.len());
        scope.set(name, &scope.fill(&Traced::new(&value.replace("\\\"", QUOTE).replace('"', QUOTE)), &VARIABLE).text);
        done = end;
    }
    filled
}

fn matches<'a>(patterns: &'a [Regex], text: &'a str) -> impl Iterator<Item = Match<'a>> {
    let all = patterns.iter().flat_map(move |pattern| pattern.captures_iter(text));
    all.map(|found| found.iter().skip(1).flatten().next().unwrap_or(found.get_match()))
}

//! Splits a script into statements, and into the commands of its client.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::Dialect;
use crate::lineage::Traced;
use crate::template::pattern;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lexeme {
    Comment,
    String,
    Name,
    End,
}

impl Dialect {
    /// The comments, quoted texts and semicolons from `at` on.
    pub(super) fn lexemes(self, text: &str, mut at: usize) -> impl Iterator<Item = (Lexeme, Range<usize>)> {
        std::iter::from_fn(move || {
            let found = self.lexer().captures_at(text, at)?;
            let (mut range, has) = (found.get_match().range(), |group| found.name(group).is_some());
            if has("dollar") {
                range.end =
                    text[range.end..].find(&found[0]).map_or(text.len(), |close| range.end + close + range.len());
            }
            at = range.end;
            let kinds = [("comment", Lexeme::Comment), ("name", Lexeme::Name), ("end", Lexeme::End)];
            Some((kinds.into_iter().find(|(group, _)| has(group)).map_or(Lexeme::String, |(_, kind)| kind), range))
        })
    }

    /// Where the strings of a script are.
    pub fn strings(self, text: &str) -> impl Iterator<Item = Range<usize>> {
        self.lexemes(text, 0).filter(|(kind, _)| *kind == Lexeme::String).map(|(_, range)| range)
    }

    /// The statements, without their comments.
    pub(super) fn statements(self, script: &Traced) -> Vec<Traced> {
        // These need no semicolon, or hold paths that would pass for comments.
        static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?i)\A(?:\\[^\n]*|(?:!|dfs\s|(?:add|delete|list)\s+(?:jar|file|archive)s?\s|(?:put|get)\s+(?:file:|@))[^;\n]*)",
            )
        });
        // A value on one line may hold a glob, or an apostrophe.
        static SETTING: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(?imR)\Aset\s+[\w.:-]+[ \t]*=(?:[^;\n'"]*;|[^;\n]*;[ \t]*$)"#));
        static DATA: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?is)\A\s*copy\s.*\sfrom\s+stdin(?-u:\b)"));
        let script = self.with_semicolons(script);
        let (text, mut statements, mut at) = (&script.text, Vec::new(), 0);
        while at < text.len() {
            at = text.len() - text[at..].trim_start().len();
            if let Some(setting) = SETTING.find(&text[at..]).filter(|_| matches!(self, Self::Hive | Self::Spark)) {
                statements.push(script.slice(at..at + setting.as_str().rfind(';').unwrap_or(0)));
                at += setting.end();
                continue;
            }
            if let Some(command) = COMMAND.find(&text[at..]) {
                statements.push(script.slice(at..at + command.end()));
                at += command.end();
                continue;
            }
            let (mut statement, mut end) = (Traced::default(), text.len()..text.len());
            for (kind, range) in self.lexemes(text, at) {
                if kind == Lexeme::End || (kind == Lexeme::Comment && range.start == at && statement.text.is_empty()) {
                    end = range;
                    break;
                }
                if kind == Lexeme::Comment {
                    statement.append(&script, at..range.start);
                    statement.push("\n", script.line(range.start));
                    at = range.end;
                }
            }
            statement.append(&script, at..end.start);
            at = end.end;
            if DATA.is_match(&statement.text) {
                at += text[at..].find("\n\\.").map_or(0, |close| close + 3);
            }
            statements.extend(Some(statement).filter(|statement| !statement.text.is_empty()));
        }
        statements
    }

    /// Undoes psql's `\g`, and MySQL's `DELIMITER` and the comments whose content it runs.
    fn with_semicolons(self, script: &Traced) -> Traced {
        static LINE_END: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?imR)^[ \t]*delimiter[ \t]+(\S+)|[$/|]+[ \t]*$"));
        static GO: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?mR)\\g(?:set|x)?(?:[ \t][\w \t]*)?$"));
        static VERSIONED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)/\*!\d*(.*?)\*/"));
        match self {
            Self::Postgres => return script.replace(&GO, |_| Some(";".into())),
            Self::Mysql => {}
            _ => return script.clone(),
        }
        let script = script.replace(&VERSIONED, |found| Some(found[1].into()));
        let mut delimiter = String::from(";");
        script.replace(&LINE_END, |found| match found.get(1) {
            Some(new) => {
                delimiter = new.as_str().into();
                Some(String::new())
            }
            None => (found[0].trim_end() == delimiter).then(|| ";".into()),
        })
    }
}

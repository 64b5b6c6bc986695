//! Passes values to a shell script so that they cannot be run as code.
//!
//! A value is never pasted into a script. It is passed as an argument, and the script gets a reference to it:
//! `echo {{ a }} 'b{{ a }}'` becomes `echo "${_plan1}" 'b'"${_plan2}"''`. So if the quoting around it were misjudged, the
//! value might be split into words, but would still not be run.

use std::collections::VecDeque;

use itertools::Itertools;
use minijinja::{Error, Value};

use super::values::{is_list, plain};

/// A list of scalars is several words, and all else is one.
pub fn words(value: &Value) -> Result<Vec<String>, Error> {
    if is_list(value) && value.try_iter()?.all(|item| item.as_object().is_none()) {
        return value.try_iter()?.map(|item| plain(&item)).collect();
    }
    Ok(vec![plain(value)?])
}

/// Prints a value so that [`arguments`] can tell it from the script around it.
pub fn mark(value: &Value) -> Result<String, Error> {
    Ok(format!("\0{}\0", serde_json::Value::from(words(value)?)))
}

pub fn arguments(marked: &str) -> Result<Vec<String>, String> {
    let (mut script, mut values, mut reader) = (String::new(), Vec::new(), QuoteTracker::default());
    for (index, piece) in marked.split('\0').enumerate() {
        if index % 2 == 0 {
            reader.read(piece);
            script += piece;
            continue;
        }
        if reader.escaped {
            return Err("a backslash stands right before `{{`; remove it, or double it".into());
        }
        let words: Vec<String> = serde_json::from_str(piece).map_err(|_| "a filter has garbled a value")?;
        let mut names = (values.len() + 1..=values.len() + words.len()).map(|number| format!("${{_plan{number}}}"));
        script += &match reader.within.last() {
            None | Some(Within::Brackets | Within::Backticks | Within::Comment) => {
                names.map(|name| format!("\"{name}\"")).join(" ")
            }
            Some(Within::Double | Within::Document { quoted: false }) => names.join(" "),
            Some(Within::Single) => format!("'\"{}\"'", names.join(" ")),
            Some(Within::Sum) if words.iter().all(|word| word.parse::<i64>().is_ok()) => names.join(" "),
            Some(Within::Sum) => return Err("a value inside `$(( ))` must be a whole number".into()),
            Some(Within::Document { quoted: true }) => {
                return Err("a value cannot go into a here-document whose end mark is quoted; write `<<EOF`".into());
            }
        };
        reader.line.push('$');
        values.extend(words);
    }
    let prologue = (1..=values.len()).map(|number| format!("_plan{number}=${{{number}}}; ")).join("");
    Ok(["-c".into(), format!("{prologue}set --; {script}"), "sh".into()].into_iter().chain(values).collect())
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Single,
    Double,
    Backticks,
    Brackets,
    Sum,
    Comment,
    Document { quoted: bool },
}

/// Follows the quoting of a POSIX shell.
#[derive(Default)]
struct QuoteTracker {
    within: Vec<Within>,
    escaped: bool,
    /// The line so far.
    line: String,
    /// The end marks of the here-documents that are announced or open, and whether each is quoted.
    documents: VecDeque<(String, bool)>,
}

impl QuoteTracker {
    fn read(&mut self, text: &str) {
        for (index, c) in text.char_indices() {
            if !std::mem::take(&mut self.escaped) {
                self.take(c, &text[index..]);
            }
            if c == '\n' { self.line.clear() } else { self.line.push(c) }
        }
    }

    fn take(&mut self, c: char, rest: &str) {
        use Within::*;
        let inner = self.within.last().copied();
        let bare = matches!(inner, None | Some(Brackets | Backticks));
        match (inner, c) {
            (Some(Document { .. }), '\n') if self.ends_document() => {
                self.documents.pop_front();
                self.within.pop();
                self.open_document();
            }
            (Some(Comment), '\n') => {
                self.within.pop();
                self.open_document();
            }
            (Some(Single), '\'') | (Some(Double), '"') | (Some(Backticks), '`') | (Some(Brackets | Sum), ')') => {
                self.within.pop();
            }
            (Some(Single | Comment | Document { quoted: true }), _) => {}
            (_, '\\') => self.escaped = true,
            (_, '`') => self.within.push(Backticks),
            (_, '(') if inner == Some(Sum) || self.line.ends_with("$(") => self.within.push(Sum),
            (_, '(') if bare || self.line.ends_with('$') => self.within.push(Brackets),
            _ if !bare => {}
            (_, '\'') => self.within.push(Single),
            (_, '"') => self.within.push(Double),
            (_, '#') if self.line.chars().last().is_none_or(|c| " \t;&|(".contains(c)) => self.within.push(Comment),
            (_, '<') if rest.starts_with("<<") && !rest.starts_with("<<<") && !self.line.ends_with('<') => {
                let after = rest[2..].trim_start_matches('-').trim_start();
                let mark = after.split(|c: char| c.is_whitespace() || ";&|<>)".contains(c)).next().unwrap_or_default();
                self.documents.push_back((mark.replace(['\'', '"', '\\'], ""), mark.contains(['\'', '"', '\\'])));
            }
            (_, '\n') => self.open_document(),
            _ => {}
        }
    }

    fn ends_document(&self) -> bool {
        self.documents.front().is_some_and(|(end, _)| end == self.line.trim_start_matches('\t'))
    }

    fn open_document(&mut self) {
        self.within.extend(self.documents.front().map(|&(_, quoted)| Within::Document { quoted }));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn run(script: &str, value: &Value) -> Result<String, String> {
        let arguments = arguments(&script.replace('@', &mark(value).unwrap()))?;
        let output = std::process::Command::new("sh").args(arguments).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{script}: {output:?}");
        Ok(String::from_utf8(output.stdout).unwrap())
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_value_arrives_as_it_is_in_any_quoting(value in "([ a*'\"`$();|&#\\\\\n]|\\$\\(echo x\\)|EOF){0,12}") {
            for script in [
                "printf '[%s]' @",
                "printf '%s' \"[@]\"",
                "printf '%s' '[@]'",
                "# it's\nprintf '[%s]' @ # \"",
                "printf %s \"$(printf '[%s]' @)\"",
                "printf %s \"`printf '[%s]' @`\"",
                ": \\' \"'\" $((1 << (2))); f() { printf '[%s]' @; }; f other",
                "printf %s \"$(cat <<EOF\n[@]\nEOF\n)\"",
                ": <<-'A' <<B\n'\n\tA\n\"\nB\nprintf '[%s]' @",
            ] {
                prop_assert_eq!(run(script, &value.as_str().into()), Ok(format!("[{value}]")), "{}", script);
            }
        }
    }

    #[test]
    fn a_list_is_words_and_a_sum_takes_only_numbers() {
        assert_eq!(run("printf '[%s]' @ \"@\" $#", &vec!["a b", "c"].into()).unwrap(), "[a b][c][a b c][0]");
        assert_eq!(run("printf %s $((@ + 1))", &41.into()).unwrap(), "42");
        for script in ["echo $((@ + 1))", "cat <<'EOF'\n@\nEOF", "echo \\@"] {
            assert!(run(script, &"a[$(echo 1)]".into()).is_err(), "{script}");
        }
    }
}

//! A section of TOML with comments. Names and values from the file are escaped, so they cannot break out of their
//! string or line.

use itertools::Itertools;

/// The lines of one section of the proposal.
#[derive(Default)]
pub struct TomlSection {
    pub lines: String,
    /// The questions that are left to the user.
    pub open: Vec<String>,
    /// The names that are set.
    names: Vec<String>,
}

impl TomlSection {
    pub fn note(&mut self, comment: &str) {
        let plain = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() };
        self.lines += &format!("# {}\n", comment.chars().map(plain).join(""));
    }

    /// `value` is TOML.
    fn set(&mut self, name: &str, value: &str) {
        self.lines += &format!("{}\n", setting(name, value));
        self.names.push(name.to_owned());
    }

    /// Repeats a setting of the user's, unless a guess has refined it.
    pub fn keep(&mut self, name: &str, value: &toml::Value) {
        if !self.names.iter().any(|set| set == name) {
            self.note("From your configuration.");
            self.set(name, &value.to_string());
        }
    }

    pub fn guess(&mut self, why: &str, name: &str, value: &str) {
        self.note(&format!("Guess: {why}"));
        self.set(name, value);
    }

    /// Leaves a question open, with settings that could answer it as comments.
    pub fn decide(&mut self, question: &str, answers: &[String]) {
        self.note(&format!("DECIDE: {question}"));
        answers.iter().for_each(|answer| self.note(answer));
        self.open.push(question.to_owned());
    }

    /// `None` if there is nothing to say.
    pub fn print(&self, title: &str) -> Option<String> {
        (!self.lines.is_empty()).then(|| format!("[{title}]\n{}", self.lines))
    }
}

pub fn setting(name: &str, value: &str) -> String {
    let bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
    format!("{} = {value}", if bare { name.to_owned() } else { text(name) })
}

/// A TOML string on one line.
pub fn text(text: &str) -> String {
    let escaped = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\t' => "\\t".into(),
        _ if c.is_control() => format!("\\u{:04X}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escaped).join(""))
}

/// An inline table of strings.
pub fn inline<'a>(members: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    format!("{{ {} }}", members.into_iter().map(|(name, value)| setting(name, &text(value))).join(", "))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_stays_text(name in "[a\"'\\\\\n\r\t\0\u{7f}\u{85}é#=.\\[\\] ]{0,8}", value in any::<String>()) {
            let mut section = TomlSection::default();
            section.guess(&name, &name, &inline([("field", value.as_str())]));
            section.decide(&name, &[setting("other", &text(&name))]);
            let read: serde_json::Value = toml::from_str(&section.lines).unwrap();
            prop_assert_eq!(read, serde_json::json!({ name: { "field": value } }));
        }
    }
}

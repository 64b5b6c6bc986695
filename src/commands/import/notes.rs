//! What the user is told about an option. A note never holds an option's value, which may be a secret.

use std::fmt;

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    /// The rows may differ, until the user has seen to it.
    Differs,
    /// It is translated, but there is something to know.
    Changed,
    /// It has no bearing on the rows.
    Unneeded,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Note {
    pub effect: Effect,
    /// As the user has written it.
    pub option: String,
    pub text: String,
}

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let heading = match self.effect {
            Effect::Differs => "OTHER ROWS",
            Effect::Changed => "Note",
            Effect::Unneeded => "Left out",
        };
        write!(formatter, "{heading}: {}: {}", self.option, self.text)
    }
}

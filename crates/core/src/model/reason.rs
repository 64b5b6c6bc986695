//! What is wrong with a value, worded twice: with the value, and without it.
//!
//! Logs are shipped to places that a table's grants do not cover. So a [`Reason`] prints without the value, and only
//! code that writes to a private place asks for the other wording.
//!
//! | Who reads it | Wording |
//! |---|---|
//! | Logs, `check`, probes, errors | ``element 2: the value is not a whole number`` |
//! | Rejects files, dead letters | ``element 2: `4111-1111` is not a whole number`` |

use std::fmt;

use super::excerpt::excerpt;
use super::show_date;

#[derive(Clone, PartialEq, Eq)]
pub struct Reason {
    public: Box<str>,
    private: Box<str>,
}

impl Reason {
    /// `public` must hold nothing from a row.
    pub fn new(public: impl Into<String>, private: impl Into<String>) -> Self {
        Self { public: public.into().into(), private: private.into().into() }
    }

    /// A sentence that starts with a value, and goes on with `fault`.
    pub fn of_value(value: &str, fault: impl fmt::Display) -> Self {
        Self::quoting(value, |value| format!("{value} {fault}"))
    }

    /// A sentence that starts with a record's date, and goes on with `fault`.
    pub fn of_date(date: i64, fault: impl fmt::Display) -> Self {
        Self::new("the date", show_date(date)).map(|date| format!("{date} {fault}"))
    }

    /// `say` is called twice, with the value and with the words that stand in for it.
    pub fn quoting(value: &str, say: impl Fn(&str) -> String) -> Self {
        Self::new(say("the value"), say(&excerpt(value)))
    }

    /// One that was read back from a private place, and may quote anything.
    pub fn kept(private: impl Into<String>) -> Self {
        Self::new("`lastword rejects list` shows its reason", private)
    }

    /// Rewords both alike.
    pub fn map(&self, reword: impl Fn(&str) -> String) -> Self {
        Self::new(reword(&self.public), reword(&self.private))
    }

    /// Puts a place in front, which may itself be told by a value, as a map's entry is by its key.
    pub fn within(&self, place: &Self) -> Self {
        Self::new(format!("{}: {}", place.public, self.public), format!("{}: {}", place.private, self.private))
    }

    /// For a private place, or for the one who has just typed the value.
    pub fn with_values(&self) -> &str {
        &self.private
    }
}

/// For a text that holds nothing from a row.
impl From<String> for Reason {
    fn from(text: String) -> Self {
        Self::new(text.clone(), text)
    }
}

impl From<&String> for Reason {
    fn from(text: &String) -> Self {
        Self::new(text, text)
    }
}

impl From<&str> for Reason {
    fn from(text: &str) -> Self {
        Self::new(text, text)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.public)
    }
}

impl fmt::Debug for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.public, f)
    }
}

//! The one error type that ends a command.

/// A result whose error ends the command.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a command or a call stopped. The text says what happened and what to do about it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The arguments, the configuration or a table is wrong; running again cannot help.
    #[error("{0}")]
    Usage(String),
    /// A guard or a limit refused the input before anything was written.
    #[error("{0}")]
    Refused(String),
    /// The work could not be finished; it is safe to run again.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// Puts the place where the error arose in front of its text.
    #[doc(hidden)]
    pub fn within(self, place: impl std::fmt::Display) -> Self {
        match self {
            Self::Usage(text) => Self::Usage(format!("{place}: {text}")),
            Self::Refused(text) => Self::Refused(format!("{place}: {text}")),
            Self::Failed(text) => Self::Failed(format!("{place}: {text}")),
        }
    }

    #[doc(hidden)]
    pub fn of_worker(error: impl std::fmt::Display) -> Self {
        Self::Failed(format!("a worker ended early: {error}"))
    }
}

/// A hint such as ``; did you mean `phone`?``, or nothing if no name is close.
pub fn suggest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    names
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&typed.to_lowercase(), &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness > 0.85)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map_or_else(String::new, |(_, name)| format!("; did you mean `{name}`?"))
}

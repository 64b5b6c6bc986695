//! The one error type that ends a command.

mod code;

use std::fmt;
use std::sync::Arc;

pub use self::code::{Code, Kind};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a command or a call has stopped. Code decides by its [`Code`] or its [`Kind`], and never by its message.
#[derive(Debug, Clone)]
pub struct Error {
    code: Code,
    /// Says what has happened, with its cause, and what to do about it.
    message: String,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), cause: None }
    }

    /// An internal error, such as a stored value that cannot be printed.
    pub fn internal(message: impl fmt::Display) -> Self {
        Self::new(Code::Internal, message.to_string())
    }

    /// A task has panicked, or was aborted.
    pub fn of_worker(error: impl fmt::Display) -> Self {
        Self::internal(format_args!("a worker ended early: {error}"))
    }

    /// Keeps the error that lies beneath this one.
    #[must_use]
    pub fn caused_by(self, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { cause: Some(Arc::new(cause)), ..self }
    }

    /// Puts the place where the error arose in front of its message.
    #[must_use]
    pub fn within(self, place: impl fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    pub fn code(&self) -> Code {
        self.code
    }

    pub fn kind(&self) -> Kind {
        self.code.kind()
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// Whether the same request may succeed after a wait.
    pub fn is_retryable(&self) -> bool {
        self.kind() == Kind::Unavailable
    }

    /// Whether the same command may succeed if it is run again, as it is.
    pub fn is_unfinished_work(&self) -> bool {
        matches!(self.kind(), Kind::Unavailable | Kind::Failed)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.cause.as_deref()?)
    }
}

/// The message holds what the cause says.
impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        (self.code, &self.message) == (other.code, &other.message)
    }
}

impl Eq for Error {}

/// A hint such as ``; did you mean `phone`?``, or nothing if no name is close.
pub fn suggest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    names
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&typed.to_lowercase(), &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness > 0.85)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map_or_else(String::new, |(_, name)| format!("; did you mean `{name}`?"))
}

//! The error that a service sees.

use lastword_core::error::Kind;

/// Why a call has failed. The text says what has happened and what to do about it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The configuration, a table, a key or a type is wrong; calling again cannot help.
    #[error("{0}")]
    Usage(String),
    /// A safety check or a limit refused the input before anything was written.
    #[error("{0}")]
    Refused(String),
    /// The work could not be finished; it is safe to call again.
    #[error("{0}")]
    Failed(String),
}

#[doc(hidden)]
impl From<lastword_core::error::Error> for Error {
    fn from(error: lastword_core::error::Error) -> Self {
        let text = error.to_string();
        match error.kind() {
            Kind::Usage => Self::Usage(text),
            Kind::Refused => Self::Refused(text),
            Kind::Unavailable | Kind::Failed => Self::Failed(text),
        }
    }
}

//! What can go wrong, and how a mistake in a plan is reported.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexSet;
use itertools::Itertools;

/// Why a command could not do its work. A module that fails is not an error, but an [`Ending`](crate::Ending).
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The plan, or a variable that is given to it, has a mistake.
    #[error("{0}")]
    Invalid(String),
    /// The command line asks for something that does not exist or cannot be done.
    #[error("{0}")]
    Usage(String),
    /// Another process is already doing the same work.
    #[error("{0}")]
    Busy(String),
    /// A later release of lastword wrote the journal.
    #[error("{0}")]
    NewerJournal(String),
    /// The run or the step was stopped before its end.
    #[error("{0}")]
    Stopped(String),
    /// The state folder, the output or the operating system has failed.
    #[error("{0}")]
    Io(String),
}

impl Error {
    /// A name for this kind of error. Unlike the message, it stays the same from release to release.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Invalid(_) => "plan-invalid",
            Self::Usage(_) => "plan-usage",
            Self::Busy(_) => "plan-busy",
            Self::NewerJournal(_) => "plan-newer-journal",
            Self::Stopped(_) => "plan-stopped",
            Self::Io(_) => "plan-io",
        }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// For `map_err` on the files of the state folder.
pub fn cannot<'a>(action: &'a str, path: &'a Path) -> impl FnOnce(io::Error) -> Error + 'a {
    move |error| Error::Io(format!("cannot {action} {}: {error}", path.display()))
}

/// A file that is part of a plan.
#[derive(Debug)]
pub struct Origin {
    /// As messages name it.
    pub name: String,
    /// Absolute. Its commands run here.
    pub folder: Arc<Path>,
}

/// A file and a line, for messages.
#[derive(Debug, Clone)]
pub struct Place {
    pub origin: Arc<Origin>,
    /// From 1; 0 for the file as a whole.
    pub line: u64,
}

impl Place {
    pub fn invalid(&self, message: impl Display) -> Error {
        Error::Invalid(format!("{self}: {message}"))
    }

    pub fn folder(&self) -> &Arc<Path> {
        &self.origin.folder
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(f, "{}", self.origin.name),
            line => write!(f, "{}:{line}", self.origin.name),
        }
    }
}

/// Gathers mistakes, so that one `check` reports many.
#[derive(Default)]
pub struct Mistakes(IndexSet<String>);

impl Mistakes {
    const MOST: usize = 20;

    /// Keeps a mistake for later, and fails only when enough have been found.
    pub fn keep<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => return Ok(Some(value)),
            Err(Error::Invalid(message) | Error::Usage(message)) => self.0.extend(message.lines().map(str::to_owned)),
            Err(other) => return Err(other),
        }
        if self.0.len() < Self::MOST {
            return Ok(None);
        }
        Err(Error::Invalid(format!("{}\nand perhaps more", self.0.iter().take(Self::MOST).join("\n"))))
    }

    pub fn finish(self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(Error::Invalid(self.0.iter().join("\n"))) }
    }
}

/// The one of `known` that `name` is most likely a typo for.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let (name, length) = (name.to_lowercase(), name.chars().count());
    let within = (length / 3).clamp(1, 8);
    let alike = known.into_iter().filter_map(|other| {
        let lower = other.to_lowercase();
        let apart = lower.chars().count().abs_diff(length);
        let extends = length.min(lower.len()) >= 3 && (lower.starts_with(&name) || name.starts_with(&lower));
        let distance = if apart <= within && length <= 200 { strsim::osa_distance(&name, &lower) } else { usize::MAX };
        if distance <= within {
            Some((distance, other))
        } else {
            // A name that only starts like the other ranks after every near miss.
            extends.then_some((within + apart, other))
        }
    });
    alike.min().map(|(_, other)| other)
}

/// The end of a message about an unknown name.
pub fn hint<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known = known.into_iter().unique().sorted().collect_vec();
    match nearest(name, known.iter().copied()) {
        Some(near) => format!("; did you mean `{near}`?"),
        None if (1..=24).contains(&known.len()) => format!("; known are `{}`", known.join("`, `")),
        None => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typo_finds_its_name_and_another_word_finds_none() {
        let known = ["depends-on-data", "depends-on-keys", "retries", "run", "orders"];
        for (typo, meant) in [("depends_on_data", 0), ("depends-on", 0), ("Retries", 2), ("rnu", 3), ("order", 4)] {
            assert_eq!(nearest(typo, known), Some(known[meant]), "{typo}");
        }
        assert_eq!(nearest("customers", known), None);
    }
}

//! A file in which a command leaves its result for another program.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use lastword_core::error::{Code, Error, Result};
use tempfile::NamedTempFile;

/// It is tried when it is made, so that a wrong path shows before the work begins.
pub struct ReportFile {
    path: PathBuf,
    /// `metrics` or `summary`, as in the name of its flag.
    content: &'static str,
    mode: u32,
}

impl ReportFile {
    /// Anybody may read it, as Prometheus's collector runs as another user.
    pub fn for_metrics(path: &Path) -> Result<Self> {
        Self { path: path.into(), content: "metrics", mode: 0o644 }.tried()
    }

    /// Only its owner may read it, as a summary can have samples of keys.
    pub fn for_summary(path: &Path) -> Result<Self> {
        Self { path: path.into(), content: "summary", mode: 0o600 }.tried()
    }

    /// Replaces the file atomically, so that nobody reads half of it.
    pub fn write(&self, text: &str) -> Result<()> {
        let written = self.draft().and_then(|mut draft| {
            draft.write_all(text.as_bytes())?;
            draft.as_file().set_permissions(Permissions::from_mode(self.mode))?;
            Ok(draft.persist(&self.path)?)
        });
        written.map(drop).map_err(|error| self.unwritable(Code::Disk, &error))
    }

    fn tried(self) -> Result<Self> {
        let draft = if self.path.is_dir() { Err(io::ErrorKind::IsADirectory.into()) } else { self.draft() };
        draft.map_err(|error| self.unwritable(Code::Arguments, &error))?;
        Ok(self)
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        NamedTempFile::new_in(std::path::absolute(&self.path)?.with_file_name(""))
    }

    fn unwritable(&self, code: Code, error: &io::Error) -> Error {
        let (content, path, cause) = (self.content, self.path.display(), error.kind());
        let remedy = format!("give --{content}-file a file in a writable folder");
        Error::new(code, format!("cannot write the {content} to {path}: {cause}; {remedy}"))
    }
}

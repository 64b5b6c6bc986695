//! Where an export goes. A file appears complete or not at all, because loading half of one with `--sweep` would delete
//! the other rows.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use lastword_core::error::{Code, Error, Result};
use tempfile::NamedTempFile;

/// The file, pipe or standard output that receives the bytes.
pub type OutputStream = Box<dyn Write + Send>;

/// The hidden file that is written, which only its owner can read, and the name that it gets. Dropping it removes it.
pub struct OutputFile(Option<(NamedTempFile, PathBuf)>);

impl OutputFile {
    pub fn open(path: Option<&Path>) -> Result<(Self, OutputStream)> {
        let Some(path) = path else { return Ok((Self(None), Box::new(io::stdout()))) };
        Self::at(path).map_err(|error| {
            Error::new(Code::Arguments, format!("cannot write {}: {error}; check --out", path.display()))
                .caused_by(error)
        })
    }

    fn at(path: &Path) -> io::Result<(Self, OutputStream)> {
        // A pipe or a device cannot be replaced.
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return Ok((Self(None), Box::new(File::options().write(true).open(path)?)));
        }
        if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        // A link is followed, and stays, even if its file is not there yet.
        let named = path.read_link().map_or_else(|_| path.into(), |to| path.with_file_name(to));
        let path = path.canonicalize().or_else(|_| std::path::absolute(named))?;
        let hidden = tempfile::Builder::new().prefix(".lastword-").tempfile_in(path.parent().unwrap_or(&path))?;
        let sink = Box::new(hidden.as_file().try_clone()?);
        Ok((Self(Some((hidden, path))), sink))
    }

    pub fn keep(self) -> Result<()> {
        let Some((hidden, path)) = self.0 else { return Ok(()) };
        let kept = hidden.as_file().sync_all().and_then(|()| Ok(hidden.persist(&path)?));
        kept.map(drop).map_err(|error| {
            Error::new(Code::Disk, format!("cannot write {}: {error}", path.display())).caused_by(error)
        })
    }
}

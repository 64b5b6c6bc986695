//! Files and folders for users' rows, which only their owner can read, whatever the umask.

use std::fs::{DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

const FILE_MODE: u32 = 0o600;

/// Makes a folder and its parents. One that exists is left as it is.
pub fn folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Makes or empties a file.
pub fn file(path: &Path) -> io::Result<File> {
    restrict_to_owner(File::options().write(true).create(true).truncate(true).mode(FILE_MODE).open(path)?)
}

/// A file with no name, which goes when it is closed.
pub fn unnamed(dir: &Path) -> io::Result<File> {
    restrict_to_owner(tempfile::tempfile_in(dir)?)
}

/// Removes the permissions of the group and of others. A pipe or a terminal is left alone.
fn restrict_to_owner(file: File) -> io::Result<File> {
    let found = file.metadata()?;
    if found.is_file() && found.permissions().mode() & 0o077 != 0 {
        file.set_permissions(Permissions::from_mode(FILE_MODE))?;
    }
    Ok(file)
}

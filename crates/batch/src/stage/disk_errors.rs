//! Errors of the staging disk, each with a remedy.

use std::io;
use std::path::Path;

use lastword_core::error::{Code, Error};
use rustix::io::Errno;

pub fn disk_error(dir: &Path, error: &io::Error) -> Error {
    Error::new(Code::Disk, format!("cannot stage in {}: {error}; {}", dir.display(), disk_remedy(error, "--stage-dir")))
}

/// What to do about a file that cannot be made or written. `place` says how the user can put it elsewhere.
pub fn disk_remedy(error: &io::Error, place: &str) -> String {
    match Errno::from_io_error(error) {
        Some(Errno::MFILE | Errno::NFILE) => "allow more open files, as with `ulimit -n`".into(),
        Some(Errno::FBIG) => format!("allow larger files, as with `ulimit -f`, or name another {place}"),
        Some(Errno::NOSPC | Errno::DQUOT) => format!("make room there, or name another {place}"),
        _ => format!("check that it is there and can be written, or name another {place}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_full_disk_is_told_to_make_room() {
        for (errno, remedy) in [(Errno::MFILE, "ulimit -n"), (Errno::FBIG, "ulimit -f"), (Errno::NOSPC, "make room")] {
            let said = disk_error("stage".as_ref(), &errno.into()).to_string();
            assert!(said.contains(remedy) && said.contains("room") == (errno == Errno::NOSPC), "{said}");
        }
    }
}

//! When the rows of a version last changed. It cannot have a later change of its source.
//!
//! If a job wrote version 7 on Monday and `OPTIMIZE` wrote version 8 on Tuesday, the rows of version 8 are Monday's.

use delta_kernel::{Engine, Snapshot};
use lastword_core::error::{Code, Result};

use super::commit::{Commit, Origin};
use super::kernel;
use super::live_files::{self, LiveFile};
use super::location::Location;

/// In microseconds. Where the log does not tell, the time at which the newest file was written stands in.
pub fn find(
    snapshot: &Snapshot,
    engine: &dyn Engine,
    location: &Location,
    files: &[LiveFile],
    most_files: usize,
) -> Result<i64> {
    // These versions all have the same rows, and so were all committed after their last change.
    let mut same_rows = vec![snapshot.version()];
    let (mut version, mut committed) = (snapshot.version(), None);
    while let Some(commit) = unless_gone(Commit::read(location, version))?.flatten() {
        committed = commit.time().or(committed);
        match (commit.origin(), commit.time()) {
            (Origin::Written, Some(time)) => return Ok(time.saturating_mul(1000)),
            (Origin::Written | Origin::OlderFiles, _) => break,
            (Origin::Version(earlier), _) => version = earlier,
        }
        same_rows.push(version);
    }

    // The earliest of them has the files that the fewest compactions have rewritten.
    let mut written = newest_of(files);
    for &version in same_rows[1..].iter().rev() {
        let Some(earlier) = unless_gone(kernel::snapshot(engine, Some(version)))? else { continue };
        if let Some(files) = unless_gone(live_files::list(&earlier, engine, most_files))? {
            written = newest_of(&files);
            break;
        }
    }
    let listed = &snapshot.log_segment().listed;
    let log = listed.ascending_commit_files.iter().chain(&listed.checkpoint_parts);
    let logged = log.map(|file| file.location.last_modified).max();
    let earliest = committed.into_iter().chain(written).min().or(logged);
    Ok(earliest.unwrap_or_default().saturating_mul(1000))
}

fn newest_of(files: &[LiveFile]) -> Option<i64> {
    files.iter().filter_map(|file| file.written).max()
}

/// What lies before the last checkpoint may have expired or be damaged, and the version is valid all the same.
fn unless_gone<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if matches!(error.code(), Code::BadFile | Code::NoInput) => Ok(None),
        read => read.map(Some),
    }
}

//! What Spark and Hadoop leave beside an export to say whether it is finished.
//!
//! A job writes below `_temporary`, moves its files into the folder, and makes `_SUCCESS` last.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use super::names::is_passed_over;
use lastword_core::error::{Code, Error, Result};
use lastword_formats::format_of;

const SUCCESS: &str = "_SUCCESS";
pub const TEMPORARY: &str = "_temporary";

/// A copy of a folder may bring `_SUCCESS` a little before the data files. One that is older is that of an earlier job.
const COPYING_TIME: Duration = Duration::from_secs(60);

/// The job's status files, such as `_SUCCESS`, and the other files around a load's input, each by its full name, with
/// the time of its last change.
#[derive(Debug, Default)]
pub struct Listing {
    entries: BTreeMap<String, SystemTime>,
    /// The local folders that have been looked at.
    visited: HashSet<String>,
}

/// The name under which a listing has a local file.
pub fn full_name(path: &Path) -> String {
    let full = std::path::absolute(path).unwrap_or_else(|_| path.into());
    full.to_string_lossy().trim_end_matches('/').to_owned()
}

impl Listing {
    /// Notes a file. All that lies below `_temporary` counts as that folder, and an empty file only if it is a status
    /// file.
    pub fn add(&mut self, name: &str, size: u64, modified: SystemTime) {
        let temporary = name.find(&format!("/{TEMPORARY}/")).map(|at| &name[..=at + TEMPORARY.len()]);
        let name = temporary.unwrap_or(name);
        if size > 0 || folder_of(name, SUCCESS).or(folder_of(name, TEMPORARY)).is_some() {
            let latest = self.entries.entry(name.to_owned()).or_insert(modified);
            *latest = modified.max(*latest);
        }
    }

    /// Notes what lies in a folder that was named, or around a file. A job's `NAME=VALUE` folders are below its status
    /// files.
    pub fn look_around(&mut self, root: &Path) {
        let name = full_name(root);
        if name.split('/').any(|step| step == TEMPORARY) {
            return;
        }
        let mut folder = Path::new(&name);
        if root.is_dir() {
            self.walk(folder);
        } else {
            folder = folder.parent().unwrap_or(folder);
        }
        for folder in folder.ancestors() {
            if self.visited.insert(full_name(folder))
                && [SUCCESS, TEMPORARY].iter().any(|marker| folder.join(marker).exists())
            {
                self.walk(folder);
            }
            if !folder.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'=')) {
                break;
            }
        }
    }

    fn walk(&mut self, folder: &Path) {
        let entries = WalkDir::new(folder).follow_links(true).into_iter();
        let shown =
            entries.filter_entry(|entry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b"."));
        for entry in shown.flatten().filter(|entry| !entry.file_type().is_dir() || entry.file_name() == TEMPORARY) {
            if let Ok(found) = entry.metadata() {
                self.add(&full_name(entry.path()), found.len(), found.modified().unwrap_or(SystemTime::UNIX_EPOCH));
            }
        }
    }

    pub fn refuse_unfinished(&self) -> Result<()> {
        // A status file that is older than the job's last write is that of an earlier job.
        let is_finished = |(folder, written): &(&str, &SystemTime)| {
            self.entries.get(&format!("{folder}{SUCCESS}")).is_some_and(|marked| *marked + COPYING_TIME >= **written)
        };
        let mut begun = self.entries.iter().filter_map(|(name, written)| Some((folder_of(name, TEMPORARY)?, written)));
        begun.find(|job| !is_finished(job)).map_or(Ok(()), |(folder, _)| {
            Err(Error::new(Code::UnfinishedExport, format!(
                "{folder} has {TEMPORARY} and no {SUCCESS} as new as that, so the job that writes it is still running or \
                 has died; nothing was written. Wait for the job, or run it again. If its files are whole, remove \
                 {TEMPORARY}"
            )))
        })
    }

    /// Whether the files are all that some finished jobs have written, and nothing else.
    pub fn vouches_for(&self, files: &HashSet<String>) -> bool {
        let any_unnamed_format = files.iter().any(|file| format_of(file.as_ref()).is_none());
        let is_finished = |folder: &str, marked: SystemTime| {
            let below = self.entries.range(folder.to_owned()..).take_while(|(name, _)| name.starts_with(folder));
            below.into_iter().all(|(name, modified)| {
                let in_time = !modified.duration_since(marked).is_ok_and(|later| later > COPYING_TIME);
                if files.contains(name) || folder_of(name, TEMPORARY).is_some() {
                    return in_time;
                }
                let could_be_data = any_unnamed_format || format_of(name.as_ref()).is_some();
                !could_be_data || is_passed_over(name, folder) == Ok(true)
            })
        };
        let marked = self.entries.iter().filter_map(|(name, modified)| Some((folder_of(name, SUCCESS)?, *modified)));
        let finished: HashSet<_> =
            marked.filter(|(folder, marked)| is_finished(folder, *marked)).map(|(folder, _)| folder).collect();
        files.iter().all(|file| file.match_indices('/').any(|(slash, _)| finished.contains(&file[..=slash])))
    }
}

/// The folder, with its last slash, if `name` is that of this status file.
fn folder_of<'a>(name: &'a str, marker: &str) -> Option<&'a str> {
    name.strip_suffix(marker).filter(|folder| folder.ends_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each name may be followed by `@` and the minute of its last change.
    fn listing(names: &str) -> Listing {
        let mut listing = Listing::default();
        for word in names.split(' ') {
            let (name, minute) = word.split_once('@').unwrap_or((word, "0"));
            let modified = SystemTime::UNIX_EPOCH + Duration::from_secs(60 * minute.parse::<u64>().unwrap());
            listing.add(name, u64::from(!name.ends_with(SUCCESS)), modified);
        }
        listing
    }

    #[test]
    fn a_marker_vouches_for_all_the_files_of_its_job_and_no_others() {
        for (names, files, expected) in [
            ("o/_SUCCESS o/a.csv o/z=1/b.csv o/TIME o/.a.csv.crc", "o/a.csv o/z=1/b.csv", true),
            ("o/1/_SUCCESS o/1/a.csv o/2/_SUCCESS o/2/a.csv", "o/1/a.csv o/2/a.csv", true),
            ("o/_SUCCESS o/a.csv@1 o/_temporary/0/x", "o/a.csv", true),
            ("o/a.csv", "o/a.csv", false),
            ("o/_SUCCESS o/a.csv o/b.csv", "o/a.csv", false),
            ("o/_SUCCESS o/part-0 o/part-1", "o/part-0", false),
            ("o/1/_SUCCESS o/1/a.csv o/10/a.csv", "o/1/a.csv o/10/a.csv", false),
            ("o/_SUCCESS o/a.csv@2", "o/a.csv", false),
            ("o/_SUCCESS o/a.csv o/_temporary/0/x@2", "o/a.csv", false),
        ] {
            assert_eq!(listing(names).vouches_for(&files.split(' ').map(Into::into).collect()), expected, "{names}");
        }
    }

    #[test]
    fn only_its_own_marker_finishes_a_job() {
        assert!(listing("o/_SUCCESS o/_temporary/0/x o/not_temporary/a.csv").refuse_unfinished().is_ok());
        assert!(listing("o/_SUCCESS o/z=1/_temporary/0/x").refuse_unfinished().is_err());
        assert!(listing("o/_SUCCESS o/_temporary/0/x@2").refuse_unfinished().is_err());
    }
}

//! The names in a folder that are no data.

use lastword_formats::{format_of, lakes};

/// Whether a path that was found leads through a hidden name or a job's status file which the user has not `typed`.
pub fn is_passed_over(found: &str, typed: &str) -> Result<bool, String> {
    let mut names = found.split('/').filter(|name| !typed.split('/').any(|own| own == *name));
    let Some(name) = names.find(|name| name.starts_with('.') || is_marker(name)) else { return Ok(false) };
    lakes::check_folder(name).map(|()| true)
}

/// What Spark and Hadoop leave beside their output, such as `_SUCCESS` and `_temporary`.
fn is_marker(name: &str) -> bool {
    let is_data = name.contains('=') || format_of(name.as_ref()).is_some();
    (name.starts_with('_') && !is_data) || name.ends_with(".crc") || name.ends_with("_$folder$")
}

//! Errors in a log that the kernel lets pass, and that would give a plausible table with the wrong rows.

use delta_kernel::Snapshot;
use lastword_core::error::Result;

use super::commit::Commit;
use super::kernel::{RESTORE, refusal};
use super::live_files::LiveFile;
use super::location::Location;

/// Begins the name of the property with which a table hands its newest commits to a service.
const COORDINATOR: &str = "delta.coordinatedCommits.commitCoordinator";

pub fn check_log(snapshot: &Snapshot, most_bytes: u64) -> Result<()> {
    let segment = snapshot.log_segment();
    let (commits, checkpoint) = (&segment.listed.ascending_commit_files, &segment.listed.checkpoint_parts);
    if checkpoint.is_empty() && commits.first().is_none_or(|first| first.version != 0) {
        return Err(refusal(
            "its _delta_log has neither version 0 nor a checkpoint to begin with; name a later version, or copy the \
             table again",
        ));
    }
    if let Some(empty) = commits.iter().find(|commit| commit.location.size == 0) {
        return Err(refusal(format!("the commit of version {} is an empty file; {RESTORE}", empty.version)));
    }
    if commits.iter().chain(checkpoint).map(|file| file.location.size).sum::<u64>() > most_bytes {
        return Err(refusal(format!(
            "its last checkpoint and the commits after it are over {most_bytes} bytes, which is the limit; compact it \
             with OPTIMIZE, and write a checkpoint"
        )));
    }
    if snapshot.metadata_configuration().keys().any(|property| property.starts_with(COORDINATOR)) {
        return Err(refusal(
            "it has the feature coordinatedCommits, so its folder may lack its newest versions; export it as plain \
             Parquet",
        ));
    }
    Ok(())
}

/// delta-rs counts the files of each commit, which shows one that has lost a line.
pub fn check_commits(snapshot: &Snapshot, location: &Location) -> Result<()> {
    for file in &snapshot.log_segment().listed.ascending_commit_files {
        let gone = || refusal(format!("the commit of version {} has just been removed; run again", file.version));
        Commit::read(location, file.version)?.ok_or_else(gone)?.check_counts()?;
    }
    Ok(())
}

/// Spark leaves a checksum beside each commit, which shows the same.
pub fn check_files(snapshot: &Snapshot, files: &[LiveFile]) -> Result<()> {
    let Some(summed) = snapshot.get_file_stats_if_present() else { return Ok(()) };
    let bytes: i128 = files.iter().map(|file| i128::from(file.size)).sum();
    if usize::try_from(summed.num_files()) == Ok(files.len()) && bytes == i128::from(summed.table_size_bytes()) {
        return Ok(());
    }
    Err(refusal(format!(
        "its log gives {} files of {bytes} bytes, and the checksum of its version says {} of {}; {RESTORE}",
        files.len(),
        summed.num_files(),
        summed.table_size_bytes()
    )))
}

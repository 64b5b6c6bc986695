//! `--after-group`: takes a topic over from another consumer group, such as a sink's, at that group's commits.
//!
//! The messages below such a commit are read again for their ranks, as they are below any commit of another tool.

use std::collections::BTreeMap;

use super::sink::Sink;
use super::starting_point::inherit;
use crate::kafka::{Offset, Offsets};
use crate::subscription::{CommitMetadata, Position, Subscription};
use lastword_core::error::{Code, Error, Result};

/// Makes positions for the `unread` partitions, which have none. Blocks.
pub fn positions(
    sink: &Sink,
    group: &str,
    subscription: &Subscription,
    starts: &Offsets,
    unread: &[i32],
) -> Result<BTreeMap<i32, Position>> {
    let unread = filled_by_group(subscription, unread);
    if unread.is_empty() {
        return Ok(BTreeMap::new());
    }
    let Sink { table, topic, brokers, .. } = sink;
    let refusal = |fault: String| Error::new(Code::StreamPosition, format!("--after-group {group}: {fault}"));
    if !brokers.members(group)?.is_empty() {
        return Err(refusal(
            "the group still has members, which go on writing. Stop the sink or delete it; to pause it is not enough"
                .into(),
        ));
    }
    let commits = brokers.committed_by(group, topic, &Vec::from_iter(starts.keys().copied()))?;
    check_commits(topic, &commits, starts, &unread).map_err(refusal)?;
    let mut positions = BTreeMap::new();
    for partition in unread {
        let offset = commits.get(&partition).copied().unwrap_or(Offset::ZERO);
        tracing::info!("{}: partition {partition} takes over from group `{group}` at offset {offset}", table.name);
        positions.insert(partition, inherit(partition, offset, CommitMetadata::default()));
    }
    Ok(positions)
}

/// The partitions of which the table may hold what the other group wrote. A table that has been truncated since holds
/// none of it, and that group never wrote a partition that was added later.
fn filled_by_group(subscription: &Subscription, unread: &[i32]) -> Vec<i32> {
    let was_there = |partition: &i32| (*partition as usize) < subscription.first_partitions;
    if subscription.earlier.is_empty() { unread.iter().copied().filter(was_there).collect() } else { Vec::new() }
}

/// A partition with no commit is read from offset 0, so Kafka must still have that.
fn check_commits(topic: &str, commits: &Offsets, starts: &Offsets, unread: &[i32]) -> Result<(), String> {
    if commits.is_empty() {
        return Err(format!(
            "the group has no commits for topic `{topic}`. A sink's group is `connect-` and its name, and Kafka \
             forgets one that has been idle for a week. Leave the option out to read the whole topic, or use --from \
             <TIMESTAMP>"
        ));
    }
    match unread.iter().find(|partition| !commits.contains_key(*partition) && starts[*partition] > Offset::ZERO) {
        Some(partition) => Err(format!(
            "the group has no commit for partition {partition} of topic `{topic}`, and retention has removed its first \
             messages, so the table may lack them. Load an export, and use --from <EXPORT_TIME>"
        )),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_group_counts_only_for_the_table_and_the_partitions_that_it_wrote() {
        let mut subscription = Subscription { first_partitions: 2, ..Subscription::default() };
        assert_eq!(filled_by_group(&subscription, &[1, 2]), [1]);
        subscription.disregard("before the truncation");
        assert!(filled_by_group(&subscription, &[1, 2]).is_empty());
    }

    #[test]
    fn a_partition_with_no_commit_needs_all_its_messages() {
        let commits = Offsets::from([(0, Offset::new(7))]);
        let starts = Offsets::from([(0, Offset::new(3)), (1, Offset::ZERO), (2, Offset::new(1))]);
        assert_eq!(check_commits("t", &commits, &starts, &[0, 1]), Ok(()));
        assert!(check_commits("t", &commits, &starts, &[2]).unwrap_err().contains("partition 2"));
        assert!(check_commits("t", &Offsets::new(), &starts, &[1]).unwrap_err().contains("no commits"));
    }
}

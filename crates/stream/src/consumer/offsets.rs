//! How far each partition has been read, and how far it may be committed. No I/O.
//!
//! A partition is committed at 500:
//!
//! | What happens | Read | Finished | Committed |
//! |---|---|---|---|
//! | chunk A takes 500 to 519, and chunk B 520 to 529 | 530 | 500 | 500 |
//! | B is stored, while A hangs | 530 | 500 | 500 |
//! | A is stored, which frees B | 530 | 530 | 500 |
//! | the broker acknowledges a commit | 530 | 530 | 530 |

use crate::kafka::{Offset, Offsets};

/// The offsets of one assignment. Each is that of the next message, as in a commit.
pub struct OffsetTracker {
    read: Offsets,
    finished: Offsets,
    committed: Offsets,
}

impl OffsetTracker {
    /// `committed` holds those of the `starts` that the group has already committed.
    pub fn new(starts: Offsets, committed: Offsets) -> Self {
        Self { read: starts.clone(), finished: starts, committed }
    }

    pub fn partitions(&self) -> Vec<i32> {
        self.read.keys().copied().collect()
    }

    pub fn read(&self) -> &Offsets {
        &self.read
    }

    pub fn committed(&self) -> &Offsets {
        &self.committed
    }

    /// Notes that a partition has been read up to and including `offset`. Says whether that is new: it is not if it
    /// was delivered before, or if the partition is not held.
    pub fn on_message(&mut self, partition: i32, offset: Offset) -> bool {
        let Some(read) = self.read.get_mut(&partition).filter(|read| **read <= offset) else { return false };
        *read = offset.next();
        true
    }

    /// Notes that everything below these offsets is stored or dead-lettered.
    pub fn finish(&mut self, ends: Offsets) {
        self.finished.extend(ends);
    }

    /// The finished offsets that the group does not have yet.
    pub fn uncommitted(&self) -> Offsets {
        let differs = |(partition, offset): &(i32, Offset)| self.committed.get(partition) != Some(offset);
        self.finished.clone().into_iter().filter(differs).collect()
    }

    pub fn acknowledge(&mut self, offsets: Offsets) {
        self.committed.extend(offsets);
    }

    /// Whether every partition held has a commit, and none lies below its offset in `goal`.
    pub fn has_committed(&self, goal: &Offsets) -> bool {
        self.committed.len() == self.read.len()
            && self.committed.iter().all(|(partition, offset)| Some(offset) >= goal.get(partition))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(offset: i64) -> Offsets {
        [(0, Offset::new(offset))].into()
    }

    #[test]
    fn only_what_lies_past_the_commit_is_new() {
        let mut progress = OffsetTracker::new(at(500), at(500));
        let arrivals = [(0, 499), (0, 500), (0, 500), (1, 501), (0, 507)]
            .map(|(partition, offset)| progress.on_message(partition, Offset::new(offset)));
        assert_eq!(arrivals, [false, true, false, false, true]);
        assert!(progress.uncommitted().is_empty());
        progress.finish(at(508));
        assert_eq!(progress.uncommitted(), at(508));
    }

    #[test]
    fn a_rewind_is_committed_and_the_old_commit_does_not_count_as_caught_up() {
        let (mut progress, goal) = (OffsetTracker::new(at(600), Offsets::new()), at(900));
        assert_eq!(progress.uncommitted(), at(600));
        assert!(!progress.has_committed(&goal));
        progress.acknowledge(at(600));
        assert!(!progress.has_committed(&goal));
        progress.acknowledge(at(900));
        assert!(progress.has_committed(&goal));
    }
}

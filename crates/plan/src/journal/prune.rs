//! Removes the folders of old runs.

use std::num::NonZeroUsize;

use itertools::Itertools;

use super::{Folder, Head, State};
use crate::error::{Error, Result};

impl Folder {
    /// Keeps the newest `kept` runs of the plan and entry that `like` is of, and those that anything still needs.
    /// Gives the errors of the runs that could not be removed.
    pub fn prune(&self, like: &Head, kept: NonZeroUsize) -> Result<Vec<Error>> {
        // A journal that is damaged, or is a later release's, is left for a person to judge.
        let heads = self.runs()?.into_iter().filter_map(|run| Some((run, self.run(run).read_up_to(1).ok()??.0.head)));
        let newest_first = heads.filter(|(_, head)| head.file == like.file && head.entry == like.entry).collect_vec();
        let latest = |fits: fn(&Head) -> bool| newest_first.iter().find(|(_, head)| fits(head)).map(|(run, _)| *run);
        // `--due` tells by the first which tick has been run, and `state:` asks about the second.
        let needed = [latest(|head| head.due), latest(Head::has_steps)];
        let old = newest_first.iter().skip(kept.get()).map(|(run, _)| *run).filter(|run| !needed.contains(&Some(*run)));
        Ok(old.filter_map(|run| self.remove_if_done(run).err()).collect())
    }

    /// Any other run can still be resumed.
    fn remove_if_done(&self, run: u64) -> Result<()> {
        let folder = self.run(run);
        let Some(_lock) = folder.lock()? else { return Ok(()) };
        match folder.look() {
            Ok(Some(record)) if record.state == State::Done => folder.remove(),
            _ => Ok(()),
        }
    }
}

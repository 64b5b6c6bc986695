//! Records that get their results without being written.

use super::WriteResult;

/// The places of the records that were taken out of a list, in order, each with its result.
#[derive(Default)]
pub(super) struct TakenOut(pub Vec<(usize, WriteResult)>);

impl TakenOut {
    /// Makes the results of the other records into those of the whole list.
    pub fn put_back(self, results: Vec<WriteResult>) -> Vec<WriteResult> {
        if self.0.is_empty() {
            return results;
        }
        let (mut all, mut others) = (Vec::with_capacity(results.len() + self.0.len()), results.into_iter());
        for (place, result) in self.0 {
            let before = place - all.len();
            all.extend(others.by_ref().take(before));
            all.push(result);
        }
        all.extend(others);
        all
    }
}

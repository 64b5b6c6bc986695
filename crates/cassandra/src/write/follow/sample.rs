//! Reads back a sample of what a load has written, as a tombstone of another client's hides a follower's row silently.

use itertools::Itertools;
use lastword_core::error::Result;

use super::attempt::Attempt;
use super::{Following, Suspect, Tables};

const SAMPLED_KEYS: usize = 256;

impl<T: Tables> Following<T> {
    /// Keeps the keys with the lowest digests, which are a fair sample.
    pub(super) fn sample(&self, won: &[Attempt]) {
        let mut sample = self.sampled.lock();
        for Attempt { claim, key, .. } in won.iter().filter(|attempt| !attempt.rows.is_empty()) {
            if sample.len() < SAMPLED_KEYS || sample.last_key_value().is_some_and(|(last, _)| claim.digest < *last) {
                sample.insert(claim.digest, key.clone());
            }
            if sample.len() > SAMPLED_KEYS {
                sample.pop_last();
            }
        }
    }

    /// Whether a follower is wrong at a sampled key, with no writer at work there.
    pub async fn sample_is_wrong(&self) -> Result<bool> {
        let suspects = self.sampled.lock().values().cloned().map(Suspect::of).collect_vec();
        let verdicts = self.examine(&suspects.iter().collect_vec()).await?;
        Ok(verdicts.iter().any(|verdict| !verdict.wrong.is_empty() && !verdict.is_busy))
    }
}

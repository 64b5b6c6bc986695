//! When a plain load may write without reading the table first.
//!
//! A first load, or a file that is newer than all earlier ones, cannot tie with a row of another load. Only the stream
//! or another client can have written something that hides its rows. To find that out, the load writes a small sample
//! and reads it back.

use itertools::Itertools;
use lastword_cassandra::merge::{Action, DateSummary, PlannedWrite, ReadBack};
use lastword_cassandra::ring::Slices;
use lastword_cassandra::table::state::RangeState;
use lastword_core::error::Result;
use lastword_core::model::Outcome;
use tokio::task::block_in_place;

use crate::stage::{Groups, Staged};

/// An input with at most this many rows is always compared, by key, because that takes very little time.
pub const FEW_ROWS: u64 = 1_000;
/// The sample takes this many rows from each 64th of the ring, and stops at `SAMPLE_BYTES`.
const SAMPLE_ROWS: usize = 4;
const SAMPLE_BYTES: usize = 4 << 20;

/// Whether the input is large enough to gain from it, and newer than everything that it could tie with.
pub fn is_possible(dates: DateSummary, range_state: &RangeState) -> bool {
    dates.rows > FEW_ROWS && range_state.highest_mark() < Some(dates.oldest)
}

/// Writes a few rows, and returns whether all of them can be read back. The load writes them again later.
pub async fn sample_is_visible(read_back: &ReadBack<'_>, staged: &Staged, slices: &Slices) -> Result<bool> {
    let sample = block_in_place(|| sample(read_back, staged, slices))?;
    let results = read_back.writer.write(sample.iter().map(|write| write.record.clone()).collect()).await?;
    let final_results = read_back.final_results(&sample.iter().collect_vec(), results).await?;
    // A row that Cassandra refuses is ignored here. It is rejected when the load writes it again.
    Ok(final_results.iter().all(|row| matches!(row.result, Ok(Outcome::Written | Outcome::Deleted) | Err(_))))
}

fn sample(ReadBack { table, .. }: &ReadBack<'_>, staged: &Staged, slices: &Slices) -> Result<Vec<PlannedWrite>> {
    let (mut sample, mut bytes) = (Vec::new(), 0);
    for span in slices.spans(0) {
        let groups = Groups::new(staged.read(&span)?, table.layout.clone(), true);
        for group in groups.filter_ok(|group| !group.is_only_rejected()).take(SAMPLE_ROWS) {
            let winner = group?.winner;
            bytes += winner.record.cells.as_bytes().len();
            sample.push(PlannedWrite { token: winner.token, action: Action::WriteAndCheck, record: winner.record });
            if bytes >= SAMPLE_BYTES {
                return Ok(sample);
            }
        }
    }
    Ok(sample)
}

//! When a plain load may write without reading the table first.
//!
//! A first load, and a file that is newer than every earlier one, can tie with no other load's row. Only another
//! client or the stream can hide their rows, and a sample that is written and read back tells whether one does.

use itertools::Itertools;
use tokio::task::block_in_place;

use crate::stage::{Groups, Staged};
use lastword_cassandra::merge::DateSummary;
use lastword_cassandra::merge::ReadBack;
use lastword_cassandra::merge::{Action, PlannedWrite};
use lastword_cassandra::ring::Slices;
use lastword_cassandra::table::state::RangeState;
use lastword_core::error::Result;
use lastword_core::model::Outcome;

/// Up to this many rows are all read by their keys, which takes a moment at most.
pub const FEW_ROWS: u64 = 1_000;
/// The sample has this many rows of each 64th of the ring, until it has so many bytes.
const SAMPLE_ROWS: usize = 4;
const SAMPLE_BYTES: usize = 4 << 20;

pub fn is_possible(dates: DateSummary, past: &RangeState) -> bool {
    dates.rows > FEW_ROWS && past.horizon() < Some(dates.oldest)
}

/// Writes a few rows, which the load will write again, and says whether all of them show.
pub async fn sample_shows(settler: &ReadBack<'_>, staged: &Staged, slices: &Slices) -> Result<bool> {
    let sample = block_in_place(|| sample(settler, staged, slices))?;
    let results = settler.writer.write(sample.iter().map(|write| write.record.clone()).collect()).await?;
    let settled = settler.final_results(&sample.iter().collect_vec(), results).await?;
    // A row that Cassandra refuses is set aside when its turn comes.
    Ok(settled.iter().all(|row| matches!(row.result, Ok(Outcome::Written | Outcome::Deleted) | Err(_))))
}

fn sample(ReadBack { table, .. }: &ReadBack<'_>, staged: &Staged, slices: &Slices) -> Result<Vec<PlannedWrite>> {
    let (mut sample, mut bytes) = (Vec::new(), 0);
    for span in slices.spans(0) {
        for group in Groups::new(staged.read(&span)?, table.layout.clone(), true).take(SAMPLE_ROWS) {
            let winner = group?.winner;
            bytes += winner.record.cells.as_bytes().len();
            sample.push(PlannedWrite { token: winner.token, action: Action::Offer, record: winner.record });
            if bytes >= SAMPLE_BYTES {
                return Ok(sample);
            }
        }
    }
    Ok(sample)
}

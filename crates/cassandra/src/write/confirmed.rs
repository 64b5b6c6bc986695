//! Keeps older messages from the rows that a snapshot has [confirmed](crate::table::confirmed) before the table had a
//! stream. Other records are compared with their rows first, so the merge rules see to those.

use lastword_core::model::{Cause, Channel, Outcome, Record, Reject};

use super::taken_out::TakenOut;
use super::{WriteResult, Writer};
use crate::store::token;
use crate::table::confirmed::Confirmed;

const MAY_BE_CONFIRMED: &str = "it is dated before an undated snapshot that left its unchanged rows unwritten, and \
                                columns or older rows have been added since, so it is not known whether it is stale; \
                                load a fresh export with --as-of, and start the consumer with `--from` that time";

impl Writer {
    pub(super) fn take_out_outdated(&self, records: &mut Vec<Record>) -> TakenOut {
        let ranges = self.permit.confirmed_ranges(&self.table);
        if ranges.is_empty() {
            return TakenOut::default();
        }
        let mut taken = Vec::new();
        for (place, record) in std::mem::take(records).into_iter().enumerate() {
            let token = token(&self.table.layout, &record.cells);
            match ranges.of(&(token..=token)) {
                Some(confirmed) if record.channel == Channel::Stream && record.version <= confirmed.cut => {
                    taken.push((place, result_of_older(confirmed)));
                }
                _ => records.push(record),
            }
        }
        TakenOut(taken)
    }
}

/// The snapshot had every key and every change up to its cutoff.
fn result_of_older(confirmed: Confirmed) -> WriteResult {
    if confirmed.is_exact { Ok(Outcome::Stale) } else { Err(Reject::new(Cause::Date, MAY_BE_CONFIRMED)) }
}

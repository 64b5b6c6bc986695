//! The second night of a table whose files have no dates, and which has no stream.

use crate::bench::{Bench, table_with};
use crate::check::{self, Version};
use crate::loads::{flush, lastword};
use crate::targets::UNDATED;
use testkit::from_now;
use testkit::rows::Row;

/// The first night has one row more, for the sweep to find.
pub fn second_night(bench: &Bench) {
    let (t, count) = (table_with("", "modified = {}\nstream = {}"), bench.rows);
    let first = bench.file("rows.csv", count + 1, Row::new);
    lastword(&t, "batch-loader", &[&first, "--as-of", &from_now(-3_600)], count + 1);
    flush(&t);
    let (next, rows) = (bench.file("next.csv", count, Row::next_night), count.to_string());
    let args = [&next, "--as-of", &from_now(0), "--sweep", "--expect-rows", &rows];
    bench.ledger.add_cost(UNDATED, count, &lastword(&t, "batch-loader", &args, (count + 99) / 100));
    check::rows(&t, count, Row::next_night, Version::Any);
}

//! Puts back the rows of some files of swept rows.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use lastword_cassandra::store::Store;
use lastword_cassandra::table::imports::PendingImport;
use lastword_cassandra::table::{Table, contract};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::Part;
use serde::Serialize;

use super::file::{SavedRow, SweptFile};
use super::restore::{Fate, Restorer};
use crate::load::progress;

const SWEPT_BEFORE_ITS_ROW: &str = "a source's values may have been swept before their row. Load a fresh export of that source with --as-of and --restate";
const CUT_SHORT: &str =
    "the last line is truncated. If its load was killed, that row was not deleted; if not, use the whole file";

pub struct UnsweepOptions {
    pub files: Vec<PathBuf>,
    /// Whether a row may come back although a later delete of it cannot be ruled out.
    pub allow_old: bool,
}

/// What has become of the lines of the files.
#[derive(Debug, Default, Serialize)]
pub struct Unswept {
    pub read: u64,
    pub restored: u64,
    pub unchanged: u64,
    pub newer: u64,
    pub expired: u64,
    pub erased: u64,
    pub conflict: u64,
    /// The conflicts by their cause and remedy.
    #[serde(skip)]
    pub causes: BTreeMap<&'static str, u64>,
}

impl Unswept {
    fn count(&mut self, fate: Fate) {
        self.read += 1;
        *match fate {
            Fate::Restored => &mut self.restored,
            Fate::Unchanged => &mut self.unchanged,
            Fate::Newer => &mut self.newer,
            Fate::Expired => &mut self.expired,
            Fate::Erased => &mut self.erased,
            Fate::Conflict(cause) => {
                *self.causes.entry(cause).or_default() += 1;
                &mut self.conflict
            }
        } += 1;
    }
}

/// Another source's values need their row, and static columns need a row in their partition. So they come back in turns.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Turn {
    Rows,
    Sources,
    Statics,
}

impl Turn {
    fn of(part: Part) -> Self {
        match part {
            Part::Rows => Self::Rows,
            Part::Statics => Self::Statics,
            _ => Self::Sources,
        }
    }
}

/// `tables` are a table and its other sources. Every line is checked before the first write.
pub async fn unsweep(
    store: &Arc<Store>,
    tables: &[Arc<Table>],
    options: &UnsweepOptions,
    report: &mut Unswept,
) -> Result<()> {
    let parts = tables.iter().flat_map(Table::parts).cloned().collect_vec();
    for table in tables {
        contract::check_writer(store, table).await?;
        PendingImport::check_none_waits(store, table, "a row that is still there may yet be swept by them").await?;
    }
    let files = options.files.iter().map(|path| SweptFile { path, parts: &parts, allow_old: options.allow_old });
    let (mut files, mut lines) = (files.map(|file| (0, file)).collect_vec(), 0);
    let turn_of = |row: &SavedRow| Turn::of(parts[row.part].layout.part);
    let mut last_sweep_of_rows = None;
    for (swept_at, file) in &mut files {
        for row in file.rows()? {
            match row? {
                Some(row) => {
                    (*swept_at, lines) = (row.swept_at, lines + 1);
                    last_sweep_of_rows = last_sweep_of_rows.max((turn_of(&row) == Turn::Rows).then_some(row.swept_at));
                }
                None => report.count(Fate::Conflict(CUT_SHORT)),
            }
        }
    }
    if lines + report.read == 0 {
        return Err(Error::new(Code::BadFile, "there is no swept row; give the `swept_file` of a load"));
    }
    // A row that two loads have swept gets the values that it had last.
    files.sort_by_key(|(swept_at, _)| std::cmp::Reverse(*swept_at));

    let (restorer, bar) = (Restorer::new(store, &parts, options.allow_old).await?, progress::rows("restoring", lines));
    for (turn, (_, file)) in [Turn::Rows, Turn::Sources, Turn::Statics].into_iter().cartesian_product(&files) {
        let rows = file.rows()?.flatten_ok().filter_ok(|row| turn_of(row) == turn);
        let restoring = stream::iter(rows).map(async |row| {
            let row = row?;
            let fate = restorer.restore(&row).await?;
            // The later sweep of its row hides the value, and with it any sign of a change by its source.
            let may_be_hidden = fate == Fate::Newer && turn == Turn::Sources && Some(row.swept_at) < last_sweep_of_rows;
            Ok::<_, Error>(if may_be_hidden { Fate::Conflict(SWEPT_BEFORE_ITS_ROW) } else { fate })
        });
        let mut fates = std::pin::pin!(restoring.buffer_unordered(store.reads_in_flight()));
        while let Some(fate) = fates.try_next().await? {
            report.count(fate);
            bar.inc(1);
        }
    }
    Ok(())
}

//! The rows that a reader should see, from a scan of several spans of the ring at a time.

pub mod args;
mod date_fields;
mod reloading;
mod target;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use futures::TryStreamExt;
use itertools::Itertools;
use lastword_cassandra::read::live;
use lastword_cassandra::ring::{Slices, across, lanes};
use lastword_cassandra::store::{Scanner, Store, is_untimed, token};
use lastword_cassandra::table::confirmed::ConfirmedRanges;
use lastword_cassandra::table::state::TableState;
use lastword_cassandra::table::{Lifetime, Table, data_loss};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Cells, StoredRow, Version, now};
use lastword_formats::{Form, Output, Printer};
use parking_lot::Mutex;
use tokio::task::{block_in_place, spawn_blocking};

use self::date_fields::DateFields;
use self::reloading::conflicting_settings;
use self::target::{OutputFile, OutputStream};

/// The memory for the pages of all lanes together. Each page is held as a response, as rows and as output.
const PAGES_BYTES: usize = 16 << 20;
/// Enough for the lanes to end together, and for most spans to lie on one set of replicas.
const SPANS_PER_LANE: usize = 32;

/// Writes the table to `path`, which changes only if all goes well, or to standard output. Gives the number of rows.
pub async fn export(store: &Arc<Store>, table: &Arc<Table>, form: Form, path: Option<&Path>) -> Result<u64> {
    let (date_fields, lanes) = (DateFields::of(table), lanes(&table.ring));
    let columns = table.layout.columns.iter().map(|column| (column.name.clone(), column.cql_type.clone()));
    let printer = Printer::new(form, columns.chain(date_fields.fields()).collect());
    let confirmed = match date_fields.has_only_a_date() {
        true => Box::pin(TableState::read(store, table)).await?.confirmations().ranges(table),
        false => ConfirmedRanges::default(),
    };
    // Opening a pipe may block for ever, so it happens on another thread, and this future can still be dropped.
    let path = path.map(Path::to_owned);
    let (target, sink) =
        spawn_blocking(move || OutputFile::open(path.as_deref())).await.map_err(Error::of_worker)??;
    let scanner = Scanner::new(store.clone(), table.layout.clone(), PAGES_BYTES / lanes);
    let export = Arc::new(Export {
        store: store.clone(),
        table: table.clone(),
        scanner: scanner.with(date_fields.times),
        output: Mutex::new(printer.open(sink)?),
        rows: AtomicU64::new(0),
        misdated: AtomicU64::new(0),
        date_fields,
        confirmed,
        printer,
    });
    let count = SPANS_PER_LANE * lanes;
    let spans = (0..count).map(|index| Slices::ALL.part(index, count)).collect();
    across(spans, &table.ring, |span| export.clone().span(span)).try_for_each(async |_| Ok(())).await?;
    data_loss::check(store, table).await?;
    let ending = export.clone();
    spawn_blocking(move || ending.output.lock().finish()).await.map_err(Error::of_worker)??;
    block_in_place(|| target.keep())?;

    if let count @ 1.. = export.printer.formulas() {
        tracing::warn!(
            "{count} of the texts start like a formula, which a spreadsheet would run; to open the file in one, \
             export it with --for-spreadsheet"
        );
    }
    if let count @ 1.. = export.misdated.load(Relaxed) {
        tracing::warn!(
            "in {count} of the rows the column that `modified` names does not hold the row's date, so a load of the export \
             would reject or misdate them; for an exact copy, export and load with a `modified` field that is no column"
        );
    }
    if let Some(settings) = conflicting_settings(table) {
        tracing::warn!(
            "the export has the columns' own names and the default formats of values; to load it, leave out {settings}"
        );
    }
    Ok(export.rows.load(Relaxed))
}

struct Export {
    store: Arc<Store>,
    table: Arc<Table>,
    scanner: Scanner,
    date_fields: DateFields,
    confirmed: ConfirmedRanges,
    printer: Printer,
    output: Mutex<Output<OutputStream>>,
    rows: AtomicU64,
    misdated: AtomicU64,
}

impl Export {
    async fn span(self: Arc<Self>, span: Slices) -> Result<()> {
        let layout = &self.table.layout;
        // A key's two rows may lie on two pages, between which a load may move its content from one to the other.
        // So the last key of each page is left out, and read by itself.
        let mut edges: Vec<Cells> = Vec::new();
        let each = |page: Vec<StoredRow>| {
            let is_of = |key: Option<&Cells>, row: &StoredRow| key.is_some_and(|key| layout.shares_key(key, &row.key));
            let rows = &page[page.iter().take_while(|row| is_of(edges.last(), row)).count()..];
            let last = rows.last().map(|row| &row.key);
            let (rows, edge) = rows.split_at(rows.len() - rows.iter().rev().take_while(|row| is_of(last, row)).count());
            edges.extend(edge.first().map(|row| row.key.clone()));
            block_in_place(|| self.write(rows))
        };
        self.scanner.scan(span.tokens(), 0, each).await?;
        for key in edges {
            let rows = self.store.rows(layout, &key).await?;
            block_in_place(|| self.write(&rows))?;
        }
        Ok(())
    }

    /// The cutoff of an undated snapshot that has confirmed the row, and left its write times as they were.
    fn confirmed_at(&self, row: &StoredRow) -> Option<Version> {
        if self.confirmed.is_empty() {
            return None;
        }
        let token = token(&self.table.layout, &row.key);
        self.confirmed.of(&(token..=token)).filter(|confirmed| confirmed.is_exact).map(|confirmed| confirmed.cut)
    }

    fn write(&self, stored: &[StoredRow]) -> Result<()> {
        if self.table.lifetime == Lifetime::ByRecord
            && self.table.layout.borrows_times
            && stored.iter().any(|row| row.cells.iter().any(is_untimed))
        {
            let cause = "another client's row has only non-frozen values, so Cassandra 4 does not show when it expires";
            let remedy = "load a whole export with `--as-of <EXPORT_TIME> --restate --sweep`";
            return Err(Error::new(Code::Schema, format!("table {}: {cause}; {remedy}", self.table.name)));
        }
        let now = now();
        let seen = |rows: &[StoredRow]| {
            let (row, winner) = live(rows, self.table.strategy.winner(rows))?;
            let mut cells: Cells = row.content().collect();
            let version = self.date_fields.version(row, winner.version.map(Version::from_micros));
            if self.date_fields.misdates(row, version) {
                self.misdated.fetch_add(1, Relaxed);
            }
            self.date_fields.add(row, version.max(self.confirmed_at(row)), now, &mut cells);
            Some(cells)
        };
        let rows = stored.chunk_by(|a, b| self.table.layout.shares_key(&a.key, &b.key)).filter_map(seen).collect_vec();
        if rows.is_empty() {
            return Ok(());
        }
        let piece = self.printer.piece(&rows)?;
        self.rows.fetch_add(rows.len() as u64, Relaxed);
        self.output.lock().add(&piece)
    }
}

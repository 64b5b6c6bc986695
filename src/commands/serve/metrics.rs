//! The metrics of `lastword serve`.

use std::sync::OnceLock;
use std::time::Duration;

use axum::http::StatusCode;
use lastword_core::error::Result;
use lastword_core::metrics::Registry;
use prometheus::{Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGaugeVec, Opts};

use super::catalog::ServedTable;

/// The ways to read a table.
#[derive(Clone, Copy)]
pub enum Route {
    Row,
    Partition,
    Keys,
}

impl Route {
    fn label(self) -> &'static str {
        match self {
            Self::Row => "row",
            Self::Partition => "partition",
            Self::Keys => "keys",
        }
    }
}

/// The series in which one table's good reads count, for each route. They are looked up by their labels only once.
#[derive(Default)]
pub struct GoodReads([OnceLock<(IntCounter, Histogram)>; 3]);

/// The Prometheus metrics of the HTTP server.
pub struct ServeMetrics {
    registry: Registry,
    reads: IntCounterVec,
    read_seconds: HistogramVec,
    readable: IntGaugeVec,
}

impl ServeMetrics {
    pub fn new() -> Result<Self> {
        let registry = Registry::default();
        let reads = Opts::new("lastword_reads_total", "Requests to read a table, by their HTTP status.");
        let seconds = HistogramOpts::new("lastword_read_seconds", "How long a request to read a table took.");
        let readable =
            Opts::new("lastword_table_readable", "1 if the server's last look at a table went well, else 0.");
        Ok(Self {
            reads: registry.add(IntCounterVec::new(reads, &["table", "route", "status"]))?,
            read_seconds: registry.add_timer(seconds, &["table", "route"])?,
            readable: registry.add(IntGaugeVec::new(readable, &["table"]))?,
            registry,
        })
    }

    pub fn count(&self, table: &ServedTable, route: Route, status: StatusCode, took: Duration) {
        let look_up = || {
            let (name, route) = (table.name.as_str(), route.label());
            let reads = self.reads.with_label_values(&[name, route, status.as_str()]);
            (reads, self.read_seconds.with_label_values(&[name, route]))
        };
        let (reads, seconds) =
            if status == StatusCode::OK { table.good_reads.0[route as usize].get_or_init(look_up) } else { &look_up() };
        reads.inc();
        seconds.observe(took.as_secs_f64());
    }

    pub fn set_readable(&self, table: &str, readable: bool) {
        self.readable.with_label_values(&[table]).set(readable.into());
    }

    pub fn render(&self) -> Result<String> {
        self.registry.render()
    }
}

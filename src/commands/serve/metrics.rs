//! The metrics of `lastword serve`.

use std::time::Duration;

use lastword_core::error::Result;
use lastword_core::metrics::Registry;
use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, IntGaugeVec, Opts};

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

    pub fn count(&self, table: &str, route: &str, status: &str, took: Duration) {
        self.reads.with_label_values(&[table, route, status]).inc();
        self.read_seconds.with_label_values(&[table, route]).observe(took.as_secs_f64());
    }

    pub fn set_readable(&self, table: &str, readable: bool) {
        self.readable.with_label_values(&[table]).set(readable.into());
    }

    pub fn render(&self) -> Result<String> {
        self.registry.render()
    }
}

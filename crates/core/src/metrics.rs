//! What the metrics of the loader, the consumer and the server share. Labels are bounded: none holds a key or the text of an error.

use prometheus::core::Collector;
use prometheus::{HistogramOpts, HistogramVec, TextEncoder};

use crate::error::{Code, Error, Result};

pub const CONTENT_TYPE: &str = prometheus::TEXT_FORMAT;

const BUCKETS: [f64; 14] = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];

#[derive(Clone, Default)]
pub struct Registry(prometheus::Registry);

impl Registry {
    pub fn add<M: Collector + Clone + 'static>(&self, metric: prometheus::Result<M>) -> Result<M> {
        let metric = metric.map_err(failed)?;
        self.0.register(Box::new(metric.clone())).map_err(failed)?;
        Ok(metric)
    }

    pub fn add_timer(&self, options: HistogramOpts, labels: &[&str]) -> Result<HistogramVec> {
        self.add(HistogramVec::new(options.buckets(BUCKETS.into()), labels))
    }

    /// Prometheus's text format.
    pub fn render(&self) -> Result<String> {
        TextEncoder::new().encode_to_string(&self.0.gather()).map_err(failed)
    }
}

fn failed(error: prometheus::Error) -> Error {
    Error::new(Code::Internal, format!("cannot keep the metrics: {error}"))
}

//! What Prometheus is told. No label has a value that a caller may choose freely.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Counters = Family<Vec<(&'static str, String)>, Counter>;

pub struct Metrics {
    pub requests: Counters,
    pub request_seconds: Histogram,
    pub retries: Counter,
    pub rows: Counters,
    pub rejected_rows: Counters,
    pub batch_rows: Histogram,
    pub batch_seconds: Histogram,
    pub refused_connections: Counter,
    /// These four are also the accounts that the limits are held to.
    pub connections: Gauge,
    pub calls: Gauge,
    pub queue_rows: Gauge,
    pub queue_bytes: Gauge,
    pub retry_bytes: Gauge,
    registry: Registry,
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let (mut registry, seconds) =
            (Registry::with_prefix("proofmill"), || Histogram::new(exponential_buckets(0.001, 2.0, 17)));
        let (r, rows) = (&mut registry, Histogram::new(exponential_buckets(1.0, 4.0, 10)));
        Self {
            requests: add(r, "requests", "Calls, by their status", Family::default()),
            request_seconds: add(r, "request_seconds", "From a call's start to its answer", seconds()),
            retries: add(r, "retries", "Requests that got their first answer again", Counter::default()),
            rows: add(r, "rows", "Rows that were answered", Family::default()),
            rejected_rows: add(r, "rejected_rows", "Those of them that were not accepted", Family::default()),
            batch_rows: add(r, "batch_rows", "The size of each batch", rows),
            batch_seconds: add(r, "batch_seconds", "The time of each batch", seconds()),
            refused_connections: add(r, "refused_connections", "Connections past the limit", Counter::default()),
            connections: add(r, "connections", "Open connections", Gauge::default()),
            calls: add(r, "calls", "Calls under way", Gauge::default()),
            queue_rows: add(r, "queue_rows", "Rows that are waiting or running", Gauge::default()),
            queue_bytes: add(r, "queue_bytes", "Requests and answers of the calls under way", Gauge::default()),
            retry_bytes: add(r, "retry_bytes", "Answers that are kept for retries", Gauge::default()),
            registry,
        }
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).expect("a string takes any text");
        text
    }
}

/// A part of a gauge, which is given back when this is dropped.
pub struct Share {
    gauge: Gauge,
    amount: usize,
}

impl Share {
    /// Nothing, if the gauge would pass `most`.
    pub fn of(gauge: &Gauge, amount: usize, most: usize) -> Option<Self> {
        let mut share = Self { gauge: gauge.clone(), amount: 0 };
        (share.grow(amount) <= most).then_some(share)
    }

    /// Returns the gauge's new value.
    pub fn grow(&mut self, amount: usize) -> usize {
        self.amount += amount;
        self.gauge.inc_by(amount as i64) as usize + amount
    }

    pub fn amount(&self) -> usize {
        self.amount
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.gauge.dec_by(self.amount as i64);
    }
}

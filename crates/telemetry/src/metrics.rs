//! Prometheus metrics. Counters and histograms live for the process; gauges are read afresh for each scrape.

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Context, Result};
use http::StatusCode;
use outrigger_model::WallTime;
use prometheus::{GaugeVec, HistogramOpts, Opts, Registry, TextEncoder};
pub use prometheus::{HistogramVec, IntCounterVec};
use tokio::net::TcpListener;

use crate::server::{self, PLAIN, response};

const SECONDS: [f64; 13] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0];
const OUR_OWN: &str = "a metric's name and labels are constants";

/// With one label, which has only these values. Each starts at zero, so that its first rise shows.
pub fn counter(name: &str, help: &str, label: &str, values: &[&str]) -> IntCounterVec {
    let counter = prometheus::register_int_counter_vec!(Opts::new(name, help), &[label]).expect(OUR_OWN);
    values.iter().for_each(|value| drop(counter.with_label_values(&[value])));
    counter
}

/// The same, of durations in seconds.
pub fn histogram(name: &str, help: &str, label: &str, values: &[&str]) -> HistogramVec {
    let options = HistogramOpts::new(name, help).buckets(SECONDS.into());
    let histogram = prometheus::register_histogram_vec!(options, &[label]).expect(OUR_OWN);
    values.iter().for_each(|value| drop(histogram.with_label_values(&[value])));
    histogram
}

#[derive(Default)]
pub struct Gauges(Registry);

impl Gauges {
    pub fn one(&self, name: &str, help: &str, value: impl Into<f64>) {
        self.register(name, help, &[]).with_label_values::<&str>(&[]).set(value.into());
    }

    /// Samples with the same value of the label are added up.
    pub fn by(
        &self,
        name: &str,
        help: &str,
        label: &str,
        samples: impl IntoIterator<Item = (impl AsRef<str>, f64)>,
    ) {
        let gauge = self.register(name, help, &[label]);
        samples.into_iter().for_each(|(key, value)| gauge.with_label_values(&[key.as_ref()]).add(value));
    }

    /// Of this process's own: when it was issued, and when it expires.
    pub fn certificate(&self, life: Option<(WallTime, WallTime)>) {
        let (issued, expires) =
            life.map_or((0.0, 0.0), |(from, to)| (from.0 as f64 / 1e3, to.0 as f64 / 1e3));
        self.one("outrigger_certificate_expiry_timestamp_seconds", "When its certificate expires.", expires);
        let help = "Of its certificate, which is renewed after a third of that.";
        self.one("outrigger_certificate_lifetime_seconds", help, expires - issued);
    }

    /// How many of `items` there are for each of `all`, with zeros too.
    pub fn count<T: ToString + PartialEq>(
        &self,
        name: &str,
        help: &str,
        label: &str,
        all: impl IntoIterator<Item = T>,
        items: impl Iterator<Item = T> + Clone,
    ) {
        let count =
            |value: T| (value.to_string(), items.clone().filter(|item| *item == value).count() as f64);
        self.by(name, help, label, all.into_iter().map(count));
    }

    fn register(&self, name: &str, help: &str, labels: &[&str]) -> GaugeVec {
        prometheus::register_gauge_vec_with_registry!(Opts::new(name, help), labels, self.0).expect(OUR_OWN)
    }

    /// With every counter and histogram of the process.
    pub fn render(&self) -> String {
        let families = [self.0.gather(), prometheus::gather()].concat();
        TextEncoder::new().encode_to_string(&families).expect(OUR_OWN)
    }
}

/// Listens now, and answers once the result is awaited, for ever. With no address it does nothing.
pub async fn endpoint(
    address: Option<SocketAddr>,
    read: impl Fn(&Gauges) + Send + Sync + 'static,
) -> Result<impl Future<Output = ()> + Send + 'static> {
    let advice = |address| format!("cannot listen on {address}; choose another with --metrics-listen");
    let listener = match address {
        Some(address) => Some(TcpListener::bind(address).await.with_context(|| advice(address))?),
        None => None,
    };

    let read = Arc::new(read);
    let answer = move |request: server::Request| {
        std::future::ready(match request.uri().path() {
            "/metrics" => {
                let (gauges, runtime) = (Gauges::default(), tokio::runtime::Handle::current().metrics());
                gauges.one(
                    "outrigger_tasks",
                    "Async tasks that are alive.",
                    runtime.num_alive_tasks() as f64,
                );
                let help = "Lines that were dropped since it started, because standard error was not read.";
                gauges.one("outrigger_log_lines_dropped", help, crate::log::dropped_lines() as f64);
                read(&gauges);
                response(StatusCode::OK, "text/plain; version=0.0.4", gauges.render())
            }
            _ => response(StatusCode::NOT_FOUND, PLAIN, "see /metrics\n"),
        })
    };
    Ok(async move {
        let Some(listener) = listener else { return std::future::pending().await };
        match server::serve(listener, answer).await {}
    })
}

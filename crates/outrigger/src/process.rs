//! What belongs to the whole process: its log, its limits and its signals.

use std::{env, io, io::IsTerminal};

use anyhow::{Context, Result};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use outrigger_telemetry::log;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use crate::output::Format;

const DEFAULT_FILTER: &str = "warn,outrigger=info";
const OTLP_ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";

pub fn start_logging(format: Format) -> log::WorkerGuard {
    let (writer, guard) = log::stderr();
    let filter = env::var("RUST_LOG").ok().filter(|filter| !filter.is_empty());
    let logger = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new(filter.as_deref().unwrap_or(DEFAULT_FILTER)))
        .with_writer(writer)
        // It would report a closed stderr on stderr, and panic.
        .log_internal_errors(false);
    match format {
        Format::Text => logger.with_ansi(takes_colour(&io::stderr())).init(),
        Format::Json => logger.json().flatten_event(true).init(),
    }
    guard
}

pub fn takes_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// To the collector that the environment names, if it names one.
pub fn export_spans(service: &'static str) -> Result<()> {
    outrigger_telemetry::step::register_metrics();
    let endpoint = env::var(OTLP_ENDPOINT).ok().filter(|endpoint| !endpoint.is_empty());
    let started = endpoint.map_or(Ok(()), |endpoint| outrigger_telemetry::otlp::start(&endpoint, service));
    started.with_context(|| format!("cannot use {OTLP_ENDPOINT}"))
}

/// A hub has up to two connections for each agent, and an agent hundreds for its probes.
pub fn allow_open_files() {
    if let Ok((_, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        // Where this is refused, the usual limit stands, and running into that is logged.
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard.min(1 << 20), hard);
    }
}

/// Left alone, glibc keeps every burst's memory in each of many arenas, and a hub grows to twice its size.
#[allow(unsafe_code, reason = "mallopt has no safe wrapper")]
pub fn return_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        use nix::libc::{M_ARENA_MAX, M_MMAP_THRESHOLD, M_TRIM_THRESHOLD, mallopt};
        let arenas = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4) as i32);
        for (setting, value) in
            [(M_ARENA_MAX, arenas), (M_MMAP_THRESHOLD, 256 << 10), (M_TRIM_THRESHOLD, 4 << 20)]
        {
            // SAFETY: it takes two integers, and no other thread has started yet.
            unsafe { mallopt(setting, value) };
        }
    }
}

/// Cancelled by SIGTERM or Ctrl-C, which process 1 of a pod would otherwise ignore. A second signal
/// exits at once.
pub fn stop_on_signal() -> Result<CancellationToken> {
    let mut terminate = signal(SignalKind::terminate()).context("cannot listen for SIGTERM")?;
    let mut interrupt = signal(SignalKind::interrupt()).context("cannot listen for SIGINT")?;
    let stop = CancellationToken::new();
    let stopping = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if stopping.is_cancelled() {
                std::process::exit(1);
            }
            tracing::info!("stopping");
            stopping.cancel();
        }
    });
    Ok(stop)
}

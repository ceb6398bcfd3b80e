//! What the tests share.

pub mod agent;
mod app;
mod command;
mod fleet;
pub mod ports;

use std::{
    fs,
    net::{IpAddr, SocketAddr},
    path::Path,
    time::Duration,
};

pub use app::App;
pub use command::{Outcome, Process, outrigger, run};
pub use fleet::{AF, AP, EU, Fleet, REGIONS, Region, SA, US};

/// Generous, for a busy machine. Nothing here measures speed.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Panics with the last error if `check` never passes.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> anyhow::Result<T>) -> T {
    let deadline = tokio::time::Instant::now() + PATIENCE;
    let mut last = anyhow::anyhow!("the first check never returned");
    while let Ok(outcome) = tokio::time::timeout_at(deadline, check()).await {
        match outcome {
            Ok(value) => return value,
            Err(error) => last = error,
        }
        if tokio::time::Instant::now() >= deadline {
            break;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("gave up waiting for {what}: {last:#}");
}

pub async fn await_answer(server: SocketAddr, hostname: &str, expected: &[IpAddr]) {
    eventually(&format!("{server} to say that {hostname} is {expected:?}"), async || {
        let addresses = outrigger_demo::resolve(server, hostname).await?;
        anyhow::ensure!(addresses == expected, "it says {addresses:?}");
        Ok(())
    })
    .await
}

/// Whether any file under `path` contains `text`.
pub fn holds(path: &Path, text: &str) -> bool {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().any(|entry| holds(&entry.path(), text)),
        Err(_) => fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text)),
    }
}

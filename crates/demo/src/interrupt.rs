//! Ending on a signal in a way that leaves time to clean up.

use anyhow::{Context, Result, bail};
use tokio::signal::unix::{SignalKind, signal};

/// Runs `work`, but abandons it with an error on Ctrl-C, SIGTERM or a closed terminal. From the first
/// call on, those signals no longer end the process, so the caller gets to clean up.
pub async fn unless_interrupted<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        () = interruption()? => bail!("interrupted"),
        outcome = work => outcome,
    }
}

pub(crate) fn interruption() -> Result<impl Future<Output = ()>> {
    let listen = |kind| signal(kind).context("could not listen for signals");
    let mut interrupt = listen(SignalKind::interrupt())?;
    let mut terminate = listen(SignalKind::terminate())?;
    let mut hangup = listen(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

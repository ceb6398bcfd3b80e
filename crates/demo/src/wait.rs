//! Waiting for a condition. A wait that runs out says what it last saw.

use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::{StreamExt, stream::FuturesUnordered};
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

const PAUSE: Duration = Duration::from_millis(200);
const MOST_ATTEMPTS_AT_ONCE: usize = 256;

/// Repeats `attempt`, one at a time, until it succeeds.
pub async fn until<T>(what: &str, limit: Duration, attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    let mut last = anyhow!("no answer");
    let attempts = async {
        loop {
            match attempt().await {
                Ok(value) => return value,
                Err(error) => last = error,
            }
            sleep(PAUSE).await;
        }
    };
    timeout(limit, attempts).await.map_err(|_| gave_up(last, what, limit))
}

/// Starts `attempt` every `period` until one succeeds. Attempts overlap, so one that hangs on a dead
/// region adds nothing to a measured time.
pub async fn first<T>(
    what: &str,
    period: Duration,
    limit: Duration,
    attempt: impl AsyncFn() -> Result<T>,
) -> Result<T> {
    let mut last = anyhow!("no answer");
    let attempts = async {
        let mut running = FuturesUnordered::new();
        let mut ticks = interval(period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some(outcome) = running.next() => match outcome {
                    Ok(value) => return value,
                    Err(error) => last = error,
                },
                _ = ticks.tick(), if running.len() < MOST_ATTEMPTS_AT_ONCE => running.push(attempt()),
            }
        }
    };
    timeout(limit, attempts).await.map_err(|_| gave_up(last, what, limit))
}

fn gave_up(last: anyhow::Error, what: &str, limit: Duration) -> anyhow::Error {
    last.context(format!("waited {limit:?} for {what}"))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test]
    async fn an_attempt_that_hangs_holds_up_no_later_one() {
        let started = Cell::new(0);
        let attempt = async || match started.replace(started.get() + 1) {
            0 => std::future::pending().await,
            number => Ok(number),
        };
        assert_eq!(first("it", Duration::from_millis(1), Duration::from_secs(30), attempt).await.unwrap(), 1);
    }

    #[tokio::test]
    async fn giving_up_names_the_last_cause() {
        let outcome =
            until::<()>("the tide", Duration::from_millis(10), async || Err(anyhow!("still out"))).await;
        assert_eq!(format!("{:#}", outcome.unwrap_err()), "waited 10ms for the tide: still out");
    }
}

//! Whether the member's API server answers.

use std::{sync::Arc, time::Duration};

use tokio::time::MissedTickBehavior;

use crate::{
    member::{ApiError, Member},
    reporter::Reporter,
};

const PING_INTERVAL: Duration = Duration::from_secs(1);
const PING_TIMEOUT: Duration = Duration::from_millis(1500);
const PING_MISSES: u32 = 2;

pub async fn report_reachability(member: Arc<dyn Member>, reporter: Arc<Reporter>) {
    let mut ticks = tokio::time::interval(PING_INTERVAL);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut misses = 0_u32;
    loop {
        ticks.tick().await;
        let answer = tokio::time::timeout(PING_TIMEOUT, member.uid()).await;
        match answer.unwrap_or_else(|_| Err(ApiError::Unavailable("no answer".into()))) {
            Ok(_) => {
                if std::mem::take(&mut misses) >= PING_MISSES {
                    tracing::info!("the API server is back");
                }
            }
            Err(error) => {
                misses = misses.saturating_add(1);
                if misses == PING_MISSES {
                    tracing::warn!(%error, "lost the API server");
                }
            }
        }
        reporter.set_api_reachable(misses < PING_MISSES);
    }
}

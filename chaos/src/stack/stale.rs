//! The second run: replication breaks, and then the region is killed. The shop must wait for it to return.

use std::time::Duration;

use anyhow::{Result, ensure};
use outrigger_demo::{condition, wait};
use outrigger_model::status::FAILOVER_READY;
use outrigger_promises::{
    Millis,
    stack::{RESUME_BOUND, judge_stale_replica},
};
use tokio::time::sleep;

use super::{Shop, report::Run, script::Script};
use crate::stage::Stage;

/// The default `maxLag` of 30 s, and the 50 s for which the last answer of the `lag` hook counts.
const WARNING_BOUND: Duration = Duration::from_secs(30 + 50);

pub async fn run(stage: &Stage<'_>, shop: &Shop<'_>) -> Result<Run> {
    let script = Script::start(stage, shop).await?;
    let mut revived = None;
    let played = play(&script, &mut revived).await;
    let judge = |history: &_, loss: &_| judge_stale_replica(history, loss, revived);
    Ok(script.finish("stale replica", played, judge).await)
}

async fn play(script: &Script<'_>, revived: &mut Option<Millis>) -> Result<()> {
    let shop = script.shop;
    shop.wait_settled(shop.home, shop.standby).await?;

    // The replica stays up and passes its health checks, so only the `lag` hook can tell.
    script.note("the writer's password for replication is changed, and the replica is not told");
    shop.redis(shop.home, "acl setuser replica resetpass >rotated").await?;
    shop.redis(shop.home, "client kill type replica").await?;
    let warning = wait_for_warning(shop).await;
    if let Ok(message) = &warning {
        script.note(format!("FailoverReady is false: {message}"));
    }

    // Even with no warning, what the hubs then do is worth knowing.
    script.kill_home().await?;
    // Nothing should happen, so there is no condition to wait for.
    sleep(Duration::from_millis(RESUME_BOUND)).await;
    script.note(format!("the hubs wait for: {}", shop.fleet.app(&shop.id()).await?.waiting));

    *revived = Some(script.now());
    script.revive_home().await?;
    warning?;
    script.wait_for_traffic(shop.home).await
}

async fn wait_for_warning(shop: &Shop<'_>) -> Result<String> {
    wait::until("FailoverReady to turn false for the lag", WARNING_BOUND, async || {
        let app = shop.fleet.app(&shop.id()).await?;
        let ready = condition(&app, FAILOVER_READY)?;
        let names_the_lag = ready.message.to_lowercase().contains("lag");
        ensure!(!ready.status && ready.reason == "Blocked" && names_the_lag, "it is {ready:?}");
        Ok(ready.message.clone())
    })
    .await
}

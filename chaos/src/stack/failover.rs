//! The first run: the shop's region is killed, the replica takes over, the region returns, and the shop is moved back.

use anyhow::Result;
use outrigger_promises::{Millis, stack::judge_failover};

use super::{Shop, report::Run, script::Script};
use crate::stage::Stage;

pub async fn run(stage: &Stage<'_>, shop: &Shop<'_>) -> Result<Run> {
    let script = Script::start(stage, shop).await?;
    let mut moved_back = None;
    let played = play(&script, &mut moved_back).await;
    Ok(script.finish("failover", played, |history, loss| judge_failover(history, loss, moved_back)).await)
}

async fn play(script: &Script<'_>, moved_back: &mut Option<Millis>) -> Result<()> {
    let Shop { fleet, home, standby, .. } = script.shop;
    script.wait_for_traffic(home).await?;
    fleet.move_leader(home).await?;
    // A Job that died with the region would count as a missed time, though it was started before the outage.
    script.wait_for_job(home, 0, 0..30).await?;

    let killed = script.kill_home().await?;
    script.wait_for_traffic(standby).await?;
    script.note(format!("{} serves the client", standby.cluster));

    // The region returns with its CronJob unsuspended, after a time that the standby has run and that it must not.
    // `once` has a documented exception for a time within 10 s before its controller manager starts, and for one
    // before its agent is told of the failover. Starting here avoids both: the last time is more than 10 s old,
    // and the agent has 40 s or more until the next.
    script.wait_for_job(standby, killed, 11..20).await?;
    let revived = script.now();
    script.revive_home().await?;
    script.shop.wait_settled(standby, home).await?;
    script.note(format!("{} has a replica again", home.cluster));

    // One time must pass with both regions up. The move then has the rest of the minute, so that no
    // time has to run late, which it may do for 10 s only.
    script.wait_for_job(standby, revived, 0..25).await?;
    let ordered = script.note(format!("an operator moves the shop back to {}", home.cluster));
    *moved_back = Some(ordered);
    let order = format!("app failover {} --to {} --timeout 3m", script.shop.id(), home.cluster);
    fleet.outrigger().words(order).run().await?;
    script.shop.wait_settled(home, standby).await?;
    script.wait_for_traffic(home).await?;
    script.wait_for_job(home, ordered, 0..50).await
}

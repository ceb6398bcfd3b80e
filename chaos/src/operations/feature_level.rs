//! `hub finish-upgrade`, and what is refused until it has run. The shop's `lag` hook stands for any new field.

use anyhow::{Result, ensure};
use outrigger_demo::{Fleet, Region, wait};
use serde_json::{Value, json};

use super::{PATIENCE, release::Loaded};
use crate::{stack::Shop, stage};

const NEXT_STEP: &str = "hub finish-upgrade";

/// Declares the hook, and returns the message that refuses it.
pub async fn declare_too_early(shop: &Shop<'_>) -> Result<String> {
    set_lag_hook(shop, &Shop::settings()?["spec"]["hooks"]["lag"]).await?;
    wait::until("the new field to be refused, with the next step", PATIENCE, async || {
        let message = stalled(shop).await?.unwrap_or_default();
        let is_helpful = message.contains("hooks.lag") && message.contains(&format!("outrigger {NEXT_STEP}"));
        ensure!(is_helpful, "Stalled says {message:?}");
        Ok(message)
    })
    .await
}

pub async fn withdraw(shop: &Shop<'_>) -> Result<String> {
    set_lag_hook(shop, &Value::Null).await?;
    wait_accepted(shop).await
}

/// For a fleet in which only the `upgraded` region is new. Returns the refusal.
pub async fn finish_too_early(new: &Loaded<'_>, fleet: &Fleet, upgraded: &Region) -> Result<String> {
    let refusal = new.outrigger(NEXT_STEP).refused().await?;
    for old in fleet.others(upgraded) {
        for part in [format!("hub {}", old.name), format!("agent of {}", old.cluster)] {
            ensure!(refusal.contains(&part), "the refusal does not name the {part}: {refusal}");
        }
    }
    Ok(refusal)
}

/// For a fleet in which all is new, and whose shop has been refused its hook. Returns what the command printed.
pub async fn finish(new: &Loaded<'_>, shop: &Shop<'_>) -> Result<String> {
    let listed = new.outrigger(NEXT_STEP).arg("--dry-run").run().await?;
    ensure!(listed.contains(&shop.id()), "the shop's CronJob will change, but the dry run says: {listed}");
    check_reminders(new, true).await?;

    let printed = new.outrigger(NEXT_STEP).run().await?;
    wait::until("the reminders to end", PATIENCE, async || check_reminders(new, false).await).await?;
    wait_accepted(shop).await?;
    shop.wait_settled(shop.home, shop.standby).await?;

    // Its Ingress fails today's check, which must not apply to it before its next revision.
    let app = shop.fleet.app(&shop.id()).await?;
    let checks = outrigger_demo::condition(&app, outrigger_model::status::STRICT_CHECKS)?;
    ensure!(!checks.status && checks.message.contains("next revision"), "{checks:?}");

    // This shows that the agents have acted on the new level, so that any harm from it has been done.
    for (region, should_be_suspended) in [(shop.home, false), (shop.standby, true)] {
        wait::until("the CronJob to run in the active site only", PATIENCE, async || {
            let suspend =
                shop.kubectl(region, "get cronjob/report -o jsonpath={.spec.suspend}").run().await?;
            ensure!((suspend == "true") == should_be_suspended, "in {} suspend is {suspend}", region.cluster);
            Ok(())
        })
        .await?;
    }
    Ok(printed)
}

async fn check_reminders(new: &Loaded<'_>, should_remind: bool) -> Result<()> {
    for command in ["status", "check"] {
        // `check` fails when it has findings, and prints them all the same.
        let output = new.outrigger(command).output().await?;
        let printed = String::from_utf8_lossy(&output.stdout);
        ensure!(!printed.is_empty(), "`{command}` failed: {}", String::from_utf8_lossy(&output.stderr));
        ensure!(printed.contains(NEXT_STEP) == should_remind, "`{command}` says: {printed}");
    }
    Ok(())
}

async fn set_lag_hook(shop: &Shop<'_>, hook: &Value) -> Result<()> {
    let patch = json!({"spec": {"hooks": {"lag": hook}}});
    let kubectl = shop.kubectl(stage::source(shop.fleet)?, "patch globalapp/shop --type merge --patch");
    kubectl.arg(patch.to_string()).run().await.map(drop)
}

async fn wait_accepted(shop: &Shop<'_>) -> Result<String> {
    wait::until("the shop to be accepted", PATIENCE, async || {
        let message = stalled(shop).await?;
        ensure!(message.is_none(), "Stalled says {message:?}");
        Ok("it is not stalled".to_owned())
    })
    .await
}

/// The message of the GlobalApp's Stalled condition, if that is true. It is an error if the status is of an earlier edit.
async fn stalled(shop: &Shop<'_>) -> Result<Option<String>> {
    let text = shop.kubectl(stage::source(shop.fleet)?, "get globalapp/shop -o json").run().await?;
    let app: Value = serde_json::from_str(&text)?;
    ensure!(
        app["status"]["observedGeneration"] == app["metadata"]["generation"],
        "its status is out of date"
    );
    let mut conditions = app["status"]["conditions"].as_array().into_iter().flatten();
    let stalled =
        conditions.find(|condition| condition["type"] == "Stalled" && condition["status"] == "True");
    Ok(stalled.map(|condition| condition["message"].as_str().unwrap_or_default().to_owned()))
}

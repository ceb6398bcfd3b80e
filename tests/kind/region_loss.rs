//! The main promise, `recovers`, in its hardest case.

use std::time::Duration;

use anyhow::{Result, ensure};
use outrigger_demo::{Fault, Fleet, progress, site};
use serde_json::json;

use crate::{publishing, support::*};

pub async fn the_app_outlives_the_region_with_the_leader_and_the_source(fleet: &Fleet) -> Result<()> {
    fleet.move_leader(source(fleet)?).await?;
    publishing::start_writing_endpoints(fleet).await?;
    let status_keeps_working = throughout(Duration::from_secs(3600), async || {
        expect_in(&fleet.outrigger().arg("status").run().await?, &["demo/web"])
    });
    tokio::select! {
        outcome = status_keeps_working => outcome,
        outcome = async { lose_eu(fleet).await?; regain_eu(fleet).await } => outcome,
    }
}

async fn lose_eu(fleet: &Fleet) -> Result<()> {
    let ([eu, us, ap], web) = (regions(fleet)?, fleet.web());
    ensure!(fleet.wait_ready(&web, 1).await? == eu, "eu-1 is not active");
    ensure!(!exists(fleet, ap, "-n demo deployment/web").await?, "ap-1 runs the app already");

    let timeline = fleet.lose(eu, Fault::Killed, &web).await?;
    progress(&timeline);
    ensure!(timeline.lost_leader, "the leader was not in eu");
    for hub in [us, ap] {
        let answer = kdig(hub, "+short web.global.test").await?;
        ensure!(answer == us.address.to_string(), "hub {} answers {answer}", hub.name);
    }
    expect_served(fleet, &web, us).await?;
    publishing::await_endpoints(fleet, &[us, ap], us).await?;

    eventually("a new standby in ap-1", async || {
        let app = fleet.app(&web.id()).await?;
        let site = site(&app, ap)?;
        ensure!((&*site.role, &*site.health) == ("Standby", "Healthy"), "the site is {site:?}");
        Ok(())
    })
    .await?;
    expect_in(&page_at(ap, &web).await?, &["ap-1"])
}

async fn regain_eu(fleet: &Fleet) -> Result<()> {
    let ([eu, us, _], web) = (regions(fleet)?, fleet.web());
    let lost_at = fleet.events_at(us, &web.id(), 0).await?.last().map_or(0, |event| event.sequence);
    fleet.revive(eu).await?;
    fleet.wait_whole().await?;
    let answer = kdig(eu, "+short web.global.test").await?;
    ensure!(answer == us.address.to_string(), "hub eu has caught up, yet answers {answer:?}");
    publishing::await_endpoints(fleet, &[eu], us).await?;

    // Once eu-1 is a healthy standby, a failback would be possible. There must have been none.
    eventually("eu-1 to stand by, and its resources to say so", async || {
        let object = get(fleet, eu, &resource(&web)).await?;
        let status = &object["status"];
        let stands_by = items(&status["sites"]).iter().any(|site| {
            site["cluster"] == "eu-1" && site["role"] == "Standby" && site["health"] == "Healthy"
        });
        let is_ready = condition(&object, "Ready")?.0 && condition(&object, "FailoverReady")?.0;
        ensure!(
            stands_by && is_ready && status["activeClusters"] == json!(["us-1"]),
            "the status is {status}"
        );
        Ok(())
    })
    .await?;
    wait_ready(fleet, "clustermembers --all").await?;
    throughout(Duration::from_secs(5), async || expect_served(fleet, &web, us).await).await?;
    let events = fleet.events_at(eu, &web.id(), 0).await?;
    let moves: Vec<_> = events.iter().filter(|event| event.kind == "TrafficMoved").collect();
    ensure!(matches!(moves[..], [only] if only.sequence <= lost_at), "expected one move, and saw {moves:?}");
    Ok(())
}

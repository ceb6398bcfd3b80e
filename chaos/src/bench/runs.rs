//! The scenarios. Each run waits only for what it needs, and takes whichever region serves by then.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use outrigger_demo::{Fault, Fleet, Region, Timeline, WebApp, fetch, progress, to_yaml, wait};
use outrigger_model::timers;
use tokio::time::sleep;

use super::report::{ColdStart, Report};
use crate::stage;

/// The fault, and whether the lost region holds the leader. Kills and freezes alternate, so that a site
/// sits out its recovery time while the next region reboots.
pub const SCENARIOS: [(Fault, bool); 4] =
    [(Fault::Killed, true), (Fault::Frozen, true), (Fault::Killed, false), (Fault::Frozen, false)];

const PATIENCE: Duration = Duration::from_secs(120);
const FIRST_COLD_PORT: u16 = 30100;

pub async fn measure_failovers(fleet: &Fleet, runs: u16) -> Result<Report> {
    let (mut failovers, mut cold_starts) = (Vec::new(), Vec::new());
    for run in 1..=runs {
        for (fault, with_leader) in SCENARIOS {
            let timeline = failover(fleet, fault, with_leader).await?;
            progress(format!(
                "run {run}/{runs}, {} {fault} {} the leader: evidence at {} ms, verdict at {} ms, DNS changed at {} ms",
                timeline.lost_region,
                if timeline.lost_leader { "with" } else { "without" },
                timeline.evidence_ms,
                timeline.verdict_ms,
                timeline.dns_change_ms,
            ));
            failovers.push(timeline);
        }
    }
    let victim = idle_region(fleet).await?;
    for run in 1..=runs {
        let cold = cold_start(fleet, victim, run).await?;
        progress(format!(
            "run {run}/{runs}, cold start: detected at {} ms, served at {} ms; a bare apply took {} ms",
            cold.timeline.verdict_ms, cold.timeline.first_good_response_ms, cold.bare_apply_ms,
        ));
        cold_starts.push(cold);
    }
    Ok(Report::new(failovers, cold_starts))
}

async fn failover(fleet: &Fleet, fault: Fault, with_leader: bool) -> Result<Timeline> {
    let web = fleet.web();
    fleet.wait_whole().await?;
    let whole_since = Instant::now();
    let victim = fleet.wait_ready(&web, 1).await?;
    stage::place_leader(fleet, victim, with_leader).await?;
    // A hub that has just come back abstains for a while. That would be a second fault.
    sleep(timers::DETECTION_WINDOW.saturating_sub(whole_since.elapsed())).await;
    strike(fleet, victim, fault, &web).await
}

async fn strike(fleet: &Fleet, victim: &Region, fault: Fault, app: &WebApp) -> Result<Timeline> {
    // The waits before this end in step with the probes; a real fault does not.
    sleep(timers::PROBE_INTERVAL.mul_f64(rand::random())).await;
    let timeline = fleet.lose(victim, fault, app).await;
    let healed = fleet.heal(fault, victim).await;
    timeline.and_then(|timeline| healed.map(|()| timeline))
}

/// The region where `demo/web` does not run, so that losing it starts nothing but the app under test.
async fn idle_region(fleet: &Fleet) -> Result<&Region> {
    wait::until("demo/web to settle on two sites", 2 * PATIENCE, async || {
        fleet.check_ready(&fleet.web(), 1).await?;
        let app = fleet.app(&fleet.web().id()).await?;
        let is_idle = |region: &&Region| app.sites.iter().all(|site| site.cluster != region.cluster);
        fleet.regions().iter().find(is_idle).context("it has a site in every region")
    })
    .await
}

/// Uses a new app each time: one whose site has been Down could not go back there for a while.
async fn cold_start(fleet: &Fleet, victim: &Region, run: u16) -> Result<ColdStart> {
    let (source, target) = (stage::source(fleet)?, fleet.others(victim)[usize::from(run % 2)]);
    let named = |name: &str, port| WebApp { name: format!("{name}-{run}"), port, ..fleet.web() };
    let (app, bare) =
        (named("cold", FIRST_COLD_PORT + 2 * run), named("bare", FIRST_COLD_PORT + 2 * run + 1));

    stage::place_leader(fleet, victim, false).await?;
    let mut declared = [app.global_app(&[victim, target], 0)];
    // This shortens only the deletion at the end.
    declared[0]["spec"]["failover"]["drain"] = "0s".into();
    fleet.apply(source, &declared).await?;
    ensure!(fleet.wait_ready(&app, 0).await? == victim, "{} did not start in {}", app.id(), victim.cluster);
    let bare_apply = bare_apply(fleet, target, &bare).await?;
    let timeline = strike(fleet, victim, Fault::Frozen, &app).await?;
    ensure!(timeline.to == target.cluster, "{} went to {}, not {}", app.id(), timeline.to, target.cluster);

    // Deleted only now, so that their going slows neither measurement.
    fleet.wait_whole().await?;
    fleet.kubectl(target).words("delete -f -").input(to_yaml(&bare.manifests())?).run().await?;
    fleet.kubectl(source).words("delete --timeout 2m -f -").input(to_yaml(&declared)?).run().await?;
    Ok(ColdStart { timeline, bare_apply_ms: bare_apply.as_millis().try_into()? })
}

/// From `kubectl apply` of the app's own manifests to its first response.
async fn bare_apply(fleet: &Fleet, region: &Region, app: &WebApp) -> Result<Duration> {
    fleet.apply(region, &[app.namespace_object()]).await?;
    // The kubelet also works in rounds of a second.
    sleep(Duration::from_secs(1).mul_f64(rand::random())).await;
    let manifests = app.manifests();
    let start = Instant::now();
    let response = wait::first("the bare app to answer", Duration::from_millis(20), PATIENCE, async || {
        fetch((region.address, app.port).into(), &app.hostname()).await.map(|_| start.elapsed())
    });
    Ok(tokio::try_join!(fleet.apply(region, &manifests), response)?.1)
}

//! One failover, timed from outside.

use std::{
    fmt,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde::Serialize;

use crate::{Fault, Fleet, Region, WebApp, client, wait};

const DNS_PERIOD: Duration = Duration::from_millis(5);
const VISIT_PERIOD: Duration = Duration::from_millis(20);
/// Ten times what a failover should take. After this there was none.
const LIMIT: Duration = Duration::from_secs(60);

/// Times are in milliseconds after the fault was issued.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Timeline {
    pub simulated: bool,
    pub app: String,
    pub hostname: String,
    pub fault: Fault,
    pub lost_region: String,
    pub lost_leader: bool,
    pub from: String,
    pub to: String,
    /// When the leader held all the evidence. This and the verdict's time come from the audit trail.
    pub evidence_ms: u64,
    pub verdict_ms: u64,
    pub verdict: String,
    /// When the later of the two surviving hubs first gave the new answer.
    pub dns_change_ms: u64,
    pub first_good_response_ms: u64,
    pub page: String,
}

impl Fleet {
    /// Takes down `lost`, which must be serving `app`, and watches until another region does.
    pub async fn lose(&self, lost: &Region, fault: Fault, app: &WebApp) -> Result<Timeline> {
        let lost_leader = self.wait_whole().await? == lost;
        let (served_by, _) = self.visit(app).await?;
        ensure!(served_by == lost, "{} serves {}, not {}", served_by.cluster, app.id(), lost.cluster);
        let (survivors, hostname) = (self.others(lost), app.hostname());
        let earlier =
            self.events_at(survivors[0], &app.id(), 0).await?.last().map_or(0, |event| event.sequence);

        // Taken before the fault is issued, so that the time it takes to land counts against us.
        let (start, start_time) = (Instant::now(), SystemTime::now());
        let changes = try_join_all(survivors.iter().map(async |hub| {
            wait::first(&format!("hub {} to change its answer", hub.name), DNS_PERIOD, LIMIT, async || {
                let answer = self.region_at(&client::resolve(hub.dns, &hostname).await?)?;
                ensure!(answer != lost, "it still answers with {}", lost.cluster);
                Ok((answer, start.elapsed()))
            })
            .await
        }));
        let response = wait::first("a good response from another region", VISIT_PERIOD, LIMIT, async || {
            let (served_by, page) = self.visit(app).await?;
            ensure!(served_by != lost, "{} still serves", lost.cluster);
            Ok((served_by, page, start.elapsed()))
        });
        let ((), changes, (to, page, responded)) =
            tokio::try_join!(self.inflict(fault, lost), changes, response)
                .with_context(|| format!("{} did not fail over from {}", app.id(), lost.cluster))?;
        ensure!(changes.iter().all(|(answer, _)| *answer == to), "the surviving hubs gave different answers");

        let events = self.events_at(survivors[0], &app.id(), earlier).await?;
        let verdict =
            events.into_iter().find(|event| event.kind == "SiteDown" && event.cluster == lost.cluster);
        let verdict =
            verdict.with_context(|| format!("traffic left {} with no Down verdict", lost.cluster))?;
        let since_start = |time: Option<_>| -> Result<u64> {
            let time = SystemTime::try_from(time.context("the verdict lacks a time")?)?;
            Ok(milliseconds(time.duration_since(start_time).context("the verdict came before the fault")?))
        };
        Ok(Timeline {
            simulated: self.is_simulated(),
            app: app.id(),
            hostname,
            fault,
            lost_region: lost.name.clone(),
            lost_leader,
            from: lost.cluster.clone(),
            to: to.cluster.clone(),
            evidence_ms: since_start(verdict.evidence_time)?,
            verdict_ms: since_start(verdict.time)?,
            verdict: verdict.message,
            dns_change_ms: milliseconds(
                changes.iter().map(|(_, changed)| *changed).max().unwrap_or_default(),
            ),
            first_good_response_ms: milliseconds(responded),
            page,
        })
    }
}

fn milliseconds(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

impl fmt::Display for Timeline {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { app, hostname, fault, lost_region, from, to, .. } = self;
        let clusters = if self.simulated { "simulated clusters" } else { "kind clusters" };
        writeln!(formatter, "{app} failed over from {from} to {to} ({clusters}, default timers)\n")?;
        let leader = if self.lost_leader { " and the raft leader" } else { "" };
        let mut rows = [
            (0, "fault", format!("region {lost_region} {fault}, with the active site{leader}")),
            (self.verdict_ms, "verdict", self.verdict.clone()),
            (self.dns_change_ms, "DNS change", format!("both surviving hubs answer {hostname} with {to}")),
            (self.first_good_response_ms, "first good response", format!("{:?}", self.page)),
        ];
        rows.sort_by_key(|(time, ..)| *time);
        for (time, step, detail) in rows {
            writeln!(
                formatter,
                "  {:>6.3} s  {step:<19}  {detail}",
                Duration::from_millis(time).as_secs_f64()
            )?;
        }
        let ttl = outrigger_model::timers::TTL;
        write!(
            formatter,
            "\nThis client asks the hubs each time. One behind a cache follows within the TTL, {ttl:?}."
        )
    }
}

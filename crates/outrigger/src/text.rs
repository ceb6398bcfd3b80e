//! The views as people read them. Scripts use `-o json`; this layout may change.

mod diff;
mod events;
mod glance;
mod orders;
mod questions;

use comfy_table::{Table, presets::NOTHING};
use outrigger_model::status::{FAILOVER_READY, READY, SUSPENSION};

use crate::{
    output::escaped,
    views::{App, Backup, Cluster, Hub, Pin, RetainedApp, Status},
};
pub use diff::{diff, resource_diff};
pub use events::{event_line, events};
pub use glance::glance;
pub use orders::{order, orders, receipt};
pub use questions::{explanation, what_if};

pub const FINISH_UPGRADE: &str = "apps do not yet stay with their data; once every hub and agent is upgraded, run `outrigger hub finish-upgrade`";

pub fn status(status: &Status) -> String {
    let currency = if status.current { "" } else { " (NOT CURRENT)" };
    let source = status.source_name.as_deref().unwrap_or("none yet");
    let mut sections = vec![printable(&format!(
        "Answered by hub {}{currency} at epoch {}. Source: {source}",
        status.hub, status.epoch
    ))];
    if let Some(freeze) = status.freeze() {
        sections.push(format!(
            "FROZEN: nothing fails over by itself until `outrigger unfreeze` lifts order {}.",
            freeze.id
        ));
    }
    let lines = |causes: &[String]| {
        String::from_iter(causes.iter().take(10).map(|cause| format!("\n  {}", printable(cause))))
    };
    if status.recovering {
        let causes = lines(&status.recovery_waits_for);
        sections.push(format!("RESTORED: the hubs decide nothing and answer no DNS query yet; `outrigger hub resume` ends the wait.{causes}"));
    }
    if status.upgrade_unfinished {
        sections.push(format!("UPGRADE UNFINISHED: {FINISH_UPGRADE}."));
    }
    if status.rotating_ca {
        let lagging = if status.rotation_waits_for.is_empty() { "" } else { " The change has not reached:" };
        let whom = lines(&status.rotation_waits_for);
        sections.push(format!("Two CAs are trusted until `outrigger ca rotate --finish`.{lagging}{whom}"));
    }
    if !status.pinned_names.is_empty() {
        let names = printable(&status.pinned_names.join(", "));
        sections.push(format!("PINNED: {names} will not follow a failover until `outrigger dns unpin`."));
    }
    sections
        .extend(status.source_cautions().chain(status.unstored_state()).map(|caution| printable(&caution)));
    if !status.orders.is_empty() {
        sections.push(orders(&status.orders));
    }
    sections.extend([hubs(&status.hubs), clusters(&status.clusters), apps(&status.apps)]);
    if !status.refusals.is_empty() {
        let rows = status.refusals.iter().map(|refusal| [refusal.subject.clone(), refusal.message.clone()]);
        sections.push(table(["REFUSED", "CAUSE"], rows));
    }
    sections.join("\n\n")
}

pub fn hubs(hubs: &[Hub]) -> String {
    let rows = hubs.iter().map(|hub| {
        let state = match (hub.reachable, hub.leader) {
            (false, _) => "Unreachable",
            (true, true) => "Leader",
            (true, false) if hub.learner => "Learner",
            (true, false) => "Follower",
        };
        [
            hub.name.clone(),
            hub.region.clone(),
            hub.address.clone(),
            state.into(),
            hub.applied_index.to_string(),
        ]
    });
    table(["HUB", "REGION", "ADDRESS", "STATE", "APPLIED"], rows)
}

pub fn clusters(clusters: &[Cluster]) -> String {
    if clusters.is_empty() {
        return "No clusters yet: declare a ClusterMember in the source.".into();
    }
    let rows = clusters.iter().map(|cluster| {
        [
            cluster.name.clone(),
            cluster.region.clone().unwrap_or_else(|| "(no ClusterMember)".into()),
            cluster.agent.clone(),
            cluster.state.clone(),
            age(cluster.last_report_age_seconds),
            cluster.sites.to_string(),
        ]
    });
    table(["CLUSTER", "REGION", "AGENT", "STATE", "HEARD", "SITES"], rows)
}

pub fn apps<'a>(apps: impl IntoIterator<Item = &'a App>) -> String {
    let apps = Vec::from_iter(apps);
    if apps.is_empty() {
        return "No apps yet: `outrigger app wrap` makes a GlobalApp from your manifests.".into();
    }
    let rows = apps.iter().map(|app| {
        let holds = |kind| yes_or_no(app.holds(kind));
        [
            app.id(),
            holds(READY),
            holds(FAILOVER_READY),
            app.active_clusters.join(","),
            app.standby_clusters.join(","),
            app.routes.iter().map(|route| route.hostname.as_str()).collect::<Vec<_>>().join(","),
            app.concern().unwrap_or_default(),
        ]
    });
    table(["APP", "READY", "FAILOVER-READY", "ACTIVE", "STANDBY", "HOSTNAMES", "NOTE"], rows)
}

/// `None` if there are none.
pub fn retained_apps(apps: &[RetainedApp]) -> Option<String> {
    if apps.is_empty() {
        return None;
    }
    let rows = apps.iter().map(|app| [app.app.clone(), app.clusters.join(",")]);
    let note = "These have left the fleet, and resume there if they are declared again. `outrigger app forget --data` drops one.";
    Some(format!("{}\n{note}", table(["FORMER-APP", "LEFT-IN"], rows)))
}

pub fn app(app: &App) -> String {
    let mut heading = format!("{}: {}, revision {}", app.id(), app.claim, short(&app.revision));
    if app.target_revision != app.revision {
        heading += &format!("\nROLLED BACK to {}", short(&app.target_revision));
    }
    if !app.good_revisions.is_empty() {
        let good = Vec::from_iter(app.good_revisions.iter().map(|revision| short(revision)));
        heading += &format!("\nGood revisions, newest first: {}", good.join(", "));
    }
    heading.extend(
        app.writer
            .iter()
            .map(|it| format!("\nWriter: {}, {}, fencing token {}", it.cluster, it.step, it.fencing_token)),
    );
    if !app.data_clusters.is_empty() {
        heading += &format!("\nData: {}", app.data_clusters.join(", "));
    }
    heading.extend(app.cron_jobs_cluster.iter().map(|cluster| format!("\nCronJobs: {cluster}")));
    heading
        .extend(app.last_verified_backup_time.iter().map(|time| format!("\nLast verified backup: {time}")));
    if app.suspended {
        heading += &format!("\nSUSPENDED: {SUSPENSION}");
    }
    heading.extend(app.pins.iter().map(|one| format!("\n{}", pin(one))));
    heading.extend(app.freeze.iter().map(|freeze| format!("\nFROZEN: {}", order(freeze))));
    heading.extend(app.order.iter().map(|moving| format!("\nUNDER WAY: {}", order(moving))));
    let sites = app.sites.iter().map(|site| {
        [
            site.cluster.clone(),
            site.role.clone(),
            site.health.clone(),
            site.phase.clone(),
            short(&site.revision),
            age(site.last_report_age_seconds),
            site.front_doors.join(","),
            site.reason.clone(),
        ]
    });
    let routes = app.routes.iter().map(|route| {
        let ttl = route.ttl_seconds.map(|seconds| format!("{seconds}s"));
        let mark = if route.pinned { " (pinned)" } else { "" };
        [route.hostname.clone(), route.addresses.join(",") + mark, ttl.unwrap_or_default()]
    });
    let conditions = app.conditions.iter().map(|condition| {
        [
            condition.r#type.clone(),
            yes_or_no(condition.status),
            condition.reason.clone(),
            condition.message.clone(),
        ]
    });
    let mut sections = vec![heading];
    if !app.sites.is_empty() {
        sections.push(table(
            ["SITE", "ROLE", "HEALTH", "PHASE", "REVISION", "HEARD", "FRONT-DOORS", "REASON"],
            sites,
        ));
    }
    if !app.routes.is_empty() {
        sections.push(table(["HOSTNAME", "ADDRESSES", "TTL"], routes));
    }
    sections.push(table(["CONDITION", "STATUS", "REASON", "MESSAGE"], conditions));
    sections.join("\n\n")
}

pub fn pin(pin: &Pin) -> String {
    let Pin { hostname, actor, reason, .. } = pin;
    let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    printable(&format!(
        "PINNED: {pin} (by {actor}{reason}), so its clients follow no move until `outrigger dns unpin {hostname}`"
    ))
}

pub fn backups(backups: &[Backup]) -> String {
    if backups.is_empty() {
        return "No backups yet: `outrigger app backup` takes one.".into();
    }
    let rows = backups.iter().map(|it| {
        let [time, cluster, tested_in, failure] =
            [&it.time, &it.cluster, &it.tested_in, &it.failure].map(|text| text.clone().unwrap_or_default());
        [it.name.clone(), it.phase.clone(), time, cluster, tested_in, it.cause.clone(), failure]
    });
    table(["BACKUP", "PHASE", "TIME", "TAKEN-IN", "TESTED-IN", "ASKED-BY", "FAILURE"], rows)
}

/// Escaped, and on one line, so that what it quotes can neither break a row nor pass for a line of ours.
pub fn printable(text: &str) -> String {
    escaped(&text.replace("\r\n", " ").replace(['\n', '\t'], " "))
}

pub fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(header);
    table.add_rows(rows.map(|row| row.map(cell)));
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

fn cell(text: String) -> String {
    if text.is_empty() { "-".into() } else { printable(&text) }
}

fn yes_or_no(status: bool) -> String {
    if status { "yes" } else { "no" }.into()
}

pub fn duration(seconds: f64) -> String {
    if seconds < 1.0 { format!("{:.0} ms", seconds * 1e3) } else { format!("{seconds:.1} s") }
}

fn short(revision: &str) -> String {
    revision.chars().take(12).collect()
}

fn age(seconds: Option<f64>) -> String {
    match seconds {
        None => String::new(),
        Some(seconds @ ..10.0) => format!("{seconds:.1}s ago"),
        Some(seconds @ ..120.0) => format!("{seconds:.0}s ago"),
        Some(seconds @ ..7200.0) => format!("{:.0}m ago", seconds / 60.0),
        Some(seconds) => format!("{:.0}h ago", seconds / 3600.0),
    }
}

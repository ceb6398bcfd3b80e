//! The hub's gauges.

use outrigger_model::status::{FAILOVER_READY, READY, is_manual_by_choice};
use outrigger_model::traffic::Pins;
use outrigger_model::{Backup, Fleet, Health, HoldKind, Hook, Link, WallTime};
use outrigger_telemetry::metrics::Gauges;

use crate::hub::Hub;

pub fn read(hub: &Hub, gauges: &Gauges) {
    let raft = hub.raft_status();
    gauges.one("outrigger_raft_term", "The raft term, which rises with each election.", raft.term as f64);
    gauges.one("outrigger_raft_leading", "1 on the leader.", u8::from(raft.leading));
    gauges.one(
        "outrigger_raft_applied_index",
        "The last log entry that this hub has applied.",
        raft.applied as f64,
    );
    gauges.one("outrigger_raft_log_entries", "The entries that the log holds.", raft.entries as f64);
    gauges.one(
        "outrigger_hub_current",
        "1 while this hub is in touch with a leader.",
        u8::from(hub.is_current()),
    );
    gauges.certificate(hub.keyring.life());
    let (fleet, now) = (hub.view(), outrigger_wire::wall_time());
    let are_present = fleet.hubs.keys().map(|name| !fleet.absent_hubs.contains(name));
    gauges.count(
        "outrigger_hubs",
        "Hubs, by whether the leader hears them.",
        "heard",
        [true, false],
        are_present,
    );
    tokio::task::block_in_place(|| apps(&fleet, &hub.traffic.pins.current(), gauges));
    clusters(&fleet, gauges);
    gauges.one(
        "outrigger_source_unread",
        "1 while no hub that this one hears reads the primary source.",
        u8::from(hub.is_source_unread()),
    );
    gauges.one(
        "outrigger_names_pinned",
        "Names that a pin keeps from following a failover.",
        hub.traffic.pins.current().in_force().count() as f64,
    );
    holds(&fleet, now, gauges);
    backups(&fleet, now, gauges);
    cron_jobs(&fleet, now, gauges);
}

fn apps(fleet: &Fleet, pins: &Pins, gauges: &Gauges) {
    let conditions =
        Vec::from_iter(fleet.apps.iter().flat_map(|(id, app)| fleet.app_conditions(id, app, pins)));
    let faults = || conditions.iter().filter(|it| !it.status && !is_manual_by_choice(it.reason));
    let lacking = |kind| faults().filter(|it| it.kind == kind).count() as f64;
    let blocked = fleet.apps.values().filter(|app| app.plan.is_blocked()).count() as f64;
    gauges.one("outrigger_apps", "Accepted apps.", fleet.apps.len() as f64);
    gauges.one("outrigger_apps_not_ready", "Apps that are not Ready.", lacking(READY));
    gauges.one(
        "outrigger_apps_not_failover_ready",
        "Apps that are not FailoverReady, but for those that only wait for a person by choice.",
        lacking(FAILOVER_READY),
    );
    gauges.one("outrigger_apps_blocked", "Apps whose traffic still goes to a site that has failed.", blocked);
    let suspended = fleet.apps.values().filter(|app| app.spec.apply_policy.is_suspended).count() as f64;
    gauges.one("outrigger_apps_suspended", "Apps to whose clusters nothing is written.", suspended);
    let former = fleet.apps.values().flat_map(|app| app.served_former_routes()).count() as f64;
    gauges.one(
        "outrigger_former_names",
        "Names that have lost their route or their grant, and are still served.",
        former,
    );
    let sites =
        Vec::from_iter(fleet.apps.values().flat_map(|app| app.plan.sites.values()).map(|it| it.health));
    let all = [
        Health::Starting,
        Health::Healthy,
        Health::Degraded,
        Health::Unobserved,
        Health::Unknown,
        Health::Down,
    ];
    gauges.count("outrigger_sites", "Sites, by their health.", "health", all, sites.iter().copied());
}

fn clusters(fleet: &Fleet, gauges: &Gauges) {
    let all = [Link::NotJoined, Link::Reporting, Link::ApiLost, Link::Silent];
    let links = fleet.members.keys().map(|cluster| fleet.link(cluster));
    gauges.count("outrigger_clusters", "Members, by the state of their agents.", "agent", all, links);
    let failing = fleet.dns.publisher_problems.len() as f64;
    gauges.one(
        "outrigger_publishers_failing",
        "Publishers that cannot bring their records up to date.",
        failing,
    );
}

fn holds(fleet: &Fleet, now: WallTime, gauges: &Gauges) {
    let oldest = fleet.holds.iter().find(|hold| matches!(hold.kind, HoldKind::Freeze(_)));
    let age = oldest.map_or(0, |hold| now.0.saturating_sub(hold.issued.time.0) / 1000);
    gauges.one("outrigger_freeze_age_seconds", "The age of the oldest freeze, or 0.", age as f64);
}

fn backups(fleet: &Fleet, now: WallTime, gauges: &Gauges) {
    let gauge = |name: &str, help: &str, hook: Hook, is_meant: fn(&Backup) -> bool| {
        let apps = fleet.apps.iter().filter(|(_, app)| app.spec.hooks.contains_key(&hook));
        let ages = apps.map(|(id, app)| {
            let age =
                app.plan.newest_backup(is_meant).map(|backup| now.0.saturating_sub(backup.asked.0) / 1000);
            (id.as_str(), age.map_or(f64::INFINITY, |age| age as f64))
        });
        gauges.by(name, help, "app", ages);
    };
    let taken = "The age of the newest backup that succeeded.";
    let verified = "The age of the newest backup that has passed a test restore.";
    gauge("outrigger_backup_age_seconds", taken, Hook::Backup, Backup::is_good);
    gauge("outrigger_verified_backup_age_seconds", verified, Hook::TestRestore, Backup::is_verified);
}

fn cron_jobs(fleet: &Fleet, now: WallTime, gauges: &Gauges) {
    let ages = fleet.apps.iter().filter_map(|(id, app)| {
        let missed_at = app.plan.cron.as_ref()?.missed_at;
        Some((id.as_str(), missed_at.map_or(f64::INFINITY, |time| now.since(time).as_secs() as f64)))
    });
    let help = "The time since a CronJob of the app was last found to have missed a scheduled time.";
    gauges.by("outrigger_missed_schedule_age_seconds", help, "app", ages);
}

//! The hub's gauges.

use outrigger_model::{Backup, Fleet, Hook, WallTime};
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
    backups(&hub.view(), outrigger_wire::wall_time(), gauges);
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

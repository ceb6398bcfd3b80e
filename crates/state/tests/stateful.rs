//! What is stored of single writers, hooks and backups still opens. Never regenerate a fixture.

use outrigger_state::{apply, decode_command, decode_fleet};
use serde_json::Value;

const SNAPSHOT: &str = include_str!("fixtures/format-2-stateful-snapshot.json");

#[test]
fn a_format_2_snapshot_opens_whole_and_takes_its_log() {
    let format_2 = |json: &str| [&[2], json.as_bytes()].concat();
    let mut fleet = decode_fleet(&format_2(SNAPSHOT)).unwrap();
    let apps = |json: &[u8]| serde_json::from_slice::<Value>(json).unwrap()["apps"].take();
    assert_eq!(apps(&serde_json::to_vec(&fleet).unwrap()), apps(SNAPSHOT.as_bytes()));

    for (index, line) in (100..).zip(include_str!("fixtures/format-2-stateful-log.jsonl").lines()) {
        apply(&mut fleet, index, 1, decode_command(&format_2(line)).unwrap()).unwrap();
    }
    let plan = &fleet.apps.values().next().unwrap().plan;
    assert!(
        !plan.lifecycle.writer_lease.as_ref().unwrap().is_vouched_for,
        "that word was about another token"
    );
    assert!(plan.lifecycle.hooks.values().any(|run| run.is_overridden));
    assert_eq!(Vec::from_iter(plan.waiting_backups().map(|backup| &backup.name)), ["9-102", "9-104"]);
    assert_eq!(plan.lifecycle.restore.as_ref().unwrap().backup, "1-2");
}

#[test]
fn a_format_5_snapshot_opens_with_its_data_record_and_its_cron_jobs() {
    let mut fleet = decode_fleet(include_bytes!("fixtures/format-5-snapshot.bin")).unwrap();
    let (eu, us) = ("eu-1".parse().unwrap(), "us-1".parse().unwrap());
    let app = fleet.apps.values().next().unwrap();
    let (record, cron) = (app.plan.data.as_ref().unwrap(), app.plan.cron.as_ref().unwrap());
    assert!(fleet.keeps_data() && record.current.contains(&eu) && record.replicas[&us].lag.is_some());
    assert_eq!(record.migration.as_ref().map(|migration| &migration.revision), Some(&app.revision));
    assert_eq!((cron.owner.as_ref(), cron.jobs.len()), (Some(&eu), 1));
    assert_eq!((app.spec.max_lag().as_secs(), app.spec.max_backup_age().as_secs()), (20, 3600));

    let line = include_str!("fixtures/format-5-log.jsonl");
    apply(&mut fleet, 1000, 1, decode_command(&[&[5], line.as_bytes()].concat()).unwrap()).unwrap();
}

//! Backups, their tests, restores, and the last backup of an app that is deleted.

use std::time::Duration;

use outrigger_model::status::*;
use outrigger_model::{Hook::*, *};
use outrigger_planner::backup_to_restore;

use crate::{
    world::{World, id},
    writing::{with_hooks, writer},
};

fn scheduled(spec: &mut AppSpec) {
    with_hooks(spec, &[Backup, TestRestore, Restore, Demote, PreDelete]);
    spec.backups = BackupPolicy {
        every: Some(Duration::from_secs(60)),
        test_every: Duration::from_secs(3600),
        keep: 2,
        max_age: None,
    };
}

fn phases(world: &World) -> Vec<&'static str> {
    world.app().plan.lifecycle.backups.iter().map(|backup| backup.phase()).collect()
}

fn without_replicas(spec: &mut AppSpec) {
    scheduled(spec);
    spec.backups.every = Some(Duration::from_secs(3600));
    writer(spec, Some(30), false);
}

#[test]
fn elections_put_off_no_backup_and_failures_push_out_none_that_is_good() {
    let mut world = World::serving(scheduled);
    assert_eq!(world.hooks(), "backup eu-1, testRestore us-1");
    for _ in 0..10 {
        world.elect();
        world.run(30);
    }
    assert_eq!(world.hooks().matches("backup eu-1").count(), 5);
    assert_eq!(phases(&world), ["Verified", "Succeeded", "Succeeded"]);
    world.failing_hooks.insert(Backup);
    world.run(600);
    assert_eq!(phases(&world), ["Verified", "Succeeded", "Succeeded", "Failed", "Failed"]);
    assert!(world.condition(READY).status && world.condition(BACKED_UP).message.ends_with("exit code 3"));
}

#[test]
fn a_site_with_no_replica_is_restored_first_and_a_switchover_takes_a_backup_for_it() {
    let mut world = World::serving(without_replicas);
    world.hooks();
    world.order(None, Some("us-1")).unwrap();
    world.run(10);
    assert_eq!((world.hooks(), world.dns()), ("demote eu-1, backup eu-1, restore us-1".into(), vec!["us-1"]));
    world.run(20);
    world.kill("us-1");
    world.run(45);
    assert_eq!((world.hooks(), world.dns()), ("restore eu-1".into(), vec!["eu-1"]));
}

#[test]
fn a_restore_on_demand_stops_the_writer_and_holds_it_until_the_hook_has_passed() {
    let mut world = World::serving(without_replicas);
    assert!(backup_to_restore(&world.fleet, &id(), "1-2", false).unwrap_err().contains("has no backup"));
    assert!(backup_to_restore(&world.fleet, &id(), "'; drop", true).is_err());
    let backup = world.app().plan.lifecycle.backups[0].name.clone();
    world.failing_hooks.insert(Restore);
    world.control(Control::Restore { app: id(), backup }).unwrap();
    world.run(120);
    assert_eq!((world.writers().len(), world.count(EventKind::OrderDone)), (0, 0));
    world.failing_hooks.clear();
    world.run(15);
    assert_eq!((world.writers(), world.count(EventKind::OrderDone)), (vec!["eu-1"], 1));
}

#[test]
fn nothing_is_removed_until_the_last_backup_has_passed() {
    let mut world = World::serving(without_replicas);
    world.failing_hooks.insert(PreDelete);
    world.declare(Declaration::DeleteApp { id: id(), uid: String::new() });
    world.run(300);
    assert_eq!((world.copies.len(), world.writers()), (2, vec!["eu-1"]));
    assert!(world.condition(STALLED).message.contains("outrigger app override demo/web preDelete"));
    world.failing_hooks.clear();
    world.run(15);
    assert!(world.copies.is_empty() && world.fleet.apps.is_empty());
}

#[test]
fn a_switchover_outlasts_a_silent_agent_and_a_failed_backup_and_restores_only_its_own() {
    let mut world = World::serving(without_replicas);
    world.faults("eu-1").agent_silent = true;
    world.run(5);
    world.order(None, Some("us-1")).unwrap();
    world.run(20);
    world.failing_hooks.insert(Backup);
    world.heal("eu-1");
    world.run(5);
    assert_eq!(world.writers(), ["eu-1"]);
    world.failing_hooks.clear();
    world.run(15);
    let restored = world
        .fleet
        .trail
        .events
        .iter()
        .find(|event| event.note.message.starts_with("the restore hook"))
        .unwrap();
    assert_eq!((world.dns(), phases(&world)), (vec!["us-1"], vec!["Verified", "Failed", "Succeeded"]));
    assert!(restored.note.message.contains(&world.app().plan.lifecycle.backups[2].name), "{restored:?}");
}

#[test]
fn a_restore_waits_for_a_backup_under_way_and_no_failover_undoes_it() {
    let mut world = World::serving(without_replicas);
    let backup = world.app().plan.lifecycle.backups[0].name.clone();
    world.hooks();
    world.hanging_hooks.insert(Backup);
    world.control(Control::BackUp(id())).unwrap();
    world.control(Control::Restore { app: id(), backup: backup.clone() }).unwrap();
    world.run(20);
    assert_eq!(world.hooks(), "backup eu-1");
    world.hanging_hooks.clear();
    world.step();
    world.hanging_hooks.insert(Backup);
    world.run(10);
    assert_eq!(phases(&world), ["Verified", "Succeeded", "Pending"]);
    assert_eq!(world.app().plan.newest_backup(outrigger_model::Backup::is_usable).unwrap().name, backup);
}

#[test]
fn a_writer_that_is_moved_on_before_it_has_entered_dns_is_backed_up_too() {
    let mut world = World::serving(without_replicas);
    world.faults("us-1").faltering = true;
    world.order(None, Some("us-1")).unwrap();
    world.run(10);
    assert_eq!((world.writers(), world.dns()), (vec!["us-1"], vec!["eu-1"]));
    world.hooks();
    world.order(Some("us-1"), Some("ap-1")).unwrap();
    world.run(30);
    assert_eq!((world.writers(), world.dns()), (vec!["ap-1"], vec!["ap-1"]));
}

#[test]
fn an_app_with_no_good_backup_tries_again_after_a_minute() {
    let mut world = World::empty();
    world.failing_hooks.insert(Backup);
    world.put_app(id(), 1, |spec| {
        scheduled(spec);
        spec.backups.every = Some(std::time::Duration::from_secs(3600));
    });
    world.run(30);
    world.failing_hooks.clear();
    assert_eq!(phases(&world), ["Failed"]);
    world.run(45);
    assert_eq!(phases(&world), ["Failed", "Verified"]);
}

//! Hubs that were restored from a backup which lacks the revision that runs.

use std::{sync::Arc, time::Duration};

use outrigger_model::status::*;
use outrigger_model::*;
use outrigger_planner::rollback_target;
use outrigger_state::{AdminChange, Change};

use crate::world::*;

type Edit = fn(&mut AppSpec);

fn impatient(spec: &mut AppSpec) {
    spec.rollout.timeout = Duration::from_secs(30);
}

fn rolls_back(spec: &mut AppSpec) {
    impatient(spec);
    spec.rollout.rolls_back = true;
}

fn keeps_one(spec: &mut AppSpec) {
    rolls_back(spec);
    spec.rollout.history = 1;
}

/// The backup has revision 1, and revision 2 has been rolled out since.
fn upgraded_since_a_backup(edit: Edit) -> (World, Fleet) {
    let mut world = World::serving(edit);
    let backup = world.fleet.clone();
    world.put(2, edit);
    world.run(40);
    assert_eq!(world.app().plan.rollout.last_good(), Some(&revision(2)));
    (world, backup)
}

/// Restores the hubs, has the source declare `declared` again, and lifts the freeze.
fn restore(world: &mut World, backup: Fleet, declared: u8, edit: Edit) {
    let last_known_apps = [(id(), Arc::new(LastKnownApp::of(&world.fleet, &id(), world.app())))].into();
    let last_known_state =
        LastKnownState { epoch: world.fleet.epoch, last_known_apps, ..LastKnownState::default() };
    let epoch = Epoch { incarnation: backup.epoch.incarnation + 1, index: 0 };
    let founding = Fleet { epoch, hubs: backup.hubs.clone(), ..Fleet::default() };
    world.fleet = outrigger_state::restored(backup, &founding);
    world.elect();
    for cluster in CLUSTERS {
        world.commit(AdminChange::LastKnownState(name(cluster), last_known_state.clone()).into());
    }
    world.put(declared, edit);
    world.commit(Change::from(AdminChange::Resume));
    world.fleet.holds.retain(|hold| hold.kind != HoldKind::Freeze(None));
    assert!(!world.fleet.revisions.contains_key(&revision(2)));
}

/// Revision 3, here `STUCK`, has halted before the restore, and has run on the standby's volume.
fn restored_after_a_halt(edit: Edit) -> World {
    let (mut world, backup) = upgraded_since_a_backup(edit);
    world.faults("us-1").ran_on_volume = Some(STUCK);
    world.put(STUCK, edit);
    world.run(120);
    let before = world.runs();
    restore(&mut world, backup, STUCK, edit);
    world.run_without_loss(60);
    assert_eq!(world.runs(), before, "the restore changes no site");
    world
}

#[test]
fn a_failover_takes_the_newest_good_revision_that_the_hubs_hold() {
    let mut world = restored_after_a_halt(impatient);
    assert_eq!(world.runs(), "eu-1 2x4, us-1 200x4");
    // While it serves, the standby would keep the revision that has run on its volume.
    world.faults("us-1").no_endpoints = true;
    world.kill("eu-1");
    world.run(10);
    let serving = name(world.dns()[0]);
    assert!(world.answers(&serving), "{}", world.sites());
    assert_eq!(world.running[&serving], revision(1));
}

#[test]
fn a_standby_that_runs_the_missing_revision_takes_over_as_it_is() {
    let mut world = restored_after_a_halt(rolls_back);
    world.kill("eu-1");
    world.run(60);
    assert_eq!(world.dns(), ["us-1"]);
    assert_eq!(world.runs(), "eu-1 2x4, us-1 2x4, ap-1 1x4");
}

#[test]
fn an_automatic_rollback_moves_only_the_site_of_the_halted_revision() {
    let (mut world, backup) = upgraded_since_a_backup(rolls_back);
    restore(&mut world, backup, STUCK, rolls_back);
    world.run_without_loss(120);
    assert_eq!(world.runs(), "eu-1 2x4, us-1 1x4");
    assert_eq!(world.condition(STALLED).reason, "RevisionMissing");
}

#[test]
fn an_order_to_roll_back_to_the_missing_revision_is_refused() {
    let world = restored_after_a_halt(impatient);
    for prefix in [None, Some("02")] {
        let refusal = rollback_target(&world.fleet, &id(), prefix).unwrap_err();
        assert!(refusal.contains("do not hold") && refusal.contains(revision(1).short()), "{refusal}");
    }
    assert_eq!(rollback_target(&world.fleet, &id(), Some("01")), Ok(revision(1)));
}

#[test]
fn a_revision_that_was_rolled_back_by_order_does_not_stand_in() {
    let (mut world, backup) = upgraded_since_a_backup(impatient);
    world.put(3, impatient);
    world.run(40);
    world.control(Control::Hold(HoldKind::Rollback { app: id(), to: revision(2) })).unwrap();
    world.run(40);
    restore(&mut world, backup, 3, impatient);
    world.run(10);
    world.kill("eu-1");
    world.run(60);
    assert_eq!(world.runs(), "eu-1 2x4, us-1 2x4, ap-1 1x4");
}

#[test]
fn with_nothing_usable_no_site_starts_and_the_status_says_what_to_do() {
    let mut world = restored_after_a_halt(keeps_one);
    let stalled = world.condition(STALLED);
    assert_eq!(stalled.reason, "RevisionMissing");
    assert!(
        stalled.message.contains(revision(2).short()) && stalled.message.contains("declare"),
        "{stalled:?}"
    );
    assert!(world.order(None, Some("ap-1")).unwrap_err().contains("do not hold"));

    world.kill("eu-1");
    world.run(60);
    assert_eq!(world.runs(), "eu-1 2x4, us-1 2x4");
    assert!(!world.condition(FAILOVER_READY).status);

    world.put(2, keeps_one);
    world.run(30);
    assert_eq!(world.runs(), "eu-1 2x4, us-1 2x4, ap-1 2x4");
    assert!(!world.condition(STALLED).status);
}

#[test]
fn a_deleted_app_that_is_declared_again_during_a_restore_goes_back_to_its_data() {
    let mut world = World::empty();
    world.contents.pvcs.insert("data".to_owned());
    world.put(1, |_| {});
    world.run(5);
    world.give(Order { to: Some(name("us-1")), accepts_data_loss: true, ..Order::default() });
    world.run(30);
    world.declare(Declaration::DeleteApp { id: id(), uid: String::new() });
    world.run(60);
    assert!(world.fleet.apps.is_empty());

    let epoch = Epoch { incarnation: world.fleet.epoch.incarnation + 1, index: 0 };
    let founding = Fleet { epoch, hubs: world.fleet.hubs.clone(), ..Fleet::default() };
    world.fleet = outrigger_state::restored(world.fleet.clone(), &founding);
    world.elect();
    for cluster in CLUSTERS {
        world.commit(AdminChange::LastKnownState(name(cluster), LastKnownState::default()).into());
    }
    world.put(1, |_| {});
    world.commit(Change::from(AdminChange::Resume));
    world.run(30);
    assert_eq!(world.dns(), ["us-1"]);
}

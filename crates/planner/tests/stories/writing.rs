//! Single writers. The scripted agents run no guard, so a writer that is cut off stays in `writers`.

use std::time::Duration;

use outrigger_model::status::*;
use outrigger_model::{Hook::*, *};
use outrigger_planner::token_to_fence;

use crate::world::{World, id, name};

pub fn with_hooks(spec: &mut AppSpec, hooks: &[Hook]) {
    let job = HookSpec { job: "{}".into(), timeout: Duration::from_secs(60) };
    spec.hooks = hooks.iter().map(|hook| (*hook, job.clone())).collect();
}

pub fn writer(spec: &mut AppSpec, lease: Option<u64>, has_replicas: bool) {
    spec.single_writer = Some(SingleWriter { lease: lease.map(Duration::from_secs), has_replicas });
}

fn replicated(lease: Option<u64>) -> World {
    let world = World::serving(|spec| {
        writer(spec, lease, true);
        with_hooks(spec, &[Demote, Verify, Promote]);
    });
    assert_eq!((world.writers(), world.dns()), (vec!["eu-1"], vec!["eu-1"]));
    let expected = if lease.is_some() { "TargetAvailable" } else { "ManualFencing" };
    assert_eq!(world.condition(FAILOVER_READY).reason, expected);
    world
}

fn writer_lease(world: &World) -> &WriterLease {
    world.app().plan.lifecycle.writer_lease.as_ref().unwrap()
}

fn is_leased(world: &World, cluster: &str, token: FencingToken) -> bool {
    world.fleet.lease_for(&id(), &name(cluster), token).is_some()
}

#[test]
fn a_lost_writer_is_revoked_and_its_lease_is_waited_out_afresh_by_each_leader() {
    let mut world = replicated(Some(30));
    let token = writer_lease(&world).token;
    assert!(is_leased(&world, "eu-1", token) && !is_leased(&world, "us-1", token));
    world.kill("eu-1");
    world.run(30);
    assert!(!is_leased(&world, "eu-1", token));
    world.elect();
    world.run(33);
    assert_eq!((world.hooks(), world.dns()), (String::new(), vec!["eu-1"]));
    world.run(3);
    assert_eq!((world.hooks(), world.dns()), ("verify us-1, promote us-1".into(), vec!["us-1"]));
    assert!(writer_lease(&world).token > token);

    world.heal("eu-1");
    world.run(600);
    assert_eq!((world.writers(), world.dns()), (vec!["us-1"], vec!["us-1"]));
    assert!(!is_leased(&world, "eu-1", token));
}

#[test]
fn with_manual_fencing_a_silent_writer_is_replaced_only_on_a_persons_word() {
    let mut world = replicated(None);
    assert!(token_to_fence(&world.fleet, &id(), &name("eu-1")).unwrap_err().contains("still has the right"));
    world.kill("eu-1");
    world.run(600);
    assert_eq!(world.writers(), ["eu-1"]);
    assert!(world.app().plan.waiting.as_ref().unwrap().contains("outrigger app fence demo/web eu-1"));
    assert!(token_to_fence(&world.fleet, &id(), &name("us-1")).unwrap_err().contains("is in eu-1"));
    let token = token_to_fence(&world.fleet, &id(), &name("eu-1")).unwrap().unwrap();
    world.control(Control::Fence { app: id(), token: FencingToken(token.0 - 1) }).unwrap();
    world.run(5);
    assert_eq!(world.dns(), ["eu-1"]);
    world.control(Control::Fence { app: id(), token }).unwrap();
    world.run(5);
    assert_eq!(world.dns(), ["us-1"]);
}

#[test]
fn a_switchover_waits_for_no_lease_and_never_has_two_writers() {
    let mut world = replicated(Some(30));
    world.order(None, Some("us-1")).unwrap();
    for _ in 0..12 {
        world.step();
        assert!(world.writers().len() <= 1);
    }
    assert_eq!((world.hooks(), world.dns()), ("demote eu-1, verify us-1, promote us-1".into(), vec!["us-1"]));
    world.run(60);
    assert_eq!(
        (world.sites(), world.count(EventKind::SiteDown)),
        ("eu-1 Standby Healthy, us-1 Active Healthy".into(), 0)
    );
    assert_eq!(world.count(EventKind::OrderDone), 1);
}

#[test]
fn a_failing_verify_holds_the_promotion_until_it_is_overridden_or_the_move_is_cancelled() {
    for (is_overridden, serving) in [(true, "us-1"), (false, "eu-1")] {
        let mut world = replicated(Some(30));
        assert!(world.control(Control::Override { app: id(), hook: Verify }).is_err());
        world.failing_hooks.insert(Verify);
        let order = world.give(Order { to: Some(name("us-1")), ..Order::default() });
        world.run(60);
        assert_eq!((world.writers().len(), world.count(EventKind::HookFailed)), (0, 1));
        assert!(world.condition(STALLED).message.contains("the verify hook fails in us-1: exit code 3"));
        assert!(world.app().plan.sites[&name("eu-1")].is_stopped(), "its data must stay as it is");
        world
            .control(if is_overridden {
                Control::Override { app: id(), hook: Verify }
            } else {
                Control::Cancel(order)
            })
            .unwrap();
        world.run(5);
        assert_eq!((world.writers(), world.dns()), (vec![serving], vec![serving]));
        assert!(world.condition(READY).status);
    }
}

#[test]
fn a_switchover_that_is_redirected_to_a_site_with_no_data_goes_by_way_of_the_old_writer() {
    let mut world = replicated(Some(30));
    world.failing_hooks.insert(Verify);
    world.give(Order { to: Some(name("us-1")), ..Order::default() });
    world.run(20);
    assert_eq!(world.writers(), [""; 0]);
    world.give(Order { to: Some(name("ap-1")), ..Order::default() });
    let mut first_writer = None;
    for _ in 0..600 {
        world.step();
        if !world.writers().is_empty() {
            world.failing_hooks.clear();
        }
        first_writer = first_writer.or(world.writers().first().map(ToString::to_string));
    }
    assert_eq!(first_writer.as_deref(), Some("eu-1"));
    assert_eq!((world.writers(), world.dns()), (vec!["ap-1"], vec!["ap-1"]));
}

#[test]
fn a_writer_whose_agent_is_heard_gets_tolerate_to_come_back() {
    for (outage, serving) in [(50, "eu-1"), (70, "us-1")] {
        let mut world = replicated(Some(30));
        world.faults("eu-1").no_endpoints = true;
        world.run(outage);
        world.heal("eu-1");
        world.run(120);
        assert_eq!((world.writers(), world.dns()), (vec![serving], vec![serving]));
    }
}

#[test]
fn neither_silence_nor_a_freeze_takes_a_lease_away() {
    let mut world = replicated(Some(30));
    let token = writer_lease(&world).token;
    world.faults("eu-1").agent_silent = true;
    world.run(300);
    world.control(Control::Hold(HoldKind::Freeze(None))).unwrap();
    world.kill("eu-1");
    world.run(300);
    assert!(is_leased(&world, "eu-1", token));
}

#[test]
fn a_shorter_lease_does_not_shorten_the_wait_for_a_longer_one_that_was_granted() {
    let mut world = replicated(Some(30));
    world.put(1, |spec| writer(spec, Some(5), true));
    world.run(1);
    assert_eq!(
        world.fleet.lease_for(&id(), &name("eu-1"), writer_lease(&world).token),
        Some(Duration::from_secs(5))
    );
    world.kill("eu-1");
    world.run(30);
    assert_eq!(world.writers(), ["eu-1"]);
}

#[test]
fn a_writer_is_not_revoked_for_a_site_that_could_only_start_empty() {
    let mut world = moved_by_backup();
    assert!(world.condition(FAILOVER_READY).message.contains("no backup to restore"));
    world.kill("eu-1");
    world.run(120);
    assert_eq!(writer_lease(&world).step, Step::Write);
    world.heal("eu-1");
    world.run(60);
    assert_eq!((world.writers(), world.condition(READY).status), (vec!["eu-1"], true));
}

fn moved_by_backup() -> World {
    World::serving(|spec| {
        writer(spec, Some(30), false);
        with_hooks(spec, &[Backup, Restore]);
    })
}

#[test]
fn a_switchover_that_needs_a_backup_leaves_a_silent_writer_alone() {
    let mut world = moved_by_backup();
    let token = writer_lease(&world).token;
    world.faults("eu-1").agent_silent = true;
    world.run(10);
    world.give(Order { to: Some(name("us-1")), ..Order::default() });
    world.run(300);
    assert!(is_leased(&world, "eu-1", token), "{:?}", writer_lease(&world));
}

#[test]
fn a_writer_that_was_lost_amid_a_switchovers_backup_takes_over_again_when_it_returns() {
    let mut world = moved_by_backup();
    world.failing_hooks.insert(Backup);
    world.give(Order { to: Some(name("us-1")), ..Order::default() });
    world.run(10);
    assert!(matches!(writer_lease(&world).step, Step::BackUp { .. }), "{:?}", writer_lease(&world));
    world.kill("eu-1");
    world.run(120);
    assert_eq!(writer_lease(&world).step, Step::Fence);
    world.failing_hooks.clear();
    world.heal("eu-1");
    world.run(600);
    assert_eq!(writer_lease(&world).step, Step::Write, "{:?}", world.app().plan.waiting);
    assert_eq!((world.writers(), world.condition(READY).status), (world.dns(), true));
}

#[test]
fn a_stopped_standby_proves_nothing_about_a_revision() {
    let declare = |spec: &mut AppSpec| writer(spec, Some(30), false);
    let mut world = World::serving(declare);
    world.put(crate::world::CRASHING, declare);
    world.run(900);
    assert_eq!(world.app().plan.rollout.history, [crate::world::revision(1)]);
    assert!(world.answers(&name(world.dns()[0])), "{}", world.sites());
}

#[test]
fn a_site_that_started_after_the_writer_was_lost_is_no_replica_however_healthy() {
    let mut world = World::serving(|spec| {
        writer(spec, Some(30), true);
        spec.placement.standby = 0;
    });
    world.kill("eu-1");
    world.run(120);
    assert_eq!((world.writers(), &writer_lease(&world).step), (vec!["eu-1"], &Step::Write));
    assert!(world.app().plan.waiting.as_ref().unwrap().contains("it has no replica"));
}

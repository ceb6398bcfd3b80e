use std::time::Duration;

use outrigger_model::*;
use outrigger_planner::{drill_order, failback_order};

use crate::world::*;

fn automatic(edit: impl FnOnce(&mut AppSpec)) -> World {
    World::serving(|spec| {
        spec.failover.failback = Failback::Automatic;
        edit(spec);
    })
}

fn drill(world: &mut World, to: Option<&str>) -> u64 {
    let order = drill_order(&world.fleet, world.app(), to.map(name), Duration::from_secs(30), world.wall());
    world.give(order.unwrap())
}

#[test]
fn failback_returns_to_the_preferred_cluster_or_else_to_the_first_one() {
    for prefer in [spec().placement.prefer, Vec::new()] {
        let mut world = World::serving(|spec| spec.placement.prefer = prefer);
        let home = world.dns()[0];
        assert_eq!(failback_order(&world.fleet, world.app(), world.wall()), Ok(None));
        world.kill(home);
        world.run(5);
        assert!(failback_order(&world.fleet, world.app(), world.wall()).unwrap_err().contains("has failed"));
        world.heal(home);
        world.run(900);
        assert_ne!(world.dns(), [home]);
        world.give(failback_order(&world.fleet, world.app(), world.wall()).unwrap().unwrap());
        world.run_without_loss(30);
        assert_eq!((world.dns(), world.running.len()), (vec![home], 2));
    }
}

#[test]
fn automatic_failback_waits_for_an_unbroken_window() {
    for standby in [0, 1] {
        let mut world = automatic(|spec| spec.placement.standby = standby);
        world.kill("eu-1");
        world.run(10);
        for _ in 0..3 {
            world.heal("eu-1");
            world.run(299);
            assert_eq!(world.dns(), ["us-1"]);
            world.faults("eu-1").unavailable = true;
            world.step();
        }
        world.heal("eu-1");
        world.run_without_loss(301);
        assert_eq!(world.dns(), ["eu-1"]);
        world.run(20);
        assert_eq!((world.count(EventKind::TrafficMoved), world.running.len()), (2, 1 + standby as usize));
    }
}

#[test]
fn automatic_failback_replaces_the_stand_in_and_not_the_other_home() {
    let mut world = automatic(|spec| spec.placement.active = ActiveCount::Exactly(2));
    world.kill("us-1");
    world.run(10);
    assert_eq!(world.dns(), ["eu-1", "ap-1"]);
    world.heal("us-1");
    world.run_without_loss(301);
    assert_eq!(world.dns(), ["eu-1", "us-1"]);
}

#[test]
fn automatic_failback_undoes_no_operators_move_and_yields_to_a_freeze() {
    let mut world = automatic(|_| {});
    world.order(None, Some("us-1")).unwrap();
    world.run(400);
    drill(&mut world, Some("eu-1"));
    world.run(400);
    assert_eq!(world.dns(), ["us-1"]);

    let mut world = automatic(|_| {});
    world.kill("eu-1");
    world.run(5);
    world.heal("eu-1");
    world.control(Control::Hold(HoldKind::Freeze(None))).unwrap();
    world.run(900);
    assert_eq!(world.dns(), ["us-1"]);
    world.control(Control::Unfreeze(None)).unwrap();
    world.step();
    assert_eq!(world.dns(), ["eu-1"]);
}

#[test]
fn a_drill_moves_stays_returns_and_is_timed() {
    for (standby, to, visited) in [(1, None, "us-1"), (0, Some("ap-1"), "ap-1"), (1, Some("ap-1"), "ap-1")] {
        let mut world = automatic(|spec| {
            spec.placement.standby = standby;
            spec.failover.failback_after = Duration::from_secs(1);
        });
        let before = world.sites();
        let id = drill(&mut world, to);
        world.run_without_loss(29);
        assert_eq!((world.dns(), world.answers(&name("eu-1"))), (vec![visited], true));
        world.run_without_loss(3);
        assert_eq!((world.dns(), world.app().order.clone()), (vec!["eu-1"], None));
        world.run(20);
        assert_eq!(world.sites(), before);
        let notes = world.fleet.trail.events.iter().map(|event| &event.note);
        let timed = notes.filter(|note| note.order == Some(id) && note.took_ms > Some(0));
        assert_eq!(
            Vec::from_iter(timed.map(|note| note.kind)),
            [EventKind::DrillMoved, EventKind::OrderDone]
        );
    }
}

#[test]
fn a_drill_that_is_aborted_at_any_step_ends_where_it_began() {
    for steps in 0..8 {
        let mut world = World::serving(|spec| spec.placement.standby = 0);
        let id = drill(&mut world, None);
        (0..steps).for_each(|_| world.step());
        (0..2).for_each(|_| world.control(Control::Cancel(id)).unwrap());
        world.run_without_loss(20);
        assert_eq!(world.sites(), "eu-1 Active Healthy", "after {steps} steps");
    }
}

#[test]
fn a_drill_returns_at_once_from_a_site_that_fails_even_in_manual_mode() {
    let mut world = World::serving(|spec| spec.failover.mode = FailoverMode::Manual);
    drill(&mut world, None);
    world.run(5);
    world.kill("us-1");
    world.run(1);
    assert_eq!(world.dns(), ["eu-1"]);
}

#[test]
fn a_real_failure_during_a_drill_is_handled_as_ever() {
    for (lost, survivor) in [("us-1", "eu-1"), ("eu-1", "us-1")] {
        let mut world = World::serving(|_| {});
        drill(&mut world, None);
        world.run(5);
        world.kill(lost);
        world.step();
        assert_eq!((world.dns(), world.app().order.clone()), (vec![survivor], None));
        assert_eq!(world.count(EventKind::OrderAbandoned), 1);
    }
}

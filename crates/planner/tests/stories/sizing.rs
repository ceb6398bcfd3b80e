use outrigger_model::status::*;
use outrigger_model::*;

use crate::world::*;

#[test]
fn replicas_are_divided_by_weight_and_the_rest_take_over_a_lost_share() {
    let selector = vec![Requirement { key: CLUSTER_LABEL.into(), test: LabelTest::In(vec!["eu-1".into()]) }];
    let mut world = World::serving(|spec| {
        (spec.placement.active, spec.placement.standby) = (ActiveCount::All, 0);
        spec.placement.division = Division::Weighted(vec![Weight { selector, weight: 2 }]);
    });
    assert_eq!(world.runs(), "eu-1 1x2, us-1 1x1, ap-1 1x1");
    world.kill("eu-1");
    world.run(5);
    assert!(world.runs().ends_with("us-1 1x2, ap-1 1x2"), "{}", world.runs());
}

#[test]
fn a_division_by_capacity_does_not_follow_every_change_of_it() {
    let mut world = World::empty();
    (world.faults("eu-1").room, world.faults("us-1").room) = (Some(30), Some(10));
    world.put(1, |spec| {
        (spec.placement.active, spec.placement.standby) = (ActiveCount::Exactly(2), 0);
        spec.placement.division = Division::ByCapacity;
    });
    world.run(5);
    assert_eq!(world.runs(), "eu-1 1x3, us-1 1x1");
    world.faults("us-1").room = Some(90);
    world.run(60);
    assert_eq!(world.runs(), "eu-1 1x3, us-1 1x1");
}

#[test]
fn a_small_standby_grows_before_a_planned_move_and_the_old_site_shrinks_after_its_drain() {
    let mut world = World::serving(|spec| spec.placement.standby_percent = 25);
    assert_eq!(world.runs(), "eu-1 1x4, us-1 1x1");
    world.faults("us-1").cannot_grow = true;
    world.order(None, Some("us-1")).unwrap();
    world.run(10);
    assert_eq!(world.dns(), ["eu-1"]);
    world.heal("us-1");
    world.run(2);
    assert_eq!((world.dns(), world.runs().as_str()), (vec!["us-1"], "eu-1 1x4, us-1 1x4"));
    world.run(60);
    assert_eq!(world.runs(), "eu-1 1x1, us-1 1x4");
}

#[test]
fn a_site_that_cannot_grow_holds_up_no_new_revision() {
    let small = |spec: &mut AppSpec| spec.placement.standby_percent = 25;
    let mut world = World::serving(small);
    world.faults("us-1").cannot_grow = true;
    world.drain("eu-1").unwrap();
    world.put(2, small);
    world.run_without_loss(60);
    assert_eq!((world.dns(), world.app().plan.rollout.last_good()), (vec!["eu-1"], Some(&revision(2))));
}

#[test]
fn a_failover_waits_for_no_growth_and_sizes_the_new_site_for_the_last_load() {
    let mut world = World::serving(|spec| spec.placement.standby_percent = 25);
    (world.faults("eu-1").load, world.faults("us-1").load) = (Some(9), Some(1));
    world.run(2);
    world.kill("eu-1");
    world.step();
    assert_eq!(world.dns(), ["us-1"]);
    world.run(200);
    assert!(world.runs().contains("us-1 1x9"), "{}", world.runs());
    world.run(200);
    assert!(world.runs().contains("us-1 1x4"), "the autoscaler is free again: {}", world.runs());
}

#[test]
fn a_failover_takes_the_standby_that_has_room_to_grow() {
    let mut world = World::serving(|spec| (spec.placement.standby, spec.placement.standby_percent) = (2, 25));
    world.faults("us-1").room = Some(3);
    world.run(6);
    assert!(world.condition(FAILOVER_READY).status);
    world.kill("eu-1");
    world.run(5);
    assert_eq!(world.dns(), ["ap-1"]);
}

#[test]
fn a_standby_with_no_room_to_grow_is_not_ready() {
    let mut world = World::serving(|spec| spec.placement.standby_percent = 25);
    for (room, is_ready) in [(3, false), (4, true)] {
        world.faults("us-1").room = Some(room);
        world.run(6);
        let ready = world.condition(FAILOVER_READY);
        assert_eq!((ready.status, ready.message.contains("lacks room to grow")), (is_ready, !is_ready));
    }
}

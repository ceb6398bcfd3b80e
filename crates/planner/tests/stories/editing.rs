//! An edit of a route, or of a namespace's Pod Security level, harms nothing that runs.

use std::time::Duration;

use outrigger_model::*;

use crate::world::*;

fn port(port: u16) -> impl FnOnce(&mut AppSpec) {
    move |spec| spec.routes[0].backend = Backend::Service { name: "web".into(), port }
}

#[track_caller]
fn assert_nothing_moved(world: &World) {
    let disturbances = [EventKind::SiteDown, EventKind::TrafficMoved].map(|kind| world.count(kind));
    assert_eq!((world.dns(), disturbances), (vec!["eu-1"], [0, 0]), "{}", world.sites());
    assert_eq!(world.app().plan.sites[&name("eu-1")].health, Health::Healthy);
}

#[test]
fn a_wrong_port_is_tried_on_the_standby_and_the_app_still_fails_over() {
    let mut world = World::serving(|_| {});
    world.put(1, port(81));
    world.run(200);
    assert_nothing_moved(&world);
    let failure = world.app().plan.edits.route_edit.as_ref().unwrap().failure.clone().unwrap();
    assert!(failure.starts_with("in us-1"), "{failure}");
    world.kill("eu-1");
    world.run(10);
    assert_eq!(world.dns(), ["us-1"]);
}

#[test]
fn a_wrong_port_that_comes_with_a_return_to_the_good_revision_is_tried_too() {
    let mut world = World::serving(|_| {});
    world.put(STUCK, |_| {});
    world.run(2);
    world.put(1, port(81));
    world.run(200);
    assert_nothing_moved(&world);
    assert!(world.app().plan.edits.route_edit.is_some());
}

#[test]
fn a_new_port_goes_from_site_to_site_with_the_revisions_that_open_it() {
    let mut world = World::serving(|_| {});
    world.service_ports = [(2, 8080), (3, 8080)].into();
    world.put(2, port(8080));
    world.run(1);
    assert_eq!(world.runs(), "eu-1 1x4, us-1 2x4");
    world.put(3, port(8080));
    assert!(!world.app().plan.sites[&name("us-1")].has_earlier_routes);
    world.run(120);
    assert_nothing_moved(&world);
    assert_eq!((world.runs().as_str(), &world.app().plan.edits.route_edit), ("eu-1 3x4, us-1 3x4", &None));
}

#[test]
fn a_stricter_level_holds_only_for_later_revisions_and_a_rollback_prunes_at_once() {
    let restricted = |spec: &mut AppSpec| {
        (spec.apply_policy.is_restricted, spec.apply_policy.prune_delay) = (true, Duration::from_secs(300));
    };
    let apply_policy_of_standby = |world: &mut World| {
        world.run(60);
        let apply_policy = &world.copies[&(name("us-1"), id())].apply_policy;
        (apply_policy.is_restricted, apply_policy.prune_delay.as_secs())
    };
    let mut world = World::serving(|_| {});
    world.put(1, restricted);
    assert_eq!(apply_policy_of_standby(&mut world), (false, 300));
    world.put(2, restricted);
    assert_eq!(apply_policy_of_standby(&mut world), (true, 300));
    world.control(Control::Hold(HoldKind::Rollback { app: id(), to: revision(1) })).unwrap();
    assert_eq!(apply_policy_of_standby(&mut world), (false, 0));
}

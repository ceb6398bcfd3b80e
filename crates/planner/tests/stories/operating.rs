use outrigger_model::*;

use crate::world::*;

#[test]
fn an_ordered_move_starts_verifies_publishes_drains_and_only_then_removes() {
    let mut world = World::serving(|spec| spec.placement.standby = 0);
    world.faults("ap-1").no_endpoints = true;
    world.hub_lags = true;
    world.order(None, Some("ap-1")).unwrap();
    world.run(30);
    assert_eq!(world.dns(), ["eu-1"]);
    world.heal("ap-1");
    world.run(60);
    assert_eq!((world.dns(), world.app().order.clone()), (vec!["ap-1"], None));
    assert!(world.condition(RECONCILING).message.contains("until every hub has the DNS change"));
    world.hub_lags = false;
    world.run(15);
    assert!(world.running.contains_key(&name("eu-1")), "the TTL and the drain time are not over");
    world.run(1);
    assert_eq!((world.sites().as_str(), world.running.len()), ("ap-1 Active Healthy", 1));
}

#[test]
fn an_order_whose_target_never_starts_is_given_up_and_leaves_nothing() {
    let mut world = World::serving(|_| {});
    world.faults("ap-1").no_endpoints = true;
    world.order(None, Some("ap-1")).unwrap();
    world.run(305);
    assert_eq!(world.count(EventKind::OrderAbandoned), 1);
    assert_eq!(
        (world.sites().as_str(), world.dns()),
        ("eu-1 Active Healthy, us-1 Standby Healthy", vec!["eu-1"])
    );
}

#[test]
fn a_pending_order_does_not_hold_up_a_failover() {
    let mut world = World::serving(|_| {});
    world.faults("ap-1").no_endpoints = true;
    world.order(None, Some("ap-1")).unwrap();
    world.run(10);
    world.kill("eu-1");
    world.step();
    assert_eq!(world.dns(), ["us-1"]);
}

#[test]
fn orders_that_cannot_work_are_refused() {
    let mut world = World::serving(|_| {});
    world.kill("us-1");
    world.faults("ap-1").agent_silent = true;
    world.run(5);
    let cases = [
        (None, Some("mars-1"), "mars-1 is not a ClusterMember"),
        (Some("mars-1"), None, "mars-1 is not a ClusterMember"),
        (None, Some("us-1"), "us-1 has failed"),
        (None, Some("ap-1"), "ap-1's agent is silent"),
        (Some("eu-1"), None, "no other cluster could take over"),
    ];
    for (from, to, expected) in cases {
        let refusal = world.order(from, to).unwrap_err();
        assert!(refusal.starts_with(expected), "{refusal}");
    }
}

#[test]
fn an_update_is_not_ready_until_it_is_served_and_the_old_revision_is_dropped() {
    let mut world = World::serving(|_| {});
    world.put(2, |_| {});
    assert_eq!(world.condition(READY).reason, "RollingOut");
    world.run(1);
    assert!(world.condition(READY).status);
    assert_eq!(world.fleet.revisions.keys().collect::<Vec<_>>(), [&RevisionId::from_digest(&[2; 32])]);
}

#[test]
fn detaching_a_member_moves_traffic_and_removes_no_workload() {
    let mut world = World::serving(|_| {});
    world.declare(Declaration::DeleteMember { name: name("eu-1") });
    world.run(60);
    assert_eq!(world.sites(), "us-1 Active Healthy, ap-1 Standby Healthy");
    assert!(world.running.contains_key(&name("eu-1")));
}

#[test]
fn a_deletion_waits_for_a_lost_cluster_until_that_is_detached() {
    let mut world = World::serving(|_| {});
    world.kill("us-1");
    world.declare(Declaration::DeleteApp { id: id(), uid: String::new() });
    world.run(15);
    assert!(world.dns().is_empty() && world.running.contains_key(&name("eu-1")));
    world.run(5);
    assert!(!world.running.contains_key(&name("eu-1")));
    assert!(world.condition(READY).message.ends_with("`outrigger cluster forget us-1`"));
    world.declare(Declaration::DeleteMember { name: name("us-1") });
    world.step();
    assert!(world.fleet.apps.is_empty() && world.fleet.revisions.is_empty());
}

#[test]
fn a_new_app_waits_a_moment_for_a_preferred_cluster_that_is_declared_after_it() {
    for (delay, expected) in [(4, "eu-1"), (7, "us-1")] {
        let mut world = World::empty();
        let member = world.fleet.members.remove(&name("eu-1")).unwrap();
        world.put(1, |_| {});
        world.run(delay);
        world.fleet.members.insert(name("eu-1"), member);
        world.run(5);
        assert_eq!(world.dns(), [expected]);
    }
}

use outrigger_model::status::*;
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
fn a_site_outlasts_the_answers_from_before_its_ttl_was_lowered() {
    let mut world = World::serving(|spec| {
        spec.placement.standby = 0;
        spec.routes[0].ttl = std::time::Duration::from_secs(60);
    });
    world.put(1, |spec| spec.placement.standby = 0);
    world.order(None, Some("ap-1")).unwrap();
    world.run(70);
    assert_eq!(world.dns(), ["ap-1"]);
    assert!(world.running.contains_key(&name("eu-1")), "the old TTL and the drain time are not over");
    world.run(2);
    assert_eq!((world.sites().as_str(), world.app().plan.edits.former_ttl), ("ap-1 Active Healthy", None));
}

#[test]
fn a_failed_site_that_cannot_retire_yet_gets_the_revision_that_mends_it() {
    let mut world = World::serving(|_| {});
    world.faults("ap-1").no_endpoints = true;
    world.order(None, Some("ap-1")).unwrap();
    world.run(5);
    world.kill("us-1");
    world.kill("eu-1");
    world.elect();
    world.run(305);
    world.put(2, |_| {});
    world.run(1);
    assert_eq!(world.app().plan.sites[&name("ap-1")].role, Role::Retiring);
    assert_eq!(world.running[&name("ap-1")], world.app().revision);
}

#[test]
fn an_order_whose_target_never_starts_is_given_up_and_leaves_nothing() {
    let mut world = World::serving(|_| {});
    world.faults("ap-1").no_endpoints = true;
    world.order(None, Some("ap-1")).unwrap();
    world.run(5);
    // So that the order and the site run out of time in the same round.
    world.elect();
    world.run(305);
    assert_eq!(world.count(EventKind::OrderAbandoned), 1);
    assert_eq!(
        (world.sites().as_str(), world.dns()),
        ("eu-1 Active Healthy, us-1 Standby Healthy", vec!["eu-1"])
    );
}

#[test]
fn a_move_with_no_target_tries_the_next_cluster_after_start_timeout() {
    type Move = fn(&mut World) -> Result<(), String>;
    let moves: [Move; 2] = [|world| world.order(Some("eu-1"), None), |world| world.drain("eu-1")];
    for give in moves {
        let mut world = World::serving(|spec| spec.placement.standby = 0);
        world.faults("us-1").no_endpoints = true;
        give(&mut world).unwrap();
        world.run_without_loss(299);
        assert_eq!(world.dns(), ["eu-1"]);
        world.run_without_loss(4);
        assert_eq!(world.dns(), ["ap-1"]);
    }
}

#[test]
fn a_move_can_be_reversed_at_any_step_and_leaves_nothing() {
    for standby in [0, 1] {
        // From before the target starts until after the old site is gone.
        for steps in (0..8).chain(60..70) {
            let mut world = World::serving(|spec| spec.placement.standby = standby);
            let before = (world.sites(), world.running.clone());
            world.order(None, Some("ap-1")).unwrap();
            (0..steps).for_each(|_| world.step());
            match world.app().order.clone() {
                Some(order) => world.control(Control::Cancel(order.issued.id)).unwrap(),
                None => world.order(None, Some("eu-1")).unwrap(),
            }
            world.run_without_loss(20);
            assert_eq!(
                (world.dns(), world.running.len()),
                (vec!["eu-1"], before.1.len()),
                "after {steps} steps"
            );
            assert_eq!(
                world.app().plan.sites.len(),
                before.1.len(),
                "after {steps} steps: {}",
                world.sites()
            );
        }
    }
}

#[test]
fn an_order_is_audited_with_who_when_and_on_what_evidence() {
    let mut world = World::serving(|spec| spec.failover.mode = FailoverMode::Manual);
    world.faults("eu-1").door_closed = true;
    world.run(1);
    let issued = Issued { reason: "paged".into(), ..Issued::default() };
    let id = world.give(Order { from: Some(name("eu-1")), issued, ..Order::default() });
    let event = world.fleet.trail.events.back().unwrap().clone();
    assert_eq!((&*event.actor, event.time, event.note.order), ("test", WallTime(6000), Some(id)));
    assert_eq!(event.note.message, "ordered a move from eu-1 (paged)");
    assert!(event.note.evidence.as_ref().unwrap().starts_with("eu-1 Active Down (probes fail from ap"));
    world.step();
    let cause = format!("traffic moved from eu-1 to us-1: order {id} by test");
    assert_eq!(world.app().plan.last_move, Some(cause));
}

#[test]
fn forgetting_a_lost_cluster_ends_the_wait_and_it_gets_no_traffic_if_it_returns() {
    let mut world = World::serving(|_| {});
    let forget = Control::ForgetClusters(place("eu-1"));
    assert!(world.control(forget.clone()).unwrap_err().contains("still heard"));
    world.faults("eu-1").agent_silent = true;
    world.run(5);
    assert!(world.control(forget.clone()).unwrap_err().contains("may still be serving demo/web"));
    world.kill("eu-1");
    world.run(5);
    (0..2).for_each(|_| world.control(forget.clone()).unwrap());
    assert_eq!(world.count(EventKind::Forgotten), 1);
    world.heal("eu-1");
    world.run(60);
    assert_eq!(world.sites(), "us-1 Active Healthy, ap-1 Standby Healthy");

    world.kill("ap-1");
    world.declare(Declaration::DeleteApp { id: id(), uid: String::new() });
    world.run(30);
    world.control(Control::ForgetClusters(Place::Region("ap".parse().unwrap()))).unwrap();
    assert!(world.fleet.apps.is_empty() && world.fleet.revisions.is_empty());
}

#[test]
fn only_an_app_that_left_the_source_can_be_forgotten_and_its_workloads_stay_unless_asked() {
    for (delete_workloads, left) in [(false, 2), (true, 0)] {
        let mut world = World::serving(|_| {});
        let forget = Control::ForgetApp { app: id(), delete_workloads };
        assert!(world.control(forget.clone()).unwrap_err().contains("delete its GlobalApp"));
        world.declare(Declaration::UnclaimApp { id: id() });
        world.control(Control::Hold(HoldKind::Freeze(Some(id())))).unwrap();
        world.control(forget.clone()).unwrap();
        world.run(30);
        assert_eq!((world.fleet.apps.len(), world.fleet.holds.len(), world.running.len()), (0, 0, left));
        world.control(forget).unwrap();
        assert_eq!(world.count(EventKind::Forgotten), 1);
    }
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
fn an_order_whose_target_went_silent_does_not_hold_up_a_cold_start() {
    let mut world = World::serving(|spec| spec.placement.standby = 0);
    world.faults("ap-1").no_endpoints = true;
    world.order(None, Some("ap-1")).unwrap();
    world.run(2);
    world.faults("ap-1").agent_silent = true;
    world.faults("eu-1").no_endpoints = true;
    world.run(6);
    assert_eq!(world.dns(), ["us-1"]);
}

#[test]
fn an_order_waits_for_a_target_that_is_removing_its_copy_and_visits_no_third_cluster() {
    let mut world = World::serving(|spec| spec.placement.standby = 0);
    world.order(None, Some("ap-1")).unwrap();
    while world.app().plan.sites[&name("eu-1")].role != Role::Removing {
        world.step();
    }
    world.faults("eu-1").api_lost = true;
    world.give(Order { from: Some(name("ap-1")), to: Some(name("eu-1")), ..Order::default() });
    world.run(10);
    world.heal("eu-1");
    world.run_without_loss(2);
    assert_eq!((world.dns(), world.count(EventKind::TrafficMoved)), (vec!["eu-1"], 2));
}

#[test]
fn in_manual_mode_a_dead_site_can_be_dropped_from_among_all() {
    let mut world = World::serving(|spec| {
        (spec.placement.active, spec.failover.mode) = (ActiveCount::All, FailoverMode::Manual);
    });
    world.kill("eu-1");
    world.run(5);
    world.order(Some("eu-1"), None).unwrap();
    world.run(5);
    assert_eq!(world.dns(), ["us-1", "ap-1"]);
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

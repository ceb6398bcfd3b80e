use outrigger_model::status::*;
use outrigger_model::*;

use crate::world::*;

#[test]
fn an_app_starts_where_it_prefers_even_if_the_standby_is_quicker() {
    let mut world = World::empty();
    world.faults("eu-1").no_endpoints = true;
    world.put(1, |_| {});
    world.run(20);
    assert_eq!(world.sites(), "eu-1 Active Starting, us-1 Standby Healthy");
    assert!(world.dns().is_empty() && !world.condition(READY).status);
    world.heal("eu-1");
    world.run(1);
    assert_eq!(world.dns(), ["eu-1"]);
    assert!(world.condition(READY).status && world.condition(FAILOVER_READY).status);
    assert!(!world.condition(RECONCILING).status);
}

#[test]
fn a_lost_region_is_left_in_one_commit_and_returns_as_a_standby() {
    let mut world = World::serving(|_| {});
    let before = world.commits;
    world.kill("eu-1");
    world.step();
    assert_eq!((world.dns(), world.commits - before), (vec!["us-1"], 1));
    assert!(world.condition(READY).status);
    world.run(5);
    assert_eq!(world.sites(), "eu-1 Standby Down, us-1 Active Healthy, ap-1 Standby Healthy");

    world.heal("eu-1");
    world.run(29);
    assert_eq!(world.sites(), "eu-1 Standby Down, us-1 Active Healthy, ap-1 Standby Healthy");
    world.run(3);
    assert_eq!(world.sites(), "eu-1 Standby Healthy, us-1 Active Healthy");
    assert_eq!((world.dns(), world.count(EventKind::TrafficMoved)), (vec!["us-1"], 1));
    assert!(!world.running.contains_key(&name("ap-1")));
}

#[test]
fn with_no_standby_the_old_answer_stays_until_the_new_site_is_verified() {
    let mut world = World::serving(|spec| spec.placement.standby = 0);
    assert_eq!(world.sites(), "eu-1 Active Healthy");
    assert!(world.condition(FAILOVER_READY).status);
    world.kill("eu-1");
    world.faults("us-1").door_closed = true;
    world.run(20);
    assert_eq!(
        (world.sites().as_str(), world.dns()),
        ("eu-1 Active Down, us-1 Active Starting", vec!["eu-1"])
    );
    assert!(!world.condition(READY).status);
    world.heal("us-1");
    world.step();
    assert_eq!(world.dns(), ["us-1"]);
}

#[test]
fn the_next_candidate_is_tried_after_start_timeout() {
    let mut world = World::serving(|spec| spec.placement.standby = 0);
    world.kill("eu-1");
    world.faults("us-1").no_endpoints = true;
    world.run(299);
    assert_eq!(world.dns(), ["eu-1"]);
    world.run(4);
    assert_eq!(world.dns(), ["ap-1"]);
}

#[test]
fn a_replacement_that_dies_while_starting_is_not_waited_for() {
    let mut world = World::serving(|spec| spec.placement.standby = 0);
    world.faults("eu-1").no_endpoints = true;
    world.faults("us-1").no_endpoints = true;
    world.run(5);
    world.kill("us-1");
    world.run(5);
    assert_eq!(world.dns(), ["ap-1"]);
}

#[test]
fn a_standby_that_died_too_gets_no_traffic() {
    let mut world = World::serving(|_| {});
    world.faults("eu-1").no_endpoints = true;
    world.kill("us-1");
    for _ in 0..40 {
        world.step();
        assert_ne!(world.dns(), ["us-1"]);
    }
    assert_eq!(world.dns(), ["ap-1"]);
}

#[test]
fn a_silent_site_that_nothing_probes_is_replaced_after_tolerate() {
    let mut world = World::serving(|spec| spec.routes.clear());
    world.faults("eu-1").agent_silent = true;
    world.run(62);
    assert_eq!(world.sites(), "eu-1 Active Unknown, us-1 Standby Healthy");
    world.run(2);
    assert_eq!(world.sites(), "eu-1 Standby Unknown, us-1 Active Healthy, ap-1 Standby Healthy");
}

#[test]
fn brief_recoveries_and_an_election_do_not_put_off_a_failover_for_ever() {
    let mut world = World::serving(|_| {});
    for round in 0..20 {
        world.faults("eu-1").unavailable = true;
        world.run(5);
        world.heal("eu-1");
        world.run(5);
        if round == 5 {
            world.elect();
        }
    }
    assert_eq!((world.dns(), world.count(EventKind::TrafficMoved)), (vec!["us-1"], 1));
}

#[test]
fn failing_and_unknown_in_turn_across_an_election_still_fail_over() {
    let mut world = World::serving(|spec| spec.routes.clear());
    world.faults("eu-1").unavailable = true;
    // An election starts `tolerate` again, so the bound is twice that.
    for step in 0..4 * 121 {
        world.faults("eu-1").api_lost ^= true;
        world.step();
        if step == 4 * 59 {
            world.elect();
        }
    }
    assert!(world.app().plan.is_published(&name("us-1")), "{}", world.sites());
}

#[test]
fn one_of_several_active_sites_leaves_dns_at_once() {
    for active in [ActiveCount::Exactly(3), ActiveCount::All] {
        let mut world = World::serving(|spec| spec.placement.active = active);
        assert_eq!(world.dns(), CLUSTERS);
        world.kill("us-1");
        world.step();
        assert_eq!(world.dns(), ["eu-1", "ap-1"]);
    }
}

#[test]
fn failover_ready_names_what_is_missing() {
    type Fault = fn(&mut World);
    let cases: [(Fault, &str); 5] = [
        (|world| world.faults("us-1").agent_silent = true, "us-1 is not verified: no word from its agent"),
        (|world| world.faults("us-1").rejects_apply = true, "us-1 cannot apply the app: forbidden"),
        (
            |world| world.fleet.hubs.retain(|name, _| name.as_str() == "eu"),
            "quorum; run hubs in three regions",
        ),
        (|world| world.connected_hubs.retain(|name| name.as_str() != "ap"), "quorum; bring hub ap back"),
        (
            |world| ["us-1", "ap-1"].iter().for_each(|cluster| world.move_to_eu(cluster)),
            "its standby is in eu too",
        ),
    ];
    for (fault, expected) in cases {
        let mut world = World::serving(|_| {});
        fault(&mut world);
        world.run(4);
        let condition = world.condition(FAILOVER_READY);
        assert!(!condition.status && condition.message.contains(expected), "{condition:?}");
        assert!(world.condition(READY).status, "{expected}");
    }
}

#[test]
fn a_changed_front_door_is_not_published_on_the_old_ones_votes() {
    let mut world = World::serving(|_| {});
    world.faults("eu-1").door_moved = true;
    world.step();
    assert_eq!(world.dns(), ["eu-1"], "its old address");
    world.step();
    assert_eq!(world.dns(), ["us-1"]);
}

#[test]
fn a_site_that_is_removed_and_needed_again_gets_a_whole_start_timeout() {
    let mut world = World::serving(|_| {});
    world.kill("ap-1");
    world.run(400);
    world.faults("us-1").api_lost = true;
    world.put(1, |spec| spec.placement.standby = 0);
    world.run(2);
    world.put(1, |_| {});
    world.run(4);
    world.heal("us-1");
    world.faults("us-1").no_endpoints = true;
    world.run(10);
    let site = &world.app().plan.sites[&name("us-1")];
    assert_eq!((site.health, site.overdue), (Health::Starting, false));
}

#[test]
fn a_standby_in_the_active_region_gives_way_to_one_in_another() {
    let mut world = World::serving(|_| {});
    world.move_to_eu("us-1");
    world.run(5);
    assert_eq!(world.sites(), "eu-1 Active Healthy, ap-1 Standby Healthy");
}

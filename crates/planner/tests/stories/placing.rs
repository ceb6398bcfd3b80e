use outrigger_model::status::*;
use outrigger_model::*;

use crate::world::*;

fn taint(effect: Effect) -> Vec<Taint> {
    vec![Taint { key: "gpu".into(), value: "only".into(), effect }]
}

/// The priorities of the apps that serve in a cluster.
fn serving_in(world: &World, cluster: &str) -> Vec<i32> {
    let serving = world.fleet.apps.values().filter(|app| app.plan.is_published(&name(cluster)));
    serving.map(|app| app.spec.priority).collect()
}

#[test]
fn the_apps_of_a_lost_cluster_fill_the_others_by_priority_and_the_rest_are_reported() {
    let mut world = World::empty();
    world.faults("us-1").room = Some(10 * 4);
    world.faults("ap-1").room = Some(5 * 4 + 3);
    for priority in 0..17 {
        world.put_app(format!("demo/app-{priority:02}").parse().unwrap(), 1, |spec| {
            (spec.priority, spec.placement.standby) = (priority, 0);
        });
    }
    world.run(5);
    let unready = world.fleet.apps.values().filter(|app| app.plan.has_failover_blocker());
    assert_eq!(Vec::from_iter(unready.map(|app| app.spec.priority)), [0, 1], "it is known beforehand");

    world.kill("eu-1");
    world.run(10);
    assert_eq!(serving_in(&world, "us-1"), Vec::from_iter(7..17));
    assert_eq!(serving_in(&world, "ap-1"), Vec::from_iter(2..7));
    let waiting = world.fleet.apps.values().next().unwrap().plan.waiting.clone().unwrap();
    assert!(waiting.contains("ap-1 lacks room for 400m CPU and 4Mi in 4 pods"), "{waiting}");

    world.faults("ap-1").room = Some(6 * 4);
    world.run(5);
    assert_eq!(serving_in(&world, "ap-1"), Vec::from_iter(1..7));
}

#[test]
fn a_full_cluster_is_passed_over_unless_capacity_is_ignored_and_nothing_moves_when_it_empties() {
    for (ignores, sites) in [
        (false, "us-1 Active Healthy, ap-1 Standby Healthy"),
        (true, "eu-1 Active Healthy, us-1 Standby Healthy"),
    ] {
        let mut world = World::empty();
        world.faults("eu-1").room = Some(3);
        world.put(1, |spec| spec.placement.ignore_capacity = ignores);
        world.run(5);
        let commits = world.commits;
        world.faults("eu-1").room = Some(100);
        world.faults("us-1").room = Some(4);
        world.run(60);
        assert_eq!((world.sites().as_str(), world.commits), (sites, commits));
    }
}

#[test]
fn a_taint_keeps_new_sites_out_and_no_execute_moves_those_that_run() {
    let mut world = World::serving(|_| {});
    world.edit_member("eu-1", |member| member.taints = taint(Effect::NoSchedule));
    world.edit_member("ap-1", |member| member.taints = taint(Effect::NoSchedule));
    world.run(5);
    assert_eq!(world.sites(), "eu-1 Active Healthy, us-1 Standby Healthy");

    world.edit_member("eu-1", |member| member.taints = taint(Effect::NoExecute));
    world.run_without_loss(5);
    assert_eq!(world.dns(), ["us-1"]);
    let blocker = world.condition(FAILOVER_READY).message;
    assert!(blocker.contains("ap-1 has the taint gpu=only:NoSchedule"), "{blocker}");

    let toleration = Toleration { key: Some("gpu".into()), value: None, effect: Some(Effect::NoSchedule) };
    world.put(1, |spec| spec.placement.tolerations = vec![toleration]);
    world.run_without_loss(60);
    assert_eq!(world.sites(), "us-1 Active Healthy, ap-1 Standby Healthy");
}

#[test]
fn an_app_never_leaves_its_allowed_regions_even_to_survive() {
    let mut world = World::serving(|spec| spec.placement.allowed_regions = vec!["eu".parse().unwrap()]);
    let blocker = world.condition(FAILOVER_READY).message;
    assert!(blocker.contains("us-1 is outside spec.placement.allowedRegions"), "{blocker}");
    world.kill("eu-1");
    world.run(120);
    assert_eq!(world.runs(), "eu-1 1x4");
}

#[test]
fn spread_limits_the_sites_of_a_region_and_of_a_zone() {
    let cases = [
        (Spread::default(), "a", 3),
        (Spread { max_per_region: Some(1), max_per_zone: None }, "b", 2),
        (Spread { max_per_region: None, max_per_zone: Some(1) }, "a", 2),
        (Spread { max_per_region: None, max_per_zone: Some(1) }, "b", 3),
    ];
    for (spread, zone, sites) in cases {
        let mut world = World::empty();
        world.edit_member("eu-1", |member| member.zone = Some("a".into()));
        world.edit_member("us-1", |member| {
            (member.region, member.zone) = ("eu".parse().unwrap(), Some(zone.into()))
        });
        world.put(1, |spec| (spec.placement.active, spec.placement.spread) = (ActiveCount::All, spread));
        world.run(5);
        assert_eq!(world.dns().len(), sites, "{spread:?} {zone}");
    }
}

#[test]
fn what_a_cold_start_would_lack_shows_beforehand_and_that_cluster_is_tried_last() {
    let mut world = World::empty();
    world.faults("us-1").preflight_problem = Some("install its CRD");
    world.faults("ap-1").preflight_problem = Some("Secret demo/login is missing");
    world.put(1, |spec| spec.placement.standby = 0);
    world.run(5);
    let ready = world.condition(FAILOVER_READY);
    assert!(!ready.status && ready.message.contains("us-1 could not start it: install its CRD"), "{ready:?}");
    world.heal("ap-1");
    world.run(1);
    assert!(world.condition(FAILOVER_READY).status);
    world.kill("eu-1");
    world.run(5);
    assert_eq!(world.dns(), ["ap-1"]);
}

#[test]
fn a_deleted_app_that_is_orphaned_keeps_running() {
    let mut world = World::serving(|spec| spec.orphans = true);
    world.declare(Declaration::DeleteApp { id: id(), uid: String::new() });
    world.run(60);
    assert_eq!((world.fleet.apps.len(), world.runs().as_str()), (0, "eu-1 1x4, us-1 1x4"));
}

#[test]
fn a_starting_site_keeps_its_turn_through_a_short_silence_and_not_a_long_one() {
    for (seconds, serving) in [(15, "eu-1"), (25, "us-1")] {
        let mut world = World::empty();
        world.faults("eu-1").no_endpoints = true;
        world.put(1, |spec| spec.placement.standby = 0);
        world.run(2);
        world.faults("eu-1").api_lost = true;
        world.run(seconds);
        world.heal("eu-1");
        world.run(2);
        assert_eq!(world.dns(), [serving]);
    }
}

#[test]
fn a_standby_that_starts_during_a_rollout_needs_room_for_the_new_revision() {
    for (room, has_a_standby) in [(7, false), (8, true)] {
        let mut world = World::serving(|spec| spec.placement.standby = 0);
        for cluster in ["us-1", "ap-1"] {
            world.faults(cluster).room = Some(room);
        }
        world.run(1);
        world.put(2, |_| {});
        let mut larger = (*world.fleet.footprints[&revision(2)]).clone();
        larger.workloads.values_mut().for_each(|workload| workload.replicas = 8);
        world.fleet.footprints.insert(revision(2), larger.into());
        world.step();
        assert_eq!(world.app().plan.sites.contains_key(&name("us-1")), has_a_standby, "room for {room}");
    }
}

#[test]
fn an_app_that_was_ready_keeps_its_room_from_an_equal_that_is_found_down_first() {
    let mut world = World::empty();
    world.faults("us-1").room = Some(4);
    world.faults("ap-1").room = Some(0);
    let [ready, other] = ["demo/a", "demo/b"].map(|id| id.parse::<AppId>().unwrap());
    world.put_app(ready.clone(), 1, |spec| (spec.routes, spec.placement.standby) = (Vec::new(), 0));
    world.put_app(other.clone(), 1, |spec| spec.placement.standby = 0);
    world.run(5);
    assert_eq!([&ready, &other].map(|id| world.fleet.apps[id].plan.has_failover_blocker()), [false, true]);
    world.faults("eu-1").agent_silent = true;
    world.run(5);
    world.kill("eu-1");
    world.run(80);
    assert!(world.fleet.apps[&ready].plan.is_published(&name("us-1")));
}

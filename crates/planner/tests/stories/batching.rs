//! What keeps a large fleet cheap: few probers for a site, and no planning of what has not changed.

use std::{collections::BTreeMap, sync::Arc};

use outrigger_model::*;
use outrigger_planner::work_by_cluster;

use crate::world::*;

fn crowd() -> World {
    let mut world = World::serving(|_| {});
    (0..40).for_each(|number| world.put_app(format!("demo/app-{number}").parse().unwrap(), 1, |_| {}));
    world.run(10);
    world
}

#[test]
fn settled_apps_are_only_resynced_and_a_failure_wakes_those_that_it_concerns_at_once() {
    let mut world = crowd();
    let planned = (0..240).map(|_| (world.step(), world.planner.planned).1);
    assert_eq!(planned.sum::<usize>(), 41, "each is resynced once a minute");

    world.faults("eu-1").door_closed = true;
    world.step();
    assert!(world.fleet.apps.values().all(|app| app.plan.is_published(&name("us-1"))));
}

#[test]
fn votes_that_follow_a_verdict_are_committed_together() {
    let mut world = World::serving(|_| {});
    world.faults("eu-1").no_endpoints = true;
    world.run(3);
    let reason = |world: &World| world.app().plan.sites[&name("eu-1")].reason.clone();
    let first = reason(&world);
    world.faults("ap-1").cut_off = true;
    world.run(2);
    assert_eq!(reason(&world), first);
    world.run(3);
    assert!(!reason(&world).contains("ap (") && first.contains("ap ("), "{first}; {}", reason(&world));
}

#[test]
fn a_site_has_six_probers_at_most_however_large_the_fleet_and_none_in_its_own_region() {
    for (regions, each, votes, probers) in [
        (2, 1, 1, 1),
        (3, 9, 2, 4),
        (4, 9, 3, 6),
        (6, 9, 5, 5),
        (7, 9, 5, 5),
        (10, 100, 5, 5),
        (300, 1, 5, 5),
    ] {
        let mut fleet = World::serving(|spec| spec.placement.standby = 0).fleet;
        let agent = fleet.agents[&name("eu-1")].clone();
        fleet.members.retain(|cluster, _| *cluster == name("eu-1"));
        for number in 0..(regions - 1) * each {
            let (cluster, region) =
                (name(&format!("c-{number}")), format!("r-{}", number / each).parse().unwrap());
            fleet.members.insert(cluster.clone(), Arc::new(Member::in_region(region)));
            fleet.agents.insert(cluster, agent.clone());
        }
        let mut by_region = BTreeMap::<_, usize>::new();
        for (cluster, work) in work_by_cluster(&fleet).into_iter().filter(|(_, work)| !work.probes.is_empty())
        {
            *by_region.entry(fleet.members[&cluster].region.as_str()).or_default() += work.probes.len();
        }
        assert_eq!((by_region.len(), by_region.values().sum()), (votes, probers), "{regions} regions");
        assert!(!by_region.contains_key("eu"));
    }
}

#[test]
fn a_round_takes_every_app_that_must_move_and_those_of_higher_priority_and_leaves_the_rest_for_later() {
    let mut world = crowd();
    let stays = |spec: &mut AppSpec| spec.placement.prefer.reverse();
    (0..10).for_each(|number| world.put_app(format!("stays/other-{number}").parse().unwrap(), 1, stays));
    world.put_app("urgent/first".parse().unwrap(), 1, |spec| {
        stays(spec);
        spec.priority = 1;
    });
    world.run(5);
    world.batch = 4;

    world.faults("eu-1").door_closed = true;
    world.step();
    assert!(world.fleet.apps.values().all(|app| app.plan.is_published(&name("us-1"))));
    assert_eq!((world.planner.planned, world.planner.left_over), (42, 10));
    let replaced = |world: &World| {
        world.fleet.apps.values().filter(|app| app.plan.sites.contains_key(&name("ap-1"))).count()
    };
    assert_eq!(replaced(&world), 42);
    world.run(1);
    assert_eq!(replaced(&world), 52, "those that have waited longest go next");
}

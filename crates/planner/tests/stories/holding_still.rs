use outrigger_model::status::*;
use outrigger_model::*;

use crate::world::*;

#[test]
fn an_idle_fleet_commits_nothing() {
    let mut world = World::serving(|_| {});
    let before = world.commits;
    world.run(400);
    world.elect();
    world.run(5);
    assert_eq!(world.commits, before);
}

/// Reports carry no wall time, so an agent's clock has no way in. A hub's stamps its commands.
#[test]
fn a_wall_clock_that_is_stepped_back_and_forth_changes_no_decision() {
    let story = |step_ms: u64| {
        let mut world = World::serving(|spec| spec.failover.failback = Failback::Automatic);
        let mut seen = Vec::new();
        for second in 0..600 {
            world.wall_clock_ahead_ms = second / 7 % 2 * step_ms;
            world.faults("eu-1").agent_silent = (10..100).contains(&second);
            world.faults("eu-1").door_closed = (80..100).contains(&second);
            world.run(1);
            seen.push((world.sites(), world.dns()));
        }
        assert_eq!(world.count(EventKind::TrafficMoved), 2, "it fails over and back");
        seen
    };
    assert_eq!(story(600_000), story(0));
}

#[test]
fn silence_moves_nothing() {
    type Fault = fn(&mut World);
    let cases: [(&str, Fault, &str); 4] = [
        (
            "its agent",
            |world| world.faults("eu-1").agent_silent = true,
            "eu-1 Active Unobserved, us-1 Standby Healthy",
        ),
        (
            "its API server",
            |world| world.faults("eu-1").api_lost = true,
            "eu-1 Active Unobserved, us-1 Standby Healthy",
        ),
        (
            "every agent",
            |world| CLUSTERS.iter().for_each(|cluster| world.faults(cluster).agent_silent = true),
            "eu-1 Active Unknown, us-1 Standby Unknown",
        ),
        (
            "both probers are cut off",
            |world| ["us-1", "ap-1"].iter().for_each(|cluster| world.faults(cluster).cut_off = true),
            "eu-1 Active Healthy, us-1 Standby Healthy",
        ),
    ];
    for (name, fault, sites) in cases {
        let mut world = World::serving(|_| {});
        fault(&mut world);
        world.run(600);
        assert_eq!((world.sites().as_str(), world.dns()), (sites, vec!["eu-1"]), "{name}");
        assert!(
            world.fleet.trail.events.iter().any(|event| event.note.kind.is_warning())
                || name.contains("cut off")
        );
        CLUSTERS.iter().for_each(|cluster| world.heal(cluster));
        world.run(2);
        assert_eq!(world.sites(), "eu-1 Active Healthy, us-1 Standby Healthy", "{name}");
    }
}

#[test]
fn when_every_probe_fails_dns_keeps_its_answer_and_nothing_is_removed() {
    let mut world = World::serving(|_| {});
    CLUSTERS.iter().for_each(|cluster| world.faults(cluster).door_closed = true);
    world.run(900);
    assert_eq!((world.dns(), world.count(EventKind::SiteRemoved)), (vec!["eu-1"], 0));
    assert!(world.condition(READY).message.contains("us-1 has failed"), "{:?}", world.condition(READY));
}

#[test]
fn a_standby_whose_probes_are_about_to_fail_too_gets_no_traffic() {
    let mut world = World::serving(|_| {});
    world.faults("eu-1").door_closed = true;
    world.faults("us-1").faltering = true;
    world.faults("ap-1").faltering = true;
    world.run(1);
    assert_eq!(world.dns(), ["eu-1"]);
    assert!(
        world.sites().contains("us-1 Active Healthy"),
        "a few failures are no verdict: {}",
        world.sites()
    );
    world.heal("us-1");
    world.step();
    assert_eq!(world.dns(), ["us-1"]);
}

#[test]
fn an_agent_that_is_away_for_hours_is_told_to_remove_nothing() {
    let mut world = World::serving(|_| {});
    let before = outrigger_planner::work_by_cluster(&world.fleet);
    world.faults("eu-1").agent_silent = true;
    world.run(2 * 3600);
    assert_eq!(outrigger_planner::work_by_cluster(&world.fleet), before);
    world.heal("eu-1");
    world.run(60);
    assert_eq!(outrigger_planner::work_by_cluster(&world.fleet), before);
}

#[test]
fn flapping_moves_an_app_once() {
    let mut world = World::serving(|_| {});
    for _ in 0..60 {
        world.faults("eu-1").door_closed ^= true;
        world.run(10);
    }
    assert_eq!(world.count(EventKind::TrafficMoved), 1);
}

#[test]
fn a_site_that_must_be_left_stays_while_nothing_can_replace_it() {
    let mut world = World::serving(|_| {});
    let nowhere = Requirement { key: "tier".into(), test: LabelTest::Exists };
    world.put(1, |spec| spec.placement.selector = vec![nowhere]);
    world.run(600);
    assert_eq!((world.dns(), world.running.len()), (vec!["eu-1"], 2));
    let message = world.condition(RECONCILING).message;
    assert!(
        CLUSTERS.iter().all(|cluster| message.contains(&format!("{cluster} does not match"))),
        "{message}"
    );
}

#[test]
fn manual_mode_waits_for_an_order() {
    let mut world = World::serving(|spec| spec.failover.mode = FailoverMode::Manual);
    world.kill("eu-1");
    world.run(120);
    assert_eq!(world.dns(), ["eu-1"]);
    assert!(world.condition(READY).message.contains("outrigger app failover demo/web --from eu-1"));
    world.order(Some("eu-1"), None).unwrap();
    world.step();
    assert_eq!(world.dns(), ["us-1"]);
}

/// In Manual mode, with `eu-1` and `us-1` in DNS and `eu-1` then lost.
fn with_a_dead_site_in_dns() -> (World, impl Fn(&mut AppSpec)) {
    let manual = |spec: &mut AppSpec| {
        (spec.failover.mode, spec.placement.standby) = (FailoverMode::Manual, 0);
        spec.placement.active = ActiveCount::Exactly(2);
    };
    let mut world = World::serving(manual);
    world.kill("eu-1");
    world.run(10);
    let without_us = move |spec: &mut AppSpec| {
        manual(spec);
        spec.placement.active = ActiveCount::Exactly(1);
        let test = LabelTest::NotIn(vec!["us-1".into()]);
        spec.placement.selector = vec![Requirement { key: CLUSTER_LABEL.into(), test }];
    };
    (world, without_us)
}

#[test]
fn a_site_that_is_down_takes_no_other_sites_place() {
    let (mut world, without_us) = with_a_dead_site_in_dns();
    world.put(1, without_us);
    world.run(120);
    assert_eq!(world.dns(), ["eu-1", "us-1"]);
    world.heal("eu-1");
    world.run(60);
    assert_eq!((world.dns(), world.running.len()), (vec!["eu-1"], 1));
}

#[test]
fn a_site_is_kept_while_a_last_answer_leads_to_it_beside_a_published_site() {
    let world = World::serving(|spec| spec.placement.active = ActiveCount::Exactly(2));
    let mut plan = world.app().plan.clone();
    assert!(!plan.keeps_last_answer());
    plan.sites.get_mut(&name("us-1")).unwrap().traffic = Traffic::Withdrawn;
    assert!(plan.keeps_last_answer());
}

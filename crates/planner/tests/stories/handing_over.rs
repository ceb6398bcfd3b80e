use std::time::Duration;

use outrigger_model::status::*;
use outrigger_model::*;

use crate::world::*;

const API: &str = "Service demo/api";

#[test]
fn a_site_that_lacks_a_backend_is_left_after_tolerate_for_one_that_has_it() {
    let mut world = World::serving(|_| {});
    world.faults("eu-1").missing_backends = vec![API];
    world.run_without_loss(55);
    assert_eq!(world.sites(), "eu-1 Active Degraded, us-1 Standby Healthy");
    assert_eq!(world.app().plan.sites[&name("eu-1")].reason, "Service demo/api has no ready endpoint");
    world.run_without_loss(10);
    assert_eq!(world.dns(), ["us-1"]);
    assert!(world.app().plan.last_move.as_ref().unwrap().contains(API));
    world.run_without_loss(300);
    assert_eq!(world.count(EventKind::TrafficMoved), 1);
}

#[test]
fn it_is_not_left_for_a_standby_that_is_no_better_and_that_still_takes_over_when_it_is_down() {
    for lacking in [vec![API], vec!["Service demo/cart"], vec![API, "Service demo/cart"]] {
        let mut world = World::serving(|_| {});
        world.faults("ap-1").agent_silent = true;
        world.faults("eu-1").missing_backends = vec![API];
        world.faults("us-1").missing_backends = lacking;
        world.run_without_loss(300);
        assert_eq!(world.sites(), "eu-1 Active Degraded, us-1 Standby Degraded");
        world.kill("eu-1");
        world.run(3);
        assert_eq!(world.dns(), ["us-1"]);
    }
}

#[test]
fn traffic_does_not_fail_back_to_a_home_that_lacks_a_backend() {
    let mut world = World::serving(|spec| {
        (spec.failover.failback, spec.failover.failback_after) =
            (Failback::Automatic, Duration::from_secs(10))
    });
    world.faults("eu-1").missing_backends = vec![API];
    world.run_without_loss(300);
    assert_eq!((world.dns(), world.count(EventKind::TrafficMoved)), (vec!["us-1"], 1));
    world.heal("eu-1");
    world.run_without_loss(30);
    assert_eq!(world.dns(), ["eu-1"]);
}

fn with_recreate(world: &mut World, digest: &str) {
    let template = PodTemplate { digest: digest.into(), update: UpdateStrategy::StopsPercent(100) };
    world.contents.backends = [("Deployment web".to_owned(), template)].into();
}

fn serving_with_recreate(edit: impl FnOnce(&mut AppSpec)) -> World {
    let mut world = World::empty();
    with_recreate(&mut world, "first");
    world.put(1, edit);
    world.run(5);
    world
}

#[test]
fn traffic_leaves_before_an_update_that_stops_every_pod() {
    for (standby, failback) in [(1, Failback::Manual), (0, Failback::Manual), (1, Failback::Automatic)] {
        let edit = |spec: &mut AppSpec| {
            spec.placement.standby = standby;
            (spec.failover.failback, spec.failover.failback_after) = (failback, Duration::from_secs(5));
        };
        let mut world = serving_with_recreate(edit);
        world.downtime = Duration::from_secs(20);
        with_recreate(&mut world, "second");
        world.put(2, edit);
        let mut seconds_since_the_move = 0;
        for _ in 0..300 {
            world.run_without_loss(1);
            seconds_since_the_move += u64::from(world.dns() != ["eu-1"]);
            let is_cached =
                (1..timers::TTL.as_secs() + timers::DRAIN.as_secs()).contains(&seconds_since_the_move);
            assert!(!is_cached || world.answers(&name("eu-1")), "clients with the old answer are cut off");
        }
        assert_eq!(Vec::from_iter(world.running.values()), vec![&revision(2); 1 + standby as usize]);
        assert_eq!(world.app().plan.rollout.last_good(), Some(&revision(2)), "{}", world.sites());
        assert_eq!(world.dns() == ["eu-1"], failback == Failback::Automatic);
    }
}

#[test]
fn traffic_stays_if_no_pod_restarts_or_if_a_move_would_lose_data_or_is_not_wanted() {
    type Row = (&'static str, fn(&mut World), fn(&mut AppSpec));
    let rows: [Row; 3] = [
        ("first", |_| {}, |_| {}),
        ("second", |world| world.contents.pvcs = ["data".to_owned()].into(), |_| {}),
        ("second", |_| {}, |spec| spec.failover.mode = FailoverMode::Manual),
    ];
    for (digest, prepare, edit) in rows {
        let mut world = World::empty();
        prepare(&mut world);
        with_recreate(&mut world, "first");
        world.put(1, edit);
        world.run(5);
        with_recreate(&mut world, digest);
        world.put(2, edit);
        world.run(40);
        assert_eq!((world.runs().as_str(), world.count(EventKind::TrafficMoved)), ("eu-1 2x4, us-1 2x4", 0));
    }
}

#[test]
fn the_update_waits_while_a_small_standby_grows() {
    let small = |spec: &mut AppSpec| spec.placement.standby_percent = 25;
    let mut world = serving_with_recreate(small);
    world.faults("us-1").grows_slowly = true;
    with_recreate(&mut world, "second");
    world.put(2, small);
    world.run(timers::SOAK.as_secs() + 5);
    for _ in 0..20 {
        world.step();
        assert_eq!((world.runs().as_str(), world.dns()), ("eu-1 1x4, us-1 2x4", vec!["eu-1"]));
    }
    world.heal("us-1");
    world.run(1);
    assert_eq!(world.dns(), ["us-1"]);
}

#[test]
fn the_update_does_not_take_down_the_site_that_a_failover_has_just_gone_back_to() {
    let edit = |spec: &mut AppSpec| {
        spec.placement.allowed_regions = ["eu", "us"].map(|region| region.parse().unwrap()).into();
        spec.failover.start_timeout = Duration::from_secs(60);
    };
    let mut world = serving_with_recreate(edit);
    with_recreate(&mut world, "second");
    world.put(2, edit);
    world.run(timers::SOAK.as_secs() + 5);
    assert_eq!((world.runs().as_str(), world.dns()), ("eu-1 1x4, us-1 2x4", vec!["us-1"]));
    world.kill("us-1");
    world.run(70);
    assert_eq!((world.runs().as_str(), world.dns()), ("eu-1 1x4, us-1 2x4", vec!["eu-1"]));
    world.run(15);
    assert_eq!(world.runs(), "eu-1 2x4, us-1 2x4", "a region that stays away must not stop the rollout");
}

#[test]
fn an_app_is_not_ready_while_its_standby_waits_for_an_update_that_stops_every_pod() {
    let mut world = serving_with_recreate(|_| {});
    with_recreate(&mut world, "second");
    world.put(2, |_| {});
    world.run(timers::SOAK.as_secs() + 5);
    assert_eq!((world.runs().as_str(), world.dns()), ("eu-1 1x4, us-1 2x4", vec!["us-1"]));
    assert!(world.condition(FAILOVER_READY).message.contains("eu-1 has no pod for a while"));
    world.run(120);
    assert!(world.condition(FAILOVER_READY).status, "{:?}", world.condition(FAILOVER_READY));
}

#[test]
fn an_app_does_not_count_on_a_retiring_site_that_would_restart() {
    let edit = |spec: &mut AppSpec| spec.placement.standby = 0;
    let mut world = serving_with_recreate(edit);
    with_recreate(&mut world, "second");
    world.put(2, edit);
    let mut seconds_retiring = 0;
    for _ in 0..60 {
        world.run(1);
        if world.app().plan.sites.get(&name("eu-1")).is_some_and(|site| site.role == Role::Retiring) {
            seconds_retiring += 1;
            let ready = world.condition(FAILOVER_READY);
            assert!(
                seconds_retiring == 1 || ready.message.contains("eu-1 has no pod for a while"),
                "{ready:?}"
            );
        }
    }
    assert!(seconds_retiring > 5 && world.condition(FAILOVER_READY).status, "{}", world.sites());
}

#[test]
fn a_standby_that_serves_is_not_stopped_in_a_failover_to_go_back_to_another_revision() {
    let mut world = serving_with_recreate(|_| {});
    with_recreate(&mut world, "second");
    world.faults("us-1").is_rolling_out = true;
    world.put(2, |_| {});
    world.run(3);
    world.downtime = Duration::from_secs(20);
    world.kill("eu-1");
    world.run(5);
    assert!(world.dns() == ["us-1"] && world.answers(&name("us-1")), "{}", world.runs());
}

use std::time::Duration;

use outrigger_model::status::*;
use outrigger_model::*;
use outrigger_planner::rollback_target;

use crate::world::*;

fn impatient(spec: &mut AppSpec) {
    spec.rollout.timeout = Duration::from_secs(30);
}

fn roll_back(world: &mut World) {
    let to = rollback_target(&world.fleet, &id(), None).unwrap();
    world.control(Control::Hold(HoldKind::Rollback { app: id(), to })).unwrap();
}

#[test]
fn a_revision_goes_site_by_site_and_standbys_first() {
    let two = |spec: &mut AppSpec| spec.placement.active = ActiveCount::Exactly(2);
    let mut world = World::serving(two);
    world.put(2, two);
    assert_eq!(world.condition(READY).reason, "RollingOut");
    let mut stages = Vec::new();
    for _ in 0..40 {
        world.run_without_loss(1);
        stages.push(world.runs());
    }
    let lasted = |stage: &str| stages.iter().filter(|seen| *seen == stage).count();
    assert!(
        lasted("eu-1 1x4, us-1 1x4, ap-1 2x4") >= 10 && lasted("eu-1 2x4, us-1 1x4, ap-1 2x4") >= 10,
        "{stages:?}"
    );
    assert_eq!(world.runs(), "eu-1 2x4, us-1 2x4, ap-1 2x4");
    assert_eq!(world.count(EventKind::RolledOut), 1);
    assert!(world.condition(READY).status && !world.condition(RECONCILING).status);
}

#[test]
fn a_revision_that_never_turns_ready_stops_at_the_first_site_until_it_is_rolled_back() {
    let mut world = World::serving(impatient);
    world.put(STUCK, impatient);
    world.run_without_loss(30);
    assert_eq!(world.runs(), "eu-1 1x4, us-1 200x4");
    world.run_without_loss(90);
    let stalled = world.condition(STALLED);
    assert!(stalled.status && stalled.message.contains("us-1"), "{stalled:?}");

    roll_back(&mut world);
    world.put(STUCK, impatient);
    world.run_without_loss(60);
    assert_eq!(world.runs(), "eu-1 1x4, us-1 1x4", "the source's repeats do not undo it");
    world.put(2, impatient);
    world.run_without_loss(30);
    assert_eq!((world.runs().as_str(), world.fleet.holds.len()), ("eu-1 2x4, us-1 2x4", 0));
}

#[test]
fn a_failover_during_a_bad_rollout_uses_the_last_good_revision() {
    for (bad, seconds) in [(STUCK, 5), (STUCK, 100), (CRASHING, 2), (CRASHING, 100)] {
        let mut world = World::serving(impatient);
        world.put(bad, impatient);
        world.run_without_loss(seconds);
        world.kill("eu-1");
        world.run(5);
        let serving = name(world.dns()[0]);
        assert!(world.answers(&serving), "{bad} {seconds}: {}", world.sites());
        assert_eq!(world.running[&serving], revision(1), "{bad} {seconds}: {}", world.runs());
    }
}

#[test]
fn a_cold_start_uses_the_last_good_revision_even_in_a_rollout_to_all_at_once() {
    let reckless = |spec: &mut AppSpec| (spec.rollout.all_at_once, spec.placement.standby) = (true, 0);
    let mut world = World::serving(reckless);
    world.put(STUCK, reckless);
    world.run_without_loss(5);
    world.kill("eu-1");
    world.run(15);
    assert!(world.answers(&name(world.dns()[0])), "{}", world.sites());
}

#[test]
fn a_trial_stays_with_a_failed_site_through_a_silence_and_moves_on_from_a_lost_one() {
    let mut world = World::serving(impatient);
    world.put(CRASHING, impatient);
    world.run(6);
    world.faults("us-1").api_lost = true;
    world.run(20);
    world.heal("us-1");
    world.run(5);
    assert_eq!(world.runs(), "eu-1 1x4, us-1 250x4, ap-1 1x4");
    world.run(60);
    assert!(world.condition(STALLED).message.contains("us-1"));

    let mut world = World::serving(impatient);
    world.put(2, impatient);
    world.run(2);
    world.kill("us-1");
    world.run_without_loss(100);
    assert_eq!(world.runs(), "eu-1 2x4, us-1 2x4, ap-1 2x4");
}

#[test]
fn an_automatic_rollback_restores_the_last_good_revision_and_does_not_try_again() {
    let automatic = |spec: &mut AppSpec| {
        (spec.rollout.rolls_back, spec.rollout.timeout) = (true, Duration::from_secs(30))
    };
    let mut world = World::serving(automatic);
    world.put(CRASHING, automatic);
    world.run_without_loss(60);
    world.elect();
    world.run_without_loss(600);
    assert!(world.running.values().all(|running| *running == revision(1)), "{}", world.runs());
    assert_eq!((world.count(EventKind::RolloutHalted), world.count(EventKind::RolledBack)), (1, 1));
    assert!(world.condition(STALLED).status && world.condition(FAILOVER_READY).status);
}

#[test]
fn an_app_that_is_down_during_each_update_is_still_rolled_out() {
    for (standby, soak) in [(0, 0), (0, 10), (0, 60), (1, 10), (1, 60)] {
        let edit = |spec: &mut AppSpec| {
            (spec.placement.standby, spec.rollout.soak) = (standby, Duration::from_secs(soak));
            spec.rollout.rolls_back = true;
        };
        let mut world = World::serving(edit);
        world.downtime = Duration::from_secs(20);
        world.put(2, edit);
        world.run(400);
        let story = format!("{standby} {soak}: {}", world.runs());
        assert_eq!(
            Vec::from_iter(world.running.values()),
            vec![&revision(2); 1 + standby as usize],
            "{story}"
        );
        assert!(world.count(EventKind::TrafficMoved) <= 2 && world.condition(READY).status, "{story}");
        assert_eq!(world.count(EventKind::RolloutHalted), 0, "{story}");
    }
}

#[test]
fn a_site_that_fails_during_its_soak_stops_the_rollout_without_waiting_for_the_timeout() {
    let mut world = World::serving(|_| {});
    world.put(2, |_| {});
    world.run(5);
    world.faults("us-1").door_closed = true;
    world.run(15);
    assert_eq!(world.condition(STALLED).reason, "RolloutHalted");
    assert_eq!(world.runs(), "eu-1 1x4, ap-1 1x4");
}

#[test]
fn sites_that_do_not_serve_take_a_fix_at_once() {
    let reckless = |spec: &mut AppSpec| spec.rollout.all_at_once = true;
    let mut world = World::serving(reckless);
    world.put(CRASHING, reckless);
    world.run(10);
    assert!(!world.answers(&name("eu-1")) && !world.answers(&name("us-1")));
    world.put(2, |_| {});
    world.run(1);
    assert!(world.runs().starts_with("eu-1 2x4, us-1 2x4"), "{}", world.runs());
}

#[test]
fn a_dead_standby_holds_no_rollout_up() {
    let mut world = World::serving(|_| {});
    world.kill("us-1");
    world.put(2, |_| {});
    world.run_without_loss(40);
    assert_eq!(world.app().plan.rollout.last_good(), Some(&revision(2)), "{}", world.runs());
}

#[test]
fn history_is_bounded_and_so_are_the_stored_revisions() {
    let mut world = World::serving(|_| {});
    for number in 2..=6 {
        world.put(number, |_| {});
        world.run(25);
    }
    assert_eq!(world.app().plan.rollout.history, [6, 5, 4].map(revision));
    assert_eq!((world.fleet.revisions.len(), world.fleet.footprints.len()), (3, 3));
    roll_back(&mut world);
    world.run(25);
    assert_eq!(world.runs(), "eu-1 5x4, us-1 5x4");
}

#[test]
fn a_suspended_app_takes_no_revision_and_still_fails_over_to_its_standby() {
    let mut world = World::serving(|_| {});
    world.put(2, |spec| spec.apply_policy.is_suspended = true);
    world.run(30);
    world.kill("eu-1");
    world.run(30);
    assert_eq!((world.dns(), world.runs().as_str()), (vec!["us-1"], "eu-1 1x4, us-1 1x4"));
}

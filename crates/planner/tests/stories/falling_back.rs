use std::time::Duration;

use outrigger_model::status::*;
use outrigger_model::*;

use crate::world::*;

fn in_two_clusters(spec: &mut AppSpec) {
    spec.placement.allowed_regions = ["eu", "us"].map(|region| region.parse().unwrap()).into();
    spec.rollout.timeout = Duration::from_secs(30);
}

#[test]
fn the_standby_goes_back_when_the_rollout_halts_and_can_take_over_at_once() {
    for bad in [STUCK, CRASHING] {
        let mut world = World::serving(in_two_clusters);
        world.put(bad, in_two_clusters);
        world.run_without_loss(45);
        assert_eq!(world.runs(), "eu-1 1x4, us-1 1x4");
        assert!(world.condition(STALLED).message.contains("app retry demo/web"));
        assert!(world.condition(FAILOVER_READY).status, "{:?}", world.condition(FAILOVER_READY));
        world.kill("eu-1");
        world.run(3);
        assert!(world.dns() == ["us-1"] && world.answers(&name("us-1")));
        assert_eq!(world.count(EventKind::RolloutHalted), 1);
    }
}

#[test]
fn it_stays_on_a_revision_that_has_run_on_its_volume_unless_that_is_disposable() {
    for (data, expected) in [(DataKind::Replicated, "us-1 200x4"), (DataKind::Disposable, "us-1 1x4")] {
        let edit = |spec: &mut AppSpec| {
            in_two_clusters(spec);
            spec.data = Some(data);
        };
        let mut world = World::serving(edit);
        world.faults("us-1").ran_on_volume = Some(STUCK);
        world.put(STUCK, edit);
        world.run_without_loss(100);
        assert!(world.runs().ends_with(expected), "{}", world.runs());
        let stays = data == DataKind::Replicated;
        assert_eq!(world.condition(STALLED).message.contains("us-1 stays on it"), stays);
        assert_eq!(world.condition(FAILOVER_READY).status, !stays);
        assert_eq!(world.count(EventKind::RolloutHalted), 1);
    }
}

#[test]
fn a_failover_puts_no_earlier_revision_on_a_volume_that_a_working_one_has_run_on() {
    let edit = |spec: &mut AppSpec| {
        in_two_clusters(spec);
        spec.data = Some(DataKind::Replicated);
    };
    let mut world = World::serving(edit);
    world.failing_job = Some(2);
    world.faults("us-1").ran_on_volume = Some(2);
    world.put(2, edit);
    world.run_without_loss(20);
    world.kill("eu-1");
    world.run(30);
    assert!(world.dns() == ["us-1"] && world.runs().contains("us-1 2x"), "{}", world.runs());
}

#[test]
fn a_failed_job_halts_the_rollout_at_once_and_only_a_retry_or_a_fix_goes_on() {
    let mut world = World::serving(|_| {});
    world.failing_job = Some(2);
    world.put(2, |_| {});
    world.run_without_loss(2);
    assert!(world.condition(STALLED).message.contains("Job demo/seed has failed"));
    world.failing_job = None;
    world.elect();
    world.run_without_loss(600);
    assert_eq!(world.runs(), "eu-1 1x4, us-1 1x4");

    world.control(Control::RetryRollout(id())).unwrap();
    world.run_without_loss(30);
    assert_eq!((world.runs().as_str(), world.condition(STALLED).status), ("eu-1 2x4, us-1 2x4", false));
}

#[test]
fn a_revision_that_takes_a_backend_away_goes_no_further_than_the_standby() {
    let mut world = World::serving(in_two_clusters);
    world.put(2, in_two_clusters);
    world.faults("us-1").missing_backends = vec!["Service demo/api"];
    world.run_without_loss(45);
    assert_eq!(world.runs(), "eu-1 1x4, us-1 1x4");
    assert!(world.condition(STALLED).message.contains("Service demo/api"));
}

#[test]
fn a_revision_from_before_the_upgrade_is_left_where_it_halted() {
    let mut world = World::empty();
    world.contents.predates_upgrade = true;
    world.put(1, in_two_clusters);
    world.run(5);
    world.put(STUCK, in_two_clusters);
    world.run_without_loss(100);
    assert_eq!(world.runs(), "eu-1 1x4, us-1 200x4");
}

#[test]
fn an_active_site_that_fails_on_the_halted_revision_is_left_as_one_that_is_down() {
    let edit = |spec: &mut AppSpec| {
        in_two_clusters(spec);
        spec.placement.standby = 0;
    };
    let mut world = World::serving(edit);
    world.put(STUCK, edit);
    world.run(45);
    assert_eq!(world.runs(), "eu-1 200x4");
    world.faults("eu-1").no_endpoints = true;
    world.run(5);
    assert_eq!(world.dns(), ["us-1"]);
    let last_move = world.app().plan.last_move.clone().unwrap();
    assert!(last_move.contains("eu-1 is Down"), "{last_move}");
}

#[test]
fn a_site_that_is_resized_late_in_its_trial_halts_the_rollout_only_if_that_does_not_end() {
    for (seconds, halts) in [(3, 0), (12, 1)] {
        let edit = |spec: &mut AppSpec| {
            in_two_clusters(spec);
            (spec.rollout.timeout, spec.rollout.soak) = (Duration::from_secs(10), Duration::from_secs(10));
        };
        let mut world = World::serving(edit);
        // The update takes the standby down, so its trial lasts until it has recovered from that.
        world.downtime = Duration::from_secs(5);
        world.put(2, edit);
        world.run(22);
        world.faults("us-1").grows_slowly = true;
        world.run(seconds);
        world.heal("us-1");
        world.run(5);
        assert_eq!(world.count(EventKind::RolloutHalted), halts, "{}", world.sites());
    }
}

#[test]
fn a_fix_that_halts_too_does_not_hide_what_ran_on_the_volume_before_it() {
    for (on_volume, expected) in [(STUCK, "us-1 201x4"), (1, "us-1 1x4")] {
        let mut world = World::serving(in_two_clusters);
        world.faults("us-1").ran_on_volume = Some(on_volume);
        for bad in [STUCK, STUCK + 1] {
            world.put(bad, in_two_clusters);
            world.run_without_loss(60);
        }
        assert!(world.runs().ends_with(expected), "{}", world.runs());
    }
}

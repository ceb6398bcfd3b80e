use std::time::Duration;

use outrigger_model::traffic::*;
use outrigger_model::*;
use outrigger_planner::failback_order;

use crate::world::*;

fn stepwise() -> World {
    stepwise_with(|_| {})
}

fn stepwise_with(edit: impl FnOnce(&mut AppSpec)) -> World {
    World::serving(|spec| {
        edit(spec);
        spec.failover.shift = ShiftPolicy { steps: vec![10, 50], interval: Duration::from_secs(30) }
    })
}

/// Each answer with its share, as `90% 192.0.2.1`.
fn split(world: &World) -> String {
    shares(&Record::of_route(&world.fleet, world.app(), &world.app().spec.routes[0]))
}

fn shares(record: &Record) -> String {
    let choices = record.choices(true, &[]).into_iter();
    listed(choices.map(|(share, addresses)| format!("{:.0}% {}", share * 100.0, listed(addresses))))
}

const EU: &str = "100% 192.0.2.1";
const US: &str = "100% 192.0.2.2";

#[test]
fn a_drain_shifts_step_by_step_and_an_election_only_restarts_the_step() {
    let mut world = stepwise();
    world.drain("eu-1").unwrap();
    world.run_without_loss(29);
    assert_eq!(split(&world), "90% 192.0.2.1, 10% 192.0.2.2");
    world.run_without_loss(10);
    world.elect();
    world.run_without_loss(29);
    assert_eq!(split(&world), "50% 192.0.2.1, 50% 192.0.2.2");
    world.run_without_loss(5);
    assert_eq!(split(&world), US);
    assert!(world.answers(&name("eu-1")), "the TTL and the drain time are not over");
    world.run_without_loss(20);
    assert_eq!(world.sites(), "us-1 Active Healthy, ap-1 Standby Healthy");
}

#[test]
fn a_failure_or_an_ordered_failover_takes_no_steps() {
    let mut world = stepwise();
    world.order(None, Some("us-1")).unwrap();
    world.run(2);
    assert_eq!(split(&world), US);

    let mut world = stepwise();
    world.drain("eu-1").unwrap();
    world.run(5);
    world.kill("eu-1");
    world.run(5);
    assert_eq!(split(&world), US);
}

#[test]
fn in_manual_mode_too_a_shift_to_a_site_that_fails_is_undone() {
    let manual = |spec: &mut AppSpec| spec.failover.mode = FailoverMode::Manual;
    let mut world = failing_back_in(stepwise_with(manual));
    world.kill("eu-1");
    world.run(5);
    assert_eq!(split(&world), US);

    let mut world = stepwise_with(manual);
    world.drain("eu-1").unwrap();
    world.run(5);
    world.kill("us-1");
    world.run(5);
    world.run_without_loss(120);
    assert_eq!(world.dns(), ["ap-1"]);
}

#[test]
fn a_site_with_no_weight_is_left_in_steps_too() {
    let mut record = {
        let world = failing_back();
        Record::of_route(&world.fleet, world.app(), &world.app().spec.routes[0])
    };
    record.policy = Policy::Weighted;
    record.targets.iter_mut().for_each(|target| target.weight = u32::from(target.side == Side::Entering));
    assert_eq!(shares(&record), "90% 192.0.2.2, 10% 192.0.2.1");
    assert_eq!(record.addresses().len(), 2);
}

fn failing_back() -> World {
    failing_back_in(stepwise())
}

fn failing_back_in(mut world: World) -> World {
    world.order(None, Some("us-1")).unwrap();
    world.run(60);
    world.give(failback_order(&world.fleet, world.app(), world.wall()).unwrap().unwrap());
    world.run_without_loss(10);
    assert_eq!(split(&world), "90% 192.0.2.2, 10% 192.0.2.1");
    world
}

#[test]
fn a_failback_completes_unless_its_target_fails() {
    let mut world = failing_back();
    world.run_without_loss(55);
    assert_eq!(split(&world), EU);

    let mut world = failing_back();
    world.faults("eu-1").door_closed = true;
    world.run(5);
    for _ in 0..120 {
        assert_eq!(split(&world), US);
        world.run(1);
    }
}

#[test]
fn a_step_is_not_taken_while_the_target_is_unheard() {
    let mut world = failing_back();
    world.faults("eu-1").agent_silent = true;
    world.run_without_loss(100);
    assert!([US, "90% 192.0.2.2, 10% 192.0.2.1"].contains(&&*split(&world)), "{}", split(&world));
}

#[test]
fn an_uncordon_ends_a_drains_shift_without_loss() {
    let mut world = stepwise();
    world.drain("eu-1").unwrap();
    world.run(5);
    world.control(Control::Uncordon(place("eu-1"))).unwrap();
    world.run_without_loss(120);
    assert!([EU, US].contains(&&*split(&world)), "{}", split(&world));
    assert_eq!(world.app().plan.shift, None);
}

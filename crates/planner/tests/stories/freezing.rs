use outrigger_model::status::*;
use outrigger_model::*;
use outrigger_planner::Planner;
use outrigger_state::{Change, Command};

use crate::world::*;

fn frozen(app: Option<AppId>) -> World {
    let mut world = World::serving(|_| {});
    world.control(Control::Hold(HoldKind::Freeze(app))).unwrap();
    world
}

#[test]
fn a_frozen_app_is_judged_but_not_moved_until_the_freeze_is_lifted() {
    for app in [None, Some(id())] {
        let mut world = frozen(app.clone());
        world.step();
        assert!(world.condition(FAILOVER_READY).message.contains("the freeze of"));
        world.kill("eu-1");
        world.run(600);
        assert_eq!(world.sites(), "eu-1 Active Down, us-1 Standby Healthy");
        assert!(world.condition(READY).message.contains("the app is frozen"));
        world.control(Control::Unfreeze(app)).unwrap();
        world.step();
        assert_eq!(world.dns(), ["us-1"]);
    }
}

#[test]
fn orders_drains_and_new_revisions_work_under_a_freeze() {
    let mut world = frozen(None);
    assert!(world.control(Control::Unfreeze(Some(id()))).unwrap_err().starts_with("all apps are frozen"));
    world.put(2, |_| {});
    world.order(None, Some("us-1")).unwrap();
    world.run_without_loss(2);
    assert_eq!(world.dns(), ["us-1"]);
    world.run_without_loss(25);
    assert_eq!((world.runs().as_str(), world.condition(READY).status), ("eu-1 2x4, us-1 2x4", true));
    world.drain("us-1").unwrap();
    world.run_without_loss(20);
    assert_eq!(world.sites(), "eu-1 Active Healthy, ap-1 Standby Healthy");
}

#[test]
fn a_freeze_holds_back_edits_of_the_placement() {
    let mut world = frozen(None);
    world.put(1, |spec| spec.placement.standby = 0);
    world.drain("us-1").unwrap();
    world.run(60);
    assert_eq!(world.sites(), "eu-1 Active Healthy, ap-1 Standby Healthy");
    assert!(world.condition(RECONCILING).message.starts_with("an edit of spec.placement waits"));
    world.control(Control::Unfreeze(None)).unwrap();
    world.run(2);
    assert_eq!(world.sites(), "eu-1 Active Healthy");
}

#[test]
fn what_a_freeze_lets_begin_runs_its_course() {
    let mut world = World::empty();
    world.control(Control::Hold(HoldKind::Freeze(None))).unwrap();
    world.faults("us-1").no_endpoints = true;
    world.put(1, |spec| (spec.placement.active, spec.placement.standby) = (ActiveCount::Exactly(2), 0));
    world.run(10);
    world.heal("us-1");
    world.run(2);
    assert_eq!(world.dns(), ["eu-1", "us-1"]);

    world.faults("ap-1").no_endpoints = true;
    world.order(None, Some("ap-1")).unwrap();
    world.run(5);
    world.control(Control::Cancel(world.app().order.as_ref().unwrap().issued.id)).unwrap();
    world.run(2);
    assert_eq!(world.sites(), "eu-1 Active Healthy, us-1 Active Healthy");

    world.heal("ap-1");
    world.kill("eu-1");
    world.run(10);
    assert_eq!(world.dns(), ["eu-1", "us-1"]);
    assert!(world.control(Control::ForgetClusters(place("eu-1"))).is_err(), "that would be a move");
    world.order(Some("eu-1"), None).unwrap();
    world.run(2);
    assert_eq!(world.dns(), ["us-1", "ap-1"]);
}

#[test]
fn a_decision_that_was_made_before_a_freeze_does_not_land_after_it() {
    let mut world = frozen(None);
    world.faults("eu-1").door_closed = true;
    world.step();
    world.control(Control::Unfreeze(None)).unwrap();
    let decisions = Planner::default().round(world.inputs(), usize::MAX).decisions;
    assert!(decisions[0].plan.is_published(&name("us-1")));
    world.control(Control::Hold(HoldKind::Freeze(None))).unwrap();
    let change = Change::Decide { term: 1, connected_hubs: vec![], links: vec![], decisions };
    let command = Command { time: WallTime(0), actor: "planner".into(), request_id: None, change };
    outrigger_state::apply(&mut world.fleet, 1000, 1, command).unwrap();
    assert_eq!(world.dns(), ["eu-1"]);
}

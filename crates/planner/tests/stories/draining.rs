use outrigger_model::status::*;
use outrigger_model::*;
use outrigger_planner::stranded_by_drain;

use crate::world::*;

fn cordon(world: &mut World, cluster: &str) {
    world.control(Control::Hold(HoldKind::Cordon(place(cluster)))).unwrap();
}

fn drain_by_force(world: &mut World, cluster: &str) {
    let sacrificed = stranded_by_drain(&world.fleet, &place(cluster));
    let drain = HoldKind::Drain { place: place(cluster), sacrificed, accepts_data_loss: false };
    world.control(Control::Hold(drain)).unwrap();
}

#[test]
fn a_cordon_keeps_new_sites_out_and_still_lets_a_standby_take_over() {
    let mut world = World::serving(|_| {});
    ["us-1", "ap-1"].iter().for_each(|cluster| cordon(&mut world, cluster));
    assert!(world.order(None, Some("ap-1")).unwrap_err().starts_with("ap-1 is cordoned (order"));
    world.kill("eu-1");
    world.run(60);
    assert_eq!(world.sites(), "eu-1 Standby Down, us-1 Active Healthy");
    assert!(world.condition(FAILOVER_READY).message.contains("ap-1 is cordoned"));
    world.control(Control::Uncordon(place("ap-1"))).unwrap();
    world.run(2);
    assert!(world.sites().ends_with("ap-1 Standby Healthy"));
}

#[test]
fn a_drain_moves_before_it_removes_and_nothing_returns_unasked() {
    for (standby, after) in [(1, "us-1 Active Healthy, ap-1 Standby Healthy"), (0, "us-1 Active Healthy")] {
        let mut world = World::serving(|spec| spec.placement.standby = standby);
        (0..2).for_each(|_| world.drain("eu-1").unwrap());
        assert_eq!((world.fleet.holds.len(), world.count(EventKind::Draining)), (1, 1));
        world.run_without_loss(15);
        assert!(world.answers(&name("eu-1")), "the TTL and the drain time are not over");
        world.run_without_loss(3);
        assert_eq!(world.sites(), after);
        assert!(world.app().plan.last_move.as_ref().unwrap().contains("eu-1 is drained (order"));
        world.control(Control::Uncordon(place("eu-1"))).unwrap();
        world.run(600);
        assert_eq!(world.sites(), after);
    }
}

#[test]
fn a_region_is_drained_and_uncordoned_as_a_whole() {
    let mut world = World::serving(|_| {});
    world.move_to_eu("us-1");
    let eu = Place::Region("eu".parse().unwrap());
    world
        .control(Control::Hold(HoldKind::Drain {
            place: eu.clone(),
            sacrificed: [].into(),
            accepts_data_loss: false,
        }))
        .unwrap();
    world.run_without_loss(30);
    assert_eq!(world.sites(), "ap-1 Active Healthy");
    assert!(world.control(Control::Uncordon(place("us-1"))).unwrap_err().contains("--region eu"));
    cordon(&mut world, "us-1");
    world.control(Control::Uncordon(eu)).unwrap();
    assert!(world.fleet.holds.is_empty());
}

#[test]
fn the_last_healthy_site_is_drained_only_by_force_and_the_name_keeps_its_answer() {
    let mut world = World::serving(|_| {});
    world.kill("us-1");
    cordon(&mut world, "ap-1");
    world.run(5);
    assert!(world.drain("eu-1").unwrap_err().contains("the last healthy site of demo/web"));
    drain_by_force(&mut world, "eu-1");
    world.run(30);
    assert!(!world.running.contains_key(&name("eu-1")), "{}", world.sites());
    assert_eq!(world.dns(), ["eu-1"]);
    world.control(Control::Uncordon(place("ap-1"))).unwrap();
    world.run(2);
    assert_eq!(world.dns(), ["ap-1"]);
}

#[test]
fn a_new_site_that_the_last_answer_leads_to_is_drained_before_it_goes() {
    let mut world = World::serving(|spec| spec.placement.standby = 0);
    ["us-1", "ap-1"].iter().for_each(|cluster| cordon(&mut world, cluster));
    drain_by_force(&mut world, "eu-1");
    world.run(30);
    world.faults("eu-1").faltering = true;
    ["eu-1", "us-1"].iter().for_each(|name| world.control(Control::Uncordon(place(name))).unwrap());
    world.run(30);
    assert_eq!((world.sites().as_str(), world.dns()), ("eu-1 Active Starting", vec!["eu-1"]));
    world.order(None, Some("us-1")).unwrap();
    world.run(15);
    assert_eq!((world.dns(), world.running.len()), (vec!["us-1"], 2));
    world.run(3);
    assert_eq!(world.sites(), "us-1 Active Healthy");
}

#[test]
fn force_also_ends_the_drain_of_a_failed_site_with_nowhere_to_go() {
    let mut world = World::serving(|spec| spec.placement.standby = 0);
    ["us-1", "ap-1"].iter().for_each(|cluster| cordon(&mut world, cluster));
    world.faults("eu-1").no_endpoints = true;
    world.run(5);
    world.drain("eu-1").unwrap();
    world.run(30);
    assert_eq!(world.sites(), "eu-1 Active Down");
    drain_by_force(&mut world, "eu-1");
    world.run(30);
    assert_eq!((world.sites().as_str(), world.fleet.holds.len()), ("", 3));
}

#[test]
fn a_drain_whose_targets_all_fail_removes_nothing() {
    let mut world = World::serving(|_| {});
    world.drain("eu-1").unwrap();
    world.faults("us-1").faltering = true;
    world.step();
    ["us-1", "ap-1"].iter().for_each(|cluster| world.faults(cluster).no_endpoints = true);
    world.run_without_loss(900);
    assert_eq!(world.dns(), ["eu-1"]);
}

#[test]
fn a_site_that_is_being_drained_still_saves_the_app() {
    let mut world = World::serving(|_| {});
    world.faults("ap-1").no_endpoints = true;
    world.drain("us-1").unwrap();
    world.run(10);
    world.kill("eu-1");
    world.step();
    assert_eq!(world.dns(), ["us-1"]);
    world.heal("ap-1");
    world.run_without_loss(30);
    assert_eq!((world.dns(), world.answers(&name("us-1"))), (vec!["ap-1"], false));
}

#[test]
fn a_drain_leaves_fewer_active_sites_if_it_must() {
    for active in [ActiveCount::Exactly(3), ActiveCount::All] {
        let mut world = World::serving(|spec| spec.placement.active = active);
        world.drain("us-1").unwrap();
        world.run_without_loss(20);
        assert_eq!(world.sites(), "eu-1 Active Healthy, ap-1 Active Healthy");
    }
}

#[test]
fn a_whole_site_is_not_removed_because_the_agent_of_one_that_lacks_a_backend_goes_silent() {
    let mut world = World::serving(|spec| spec.placement.standby = 0);
    world.order(None, Some("us-1")).unwrap();
    world.run(10);
    world.faults("us-1").missing_backends = vec!["Service demo/api"];
    world.run(45);
    assert_eq!(world.sites(), "eu-1 Retiring Healthy, us-1 Active Degraded");
    world.faults("us-1").agent_silent = true;
    world.run(10);
    assert_eq!(world.sites(), "eu-1 Retiring Healthy, us-1 Active Unobserved");
}

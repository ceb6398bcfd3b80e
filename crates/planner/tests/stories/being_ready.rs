use std::time::Duration;

use outrigger_model::status::*;
use outrigger_model::traffic::*;
use outrigger_model::*;
use outrigger_planner::{Outcome, check_drain_targets, what_if, work_by_cluster};

use crate::{
    world::*,
    writing::{with_hooks, writer},
};

fn forecast(world: &World, region: &str) -> (Outcome, String) {
    let app = what_if(world.inputs(), &region.parse().unwrap(), &world.pins).apps.remove(0);
    (app.outcome, app.detail)
}

fn cold(spec: &mut AppSpec) {
    spec.placement.standby = 0;
    spec.placement.allowed_regions = ["eu", "us"].map(|region| region.parse().unwrap()).into();
}

fn small(spec: &mut AppSpec) {
    spec.placement.standby_percent = 25;
}

fn pin(world: &mut World, address: [u8; 4]) {
    let pin = Pin { stamp: 1, addresses: [address.into()].into(), actor: "a".into(), reason: String::new() };
    world.pins.0.insert("web.global.test".parse().unwrap(), pin);
}

#[test]
fn each_obstacle_is_named_by_failover_ready_and_by_whatif_alike() {
    type Row = (fn(&mut AppSpec), fn(&mut World), &'static str, &'static str, bool);
    // The app, the obstacle, the reason, the words, and whether a planned move is refused for it.
    let rows: [Row; 15] = [
        (|_| {}, |w| w.faults("us-1").serves_no_tls = true, "Unknown", "shown no certificate", false),
        (
            |_| {},
            |w| w.faults("us-1").wrong_certificate = true,
            "Blocked",
            "certificate for web.global.test in us-1",
            true,
        ),
        (
            small,
            |w| w.faults("us-1").preflight_problem = Some("exceeded quota"),
            "Blocked",
            "exceeded quota",
            true,
        ),
        (
            cold,
            |w| w.faults("us-1").preflight_problem = Some("violates PodSecurity"),
            "Blocked",
            "PodSecurity",
            true,
        ),
        (cold, |w| w.faults("us-1").room = Some(1), "Blocked", "lacks room", true),
        (cold, |w| w.faults("us-1").preflight_unknown = Some("pulling shop:2"), "Unknown", "shop:2", false),
        (cold, |w| w.faults("us-1").hides_capacity = true, "Unknown", "whether us-1 has room", false),
        (small, |w| w.faults("us-1").hides_capacity = true, "Unknown", "whether us-1 has room", false),
        (
            |_| {},
            |w| w.faults("us-1").missing_backends = vec!["Service demo/api"],
            "Blocked",
            "demo/api",
            true,
        ),
        (
            small,
            |w| w.put(1, |s| (s.placement.standby_percent, s.apply_policy.is_suspended) = (25, true)),
            "Suspended",
            "grow",
            true,
        ),
        (|_| {}, |w| pin(w, [192, 0, 2, 1]), "Pinned", "dns unpin web.global.test", false),
        (
            |_| {},
            |w| w.put(1, |s| s.failover.mode = FailoverMode::Manual),
            "ManualMode",
            "app failover",
            false,
        ),
        (
            |_| {},
            |w| w.connected_hubs.retain(|hub| hub.as_str() != "ap"),
            "Blocked",
            "bring hub ap back",
            false,
        ),
        (|_| {}, |w| w.control(Control::Hold(HoldKind::Freeze(None))).unwrap(), "Blocked", "freeze", false),
        (|_| {}, |w| w.fleet.dns.zones.clear(), "Blocked", "no DNSZone", false),
    ];
    for (edit, obstruct, reason, words, is_refused) in rows {
        let mut world = World::serving(edit);
        assert!(world.condition(FAILOVER_READY).status, "{words}: {:?}", world.condition(FAILOVER_READY));
        assert!(matches!(forecast(&world, "eu").0, Outcome::FailsOver | Outcome::ColdStarts), "{words}");

        obstruct(&mut world);
        world.run(10);
        let ready = world.condition(FAILOVER_READY);
        assert!(
            !ready.status && ready.reason == reason && ready.message.contains(words),
            "{words}: {ready:?}"
        );
        let outcome = if reason == "Unknown" { Outcome::Unknown } else { Outcome::Stranded };
        assert_eq!(forecast(&world, "eu"), (outcome, ready.message));
        let refusal = world.order(None, Some("us-1")).err().unwrap_or_default();
        assert_eq!(refusal.contains(words) && refusal.contains("--force"), is_refused, "{words}: {refusal}");
        assert_eq!(refusal.is_empty(), !is_refused, "{words}: {refusal}");
    }
}

#[test]
fn a_choice_to_act_by_hand_has_its_own_reason_and_hides_no_fault() {
    let mut world =
        World::serving(|spec| spec.single_writer = Some(SingleWriter { lease: None, has_replicas: false }));
    assert_eq!(world.condition(FAILOVER_READY).reason, "ManualFencing");
    assert!(is_manual_by_choice("ManualFencing"));
    world.faults("us-1").preflight_problem = Some("exceeded quota");
    world.run(2);
    assert!(!is_manual_by_choice(world.condition(FAILOVER_READY).reason));
}

#[test]
fn whatif_knows_of_an_app_that_is_down_and_of_a_pin_to_a_standby() {
    let mut world = World::serving(|_| {});
    pin(&mut world, [192, 0, 2, 2]);
    assert_eq!(forecast(&world, "us").0, Outcome::Stranded);

    let mut world = World::empty();
    world.put(CRASHING, |_| {});
    world.run(10);
    assert_eq!(forecast(&world, "eu").0, Outcome::AlreadyDown);
}

#[test]
fn a_failover_prefers_the_standby_with_no_fault_and_takes_the_other_if_it_must() {
    for (standby, expected) in [(2, "ap-1"), (1, "us-1")] {
        let mut world = World::serving(|spec| spec.placement.standby = standby);
        world.faults("us-1").wrong_certificate = true;
        world.run(2);
        assert_eq!(world.condition(FAILOVER_READY).status, standby == 2);
        world.kill("eu-1");
        world.run(5);
        assert_eq!(world.dns(), [expected]);
    }
}

#[test]
fn a_fault_that_shows_only_once_the_target_runs_ends_the_move_unless_it_is_forced() {
    for (to, is_forced, expected) in
        [(Some("ap-1"), false, "eu-1"), (Some("ap-1"), true, "ap-1"), (None, false, "eu-1")]
    {
        let mut world = World::serving(|spec| spec.placement.standby = 0);
        world.faults("us-1").wrong_certificate = true;
        world.faults("ap-1").wrong_certificate = true;
        world.give(Order { from: Some(name("eu-1")), to: to.map(name), is_forced, ..Order::default() });
        world.run_without_loss(20);
        assert_eq!((world.dns(), &world.app().order), (vec![expected], &None), "{}", world.sites());
        assert_eq!(world.count(EventKind::TrafficMoved), usize::from(is_forced));
    }
}

#[test]
fn a_drain_is_refused_for_a_faulty_standby_and_a_move_from_a_dead_site_is_not() {
    let mut world = World::serving(|spec| spec.failover.mode = FailoverMode::Manual);
    assert_eq!(check_drain_targets(world.inputs(), &place("eu-1")), Ok(()));
    world.faults("us-1").wrong_certificate = true;
    world.run(2);
    assert!(check_drain_targets(world.inputs(), &place("eu-1")).unwrap_err().contains("certificate"));
    assert!(world.order(Some("eu-1"), None).unwrap_err().contains("certificate"));

    world.kill("eu-1");
    world.run(5);
    world.order(Some("eu-1"), Some("us-1")).unwrap();
    world.run(2);
    assert_eq!(world.dns(), ["us-1"]);
}

#[test]
fn a_standby_that_took_over_while_suspended_says_what_it_lacks() {
    let mut world = World::serving(small);
    world.put(1, |spec| (spec.placement.standby_percent, spec.apply_policy.is_suspended) = (25, true));
    world.kill("eu-1");
    world.run(10);
    assert_eq!(world.dns(), ["us-1"]);
    assert!(world.app().plan.sites[&name("us-1")].message().contains("cannot grow to its active size"));
}

#[test]
fn of_two_replacements_the_one_with_a_worse_certificate_waits_for_the_other() {
    for standby in [0, 2] {
        let mut world = World::serving(|spec| {
            spec.placement.standby = standby;
            spec.failover.mode = FailoverMode::Manual;
        });
        world.faults("ap-1").wrong_certificate = true;
        world.faults("us-1").no_endpoints = standby == 0;
        world.kill("eu-1");
        world.run(5);
        world.put(1, |spec| {
            spec.placement.active = ActiveCount::Exactly(2);
            spec.placement.standby = standby;
            spec.failover.mode = FailoverMode::Automatic;
        });
        world.run(10);
        assert!(world.answers(&name("ap-1")) && !world.dns().contains(&"ap-1"), "{}", world.sites());
        world.faults("us-1").no_endpoints = false;
        world.run(10);
        assert_eq!(world.dns(), ["us-1"], "{standby} standbys");
    }
}

#[test]
fn one_of_two_active_sites_is_not_replaced_by_one_that_would_serve_worse() {
    let faults: [fn(&mut Faults); 2] =
        [|it| it.wrong_certificate = true, |it| it.missing_backends = vec!["Service demo/api"]];
    for (standby, fault) in [(1, faults[0]), (0, faults[0]), (1, faults[1])] {
        for (mended, expected) in [("ap-1", ["us-1", "ap-1"]), ("eu-1", ["eu-1", "us-1"])] {
            let mut world = World::serving(|spec| {
                spec.placement.active = ActiveCount::Exactly(2);
                spec.placement.standby = standby;
            });
            fault(world.faults("ap-1"));
            world.run(2);
            assert!(world.condition(FAILOVER_READY).status);
            world.kill("eu-1");
            world.run(10);
            assert_eq!(world.dns(), ["us-1"]);
            assert!(world.app().plan.waiting.as_ref().unwrap().contains("ap-1 gets no traffic"));

            world.heal(mended);
            world.run(40);
            assert_eq!(world.dns(), expected, "{}", world.sites());
        }
    }
}

#[test]
fn a_database_replica_that_lacks_a_backend_is_no_target() {
    let mut world = World::serving(|spec| writer(spec, Some(30), true));
    assert!(world.condition(FAILOVER_READY).status, "{:?}", world.condition(FAILOVER_READY));
    world.faults("us-1").missing_backends = vec!["Service demo/api"];
    world.run(2);
    let ready = world.condition(FAILOVER_READY);
    assert!(!ready.status && ready.message.contains("demo/api"), "{ready:?}");
}

#[test]
fn an_app_that_is_down_is_not_ready_even_if_it_has_a_target() {
    let mut world = World::serving(|spec| writer(spec, Some(30), true));
    // A writer whose agent is heard gets `tolerate` to come back.
    world.faults("eu-1").no_endpoints = true;
    world.run(10);
    assert_eq!(forecast(&world, "eu").0, Outcome::AlreadyDown);
    assert_eq!(world.condition(FAILOVER_READY).message, "it is down already");
}

#[test]
fn a_standby_that_would_restore_a_backup_does_not_make_up_for_a_faulty_replica() {
    let mut world = World::serving(|spec| {
        spec.placement.standby = 2;
        writer(spec, Some(5), true);
        with_hooks(spec, &[Hook::Lag, Hook::Backup, Hook::Restore]);
        spec.backups.every = Some(Duration::from_secs(3600));
    });
    world.faults("ap-1").lag = 3600;
    world.run(120);
    assert!(world.condition(FAILOVER_READY).status, "{:?}", world.condition(FAILOVER_READY));
    world.faults("us-1").wrong_certificate = true;
    world.run(2);
    let ready = world.condition(FAILOVER_READY);
    assert!(!ready.status && ready.message.contains("certificate"), "{ready:?}");
    world.kill("eu-1");
    world.run(20);
    assert_eq!(world.dns(), ["us-1"], "the replica loses less, so it is taken all the same");
}

#[test]
fn a_writer_that_cannot_start_again_is_left_and_not_tried_for_ever() {
    let declare = |spec: &mut AppSpec, lease| {
        writer(spec, lease, true);
        (spec.failover.start_timeout, spec.failover.tolerate) =
            (Duration::from_secs(20), Duration::from_secs(30));
    };
    let mut world = World::serving(|spec| declare(spec, None));
    // A change of fencing restarts the writer.
    world.put(1, |spec| declare(spec, Some(5)));
    world.step();
    world.faults("eu-1").no_endpoints = true;
    world.run(45);
    assert_eq!((world.dns(), world.writers()), (vec!["us-1"], vec!["us-1"]), "{}", world.sites());
}

#[test]
fn a_planned_move_waits_for_all_of_a_new_site_and_a_failover_does_not() {
    for is_lost in [false, true] {
        let mut world = World::serving(cold);
        world.faults("us-1").is_rolling_out = true;
        world.order(None, Some("us-1")).unwrap();
        world.run_without_loss(20);
        assert_eq!(world.dns(), ["eu-1"]);
        if is_lost {
            world.kill("eu-1")
        } else {
            world.heal("us-1")
        }
        world.run(3);
        assert_eq!(world.dns(), ["us-1"]);
    }
}

#[test]
fn an_app_whose_active_site_is_unknown_is_not_ready_to_lose_its_standby() {
    let mut world = World::serving(|spec| spec.routes.clear());
    assert!(world.condition(FAILOVER_READY).status);
    world.faults("eu-1").agent_silent = true;
    world.run(10);
    let ready = world.condition(FAILOVER_READY);
    assert_eq!((ready.status, ready.reason), (false, "Unknown"));
    assert_eq!(forecast(&world, "us"), (Outcome::Unknown, ready.message));
}

#[test]
fn a_stopped_writer_needs_the_front_door_of_its_ingress() {
    let mut world = World::empty();
    world.faults("us-1").has_no_front_door = true;
    world.put(1, |spec| {
        writer(spec, Some(30), false);
        spec.placement.allowed_regions = ["eu", "us"].map(|region| region.parse().unwrap()).into();
        spec.routes[0].backend = Backend::Ingress { name: "web".into(), port: 80 };
    });
    world.run(60);
    assert!(world.condition(FAILOVER_READY).message.contains("us-1 has no front door"));
    world.faults("us-1").has_no_front_door = false;
    world.run(2);
    assert!(world.condition(FAILOVER_READY).status, "{:?}", world.condition(FAILOVER_READY));
}

#[test]
fn a_standby_is_checked_for_its_share_of_divided_replicas() {
    let world = World::serving(|spec| {
        spec.placement.active = ActiveCount::Exactly(2);
        spec.placement.division = Division::ByCapacity;
    });
    let preflights = work_by_cluster(&world.fleet).into_values().flat_map(|work| work.preflights);
    assert_eq!(
        Vec::from_iter(preflights.map(|preflight| preflight.copy.shape.replicas.values().sum::<u32>())),
        [2]
    );
}

#[test]
fn tainted_nodes_are_room_only_for_an_app_that_tolerates_them() {
    for (tolerated, is_ready) in [("gpu", true), ("", true), ("spot", false)] {
        let mut world = World::empty();
        world.contents.tolerated_taints = [tolerated.to_owned()].into();
        (world.faults("us-1").room, world.faults("us-1").tainted_room) = (Some(0), 4);
        world.put(1, cold);
        world.run(60);
        assert_eq!(world.condition(FAILOVER_READY).status, is_ready, "{tolerated}");
        world.kill("eu-1");
        world.run(30);
        assert_eq!(world.dns() == ["us-1"], is_ready, "{tolerated}");
    }
}

#[test]
fn a_cold_start_is_not_counted_on_for_a_revision_that_has_never_rolled_out() {
    let mut world = World::empty();
    world.faults("eu-1").is_rolling_out = true;
    world.put(1, cold);
    world.run(20);
    assert_eq!(world.dns(), ["eu-1"]);
    assert!(world.condition(FAILOVER_READY).message.contains("has not rolled out anywhere"));
    world.heal("eu-1");
    world.run(2);
    assert!(world.condition(FAILOVER_READY).status);
}

#[test]
fn a_database_replica_that_has_not_rolled_out_is_not_counted_on() {
    let mut world = World::serving(|spec| writer(spec, Some(30), true));
    world.faults("us-1").is_rolling_out = true;
    world.run(2);
    assert!(world.condition(FAILOVER_READY).message.contains("us-1 has not rolled out yet"));
}

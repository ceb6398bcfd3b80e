//! What conditions, events and lists say must be true of the app.

use outrigger_model::status::*;
use outrigger_model::traffic::*;
use outrigger_model::*;
use outrigger_planner::able_standbys;

use crate::{world::*, writing::writer};

fn verdicts(world: &World) -> Vec<String> {
    let notes = world.fleet.trail.events.iter().map(|event| &event.note);
    let kinds = [EventKind::SiteHealthy, EventKind::SiteImpaired, EventKind::SiteDown];
    notes.filter(|note| kinds.contains(&note.kind)).map(|note| note.message.clone()).collect()
}

fn waiting(world: &World) -> &str {
    world.app().plan.waiting.as_deref().unwrap_or_default()
}

fn pins(name: &str) -> Pins {
    let pin = Pin {
        stamp: 1,
        addresses: [[192, 0, 2, 77].into()].into(),
        actor: String::new(),
        reason: String::new(),
    };
    Pins([(name.parse().unwrap(), pin)].into())
}

#[test]
fn a_suspension_shows_in_the_conditions_with_or_without_an_edit() {
    let mut world = World::serving(|_| {});
    for (revision, is_ready) in [(1, true), (2, false)] {
        world.put(revision, |spec| spec.apply_policy.is_suspended = true);
        world.run(30);
        let ready = world.condition(READY);
        assert_eq!((ready.status, ready.reason), (is_ready, SUSPENDED));
        assert!(ready.message.starts_with("suspended"), "{ready:?}");
        assert!(world.condition(SUSPENDED).status);
    }
    assert_eq!(world.condition(RECONCILING).reason, SUSPENDED);

    CLUSTERS.into_iter().for_each(|cluster| world.faults(cluster).no_endpoints = true);
    world.run(10);
    assert_eq!(world.condition(READY).reason, "NotServing", "a suspension hides no outage");
}

#[test]
fn a_site_that_its_agent_checks_afresh_gives_no_event() {
    let mut world = World::serving(|_| {});
    let before = verdicts(&world);
    world.faults("eu-1").is_checking = true;
    world.run(1);
    let site = world.app().plan.sites.get(&name("eu-1")).unwrap();
    assert_eq!(site.health, Health::Unobserved);
    assert!(!site.reason.contains("no word"), "{}", site.reason);
    world.faults("eu-1").is_checking = false;
    world.run(1);
    assert_eq!(verdicts(&world), before);
}

#[test]
fn a_check_hides_neither_a_silence_nor_a_recovery() {
    let mut world = World::serving(|_| {});
    world.faults("eu-1").is_checking = true;
    world.run(1);
    world.faults("eu-1").agent_silent = true;
    world.run(5);
    assert_eq!(verdicts(&world).pop().unwrap(), "eu-1 is Unobserved: no word from its agent; probes pass");
    world.faults("eu-1").agent_silent = false;
    world.run(1);
    world.faults("eu-1").is_checking = false;
    world.run(1);
    assert_eq!(verdicts(&world).pop().unwrap(), "eu-1 is Healthy");
}

#[test]
fn only_a_site_that_could_take_over_is_called_a_standby() {
    type Fault = fn(&mut World);
    let cases: [(&str, Fault, &[&str]); 6] = [
        ("all is well", |_| {}, &["us-1"]),
        ("its cluster is dead", |world| world.kill("us-1"), &["ap-1"]),
        ("the active cluster is dead", |world| world.kill("eu-1"), &["ap-1"]),
        ("its agent is silent", |world| world.faults("us-1").agent_silent = true, &[]),
        ("it cannot apply the app", |world| world.faults("us-1").rejects_apply = true, &[]),
        ("it is unavailable", |world| world.faults("us-1").unavailable = true, &[]),
    ];
    for (case, fault, expected) in cases {
        let mut world = World::serving(|_| {});
        fault(&mut world);
        world.run(10);
        let able = able_standbys(&world.fleet, &id(), world.app(), world.wall());
        assert_eq!(Vec::from_iter(able.iter().map(|cluster| cluster.as_str())), expected, "{case}");
    }
}

#[test]
fn a_new_writer_is_starting_and_has_not_failed() {
    let mut world = World::empty();
    world.put(1, |spec| writer(spec, None, false));
    for _ in 0..20 {
        world.step();
        assert!(
            !waiting(&world).contains("failed") && !waiting(&world).contains("no word"),
            "{}",
            waiting(&world)
        );
    }
    assert_eq!(world.dns(), ["eu-1"]);
}

#[test]
fn a_planned_move_advises_a_fence_only_once_the_agent_cannot_stop_the_writer() {
    let revoked = || {
        let mut world = World::serving(|spec| writer(spec, None, false));
        world.order(None, Some("us-1")).unwrap();
        for _ in 0..40 {
            if world.app().plan.unfenced().is_none() {
                world.step();
            }
        }
        assert_eq!(waiting(&world), "the writer in eu-1 is being stopped by its agent");
        world
    };
    let mut world = revoked();
    for _ in 0..40 {
        world.step();
        assert!(!waiting(&world).contains("app fence"), "{}", waiting(&world));
    }
    assert_eq!(world.dns(), ["us-1"]);

    let mut world = revoked();
    world.faults("eu-1").agent_silent = true;
    world.run(5);
    assert!(waiting(&world).contains("outrigger app fence demo/web eu-1"), "{}", waiting(&world));
}

#[test]
fn a_move_of_a_pinned_name_does_not_say_that_traffic_moved() {
    let mut world = World::serving(|_| {});
    world.order(None, Some("us-1")).unwrap();
    world.run(5);
    let notes = Vec::from_iter(world.fleet.trail.events.iter().map(|event| event.note.clone()));
    let plan = world.app().plan.clone();
    let planned = Decision { app: id(), based_on: 0, plan, ends_order: false, next_order: None, notes };

    let mut decision = planned.clone();
    world.fleet.show_pins_in(&mut decision, &pins("other.global.test"));
    assert_eq!(decision, planned);

    world.fleet.show_pins_in(&mut decision, &pins("web.global.test"));
    assert!(decision.notes.iter().all(|note| !note.message.contains("traffic")), "{:#?}", decision.notes);
    let last_move = decision.plan.last_move.unwrap();
    assert!(last_move.starts_with("the active site changed from eu-1 to us-1"), "{last_move}");
    assert!(last_move.ends_with("but web.global.test is pinned to 192.0.2.77"), "{last_move}");
}

#[test]
fn a_pin_below_a_wildcard_belongs_to_that_app() {
    let world = World::serving(|spec| spec.routes[0].hostname = "*.shop.global.test".parse().unwrap());
    for (name, expected) in
        [("a.shop.global.test", true), ("*.shop.global.test", true), ("ashop.global.test", false)]
    {
        assert_eq!(!world.fleet.pinned_names(&world.app().spec, &pins(name)).is_empty(), expected, "{name}");
    }
}

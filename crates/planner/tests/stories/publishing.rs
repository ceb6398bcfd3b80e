use outrigger_model::status::*;
use outrigger_model::*;

use crate::world::*;

fn put_zone(world: &mut World, edit: impl FnOnce(&mut Zone)) {
    let mut zone = Zone::new("global.test".parse().unwrap());
    edit(&mut zone);
    world.declare(Declaration::PutZone { name: "global".parse().unwrap(), zone });
}

fn with_publisher() -> World {
    let mut world = World::serving(|_| {});
    let target = PublisherTarget::Endpoints { namespace: "dns".into(), confirm_at: Vec::new() };
    put_zone(&mut world, |zone| zone.publishers.push(Publisher { name: "cloud".into(), target }));
    world
}

#[test]
fn a_silent_publisher_delays_no_failover() {
    let mut world = with_publisher();
    world.kill("eu-1");
    world.run(3);
    assert_eq!(world.dns(), ["us-1"]);
}

#[test]
fn an_old_site_stays_until_the_publisher_confirms_or_is_excused() {
    for is_excused in [false, true] {
        let mut world = with_publisher();
        world.drain("eu-1").unwrap();
        world.run(300);
        assert_eq!((world.dns(), world.answers(&name("eu-1"))), (vec!["us-1"], true));
        if is_excused {
            world.control(Control::Hold(HoldKind::ExcuseDns("global/cloud".into()))).unwrap();
        } else {
            world.confirmations.by_outputs.entry("global/cloud".into()).or_default().index =
                world.fleet.epoch.index;
        }
        world.run(10);
        assert!(world.answers(&name("eu-1")), "the TTL and the drain time count from then");
        world.run(10);
        assert!(!world.answers(&name("eu-1")), "{}", world.sites());
    }
}

#[test]
fn a_policy_that_a_publisher_cannot_express_is_reported() {
    let mut world = with_publisher();
    assert!(world.condition(PUBLISHED).status);
    world.put(1, |spec| spec.routes[0].traffic = TrafficPolicy::Nearest(Vec::new()));
    let condition = world.condition(PUBLISHED);
    assert_eq!((condition.status, condition.reason), (false, "PolicyNotExpressed"));
    assert!(condition.message.starts_with("web.global.test"));
}

#[test]
fn answers_follow_a_load_balancers_addresses() {
    let mut world = World::serving(|_| {});
    for (extra, expected) in [(Some([192, 0, 2, 50].into()), "192.0.2.1, 192.0.2.50"), (None, "192.0.2.1")] {
        world.faults("eu-1").extra_address = extra;
        world.run_without_loss(2);
        assert_eq!(listed(world.app().plan.records.values().flatten()), expected);
    }
    assert_eq!(world.count(EventKind::TrafficMoved), 0);
}

#[test]
fn a_name_that_a_publisher_could_not_write_keeps_its_own_old_site_and_no_other() {
    for (refused, stays) in [("web.global.test", true), ("mail.global.test", false)] {
        let mut world = with_publisher();
        let confirmed = world.confirmations.by_outputs.entry("global/cloud".into()).or_default();
        confirmed.index = u64::MAX;
        confirmed.pending = std::sync::Arc::new([refused.into()].into());
        world.drain("eu-1").unwrap();
        world.run(60);
        assert_eq!(world.answers(&name("eu-1")), stays, "{refused}");
    }
}

#[test]
fn no_app_keeps_a_name_servers_name() {
    let mut world = World::serving(|_| {});
    let server = NameServer { hostname: "web.global.test".parse().unwrap(), addresses: Vec::new() };
    put_zone(&mut world, |zone| zone.name_servers.push(server));
    assert_eq!(world.condition(STALLED).reason, "NameNotAllowed");
    assert_eq!(world.fleet.granted_routes(&id(), world.app()).count(), 0);
}

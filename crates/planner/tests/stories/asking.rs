use outrigger_model::session::*;
use outrigger_model::*;
use outrigger_planner::{Outcome, explain, what_if};

use crate::world::*;

fn explained(world: &World) -> String {
    let explanation = explain(world.inputs(), &id(), world.app());
    let clusters = explanation.clusters.iter();
    let clusters =
        clusters.map(|standing| format!("{}: {} [{}]", standing.cluster, standing.reason, standing.evidence));
    let lines = [explanation.placement].into_iter().chain(explanation.last_move).chain(explanation.holding);
    lines.chain(clusters).collect::<Vec<_>>().join("\n")
}

#[test]
fn explain_says_why_it_is_there_why_it_stays_and_why_others_were_passed_over() {
    let mut world = World::serving(|_| {});
    world.faults("eu-1").agent_silent = true;
    world.run(5);
    let expected = "\
traffic goes to eu-1: it is first in spec.placement.prefer
eu-1 is silent, but probes show it serving
eu-1: it takes traffic; eu-1's agent is silent [no word from its agent; probes pass from 2 regions]
us-1: it stands by [its agent says that it is available; probes pass from 1 region]
ap-1: eligible, and passed over: spec.placement.prefer puts the others first []";
    assert_eq!(explained(&world), expected);

    world.kill("eu-1");
    world.run(5);
    let expected = "\
traffic goes to us-1: it was moved there, and has not failed back
traffic moved from eu-1 to us-1: eu-1 is Down (probes fail from ap (timed out), us (timed out))
us-1 is healthy
it returns to eu-1 only on `outrigger app failback demo/web`";
    assert!(explained(&world).starts_with(expected), "{}", explained(&world));
}

#[test]
fn explain_names_the_limit_on_failed_starts() {
    let mut world = World::empty();
    for cluster in ["eu-1", "us-1", "ap-1"] {
        world.faults(cluster).no_endpoints = true;
    }
    world.put(1, |_| {});
    world.run(4 * timers::START_TIMEOUT.as_secs());

    let (fourth, agent) = (name("sa-1"), world.fleet.agents[&name("eu-1")].clone());
    world.fleet.members.insert(fourth.clone(), Member::in_region("sa".parse().unwrap()).into());
    world.fleet.agents.insert(fourth.clone(), agent);
    let (report, now) = (Report { api_reachable: true, ..Report::default() }, world.inputs().now);
    world.observations.record(&fourth, report, Default::default(), now);
    assert!(explained(&world).contains("sa-1: it did not start in 3 clusters"), "{}", explained(&world));
}

#[test]
fn explain_names_the_limit_on_spread() {
    let mut world = World::empty();
    world.move_to_eu("us-1");
    world.put(1, |spec| spec.placement.spread.max_per_region = Some(1));
    world.run(5);
    assert!(
        explained(&world).contains("us-1: us-1 would exceed spec.placement.spread"),
        "{}",
        explained(&world)
    );
}

#[test]
fn whatif_foretells_what_the_loss_then_does() {
    type Edit = fn(&mut AppSpec);
    let cases: [(&str, Edit, &str, Outcome); 6] = [
        ("a standby", |_| {}, "eu", Outcome::FailsOver),
        ("only the standby is lost", |_| {}, "us", Outcome::KeepsServing),
        ("no standby", |spec| spec.placement.standby = 0, "eu", Outcome::ColdStarts),
        ("two active", |spec| spec.placement.active = ActiveCount::Exactly(2), "eu", Outcome::FailsOver),
        ("no route", |spec| spec.routes.clear(), "eu", Outcome::FailsOver),
        ("manual", |spec| spec.failover.mode = FailoverMode::Manual, "eu", Outcome::Stranded),
    ];
    for (case, edit, region, outcome) in cases {
        let mut world = World::serving(edit);
        let lost = format!("{region}-1");
        let before = world.app().plan.sites.clone();
        let forecast = what_if(world.inputs(), &region.parse().unwrap(), &world.pins).apps.remove(0);
        assert_eq!(forecast.outcome, outcome, "{case}: {}", forecast.detail);

        world.kill(&lost);
        world.run(70);
        let plan = &world.app().plan;
        let serving =
            plan.published().map(|(cluster, _)| cluster.clone()).filter(|cluster| *cluster != name(&lost));
        assert_eq!(forecast.serving_after, Vec::from_iter(serving), "{case}");
        let started = plan.sites.keys().filter(|cluster| !before.contains_key(*cluster)).cloned();
        assert_eq!(forecast.new_sites, Vec::from_iter(started), "{case}");
    }
}

#[test]
fn whatif_moves_nothing_when_the_quorum_would_be_lost() {
    let mut world = World::serving(|_| {});
    world.connected_hubs.retain(|hub| hub.as_str() != "ap");
    world.step();
    let forecast = what_if(world.inputs(), &"eu".parse().unwrap(), &world.pins);
    assert_eq!((forecast.keeps_quorum, forecast.apps[0].outcome), (false, Outcome::Stranded));
}

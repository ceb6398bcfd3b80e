//! The model survives a trip through its gRPC messages, and what arrives is bounded.

use std::{net::IpAddr, time::Duration};

use outrigger_model::*;
use outrigger_wire::agent;

fn name<T: std::str::FromStr<Err = InvalidName>>(text: &str) -> T {
    text.parse().unwrap()
}

fn front_door() -> FrontDoor {
    FrontDoor {
        addresses: ["192.0.2.1", "2001:db8::1"].map(|ip| ip.parse::<IpAddr>().unwrap()).into(),
        port: 443,
    }
}

fn work() -> Work {
    let kinds =
        [HealthCheck::Tcp, HealthCheck::Http { path: "/a".into() }, HealthCheck::Https { path: "/b".into() }];
    let routes = kinds.clone().map(|check| Route {
        hostname: name("web.global.test"),
        backend: Backend::Service { name: "web".into(), port: 80 },
        check,
        ttl: Duration::from_secs(7),
    });
    let checks =
        kinds.map(|kind| Check { hostname: name("web.global.test"), front_door: front_door(), kind });
    let run = Intent::Run {
        revision: RevisionId::from_digest(&[7; 32]),
        routes: routes.into(),
        new_routes: [name("new.global.test")].into(),
        trusted: true,
        timing: ProbeTiming { failures: 5, ..ProbeTiming::default() },
    };
    Work {
        epoch: Epoch { incarnation: 3, index: 9 },
        hubs: vec![HubContact { name: name("paris"), region: name("eu"), address: "hub.test:7400".into() }],
        addresses: vec!["door.test".into()],
        assignments: vec![
            Assignment { app: name("demo/web"), intent: run },
            Assignment { app: name("demo/old"), intent: Intent::Remove },
        ],
        probes: vec![ProbeTarget {
            app: name("demo/web"),
            cluster: name("us-1"),
            checks: checks.into(),
            digest: 9,
            eager: true,
            timing: ProbeTiming { timeout: Duration::from_millis(250), ..ProbeTiming::default() },
        }],
    }
}

fn report() -> Report {
    use Availability::*;
    let sites = [("a/a", Available), ("a/b", NoEndpoints), ("a/c", Unavailable), ("a/d", Removed)];
    let site = |availability| SiteReport {
        availability,
        detail: "detail".into(),
        converged: Some(RevisionId::from_digest(&[7; 32])),
        apply_error: Some("error".into()),
        front_doors: [(name("web.global.test"), front_door())].into(),
    };
    Report {
        version: ReportVersion { boot: 5, sequence: 6 },
        api_reachable: true,
        reached_regions: [name("eu")].into(),
        sites: sites.map(|(app, availability)| (name(app), site(availability))).into(),
        probes: [
            ((name("a/a"), name("us-1"), 9), ProbeResult::Pass),
            ((name("a/a"), name("eu-1"), 9), ProbeResult::Faltering),
            ((name("a/a"), name("ap-1"), 8), ProbeResult::Fail { cause: String::new() }),
        ]
        .into(),
    }
}

#[test]
fn work_and_reports_round_trip() {
    assert_eq!(Work::try_from(agent::Work::from(&work())), Ok(work()));
    assert_eq!(Report::try_from(agent::Report::from(&report())), Ok(report()));
}

#[test]
fn a_kind_from_a_later_release_costs_only_its_own_app() {
    let mut message = agent::Work::from(&work());
    let Some(agent::assignment::Intent::Run(run)) = &mut message.assignments[0].intent else { panic!() };
    run.routes[1].backend = None;
    message.assignments.push(agent::Assignment { app: "demo/new".into(), intent: None });
    message.probes[0].checks[2].kind = Some(agent::HealthCheck { kind: None });
    let expected = Work { assignments: work().assignments[1..].into(), probes: Vec::new(), ..work() };
    assert_eq!(Work::try_from(message), Ok(expected));
}

#[test]
fn a_report_is_cut_to_size_and_checked() {
    let mut message = agent::Report::from(&report());
    message.sites[0].detail = "€".repeat(1000);
    message.sites[0].front_doors[0].addresses = (0..200).map(|host| format!("192.0.2.{host}")).collect();
    let (_, site) = Report::try_from(message.clone()).unwrap().sites.pop_first().unwrap();
    assert_eq!(site.detail, "€".repeat(170));
    assert_eq!(site.front_doors[&name("web.global.test")].addresses.len(), 64);

    message.sites[0].front_doors[0].port = 70_000;
    assert!(Report::try_from(message).is_err());
}

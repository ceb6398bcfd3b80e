//! The model survives a trip through its gRPC messages, and what arrives is bounded.

use std::{net::IpAddr, time::Duration};

use outrigger_model::session::*;
use outrigger_model::*;
use outrigger_wire::agent;

fn name<T: std::str::FromStr<Err = InvalidName>>(text: &str) -> T {
    text.parse().unwrap()
}

fn front_door() -> FrontDoor {
    FrontDoor {
        addresses: ["192.0.2.1", "2001:db8::1"].map(|ip| ip.parse::<IpAddr>().unwrap()).into(),
        port: 443,
        check_port: Some(8443),
        serving: Some(outrigger_model::Serving::Proxy(Box::new(outrigger_model::Routing {
            listeners: vec![outrigger_model::Listener {
                protocol: outrigger_model::ListenerProtocol::Tls,
                port: 8443,
            }],
            host: Some(name("www.pay.test")),
            path: "/api".into(),
            takes_any_host: true,
        }))),
    }
}

fn shape() -> Shape {
    Shape { as_standby: true, replicas: [("Deployment web".into(), 3)].into(), writer_role: None }
}

fn work() -> Work {
    let kinds = [
        HealthCheck::Tcp,
        HealthCheck::Http { path: "/a".into() },
        HealthCheck::Https { path: "/b".into() },
        HealthCheck::Grpc { service: "c".into(), tls: true },
    ];
    let backends = [
        Backend::Service { name: "web".into(), port: 80 },
        Backend::Ingress { name: "web".into(), port: 81 },
        Backend::Gateway { namespace: "edge".into(), name: "shared".into(), port: 82 },
    ];
    let check_options = CheckOptions {
        host: Some(name("inner.test")),
        port: Some(8443),
        headers: vec![("a".into(), "b".into())],
        statuses: vec![(200, 204)],
        ca: Some("pem".into()),
    };
    let routes = kinds.into_iter().zip(backends.into_iter().cycle()).map(|(check, backend)| {
        let (hostname, ttl) = (name("web.global.test"), Duration::from_secs(7));
        Route {
            hostname,
            backend,
            check,
            check_options: check_options.clone(),
            ttl,
            traffic: TrafficPolicy::All,
        }
    });
    let routes = Vec::from_iter(routes);
    let checks = routes.iter().map(|route| route.check_of(front_door())).collect();
    let apply_policy = ApplyPolicy {
        service_account: Some("deployer".into()),
        adopts: true,
        is_suspended: true,
        is_restricted: true,
        prune_delay: Duration::from_secs(300),
    };
    let copy = SiteCopy {
        revision: RevisionId::from_digest(&[7; 32]),
        shape: shape(),
        trusted: true,
        apply_policy,
        lease_key: None,
        cron: Some(CronOrder { term: 3, role: CronRole::Owner, late: [("CronJob a".into(), 130)].into() }),
        is_strict: true,
    };
    let run = Intent::Run {
        copy: copy.clone(),
        routes: routes.clone(),
        new_routes: [name("new.global.test")].into(),
        timing: ProbeTiming { failures: 5, ..ProbeTiming::default() },
        hooks: Some(vec![HookCall {
            hook: Hook::TestRestore,
            epoch: HookEpoch(4),
            spec: HookSpec { job: "{}".into(), timeout: Duration::from_secs(9) },
            environment: [("A".into(), "b".into())].into(),
        }]),
    };
    Work {
        epoch: Epoch { incarnation: 3, index: 9 },
        probe_ranges: vec!["192.0.2.0/24".parse().unwrap()],
        revoked: outrigger_model::access::Revoked::from_entries(vec!["admin admin".into()]),
        last_known_apps: Some(Default::default()),
        trust_generation: 4,
        hubs: vec![HubContact { name: name("paris"), region: name("eu"), address: "hub.test:7400".into() }],
        addresses: vec!["door.test".into()],
        assignments: vec![
            Assignment {
                app: name("demo/web"),
                intent: run,
                failover: Some(FailoverTrace { id: 7, began: WallTime(9) }),
            }
            .into(),
            Assignment { app: name("demo/old"), intent: Intent::Remove, failover: None }.into(),
            Assignment { app: name("demo/left"), intent: Intent::Release, failover: None }.into(),
        ],
        labels: [("tier".into(), "prod".into())].into(),
        preflights: vec![
            Preflight {
                app: name("demo/web"),
                copy: SiteCopy { shape: Shape::default(), cron: None, ..copy },
                is_running: true,
                hooks: [(Hook::Promote, HookSpec { job: "{}".into(), timeout: Duration::from_secs(9) })]
                    .into(),
                routes,
                ignores_capacity: true,
            }
            .into(),
        ],
        probes: vec![
            ProbeTarget {
                app: name("demo/web"),
                cluster: name("us-1"),
                checks,
                digest: 9,
                eager: true,
                timing: ProbeTiming { timeout: Duration::from_millis(250), ..ProbeTiming::default() },
            }
            .into(),
        ],
    }
}

fn report() -> Report {
    use Availability::*;
    let sites = [("a/a", Available), ("a/b", NoEndpoints), ("a/c", Unavailable), ("a/d", Removed)];
    let cron_job = CronJobReport {
        schedule: 9,
        is_suspended_by_user: true,
        last_run: Some(WallTime(1)),
        last_due: Some(WallTime(3)),
        earlier_due: Some(WallTime(2)),
        has_active_job: true,
        forbids_concurrency: true,
    };
    let certificate = Certificate {
        names_host: true,
        is_trusted: true,
        root_issuer: "CN=Root".into(),
        not_before: WallTime(1),
        not_after: WallTime(2),
    };
    let certificates = Certificates::from([("web.global.test".to_owned(), certificate)]);
    let site = |availability| SiteReport {
        availability,
        detail: "detail".into(),
        converged: Some(RevisionId::from_digest(&[7; 32])),
        apply_error: Some("error".into()),
        front_doors: [(name("web.global.test"), front_door())].into(),
        shape: shape(),
        pending: Some("pending".into()),
        load: shape().replicas,
        drift: Some(Drift { id: 4, description: "changed".into() }),
        fenced: Some(FencingToken(3)),
        hooks: [
            ((Hook::Verify, HookEpoch(1)), Ok(())),
            ((Hook::PreDelete, HookEpoch(2)), Err("exit code 1".into())),
        ]
        .into(),
        lag: Some(Duration::from_millis(2500)),
        operator_pvcs: Some(["pg-1".into()].into()),
        cron: Some(CronReport { term: 3, is_suspended: true, jobs: [("CronJob a".into(), cron_job)].into() }),
        missing_backends: ["Service a/api".into()].into(),
        certificates: certificates.clone(),
        failure: Some(RevisionFailure {
            revision: RevisionId::from_digest(&[8; 32]),
            cause: "Job a/seed has failed".into(),
        }),
        ran_on_volume: Some(RevisionId::from_digest(&[9; 32])),
        awaits_prune: true,
    };
    let free = Resources { millicores: 1, bytes: 2, pods: 3 };
    let result = PreflightResult {
        revision: RevisionId::from_digest(&[7; 32]),
        problem: Some("no".into()),
        unknown: Some("perhaps".into()),
        certificates: certificates.clone(),
    };
    Report {
        capacity: Some(Capacity {
            free,
            roomiest: vec![free],
            used: [(name("a/a"), free)].into(),
            tainted: [("gpu".into(), free)].into(),
        }),
        only_namespaces: vec!["a".into()],
        last_known_state_problem: Some("exceeded quota".into()),
        trust_generation: 4,
        feature_level: FeatureLevel::NEWEST,
        preflights: [(name("a/a"), result)].into(),
        version: ReportVersion { boot: 5, sequence: 6 },
        api_reachable: true,
        reached_regions: [name("eu")].into(),
        sites: sites.map(|(app, availability)| (name(app), site(availability).into())).into(),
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
fn a_single_writer_travels_as_a_kind_that_an_older_agent_leaves_alone() {
    for writer_role in [
        WriterRole::Write { token: FencingToken(7), is_guarded: true },
        WriterRole::Replicate,
        WriterRole::Stop { after: FencingToken(7) },
    ] {
        let mut work = work();
        let Intent::Run { copy, .. } = &mut std::sync::Arc::make_mut(&mut work.assignments[0]).intent else {
            panic!()
        };
        (copy.shape.writer_role, copy.lease_key) = (Some(writer_role), Some("key".into()));
        let message = agent::Work::from(&work);
        assert!(matches!(
            message.assignments[0].intent,
            Some(agent::assignment::Intent::RunWithWriterRole(_))
        ));
        assert_eq!(Work::try_from(message), Ok(work));
    }
}

#[test]
fn a_kind_from_a_later_release_costs_only_its_own_app() {
    let mut message = agent::Work::from(&work());
    let Some(agent::assignment::Intent::Run(run)) = &mut message.assignments[0].intent else { panic!() };
    run.routes[1].backend = None;
    message.assignments.push(agent::Assignment {
        app: "demo/new".into(),
        intent: None,
        ..Default::default()
    });
    message.probes[0].checks[2].kind = Some(agent::HealthCheck::default());
    let expected = Work { assignments: work().assignments[1..].into(), probes: Vec::new(), ..work() };
    assert_eq!(Work::try_from(message), Ok(expected));
}

#[test]
fn a_report_is_cut_to_size_and_checked() {
    let mut message = agent::Report::from(&report());
    message.sites[0].detail = "€".repeat(1000);
    message.sites[0].front_doors[0].addresses = (0..200).map(|host| format!("192.0.2.{host}")).collect();
    let (_, site) = Report::try_from(message.clone()).unwrap().sites.pop_first().unwrap();
    assert_eq!(site.detail, "€".repeat(341));
    assert_eq!(site.front_doors[&name("web.global.test")].addresses.len(), 64);

    message.sites[0].front_doors[0].port = 70_000;
    assert!(Report::try_from(message).is_err());
}

#[test]
fn a_delta_carries_only_what_changed_and_gives_the_same_whole() {
    let mut old = work();
    old.assignments.sort_by_key(|assignment| assignment.key());
    let mut new = Work { trust_generation: 5, probes: Vec::new(), ..old.clone() };
    new.assignments.remove(0);
    new.assignments
        .insert(0, Assignment { app: name("demo/new"), intent: Intent::Remove, failover: None }.into());
    let message = agent::WorkDelta::from(&new.since(&old));
    assert_eq!(message.changed.as_ref().map(|it| (it.assignments.len(), it.preflights.len())), Some((1, 0)));
    assert_eq!(old.with_delta(message.try_into().unwrap()), new);

    let (old, mut new) = (report(), report());
    new.sites.pop_first();
    new.probes.pop_last();
    new.probes.values_mut().for_each(|result| *result = ProbeResult::Pass);
    let message = agent::ReportDelta::from(&new.since(&old).unwrap());
    assert_eq!(message.changed.as_ref().map(|it| (it.sites.len(), it.capacity.is_some())), Some((0, false)));
    assert_eq!(old.clone().with_delta(message.try_into().unwrap()), new);
    assert_eq!(Report { capacity: None, ..new }.since(&old), None);
}

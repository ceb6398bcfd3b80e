//! A whole agent with an embedded member, against scripted hubs.

mod hub;

use std::{
    net::{Ipv4Addr, TcpListener},
    time::Duration,
};

use hub::{DEADLINE, Hub, authority};
use outrigger_agent::{Cluster, Options};
use outrigger_model::session::*;
use outrigger_model::*;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    sync::oneshot,
    time::timeout,
};
use tokio_util::sync::CancellationToken;
use tonic::Status;

/// On a runtime of its own, so that all of it is gone when it ends, as with a process.
struct Agent {
    stop: CancellationToken,
    ended: oneshot::Receiver<anyhow::Result<()>>,
}

impl Agent {
    fn start(dir: &TempDir, token: Option<&str>) -> Self {
        let cluster = Cluster::Embedded { data_dir: dir.path().into(), address: Ipv4Addr::LOCALHOST.into() };
        let options = Options {
            token: token.map(String::from),
            cluster,
            allow_loopback_probes: true,
            metrics_listen: None,
        };
        let (stop, (end, ended)) = (CancellationToken::new(), oneshot::channel());
        let run = outrigger_agent::run(options, stop.clone());
        std::thread::spawn(move || {
            let outcome = tokio::runtime::Runtime::new().unwrap().block_on(run);
            let _ = end.send(outcome);
        });
        Self { stop, ended }
    }

    async fn stop(self) {
        self.stop.cancel();
        self.ended.await.unwrap().unwrap();
    }

    async fn failure(self) -> String {
        format!("{:#}", timeout(DEADLINE, self.ended).await.unwrap().unwrap().unwrap_err())
    }
}

fn app() -> AppId {
    "demo/web".parse().unwrap()
}

fn revision(number: u8) -> RevisionId {
    RevisionId::from_digest(&[number; 32])
}

fn epoch(index: u64) -> Epoch {
    Epoch { incarnation: 1, index }
}

fn web(port: u16, replicas: Value) -> Value {
    let (metadata, labels) = (json!({"name": "web"}), json!({"app": "web"}));
    json!([
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata,
         "spec": {"replicas": replicas, "template": {"metadata": {"labels": labels}}}},
        {"apiVersion": "v1", "kind": "Service", "metadata": metadata,
         "spec": {"selector": labels, "ports": [{"port": 80, "nodePort": port}]}},
    ])
}

fn run(number: u8) -> Option<Intent> {
    let route = Route {
        hostname: "web.global.test".parse().unwrap(),
        backend: Backend::Service { name: "web".into(), port: 80 },
        check: HealthCheck::Http { path: "/".into() },
        check_options: Default::default(),
        traffic: Default::default(),
        ttl: Duration::from_secs(5),
    };
    Some(Intent::Run {
        hooks: None,
        copy: SiteCopy {
            lease_key: None,
            cron: None,
            is_strict: true,
            revision: revision(number),
            shape: Default::default(),
            trusted: false,
            apply_policy: Default::default(),
        },
        routes: vec![route],
        new_routes: [].into(),
        timing: Default::default(),
    })
}

fn assign(hub: &Hub, index: u64, intent: Option<Intent>) {
    let assignments =
        intent.map(|intent| Assignment { app: app(), intent, failover: None }.into()).into_iter().collect();
    hub.work.send_replace(Some(Work { epoch: epoch(index), assignments, ..Work::default() }));
}

fn is(availability: Availability, converged: Option<u8>) -> impl Fn(&Report) -> bool {
    move |report| {
        let site = report.sites.get(&app());
        site.is_some_and(|site| {
            site.availability == availability && site.converged == converged.map(revision)
        })
    }
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

async fn page(port: u16) -> String {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.unwrap();
    stream.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).await.unwrap();
    response
}

#[tokio::test]
async fn an_app_is_served_updated_left_alone_and_removed() {
    let (hub, dir, port) = (Hub::start("eu", authority()).await, TempDir::new().unwrap(), free_port());
    for (number, replicas) in [(1, json!(1)), (2, json!("many")), (3, json!(0)), (4, json!(2))] {
        hub.hold(&revision(number), &web(port, replicas));
    }
    let agent = Agent::start(&dir, Some(&hub.token));
    assign(&hub, 1, run(1));
    hub.is_told("available", is(Availability::Available, Some(1))).await;
    assert!(page(port).await.ends_with("\r\n\r\neu-1 (simulated)\n"));

    assign(&hub, 2, run(2));
    hub.is_told("a refusal that leaves it available", |report| {
        is(Availability::Available, None)(report) && report.sites[&app()].apply_error.is_some()
    })
    .await;
    assign(&hub, 3, run(3));
    hub.is_told("no endpoints", is(Availability::NoEndpoints, Some(3))).await;
    assign(&hub, 4, run(4));
    hub.is_told("available again", is(Availability::Available, Some(4))).await;

    assign(&hub, 5, None);
    hub.is_told("no site", |report| report.sites.is_empty()).await;
    assert!(page(port).await.contains("eu-1"));
    assign(&hub, 6, Some(Intent::Remove));
    hub.is_told("removed", is(Availability::Removed, None)).await;
    agent.stop().await;
    assert!(!std::fs::read_to_string(dir.path().join("cluster.json")).unwrap().contains("Deployment"));
}

#[tokio::test]
async fn a_revision_comes_by_a_connection_of_its_own() {
    let (hub, dir, port) = (Hub::start("eu", authority()).await, TempDir::new().unwrap(), free_port());
    hub.hold(&revision(1), &web(port, json!(1)));
    assign(&hub, 1, run(1));
    let agent = Agent::start(&dir, Some(&hub.token));
    hub.is_told("available", is(Availability::Available, Some(1))).await;
    assert_eq!(hub.heard.borrow().connections, 3, "to join, for the session and for revisions");
    agent.stop().await;
}

#[tokio::test]
async fn hubs_that_know_nothing_of_a_workload_leave_it_and_later_adopt_it() {
    let (hub, dir, port) = (Hub::start("eu", authority()).await, TempDir::new().unwrap(), free_port());
    hub.hold(&revision(1), &web(port, json!(1)));
    assign(&hub, 7, run(1));
    let agent = Agent::start(&dir, Some(&hub.token));
    hub.is_told("available", is(Availability::Available, Some(1))).await;
    let uids = || {
        let cluster = std::fs::read_to_string(dir.path().join("cluster.json")).unwrap();
        let found =
            cluster.split("\"uid\"").skip(1).map(|rest| rest.split([',', '}']).next().unwrap().to_owned());
        found.collect::<Vec<_>>()
    };
    let before = uids();
    assert!(before.len() >= 2, "{before:?}");

    let anew = |index| Work { epoch: Epoch { incarnation: 2, index }, ..Work::default() };
    hub.work.send_replace(Some(anew(1)));
    hub.is_told("no site", |report| report.sites.is_empty()).await;
    assert!(page(port).await.contains("eu-1"));
    let assignments = vec![Assignment { app: app(), intent: run(1).unwrap(), failover: None }.into()];
    hub.work.send_replace(Some(Work { assignments, ..anew(2) }));
    hub.is_told("available again", is(Availability::Available, Some(1))).await;
    assert_eq!(uids(), before);
    agent.stop().await;
}

#[tokio::test]
async fn a_restarted_agent_refuses_old_work_and_never_doubts_a_serving_site() {
    let (hub, dir, port) = (Hub::start("eu", authority()).await, TempDir::new().unwrap(), free_port());
    hub.hold(&revision(1), &web(port, json!(1)));
    assign(&hub, 7, run(1));
    let agent = Agent::start(&dir, Some(&hub.token));
    hub.is_told("available", is(Availability::Available, Some(1))).await;
    agent.stop().await;

    assign(&hub, 6, Some(Intent::Remove));
    hub.heard.send_replace(Default::default());
    let agent = Agent::start(&dir, None);
    hub.hears("heartbeats", |heard| heard.hellos.contains(&epoch(7)) && heard.heartbeats >= 2).await;
    // No hub has this revision, so the agent is fetching throughout.
    assign(&hub, 8, run(2));
    hub.is_told("available", is(Availability::Available, Some(1))).await;
    for site in hub.heard.borrow().reports.iter().flat_map(|report| report.sites.values()) {
        assert_eq!(site.availability, Availability::Available);
    }
    agent.stop().await;
}

#[tokio::test]
async fn hubs_are_learned_remembered_and_asked_for_what_another_lacks() {
    let (fleet, dir, port) = (authority(), TempDir::new().unwrap(), free_port());
    let (eu, us) = (Hub::start("eu", fleet.clone()).await, Hub::start("us", fleet).await);
    us.hold(&revision(1), &web(port, json!(1)));
    assign(&eu, 1, run(1));
    let front_door = FrontDoor::new([Ipv4Addr::LOCALHOST.into()], port);
    let check = Check {
        hostname: "web.global.test".parse().unwrap(),
        front_door,
        kind: HealthCheck::Tcp,
        options: Default::default(),
    };
    let target = ProbeTarget {
        app: app(),
        cluster: "us-1".parse().unwrap(),
        checks: vec![check],
        digest: 1,
        eager: true,
        timing: Default::default(),
    };
    eu.work.send_modify(|work| {
        let work = work.as_mut().unwrap();
        (work.hubs, work.probes) = (vec![eu.contact.clone(), us.contact.clone()], vec![target.into()]);
    });
    let agent = Agent::start(&dir, Some(&eu.token));
    us.is_told("available", is(Availability::Available, Some(1))).await;
    us.is_told("both regions", |report| report.reached_regions.len() == 2).await;
    us.is_told("a pass", |report| report.probes.values().eq([&ProbeResult::Pass])).await;
    eu.work.send_modify(|work| work.as_mut().unwrap().probes.clear());
    us.is_told("no probe", |report| report.probes.is_empty()).await;
    agent.stop().await;

    eu.script.lock().unwrap().silent = true;
    let (eu_hellos, us_hellos) = (eu.heard.borrow().hellos.len(), us.heard.borrow().hellos.len());
    let agent = Agent::start(&dir, None);
    us.hears("the restarted agent", |heard| heard.hellos.len() > us_hellos).await;
    eu.hears("a second stream, after silence", |heard| heard.hellos.len() >= eu_hellos + 2).await;
    agent.stop().await;
}

#[tokio::test]
async fn one_hub_is_asked_for_the_work_until_it_stays_behind_another() {
    let (fleet, dir) = (authority(), TempDir::new().unwrap());
    let (eu, us) = (Hub::start("eu", fleet.clone()).await, Hub::start("us", fleet).await);
    let hubs = vec![eu.contact.clone(), us.contact.clone()];
    let reach = |hub: &Hub, index| {
        hub.work.send_replace(Some(Work { epoch: epoch(index), hubs: hubs.clone(), ..Work::default() }))
    };
    reach(&eu, 1);
    reach(&us, 1);
    let agent = Agent::start(&dir, Some(&eu.token));
    us.hears("that it may stand by", |heard| heard.stands_by).await;
    assert!(!eu.heard.borrow().stands_by);

    reach(&us, 2);
    us.hears("that it is to send the work", |heard| !heard.stands_by).await;
    eu.hears("that it may stand by", |heard| heard.stands_by).await;
    agent.stop().await;
}

#[tokio::test]
async fn joining_keeps_one_key_until_it_succeeds_and_follows_a_token_to_another_fleet() {
    let (hub, dir) = (Hub::start("eu", authority()).await, TempDir::new().unwrap());
    assert!(Agent::start(&dir, None).failure().await.contains("outrigger cluster token"));
    assert!(Agent::start(&dir, Some("nonsense")).failure().await.contains("unreadable"));
    hub.script.lock().unwrap().refuse_join = Some(Status::unauthenticated("the token has expired"));
    assert!(Agent::start(&dir, Some(&hub.token)).failure().await.contains("the token has expired"));

    hub.script.lock().unwrap().refuse_join = Some(Status::unavailable("no quorum"));
    let agent = Agent::start(&dir, Some(&hub.token));
    hub.hears("retries", |heard| heard.keys.len() >= 3).await;
    hub.script.lock().unwrap().refuse_join = None;
    assign(&hub, 9, Some(Intent::Remove));
    hub.is_told("removed", is(Availability::Removed, None)).await;
    assert!(hub.heard.borrow().keys.windows(2).all(|pair| pair[0] == pair[1]));
    assert!(Agent::start(&dir, None).failure().await.contains("another agent is using"));
    agent.stop().await;

    hub.script.lock().unwrap().refuse_join = Some(Status::unauthenticated("the token is spent"));
    let agent = Agent::start(&dir, Some(&hub.token));
    hub.hears("the stored credentials", |heard| heard.hellos.contains(&epoch(9))).await;
    agent.stop().await;

    let other = Hub::start("eu", authority()).await;
    let agent = Agent::start(&dir, Some(&other.token));
    other.hears("a fresh epoch", |heard| heard.hellos.first() == Some(&Epoch::default())).await;
    agent.stop().await;
}

#[tokio::test]
async fn a_restored_hub_of_the_first_release_gets_the_last_known_state_in_one_message() {
    let hub = Hub::start("eu", authority()).await;
    hub.script.lock().unwrap().is_restored = true;
    let dir = tempfile::tempdir().unwrap();
    let stored = include_str!("../../fixtures/format-1/testimony.json");
    std::fs::write(dir.path().join("outrigger-testimony.json"), stored).unwrap();
    let agent = Agent::start(&dir, Some(&hub.token));

    let expected = Some(Epoch { incarnation: 1798314579, index: 9020 });
    let mut heard = hub.heard.subscribe();
    timeout(DEADLINE, heard.wait_for(|heard| heard.last_known_epoch == expected)).await.unwrap().unwrap();
    agent.stop().await;
}

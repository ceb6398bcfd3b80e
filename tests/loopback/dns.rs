//! Traffic policies, replicas, pins and floods.

use std::{
    collections::BTreeSet,
    net::{IpAddr, SocketAddr, TcpStream, UdpSocket},
    thread,
    time::{Duration, Instant},
};

use anyhow::ensure;
use outrigger_demo::{ask, asking_again, resolve};
use serde_json::json;

use crate::harness::{AP, App, EU, Fleet, REGIONS, US, await_answer, eventually, ports};

fn replica_address() -> SocketAddr {
    ([127, 0, 0, 14], ports::for_hub()).into()
}

#[tokio::test]
async fn a_replica_follows_a_failover_and_restarts_with_every_hub_gone() {
    let (mut fleet, edge) = (Fleet::whole().await, replica_address());
    fleet.start_replica("edge", edge).await;
    let app = fleet.deploy("web", 1).await;
    await_answer(edge, &app.hostname, &[EU.ip]).await;
    fleet.kill(&["agent-eu"]);
    await_answer(edge, &app.hostname, &[US.ip]).await;
    fleet.await_served(&REGIONS, &app, US).await;

    let check = format!("dns check --no-delegation --server {edge} --server {}", fleet.dns(AP));
    assert_eq!(fleet.cli(&format!("{check} -o json")).await.json()["ok"], true);
    assert!(fleet.cli("dns export").await.ok().contains("127.0.0.12"));
    assert_eq!(fleet.cli("dns list -o json").await.json()["followers"][0]["name"], "edge");

    fleet.kill(&["hub-eu", "hub-us", "hub-ap", "edge"]);
    fleet.start_replica("edge", edge).await;
    await_answer(edge, &app.hostname, &[US.ip]).await;

    let pins = fleet.pin_address(edge);
    fleet.cli(&format!("dns pin web.global.test 192.0.2.7 --replica {pins}")).await.ok();
    fleet.kill(&["edge"]);
    fleet.start_replica("edge", edge).await;
    let pinned = [IpAddr::from([192, 0, 2, 7])];
    await_answer(edge, &app.hostname, &pinned).await;

    // A replica cannot redirect the hubs' answers, so they differ until someone acts.
    REGIONS.into_iter().for_each(|hub| fleet.start_hub(hub, ""));
    fleet.await_served(&REGIONS, &app, US).await;
    let report = fleet.cli(&check).await.stdout;
    assert!(report.contains("web.global.test is [192.0.2.7] and should be [127.0.0.12]"), "{report}");
    fleet.cli("dns unpin web.global.test").await.ok();
    await_answer(edge, &app.hostname, &[US.ip]).await;
}

#[tokio::test]
async fn a_pin_needs_no_quorum_and_reaches_the_hubs_that_were_away() {
    let mut fleet = Fleet::whole().await;
    let (app, pinned) = (fleet.deploy("web", 1).await, [IpAddr::from([192, 0, 2, 7])]);
    fleet.await_served(&REGIONS, &app, EU).await;
    fleet.cli("dns pin web.elsewhere.test 192.0.2.7").await.fails_with(&["no DNSZone covers"]);
    fleet.cli("dns pin ns.global.test 192.0.2.7").await.fails_with(&["is a name server"]);

    fleet.kill(&["hub-eu", "hub-us"]);
    let outcome = fleet.cli("dns pin web.global.test 192.0.2.7 --reason INC-42").await.succeeds();
    assert_eq!(outcome.stdout.matches("NOT CHANGED").count(), 2, "{}", outcome.stdout);
    await_answer(fleet.dns(AP), &app.hostname, &pinned).await;

    fleet.start_hub(EU, "");
    await_answer(fleet.dns(EU), &app.hostname, &pinned).await;
    assert_eq!(fleet.cli("status -o json").await.json()["pinnedNames"].as_array().unwrap().len(), 1);

    // A hub that returns with the pin must not bring it back.
    fleet.start_hub(US, "");
    await_answer(fleet.dns(US), &app.hostname, &pinned).await;
    fleet.kill(&["hub-ap"]);
    fleet.cli("dns unpin web.global.test").await.ok();
    fleet.start_hub(AP, "");
    fleet.await_served(&[AP, EU, US], &app, EU).await;
}

#[tokio::test]
async fn each_route_follows_its_policy_and_a_failure_overrides_it() {
    let mut fleet = Fleet::whole().await;
    fleet.declare_zone(json!({"areas": [{"cidrs": ["127.0.0.0/8"], "regions": ["us", "ap"]}]}));
    let mut app = App::new("web", 0);
    app.resource["spec"]["placement"]["active"] = json!(3);
    let weights = json!([{"clusters": ["eu-1"], "weight": 80}, {"clusters": ["us-1"], "weight": 20}, {"clusters": ["ap-1"], "weight": 0}]);
    let routes = [
        ("global.test", json!({"policy": "All"})),
        ("*.near.global.test", json!({"policy": "Nearest"})),
        ("split.global.test", json!({"policy": "Weighted", "weights": weights})),
    ];
    app.resource["spec"]["routes"] = json!(routes.map(|(hostname, traffic)| {
        json!({"hostname": hostname, "service": {"name": "web", "port": 80}, "traffic": traffic})
    }));
    fleet.declare("web", std::slice::from_ref(&app.resource));
    let server = fleet.dns(AP);
    let split = async || {
        let mut seen = BTreeSet::new();
        for _ in 0..200 {
            seen.insert(asking_again(async || resolve(server, "split.global.test").await).await.unwrap());
        }
        Vec::from_iter(seen)
    };

    await_answer(server, "global.test", &REGIONS.map(|region| region.ip)).await;
    await_answer(server, "x.near.global.test", &[US.ip]).await;
    assert_eq!(split().await, [[EU.ip], [US.ip]]);

    fleet.kill(&["agent-us"]);
    await_answer(server, "x.near.global.test", &[AP.ip]).await;
    assert_eq!(split().await, [[EU.ip]]);
}

#[tokio::test]
async fn a_name_needs_its_grant_and_is_served_once_it_has_one() {
    let mut fleet = Fleet::init(&[EU]).await;
    let grant = |name| json!({"grants": [{"namespaces": ["test"], "names": [name]}]});
    fleet.declare_zone(grant("*.test.global.test"));
    fleet.start_hub(EU, "");
    fleet.cli("hub bootstrap").await.ok();
    fleet.join(&[EU]).await;
    let app = App::new("web", 0);
    fleet.declare("web", std::slice::from_ref(&app.resource));
    eventually("the refusal", async || {
        let status = fleet.cli("status").await.ok();
        ensure!(status.contains("does not grant web.global.test"), "{status}");
        Ok(())
    })
    .await;
    assert_eq!(
        asking_again(async || ask(fleet.dns(EU), &app.hostname).await).await.unwrap().code.to_str(),
        "Non-Existent Domain"
    );

    fleet.declare_zone(grant("web.global.test"));
    fleet.await_served(&[EU], &app, EU).await;
}

#[tokio::test]
async fn a_flood_and_idle_connections_cost_the_leader_nothing() {
    let fleet = Fleet::whole().await;
    let app = fleet.deploy("web", 1).await;
    fleet.cli("hub lead eu").await.ok();
    let server = fleet.dns(EU);

    let _idle = Vec::from_iter((0..600).map(|_| TcpStream::connect(server).unwrap()));
    let end = Instant::now() + Duration::from_secs(4);
    let flood = thread::spawn(move || {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        let query = b"\0\0\0\0\0\x01\0\0\0\0\0\0\x03web\x06global\x04test\0\0\x01\0\x01";
        while Instant::now() < end {
            for length in 10..=query.len() {
                socket.send_to(&query[..length], server).unwrap();
            }
        }
    });
    fleet.cli("app failover test/web --to us-1").await.ok();
    flood.join().unwrap();

    fleet.await_served(&REGIONS, &app, US).await;
    assert!(fleet.status(US).await.unwrap().hubs.iter().any(|hub| hub.leader && hub.name == "eu"));
    assert_eq!(fleet.events(EU, "SiteDown").await.unwrap(), [""; 0]);
    // It asks over TCP too.
    fleet.cli(&format!("dns check --no-delegation --server {server}")).await.ok();
}

//! The zone as the rest of DNS meets it.

use std::{
    fs,
    net::{IpAddr, SocketAddr, UdpSocket},
    time::Duration,
};

use outrigger_demo::{ask, asking_again, tool::Tool};
use serde_json::json;

use crate::{
    harness::{App, EU, Fleet, US, await_answer},
    programs::{Brand, Server},
};

#[tokio::test]
async fn unbound_follows_the_delegation_and_sees_a_failover_within_the_ttl() {
    // A delegation cannot name a port.
    let servers = [1, 2].map(|host| (format!("ns{host}"), SocketAddr::from(([127, 0, 53, host], 53))));
    UdpSocket::bind(servers[0].1).expect("this test needs port 53 on 127.0.53.1, so run it as root");
    let mut fleet = Fleet::whole().await;
    let name_servers = servers
        .each_ref()
        .map(|(name, at)| json!({"hostname": format!("{name}.global.test"), "addresses": [at.ip()]}));
    fleet.declare_zone(json!({"nameServers": name_servers}));
    let (app, mut delegation) = (fleet.deploy("web", 1).await, String::new());
    for (name, address) in &servers {
        fleet.start_replica(name, *address).await;
        await_answer(*address, &app.hostname, &[EU.ip]).await;
        delegation += &format!("global.test NS {name}.global.test\n{name}.global.test A {}\n", address.ip());
    }
    let root = Server::authority(Brand::Knot, ".", &delegation).await;
    let unbound = Server::resolver(&root).await;
    assert_eq!(unbound.dig("web.global.test").await, EU.ip.to_string());
    assert_eq!(unbound.dig("web.global.test AAAA nope.global.test").await.trim(), "");
    let check = format!("dns check --parent {}", root.address);
    fleet.cli(&check).await.ok();

    fleet.kill(&["hub-eu", "agent-eu"]);
    for (_, address) in &servers {
        await_answer(*address, &app.hostname, &[US.ip]).await;
    }
    let ttl = asking_again(async || ask(servers[0].1, &app.hostname).await).await.unwrap().ttl;
    // Unbound counts in whole seconds.
    tokio::time::sleep(ttl + Duration::from_secs(1)).await;
    assert_eq!(unbound.dig("web.global.test").await, US.ip.to_string());

    root.edit(".", "delete global.test. NS ns2.global.test.").await;
    fleet.kill(&["ns1"]);
    let outcome = fleet.cli(&check).await;
    assert_eq!(outcome.stdout.matches("FAILED").count(), 2, "{}", outcome.stdout);
}

#[tokio::test]
async fn named_checkzone_accepts_the_export() {
    let mut fleet = Fleet::with_hubs(&[EU]).await;
    fleet.join(&[EU]).await;
    let mut app = App::new("web", 0);
    let route = |hostname| json!({"hostname": hostname, "service": {"name": "web", "port": 80}});
    app.resource["spec"]["routes"] = json!(["global.test", "*.apps.global.test"].map(route));
    fleet.declare("web", &[app.resource]);
    let own = json!({"hostname": "ns.global.test", "addresses": ["192.0.2.53", "2001:db8::53"]});
    fleet.declare_zone(json!({"nameServers": [own, {"hostname": "ns.elsewhere.test"}]}));
    await_answer(fleet.dns(EU), "ns.global.test", &[IpAddr::from([192, 0, 2, 53])]).await;
    await_answer(fleet.dns(EU), "x.apps.global.test", &[EU.ip]).await;

    fs::write(fleet.path("zone"), fleet.cli("dns export").await.ok()).unwrap();
    // `-i local` keeps it from resolving the other name server.
    let check = Tool::new("named-checkzone").words("-i local -o - global.test").arg(fleet.path("zone"));
    let read = Vec::from_iter(check.run().await.unwrap().split_whitespace()).join(" ");
    for record in
        ["*.apps.global.test. 5 IN A 127.0.0.11", " global.test. 5 IN A 127.0.0.11", "AAAA 2001:db8::53"]
    {
        assert!(read.contains(record), "{record} is not in {read}");
    }
}

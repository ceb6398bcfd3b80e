//! RFC 2136.

use std::{net::IpAddr, sync::Arc, time::Duration};

use anyhow::ensure;
use base64::{Engine, engine::general_purpose::STANDARD};
use nix::sys::signal::Signal;
use outrigger_model::traffic::{Record, TrafficTable};
use outrigger_model::{Epoch, Zone};
use outrigger_traffic::{Key, Output, Pending, PendingNames, Rejected, Rfc2136};
use serde_json::json;

use crate::{
    harness::{App, EU, Fleet, Region, US, await_answer, eventually, holds},
    programs::{Brand, KEY_NAME, SECRET, Server},
};

const BRANDS: [Brand; 2] = [Brand::Bind, Brand::Knot];

fn updater(server: &Server, fleet: &str, secret: &str) -> Rfc2136 {
    let key = Key { name: KEY_NAME, algorithm: "hmac-sha256", secret: STANDARD.decode(secret).unwrap() };
    let (zone, domain) = ("test".parse().unwrap(), "global.test".parse().unwrap());
    Rfc2136::new(&server.address.to_string(), &zone, &domain, fleet, key).unwrap()
}

/// Each record is the name's first labels and its addresses.
fn table(index: u64, records: &[&str]) -> Arc<TrafficTable> {
    let record = |line: &&str| {
        let (name, addresses) = line.split_once(' ').unwrap();
        let addresses = addresses.split(' ').map(|address| address.parse::<IpAddr>().unwrap()).collect();
        Arc::new(Record::plain(
            format!("{name}.global.test").parse().unwrap(),
            Duration::from_secs(5),
            addresses,
        ))
    };
    let zones = vec![Zone::new("global.test".parse().unwrap())];
    Arc::new(TrafficTable {
        epoch: Epoch { incarnation: 1, index },
        zones,
        records: records.iter().map(record).collect(),
    })
}

async fn refusal(updater: &mut Rfc2136, table: &Arc<TrafficTable>) -> String {
    let error = updater.apply(table).await.unwrap_err();
    assert!(error.is::<Rejected>(), "the driver would not back off after: {error:#}");
    format!("{error:#}")
}

fn pending(names: &[&str], cause: Pending) -> PendingNames {
    names.iter().map(|name| (format!("{name}.global.test"), cause)).collect()
}

#[tokio::test]
async fn a_name_that_the_key_may_not_update_holds_back_no_other() {
    let server = Server::authority(Brand::BindForbidding("locked.global.test"), "test", "").await;
    let mut allowed = updater(&server, "a", SECRET);
    for (index, address) in [(1, "192.0.2.1"), (2, "192.0.2.2")] {
        let both = table(index, &["locked 192.0.2.9", &format!("web {address}")]);
        assert_eq!(allowed.apply(&both).await.unwrap(), pending(&["locked"], Pending::Forbidden));
        assert_eq!(server.dig("web.global.test locked.global.test").await.trim(), address);
        allowed.reread();
    }

    let server = Server::authority(Brand::BindForbidding("_outrigger.global.test"), "test", "").await;
    let said = refusal(&mut updater(&server, "a", SECRET), &table(1, &["web 192.0.2.1"])).await;
    assert!(said.contains("it refused the update"), "{said}");
}

/// BIND stands in for the provider behind external-dns. It has one app's new address, and never gets the other's.
#[tokio::test]
async fn a_name_that_stays_different_at_a_provider_keeps_only_its_own_old_site() {
    let fleet = Fleet::whole().await;
    let records = format!("stuck A {}\nmoved A {}\n", EU.ip, US.ip);
    let provider = Server::authority(Brand::Bind, "global.test", &records).await;
    let target = json!({"namespace": "dns", "confirmAt": [provider.address]});
    fleet.declare_zone(json!({"publishers": [{"name": "cloud", "dnsEndpoint": target}]}));
    let (stuck, moved) = (fleet.deploy("stuck", 0).await, fleet.deploy("moved", 0).await);
    for app in [&stuck, &moved] {
        fleet.cli(&format!("app failover {} --to us-1 --no-wait", app.id)).await.ok();
        fleet.await_served(&[EU], app, US).await;
    }
    let is_in_eu =
        async |app| anyhow::Ok(fleet.app(EU, app).await?.sites.iter().any(|site| site.cluster == "eu-1"));
    eventually("the old site of the name that has moved to go", async || {
        ensure!(!is_in_eu(&moved).await?, "it is still there");
        Ok(())
    })
    .await;
    // It left first, so it too would be gone by now.
    assert!(is_in_eu(&stuck).await.unwrap());
}

#[tokio::test]
async fn only_our_own_records_are_written_repaired_and_deleted() {
    for brand in BRANDS {
        let theirs = "mail.global A 192.0.2.25\nalias.global CNAME ns\nweb.global TXT theirs\n";
        let server = Server::authority(brand, "test", theirs).await;
        let wanted = ["web 192.0.2.1 2001:db8::1", "*.apps 192.0.2.2", "mail 192.0.2.3", "alias 192.0.2.4"];
        let refused = updater(&server, "a", SECRET).apply(&table(1, &wanted)).await.unwrap();
        assert_eq!(refused, pending(&["mail", "alias"], Pending::NotOurs), "{brand:?}");
        let all = "web.global.test A web.global.test AAAA x.apps.global.test A mail.global.test A web.global.test TXT";
        let seen = async || Vec::from_iter(server.dig(all).await.split_whitespace()).join(" ");
        let whole = r#"192.0.2.1 2001:db8::1 192.0.2.2 192.0.2.25 "theirs""#;
        assert_eq!(seen().await, whole, "{brand:?}");

        server.edit("test", "add web.global.test. 5 A 192.0.2.99\ndelete *.apps.global.test. A").await;
        assert_ne!(seen().await, whole, "{brand:?}");
        updater(&server, "a", SECRET).apply(&table(1, &wanted)).await.unwrap();
        assert_eq!(seen().await, whole, "{brand:?}");

        assert!(refusal(&mut updater(&server, "b", SECRET), &table(9, &[])).await.contains("another fleet"));
        let unsigned = refusal(&mut updater(&server, "a", "d3Jvbmc="), &table(9, &[])).await;
        assert!(unsigned.contains("the key's name and secret"), "{brand:?}: {unsigned}");

        let fresh = Arc::new(TrafficTable {
            epoch: Epoch { incarnation: 2, index: 1 },
            ..Arc::unwrap_or_clone(table(0, &[]))
        });
        updater(&server, "a", SECRET).apply(&table(2, &wanted[1..])).await.unwrap();
        updater(&server, "a", SECRET).apply(&fresh).await.unwrap();
        assert_eq!(
            seen().await,
            r#"192.0.2.2 192.0.2.25 "theirs""#,
            "{brand:?}: an empty fleet deletes nothing"
        );
    }
}

#[tokio::test]
async fn the_server_itself_refuses_a_thawed_leader_and_all_of_a_spoiled_update() {
    for brand in BRANDS {
        let server = Server::authority(brand, "test", "").await;
        let (mut old, mut new) = (updater(&server, "a", SECRET), updater(&server, "a", SECRET));
        old.apply(&table(1, &["web 192.0.2.1"])).await.unwrap();
        new.apply(&table(5, &["web 192.0.2.1"])).await.unwrap();

        // It knows nothing of its successor, so the update is sent.
        let stale = table(2, &["web 192.0.2.2"]);
        assert!(refusal(&mut old, &stale).await.contains("someone else has written"), "{brand:?}");
        assert!(refusal(&mut old, &stale).await.contains("a later leader"), "{brand:?}");

        server.edit("test", "add taken.global.test. 5 A 192.0.2.99").await;
        let both = table(6, &["web 192.0.2.3", "taken 192.0.2.4"]);
        assert!(refusal(&mut new, &both).await.contains("someone else has written"), "{brand:?}");
        assert_eq!(server.dig("web.global.test").await, "192.0.2.1", "{brand:?}");
        assert_eq!(new.apply(&both).await.unwrap(), pending(&["taken"], Pending::NotOurs), "{brand:?}");
        assert_eq!(server.dig("web.global.test").await, "192.0.2.3", "{brand:?}");
    }
}

#[tokio::test]
async fn a_zone_too_large_for_one_message_is_written_and_read_back() {
    let lines = Vec::from_iter((0..2000).map(|number| format!("app-{number} 192.0.2.1")));
    let lines = Vec::from_iter(lines.iter().map(String::as_str));
    for brand in BRANDS {
        let server = Server::authority(brand, "test", "").await;
        updater(&server, "a", SECRET).apply(&table(1, &lines)).await.unwrap();
        assert_eq!(server.dig("app-1999.global.test").await, "192.0.2.1", "{brand:?}");
        updater(&server, "a", SECRET).apply(&table(2, &lines[..1])).await.unwrap();
        assert_eq!(
            server.dig("app-1999.global.test app-0.global.test").await.trim(),
            "192.0.2.1",
            "{brand:?}"
        );
    }
}

async fn await_published(fleet: &Fleet, hub: Region, app: &App, is_true: bool, words: &str) {
    eventually("the condition Published", async || {
        let conditions = fleet.app(hub, app).await?.conditions;
        let found = conditions.iter().find(|it| it.r#type == "Published");
        ensure!(found.is_some_and(|it| it.status == is_true && it.message.contains(words)), "{found:?}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_failover_reaches_one_publisher_while_the_other_hangs_and_the_leader_is_frozen() {
    let mut fleet = Fleet::whole().await;
    let bind = Server::authority(Brand::Bind, "global.test", "").await;
    let mut knot = Server::authority(Brand::Knot, "global.test", "").await;
    let holder = json!({"namespace": "dns", "name": "key"});
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": holder, "stringData": {"secret": SECRET}});
    let publishers = [("bind", &bind), ("knot", &knot)].map(|(name, server)| {
        json!({"name": name, "rfc2136": {"server": server.address, "keyName": KEY_NAME, "secretRef": holder}})
    });
    fleet.declare("key", &[secret]);
    fleet.declare_zone(json!({"publishers": publishers}));
    let app = fleet.deploy("web", 1).await;
    for server in [&bind, &knot] {
        await_answer(server.address, &app.hostname, &[EU.ip]).await;
    }
    await_published(&fleet, EU, &app, true, "").await;
    let plain = String::from_utf8(STANDARD.decode(SECRET).unwrap()).unwrap();
    assert!(!holds(&fleet.path("hub-us"), SECRET) && !holds(&fleet.path("hub-us"), &plain));

    fleet.cli("hub lead eu").await.ok();
    knot.process().signal(Signal::SIGSTOP);
    fleet.signal(&["hub-eu", "agent-eu"], Signal::SIGSTOP);
    await_answer(bind.address, &app.hostname, &[US.ip]).await;
    await_published(&fleet, US, &app, false, "global/knot").await;

    fleet.signal(&["hub-eu", "agent-eu"], Signal::SIGCONT);
    knot.process().signal(Signal::SIGCONT);
    await_answer(knot.address, &app.hostname, &[US.ip]).await;
    fleet.await_served(&[EU], &app, US).await;
    assert_eq!(bind.dig("web.global.test").await, US.ip.to_string());
    await_published(&fleet, US, &app, true, "").await;

    bind.edit("global.test", "delete web.global.test. A").await;
    await_answer(bind.address, &app.hostname, &[US.ip]).await;
}

//! Traffic moves when it must or is told to, and at no other time.

use anyhow::ensure;
use nix::sys::signal::Signal;
use outrigger_demo::{asking_again, fetch, resolve};
use serde_json::json;

use crate::harness::{AP, App, EU, Fleet, REGIONS, US, eventually};

const ALL_OF_EU: &[&str] = &["hub-eu", "agent-eu"];

#[tokio::test]
async fn a_frozen_region_with_the_leader_is_left_and_moves_nothing_back_when_it_thaws() {
    let mut fleet = Fleet::whole().await;
    let app = fleet.deploy("web", 1).await;
    fleet.cli("hub lead eu").await.ok();

    fleet.signal(ALL_OF_EU, Signal::SIGSTOP);
    fleet.cli("status").await.ok();
    fleet.await_served(&[US, AP], &app, US).await;
    let status = fleet.cli("status -o json").await.json();
    assert_eq!((&status["current"], &status["apps"][0]["activeClusters"]), (&json!(true), &json!(["us-1"])));
    eventually("a standby in ap-1, and word that the quorum could not lose another hub", async || {
        let found = fleet.app(US, &app).await?;
        let stands_by = found.sites.iter().any(|site| (&*site.cluster, &*site.role) == ("ap-1", "Standby"));
        let warns = found.conditions.iter().any(|it| !it.status && it.message.ends_with("bring hub eu back"));
        anyhow::ensure!(stands_by && warns, "{found:#?}");
        Ok(())
    })
    .await;
    eventually("the status to show how old the last report is", async || {
        let sites = fleet.app(US, &app).await?.sites;
        let lost = sites.iter().find(|site| site.cluster == "eu-1");
        ensure!(lost.and_then(|site| site.last_report_age).is_some_and(|age| age.seconds >= 3), "{sites:#?}");
        Ok(())
    })
    .await;
    fleet.cli("app failover test/web --to eu-1").await.fails_with(&["eu-1"]);
    for order in ["freeze", "unfreeze"] {
        assert_eq!(fleet.cli(&format!("{order} test/web -o json")).await.json()["changed"], true);
    }

    fleet.signal(ALL_OF_EU, Signal::SIGCONT);
    eventually("eu-1 to come back as a standby", async || {
        for hub in [US, AP] {
            assert_eq!(resolve(fleet.dns(hub), &app.hostname).await?, [US.ip]);
        }
        let sites = fleet.app(EU, &app).await?.sites;
        let is_back =
            sites.iter().any(|it| it.cluster == "eu-1" && it.role == "Standby" && it.health == "Healthy");
        ensure!(is_back, "{sites:#?}");
        Ok(())
    })
    .await;
    fleet.await_served(&REGIONS, &app, US).await;
    assert_eq!(fleet.events(EU, "TrafficMoved").await.unwrap(), ["us-1"]);
    assert_eq!(fleet.events(EU, "SiteDown").await.unwrap(), ["eu-1"]);
}

#[tokio::test]
async fn with_no_standby_a_site_is_started_and_the_name_never_goes_empty() {
    let mut fleet = Fleet::whole().await;
    let app = fleet.deploy("web", 0).await;
    fleet.await_served(&REGIONS, &app, EU).await;
    assert_eq!(fleet.events(EU, "SiteStarted").await.unwrap(), ["eu-1"]);

    fleet.kill(ALL_OF_EU);
    eventually("DNS to change", async || {
        let addresses = asking_again(async || resolve(fleet.dns(AP), &app.hostname).await).await.unwrap();
        assert!(addresses == [EU.ip] || addresses == [US.ip], "{addresses:?}");
        ensure!(addresses == [US.ip], "it still says eu-1");
        Ok(())
    })
    .await;
    fleet.serves(AP, &app, US).await.expect("a site is published only once it serves");
}

#[tokio::test]
async fn an_operator_moves_traffic_and_is_refused_what_cannot_work() {
    let fleet = Fleet::whole().await;
    let app = fleet.deploy("web", 1).await;
    for (arguments, words) in [
        ("test/web", ["--to", "--from"]),
        ("web --to us-1", ["web", "NAMESPACE/NAME"]),
        ("test/other --to us-1", ["test/other", "no app"]),
        ("test/web --to mars-1", ["mars-1", "not a ClusterMember"]),
        ("test/web --from mars-1", ["mars-1", "not a ClusterMember"]),
        ("test/web --from us-1 --to us-1", ["test/web", "different"]),
    ] {
        fleet.cli(&format!("app failover {arguments}")).await.fails_with(&words);
    }
    assert!(fleet.events(EU, "Ordered").await.unwrap().is_empty());

    // ap-1 runs no copy yet.
    let moved = fleet.cli("app failover test/web --to ap-1 -o json").await.json();
    assert_eq!((&moved["activeClusters"], &moved["order"]), (&json!(["ap-1"]), &json!(null)));
    fetch((EU.ip, app.port).into(), &app.hostname)
        .await
        .expect("the old site serves while caches lead to it");
    fleet.await_served(&REGIONS, &app, AP).await;
    eventually("the surplus standby to be removed", async || {
        let sites = fleet.app(EU, &app).await?.sites;
        ensure!(sites.iter().all(|site| site.cluster != "us-1"), "{sites:#?}");
        Ok(())
    })
    .await;

    let moved = fleet.cli("app failover test/web --from ap-1 -o json").await.json();
    assert_eq!(moved["activeClusters"], json!(["eu-1"]));
    fleet.cli("app failover test/web --from eu-1 --to us-1 --no-wait").await.ok();
    fleet.await_served(&REGIONS, &app, US).await;

    let trail = fleet.cli("events --app test/web -o json").await.json();
    let orders = trail["events"].as_array().unwrap().iter().filter(|event| event["kind"] == "Ordered");
    assert_eq!(Vec::from_iter(orders.map(|event| &event["actor"])), ["user admin"; 3]);
}

#[tokio::test]
async fn a_drain_waits_for_an_absent_hub_until_it_is_excused() {
    let mut fleet = Fleet::whole().await;
    let mut app = App::new("web", 1);
    (app.resource["spec"]["routes"][0]["ttl"], app.resource["spec"]["failover"]["drain"]) =
        ("1s".into(), "0s".into());
    fleet.declare("web", std::slice::from_ref(&app.resource));
    fleet.await_conditions(EU, &app, &["Ready", "FailoverReady"]).await;
    fleet.cli("hub excuse ap").await.fails_with(&["hub ap is in touch"]);
    fleet.kill(&["hub-ap"]);
    let waited = fleet.cli("cluster drain eu-1 --timeout 8s").await;
    assert!(waited.stderr.contains("outrigger hub excuse"), "{}", waited.stderr);
    waited.fails_with(&["eu-1 is not drained"]);
    fleet.await_served(&[EU, US], &app, US).await;
    fleet.cli("hub excuse ap").await.ok();
    fleet.cli("cluster drain eu-1").await.ok();

    fleet.start_hub(AP, "");
    eventually("the excuse to end", async || {
        let orders = fleet.cli("order list -o json").await.json();
        ensure!(orders["orders"].as_array().unwrap().len() == 1, "{orders}");
        Ok(())
    })
    .await;
}

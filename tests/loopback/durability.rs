//! What was acknowledged survives, and a hub that fell behind or forgot does no harm.

use std::{
    collections::BTreeSet,
    fs,
    sync::{Arc, Mutex},
};

use anyhow::{Context, ensure};
use outrigger_demo::resolve;
use outrigger_wire::{
    admin::{BootstrapRequest, CreateTokenRequest},
    request_id,
};
use rand::{RngExt, SeedableRng, distr::Alphanumeric, rngs::StdRng};
use serde_json::json;
use tokio::task::JoinSet;
use tonic::Code;

use crate::harness::{AP, App, EU, Fleet, REGIONS, US, eventually, holds};

fn token_for(cluster: &str) -> CreateTokenRequest {
    CreateTokenRequest { request_id: request_id(), cluster: cluster.into(), ttl: None }
}

#[tokio::test]
async fn killing_every_hub_amid_writes_loses_nothing_acknowledged() {
    let mut fleet = Fleet::init(&REGIONS).await;
    // Often enough that a kill may land in a compaction.
    let flags = "--snapshot-every 40";
    REGIONS.into_iter().for_each(|hub| fleet.start_hub(hub, flags));
    fleet.cli("hub bootstrap").await.ok();

    let acknowledged = Arc::new(Mutex::new(BTreeSet::new()));
    for round in 1..=3 {
        let mut writers = JoinSet::new();
        for (writer, hub) in REGIONS.into_iter().cycle().take(6).enumerate() {
            let (mut hub, acknowledged) = (fleet.hub(hub), acknowledged.clone());
            // All rounds together stay below the 4096 events that the trail keeps.
            writers.spawn(async move {
                for cluster in (0..220).map(|count| format!("c-{round}-{writer}-{count}")) {
                    if hub.create_token(token_for(&cluster)).await.is_ok() {
                        acknowledged.lock().unwrap().insert(cluster);
                    }
                }
            });
        }
        let goal = acknowledged.lock().unwrap().len() + 100;
        eventually("writes", async || {
            ensure!(acknowledged.lock().unwrap().len() >= goal, "too few were acknowledged");
            Ok(())
        })
        .await;
        while writers.try_join_next().is_some() {}
        assert!(!writers.is_empty(), "every writer finished before the kill");
        fleet.kill(&["hub-eu", "hub-us", "hub-ap"]);
        writers.join_all().await;

        // A bare majority returns first, and a different one each time.
        let mut order = REGIONS;
        order.rotate_left(round % 3);
        order[..2].iter().for_each(|&hub| fleet.start_hub(hub, flags));
        for hub in order {
            if hub == order[2] {
                fleet.start_hub(hub, flags);
            }
            eventually("the hub to be current", async || fleet.status(hub).await).await;
            let kept = BTreeSet::from_iter(fleet.events(hub, "TokenIssued").await.unwrap());
            let lost = &*acknowledged.lock().unwrap() - &kept;
            assert!(lost.is_empty(), "round {round}: hub {} lost {lost:?}", hub.name);
        }
    }
}

#[tokio::test]
async fn a_write_through_a_follower_is_committed_once_however_often_it_is_retried() {
    let fleet = Fleet::with_hubs(&REGIONS).await;
    let listed = fleet.cli("hub lead us -o json").await.json();
    let leaders: Vec<_> =
        listed["hubs"].as_array().unwrap().iter().filter(|hub| hub["leader"] == true).collect();
    assert_eq!(Vec::from_iter(leaders.iter().map(|hub| &hub["name"])), ["us"]);

    let request = token_for("new");
    let mut tokens = BTreeSet::new();
    for follower in [AP, EU] {
        eventually("the follower to be current", async || fleet.status(follower).await).await;
        tokens.insert(fleet.hub(follower).create_token(request.clone()).await.unwrap().into_inner().token);
        assert_eq!(fleet.events(follower, "TokenIssued").await.unwrap(), ["new"]);
    }
    assert_eq!(tokens.len(), 1, "a retry gave another token");
    assert_eq!(fleet.events(US, "TokenIssued").await.unwrap(), ["new"]);
    fleet.cli("hub lead mars").await.fails_with(&["mars"]);
}

#[tokio::test]
async fn a_revision_and_a_snapshot_over_4_mib_arrive() {
    let mut fleet = Fleet::init(&REGIONS).await;
    fleet.start_hub(EU, "--snapshot-every 16");
    fleet.start_hub(US, "--snapshot-every 16");
    fleet.start_hub(AP, "");
    fleet.cli("hub bootstrap").await.ok();
    fleet.cli("hub lead us").await.ok();
    fleet.stop("hub-ap").await;
    fleet.join(&[EU]).await;

    // Six million letters of almost six bits each: no compression gets them under 4 MiB.
    let mut letters = StdRng::seed_from_u64(1).sample_iter(Alphanumeric).map(char::from);
    let payloads: Vec<String> = (0..10).map(|_| letters.by_ref().take(600_000).collect()).collect();
    let mut app = App::new("big", 0);
    let parts = payloads.iter().enumerate().map(|(index, payload)| {
        let metadata = json!({"name": format!("part-{index}")});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"payload": payload}})
    });
    app.resource["spec"]["manifests"].as_array_mut().unwrap().extend(parts);
    // As JSON, which a debug build reads much faster.
    fleet.declare_text("big", &app.resource.to_string());
    let revision = fleet.await_conditions(US, &app, &["Ready"]).await.revision;
    assert!(holds(&fleet.path("agent-eu"), &payloads[9][599_000..]));

    assert!(fleet.cli("status -o json").await.ok().len() < 16 << 10, "the status stays small");

    let epoch = fleet.status(US).await.unwrap().epoch;
    let accepted: u64 = epoch.split_once('.').unwrap().1.parse().unwrap();
    eventually("the others to compact past the revision", async || {
        fleet.hub(US).create_token(token_for("filler")).await?;
        let compacted =
            fleet.describe(EU).await?.snapshot_index.min(fleet.describe(US).await?.snapshot_index);
        ensure!(compacted > accepted + 16, "only up to {compacted}");
        Ok(())
    })
    .await;

    // It takes no snapshot of its own this early, so one that it has was sent.
    fleet.start_hub(AP, "");
    assert_eq!(fleet.await_conditions(AP, &app, &["Ready"]).await.revision, revision);
    assert!(fleet.describe(AP).await.unwrap().snapshot_index > accepted);
    fleet.await_served(&[AP], &app, EU).await;
}

#[tokio::test]
async fn a_hub_that_lost_its_disk_stays_out() {
    let mut fleet = Fleet::with_hubs(&REGIONS).await;
    let again = fleet.describe(EU).await.unwrap().founding;
    fleet.cli("hub bootstrap").await.ok();
    assert_eq!(fleet.describe(EU).await.unwrap().founding, again, "a repeated bootstrap changes nothing");

    fleet.kill(&["hub-ap"]);
    fs::remove_dir_all(fleet.path("hub-ap")).unwrap();
    fleet.start_hub(AP, "");
    fleet.cli("hub bootstrap").await.fails_with(&["hub ap has lost its disk", "hub remove ap"]);
    let forced = fleet.hub(AP).bootstrap(BootstrapRequest { founding: again }).await;
    assert_eq!(forced.unwrap_err().code(), Code::FailedPrecondition);
    fleet.cli("cluster token while-two-remain").await.ok();

    // Its vote would now make a majority.
    fleet.kill(&["hub-us"]);
    eventually("the last hub to lose its leader", async || {
        fleet.status(EU).await.err().context("it has one")
    })
    .await;
    let refused = fleet.hub(EU).create_token(token_for("without-a-majority")).await;
    assert_eq!(refused.unwrap_err().code(), Code::Unavailable);
    let status = fleet.cli("status").await.succeeds();
    assert!(status.stderr.contains("hub eu is not current"), "{}", status.stderr);
    assert_eq!(fleet.describe(AP).await.unwrap().founding, None);
    let answer = resolve(fleet.dns(AP), "global.test").await.unwrap_err();
    assert!(format!("{answer:#}").contains("ServFail"), "{answer:#}");

    fleet.start_hub(US, "");
    fleet.cli("cluster token with-a-majority-again").await.ok();
}

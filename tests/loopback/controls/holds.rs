//! Cordons and drains, and what every write has in common.

use outrigger_demo::fetch;
use outrigger_wire::admin::{CordonClustersRequest, FreezeRequest};
use serde_json::json;
use tonic::Code;

use super::{Background, answer, assert_says, declare, each, events, quick, settles_in, twice};
use crate::harness::{AP, App, EU, Fleet, REGIONS, US};

pub async fn a_request_id_acts_once_and_bad_input_not_at_all(fleet: &Fleet) {
    let freeze = |request_id: &str, reason: &str| FreezeRequest {
        request_id: request_id.into(),
        app: String::new(),
        reason: reason.into(),
    };
    for request in [freeze("", ""), freeze("a", &"x".repeat(513)), freeze("a", "\u{1b}[2J")] {
        assert_eq!(fleet.hub(EU).freeze(request).await.unwrap_err().code(), Code::InvalidArgument);
    }
    let nowhere = CordonClustersRequest { request_id: "a".into(), ..Default::default() };
    assert_eq!(fleet.hub(EU).cordon_clusters(nowhere).await.unwrap_err().code(), Code::InvalidArgument);

    let first = fleet.hub(US).freeze(freeze("a", "")).await.unwrap().into_inner().receipt.unwrap();
    let repeat = fleet.hub(AP).freeze(freeze("b", "")).await.unwrap().into_inner().receipt.unwrap();
    assert_eq!((first.changed, repeat.changed, repeat.order_id), (true, false, first.order_id));
    twice(fleet, "unfreeze --all").await;
    // Late retries of both, which must not freeze the fleet again.
    assert_eq!(fleet.hub(AP).freeze(freeze("a", "")).await.unwrap().into_inner().receipt, Some(first));
    fleet.hub(US).freeze(freeze("b", "")).await.unwrap();
    assert_eq!(answer(fleet, "order list").await["orders"], json!([]));
}

pub async fn a_cordon_keeps_new_sites_out(fleet: &Fleet) {
    fleet.cli("cluster cordon mars-1").await.fails_with(&["mars-1", "cluster list"]);
    fleet.cli("cluster cordon ap-1 --region ap").await.fails_with(&["--region"]);
    assert_eq!(twice(fleet, "cluster cordon --region ap").await["clusters"][0]["state"], "Cordoned");
    assert_says(&fleet.cli("status").await.ok(), &["Cordoned", "region ap"]);
    fleet.cli("app failover test/web --to ap-1").await.fails_with(&["ap-1 is cordoned"]);
    fleet.cli("cluster uncordon ap-1").await.fails_with(&["uncordon --region ap"]);
    assert_eq!(twice(fleet, "cluster uncordon --region ap").await["clusters"][0]["state"], "Open");
}

pub async fn a_drain_empties_a_cluster_and_spares_a_last_site(fleet: &Fleet, web: &App) {
    let (mut pinned, mut homing) = (quick("pinned", 0), quick("homing", 1));
    pinned.resource["spec"]["placement"]["clusterSelector"] =
        json!({"matchLabels": {"outrigger.dev/cluster": "eu-1"}});
    homing.resource["spec"]["failover"] =
        json!({"drain": "1s", "failback": "Automatic", "failbackAfter": "1s"});
    for app in [&pinned, &homing] {
        declare(fleet, app);
    }
    for app in [&pinned, &homing] {
        fleet.await_served(&REGIONS, app, EU).await;
    }
    fleet.cli("cluster drain eu-1").await.fails_with(&["last healthy site of test/pinned", "--force"]);
    assert_eq!(events(fleet, "--kind Draining").await.len(), 0);

    let drained = fleet.cli("cluster drain eu-1 --force --reason upgrade").await.succeeds();
    assert_says(&drained.stderr, &["by force", "test/web: eu-1 is out of DNS", "test/pinned: has left"]);
    assert_says(&drained.stdout, &["No site is left in eu-1", "Drained"]);
    for app in [web, &pinned, &homing] {
        fetch((EU.ip, app.port).into(), &app.hostname).await.unwrap_err();
    }
    fleet.await_served(&REGIONS, web, US).await;
    assert_eq!(answer(fleet, "cluster drain eu-1").await["changed"], false);
    let clusters = answer(fleet, "cluster list").await;
    assert_eq!(each(clusters["clusters"].as_array().unwrap(), "state"), ["Open", "Drained", "Open"]);
    fleet.cli("app failback test/web").await.fails_with(&["eu-1 is drained", "app explain test/web"]);

    twice(fleet, "cluster uncordon eu-1").await;
    for app in [&pinned, &homing] {
        fleet.await_served(&REGIONS, app, EU).await;
    }
    settles_in(fleet, web, &["ap-1", "us-1"]).await;
    fleet.serves(EU, web, US).await.expect("a manual failback waits for its order");

    // A site that must run on for an hour keeps a drain waiting.
    let mut slow = quick("slow", 1);
    slow.resource["spec"]["placement"]["prefer"] = json!(["ap-1"]);
    slow.resource["spec"]["failover"]["drain"] = "1h".into();
    declare(fleet, &slow);
    fleet.await_served(&[EU], &slow, AP).await;
    fleet.cli("cluster drain --region ap --timeout 100ms").await.fails_with(&["region ap", "order stands"]);
    assert_eq!(
        answer(fleet, "cluster drain --region ap --no-wait").await["clusters"][0]["state"],
        "Draining"
    );
    let waiter = Background::start(fleet, "lifted", "cluster drain --region ap");
    waiter.says("test/slow").await;
    fleet.cli("cluster uncordon --region ap").await.ok();
    waiter.fails_with(&["was lifted"]).await;
}

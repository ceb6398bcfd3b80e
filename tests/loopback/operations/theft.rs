//! Those who were shut out stay out: a stolen hub, and users whom a backup still has.

use outrigger_chaos::thief;
use outrigger_hub::Backup;
use outrigger_wire::{
    Credentials, HubIdentity, channel,
    dns::{ExchangePinsRequest, pin_service_client::PinServiceClient},
};
use serde_json::json;

use super::*;
use crate::harness::{EU, REGIONS, SA, US};

#[tokio::test]
async fn a_stolen_hub_opens_nothing_once_the_keys_are_replaced() {
    let mut fleet = Fleet::whole().await;
    let mut app = App::new("web", 1);
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "auth"}, "stringData": {"password": "hunter2"}});
    let holder = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "held", "namespace": "test"}, "stringData": {"a.json": secret.to_string()}});
    app.resource["spec"]["manifestsFrom"] = json!([{"secretRef": {"name": "held"}}]);
    fleet.declare("web", &[holder, app.resource.clone()]);
    let revision = fleet.await_conditions(EU, &app, &["Ready", "FailoverReady"]).await.revision;
    fleet.cli("cluster token sa-1").await.ok();

    let stolen = HubIdentity::load(&fleet.path("credentials/hubs/ap.yaml")).unwrap();
    let certificates = thief::certificates_from(&stolen).unwrap();
    let (tried, heard) = thief::calls_heard(&fleet.grpc(US).to_string(), &stolen.credentials).await.unwrap();
    assert_eq!(heard.len(), tried, "a later refusal would prove nothing");
    let mut thiefs_config = fleet.config();
    thiefs_config.credentials = certificates.last().unwrap().clone();
    fs::write(fleet.path("thief"), thiefs_config.to_yaml().unwrap()).unwrap();
    fs::write(fleet.path("planted"), fleet.cli("user add planted --role admin --config thief").await.ok())
        .unwrap();
    fleet.await_output("user list", "thief").await;
    fleet.await_output("events --kind AdminSeen", "user thief").await;

    fleet.kill(&["hub-ap"]);
    let replace = "hub replace-keys --recovery credentials/recovery.yaml --new-recovery new.yaml";
    fleet.cli(replace).await.fails_with(&["hub remove ap"]);
    fleet.cli("hub remove ap").await.ok();
    let mut pins = PinServiceClient::new(channel(&fleet.grpc(EU).to_string(), &stolen.credentials).unwrap());
    eventually("the removed hub's pins to be refused", async || {
        let answer = pins.exchange_pins(ExchangePinsRequest::default()).await;
        ensure!(
            answer.as_ref().is_err_and(|status| status.message().contains("not in this raft group")),
            "{answer:?}"
        );
        Ok(())
    })
    .await;

    let printed = fleet.cli(replace).await.ok();
    assert!(printed.contains("test/web: Secret auth") && printed.contains("planted, thief"), "{printed}");
    assert!(fleet.cli(replace).await.ok().contains("has those keys already"));
    for certificate in certificates {
        let certificate = Credentials { ca_pem: fleet.config().credentials.ca_pem, ..certificate };
        let (tried, heard) = thief::calls_heard(&fleet.grpc(US).to_string(), &certificate).await.unwrap();
        assert!(tried > 60 && heard.is_empty(), "{:?}: {heard:?}", certificate.identity());
    }

    // It restarts with its old identity file, and declares the app again.
    fleet.stop("hub-eu").await;
    fleet.start_hub(EU, "");
    start_new_hub(&mut fleet, SA, "new.yaml").await;
    eventually("a quorum", async || fleet.status(EU).await).await;
    add_hub(&fleet, SA).await;
    let later = fleet.deploy("later", 0).await;
    assert_eq!(fleet.app(EU, &app).await.unwrap().revision, revision);
    assert_nothing_moved(&fleet, EU).await;

    fleet.cli("hub backup after.backup").await.ok();
    let bytes = fs::read(fleet.path("after.backup")).unwrap();
    assert!(Backup::read(&bytes).unwrap().open(&stolen.seal_keys).is_err());
    let keys = outrigger_wire::Recovery::load(&fleet.path("new.yaml")).unwrap().seal_keys;
    assert!(Backup::read(&bytes).unwrap().open(&keys).unwrap().security.tokens.is_empty());
    fleet.await_served(&[SA], &later, EU).await;
}

#[tokio::test]
async fn a_restore_lets_nobody_back_in() {
    let mut fleet = Fleet::with_hubs(&[EU]).await;
    fleet.join(&REGIONS[..2]).await;
    for name in ["gone", "stays"] {
        fs::write(fleet.path(name), fleet.cli(&format!("user add {name} --role admin")).await.ok()).unwrap();
    }
    let app = App::new("web", 0);
    fleet.declare("web", std::slice::from_ref(&app.resource));
    fleet.await_served(&[EU], &app, EU).await;
    fleet.cli("hub backup monday.backup").await.ok();
    fleet.cli("user remove gone").await.ok();
    // An agent that has this order has the removal too.
    fleet.cli("app scale test/web --replicas 7").await.ok();
    eventually("the agent to hear of it", async || {
        ensure!(fleet.objects(EU).replace([' ', '\n'], "").contains(r#""replicas":7"#));
        Ok(())
    })
    .await;

    fleet.kill(&["hub-eu", "agent-us"]);
    start_empty_hub(&mut fleet, EU).await;
    let mut pins =
        PinServiceClient::new(channel(&fleet.grpc(EU).to_string(), &fleet.config().credentials).unwrap());
    let refusal = pins.exchange_pins(ExchangePinsRequest::default()).await.unwrap_err();
    assert!(refusal.message().contains("no raft group"), "an empty hub takes pins: {refusal}");
    fleet.cli("hub restore monday.backup --timeout 5s").await.fails_with(&["us-1"]);
    fleet.cli("hub resume --config stays").await.fails_with(&["hear only whoever"]);
    fleet.start_agent(US);
    fleet.cli("hub restore monday.backup").await.ok();

    fleet.cli("status --config gone").await.fails_with(&["removed"]);
    assert!(fleet.cli("order list --config stays").await.ok().contains("Deployment web of test/web to 7"));
}

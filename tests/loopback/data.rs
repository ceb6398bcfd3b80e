//! Apps with data, and the end of an upgrade, from the command line.

use outrigger_wire::admin::{BootstrapRequest, Founder, Founding};
use serde_json::json;

use crate::harness::{AP, App, EU, Fleet, REGIONS, US, await_answer, eventually};

fn with_a_pvc(name: &str) -> App {
    let mut app = App::new(name, 1);
    let pvc =
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": {}});
    app.resource["spec"]["manifests"].as_array_mut().unwrap().push(pvc);
    app
}

/// Founded as the first release founds a fleet: with no feature level.
async fn fleet_at_the_first_level() -> Fleet {
    let mut fleet = Fleet::init(&REGIONS).await;
    let mut founders = Vec::new();
    for hub in REGIONS {
        fleet.start_hub(hub, "");
        let node_id = eventually("the hub", async || Ok(fleet.describe(hub).await?.node_id)).await;
        let address = fleet.grpc(hub).to_string();
        founders.push(Founder { name: hub.name.into(), region: hub.name.into(), address, node_id });
    }
    let founding = Founding { incarnation: 1, founders, ..Founding::default() };
    for hub in REGIONS {
        fleet.hub(hub).bootstrap(BootstrapRequest { founding: Some(founding.clone()) }).await.unwrap();
    }
    fleet.cli("hub bootstrap").await.ok();
    fleet.join(&REGIONS).await;
    fleet
}

async fn await_shown(fleet: &Fleet, command: &str, words: &str) {
    eventually(words, async || {
        let shown = fleet.cli(command).await.ok();
        anyhow::ensure!(shown.contains(words), "{shown}");
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn finishing_an_upgrade_keeps_unmarked_apps_with_their_data_and_accepts_what_was_refused() {
    let mut fleet = fleet_at_the_first_level().await;
    let (db, cache, mut files) = (with_a_pvc("db"), with_a_pvc("cache"), with_a_pvc("files"));
    files.resource["spec"]["data"] = json!("Replicated");
    fleet.declare("apps", &[db.resource.clone(), cache.resource.clone(), files.resource.clone()]);
    fleet.await_conditions(EU, &db, &["Ready", "FailoverReady"]).await;
    fleet.await_conditions(EU, &cache, &["Ready", "FailoverReady"]).await;
    await_shown(&fleet, "status", "spec.data").await;
    fleet.cli("app failover test/db --to us-1 --accept-data-loss").await.fails_with(&["hub finish-upgrade"]);

    let preview = fleet.cli("hub finish-upgrade --dry-run --data test/cache=Disposable").await.ok();
    assert!(preview.contains("test/db: it will stay with its data (PVC db)"), "{preview}");
    assert!(!preview.contains("test/cache"), "{preview}");
    fleet.kill(&["agent-ap"]);
    await_shown(&fleet, "hub finish-upgrade --dry-run", "ap-1").await;
    fleet.cli("hub finish-upgrade").await.fails_with(&["ap-1"]);
    fleet.start_agent(AP);
    await_shown(&fleet, "hub finish-upgrade --dry-run -o json", r#""waitsFor": []"#).await;
    fleet.cli("hub finish-upgrade --data test/cache=Disposable").await.ok();
    assert!(fleet.cli("hub finish-upgrade").await.ok().contains("finished already"));
    fleet.await_conditions(EU, &files, &["Ready", "FailoverReady"]).await;
    assert!(!fleet.cli("status").await.ok().contains("finish-upgrade"));
    assert!(fleet.events(EU, "TrafficMoved").await.unwrap().is_empty());

    fleet.cli("app failover test/db --to us-1").await.fails_with(&["PVC db", "--accept-data-loss"]);
    fleet.cli("cluster drain eu-1").await.fails_with(&["test/db", "--accept-data-loss"]);
    fleet.kill(&["agent-eu"]);
    fleet.await_served(&REGIONS, &cache, US).await;
    await_shown(&fleet, "app explain test/db", "is only in eu-1").await;
    await_answer(fleet.dns(US), &db.hostname, &[EU.ip]).await;
    fleet.cli("app failover test/db --to us-1 --accept-data-loss").await.ok();
    fleet.await_served(&REGIONS, &db, US).await;
}

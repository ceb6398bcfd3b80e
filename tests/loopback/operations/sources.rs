//! Moving the source.

use std::fs;

use anyhow::ensure;
use outrigger_demo::to_yaml;
use serde_json::json;

use super::*;
use crate::harness::{AP, EU, REGIONS, US};

#[tokio::test]
async fn another_source_is_compared_and_promoted_and_deletes_nothing() {
    let mut fleet = Fleet::init(&REGIONS).await;
    fs::create_dir(fleet.path("spare")).unwrap();
    fleet.start_hub(EU, "");
    fleet.start_hub(US, "--source-dir spare");
    fleet.start_hub(AP, "");
    fleet.cli("hub bootstrap").await.ok();
    fleet.join(&REGIONS).await;
    let (mut edited, same, lacking) =
        (fleet.deploy("edited", 0).await, fleet.deploy("same", 0).await, fleet.deploy("lacking", 0).await);

    let new = App::new("new", 0);
    edited.resource["spec"]["priority"] = json!(7);
    for name in ["members", "zone", "same", "lacking"] {
        fs::copy(fleet.path(&format!("source/{name}.yaml")), fleet.path(&format!("spare/{name}.yaml")))
            .unwrap();
    }
    fs::write(
        fleet.path("spare/apps.yaml"),
        to_yaml(&[edited.resource.clone(), new.resource.clone()]).unwrap(),
    )
    .unwrap();
    let await_differences = async |expected: &[&str]| {
        eventually("the spare source to be read", async || {
            let shown: serde_json::Value =
                serde_json::from_str(&fleet.cli("source promote us --dry-run -o json").await.stdout)?;
            let differences = shown["differences"].as_array().into_iter().flatten();
            let found = Vec::from_iter(
                differences.map(|it| format!("{} {}", it["change"], it["subject"]).replace('"', "")),
            );
            ensure!(found == expected, "it differs by {found:?}");
            Ok(())
        })
        .await;
    };
    // The spare source sees this file come and go, which in the primary one would be a deletion.
    await_differences(&["Update GlobalApp test/edited", "Create GlobalApp test/new"]).await;
    fs::remove_file(fleet.path("spare/lacking.yaml")).unwrap();
    await_differences(&[
        "Update GlobalApp test/edited",
        "Missing GlobalApp test/lacking",
        "Create GlobalApp test/new",
    ])
    .await;
    fleet.cli("source promote ap").await.fails_with(&["hub ap reads no source"]);
    assert!(fleet.status(US).await.unwrap().source.ends_with("/source"));

    fleet.kill(&["hub-eu"]);
    eventually("a leader", async || {
        ensure!(fleet.cli("source promote us").await.stdout.contains("now read from"));
        Ok(())
    })
    .await;
    fleet.await_served(&[US, AP], &new, EU).await;
    eventually("the missing app to be unclaimed", async || {
        ensure!(fleet.app(US, &lacking).await?.claim == "Unclaimed");
        Ok(())
    })
    .await;
    for app in [&edited, &same, &lacking] {
        fleet.await_served(&[US, AP], app, EU).await;
    }
    assert_nothing_moved(&fleet, US).await;
}

//! DNS beyond the hubs: DNSEndpoints for external-dns, and the chart's replica.

use anyhow::{Result, ensure};
use outrigger_demo::{Fleet, Region, SYSTEM_NAMESPACE, resolve, tool::Tool};
use serde_json::{Value, json};

use crate::support::*;

pub async fn upgrade(fleet: &Fleet, region: &Region, values: Value) -> Result<()> {
    let helm = fleet.helm(region).words("upgrade outrigger --reuse-values --values -");
    helm.arg(fleet.layout().chart()).input(values.to_string()).run().await.map(drop)
}

async fn await_published(fleet: &Fleet, words: &[&str]) -> Result<()> {
    eventually("the zone's condition Published", async || {
        let zone = get(fleet, source(fleet)?, "dnszone/global").await?;
        expect_in(&format!("{:?}", condition(&zone, "Published")?), words)
    })
    .await
}

/// No external-dns runs here. Hub ap's name server stands in for the provider's.
pub async fn start_writing_endpoints(fleet: &Fleet) -> Result<()> {
    let target = json!({"namespace": "default", "confirmAt": [fleet.region("ap")?.dns]});
    let publishers = json!({"spec": {"publishers": [{"name": "cloud", "dnsEndpoint": target}]}});
    patch(fleet, source(fleet)?, "dnszone/global", publishers).await?;
    await_published(fleet, &["false", "global/cloud", "cannot write DNSEndpoints"]).await?;

    let mut crd = definition("externaldns.k8s.io", "DNSEndpoint");
    crd["spec"]["versions"][0]["name"] = json!("v1alpha1");
    for region in fleet.regions() {
        fleet.apply(region, std::slice::from_ref(&crd)).await?;
        upgrade(fleet, region, json!({"hub": {"dnsEndpointNamespaces": ["default"]}})).await?;
    }
    await_endpoints(fleet, &regions(fleet)?, source(fleet)?).await?;
    await_published(fleet, &["true"]).await?;

    kubectl(fleet, source(fleet)?, "-n default delete dnsendpoint/cloud.web.global.test").await?;
    await_endpoints(fleet, &[source(fleet)?], source(fleet)?).await
}

pub async fn await_endpoints(fleet: &Fleet, clusters: &[&Region], active: &Region) -> Result<()> {
    let wanted = json!([{"dnsName": "web.global.test", "recordType": "A", "recordTTL": 5, "targets": [active.address]}]);
    for region in clusters {
        eventually(&format!("the DNSEndpoint in {}", region.cluster), async || {
            let found = get(fleet, region, "-n default dnsendpoint/cloud.web.global.test").await?;
            let is_current = found["metadata"]["labels"]["outrigger.dev/current"] == "true";
            ensure!(is_current && found["spec"]["endpoints"] == wanted, "it is {found}");
            Ok(())
        })
        .await?;
    }
    Ok(())
}

pub async fn the_charts_replica_answers_and_keeps_a_pin_through_a_restart(fleet: &Fleet) -> Result<()> {
    let ([eu, _, ap], path) = (regions(fleet)?, "/var/lib/outrigger-replica");
    let in_system = |arguments: &str| fleet.kubectl(ap).words(format!("-n {SYSTEM_NAMESPACE} {arguments}"));
    let outrigger = |arguments: &str| -> Tool { fleet.outrigger().words(arguments) };
    let identity = outrigger(&format!("dns add edge --address {}:30401", ap.address)).run().await?;
    let secret = "create secret generic outrigger-replica --from-file=identity.yaml=/dev/stdin";
    in_system(secret).input(identity).run().await?;
    fleet.in_node(ap, &format!("install -d -o 65532 -g 65532 {path}")).run().await?;
    let volume = json!({
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "replica",
        "hostPath": {"path": path},
    });
    fleet.apply(ap, &[object("v1", "PersistentVolume", "replica", "spec", volume)]).await?;
    let replica = json!({
        "enabled": true,
        "persistence": {"storageClass": "replica"},
        "service": {"type": "NodePort", "nodePort": 30401},
        "dns": {"service": {"type": "NodePort", "nodePort": 30054}},
    });
    upgrade(fleet, ap, json!({"dnsReplica": replica})).await?;
    let answers = async |expected: &Region| {
        eventually("the replica's answer", async || {
            let found = resolve((ap.address, 30054).into(), "pinned.global.test").await?;
            ensure!(found == [expected.address], "it is {found:?}");
            Ok(())
        })
        .await
    };
    let check = format!("dns check --no-delegation --server {}:30054 --server {}", ap.address, eu.dns);
    eventually("the replica to agree", async || outrigger(&check).run().await).await?;

    // It goes through the replica's other Service, which gets its endpoint separately.
    eventually("every server to take the pin", async || {
        let pinned = outrigger(&format!("dns pin pinned.global.test {}", ap.address)).run().await?;
        ensure!(pinned.matches("pinned to").count() == 4, "{pinned}");
        Ok(())
    })
    .await?;
    in_system("delete pod/outrigger-replica-0").run().await?;
    answers(ap).await?;

    outrigger("dns unpin pinned.global.test").run().await?;
    outrigger("dns remove edge").run().await?;
    upgrade(fleet, ap, json!({"dnsReplica": {"enabled": false}})).await
}

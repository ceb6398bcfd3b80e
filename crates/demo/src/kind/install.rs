//! Installing the chart in a cluster, by the steps that a user takes.

use anyhow::Result;
use serde_json::json;

use super::{DNS_NODE_PORT, HUB_NODE_PORT, HUB_VOLUME, SYSTEM_NAMESPACE, helm, kubectl};
use crate::{Layout, Region, image, layout, to_yaml, tool::Tool};

const CHART: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/chart.rs"));

/// No provisioner serves this class, so the hub's claim binds to our volume even where kind has one.
const STORAGE_CLASS: &str = "outrigger-demo";
const CLAIM: &str = "data-outrigger-hub-0";

pub(crate) fn write_chart(layout: &Layout) -> Result<()> {
    CHART.iter().try_for_each(|(name, contents)| layout::write(&layout.chart().join(name), contents))
}

/// Installs the release with a hub. Its agent follows once the hubs can issue a token.
pub(crate) async fn install(layout: &Layout, region: &Region, image: &str) -> Result<()> {
    let namespace = json!({
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": SYSTEM_NAMESPACE, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}},
    });
    kubectl(layout, region).words("create -f -").input(to_yaml(&[namespace])?).run().await?;
    provide_volume(layout, region).await?;
    claim_volume(layout, region).await?;
    create_secret(layout, region, "outrigger-hub", "identity.yaml", &layout.identity(region)).await?;

    let (repository, tag) = image::split_tag(image)?;
    let values = json!({
        "image": {"repository": repository, "tag": tag, "pullPolicy": "Never"},
        "hub": {
            "enabled": true,
            "persistence": {"size": "1Gi", "storageClass": STORAGE_CLASS},
            "service": {"type": "NodePort", "nodePort": HUB_NODE_PORT},
            "dns": {"service": {"type": "NodePort", "nodePort": DNS_NODE_PORT}},
        },
    });
    let install = helm(layout, region).words("install outrigger --values -").arg(layout.chart());
    install.input(values.to_string()).run().await.map(drop)
}

/// An empty one, for the hub's claim.
pub(crate) async fn provide_volume(layout: &Layout, region: &Region) -> Result<()> {
    let empty = format!("rm -rf {HUB_VOLUME}; install -d -o {0} -g {0} {HUB_VOLUME}", image::USER);
    Tool::new("docker").args(["exec", &region.node(), "sh", "-ec", &empty]).run().await?;
    let volume = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": "outrigger-hub"},
        "spec": {
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": STORAGE_CLASS,
            "claimRef": {"namespace": SYSTEM_NAMESPACE, "name": CLAIM},
            "hostPath": {"path": HUB_VOLUME},
        },
    });
    kubectl(layout, region).words("create -f -").input(to_yaml(&[volume])?).run().await.map(drop)
}

/// Ahead of the pod. If the scheduler misses the moment when a claim is bound, it leaves the pod for five minutes.
async fn claim_volume(layout: &Layout, region: &Region) -> Result<()> {
    let claim = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": CLAIM, "namespace": SYSTEM_NAMESPACE},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": STORAGE_CLASS,
            "resources": {"requests": {"storage": "1Gi"}},
        },
    });
    kubectl(layout, region).words("create -f -").input(to_yaml(&[claim])?).run().await?;
    let bound = format!(
        "-n {SYSTEM_NAMESPACE} wait pvc/{CLAIM} --for jsonpath={{.status.phase}}=Bound --timeout 90s"
    );
    kubectl(layout, region).words(bound).run().await.map(drop)
}

pub(crate) async fn install_agent(layout: &Layout, region: &Region) -> Result<()> {
    create_secret(layout, region, "outrigger-token", "token", &layout.token(region)).await?;
    let upgrade = helm(layout, region).words("upgrade outrigger --reuse-values --set agent.enabled=true");
    upgrade.arg(layout.chart()).run().await.map(drop)
}

async fn create_secret(
    layout: &Layout,
    region: &Region,
    name: &str,
    key: &str,
    file: &std::path::Path,
) -> Result<()> {
    let create = format!("-n {SYSTEM_NAMESPACE} create secret generic {name} --from-file={key}=/dev/stdin");
    kubectl(layout, region).words(create).input(std::fs::read_to_string(file)?).run().await.map(drop)
}

/// What a person would look at first, for a fleet that is about to be deleted.
pub(crate) async fn logs(layout: &Layout, region: &Region) -> String {
    let mut text = String::new();
    for what in [
        "get pods --all-namespaces",
        "get events --field-selector type=Warning",
        "logs statefulset/outrigger-hub --tail 15 --pod-running-timeout 1s",
        "logs deployment/outrigger-agent --tail 15 --pod-running-timeout 1s",
    ] {
        let command =
            kubectl(layout, region).words(format!("--request-timeout 3s -n {SYSTEM_NAMESPACE} {what}"));
        match command.run().await {
            Ok(output) => text += &format!("--- {}: {what}\n{output}\n", region.cluster),
            Err(error) => return text + &format!("--- {}: {error:#}\n", region.cluster),
        }
    }
    text
}

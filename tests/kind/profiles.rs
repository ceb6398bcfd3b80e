//! Members as SIG Multicluster's ClusterProfiles.

use anyhow::{Result, ensure};
use outrigger_demo::Fleet;
use serde_json::json;

use crate::{publishing::upgrade, support::*};

/// The CRD is a stand-in. The hub is not the primary source's, since any may write them.
pub async fn profiles_appear_and_follow_a_member(fleet: &Fleet) -> Result<()> {
    let [eu, _, ap] = regions(fleet)?;
    let mut crd = definition("multicluster.x-k8s.io", "ClusterProfile");
    crd["spec"]["versions"][0]["name"] = json!("v1alpha1");
    fleet.apply(ap, &[crd]).await?;
    upgrade(fleet, ap, json!({"hub": {"clusterProfileNamespace": "default"}})).await?;
    let await_profile = async |name: &str, is_joined: bool, label: &str, value: Option<&str>| {
        eventually(&format!("the ClusterProfile {name}"), async || {
            let found = get(fleet, ap, &format!("-n default clusterprofile/{name}")).await?;
            let holds = |kind| condition(&found, kind).is_ok_and(|(status, _)| status == is_joined);
            let is_labelled = found["metadata"]["labels"][label].as_str() == value;
            ensure!(holds("Joined") && holds("ControlPlaneHealthy") && is_labelled, "it is {found}");
            Ok(())
        })
        .await
    };
    for region in fleet.regions() {
        await_profile(&region.cluster, true, "outrigger.dev/region", Some(&region.name)).await?;
    }

    let mut member =
        object("outrigger.dev/v1alpha1", "ClusterMember", "spare", "spec", json!({"region": "ap"}));
    member["metadata"]["labels"] = json!({"tier": "spare"});
    fleet.apply(eu, &[member]).await?;
    await_profile("spare", false, "tier", Some("spare")).await?;
    kubectl(fleet, eu, "label clustermember/spare tier-").await?;
    await_profile("spare", false, "tier", None).await?;
    delete(fleet, "clustermember/spare").await?;
    eventually("its profile to go", async || {
        ensure!(!exists(fleet, ap, "-n default clusterprofile/spare").await?, "it is still there");
        Ok(())
    })
    .await?;
    fleet.wait_whole().await.map(drop)
}

//! Apps with data. The chaos suite has a real database.

use anyhow::Result;
use outrigger_demo::Fleet;
use serde_json::json;

use crate::support::*;

/// No operator runs here, so the test makes what one would: a PVC of its own, and a StatefulSet with a claim template.
pub async fn an_app_stays_with_the_pvcs_that_its_operator_made(fleet: &Fleet) -> Result<()> {
    let [eu, us, ap] = regions(fleet)?;
    let app = new_app(fleet, "queue", 0).await?;
    let trust = async |namespaces: serde_json::Value| {
        let change = json!({"spec": {"trustedNamespaces": namespaces}});
        patch(fleet, eu, "clustermember/us-1 clustermember/ap-1", change).await
    };
    trust(json!(["queue"])).await?;
    let broker = object("example.com/v1", "Broker", "broker", "spec", json!({}));
    let mut declared = plain_app(&app, us, &[broker, definition("example.com", "Broker")]);
    declared["spec"]["placement"] = json!({"prefer": ["us-1", "ap-1"]});
    roll_out(fleet, &app, &declared).await?;

    let uid = get(fleet, us, "-n queue broker/broker").await?["metadata"]["uid"].take();
    let owner = json!({"apiVersion": "example.com/v1", "kind": "Broker", "name": "broker", "uid": uid});
    let claim = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "", "resources": {"requests": {"storage": "1Mi"}}});
    let container =
        json!({"name": "broker", "image": app.image, "volumeMounts": [{"name": "log", "mountPath": "/log"}]});
    let labels = json!({"app": "broker"});
    let stateful_set = json!({
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        "volumeClaimTemplates": [{"metadata": {"name": "log"}, "spec": claim}],
    });
    let mut made = [
        object("v1", "PersistentVolumeClaim", "settings", "spec", claim),
        object("apps/v1", "StatefulSet", "broker", "spec", stateful_set),
    ];
    for object in &mut made {
        object["metadata"]["namespace"] = json!("queue");
        object["metadata"]["ownerReferences"] = json!([owner]);
    }
    fleet.apply(us, &made).await?;
    declare_until_status(fleet, &app, &declared, &["log-broker-0", "settings", "only in us-1"]).await?;

    declared["spec"]["data"] = json!("Disposable");
    roll_out(fleet, &app, &declared).await?;
    fleet.outrigger().words("app failover queue/queue --to ap-1").run().await?;
    delete(fleet, &resource(&app)).await?;
    for region in [us, ap] {
        kubectl(fleet, region, "delete crd/brokers.example.com").await?;
    }
    trust(json!(null)).await
}

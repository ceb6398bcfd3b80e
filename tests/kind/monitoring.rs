//! The chart's values for monitoring, on running pods.

use anyhow::{Context, Result, ensure};
use outrigger_demo::{Fleet, SYSTEM_NAMESPACE};
use serde_json::{Value, json};

use crate::{publishing::upgrade, support::*};

/// No Prometheus Operator runs here, so its CRDs are stand-ins. Nothing listens at the pods' own port 9.
pub async fn the_hub_and_the_agent_log_json_and_serve_metrics(fleet: &Fleet) -> Result<()> {
    let ap = fleet.region("ap")?;
    let in_system = |words: String| fleet.kubectl(ap).words(format!("-n {SYSTEM_NAMESPACE} {words}")).run();
    let definitions =
        ["ServiceMonitor", "PrometheusRule"].map(|kind| definition("monitoring.coreos.com", kind));
    fleet.apply(ap, &definitions).await?;
    in_system("wait --for=condition=Established --timeout=1m crd --all".into()).await?;
    in_system("create secret generic on-call --from-literal=url=http://127.0.0.1:9/".into()).await?;
    let monitoring = json!({"serviceMonitor": true, "rules": true, "dashboard": true, "otlpEndpoint": "http://127.0.0.1:9"});
    let hub = json!({"webhooks": [{"secret": "on-call", "slack": true}]});
    upgrade(fleet, ap, json!({"logFormat": "json", "monitoring": monitoring, "hub": hub})).await?;
    in_system("get servicemonitor/outrigger prometheusrule/outrigger configmap/outrigger-dashboard".into())
        .await?;

    for (part, workload) in [("hub", "statefulset"), ("agent", "deployment")] {
        in_system(format!("rollout status --timeout 3m {workload}/outrigger-{part}")).await?;
        eventually(&format!("the {part}'s log and metrics"), async || {
            let log = in_system(format!("logs {workload}/outrigger-{part}")).await?;
            let is_json = |line| serde_json::from_str::<Value>(line).is_ok_and(|line| line.is_object());
            ensure!(!log.is_empty() && log.lines().all(is_json), "its log is {log}");
            // As a ServiceMonitor would find it.
            let selector = format!("-l kubernetes.io/service-name=outrigger-{part}-metrics");
            let slices = get(fleet, ap, &format!("-n {SYSTEM_NAMESPACE} endpointslices {selector}")).await?;
            let slice = &slices["items"][0];
            let pod = slice["endpoints"][0]["targetRef"]["name"].as_str().context("no pod is selected")?;
            let port = &slice["ports"][0]["port"];
            let path = format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}/pods/{pod}:{port}/proxy/metrics");
            expect_in(&in_system(format!("get --raw {path}")).await?, &["outrigger_certificate_"])
        })
        .await?;
    }
    fleet.wait_whole().await.map(drop)
}

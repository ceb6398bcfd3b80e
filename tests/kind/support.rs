//! What the steps share. They fail by returning errors, never by panicking, so that the clean-up runs.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use outrigger_demo::{Fleet, Region, WebApp, asking_again, fetch, tool::Tool, wait};
use serde_json::{Value, json};

/// Many steps wait at once, and kubectl is costly. So an attempt that fails is followed by a pause of several times
/// its own length, which leaves the machine to the clusters.
pub async fn eventually<T>(what: &str, attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    wait::until(what, Duration::from_secs(150), async || {
        let started = Instant::now();
        let outcome = attempt().await;
        if outcome.is_err() {
            tokio::time::sleep((started.elapsed() * 8).min(Duration::from_secs(3))).await;
        }
        outcome
    })
    .await
}

/// For the promises that something does not happen.
pub async fn throughout(duration: Duration, check: impl AsyncFn() -> Result<()>) -> Result<()> {
    let end = tokio::time::Instant::now() + duration;
    while tokio::time::Instant::now() < end {
        check().await?;
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    check().await
}

pub fn regions(fleet: &Fleet) -> Result<[&Region; 3]> {
    Ok([fleet.region("eu")?, fleet.region("us")?, fleet.region("ap")?])
}

pub fn source(fleet: &Fleet) -> Result<&Region> {
    fleet.region("eu")
}

/// Another copy of the demo's app, in a namespace of its own name that exists only in the source.
pub async fn new_app(fleet: &Fleet, name: &str, port: u16) -> Result<WebApp> {
    let app = WebApp { namespace: name.to_owned(), name: name.to_owned(), port, ..fleet.web() };
    fleet.apply(source(fleet)?, &[app.namespace_object()]).await?;
    Ok(app)
}

/// A GlobalApp with no route and one site, whose updates and deletion wait for nothing.
pub fn plain_app(app: &WebApp, region: &Region, manifests: &[Value]) -> Value {
    let mut declared = app.global_app(&[region], 0);
    let placement = declared["spec"]["placement"].take();
    declared["spec"] = json!({"manifests": manifests, "placement": placement, "rollout": {"soak": "0s"}, "failover": {"drain": "0s"}});
    declared
}

pub fn object(api_version: &str, kind: &str, name: &str, field: &str, value: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, field: value})
}

/// A CRD that takes any content.
pub fn definition(group: &str, kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]});
    let mut crd = object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        &format!("{plural}.{group}"),
        "spec",
        spec,
    );
    crd["metadata"]["annotations"] = json!({"api-approved.kubernetes.io": "unapproved, for a test"});
    crd
}

pub async fn patch(fleet: &Fleet, region: &Region, what: &str, patch: Value) -> Result<()> {
    fleet
        .kubectl(region)
        .words("patch --type merge")
        .words(what)
        .arg("-p")
        .arg(patch.to_string())
        .run()
        .await
        .map(drop)
}

/// Declares it, and waits until its status, which is then about this generation, says all of `words`.
pub async fn declare_until_status(
    fleet: &Fleet,
    app: &WebApp,
    declared: &Value,
    words: &[&str],
) -> Result<()> {
    fleet.apply(source(fleet)?, std::slice::from_ref(declared)).await?;
    eventually("its status", async || expect_in(&current(fleet, app).await?["status"].to_string(), words))
        .await
}

/// Declares it, and waits until every site has rolled that out.
pub async fn roll_out(fleet: &Fleet, app: &WebApp, declared: &Value) -> Result<()> {
    fleet.apply(source(fleet)?, std::slice::from_ref(declared)).await?;
    eventually("the rollout", async || {
        let found = current(fleet, app).await?;
        let is = |kind| condition(&found, kind).map(|(status, _)| status);
        ensure!(is("Ready")? && !is("Reconciling")? && !is("Stalled")?, "its status is {}", found["status"]);
        Ok(())
    })
    .await
}

/// The app's GlobalApp, once its status is about its present generation.
pub async fn current(fleet: &Fleet, app: &WebApp) -> Result<Value> {
    let path = format!("/apis/{}/namespaces/{}/globalapps", outrigger_api::API_VERSION, app.namespace);
    let request = kube::core::Request::new(path).get(&app.name, &Default::default())?;
    let found: Value = fleet.kubernetes(source(fleet)?).await?.request(request).await?;
    ensure!(found["status"]["observedGeneration"] == found["metadata"]["generation"], "its status is old");
    Ok(found)
}

/// The app's GlobalApp, as kubectl's arguments.
pub fn resource(app: &WebApp) -> String {
    format!("-n {} globalapp/{}", app.namespace, app.name)
}

pub async fn kubectl(fleet: &Fleet, region: &Region, arguments: &str) -> Result<String> {
    fleet.kubectl(region).words(arguments).run().await
}

pub async fn json(tool: Tool) -> Result<Value> {
    Ok(serde_json::from_str(&tool.words("-o json").run().await?)?)
}

pub async fn get(fleet: &Fleet, region: &Region, what: &str) -> Result<Value> {
    json(fleet.kubectl(region).arg("get").words(what)).await
}

pub async fn exists(fleet: &Fleet, region: &Region, what: &str) -> Result<bool> {
    Ok(!kubectl(fleet, region, &format!("get --ignore-not-found -o name {what}")).await?.is_empty())
}

pub async fn wait_ready(fleet: &Fleet, what: &str) -> Result<()> {
    kubectl(fleet, source(fleet)?, &format!("wait --for=condition=Ready --timeout=2m {what}")).await.map(drop)
}

pub async fn delete(fleet: &Fleet, what: &str) -> Result<()> {
    kubectl(fleet, source(fleet)?, &format!("delete --timeout=2m {what}")).await.map(drop)
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Whether a resource's condition is true, and its message.
pub fn condition<'a>(object: &'a Value, kind: &str) -> Result<(bool, &'a str)> {
    let found = items(&object["status"]["conditions"]).iter().find(|condition| condition["type"] == kind);
    let found = found.with_context(|| format!("no {kind} condition in {}", object["status"]))?;
    Ok((found["status"] == "True", found["message"].as_str().unwrap_or_default()))
}

/// The UIDs of an app's objects and pods in one cluster. They are equal only if nothing was recreated.
pub async fn uids(fleet: &Fleet, region: &Region, app: &WebApp) -> Result<Vec<String>> {
    let list = get(fleet, region, &format!("-n {} deployments,services,pods", app.namespace)).await?;
    let live = items(&list["items"]).iter().filter(|item| item["metadata"]["deletionTimestamp"].is_null());
    let uids: Vec<_> = live.map(|item| item["metadata"]["uid"].to_string()).collect();
    ensure!(uids.len() == 3, "{} has {} live objects of {}, not 3", region.cluster, uids.len(), app.id());
    Ok(uids)
}

pub async fn expect_served(fleet: &Fleet, app: &WebApp, from: &Region) -> Result<()> {
    let (served_by, _) = asking_again(async || fleet.visit(app).await).await?;
    ensure!(served_by == from, "{} is served from {}, not {}", app.id(), served_by.cluster, from.cluster);
    Ok(())
}

/// The app's page in one region, whatever DNS says.
pub async fn page_at(region: &Region, app: &WebApp) -> Result<String> {
    asking_again(async || fetch((region.address, app.port).into(), &app.hostname()).await).await
}

/// `demo/web` is whole, and its trail shows that it never left the source's cluster.
pub async fn expect_web_undisturbed(fleet: &Fleet) -> Result<()> {
    let (eu, web) = (source(fleet)?, fleet.web());
    let active = fleet.wait_ready(&web, 1).await?;
    let events = fleet.events_at(eu, &web.id(), 0).await?;
    let is_quiet = events.iter().all(|event| !["SiteDown", "TrafficMoved"].contains(&&*event.kind));
    let story: Vec<_> = events.iter().map(|event| &event.message).collect();
    ensure!(active == eu && is_quiet, "demo/web was disturbed: {story:?}");
    Ok(())
}

pub fn expect_in(text: &str, parts: &[&str]) -> Result<()> {
    for part in parts {
        ensure!(text.contains(part), "expected {part:?} in:\n{text}");
    }
    Ok(())
}

/// A command for a shell that has sourced the demo's `env`.
pub fn shell(fleet: &Fleet, command: &str) -> Tool {
    Tool::new("sh").args(["-euc", &format!(". \"$0\"; {command}")]).arg(fleet.layout().env())
}

pub async fn kdig(region: &Region, question: &str) -> Result<String> {
    Tool::new("kdig").words(format!("@{} -p {} {question}", region.dns.ip(), region.dns.port())).run().await
}

//! What the steps share. They fail by returning errors, never by panicking, so that the clean-up runs.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use outrigger_demo::{Fleet, Region, WebApp, asking_again, fetch, tool::Tool, wait};
use serde_json::Value;

pub async fn eventually<T>(what: &str, attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    wait::until(what, Duration::from_secs(150), attempt).await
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

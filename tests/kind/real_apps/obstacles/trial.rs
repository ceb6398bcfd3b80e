//! One tiny app in a namespace of its own, and its `FailoverReady`.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use outrigger_demo::{Fleet, Region, WebApp, progress, wait};
use outrigger_model::status::FAILOVER_READY;
use serde_json::{Value, json};

use crate::support::*;

/// How soon an obstacle must show.
const BOUND: Duration = Duration::from_secs(60);

pub struct Trial<'a> {
    pub fleet: &'a Fleet,
    pub app: WebApp,
    pub active: &'a Region,
    pub target: &'a Region,
    pub declared: Value,
}

impl<'a> Trial<'a> {
    /// Its one pod sleeps, and it has no route and no standby.
    pub async fn new(fleet: &'a Fleet, name: &str, port: u16) -> Result<Self> {
        let [_, active, target] = regions(fleet)?;
        let app = new_app(fleet, &format!("obstacle-{name}"), port).await?;
        for region in [active, target] {
            fleet.apply(region, &[app.namespace_object()]).await?;
        }
        let mut deployment = app.manifests().swap_remove(0);
        let container = json!({
            "name": "web",
            "image": "shop:1",
            "command": ["sleep", "3600"],
            "resources": {"requests": {"cpu": "2m"}},
        });
        deployment["spec"]["template"]["spec"] =
            json!({"terminationGracePeriodSeconds": 1, "containers": [container]});
        let mut declared = plain_app(&app, active, &[deployment]);
        declared["spec"]["placement"]["allowedRegions"] = json!([active.name, target.name]);
        Ok(Self { fleet, app, active, target, declared })
    }

    pub fn spec(&mut self) -> &mut Value {
        &mut self.declared["spec"]
    }

    pub fn pod(&mut self) -> &mut Value {
        &mut self.spec()["manifests"][0]["spec"]["template"]["spec"]
    }

    pub fn container(&mut self) -> &mut Value {
        &mut self.pod()["containers"][0]
    }

    pub fn add_manifest(&mut self, manifest: Value) {
        if let Some(manifests) = self.spec()["manifests"].as_array_mut() {
            manifests.push(manifest);
        }
    }

    /// A Service on the app's node port.
    pub fn add_service(&mut self) {
        self.add_manifest(self.app.manifests().swap_remove(1));
    }

    pub fn add_route(&mut self, check: Value) {
        self.add_service();
        let service = json!({"name": self.app.name, "port": 80});
        let route =
            json!({"hostname": self.app.hostname(), "service": service, "healthCheck": check, "ttl": "1s"});
        self.spec()["routes"] = json!([route]);
    }

    /// Changes the pod in the target alone.
    pub fn override_in_target(&mut self, path: &str, value: Value) {
        let operation = json!({"op": "add", "path": format!("/spec/template/spec{path}"), "value": value});
        let patch = json!({"target": {"kind": "Deployment"}, "json": [operation]});
        self.spec()["overrides"] = json!([{"clusters": [self.target.cluster], "patches": [patch]}]);
    }

    pub async fn declare(&self) -> Result<()> {
        self.fleet.apply(source(self.fleet)?, std::slice::from_ref(&self.declared)).await
    }

    /// Into the app's namespace in one cluster.
    pub async fn put(&self, region: &Region, mut object: Value) -> Result<()> {
        object["metadata"]["namespace"] = self.app.namespace.as_str().into();
        self.fleet.apply(region, &[object]).await
    }

    pub async fn in_target(&self, arguments: &str) -> Result<String> {
        kubectl(self.fleet, self.target, &format!("-n {} {arguments}", self.app.namespace)).await
    }

    pub async fn failover_ready(&self) -> Result<(bool, String)> {
        let app = self.fleet.app(&self.app.id()).await?;
        let found = outrigger_demo::condition(&app, FAILOVER_READY)?;
        Ok((found.status, found.message.clone()))
    }

    pub async fn declare_until_ready(&self) -> Result<()> {
        self.declare().await?;
        eventually("FailoverReady", async || {
            let (is_ready, message) = self.failover_ready().await?;
            ensure!(is_ready, "it is false: {message}");
            Ok(())
        })
        .await
    }

    pub async fn expect_blocked(&self, words: &[&str]) -> Result<()> {
        let started = Instant::now();
        let message = wait::until("FailoverReady to name the obstacle", BOUND, async || {
            let (is_ready, message) = self.failover_ready().await?;
            ensure!(!is_ready, "it is true");
            expect_in(&message, words).map(|()| message)
        })
        .await?;
        progress(format!("  {} after {} s: {message}", self.app.name, started.elapsed().as_secs()));
        Ok(())
    }

    pub async fn delete(&self) -> Result<()> {
        delete(self.fleet, &resource(&self.app)).await
    }
}

//! The fleet between scenarios: made ready for the first, and put right after each.

use std::{cell::RefCell, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::future::{join_all, select_ok};
use outrigger_demo::{Fleet, Region, condition, site, wait};
use serde_json::Value;
use tokio::time::timeout;

use crate::{
    app::{App, SITES},
    fault::{self, Fault, Kind},
};

/// For a node to boot, its site to be healthy for 30 s, and a surplus site to drain, on a busy machine.
const PATIENCE: Duration = Duration::from_secs(240);
const WRITER_PATIENCE: Duration = Duration::from_secs(180);
/// For the commands that cause or end one fault.
const COMMAND_PATIENCE: Duration = Duration::from_secs(120);

pub struct Stage<'a> {
    pub fleet: &'a Fleet,
    /// Kept here, and not by the scenario, so that an interrupted one leaves none behind.
    in_force: RefCell<Vec<Fault>>,
}

pub fn source(fleet: &Fleet) -> Result<&Region> {
    fleet.region("eu")
}

/// Another region in which the app has a site. With one standby, it is that.
pub async fn standby<'a>(fleet: &'a Fleet, active: &Region) -> Result<&'a Region> {
    let app = fleet.app(&fleet.web().id()).await?;
    let has_site = |region: &&Region| *region != active && site(&app, region).is_ok();
    fleet.regions().iter().find(has_site).context("there is no standby")
}

/// Moves the raft leader into the region, or out of it, unless that is so already.
pub async fn place_leader(fleet: &Fleet, region: &Region, is_inside: bool) -> Result<()> {
    if (fleet.wait_whole().await? == region) != is_inside {
        let elsewhere = fleet.others(region).first().copied().filter(|_| !is_inside);
        fleet.move_leader(elsewhere.unwrap_or(region)).await?;
    }
    Ok(())
}

/// Until `writer` serves the app, `standby` is healthy, and the app could fail over.
pub async fn wait_for_writer(fleet: &Fleet, id: &str, writer: &Region, standby: &Region) -> Result<()> {
    wait::until(
        &format!("{} to write, beside {}", writer.cluster, standby.cluster),
        WRITER_PATIENCE,
        async || {
            let app = fleet.app(id).await?;
            for (region, phase) in [(writer, "Serving"), (standby, "Running")] {
                let found = site(&app, region)?;
                ensure!(found.health == "Healthy" && found.phase == phase, "{found:?}; {}", app.waiting);
            }
            let ready = condition(&app, "FailoverReady")?;
            ensure!(
                ready.status || outrigger_model::status::is_manual_by_choice(&ready.reason),
                "{}",
                ready.message
            );
            Ok(())
        },
    )
    .await
}

pub fn demo_declaration(fleet: &Fleet) -> Result<Value> {
    Ok(App::demo(fleet).declaration(&[source(fleet)?, fleet.region("us")?]))
}

pub async fn declare_demo_app(fleet: &Fleet) -> Result<()> {
    fleet.apply(source(fleet)?, &[demo_declaration(fleet)?]).await
}

impl<'a> Stage<'a> {
    pub fn new(fleet: &'a Fleet) -> Self {
        Self { fleet, in_force: RefCell::default() }
    }

    pub async fn prepare(&self) -> Result<()> {
        let (fleet, app) = (self.fleet, App::demo(self.fleet));
        fault::check_tools(fleet).await?;
        declare_demo_app(fleet).await?;
        wait::until("the app's new revision", PATIENCE, async || {
            // An old pod that went during a scenario would look like a deletion, and could fail a request.
            for site in fleet.app(&app.web.id()).await?.sites {
                let get = format!("-n {} get pods -l app={} -o", app.web.namespace, app.web.name);
                let each =
                    "jsonpath={range .items[*]}[{.spec.containers[0].envFrom[0].configMapRef.name}]{end}";
                let pods = fleet.kubectl(fleet.region(&site.cluster)?).words(get).arg(each).run().await?;
                ensure!(pods == format!("[{}]", app.settings()), "{} is still rolling it out", site.cluster);
            }
            Ok(())
        })
        .await
    }

    pub async fn begin(&self, fault: &Fault, apps: &[App]) -> Result<()> {
        self.in_force.borrow_mut().push(fault.clone());
        let begun = async { timeout(COMMAND_PATIENCE, fault.begin(self.fleet, apps)).await? };
        begun.await.with_context(|| format!("could not cause the fault \"{fault}\""))
    }

    pub async fn end(&self, fault: &Fault, apps: &[App]) -> Result<()> {
        let ended = async { timeout(COMMAND_PATIENCE, fault.end(self.fleet, apps)).await? }.await;
        self.in_force.borrow_mut().retain(|other| other != fault);
        ended.with_context(|| format!("could not end the fault \"{fault}\""))
    }

    pub fn in_force(&self) -> Vec<Fault> {
        self.in_force.borrow().clone()
    }

    pub async fn end_all(&self) -> Result<()> {
        let (faults, apps) = (self.in_force(), [App::demo(self.fleet)]);
        // Nothing else can be ended in a frozen node.
        let (freezes, others): (Vec<_>, _) =
            faults.into_iter().partition(|fault| fault.kind == Kind::RegionFreeze);
        let mut outcomes = Vec::new();
        for faults in [freezes, others] {
            outcomes.extend(join_all(faults.iter().map(|fault| self.end(fault, &apps))).await);
        }
        outcomes.into_iter().collect()
    }

    /// `None` if no hub knows of one just now.
    pub async fn leader(&self) -> Option<&'a Region> {
        let fleet = self.fleet;
        let opinions = fleet.regions().iter().map(|region| {
            Box::pin(async move {
                let status = fleet.status_at(region).await?;
                let leader = status.hubs.iter().find(|hub| hub.leader && status.current);
                fleet.region(&leader.context("it knows of no leader")?.name)
            })
        });
        Some(timeout(Duration::from_secs(1), select_ok(opinions)).await.ok()?.ok()?.0)
    }

    /// Waits until the app has just its active site and its standby, both healthy, and tells which is active.
    pub async fn settle(&self, app: &App) -> Result<&'a Region> {
        wait::until(&format!("{} to settle", app.web.id()), PATIENCE, async || {
            let status = self.fleet.app(&app.web.id()).await?;
            ensure!(status.claim == "Declared", "it is {}", status.claim);
            for site in &status.sites {
                let is_well = site.health == "Healthy" && matches!(&*site.phase, "Serving" | "Running");
                ensure!(is_well, "{} is {} and {}: {}", site.cluster, site.health, site.phase, site.reason);
            }
            let work = condition(&status, "Reconciling")?;
            ensure!(!work.status, "{}", work.message);
            ensure!(status.sites.len() == SITES, "it has {} sites", status.sites.len());
            self.fleet.check_whole().await?;
            self.fleet.check_ready(&app.web, SITES - 1).await
        })
        .await
    }
}

//! What each scenario does to a database that writes in eu, with a standby in us.

use std::{cell::Cell, time::Duration};

use anyhow::{Context, Result, ensure};
use outrigger_demo::{Region, SYSTEM_NAMESPACE, progress, wait};
use outrigger_promises::Millis;
use tokio::time::sleep;

use super::{
    database::{self, Database, PATIENCE},
    record::Recording,
};
use crate::{
    app::App,
    fault::{Kind, Node},
    record::Clock,
    stage::Stage,
};

pub struct Play<'a> {
    pub stage: &'a Stage<'a>,
    pub database: &'a Database<'a>,
    pub recording: &'a Recording,
    pub clock: Clock,
    pub lease: Duration,
    pub old: &'a Region,
    pub new: &'a Region,
    /// When the fault or the order came that moves the writer.
    pub cause: Cell<Option<Millis>>,
}

impl Play<'_> {
    pub fn mark(&self) {
        self.cause.set(Some(self.clock.now()));
    }

    pub async fn strike(&self, kind: Kind) -> Result<()> {
        let (fault, apps) = (kind.on(self.old), [App::demo(self.stage.fleet)]);
        progress(format!("  {fault}"));
        self.stage.begin(&fault, &apps).await?;
        self.mark();
        wait::until("the fault to take hold", PATIENCE, async || fault.proof(self.stage.fleet, &apps).await)
            .await
            .map(drop)
    }

    /// Until the region has accepted a second's worth of writes from now on.
    pub async fn writes_in(&self, region: &Region) -> Result<()> {
        let since = self.clock.now();
        wait::until(&format!("{} to accept writes", region.cluster), PATIENCE, async || {
            let accepted = self.recording.seen().accepted;
            let count =
                accepted.iter().filter(|write| write.region == region.name && write.asked > since).count();
            ensure!(
                count >= 10,
                "it has accepted {count}; the app waits for: {}",
                self.database.status().await?.waiting
            );
            Ok(())
        })
        .await
    }

    /// The client goes on trying the old writer until that has come back as a standby.
    pub async fn heal_after_the_move(&self) -> Result<()> {
        self.writes_in(self.new).await?;
        wait::until("DNS to follow", PATIENCE, async || {
            self.recording.seen().answered.get(&self.new.name).copied().context("it has not")
        })
        .await?;
        self.stage.end_all().await?;
        let has_replicas = self.database.declared["spec"]["singleWriter"]["standby"] == "Replica";
        wait::until("the old writer to stand by", PATIENCE, async || {
            let pods = self
                .database
                .kubectl(self.old, "get pods -l app=db -o jsonpath={.items[*].metadata.labels}")
                .run()
                .await?;
            ensure!(
                (pods.is_empty() && !has_replicas)
                    || (pods.contains("none") && database::rows(self.old).await.is_ok()),
                "it has {pods}"
            );
            Ok(())
        })
        .await?;
        self.writes_in(self.new).await
    }

    pub async fn lose_region(&self, kind: Kind) -> Result<()> {
        self.stage.fleet.move_leader(self.old).await?;
        self.strike(kind).await?;
        self.heal_after_the_move().await
    }

    /// A paused container's kernel still accepts connections, and so passes a TCP probe, which a frozen machine would not.
    /// Cutting it off also leaves the thawed writer with nothing but its guard to stop it.
    pub async fn freeze_region(&self) -> Result<()> {
        self.stage.fleet.move_leader(self.old).await?;
        self.strike(Kind::Partition).await?;
        let cut = self.cause.get();
        self.strike(Kind::RegionFreeze).await?;
        self.cause.set(cut);
        self.writes_in(self.new).await?;
        self.stage.end(&Kind::RegionFreeze.on(self.old), &[]).await?;
        self.heal_after_the_move().await
    }

    /// The relays keep the writer going, so nothing moves until they are lost too.
    pub async fn lose_agent(&self) -> Result<()> {
        self.strike(Kind::AgentKill).await?;
        self.strike(Kind::ApiDown).await?;
        sleep(self.lease + Duration::from_secs(2)).await;
        self.writes_in(self.old).await?;
        let node = Node(self.stage.fleet, self.old);
        progress("  the relays are frozen");
        node.signal("relay", "STOP").await?;
        self.mark();
        let moved = self.writes_in(self.new).await;
        node.signal("relay", "CONT").await?;
        moved?;
        self.heal_after_the_move().await
    }

    /// An election, and an upgrade of the agent and its relays to another image, must not restart the writer.
    pub async fn upgrade_control_plane(&self) -> Result<()> {
        let (fleet, before) = (self.stage.fleet, self.database.writer_process(self.old).await?);
        let kubectl =
            |arguments: &str| fleet.kubectl(self.old).args(["-n", SYSTEM_NAMESPACE]).words(arguments);
        let image =
            kubectl("get deployment/outrigger-agent -o jsonpath={.spec.template.spec.containers[0].image}")
                .run()
                .await?;
        let (repository, tag) = image.rsplit_once(':').context("the agent's image has no tag")?;
        let (other, from) = (format!("{tag}x"), format!("docker.io/library/{repository}"));
        fleet
            .in_node(self.old, &format!("ctr -n k8s.io images tag --force {from}:{tag} {from}:{other}"))
            .run()
            .await?;
        progress("  the chart is upgraded to another image, beside the leader");
        fleet.move_leader(self.old).await?;
        let upgrade = fleet
            .helm(self.old)
            .words(format!("upgrade outrigger --reuse-values --wait --set image.tag={other}"));
        upgrade.arg(fleet.layout().chart()).run().await?;
        fleet.wait_whole().await?;
        sleep(self.lease).await;
        self.database.wait_settled(self.old, self.new).await?;
        ensure!(self.database.writer_process(self.old).await? == before, "the writer was restarted");
        Ok(())
    }

    pub async fn switch_over(&self) -> Result<()> {
        progress("  an operator moves the writer");
        self.mark();
        self.database.command("failover", &format!("--to {} --timeout 3m", self.new.cluster)).run().await?;
        self.heal_after_the_move().await
    }

    /// Nothing moves until a person has fenced the old writer, and then overridden a `verify` that fails.
    pub async fn fence_by_hand(&self) -> Result<()> {
        let (database, old) = (self.database, &self.old.cluster);
        let refusal = database.command("fence", old).refused().await?;
        ensure!(refusal.contains("still has the right to write"), "{refusal}");
        database::connect(self.new, "postgres").await?.batch_execute("select pg_wal_replay_pause()").await?;
        self.strike(Kind::Partition).await?;
        database.wait_explained(&format!("outrigger app fence {} {old}", database.id())).await?;
        sleep(self.lease).await;
        self.writes_in(self.old).await?;
        progress("  a person stops the old writer, and says so");
        // The agent there is cut off and would undo a scale to zero, so it is the data that they take away.
        Node(self.stage.fleet, self.old).run(&format!("chmod 0 /var/lib/{}", database.namespace)).await?;
        Node(self.stage.fleet, self.old).signal("postgres", "KILL").await?;
        self.mark();
        database.command("fence", old).run().await?;
        database.wait_explained("exit code 3; its log ends: the replica has not replayed").await?;
        database.command("override", "verify").run().await?;
        self.writes_in(self.new).await?;
        self.stage.end_all().await?;
        wait::until("the old writer's pod to be replaced", PATIENCE, async || {
            let labels =
                database.kubectl(self.old, "get pod/db-0 -o jsonpath={.metadata.labels}").run().await?;
            ensure!(labels.contains("none"), "it has {labels}");
            Ok(())
        })
        .await?;
        Node(self.stage.fleet, self.old).run(&format!("chmod 755 /var/lib/{}", database.namespace)).await?;
        self.heal_after_the_move().await
    }
}

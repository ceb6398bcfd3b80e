//! `deploy/examples/postgres.yaml` on kind, in a namespace of its own.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use outrigger_demo::{Fleet, Region, tool::Tool, wait};
use outrigger_wire::admin;
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_postgres::{Client, NoTls};

use super::ground;
use crate::stage;

const EXAMPLE: &str = include_str!("../../../deploy/examples/postgres.yaml");
const PORT: u16 = 30432;
pub const HOSTNAME: &str = "db.global.test";
pub const PATIENCE: Duration = Duration::from_secs(180);
const CONNECT_PATIENCE: Duration = Duration::from_secs(2);

pub async fn connect(region: &Region, user: &str) -> Result<Client> {
    let settings =
        format!("host={} port={PORT} user={user} password=change-me dbname=postgres", region.address);
    let (client, connection) = timeout(CONNECT_PATIENCE, tokio_postgres::connect(&settings, NoTls)).await??;
    tokio::spawn(connection);
    Ok(client)
}

/// The ids of the writes that a region's database holds.
pub async fn rows(region: &Region) -> Result<BTreeSet<i64>> {
    let rows = connect(region, "postgres").await?.query("select id from writes", &[]).await?;
    Ok(rows.iter().map(|row| row.get(0)).collect())
}

pub struct Database<'a> {
    pub fleet: &'a Fleet,
    pub namespace: String,
    secret: Value,
    pub declared: Value,
}

impl<'a> Database<'a> {
    /// Changes only what kind lacks: a registry, a load balancer and a volume provisioner.
    pub fn new(fleet: &'a Fleet) -> Result<Self> {
        let namespace = format!("db-{:06x}", rand::random::<u32>() >> 8);
        let text = (EXAMPLE.replace("namespace: default", &format!("namespace: {namespace}")))
            .replace("image: postgres:15", &format!("image: {}", ground::IMAGE))
            .replace(
                "postgresql://postgres:change-me@backups.example.com:5432/postgres",
                &ground::store_url(fleet)?,
            )
            .replace("db.global.example.com port=5432", &format!("{HOSTNAME} port={PORT}"))
            .replace("db.global.example.com", HOSTNAME)
            .replace("type: LoadBalancer", "type: NodePort")
            .replace("- {port: 5432}", &format!("- {{port: 5432, nodePort: {PORT}}}"));
        let objects = outrigger_api::read_objects("postgres.yaml", text.as_bytes())?;
        let [secret, declared] =
            objects.try_into().ok().context("the example is not a Secret and a GlobalApp")?;
        Ok(Self { fleet, namespace, secret, declared })
    }

    pub fn id(&self) -> String {
        format!("{}/db", self.namespace)
    }

    pub async fn status(&self) -> Result<admin::App> {
        self.fleet.app(&self.id()).await
    }

    /// `outrigger app VERB APP ARGUMENTS`.
    pub fn command(&self, verb: &str, arguments: &str) -> Tool {
        self.fleet.outrigger().args(["app", verb, &self.id()]).words(arguments)
    }

    pub fn kubectl(&self, region: &Region, arguments: &str) -> Tool {
        self.fleet.kubectl(region).args(["--request-timeout", "20s", "-n", &self.namespace]).words(arguments)
    }

    pub async fn start(&self, writer: &Region, standby: &Region) -> Result<()> {
        try_join_all(self.fleet.regions().iter().map(|region| self.make_volume(region))).await?;
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}});
        self.fleet
            .apply(stage::source(self.fleet)?, &[namespace, self.secret.clone(), self.declared.clone()])
            .await?;
        self.wait_settled(writer, standby).await?;
        wait::until("the table", PATIENCE, async || {
            Ok(connect(writer, "app")
                .await?
                .batch_execute("create table if not exists writes (id bigint primary key)")
                .await?)
        })
        .await
    }

    pub async fn declare(&self, edited: &Value) -> Result<()> {
        self.fleet.apply(stage::source(self.fleet)?, std::slice::from_ref(edited)).await
    }

    async fn make_volume(&self, region: &Region) -> Result<()> {
        let path = format!("/var/lib/{}", self.namespace);
        self.fleet.in_node(region, &format!("install -d -o 999 -g 999 {path}")).run().await?;
        let spec = json!({
            "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": path},
            "claimRef": {"namespace": self.namespace, "name": "db"},
        });
        let volume = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": self.namespace}, "spec": spec});
        self.fleet.apply(region, &[volume]).await
    }

    pub async fn wait_settled(&self, writer: &Region, standby: &Region) -> Result<()> {
        stage::wait_for_writer(self.fleet, &self.id(), writer, standby).await
    }

    /// Until `app explain` says so.
    pub async fn wait_explained(&self, words: &str) -> Result<()> {
        wait::until(&format!("`app explain` to say {words:?}"), PATIENCE, async || {
            let said = self.command("explain", "").run().await?;
            ensure!(said.contains(words), "{said}");
            Ok(())
        })
        .await
    }

    /// It changes if the writer's pod is replaced or its container restarts.
    pub async fn writer_process(&self, region: &Region) -> Result<String> {
        self.kubectl(region, "get pod/db-0 -o jsonpath={.status.containerStatuses[0].containerID}")
            .run()
            .await
    }

    /// What a person would look at first.
    pub async fn logs(&self) -> String {
        let mut text = String::new();
        for region in self.fleet.regions() {
            for what in [
                "get pods,jobs,pvc",
                "logs pod/db-0 --all-containers --tail 15",
                "get events --field-selector type=Warning",
            ] {
                let said =
                    self.kubectl(region, what).run().await.unwrap_or_else(|error| format!("{error:#}"));
                text += &format!("--- {}: {what}\n{said}\n", region.cluster);
            }
        }
        text
    }

    /// Returns once its last backup is taken, and its sites are gone.
    pub async fn delete(&self) -> Result<()> {
        let source = stage::source(self.fleet)?;
        self.fleet
            .kubectl(source)
            .words(format!("-n {} delete globalapp/db --timeout 2m", self.namespace))
            .run()
            .await?;
        let delete = format!(
            "delete --ignore-not-found --wait=false namespace/{0} persistentvolume/{0}",
            self.namespace
        );
        try_join_all(
            self.fleet.regions().iter().map(|region| self.fleet.kubectl(region).words(&delete).run()),
        )
        .await
        .map(drop)
    }
}

//! What the PostgreSQL example needs around it: an image, the fleet's names inside pods, and a backup store.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use outrigger_demo::{Fleet, Region, progress};
use serde_json::json;

use crate::provision::{self, Image};

pub const IMAGE: &str = "outrigger-chaos-postgres:15";
const STORE_PORT: u16 = 30433;
const BIN: &str = "/usr/lib/postgresql/15/bin";
const POSTGRES: &str =
    "initdb pg_basebackup pg_controldata pg_ctl pg_dump pg_isready pg_restore postgres psql";
const TOOLS: &str = "base64 bash chmod mv rm sh sleep test";
const EXTENSIONS: [&str; 3] = ["plpgsql", "dict_snowball", "libpqwalreceiver"];

pub async fn prepare(fleet: &Fleet) -> Result<()> {
    let store = store_region(fleet)?;
    if fleet.kubectl(store).words("-n default get service/store").run().await.is_ok() {
        return Ok(());
    }
    progress("making a PostgreSQL image from this machine's packages");
    let regions = Vec::from_iter(fleet.regions());
    build_image().await?.load(IMAGE, "USER 999\nSTOPSIGNAL SIGINT", fleet, &regions).await?;
    try_join_all(regions.iter().map(|region| provision::resolve_global_names(fleet, region))).await?;
    start_store(fleet, store).await
}

/// No writer's scenario strikes it.
fn store_region(fleet: &Fleet) -> Result<&Region> {
    fleet.region("ap")
}

pub fn store_url(fleet: &Fleet) -> Result<String> {
    Ok(format!("postgresql://postgres@{}:{STORE_PORT}/postgres", store_region(fleet)?.address))
}

/// It stands in for `postgres:15`, which is made from the same packages: the same paths, user and stop signal.
async fn build_image() -> Result<Image> {
    ensure!(
        Path::new(BIN).join("postgres").exists(),
        "{BIN}/postgres is missing; install the package postgresql-15"
    );
    let programs = POSTGRES
        .split(' ')
        .map(|name| format!("{BIN}/{name}"))
        .chain(TOOLS.split(' ').map(|name| format!("/bin/{name}")));
    let extensions = EXTENSIONS.map(|name| format!("{BIN}/../lib/{name}.so"));
    let programs = Vec::from_iter(programs.chain(extensions).map(PathBuf::from));

    let image = Image::empty().await?;
    image.copy(&programs).await?;
    image.copy_libraries(&programs).await?;
    image
        .copy(["/usr/share/postgresql/15/", "/usr/share/zoneinfo/UTC", "/usr/share/zoneinfo/Etc/UTC"])
        .await?;
    fs::create_dir_all(image.root().join("etc"))?;
    fs::write(image.root().join("etc/passwd"), "postgres:x:999:999::/tmp:/bin/sh\n")?;
    Ok(image)
}

async fn start_store(fleet: &Fleet, region: &Region) -> Result<()> {
    let script = format!(
        "{BIN}/initdb -D /tmp/data --no-sync && echo 'host all all all trust' >>/tmp/data/pg_hba.conf && \
         exec {BIN}/postgres -D /tmp/data -c 'listen_addresses=*' -c unix_socket_directories=/tmp"
    );
    let metadata = json!({"name": "store", "namespace": "default", "labels": {"app": "store"}});
    let container = json!({
        "name": "store", "image": IMAGE, "command": ["bash", "-c", script],
        "resources": {"requests": {"cpu": "50m"}}, "readinessProbe": {"tcpSocket": {"port": 5432}, "periodSeconds": 2},
    });
    let pod =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}});
    fleet.apply(region, &[pod]).await?;
    let ready = fleet.kubectl(region).words("-n default wait --for condition=Ready pod/store --timeout 2m");
    ready.run().await.context("the backup store did not start")?;
    let spec = json!({"type": "NodePort", "selector": {"app": "store"}, "ports": [{"port": 5432, "nodePort": STORE_PORT}]});
    fleet
        .apply(region, &[json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})])
        .await
}

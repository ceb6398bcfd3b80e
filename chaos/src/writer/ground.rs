//! What the PostgreSQL example needs around it: an image, the fleet's names inside pods, and a backup store.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use outrigger_demo::{Fleet, Region, image, progress, tool::Tool};
use serde_json::json;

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
    let tag = format!("{IMAGE}-{}", std::process::id());
    build_image(&tag).await?;
    let loaded = try_join_all(fleet.regions().iter().map(async |region| {
        fleet.load_image(region, &tag).await?;
        let rename =
            format!("ctr -n k8s.io images tag --force docker.io/library/{tag} docker.io/library/{IMAGE}");
        fleet.in_node(region, &rename).run().await?;
        resolve_global_names(fleet, region).await
    }));
    let loaded = loaded.await;
    Tool::new("docker").args(["rmi", &tag]).run().await?;
    loaded?;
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
async fn build_image(tag: &str) -> Result<()> {
    ensure!(
        Path::new(BIN).join("postgres").exists(),
        "{BIN}/postgres is missing; install the package postgresql-15"
    );
    let programs = POSTGRES
        .split(' ')
        .map(|name| format!("{BIN}/{name}"))
        .chain(TOOLS.split(' ').map(|name| format!("/bin/{name}")));
    let mut files = Vec::from_iter(
        programs.chain(EXTENSIONS.map(|name| format!("{BIN}/../lib/{name}.so"))).map(PathBuf::from),
    );
    let listing = Tool::new("ldd").args(&files).run().await?;
    let listing = Vec::from_iter(listing.lines().filter(|line| !line.ends_with(':'))).join("\n");
    files.extend(image::libraries(&listing)?);
    files.extend(
        ["/usr/share/postgresql/15/", "/usr/share/zoneinfo/UTC", "/usr/share/zoneinfo/Etc/UTC"]
            .map(PathBuf::from),
    );

    let folder = tempfile::tempdir()?;
    let (root, archive) = (folder.path().join("root"), folder.path().join("image.tar"));
    fs::create_dir_all(root.join("etc"))?;
    fs::write(root.join("etc/passwd"), "postgres:x:999:999::/tmp:/bin/sh\n")?;
    Tool::new("cp")
        .words("--recursive --dereference --parents --force")
        .args(&files)
        .arg(&root)
        .run()
        .await?;
    Tool::new("install").words("-d -m 1777").arg(root.join("tmp")).run().await?;
    Tool::new("tar").arg("-cf").arg(&archive).arg("-C").arg(&root).arg(".").run().await?;
    fs::remove_dir_all(root)?;
    fs::write(
        folder.path().join("Dockerfile"),
        "FROM scratch\nADD image.tar /\nUSER 999\nSTOPSIGNAL SIGINT\nENV PATH=/bin\n",
    )?;
    Tool::new("docker").args(["build", "--tag", tag]).arg(folder.path()).run().await.map(drop)
}

/// What a delegation does for a real fleet.
async fn resolve_global_names(fleet: &Fleet, region: &Region) -> Result<()> {
    let kubectl = |arguments: &str| fleet.kubectl(region).words("-n kube-system").words(arguments);
    let current = kubectl("get configmap/coredns -o jsonpath={.data.Corefile}").run().await?;
    let zone = format!("global.test:53 {{\n    forward . {}\n}}\n", region.dns);
    let patch = json!({"data": {"Corefile": format!("{zone}{}", current.replace(&zone, ""))}});
    kubectl("patch configmap/coredns --type merge -p").arg(patch.to_string()).run().await?;
    kubectl("rollout restart deployment/coredns").run().await?;
    kubectl("rollout status deployment/coredns --timeout 2m").run().await.map(drop)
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

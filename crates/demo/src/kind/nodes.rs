//! Creating, restarting and deleting the kind clusters.

use std::{env, net::IpAddr, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::future::{join_all, try_join_all};
use serde_json::json;

use super::{DNS_NODE_PORT, HUB_NODE_PORT};
use crate::{
    Layout, Region, image, progress,
    record::{Names, REGIONS},
    tool::{self, Tool},
    wait,
};

pub(crate) fn docker(arguments: &str, node: &str) -> Tool {
    Tool::new("docker").words(arguments).arg(node)
}

/// The name of the image that a fleet builds for itself.
pub(crate) fn own_image(mark: &str) -> String {
    format!("outrigger-demo:{mark}")
}

/// Everything that can be known to be wrong before anything is made.
pub(crate) async fn check_machine(names: &Names, given_image: Option<&str>) -> Result<()> {
    ensure!(
        cfg!(target_os = "linux"),
        "--kind needs Linux, where the host can reach kind's nodes; leave it out for simulated clusters"
    );
    tool::require(&[tool::DOCKER, tool::KIND, tool::KUBECTL, tool::HELM])?;
    Tool::new("docker")
        .arg("ps")
        .run()
        .await
        .context("Docker is not usable; start it, or get access to it")?;
    let existing = Tool::new("kind").words("get clusters").run().await?;
    let taken = Vec::from_iter(
        existing.lines().filter(|name| REGIONS.iter().any(|region| names.cluster(region) == *name)),
    );
    ensure!(
        taken.is_empty(),
        "kind already has {}; run `outrigger demo down --dir DIR` if a demo is up, or `kind delete clusters {}`",
        taken.join(", "),
        taken.join(" ")
    );
    if let Some(name) = given_image {
        image::split_tag(name)?;
        if Tool::new("docker").args(["image", "inspect", name]).run().await.is_err() {
            let pull = Tool::new("docker").args(["pull", name]).run().await;
            pull.with_context(|| format!("Docker has no image {name}; leave out --image to have one built"))?;
        }
    }
    Ok(())
}

pub(crate) async fn create(
    layout: &Layout,
    binary: &Path,
    mark: &str,
    names: &Names,
    image: &str,
) -> Result<Vec<Region>> {
    if image == own_image(mark) {
        progress(format!("building the image {image} from {}", binary.display()));
        image::build(binary, image).await?;
    }
    if let Some(network) = &names.network {
        Tool::new("docker").args(["network", "create", network]).run().await?;
    }
    progress("creating three kind clusters, which takes a minute or two");
    let regions = try_join_all(REGIONS.map(|region| create_one(layout, mark, names, image, region))).await?;
    // One at a time, because kind fails on a kubeconfig that is locked. The last is the current context.
    for region in REGIONS.iter().rev() {
        let export = Tool::new("kind").words(format!("export kubeconfig --name {}", names.cluster(region)));
        export.arg("--kubeconfig").arg(layout.kubeconfig()).run().await?;
    }
    Ok(regions)
}

async fn create_one(layout: &Layout, mark: &str, names: &Names, image: &str, region: &str) -> Result<Region> {
    let name = names.cluster(region);
    let marker = layout.data().join("mark");
    std::fs::create_dir_all(&marker)?;
    let config = json!({
        "apiVersion": "kind.x-k8s.io/v1alpha4",
        "kind": "Cluster",
        // kind cannot label a node's container, so a mount tells ours from another of the same name.
        "nodes": [{
            "role": "control-plane",
            "extraMounts": [{"hostPath": marker, "containerPath": format!("/outrigger-demo-{mark}"), "readOnly": true}],
        }],
        "kubeadmConfigPatches": no_leader_election(),
    });
    let node_image = env::var("OUTRIGGER_NODE_IMAGE").ok().filter(|image| !image.is_empty());
    (kind_cluster("create", layout, names, region).words("--config -").input(config.to_string()))
        .envs(names.network.iter().map(|network| ("KIND_EXPERIMENTAL_DOCKER_NETWORK", network)))
        .args(node_image.iter().flat_map(|image| ["--image", image]))
        .run()
        .await?;
    load_image(&name, image).await?;
    let address = address(&names.node(region)).await?;
    progress(format!("{name} is up at {address}"));
    Ok(Region { names: names.clone(), ..Region::new(region, address, HUB_NODE_PORT, DNS_NODE_PORT) })
}

pub(crate) async fn load_image(cluster: &str, image: &str) -> Result<()> {
    Tool::new("kind").args(["load", "docker-image", image, "--name", cluster]).run().await.map(drop)
}

/// With one node there is no one to elect, and a revived node would sit out its own old leases.
fn no_leader_election() -> [String; 2] {
    let arguments = [
        ("v1beta3", json!({"leader-elect": "false"})),
        ("v1beta4", json!([{"name": "leader-elect", "value": "false"}])),
    ];
    arguments.map(|(version, arguments)| {
        let patch = json!({
            "apiVersion": format!("kubeadm.k8s.io/{version}"),
            "kind": "ClusterConfiguration",
            "controllerManager": {"extraArgs": arguments},
            "scheduler": {"extraArgs": arguments},
        });
        patch.to_string()
    })
}

/// Each cluster gets a kubeconfig of its own, so that the user's is never touched.
fn kind_cluster(verb: &str, layout: &Layout, names: &Names, region: &str) -> Tool {
    let tool = Tool::new("kind").args([verb, "cluster", "--name", &names.cluster(region)]);
    tool.arg("--kubeconfig").arg(layout.data().join(format!("kubeconfig-{region}")))
}

async fn address(node: &str) -> Result<IpAddr> {
    let inspect = Tool::new("docker").args([
        "inspect",
        "-f",
        "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}",
    ]);
    let text = inspect.arg(node).run().await?;
    text.parse().with_context(|| format!("{node} should have one IPv4 address, and has {text:?}"))
}

/// Docker hands out its lowest free address, so a node that was alone in being down gets its own back.
pub(crate) async fn revive(region: &Region) -> Result<()> {
    docker("start", &region.node()).run().await?;
    let address = address(&region.node()).await?;
    ensure!(
        address == region.address,
        "{} came back at {address}, but the fleet knows it at {}. Docker changes a node's address when \
         other containers on kind's network have come or gone; take the demo down and start it again",
        region.node(),
        region.address
    );
    Ok(())
}

/// The regions whose nodes exist, running or not, and carry `mark`.
async fn marked(mark: &str, names: &Names) -> Result<Vec<&'static str>> {
    let filter = format!("ps --all --filter volume=/outrigger-demo-{mark} --format {{{{.Names}}}}");
    let found = Tool::new("docker").words(filter).run().await?;
    Ok(REGIONS.into_iter().filter(|region| found.lines().any(|name| name == names.node(region))).collect())
}

pub(crate) async fn is_running(mark: &str, names: &Names) -> Result<bool> {
    Ok(!marked(mark, names).await?.is_empty())
}

pub(crate) async fn remove(layout: &Layout, mark: &str, names: &Names) -> Result<()> {
    // It looks again after each round: Docker may still be making a node for a kind that was interrupted.
    wait::until("the kind clusters to be deleted", Duration::from_secs(180), async || {
        let deletions = marked(mark, names).await?.into_iter().map(async |region| {
            let _ = docker("unpause", &names.node(region)).run().await;
            kind_cluster("delete", layout, names, region).run().await
        });
        join_all(deletions).await.into_iter().collect::<Result<Vec<_>>>()?;
        tokio::time::sleep(Duration::from_secs(1)).await;
        ensure!(!is_running(mark, names).await?, "a node is still there");
        Ok(())
    })
    .await?;
    if let Some(network) = &names.network {
        let existing = Tool::new("docker").words("network ls --format {{.Name}}").run().await?;
        if existing.lines().any(|name| name == network) {
            Tool::new("docker").args(["network", "rm", network]).run().await?;
        }
    }
    // There is none when the user gave an image, or the demo ended before building one.
    let _ = Tool::new("docker").args(["rmi", &own_image(mark)]).run().await;
    Ok(())
}

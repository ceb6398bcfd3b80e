//! What real apps need and kind lacks: images with no registry to pull from, and the fleet's names inside pods.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use futures::future::try_join_all;
use outrigger_demo::{Fleet, Region, image, tool::Tool};
use serde_json::json;
use tempfile::TempDir;

/// An image that is made from this machine's own files.
pub struct Image {
    folder: TempDir,
}

impl Image {
    pub async fn empty() -> Result<Self> {
        let image = Self { folder: tempfile::tempdir()? };
        Tool::new("install").words("-d -m 755").args([image.root(), image.root().join("bin")]).run().await?;
        Tool::new("install").words("-d -m 1777").arg(image.root().join("tmp")).run().await?;
        Ok(image)
    }

    /// The folder that becomes the image's file system.
    pub fn root(&self) -> PathBuf {
        self.folder.path().join("root")
    }

    /// Files and folders keep their paths.
    pub async fn copy(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
        let copy = Tool::new("cp").words("--recursive --dereference --parents --force");
        let paths = paths.into_iter().map(|path| path.as_ref().to_owned());
        copy.args(paths).arg(self.root()).run().await.map(drop)
    }

    /// Copies the libraries that these programs load.
    pub async fn copy_libraries(&self, programs: &[PathBuf]) -> Result<()> {
        let mut libraries = BTreeSet::new();
        for program in programs {
            // ldd fails on a static program, which needs no library.
            let listing = Tool::new("ldd").arg(program).output().await?.stdout;
            libraries.extend(image::libraries(&String::from_utf8_lossy(&listing))?);
        }
        self.copy(libraries).await
    }

    /// Builds it with these further lines of a Dockerfile, and gives it to the regions' nodes as `name`.
    pub async fn load(self, name: &str, settings: &str, fleet: &Fleet, regions: &[&Region]) -> Result<()> {
        let context = self.folder.path();
        let archive = context.join("image.tar");
        Tool::new("tar").arg("-cf").arg(&archive).arg("-C").arg(self.root()).arg(".").run().await?;
        fs::remove_dir_all(self.root())?;
        fs::write(
            context.join("Dockerfile"),
            format!("FROM scratch\nADD image.tar /\nENV PATH=/bin\n{settings}\n"),
        )?;

        // Other runs share this machine's Docker, so the image gets its real name only inside the nodes.
        let tag = format!("outrigger-chaos:{:012x}", rand::random::<u64>() >> 16);
        Tool::new("docker").args(["build", "--tag", &tag]).arg(context).run().await?;
        let rename =
            format!("ctr -n k8s.io images tag --force docker.io/library/{tag} docker.io/library/{name}");
        let loads = regions.iter().map(async |region| {
            fleet.load_image(region, &tag).await?;
            fleet.in_node(region, &rename).run().await
        });
        let loaded = try_join_all(loads).await;
        Tool::new("docker").args(["rmi", &tag]).run().await?;
        loaded.map(drop)
    }
}

/// What a delegation does for a real fleet.
pub async fn resolve_global_names(fleet: &Fleet, region: &Region) -> Result<()> {
    let kubectl = |arguments: &str| fleet.kubectl(region).words("-n kube-system").words(arguments);
    let current = kubectl("get configmap/coredns -o jsonpath={.data.Corefile}").run().await?;
    let zone = format!("global.test:53 {{\n    forward . {}\n}}\n", region.dns);
    if current.contains(&zone) {
        return Ok(());
    }
    let patch = json!({"data": {"Corefile": format!("{zone}{current}")}});
    kubectl("patch configmap/coredns --type merge -p").arg(patch.to_string()).run().await?;
    kubectl("rollout restart deployment/coredns").run().await?;
    kubectl("rollout status deployment/coredns --timeout 2m").run().await.map(drop)
}

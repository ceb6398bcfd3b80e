//! One app's life: wrapped, applied, updated, placed on a second cluster and deleted. kubectl applies the
//! same objects to the source's cluster, to compare with.

use std::{collections::BTreeMap, fs, path::Path, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use outrigger_demo::{Fleet, Region, progress, wait};
use outrigger_manifests::{group, is_kept, items, text, title};
use serde_json::{Value, json};

use super::{compare::difference, delete_app, list, make_namespace, read, wrap};
use crate::stage;

const PATIENCE: Duration = Duration::from_secs(180);

struct Trial<'a> {
    fleet: &'a Fleet,
    source: &'a Region,
    namespace: String,
}

/// Returns a line for the summary.
pub async fn try_app(fleet: &Fleet, file: &Path) -> Result<String> {
    let original = read(file)?;
    let own = original
        .iter()
        .find(|object| object["kind"] == "Namespace")
        .map(|found| text(&found["metadata"]["name"]));
    let namespace =
        own.or(file.file_stem().and_then(|stem| stem.to_str())).context("its name is not text")?;
    let trial = Trial { fleet, source: stage::source(fleet)?, namespace: namespace.to_owned() };
    trial.prepare().await?;
    // Three clusters' pods at once would starve a small machine, and kubectl's need not run.
    let nodes = async |verb| fleet.kubectl(trial.source).words(verb).words("-l kubernetes.io/os").run().await;
    nodes("cordon").await?;
    let outcome = live_through(&trial, file, &original).await;
    nodes("uncordon").await?;
    outcome
}

async fn live_through(trial: &Trial<'_>, file: &Path, original: &[Value]) -> Result<String> {
    let (fleet, namespace) = (trial.fleet, trial.namespace.as_str());
    let (first, second) = (fleet.region("us")?, fleet.region("ap")?);

    progress(format!("{}: applying", file.display()));
    trial.declare(file, 0).await?;
    let absent = trial.await_equal(first, original).await?;

    progress("  updating");
    let (updated, dropped) = update(original, &absent, namespace);
    let folder = tempfile::tempdir()?;
    let edited = folder.path().join("updated.json");
    fs::write(&edited, list(&updated))?;
    trial.declare(&edited, 0).await?;
    trial.await_equal(first, &updated).await?;
    trial.await_gone(first, &dropped).await?;

    progress("  placing on a second cluster");
    trial.declare(&edited, 1).await?;
    trial.await_equal(second, &updated).await?;

    progress("  deleting");
    delete_app(fleet, namespace).await?;
    let (kept, removed): (Vec<_>, Vec<_>) = updated.into_iter().partition(is_kept);
    for region in [first, second] {
        trial.await_gone(region, &removed).await?;
        ensure!(trial.live(region, &kept).await?.len() == kept.len(), "{} lost what is kept", region.cluster);
    }
    // It fails for the kinds that the cluster lacks.
    trial
        .kubectl(trial.source, "delete --wait=false --ignore-not-found", &[removed, dropped].concat())
        .output()
        .await?;
    let absent = if absent.is_empty() { "none".to_owned() } else { absent.join(", ") };
    Ok(format!("{} objects; absent as with kubectl, and named in the status: {absent}", original.len()))
}

/// Marks every object and every Deployment's pods, and drops one Service where there are several.
fn update(original: &[Value], absent: &[String], namespace: &str) -> (Vec<Value>, Vec<Value>) {
    let mut updated = original.to_vec();
    for object in &mut updated {
        object["metadata"]["annotations"]["example.com/version"] = json!("2");
        if object["kind"] == "Deployment" {
            object["spec"]["template"]["metadata"]["annotations"]["example.com/version"] = json!("2");
        }
    }
    let is_service =
        |object: &Value| object["kind"] == "Service" && !absent.contains(&title(object, namespace));
    let (first, last) = (updated.iter().position(is_service), updated.iter().rposition(is_service));
    let dropped = Vec::from_iter(first.filter(|_| first != last).map(|first| updated.remove(first)));
    (updated, dropped)
}

impl Trial<'_> {
    fn kubectl(&self, region: &Region, verb: &str, objects: &[Value]) -> outrigger_demo::tool::Tool {
        self.fleet.kubectl(region).words(format!("-n {} {verb} -f -", self.namespace)).input(list(objects))
    }

    async fn prepare(&self) -> Result<()> {
        make_namespace(self.fleet, self.source, &self.namespace).await?;
        let trust = json!({"spec": {"trustedNamespaces": [self.namespace]}}).to_string();
        let patch = self.fleet.kubectl(self.source).words("patch clustermember us-1 ap-1 --type merge -p");
        patch.arg(trust).run().await.map(drop)
    }

    async fn declare(&self, file: &Path, standby: u32) -> Result<()> {
        self.fleet.apply(self.source, &wrap(self.fleet, file, &self.namespace, standby).await?).await?;
        // Twice, as a person would: a resource fails until its CRD is served. What it leaves out is compared too.
        for _ in 0..2 {
            let apply = self
                .fleet
                .kubectl(self.source)
                .words(format!("-n {} apply --server-side -f", self.namespace));
            if apply.arg(file).output().await?.status.success() {
                break;
            }
        }
        Ok(())
    }

    /// By title. kubectl prints nothing if the cluster lacks any kind, so those that it may lack go apart.
    async fn live(&self, region: &Region, objects: &[Value]) -> Result<BTreeMap<String, Value>> {
        let mut batches = BTreeMap::<_, Vec<_>>::new();
        for object in objects {
            let kind = group(object).contains('.').then(|| text(&object["kind"]));
            batches.entry(kind).or_default().push(object.clone());
        }
        let mut live = BTreeMap::new();
        for batch in batches.values() {
            let found: Value = match self.kubectl(region, "get --ignore-not-found -o json", batch).run().await
            {
                Err(error) if error.to_string().contains("no matches for kind") => continue,
                Ok(nothing) if nothing.is_empty() => continue,
                printed => serde_json::from_str(&printed?)?,
            };
            let found =
                if found["kind"] == "List" { items(&found["items"]) } else { std::slice::from_ref(&found) };
            live.extend(found.iter().map(|object| (title(object, &self.namespace), object.clone())));
        }
        Ok(live)
    }

    /// Returns the titles of those that neither has.
    async fn await_equal(&self, region: &Region, objects: &[Value]) -> Result<Vec<String>> {
        wait::until(&format!("{} to hold what kubectl makes", region.cluster), PATIENCE, async || {
            let (ours, theirs) =
                tokio::try_join!(self.live(region, objects), self.live(self.source, objects))?;
            let get = format!("-n {} get globalapp/app -o jsonpath={{.status}}", self.namespace);
            let status = self.fleet.kubectl(self.source).words(get).run().await?;
            let mut absent = Vec::new();
            for declared in objects {
                let name = title(declared, &self.namespace);
                let in_status = format!(
                    "{} {}/{}",
                    text(&declared["kind"]),
                    self.namespace,
                    text(&declared["metadata"]["name"])
                );
                match (ours.get(&name), theirs.get(&name)) {
                    (Some(ours), Some(theirs)) => {
                        difference(declared, ours, theirs).map_or(Ok(()), |what| bail!("{name}: {what}"))?
                    }
                    (None, None) if status.contains(&in_status) => absent.push(name),
                    (None, _) => bail!("{name} is absent, and the status is {status}"),
                    (Some(_), None) => bail!("kubectl could not apply {name}"),
                }
            }
            Ok(absent)
        })
        .await
    }

    async fn await_gone(&self, region: &Region, objects: &[Value]) -> Result<()> {
        wait::until(&format!("objects to leave {}", region.cluster), PATIENCE, async || {
            let left = self.live(region, objects).await?;
            ensure!(left.is_empty(), "it has {:?}", left.keys());
            Ok(())
        })
        .await
    }
}

//! The files that are written from others: the CRDs and their reference from the Rust types, and the
//! kustomize bases and OLM bundles from those and the chart. The baseline of [`compat`] is kept up the same way.

mod kustomize;
mod olm;

use std::{collections::BTreeSet, fs};

use anyhow::{Context, Result, ensure};
use outrigger_api::read_objects;
use serde_json::Value;

use crate::{Files, cargo, chart, compat};

const CRDS: &str = "deploy/chart/crds";
const KUSTOMIZE: &str = "deploy/kustomize";
const OLM: &str = "deploy/olm";
const REFERENCE: &str = "docs/resources.md";
const EXAMPLES: [&str; 2] = ["deploy/examples/fleet.yaml", "deploy/examples/web.yaml"];
const HEADER: &str = "# Generated from deploy/chart by `cargo xtask generate`. Do not edit.\n";

struct Sources {
    /// The chart's `kubeVersion`.
    kube_version: String,
    crds: Vec<Value>,
    hub: Vec<Value>,
    agent: Vec<Value>,
    replica: Vec<Value>,
}

fn yaml(objects: &[Value]) -> String {
    format!("{HEADER}{}", outrigger_api::to_yaml(objects))
}

fn wanted() -> Result<Files> {
    let root = cargo::workspace();
    let part = |name| chart::part(&root.join(chart::CHART), name);
    let description = fs::read_to_string(root.join(chart::CHART).join("Chart.yaml"))?;
    let kube_version = description.lines().find_map(|line| line.strip_prefix("kubeVersion: "));
    let sources = Sources {
        kube_version: kube_version.context("the chart has no kubeVersion")?.trim_matches('"').to_owned(),
        crds: outrigger_api::definitions(),
        hub: part("hub")?,
        agent: part("agent")?,
        replica: part("dnsReplica")?,
    };
    let mut examples = Vec::new();
    for path in EXAMPLES {
        examples.extend(read_objects(path, &fs::read(root.join(path)).context(path)?)?);
    }
    let mut wanted = Files::from([(REFERENCE.to_owned(), outrigger_api::crd_reference())]);
    for (folder, files) in [
        (CRDS, Files::from_iter(outrigger_api::crds())),
        (compat::BASELINE, compat::baseline(&sources.crds)?),
        (KUSTOMIZE, kustomize::files(&sources)),
        (OLM, olm::files(&sources, &examples)?),
    ] {
        wanted.extend(files.into_iter().map(|(name, text)| (format!("{folder}/{name}"), text)));
    }
    Ok(wanted)
}

/// What cannot be read counts as missing.
fn on_disk() -> Files {
    let (root, mut found) = (cargo::workspace(), Files::new());
    let mut paths = Vec::from([CRDS, compat::BASELINE, KUSTOMIZE, OLM, REFERENCE].map(str::to_owned));
    while let Some(path) = paths.pop() {
        match fs::read_dir(root.join(&path)) {
            Ok(entries) => {
                paths.extend(entries.flatten().map(|entry| format!("{path}/{}", entry.file_name().display())))
            }
            Err(_) => found.extend(fs::read_to_string(root.join(&path)).ok().map(|text| (path, text))),
        }
    }
    found
}

/// The files that are changed, missing or surplus.
fn drift(wanted: &Files, found: &Files) -> BTreeSet<String> {
    wanted.keys().chain(found.keys()).filter(|name| wanted.get(*name) != found.get(*name)).cloned().collect()
}

pub fn check() -> Result<()> {
    let drift = drift(&wanted()?, &on_disk());
    ensure!(drift.is_empty(), "{drift:?} are out of date; run `cargo xtask generate`");
    Ok(())
}

/// Touches only what has drifted, since the binary embeds these files and is rebuilt when they change.
pub fn write() -> Result<()> {
    let wanted = wanted()?;
    for name in drift(&wanted, &on_disk()) {
        let path = cargo::workspace().join(&name);
        path.parent().map(fs::create_dir_all).transpose()?;
        let outcome = wanted.get(&name).map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text));
        outcome.with_context(|| format!("could not update {}", path.display()))?;
        eprintln!("updated {}", path.display());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changed_missing_and_surplus_files_all_count_as_drift() {
        let files =
            |pairs: [(&str, &str); 3]| pairs.map(|(name, text)| (name.to_owned(), text.to_owned())).into();
        let wanted = files([("same", "a"), ("changed", "a"), ("missing", "a")]);
        let found = files([("same", "a"), ("changed", "b"), ("surplus", "a")]);
        assert_eq!(Vec::from_iter(drift(&wanted, &found)), ["changed", "missing", "surplus"]);
    }
}

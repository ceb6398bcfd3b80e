//! The CRDs in the chart and their reference in the docs, which are written from the Rust types.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use anyhow::{Context, Result, ensure};

use crate::cargo;

const CRDS: &str = "deploy/chart/crds";
const REFERENCE: &str = "docs/resources.md";

/// By their paths in the workspace.
type Files = BTreeMap<String, String>;

fn wanted() -> Files {
    let crds = outrigger_api::crds().into_iter().map(|(name, text)| (format!("{CRDS}/{name}"), text));
    crds.chain([(REFERENCE.to_owned(), outrigger_api::crd_reference())]).collect()
}

/// What cannot be read counts as missing.
fn on_disk() -> Files {
    let root = cargo::workspace();
    let crds = fs::read_dir(root.join(CRDS)).into_iter().flatten().flatten();
    let paths =
        crds.map(|entry| format!("{CRDS}/{}", entry.file_name().display())).chain([REFERENCE.to_owned()]);
    paths.filter_map(|path| Some((path.clone(), fs::read_to_string(root.join(path)).ok()?))).collect()
}

/// The files that are changed, missing or surplus.
fn drift(wanted: &Files, found: &Files) -> BTreeSet<String> {
    wanted.keys().chain(found.keys()).filter(|name| wanted.get(*name) != found.get(*name)).cloned().collect()
}

pub fn check() -> Result<()> {
    let drift = drift(&wanted(), &on_disk());
    ensure!(drift.is_empty(), "{drift:?} are out of date; run `cargo xtask generate`");
    Ok(())
}

/// Touches only what has drifted, since the binary embeds these files and is rebuilt when they change.
pub fn write() -> Result<()> {
    let wanted = wanted();
    fs::create_dir_all(cargo::workspace().join(CRDS))?;
    for name in drift(&wanted, &on_disk()) {
        let path = cargo::workspace().join(&name);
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

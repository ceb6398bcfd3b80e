//! The CRDs in the chart, which are written from the Rust types.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};

use crate::cargo;

type Files = BTreeMap<String, String>;

fn dir() -> PathBuf {
    cargo::workspace().join("deploy/chart/crds")
}

fn on_disk() -> Result<Files> {
    let mut files = Files::new();
    if dir().exists() {
        for entry in fs::read_dir(dir())? {
            let entry = entry?;
            let text = fs::read_to_string(entry.path())
                .with_context(|| format!("could not read {:?}", entry.path()))?;
            files.insert(entry.file_name().to_string_lossy().into_owned(), text);
        }
    }
    Ok(files)
}

/// The files that are changed, missing or surplus.
fn drift(wanted: &Files, found: &Files) -> BTreeSet<String> {
    wanted.keys().chain(found.keys()).filter(|name| wanted.get(*name) != found.get(*name)).cloned().collect()
}

pub fn check() -> Result<()> {
    let drift = drift(&outrigger_api::crds().into_iter().collect(), &on_disk()?);
    ensure!(drift.is_empty(), "deploy/chart/crds is out of date in {drift:?}; run `cargo xtask generate`");
    Ok(())
}

/// Touches only what has drifted, since the binary embeds these files and is rebuilt when they change.
pub fn write() -> Result<()> {
    let wanted: Files = outrigger_api::crds().into_iter().collect();
    fs::create_dir_all(dir())?;
    for name in drift(&wanted, &on_disk()?) {
        let path = dir().join(&name);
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

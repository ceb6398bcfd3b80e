//! What users rely on only gains things. `proto/`, the CRDs and the chart's values are flattened to facts,
//! one a line, and held against a committed baseline. Additions join the baseline at once.

mod proto;
mod schema;

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, Result, ensure};
use prost::Message;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Files, cargo, chart};

pub const BASELINE: &str = "crates/xtask/baseline";
const FIRST_VALUES: &str = "crates/xtask/fixtures/values-0.1.0.yaml";
const ALL_PARTS: &str = "hub.enabled=true,agent.enabled=true,dnsReplica.enabled=true";

/// By what each is about.
type Facts = BTreeMap<String, Value>;
type Judge = fn(&Facts, &Facts) -> Vec<String>;

/// The baseline as it should be now. It is an error if that would break a user of the committed one.
pub fn baseline(crds: &[Value]) -> Result<Files> {
    let root = cargo::workspace();
    let chart = root.join(chart::CHART);
    let interfaces: [(_, _, Judge); 3] = [
        ("proto.json", proto::facts(&Message::decode(outrigger_wire::FILE_DESCRIPTOR_SET)?), proto::breaks),
        ("crds.json", schema::of_crds(crds), schema::breaks),
        ("values.json", schema::of_values(&read(&chart.join("values.schema.json"))?), schema::breaks),
    ];
    let (mut files, mut breaks) = (Files::new(), Vec::new());
    for (name, facts, judge) in interfaces {
        breaks.extend(judge(&read(&root.join(BASELINE).join(name))?, &facts));
        let lines =
            Vec::from_iter(facts.iter().map(|(key, fact)| format!("{}: {fact}", Value::from(&**key))));
        files.insert(name.to_owned(), format!("{{\n{}\n}}\n", lines.join(",\n")));
    }
    ensure!(
        breaks.is_empty(),
        "these changes would break users:\n  {}\nKeep the old beside the new. If it was never released, \
         change its line in {BASELINE}.",
        breaks.join("\n  ")
    );
    reuse_values(&chart, &root.join(FIRST_VALUES)).context("`helm upgrade --reuse-values` would fail")?;
    Ok(files)
}

/// `helm upgrade --reuse-values` renders the new templates and schema with the first install's defaults.
fn reuse_values(chart: &Path, old_values: &Path) -> Result<()> {
    let mixed = tempfile::tempdir()?;
    fs::create_dir(mixed.path().join("templates"))?;
    let mut names = Vec::from(["Chart.yaml", "values.schema.json"].map(Into::into));
    for entry in fs::read_dir(chart.join("templates"))? {
        names.push(Path::new("templates").join(entry?.file_name()));
    }
    for name in names {
        fs::copy(chart.join(&name), mixed.path().join(&name))?;
    }
    fs::copy(old_values, mixed.path().join("values.yaml")).context(FIRST_VALUES)?;
    chart::render(mixed.path(), ALL_PARTS).map(drop)
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let context = || format!("could not read {}", path.display());
    serde_json::from_slice(&fs::read(path).with_context(context)?).with_context(context)
}

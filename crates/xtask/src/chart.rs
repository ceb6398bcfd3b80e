//! What the chart renders, by `helm template`, which needs no cluster.

use std::{path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use outrigger_demo::{SYSTEM_NAMESPACE, tool};
use serde_json::Value;

pub const CHART: &str = "deploy/chart";

/// `values` is an argument of `--set`. The order is ours, since Helm's changes between its releases.
pub fn render(chart: &Path, values: &str) -> Result<Vec<Value>> {
    tool::require(&[tool::HELM])?;
    let mut helm = Command::new("helm");
    helm.args(["template", "outrigger", "--namespace", SYSTEM_NAMESPACE, "--set", values]).arg(chart);
    let output = helm.output().context("could not start helm")?;
    let cause = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "the chart does not render with {values}: {}", cause.trim());
    let mut objects = outrigger_api::read_objects("the chart", &output.stdout)?;
    objects.sort_by_key(|object| (object["kind"].to_string(), object["metadata"]["name"].to_string()));
    Ok(objects)
}

/// One part with the default values, and without the labels that say that Helm manages it.
pub fn part(chart: &Path, name: &str) -> Result<Vec<Value>> {
    let mut objects = render(chart, &format!("{name}.enabled=true"))?;
    for object in &mut objects {
        for place in ["/metadata/labels", "/spec/template/metadata/labels"] {
            if let Some(Value::Object(labels)) = object.pointer_mut(place) {
                labels.retain(|key, _| key != "helm.sh/chart" && key != "app.kubernetes.io/managed-by");
            }
        }
    }
    Ok(objects)
}

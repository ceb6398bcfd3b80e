//! `outrigger hub finish-upgrade`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use outrigger_model::{AppId, DataKind, FeatureLevel};
use outrigger_wire::{
    admin::{FinishUpgradeRequest, FinishUpgradeResponse},
    request_id,
};
use serde_json::json;

use crate::{Globals, fleet::Fleet, text, views};

/// Turn on what the new release adds, once every hub and agent runs it. After this there is no way back
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outrigger hub finish-upgrade --dry-run
  outrigger hub finish-upgrade --data shop/cache=Disposable --data shop/files=Replicated")]
pub struct FinishUpgrade {
    /// Only list what will change for which apps, and what the step waits for
    #[arg(long)]
    dry_run: bool,
    /// What an app's volumes hold, until its spec.data says so; may be repeated
    #[arg(long, value_name = "NAMESPACE/NAME=Replicated|Disposable", value_parser = parse_mark)]
    data: Vec<(AppId, DataKind)>,
}

fn parse_mark(text: &str) -> Result<(AppId, DataKind), String> {
    let (app, kind) = text.split_once('=').ok_or("write it as shop/cache=Disposable")?;
    let kind = DataKind::named(kind).ok_or("the data must be Replicated or Disposable")?;
    Ok((app.parse().map_err(|error| format!("{error}"))?, kind))
}

impl FinishUpgrade {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let mut data = BTreeMap::new();
        for (app, kind) in self.data {
            let kind = format!("{kind:?}");
            let earlier = data.insert(app.to_string(), kind.clone());
            ensure!(
                earlier.is_none_or(|earlier| earlier == kind),
                "--data gives {app} both kinds; choose one"
            );
        }
        let fleet = Fleet::open(globals)?;
        let request = &FinishUpgradeRequest { request_id: request_id(), dry_run: self.dry_run, data };
        let answered = fleet.call(|mut hub| async move { hub.finish_upgrade(request.clone()).await }).await;
        let FinishUpgradeResponse { receipt, changes, waits_for, feature_level } =
            answered.context("cannot finish the upgrade")?;

        let mut lines =
            Vec::from_iter(changes.iter().map(|change| format!("{}: {}", change.app, change.description)));
        lines.extend(waits_for.iter().map(|cause| format!("Not yet: {cause}")));
        let mut lines = Vec::from_iter(lines.iter().map(|line| text::printable(line)));
        let receipt = views::Receipt::from(receipt);
        if self.dry_run && feature_level < FeatureLevel::NEWEST.number() {
            if changes.is_empty() {
                lines.insert(0, "No app will behave differently.".to_owned());
            }
            lines.push(
                "This was a dry run. After the real one, no hub or agent can be rolled back.".to_owned(),
            );
        } else {
            lines.push(text::receipt(&receipt, "the upgrade is finished already"));
        }
        let changes =
            Vec::from_iter(changes.iter().map(|it| json!({"app": it.app, "description": it.description})));
        let report = json!({"featureLevel": feature_level, "changes": changes, "waitsFor": waits_for});
        globals.output.print(&receipt.with(report), lines.join("\n"))
    }
}

//! `outrigger check`. It gathers what it can reach, and plain functions judge that. It changes nothing.

mod bundle;
mod certificates;
mod cluster;
mod crds;
mod finding;
mod hubs;
mod names;
mod rights;
mod strays;
mod workloads;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use futures::future::join_all;
use jiff::Timestamp;
use outrigger_model::{ClusterName, SYSTEM_NAMESPACE};
use serde_json::json;

use self::finding::{Finding, Outcome};
use super::dns::Servers;
use crate::{Globals, fleet::Fleet, text};

/// Diagnose an installation: hubs, quorum, agents, certificates, DNS, and in each cluster its CRDs and RBAC
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outrigger check --no-delegation
  outrigger check --context eu --context us --context ap --bundle support.tar.gz")]
pub struct Check {
    /// A kubectl context whose cluster to check too; may be repeated
    #[arg(long, value_name = "NAME")]
    context: Vec<String>,
    /// Where Outrigger is installed in those clusters
    #[arg(long, default_value = SYSTEM_NAMESPACE, requires = "context", value_parser = parse_namespace)]
    namespace: String,
    /// Also write a support bundle, which holds no secret, to this new .tar.gz file
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
    #[command(flatten)]
    servers: Servers,
}

fn parse_namespace(text: &str) -> Result<String, &'static str> {
    // A cluster's name follows the same rule.
    let checked = text.parse::<ClusterName>();
    checked.map(|_| text.to_owned()).map_err(|_| "use a namespace's name, such as outrigger-system")
}

impl Check {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let fleet = Fleet::open(globals)?;
        let (visits, shown, clusters) = tokio::join!(
            hubs::visit(&fleet),
            certificates::fetch(&fleet.config),
            join_all(self.context.iter().map(|context| cluster::inspect(context, &self.namespace))),
        );
        let mut findings = hubs::judge(&visits);
        findings.extend(certificates::judge(&fleet.config.credentials, &shown, Timestamp::now()));
        findings.extend(match hubs::best(&visits) {
            Some(_) => names::check(&fleet, &self.servers).await,
            None => vec![Finding::new("dns", "all zones", Outcome::Skipped, "no hub answers")],
        });
        findings.extend(clusters.iter().flat_map(|cluster| cluster.findings.clone()));
        if let Some(status) = hubs::best(&visits) {
            let judge =
                |seen: &cluster::Inspection| strays::judge(&seen.context, seen.apps.as_ref(), &status.apps);
            findings.extend(clusters.iter().map(judge));
        }
        if clusters.is_empty() {
            let advice = "pass --context for each, to check its pods, CRDs and RBAC";
            findings.push(Finding::new("kubernetes", "all clusters", Outcome::Skipped, advice));
        }

        let failed = findings.iter().filter(|finding| finding.result == Outcome::Failed).count();
        let report = json!({"ok": failed == 0, "checks": findings, "bundle": self.bundle.as_ref().map(|path| path.to_string_lossy())});
        let mut table =
            text::table(["CHECK", "SUBJECT", "RESULT", "DETAIL"], findings.iter().map(Finding::row));
        if let Some(path) = &self.bundle {
            bundle::write(path, &bundle::gather(&fleet, &report, &visits, &clusters).await)?;
            table += &format!("\n\nThe support bundle is {}", path.display());
        }
        globals.output.print(&report, table)?;
        ensure!(failed == 0, "{failed} of {} checks failed", findings.len());
        Ok(())
    }
}

//! The fleet in as many lines as a terminal has, worst first.

use super::{apps, printable};
use crate::views::{Severity, Status};

const RED: &str = "\x1b[31m";
const YELLOW: &str = "\x1b[33m";
const RESET: &str = "\x1b[0m";

/// `failure` is why `status` could not be read afresh. `screen` is columns and rows.
pub fn glance(
    status: Option<&Status>,
    failure: Option<&str>,
    screen: Option<(usize, usize)>,
    colour: bool,
) -> String {
    let mut lines = Vec::from_iter(failure.map(|cause| (Severity::Failing, format!("STALE: {cause}"))));
    lines.extend(status.into_iter().flat_map(summary));
    let (columns, rows) = screen.unwrap_or((usize::MAX, usize::MAX));
    if let Some(status) = status {
        let mut worst_first = Vec::from_iter(&status.apps);
        worst_first.sort_by_cached_key(|app| app.severity());
        // Leaves a blank line, the heading, the count of the rest and the cursor.
        worst_first.truncate(rows.saturating_sub(lines.len() + 4).max(1));
        let severities = [Severity::Fine].into_iter().chain(worst_first.iter().map(|app| app.severity()));
        lines.push((Severity::Fine, String::new()));
        lines.extend(severities.zip(apps(worst_first.iter().copied()).lines().map(String::from)));
        if let more @ 1.. = status.apps.len() - worst_first.len() {
            lines.push((Severity::Fine, format!("and {more} more, none worse")));
        }
    }
    let painted = lines.into_iter().map(|(severity, line)| {
        let line = String::from_iter(printable(&line).chars().take(columns));
        match severity {
            Severity::Failing if colour => format!("{RED}{line}{RESET}"),
            Severity::AtRisk if colour => format!("{YELLOW}{line}{RESET}"),
            _ => line,
        }
    });
    Vec::from_iter(painted).join("\n")
}

fn summary(status: &Status) -> Vec<(Severity, String)> {
    let mut lines = Vec::from_iter(status.cautions().into_iter().map(|line| (Severity::Failing, line)));
    let tally = |what: &str, total: usize, good: &str, bad: Vec<String>| match bad.is_empty() {
        true => (Severity::Fine, format!("{what} {total} of {total} {good}")),
        false => (
            Severity::AtRisk,
            format!("{what} {} of {total} {good}; not {}", total - bad.len(), bad.join(", ")),
        ),
    };
    let leader = status.hubs.iter().find(|hub| hub.leader).map_or("nobody", |hub| &hub.name);
    let lost = status.hubs.iter().filter(|hub| !hub.reachable).map(|hub| hub.name.clone());
    lines.push(tally("Hubs    ", status.hubs.len(), &format!("reachable, {leader} leads"), lost.collect()));
    let silent = status.clusters.iter().filter(|it| it.agent != "Reporting").map(|it| it.name.clone());
    lines.push(tally("Clusters", status.clusters.len(), "reporting", silent.collect()));
    let count = |severity| status.count_apps(severity);
    let (total, failing, at_risk) = (status.apps.len(), count(Severity::Failing), count(Severity::AtRisk));
    lines.push((
        Severity::Fine,
        format!("Apps     {} of {total} serving, {at_risk} at risk", total - failing),
    ));
    lines
}

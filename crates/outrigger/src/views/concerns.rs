//! What whoever is on call should see first, on the page and in the terminal.

use outrigger_model::ALL_APPS;
use outrigger_model::status::{FAILOVER_READY, PINNED, READY, RECONCILING, STALLED, SUSPENDED};
use serde::Serialize;

use super::{App, Condition, Order, Status};

pub const SOURCE_UNREAD: &str = "no hub is reading the source, so no edit takes effect; see `outrigger source promote`, or meanwhile `app scale` and `app suspend`";

/// Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Severity {
    /// It is not Ready.
    Failing,
    /// It serves, but is stalled, frozen, suspended or pinned, or could not fail over.
    AtRisk,
    Fine,
}

impl App {
    fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == kind)
    }

    pub fn holds(&self, kind: &str) -> bool {
        self.condition(kind).is_some_and(|condition| condition.status)
    }

    pub fn severity(&self) -> Severity {
        // An edit that waits for the end of a suspension leaves the app serving, though not Ready.
        let only_waits = self.condition(READY).is_some_and(|ready| ready.reason == SUSPENDED)
            && !self.active_clusters.is_empty();
        if !self.holds(READY) && !only_waits {
            Severity::Failing
        } else if self.holds(FAILOVER_READY) && !self.holds(STALLED) && self.marks().is_empty() {
            Severity::Fine
        } else {
            Severity::AtRisk
        }
    }

    /// What operators have put in the app's way. Each shows whatever else is amiss.
    pub fn marks(&self) -> Vec<&'static str> {
        let all = [
            (self.freeze.is_some(), "FROZEN"),
            (self.suspended, "SUSPENDED"),
            (!self.pins.is_empty(), "PINNED"),
        ];
        all.into_iter().filter_map(|(holds, mark)| holds.then_some(mark)).collect()
    }

    pub fn concern(&self) -> Option<String> {
        let when = |kind, status| {
            self.condition(kind).filter(|it| it.status == status).map(|condition| condition.message.clone())
        };
        let unclaimed =
            || (self.claim == "Unclaimed").then(|| "no longer in the source; still running".to_owned());
        let unwell = || {
            let site = self.sites.iter().find(|site| site.health != "Healthy")?;
            Some(format!("{} is {}", site.cluster, site.health))
        };
        let moving = || self.order.as_ref().map(|order| format!("under way: {}", order.description));
        let concern = (when(STALLED, true).or_else(|| when(READY, false)).or_else(moving))
            .or_else(|| when(PINNED, true))
            .or_else(|| when(FAILOVER_READY, false))
            .or_else(|| when(RECONCILING, true))
            .or_else(unclaimed)
            .or_else(unwell)
            .or_else(|| when(SUSPENDED, true));
        match (self.marks().join(", "), concern) {
            (marks, concern) if marks.is_empty() => concern,
            (marks, None) => Some(marks),
            (marks, Some(concern)) => Some(format!("{marks}: {concern}")),
        }
    }
}

impl Status {
    /// The freeze of the whole fleet, as opposed to that of one app.
    pub fn freeze(&self) -> Option<&Order> {
        self.orders.iter().find(|order| order.kind == "Freeze" && order.subject == ALL_APPS)
    }

    pub fn count_apps(&self, severity: Severity) -> usize {
        self.apps.iter().filter(|app| app.severity() == severity).count()
    }

    /// What keeps the fleet as a whole from failing over, or this view of it from being true.
    pub fn cautions(&self) -> Vec<String> {
        let all = [
            (
                !self.current,
                format!(
                    "STALE: hub {} hears from no leader. Nothing fails over until a majority of hubs are in touch.",
                    self.hub
                ),
            ),
            (self.recovering, "RESTORED: the hubs decide nothing and answer no DNS query yet.".to_owned()),
            (
                self.freeze().is_some(),
                "FROZEN: nothing fails over by itself until `outrigger unfreeze`.".to_owned(),
            ),
            (
                !self.pinned_names.is_empty(),
                format!("PINNED: {} will not follow a failover.", self.pinned_names.join(", ")),
            ),
        ];
        let holding = all.into_iter().filter_map(|(holds, caution)| holds.then_some(caution));
        holding.chain(self.source_cautions()).chain(self.unstored_state()).collect()
    }

    /// Where what is served may differ from what the source says.
    pub fn source_cautions(&self) -> impl Iterator<Item = String> {
        let unread = self.source_unread.then(|| format!("SOURCE NOT READ: {SOURCE_UNREAD}."));
        let former = (!self.former_names.is_empty()).then(|| {
            let remedy = "put the route or grant back, or run `outrigger dns release`";
            format!("NO ROUTE: {} will stop resolving within a day; {remedy}.", self.former_names.join(", "))
        });
        unread.into_iter().chain(former)
    }

    /// One line, since every cluster of a large fleet may have the same problem.
    pub fn unstored_state(&self) -> Option<String> {
        let mut problems = self
            .clusters
            .iter()
            .filter_map(|cluster| Some((&cluster.name, cluster.last_known_state_problem.as_ref()?)));
        let (first, problem) = problems.next()?;
        let others = match problems.count() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        Some(format!("NOT RESTORABLE: {first}{others} cannot store the last known state: {problem}"))
    }
}

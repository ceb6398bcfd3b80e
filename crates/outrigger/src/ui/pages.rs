//! What each view is sent. Lists are searched, sorted and cut here, so a page is small whatever the fleet's size.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use outrigger_model::status::FAILOVER_READY;
use serde::Serialize;
use serde_json::{Value, json};

use crate::views::{App, Cluster, Event, Explanation, Severity, Status, WhatIf};

const ROWS: usize = 50;
const CLUSTERS_A_REGION: usize = 8;
const RECENT_EVENTS: usize = 20;
const OUTCOMES_WORST_FIRST: [&str; 6] =
    ["AlreadyDown", "Stranded", "Unknown", "ColdStarts", "FailsOver", "KeepsServing"];

pub type Query = BTreeMap<String, String>;

pub struct Filter {
    text: String,
    page: usize,
}

impl Filter {
    pub fn of(query: &Query) -> Self {
        Self {
            text: query
                .get("q")
                .map(|text| text.trim().trim_end_matches('.').to_lowercase())
                .unwrap_or_default(),
            page: query.get("page").and_then(|page| page.parse().ok()).unwrap_or(0),
        }
    }

    fn matches(&self, word: &str) -> bool {
        word.contains(&self.text)
    }

    fn cut<T, Row: Serialize>(&self, all: Vec<T>, row: impl Fn(T) -> Row) -> Value {
        let (total, pages) = (all.len(), all.len().div_ceil(ROWS).max(1));
        let page = self.page.min(pages - 1);
        let rows = Vec::from_iter(all.into_iter().skip(page * ROWS).take(ROWS).map(row));
        json!({"rows": rows, "total": total, "page": page, "pages": pages})
    }
}

fn region_of(cluster: &Cluster) -> &str {
    cluster.region.as_deref().unwrap_or("(no ClusterMember)")
}

fn regions(status: &Status) -> BTreeSet<&str> {
    status.clusters.iter().map(region_of).chain(status.hubs.iter().map(|hub| &*hub.region)).collect()
}

pub fn fleet(status: &Status, filter: &Filter) -> Value {
    let mut apps = Vec::from_iter(status.apps.iter().filter(|app| {
        filter.matches(&app.id())
            || app.routes.iter().any(|route| filter.matches(&route.hostname))
            || app.sites.iter().any(|site| filter.matches(&site.cluster) || filter.matches(&site.region))
    }));
    apps.sort_by_cached_key(|app| app.severity());
    let count = |severity| status.count_apps(severity);
    json!({
        "regions": Vec::from_iter(regions(status).into_iter().map(|name| region(status, name, filter))),
        "counts": {"failing": count(Severity::Failing), "atRisk": count(Severity::AtRisk), "fine": count(Severity::Fine)},
        "apps": filter.cut(apps, row),
        "orders": &status.orders[..status.orders.len().min(ROWS)],
        "refusals": &status.refusals[..status.refusals.len().min(ROWS)],
    })
}

fn region(status: &Status, name: &str, filter: &Filter) -> Value {
    let mut clusters = Vec::from_iter(status.clusters.iter().filter(|it| region_of(it) == name));
    clusters.sort_by_key(|it| (!filter.matches(&it.name), it.agent == "Reporting", it.state == "Open"));
    let shown = clusters.iter().take(CLUSTERS_A_REGION);
    let hubs = status.hubs.iter().filter(|hub| hub.region == name);
    let is_served_here = |app: &&App| {
        app.sites.iter().any(|site| site.region == name && app.active_clusters.contains(&site.cluster))
    };
    json!({
        "name": name,
        "hubs": Vec::from_iter(hubs.map(|it| json!({"name": it.name, "leader": it.leader, "reachable": it.reachable, "learner": it.learner}))),
        "clusters": Vec::from_iter(shown.map(|it| json!({"name": it.name, "agent": it.agent, "state": it.state}))),
        "total": clusters.len(),
        "reporting": clusters.iter().filter(|cluster| cluster.agent == "Reporting").count(),
        "serves": status.apps.iter().filter(is_served_here).count(),
    })
}

fn row(app: &App) -> Value {
    let sites = app.sites.iter().map(|site| {
        let serves = app.active_clusters.contains(&site.cluster);
        json!({"cluster": site.cluster, "region": site.region, "role": site.role, "health": site.health,
            "phase": site.phase, "reason": site.reason, "frontDoors": site.front_doors, "serves": serves})
    });
    json!({
        "id": app.id(),
        "severity": app.severity(),
        "canFailOver": app.holds(FAILOVER_READY) && app.freeze.is_none() && app.pins.is_empty(),
        "marks": app.marks(),
        "sites": Vec::from_iter(sites),
        "routes": app.routes,
        "concern": app.concern(),
    })
}

pub fn app(app: &App, mut explanation: Result<Explanation>, events: Vec<Event>) -> Value {
    if let Ok(explanation) = &mut explanation {
        explanation.clusters.sort_by_key(|standing| standing.role.is_none());
        explanation.clusters.truncate(ROWS);
    }
    json!({
        "app": row(app),
        "conditions": app.conditions,
        "explanation": explanation.as_ref().ok(),
        "unexplained": explanation.as_ref().err().map(ToString::to_string),
        "events": Vec::from_iter(events.iter().rev().take(RECENT_EVENTS)),
        "failovers": failovers(events, &Filter::of(&Query::new()))["rows"],
    })
}

/// Newest first, each as its events.
pub fn failovers(events: Vec<Event>, filter: &Filter) -> Value {
    let mut by_id = BTreeMap::<String, Vec<Event>>::new();
    for event in events {
        let is_wanted =
            |id: &String| filter.matches(id) || event.app.as_ref().is_some_and(|app| filter.matches(app));
        if let Some(id) = event.failover_id.clone().filter(is_wanted) {
            by_id.entry(id).or_default().push(event);
        }
    }
    let mut all = Vec::from_iter(by_id.into_values());
    all.sort_by_key(|events| std::cmp::Reverse(events.first().map(|first| first.sequence)));
    filter.cut(all, |events| events)
}

pub fn what_if(status: &Status, forecast: Option<WhatIf>, filter: &Filter) -> Value {
    let forecast = forecast.map(|WhatIf { lose, keeps_quorum, mut apps, .. }| {
        let counts = OUTCOMES_WORST_FIRST.map(|it| (it, apps.iter().filter(|app| app.outcome == it).count()));
        apps.retain(|app| filter.matches(&app.app));
        apps.sort_by_key(|app| OUTCOMES_WORST_FIRST.iter().position(|outcome| *outcome == app.outcome));
        json!({"lose": lose, "keepsQuorum": keeps_quorum, "counts": counts, "apps": filter.cut(apps, |app| app)})
    });
    let has_member = |name: &&str| name.parse::<outrigger_model::Region>().is_ok();
    json!({"regions": Vec::from_iter(regions(status).into_iter().filter(has_member)), "forecast": forecast})
}

#[cfg(test)]
mod tests {
    use outrigger_wire::admin;

    use super::*;

    #[test]
    fn a_suspended_or_pinned_app_is_marked_and_at_risk() {
        let condition = |kind: &str, status, reason: &str| admin::Condition {
            r#type: kind.into(),
            status,
            reason: reason.into(),
            message: String::new(),
        };
        let serving = |is_ready, reason| admin::App {
            conditions: vec![condition("Ready", is_ready, reason), condition(FAILOVER_READY, true, "")],
            active_clusters: vec!["eu-1".into()],
            ..Default::default()
        };
        let pinned = admin::App { pins: vec![admin::PinnedName::default()], ..serving(true, "Serving") };
        for (app, marks, severity) in [
            (serving(true, "Serving"), json!([]), "Fine"),
            (pinned, json!(["PINNED"]), "AtRisk"),
            (admin::App { suspended: true, ..serving(false, "Suspended") }, json!(["SUSPENDED"]), "AtRisk"),
            (admin::App { suspended: true, ..serving(false, "NotServing") }, json!(["SUSPENDED"]), "Failing"),
        ] {
            let row = row(&app.into());
            assert_eq!((&row["marks"], &row["severity"]), (&marks, &json!(severity)));
        }
    }

    #[test]
    fn of_ten_thousand_apps_a_page_has_the_worst_and_a_search_finds_any() {
        let app = |number: usize| {
            let holds = |kind: &str| admin::Condition {
                r#type: kind.into(),
                status: number != 9000,
                ..Default::default()
            };
            let conditions = vec![holds("Ready"), holds(FAILOVER_READY)];
            admin::App {
                namespace: "shop".into(),
                name: format!("app-{number}"),
                conditions,
                ..Default::default()
            }
        };
        let status = Status::from(admin::GetStatusResponse {
            apps: (0..10_000).map(app).collect(),
            ..Default::default()
        });
        let page = |text: &str, page| fleet(&status, &Filter { text: text.into(), page })["apps"].take();
        assert_eq!(page("", 0)["rows"][0]["id"], "shop/app-9000");
        assert_eq!(page("", 0)["rows"].as_array().unwrap().len(), ROWS);
        assert_eq!(page("", usize::MAX)["page"], 199);
        assert_eq!(page("app-7777", 3)["rows"][0]["id"], "shop/app-7777");
    }
}

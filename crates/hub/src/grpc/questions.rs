//! `explain` and `whatif`. Any hub answers from what it has heard itself, so they work with no quorum.

use std::collections::BTreeSet;

use outrigger_model::access::Rights;
use outrigger_model::{AppId, ClusterName, EventKind, Fleet, Region, listed};
use outrigger_planner::Inputs;
use outrigger_wire::admin::{ExplainAppResponse, Forecast, Standing, WhatIfResponse};
use tonic::Status;

use super::views::{View, find, text, timestamp};

pub fn explain(view: &View, id: &AppId) -> Result<ExplainAppResponse, Status> {
    let app = find(&view.fleet, id)?;
    let explanation = ask(view, |inputs| outrigger_planner::explain(inputs, id, app))?;
    let mut events = view.fleet.trail.events.iter().rev().filter(|event| event.note.app.as_ref() == Some(id));
    let moved = events.find(|event| {
        event.note.kind == EventKind::TrafficMoved && Some(&event.note.message) == app.plan.last_move.as_ref()
    });
    let clusters = explanation.clusters.into_iter().map(|standing| Standing {
        cluster: standing.cluster.to_string(),
        role: text(standing.role),
        reason: standing.reason,
        evidence: standing.evidence,
    });
    let answer = ExplainAppResponse {
        hub: view.own_name.to_string(),
        current: view.is_current,
        placement: explanation.placement,
        last_move: explanation.last_move.unwrap_or_default(),
        last_move_time: moved.map(|event| timestamp(event.time)),
        holding: explanation.holding,
        clusters: clusters.collect(),
    };
    Ok(view.show_pins_in(app, answer))
}

pub fn what_if(view: &View, rights: &Rights, lost: &Region) -> Result<WhatIfResponse, Status> {
    let of_members = view.fleet.members.values().map(|member| &member.region);
    let regions: BTreeSet<_> = of_members.chain(view.fleet.hubs.values().map(|hub| &hub.region)).collect();
    if !regions.contains(lost) {
        let message = format!("no cluster or hub is in region {lost}; the regions are {}", listed(regions));
        return Err(Status::not_found(message));
    }
    let forecast = ask(view, |inputs| outrigger_planner::what_if(inputs, lost, &view.pins))?;
    let names = |clusters: Vec<ClusterName>| clusters.iter().map(ToString::to_string).collect();
    let apps = forecast.apps.into_iter().filter(|app| rights.covers(&app.app)).map(|app| Forecast {
        app: app.app.to_string(),
        outcome: format!("{:?}", app.outcome),
        serving_before: names(app.serving_before),
        serving_after: names(app.serving_after),
        new_sites: names(app.new_sites),
        detail: app.detail,
    });
    Ok(WhatIfResponse {
        hub: view.own_name.to_string(),
        current: view.is_current,
        keeps_quorum: forecast.keeps_quorum,
        apps: apps.collect(),
    })
}

pub fn ask<T>(view: &View, question: impl FnOnce(Inputs<'_>) -> T) -> Result<T, Status> {
    if view.live.abstains {
        return Err(Status::unavailable("it has just started or thawed, and has no evidence yet"));
    }
    Ok(with_inputs(view, question))
}

/// For a question that goes only by what agents have said, and so needs no patience with those that are silent.
pub fn with_inputs<T>(view: &View, question: impl FnOnce(Inputs<'_>) -> T) -> T {
    // With no leader, nobody has recorded which hubs are gone.
    let absent_hubs =
        view.fleet.hubs.keys().filter(|hub| !view.live.connected_hubs.contains(*hub)).cloned().collect();
    let alone = (!view.is_current).then(|| Fleet { absent_hubs, ..Fleet::clone(&view.fleet) });
    question(view.live.with(alone.as_ref().unwrap_or(&view.fleet), outrigger_wire::wall_time()))
}

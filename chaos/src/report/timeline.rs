//! A history as a person would read it: only what changed, in order.

use std::time::SystemTime;

use outrigger_promises::{Answer, Millis, Request, Sample, View};

use super::Trial;
use crate::record::{millis, writes};

/// When, who saw it, and what.
type Line = (Millis, String, String);

pub fn lines(trial: &Trial) -> Vec<Line> {
    let history = &trial.history;
    let mut lines = Vec::new();
    let mut add = |at: Millis, who: &str, what: String| lines.push((at, who.to_owned(), what));
    for fault in &history.faults {
        let leader = if fault.effect.takes_leader { ", and it held the leader" } else { "" };
        add(fault.began, "FAULT", format!("{}{leader}", fault.name));
        if let Some(proof) = &fault.proof {
            add(proof.at, "FAULT", format!("seen in force: {}", proof.saw));
        }
        if let Some(ended) = fault.ended {
            add(ended, "FAULT", format!("ends: {}", fault.name));
        }
    }
    for at in &history.whole {
        add(*at, "fleet", "all hubs and agents are in touch".to_owned());
    }
    for at in &history.settled {
        add(*at, "fleet", "settled".to_owned());
    }
    for event in trial.events.iter().filter(|event| !writes::is_write(event)) {
        let time = event.time.and_then(|time| SystemTime::try_from(time).ok());
        let at = time.and_then(|time| time.duration_since(trial.started).ok()).map_or(0, millis);
        if event.app.is_empty() || event.app == history.app {
            add(at, "(event)", format!("{}: {}", event.kind, event.message));
        }
    }

    for (name, region) in &history.regions {
        lines.extend(changes(&format!("dns {name}"), &region.answers, |answer| {
            history
                .target(answer)
                .map_or_else(|| problem(answer).to_owned(), |target| format!("points at {target}"))
        }));
        lines.extend(changes(&format!("site {name}"), &region.fetches, |serves| {
            if *serves { "serves" } else { "does not serve" }.to_owned()
        }));
        lines.extend(changes(&format!("api {name}"), &region.views, |view| {
            view.as_ref().map_or("cannot be reached".to_owned(), describe)
        }));
    }
    lines.extend(changes("client", &history.requests, |request| match request {
        Request::Served(region) => format!("is served by {region}"),
        Request::Failed(cause) => format!("fails: {cause}"),
    }));
    lines.sort_by_key(|(at, ..)| *at);
    lines
}

/// Each at the time of asking, since a timeout is noticed long after its cause.
fn changes<T>(who: &str, samples: &[Sample<T>], describe: impl Fn(&T) -> String) -> Vec<Line> {
    let lines = samples.iter().map(|sample| (sample.asked, who.to_owned(), describe(&sample.saw)));
    let mut lines = Vec::from_iter(lines);
    lines.dedup_by(|later, earlier| later.2 == earlier.2);
    lines
}

fn problem(answer: &Answer) -> &'static str {
    match answer {
        Answer::Empty => "gives an empty answer",
        Answer::NxDomain => "says NXDOMAIN",
        Answer::ServFail => "says SERVFAIL",
        Answer::Refused => "refuses",
        Answer::NoReply | Answer::Addresses(_) => "does not reply",
    }
}

fn describe(view: &View) -> String {
    let short =
        |uids: &[String]| Vec::from_iter(uids.iter().map(|uid| uid.get(..4).unwrap_or(uid))).join(" ");
    let objects = view.objects.as_ref().map_or("lacks the app".to_owned(), |objects| {
        format!("has objects [{}] and pods [{}]", short(&objects.uids), short(&objects.pods))
    });
    view.epoch
        .map_or(objects.clone(), |epoch| format!("{objects}; the agent's epoch has index {}", epoch.index))
}

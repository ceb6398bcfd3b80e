//! Commits the planner's output.

use std::sync::Arc;

use outrigger_model::{Claim, ClusterName, Decision, EventKind, Fleet, HoldKind, HubName, Link, Note, Plan};

use crate::removal::{drop_unused_revisions, finish_deletion, revisions_of};

pub fn decide(
    fleet: &mut Fleet,
    index: u64,
    links: Vec<(ClusterName, Link)>,
    decisions: Vec<Decision>,
) -> Vec<Note> {
    let mut notes: Vec<_> =
        links.into_iter().filter_map(|(cluster, link)| set_link(fleet, &cluster, link)).collect();
    let mut released_a_revision = false;
    for decision in decisions {
        // One app that was edited meanwhile must not hold up the others. It is planned again.
        let Some(app) = fleet.apps.get_mut(&decision.app).filter(|app| app.version == decision.based_on)
        else {
            continue;
        };
        let app = Arc::make_mut(app);
        let ends_a_last_answer = app.plan.keeps_last_answer() && app.plan.records != decision.plan.records;
        if ends_a_last_answer || !published(&app.plan).eq(published(&decision.plan)) {
            app.traffic_changed_at = index;
        }
        let used = Vec::from_iter(revisions_of(app).cloned());
        app.plan = decision.plan;
        released_a_revision |= (app.claim == Claim::Deleted && app.plan.sites.is_empty())
            || used.iter().any(|old| !revisions_of(app).any(|new| new == old));
        app.version = index;
        if decision.ends_order {
            app.order = decision.next_order;
        }
        notes.extend(decision.notes);
        notes.extend(finish_deletion(fleet, &decision.app));
    }
    if released_a_revision {
        drop_unused_revisions(fleet);
    }
    notes
}

fn published(plan: &Plan) -> impl Iterator<Item = &ClusterName> {
    plan.published().map(|(cluster, _)| cluster)
}

pub fn set_connected_hubs(fleet: &mut Fleet, hubs: Vec<(HubName, bool)>) -> Vec<Note> {
    let is_back = |name: &HubName| hubs.contains(&(name.clone(), true));
    fleet.holds.retain(|hold| !matches!(&hold.kind, HoldKind::Excuse(hub) if is_back(hub)));
    // It may have been removed since the leader decided.
    let known = hubs.into_iter().filter(|(hub, _)| fleet.hubs.contains_key(hub));
    let notes = known.filter_map(|(hub, is_heard)| match is_heard {
        true => fleet
            .absent_hubs
            .remove(&hub)
            .then(|| Note::new(EventKind::HubBack, format!("hub {hub} is back"))),
        false => fleet
            .absent_hubs
            .insert(hub.clone())
            .then(|| Note::new(EventKind::HubLost, format!("the leader does not hear hub {hub}"))),
    });
    notes.collect()
}

fn set_link(fleet: &mut Fleet, cluster: &ClusterName, link: Link) -> Option<Note> {
    Arc::make_mut(fleet.agents.get_mut(cluster)?).link = link;
    let note = match link {
        Link::Reporting => Note::new(EventKind::AgentReporting, format!("{cluster}'s agent is reporting")),
        Link::ApiLost => {
            Note::new(EventKind::AgentLost, format!("{cluster}'s agent has lost its API server"))
        }
        Link::Silent | Link::NotJoined => {
            Note::new(EventKind::AgentLost, format!("{cluster}'s agent is silent"))
        }
    };
    Some(note.cluster(cluster))
}

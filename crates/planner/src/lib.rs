//! From evidence to verdicts to plans. Nothing here does I/O or reads a clock.
//!
//! For each app, [`plan`] judges every site (`evidence`, `verdict`, `health`), chooses the sites that it
//! should have (`placement`), moves traffic (`traffic`), and removes what is left over (`retire`).
//! `admit` checks operators' orders; `explain` and `what_if` answer their questions.

mod admit;
mod app;
mod evidence;
mod explain;
mod failback;
mod freeze;
mod health;
mod notes;
mod observations;
mod obstacle;
mod order;
mod placement;
mod probers;
mod retire;
mod spread;
mod timers;
mod traffic;
mod verdict;
mod waiting;
mod what_if;
mod work;

use std::collections::BTreeSet;

use outrigger_model::{ClusterName, Decision, Fleet, HubName, Link, Moment};

pub use admit::{check_control, check_order, drill_order, failback_order, stranded_by_drain};
pub use explain::{Explanation, Standing, explain};
pub use observations::{Observations, Relayed};
pub use timers::Timers;
pub use what_if::{AppForecast, Forecast, Outcome, what_if};
pub use work::work_by_cluster;

/// Everything that a plan depends on, but for the timers.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub fleet: &'a Fleet,
    pub observations: &'a Observations,
    /// The hubs that the leader hears, itself included.
    pub hubs_heard: &'a BTreeSet<HubName>,
    /// The highest log index that every DNS server is known to answer from.
    pub dns_confirmed: u64,
    pub now: Moment,
}

/// What should change. An idle fleet gives nothing.
#[derive(Debug, Default)]
pub struct Changes {
    pub hubs_heard: Vec<(HubName, bool)>,
    pub links: Vec<(ClusterName, Link)>,
    pub decisions: Vec<Decision>,
    /// When a site may turn Down with no further report.
    pub wake_at: Option<Moment>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.hubs_heard.is_empty() && self.links.is_empty() && self.decisions.is_empty()
    }
}

pub fn plan(inputs: Inputs<'_>, timers: &mut Timers) -> Changes {
    let Inputs { fleet, observations, now, .. } = inputs;
    timers.keep_only(fleet);
    let probers = probers::Probers::of(fleet);
    let decisions = (fleet.apps.iter())
        .filter_map(|(id, app)| app::decide(&app::Context::new(inputs, &probers, id, app), timers.app(id)))
        .collect();
    let links = (fleet.agents.iter())
        .filter_map(|(cluster, agent)| {
            let link = observations.link(cluster, now);
            let never_heard = agent.link == Link::NotJoined && link == Link::Silent;
            (link != agent.link && !never_heard).then(|| (cluster.clone(), link))
        })
        .collect();
    let wake_at = observations.next_silence(now).into_iter().chain(timers.next_verdict(now)).min();
    let hubs = fleet.hubs.keys().map(|hub| (hub.clone(), inputs.hubs_heard.contains(hub)));
    let hubs_heard = hubs.filter(|(hub, is_heard)| *is_heard == fleet.absent_hubs.contains(hub)).collect();
    Changes { hubs_heard, links, decisions, wake_at }
}

//! From evidence to verdicts to plans. Nothing here does I/O or reads a clock.
//!
//! A `round` takes the apps that are `dirty`, or whose `requeue` time has come. For each, the planner judges every site
//! (`evidence`, `verdict`, `health`), chooses the sites that it should have (`placement`, `capacity`), moves
//! traffic (`traffic`, `shift`), gives each a revision and a size (`rollout`, `sizing`), and removes what is
//! left over (`retire`). `lifecycle` moves single writers and runs hooks, `data` says what a move would lose, and
//! `cron` chooses the site that runs CronJobs. `target` says what a cluster would lack if it took the traffic, which
//! `readiness` and `handover` go by. `app` has these steps in order.
//!
//! `work` turns the plans into what each agent is told. `admit` checks operators' orders; `explain` and
//! `what_if` answer their questions.

mod admit;
mod app;
mod capacity;
mod confirmation;
mod context;
mod cron;
mod crowding;
mod data;
mod demand;
mod dirty;
mod evidence;
mod explain;
mod failback;
mod former_routes;
mod freeze;
mod handover;
mod health;
mod lifecycle;
mod notes;
mod observations;
mod obstacle;
mod order;
mod pick;
mod placement;
mod probe_digest;
mod probers;
mod ranking;
mod readiness;
mod reason;
mod requeue;
mod restarts;
mod retire;
mod revisions;
mod rollout;
mod round;
mod route_edit;
mod sites;

mod shift;
mod sizing;
mod stable_hash;
mod standby;
mod target;
mod timers;
mod trace;
mod traffic;
mod verdict;
mod waiting;
mod what_if;
mod work;
mod work_index;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use outrigger_model::{Fleet, HubName, Moment, WallTime};

pub use admit::{
    backup_to_restore, check_backup, check_control, check_drain_keeps_data, check_drain_targets,
    check_hub_change, check_order, check_target, drill_order, failback_order, rollback_target,
    stranded_by_drain, token_to_fence, workload_to_scale,
};
pub use data::changes_with_upgrade;
pub use explain::{Explanation, Standing, explain};
pub use observations::{Observations, Relayed};
pub use revisions::starting_revision;
pub use round::{Changes, Planner};
pub use standby::able_standbys;
pub use what_if::{AppForecast, Forecast, Outcome, preview, what_if};
pub use work::work_by_cluster;
pub use work_index::WorkIndex;

/// Everything that a plan depends on, but for the timers.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub fleet: &'a Fleet,
    pub observations: &'a Observations,
    /// The hubs that the leader hears, itself included.
    pub connected_hubs: &'a BTreeSet<HubName>,
    pub confirmations: &'a Confirmations,
    pub now: Moment,
    /// For schedules, and for the age of backups and replicas.
    pub wall: WallTime,
}

/// How far the name servers have got.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Confirmations {
    /// The highest log index that every hub is known to answer from.
    pub by_hubs: u64,
    /// By the name of each DNS replica and publisher.
    pub by_outputs: BTreeMap<String, Confirmed>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Confirmed {
    /// The log index that it answers from.
    pub index: u64,
    /// The names that it does not yet answer as of that index.
    pub pending: Arc<BTreeSet<String>>,
    /// The last index at which no name was pending. It is only shown.
    pub last_complete: u64,
}

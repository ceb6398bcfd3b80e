//! Takes standbys back from a revision that has halted, so that a failover finds one that works.

use outrigger_model::{ClusterName, DataKind, Health, RevisionId, Role, Rollout, Traffic};

use super::assign;
use crate::{context::Context, evidence::own_report, sites::Sites, timers::AppTimers};

const MAX_ABANDONED: usize = 16;

/// A fix may halt too, and leave on a volume what the revision before it wrote.
pub fn note_abandoned(context: &Context<'_>, rollout: &mut Rollout, revision: RevisionId) {
    let is_known = rollout.history.contains(&revision) || rollout.abandoned.contains(&revision);
    if !is_known && !rollout.history.is_empty() && context.inputs.fleet.keeps_data() {
        rollout.abandoned.insert(0, revision);
        rollout.abandoned.truncate(MAX_ABANDONED);
    }
}

pub fn take_standbys_back(context: &Context<'_>, sites: &mut Sites, rollout: &mut Rollout) {
    let fleet = context.inputs.fleet;
    let Some(good) = rollout.last_good().filter(|good| fleet.holds_revision(good)).cloned() else { return };
    let Some(halt) = rollout.halt.as_mut().filter(|halt| fleet.is_strict(&halt.revision)) else { return };
    let standbys = sites.all.iter().filter(|(_, site)| {
        site.revision == halt.revision && site.role == Role::Standby && site.traffic != Traffic::Published
    });
    let standbys = Vec::from_iter(standbys.map(|(cluster, _)| cluster.clone()));
    halt.ran_on_volumes.retain(|cluster| standbys.contains(cluster));
    for cluster in standbys {
        match has_run_on_volume(context, &cluster, &halt.revision, &rollout.abandoned) {
            Some(true) => drop(halt.ran_on_volumes.insert(cluster)),
            // An agent says that a revision has run for as long as its pods may still be about to start.
            Some(false) => {
                halt.ran_on_volumes.remove(&cluster);
                assign(sites, &cluster, &good);
            }
            None => {}
        }
    }
}

/// An earlier revision may not be able to read what this one wrote, or may damage it. `None` while the agent is silent.
fn has_run_on_volume(
    context: &Context<'_>,
    cluster: &ClusterName,
    halted: &RevisionId,
    abandoned: &[RevisionId],
) -> Option<bool> {
    if context.app.data_kind() == Some(DataKind::Disposable) {
        return Some(false);
    }
    let latest = own_report(context, cluster)?.ran_on_volume.as_ref();
    Some(latest.is_some_and(|latest| latest == halted || abandoned.contains(latest)))
}

/// A standby that the halted revision took down is verified afresh once it has left that revision. The usual wait
/// after a failure is for sites that may flap, and here the cause is known and gone.
pub fn restart_failed_standby(context: &Context<'_>, sites: &mut Sites, timers: &mut AppTimers) {
    let plan = &context.app.plan;
    let Some(halt) = plan.rollout.halt.as_ref().filter(|halt| context.inputs.fleet.is_strict(&halt.revision))
    else {
        return;
    };
    let ran_it = plan.sites.get(&halt.cluster).is_some_and(|site| site.revision == halt.revision);
    let Some(site) = sites.all.get_mut(&halt.cluster) else { return };
    let has_left_it = ran_it && Some(&site.revision) == plan.rollout.last_good();
    // A site that traffic leaves in this decision stays failed, since that is the reason for the move.
    let is_standby = site.traffic != Traffic::Published && !plan.is_published(&halt.cluster);
    if has_left_it && site.has_failed() && is_standby && context.is_reporting(&halt.cluster) {
        site.health = Health::Starting;
        site.overdue = false;
        site.reason = format!("it is going back to revision {}", site.revision.short());
        timers.sites.remove(&halt.cluster);
    }
}

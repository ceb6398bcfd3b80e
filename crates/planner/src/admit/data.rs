//! Whether an order would lose data without saying so.

use outrigger_model::{App, ClusterName, Fleet, Order, Place, WallTime, joined};

use super::moves::cannot_take_traffic;
use crate::data::Data;

pub fn check_order(fleet: &Fleet, app: &App, order: &Order, now: WallTime) -> Result<(), String> {
    let mut data = Data::of(fleet, app, now);
    data.order = Some(order);
    if !data.is_at_stake() || order.accepts_data_loss {
        return Ok(());
    }
    let leaves = |cluster: &ClusterName| order.from.as_ref() == Some(cluster);
    let outcome = match &order.to {
        Some(to) if !data.is_local() || !data.current().any(leaves) => {
            data.check_move(to).map_err(|refusal| refusal.cause)
        }
        _ if data.current().any(leaves) => check_leaving(fleet, app, &data, leaves),
        _ => Ok(()),
    };
    outcome.map_err(|cause| format!("{cause}; or run `outrigger app failover` with --accept-data-loss"))
}

/// The apps that a drain of the place would leave behind, each with the cause.
pub fn check_drain(fleet: &Fleet, place: &Place, now: WallTime) -> Result<(), String> {
    let leaves = |cluster: &ClusterName| fleet.is_in(cluster, place);
    let causes = fleet.apps.iter().filter_map(|(id, app)| {
        let data = Data::of(fleet, app, now);
        if !data.is_at_stake() || !data.current().any(leaves) {
            return None;
        }
        Some(format!("{id}: {}", check_leaving(fleet, app, &data, leaves).err()?))
    });
    match joined(causes, ". ") {
        none if none.is_empty() => Ok(()),
        causes => Err(format!(
            "that would lose data. {causes}. Add --force to drain the rest and leave these apps where they are, \
             or --accept-data-loss to move them too"
        )),
    }
}

/// Whether the data could go to some cluster that is not being left. That there is none at all is said elsewhere.
fn check_leaving(
    fleet: &Fleet,
    app: &App,
    data: &Data<'_>,
    leaves: impl Fn(&ClusterName) -> bool,
) -> Result<(), String> {
    if let Some(record) = data.record.as_ref().filter(|_| data.is_local()) {
        return Err(data.only_copy(record));
    }
    let mut others = Vec::from_iter(fleet.members.keys().filter(|cluster| !leaves(cluster)));
    // The first cause is the one that is shown, and a standby's says most.
    others.sort_by_key(|cluster| !app.plan.sites.contains_key(cluster));
    let mut first_cause = None;
    for cluster in others.into_iter().filter(|cluster| cannot_take_traffic(fleet, app, cluster).is_none()) {
        match data.check_move(cluster) {
            Ok(()) => return Ok(()),
            Err(refusal) => first_cause.get_or_insert(refusal.cause),
        };
    }
    first_cause.map_or(Ok(()), Err)
}

//! Whether everything that answers for an app's names has a change. Until then it may lead to an old site.

use outrigger_model::HoldKind;

use crate::{Confirmed, Inputs, context::Context, reason::Unconfirmed};

/// What has yet to confirm the entry at `index`.
pub fn awaited(context: &Context<'_>, index: u64) -> Option<Unconfirmed> {
    let behind = first_behind(context, index)?;
    context.depend_on_dns();
    Some(behind)
}

fn first_behind(context: &Context<'_>, index: u64) -> Option<Unconfirmed> {
    let Inputs { fleet, confirmations, .. } = context.inputs;
    if confirmations.by_hubs < index {
        return Some(Unconfirmed::Hub);
    }
    let former = context.app.plan.edits.former_routes.iter().map(|former| &former.route);
    let routes = context.app.spec.routes.iter().chain(former);
    let zones = routes.clone().filter_map(|route| fleet.named_zone_of(&route.hostname));
    let publishers = zones.flat_map(|(name, zone)| zone.publisher_ids(name));
    let is_excused = |id: &String| {
        fleet.holds.iter().any(|hold| matches!(&hold.kind, HoldKind::ExcuseDns(it) if it == id))
    };
    let has_it = |confirmed: &Confirmed| {
        confirmed.index >= index
            && !routes.clone().any(|route| confirmed.pending.contains(route.hostname.as_str()))
    };
    let mut all = fleet.dns.replicas.keys().map(ToString::to_string).chain(publishers);
    all.find(|id| !confirmations.by_outputs.get(id).is_some_and(has_it) && !is_excused(id))
        .map(Unconfirmed::Output)
}

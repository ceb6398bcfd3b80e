//! What a freeze holds still. It gives way to an operator's move or drain, and to an app's first placement,
//! until that has run its course. Meanwhile the app is planned as in Manual mode.

use outrigger_model::{Claim, Health, Role, Site, Traffic};

use crate::{
    context::Context,
    lifecycle,
    sites::{Sites, Wanted},
};

pub fn holds_still(context: &Context<'_>, sites: &Sites) -> bool {
    context.freeze.is_some() && context.app.claim != Claim::Deleted && !has_leave(context, sites)
}

fn has_leave(context: &Context<'_>, sites: &Sites) -> bool {
    let app = context.app;
    app.plan.is_settling
        || app.order.is_some()
        || !lifecycle::is_settled(&app.plan)
        || app.plan.published().next().is_none()
        || sites.all.iter().any(|(cluster, site)| site.role != Role::Removing && context.is_draining(cluster))
}

pub fn is_settling(context: &Context<'_>, sites: &Sites) -> bool {
    let is_in_transit = |site: &Site| match site.role {
        Role::Retiring => true,
        Role::Removing => false,
        _ if site.has_failed() => false,
        Role::Active => site.traffic != Traffic::Published,
        Role::Standby => site.health == Health::Starting,
    };
    context.app.order.is_some() || (has_leave(context, sites) && sites.all.values().any(is_in_transit))
}

pub fn as_it_is(sites: &Sites) -> Wanted {
    let mut wanted = Wanted::default();
    for (cluster, site) in sites.all.iter().filter(|(_, site)| site.is_wanted()) {
        let set = if site.traffic == Traffic::Published { &mut wanted.active } else { &mut wanted.standby };
        set.insert(cluster.clone());
    }
    Wanted { active_count: wanted.active.len(), ..wanted }
}

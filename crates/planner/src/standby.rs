//! Which of an app's sites a view may call its standbys.

use outrigger_model::status::BlockerKind;
use outrigger_model::{App, AppId, ClusterName, Fleet, Health, Link, Role, Site, WallTime};

use crate::{
    data::{Data, Terms},
    obstacle::obstacle,
};

/// Those that could take over now. A site that has failed, is unheard or lacks the data keeps the role, and is left out.
pub fn able_standbys<'a>(fleet: &Fleet, id: &AppId, app: &'a App, now: WallTime) -> Vec<&'a ClusterName> {
    let data = Data::of(fleet, app, now);
    let standbys = app.plan.sites.iter().filter(|(_, site)| site.role == Role::Standby);
    let able = standbys.filter(|(cluster, site)| {
        site.health == Health::Healthy
            && fleet.link(cluster) == Link::Reporting
            && obstacle(fleet, app, cluster, Some(site)).is_none()
            && !was_found_at_fault(fleet, id, app, site)
            && data.takeover(cluster, Terms::UNATTENDED).is_ok()
    });
    able.map(|(cluster, _)| cluster).collect()
}

/// A region has a blocker when every site outside it has a fault, or else for a freeze, which is no fault of a site.
fn was_found_at_fault(fleet: &Fleet, id: &AppId, app: &App, site: &Site) -> bool {
    let mut elsewhere = app.plan.readiness.blockers.iter().filter(|(lost, _)| **lost != site.region);
    fleet.freeze_of(id).is_none() && elsewhere.any(|(_, blocker)| blocker.kind != BlockerKind::Unknown)
}

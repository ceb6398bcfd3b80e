//! Whether a hold, or another order that is not a move, can be given now.

use std::{collections::BTreeSet, sync::Arc};

use outrigger_model::{
    App, AppId, Claim, ClusterName, Control, FailoverMode, Fleet, Health, HoldKind, Link, Note, Place,
    RevisionId, Role, Traffic, listed,
};

use super::{check_has_taken_over, check_writable, find, not_a_member, stateful};
use crate::obstacle::obstacle;

const MAX_REPLICAS: usize = 64;
const MAX_PODS: u32 = 100_000;

/// What `app rollback` restores: the revision that starts with `prefix`, or else the last good one before
/// the declared one. A repeat gives the same answer.
pub fn rollback_target(fleet: &Fleet, id: &AppId, prefix: Option<&str>) -> Result<RevisionId, String> {
    let app = find(fleet, id)?;
    let named = named_revision(fleet, id, app, prefix)?;
    if fleet.holds_revision(&named) {
        return Ok(named);
    }
    let missing = format!("the restored hubs do not hold revision {}; declare it again", named.short());
    let mut good = app.plan.rollout.history.iter();
    match good.find(|good| fleet.holds_revision(good) && **good != app.revision) {
        Some(held) => Err(format!("{missing}, or go further back with `--to {}`", held.short())),
        None => Err(missing),
    }
}

fn named_revision(fleet: &Fleet, id: &AppId, app: &App, prefix: Option<&str>) -> Result<RevisionId, String> {
    let history = &app.plan.rollout.history;
    let standing = fleet.rollback_of(id).map(|(_, to)| to);
    let Some(prefix) = prefix else {
        let earlier = standing.or(history.iter().find(|good| **good != app.revision));
        return earlier
            .cloned()
            .ok_or_else(|| "it has no earlier revision that was rolled out in full".to_owned());
    };
    let known = BTreeSet::from_iter(history.iter().chain([&app.revision]).chain(standing));
    match Vec::from_iter(known.iter().filter(|known| known.as_str().starts_with(prefix)))[..] {
        [only] => Ok((*only).clone()),
        _ => Err(format!(
            "{prefix:?} does not name one of its revisions: {}",
            listed(known.iter().map(|id| id.short()))
        )),
    }
}

/// The title of the workload that `app scale` means. `wanted` is `NAME` or `KIND/NAME`, or empty for the only one.
pub fn workload_to_scale(fleet: &Fleet, id: &AppId, wanted: &str, replicas: u32) -> Result<String, String> {
    let app = find(fleet, id)?;
    if !(1..=MAX_PODS).contains(&replicas) {
        return Err(format!("give 1 to {MAX_PODS} replicas; a site with none could not serve"));
    }
    let footprint = fleet.footprints.get(fleet.target_of(id, app));
    let workloads = footprint.into_iter().flat_map(|footprint| footprint.workloads.iter());
    let scalable =
        Vec::from_iter(workloads.filter(|(_, workload)| workload.is_scalable).map(|(title, _)| title));
    let is_meant = |title: &&&String| {
        let (kind, name) = title.split_once(' ').unwrap_or_default();
        wanted.is_empty() || wanted == name || wanted.eq_ignore_ascii_case(&format!("{kind}/{name}"))
    };
    match Vec::from_iter(scalable.iter().filter(is_meant))[..] {
        [only] => Ok((*only).clone()),
        _ if scalable.is_empty() => Err("it has no Deployment or StatefulSet".to_owned()),
        _ => Err(format!(
            "name one of {} with --workload",
            listed(scalable.iter().map(|title| title.replacen(' ', "/", 1)))
        )),
    }
}

/// The apps that have a site in `place`, and nowhere else to go.
pub fn stranded_by_drain(fleet: &Fleet, place: &Place) -> BTreeSet<AppId> {
    let is_stranded = |app: &App| {
        let could_serve = |cluster: &ClusterName| {
            let site = app.plan.sites.get(cluster);
            let is_serving = site.is_some_and(|site| site.traffic == Traffic::Published);
            obstacle(fleet, app, cluster, site).is_none()
                && (is_serving || fleet.link(cluster) == Link::Reporting)
        };
        app.claim != Claim::Deleted
            && app
                .plan
                .sites
                .iter()
                .any(|(cluster, site)| fleet.is_in(cluster, place) && site.role != Role::Removing)
            && !fleet.members.keys().any(|cluster| !fleet.is_in(cluster, place) && could_serve(cluster))
    };
    fleet.apps.iter().filter(|(_, app)| is_stranded(app)).map(|(id, _)| id.clone()).collect()
}

pub fn check_control(fleet: &Fleet, control: &Control) -> Result<(), String> {
    if !matches!(control, Control::SetReplica(..) | Control::Hold(HoldKind::Freeze(_) | HoldKind::Cordon(_)))
    {
        check_has_taken_over(fleet)?;
    }
    match control {
        Control::Hold(HoldKind::Cordon(place)) => check_exists(fleet, place),
        Control::Hold(HoldKind::Drain { place, sacrificed, .. }) => check_drain(fleet, place, sacrificed),
        Control::Hold(HoldKind::Freeze(app)) => app.iter().try_for_each(|id| find(fleet, id).map(drop)),
        Control::Hold(HoldKind::Rollback { app, .. }) => check_writable(find(fleet, app)?),
        Control::RetryRollout(app) => check_writable(find(fleet, app)?),
        Control::Hold(HoldKind::Suspension { app: id, .. }) => match find(fleet, id)?.claim {
            Claim::Deleted => Err(format!("{id} is being deleted")),
            _ => Ok(()),
        },
        Control::Hold(HoldKind::Scale { app, .. }) => check_writable(find(fleet, app)?),
        Control::ReleaseName(_) => Ok(()),
        Control::Hold(HoldKind::Excuse(hub)) => match fleet.hubs.contains_key(hub) {
            false => Err(format!("there is no hub {hub}; see `outrigger hub list`")),
            true if fleet.absent_hubs.contains(hub) => Ok(()),
            true => Err(format!("hub {hub} is in touch, so nothing waits for it")),
        },
        Control::Hold(HoldKind::ExcuseDns(name)) => {
            let publishers = fleet.dns.zones.iter().flat_map(|(zone, it)| it.publisher_ids(zone));
            let known = Vec::from_iter(fleet.dns.replicas.keys().map(ToString::to_string).chain(publishers));
            let unknown =
                || format!("there is no DNS replica or publisher {name:?}; see `outrigger dns list`");
            known.contains(name).then_some(()).ok_or_else(unknown)
        }
        Control::SetReplica(name, Some(_))
            if fleet.dns.replicas.len() >= MAX_REPLICAS && !fleet.dns.replicas.contains_key(name) =>
        {
            Err(format!("there are {MAX_REPLICAS} DNS replicas already; remove one"))
        }
        Control::SetReplica(..) => Ok(()),
        Control::Fence { app, .. } | Control::Restore { app, .. } => find(fleet, app).map(drop),
        Control::Override { app, hook } => stateful::check_override(fleet, app, *hook),
        Control::BackUp(app) => stateful::check_backup(fleet, app),
        Control::Uncordon(place) => check_uncordon(fleet, place),
        Control::Unfreeze(None) => Ok(()),
        Control::Unfreeze(Some(id)) => {
            find(fleet, id)?;
            match fleet.holds.iter().any(|hold| hold.kind == HoldKind::Freeze(None)) {
                true => Err("all apps are frozen; lift that with `outrigger unfreeze`".to_owned()),
                false => Ok(()),
            }
        }
        Control::Cancel(id) => check_order_exists(fleet, *id),
        Control::ForgetClusters(place) => check_forget(fleet, place),
        Control::ForgetData(id) if fleet.apps.contains_key(id) => {
            Err(format!("{id} is still in the fleet; delete or forget the app first"))
        }
        Control::ForgetData(id) if fleet.retained.contains_key(id) => Ok(()),
        Control::ForgetData(id) if was_ever(fleet, |note| note.app.as_ref() == Some(id)) => Ok(()),
        Control::ForgetData(id) => Err(format!("no record of {id} is kept; see `outrigger app list`")),
        Control::ForgetApp { app: id, .. } => match fleet.apps.get(id).map(|app| app.claim) {
            Some(Claim::Declared) => Err(format!("the source declares {id}; delete its GlobalApp instead")),
            None if !was_ever(fleet, |note| note.app.as_ref() == Some(id)) => find(fleet, id).map(drop),
            _ => Ok(()),
        },
    }
}

/// Tells a repeat, which must succeed, from a slip of the finger, which must not.
fn was_ever(fleet: &Fleet, is_meant: impl Fn(&Note) -> bool) -> bool {
    fleet.trail.events.iter().any(|event| is_meant(&event.note))
}

fn check_exists(fleet: &Fleet, place: &Place) -> Result<(), String> {
    match (fleet.members.keys().any(|cluster| fleet.is_in(cluster, place)), place) {
        (true, _) => Ok(()),
        (false, Place::Cluster(cluster)) => Err(not_a_member(cluster)),
        (false, Place::Region(_)) => {
            Err(format!("{place} has no ClusterMember; see `outrigger cluster list`"))
        }
    }
}

fn check_drain(fleet: &Fleet, place: &Place, sacrificed: &BTreeSet<AppId>) -> Result<(), String> {
    check_exists(fleet, place)?;
    let is_accepted = |id: &AppId| {
        let mut clusters = fleet.members.keys().filter(|cluster| fleet.is_in(cluster, place));
        sacrificed.contains(id) || clusters.all(|cluster| fleet.is_sacrificed(id, cluster))
    };
    let runs_there = |id: &AppId| {
        let mut sites = fleet.apps.get(id).into_iter().flat_map(|app| &app.plan.sites);
        sites.any(|(cluster, site)| {
            fleet.is_in(cluster, place) && !site.has_failed() && site.health != Health::Starting
        })
    };
    match listed(stranded_by_drain(fleet, place).iter().filter(|id| runs_there(id) && !is_accepted(id))) {
        none if none.is_empty() => Ok(()),
        apps => Err(format!(
            "{place} holds the last healthy site of {apps}, and no other cluster could take over; \
             see `outrigger app explain`, or add --force to stop it anyway"
        )),
    }
}

fn check_uncordon(fleet: &Fleet, place: &Place) -> Result<(), String> {
    let wider =
        |cluster| fleet.cordons_of(cluster).filter_map(|hold| hold.kind.place()).find(|held| *held != place);
    if let Place::Cluster(cluster) = place
        && let Some(Place::Region(region)) = wider(cluster)
    {
        return Err(format!("all of {region} is held; run `outrigger cluster uncordon --region {region}`"));
    }
    match fleet.holds.iter().any(|hold| hold.kind.place() == Some(place)) {
        true => Ok(()),
        false => check_exists(fleet, place),
    }
}

fn check_order_exists(fleet: &Fleet, id: u64) -> Result<(), String> {
    let moves = fleet.apps.values().filter_map(|app| Some(&app.order.as_ref()?.issued));
    let mut standing = fleet.holds.iter().map(|hold| &hold.issued).chain(moves);
    match standing.any(|issued| issued.id == id) || was_ever(fleet, |note| note.order == Some(id)) {
        true => Ok(()),
        false => Err(format!("there is no order {id}; see `outrigger order list`")),
    }
}

fn check_forget(fleet: &Fleet, place: &Place) -> Result<(), String> {
    let is_there = |cluster: &ClusterName| fleet.is_in(cluster, place);
    if !fleet.agents.keys().any(is_there) && !was_ever(fleet, |note| note.cluster.iter().any(is_there)) {
        check_exists(fleet, place)?;
    }
    let is_connected =
        |cluster: &&ClusterName| matches!(fleet.link(cluster), Link::Reporting | Link::ApiLost);
    if let Some(cluster) = fleet.agents.keys().filter(|cluster| is_there(cluster)).find(is_connected) {
        return Err(format!(
            "{cluster}'s agent is still heard; run `outrigger cluster drain {cluster}`, and then stop the agent"
        ));
    }
    // Forgetting a site that DNS points at is a move, so automation must be free to make it anyway.
    let is_needed = |(id, app): &(&AppId, &Arc<App>)| {
        let may_move = app.spec.failover.mode == FailoverMode::Automatic && fleet.freeze_of(id).is_none();
        app.plan.published().any(|(cluster, site)| is_there(cluster) && !(site.has_failed() && may_move))
    };
    match listed(fleet.apps.iter().filter(is_needed).map(|(id, _)| id)) {
        none if none.is_empty() => Ok(()),
        apps => Err(format!("{place} may still be serving {apps}; run `outrigger cluster drain` first")),
    }
}

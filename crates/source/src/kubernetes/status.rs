//! Decides what a resource's status should say. A member's or a zone's is an app's without sites.

use std::time::Duration;

use jiff::Timestamp;
use outrigger_api::{Condition, GlobalAppStatus, Kind, SiteStatus, Status, Summary, WriterStatus};
use outrigger_model::status::{FAILOVER_READY, PINNED, SUSPENDED, UNNAMED_SOURCE, conditions};
use outrigger_model::traffic::Pins;
use outrigger_model::{self as model, App, AppId, ClusterName, Fleet, Origin, WallTime, joined};
use outrigger_planner::able_standbys;
use serde_json::{Value, json};

use crate::{declarer::Outcome, key::Key, rules};

pub struct Observation<'a> {
    pub key: &'a Key,
    pub origin: Origin,
    pub outcome: &'a Outcome,
    /// `None` while the hub's view may be old.
    pub fleet: Option<&'a Fleet>,
    pub pins: &'a Pins,
    pub now: Timestamp,
}

/// The status to write, or `None` if the stored one will do.
pub fn next(
    previous: &GlobalAppStatus,
    seen: &Observation,
    report_age: impl Fn(&ClusterName) -> Option<Duration>,
) -> Option<GlobalAppStatus> {
    let generation = seen.origin.generation;
    // Another hub that watches this API may know better.
    let is_unsure = seen.fleet.is_none() || lacks_only_the_sources_name(previous, seen.outcome);
    if is_unsure && previous.common.observed_generation == generation {
        return None;
    }
    let conditions = derive(seen).into_iter().map(|one| stamp(one, &previous.common, generation, seen.now));
    let common = Status { observed_generation: generation, conditions: conditions.collect() };
    let Some(fleet) = seen.fleet else { return Some(GlobalAppStatus { common, ..previous.clone() }) };

    let mut status = GlobalAppStatus { common, ..GlobalAppStatus::default() };
    if let Some(app) = seen.key.app(fleet).filter(|_| !matches!(seen.outcome, Outcome::Ignored(_))) {
        status.active_clusters = app.plan.published().map(|(name, _)| name.to_string()).collect();
        status.summary = seen.key.app_id().map(|id| summary(fleet, &id, app, seen.now));
        status.writer = app.plan.lifecycle.writer_lease.as_ref().map(|writer_lease| WriterStatus {
            cluster: writer_lease.cluster.to_string(),
            step: writer_lease.step.name().to_owned(),
            fencing_token: writer_lease.token.0.cast_signed(),
        });
        let verified = app.plan.newest_backup(model::Backup::is_verified);
        status.last_verified_backup_time = verified
            .and_then(|backup| Timestamp::from_millisecond(backup.asked.0.cast_signed()).ok())
            .map(to_seconds);
        status.sites.extend(app.plan.sites.iter().map(|(name, site)| {
            let reported = report_age(name).and_then(|age| seen.now.checked_sub(age).ok());
            let stored = previous.sites.iter().find(|old| old.cluster == name.as_str());
            SiteStatus {
                cluster: name.to_string(),
                role: site.role.to_string(),
                health: site.health.to_string(),
                phase: site.phase().to_string(),
                revision: site.revision.short().to_owned(),
                message: site.message(),
                last_report_time: reported.map(to_seconds).or_else(|| stored?.last_report_time.clone()),
            }
        }));
    }
    (without_report_times(&status) != without_report_times(previous)).then_some(status)
}

fn lacks_only_the_sources_name(previous: &GlobalAppStatus, outcome: &Outcome) -> bool {
    let was_ignored = previous.common.conditions.iter().any(|condition| condition.reason == "Ignored");
    was_ignored && matches!(outcome, Outcome::Ignored(message) if message.contains(UNNAMED_SOURCE))
}

fn summary(fleet: &Fleet, id: &AppId, app: &App, now: Timestamp) -> Summary {
    let now = WallTime(u64::try_from(now.as_millisecond()).unwrap_or(0));
    Summary {
        active: joined(app.plan.published().map(|(cluster, _)| cluster), ","),
        standby: joined(able_standbys(fleet, id, app, now), ","),
        hostnames: joined(app.spec.routes.iter().map(|route| &route.hostname), ","),
        revision: app.revision.short().to_owned(),
    }
}

pub fn stamp(
    condition: model::status::Condition,
    previous: &Status,
    generation: i64,
    now: Timestamp,
) -> Condition {
    let status = if condition.status { "True" } else { "False" };
    let unchanged = previous.conditions.iter().find(|old| old.kind == condition.kind && old.status == status);
    Condition {
        kind: condition.kind.to_owned(),
        status: status.to_owned(),
        reason: condition.reason.to_owned(),
        message: condition.message,
        observed_generation: generation,
        last_transition_time: unchanged
            .map_or_else(|| to_seconds(now), |old| old.last_transition_time.clone()),
    }
}

pub fn to_json(kind: Kind, status: &GlobalAppStatus) -> Value {
    if kind == Kind::GlobalApp { json!(status) } else { json!(status.common) }
}

fn without_report_times(status: &GlobalAppStatus) -> GlobalAppStatus {
    let mut status = status.clone();
    status.sites.iter_mut().for_each(|site| site.last_report_time = None);
    status
}

fn to_seconds(time: Timestamp) -> String {
    format!("{time:.0}")
}

pub fn waiting(reason: &'static str, message: &str) -> Vec<model::status::Condition> {
    conditions(Err((reason, message.to_owned())), None, None)
}

pub fn stalled(reason: &'static str, message: &str) -> Vec<model::status::Condition> {
    conditions(Err((reason, String::new())), None, Some((reason, message.to_owned())))
}

fn derive(seen: &Observation) -> Vec<model::status::Condition> {
    let of_fleet = seen.fleet.and_then(|fleet| of_fleet(fleet, seen.key, seen.pins)).unwrap_or_default();
    let is_this_version = seen.fleet.is_some_and(|fleet| {
        rules::is_declared(fleet, seen.key) && seen.key.app(fleet).is_none_or(|app| app.origin == seen.origin)
    });
    let mut own = match seen.outcome {
        Outcome::Accepted if is_this_version => return of_fleet,
        Outcome::Deleting if !of_fleet.is_empty() => return of_fleet,
        Outcome::Ignored(message) => return stalled("Ignored", message),
        Outcome::Accepted => waiting("Pending", "the hubs have not accepted this generation yet"),
        Outcome::Deleting => waiting("Deleting", "being deleted"),
        Outcome::Unavailable(message) => waiting("Unavailable", message),
        Outcome::Invalid(message) | Outcome::Refused(message) => stalled("Invalid", message),
        Outcome::InUse(message) => stalled("InUse", message),
    };
    // The last good revision still runs, and may still fail over or be held back.
    own.extend(
        of_fleet
            .into_iter()
            .filter(|condition| [FAILOVER_READY, SUSPENDED, PINNED].contains(&condition.kind)),
    );
    own
}

fn of_fleet(fleet: &Fleet, key: &Key, pins: &Pins) -> Option<Vec<model::status::Condition>> {
    Some(match key.kind {
        Kind::ClusterMember => fleet.member_conditions(&key.name.parse().ok()?),
        Kind::DNSZone => fleet.zone_conditions(&key.name.parse().ok()?),
        Kind::GlobalApp => fleet.app_conditions(&key.app_id()?, key.app(fleet)?, pins),
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use outrigger_model::{Claim, Health, Role, Site, Traffic};

    use super::*;
    use crate::testing::{app, key};

    fn serving(health: Health) -> Fleet {
        let mut app = Arc::unwrap_or_clone(app(Claim::Declared));
        let site = Site {
            role: Role::Active,
            traffic: Traffic::Published,
            health,
            reason: String::new(),
            converged: Some(app.revision.clone()),
            ..Site::new("eu".parse().unwrap(), app.revision.clone())
        };
        app.plan.sites.insert("eu-1".parse().unwrap(), site);
        app.plan.generation = app.origin.generation;
        let hub = outrigger_model::HubRecord::voter(1, "us".parse().unwrap(), String::new());
        Fleet {
            hubs: [("us".parse().unwrap(), hub)].into(),
            revisions: std::collections::BTreeMap::from([(
                app.revision.clone(),
                outrigger_model::Sealed([].into()),
            )])
            .into(),
            apps: [("demo/web".parse().unwrap(), Arc::new(app))].into(),
            ..Fleet::default()
        }
    }

    fn at(
        second: i64,
        previous: &GlobalAppStatus,
        generation: i64,
        outcome: Outcome,
        fleet: Option<&Fleet>,
    ) -> Option<GlobalAppStatus> {
        let (key, origin) = (key("GlobalApp demo/web"), Origin { uid: "uid".into(), generation });
        let now = Timestamp::from_second(second).unwrap();
        next(
            previous,
            &Observation { key: &key, origin, outcome: &outcome, fleet, pins: &Pins::default(), now },
            |_| Some(Duration::from_secs(1)),
        )
    }

    fn first() -> GlobalAppStatus {
        at(10, &GlobalAppStatus::default(), 1, Outcome::Accepted, Some(&serving(Health::Healthy))).unwrap()
    }

    fn true_conditions(status: &GlobalAppStatus) -> Vec<&str> {
        status
            .common
            .conditions
            .iter()
            .filter(|found| found.status == "True")
            .map(|found| found.kind.as_str())
            .collect()
    }

    #[test]
    fn time_alone_causes_no_write() {
        assert_eq!(first().active_clusters, ["eu-1"]);
        assert_eq!(at(20, &first(), 1, Outcome::Accepted, Some(&serving(Health::Healthy))), None);
        let changed = at(20, &first(), 1, Outcome::Accepted, Some(&serving(Health::Unobserved))).unwrap();
        assert_eq!(changed.sites[0].last_report_time.as_deref(), Some("1970-01-01T00:00:19Z"));
        assert_eq!(changed.common.conditions[0].last_transition_time, "1970-01-01T00:00:10Z");
    }

    #[test]
    fn ready_is_never_said_of_a_generation_that_the_fleet_lacks() {
        assert_eq!(true_conditions(&first()), ["Ready", "FailoverReady"]);
        let fleet = serving(Health::Healthy);
        let cases = [
            (Outcome::Accepted, Some(&fleet), vec!["Reconciling", "FailoverReady"], 1),
            (Outcome::Accepted, None, vec!["Reconciling"], 1),
            (Outcome::Unavailable("no quorum".into()), Some(&fleet), vec!["Reconciling", "FailoverReady"], 1),
            (Outcome::Invalid("spec: bad".into()), Some(&fleet), vec!["Stalled", "FailoverReady"], 1),
            (Outcome::Ignored("elsewhere".into()), Some(&fleet), vec!["Stalled"], 0),
        ];
        for (outcome, fleet, expected, sites) in cases {
            let status = at(20, &first(), 2, outcome.clone(), fleet).unwrap();
            assert_eq!((true_conditions(&status), status.sites.len()), (expected, sites), "{outcome:?}");
            assert_eq!(status.common.observed_generation, 2);
        }
    }

    #[test]
    fn an_edit_that_is_accepted_is_reconciling_until_it_is_planned() {
        let mut fleet = serving(Health::Healthy);
        fleet.apps.values_mut().for_each(|app| Arc::make_mut(app).origin.generation = 2);
        let status = at(20, &first(), 2, Outcome::Accepted, Some(&fleet)).unwrap();
        assert_eq!(true_conditions(&status), ["Ready", "Reconciling", "FailoverReady"]);
    }

    #[test]
    fn the_columns_of_kubectl_are_plain_text_and_name_no_dead_standby() {
        let mut fleet = serving(Health::Healthy);
        for (cluster, health) in
            [("ap-1", Health::Healthy), ("sa-1", Health::Down), ("us-1", Health::Healthy)]
        {
            let name: ClusterName = cluster.parse().unwrap();
            let region: model::Region = "us".parse().unwrap();
            let link = model::Link::Reporting;
            let agent = model::Agent { key_fingerprint: String::new(), cluster_uid: String::new(), link };
            fleet.agents.insert(name.clone(), Arc::new(agent));
            fleet.members.insert(name.clone(), Arc::new(model::Member::in_region(region.clone())));
            let app = Arc::make_mut(fleet.apps.values_mut().next().unwrap());
            app.plan.sites.insert(name, Site { health, ..Site::new(region, app.revision.clone()) });
        }
        let status = at(20, &first(), 1, Outcome::Accepted, Some(&fleet)).unwrap();
        let Summary { active, standby, revision, .. } = status.summary.unwrap();
        assert_eq!((&*active, &*standby, &revision), ("eu-1", "ap-1,us-1", &status.sites[0].revision));
    }

    #[test]
    fn two_hubs_do_not_fight_over_the_name_of_a_source_that_only_one_knows() {
        let fleet = serving(Health::Healthy);
        let ignored = |name: &str| Outcome::Ignored(format!("the primary source is {name}"));
        let unnamed = at(20, &GlobalAppStatus::default(), 1, ignored(UNNAMED_SOURCE), Some(&fleet)).unwrap();
        let named = at(21, &unnamed, 1, ignored("that of hub eu"), Some(&fleet)).unwrap();
        assert_eq!(at(22, &named, 1, ignored(UNNAMED_SOURCE), Some(&fleet)), None);
    }

    #[test]
    fn a_hub_that_is_behind_leaves_a_status_alone() {
        assert_eq!(at(20, &first(), 1, Outcome::Unavailable("no quorum".into()), None), None);
    }
}

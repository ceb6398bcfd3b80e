//! Decides which ClusterProfiles to write and delete.

use std::collections::BTreeMap;

use jiff::Timestamp;
use outrigger_model::{ClusterName, Epoch, Fleet, Link, Member};
use serde_json::{Value, json};

const MANAGER: &str = "outrigger";
/// An epoch at which the fleet had this member.
const MEMBER_AT: &str = "outrigger.dev/member-at";
/// The keys of our labels, so that one which the member has lost shows as a difference.
const LABEL_KEYS: &str = "outrigger.dev/labels";
const TRACKING_LABELS: [&str; 3] = ["app.kubernetes.io/", "applyset.kubernetes.io/", "argocd.argoproj.io/"];

#[derive(Debug, PartialEq)]
pub enum Change {
    Apply(Value),
    Delete,
    /// Another manager has a profile of this name.
    Taken,
}

pub fn plan(fleet: &Fleet, found: &[Value], now: Timestamp) -> Vec<(String, Change)> {
    let mut found =
        BTreeMap::from_iter(found.iter().filter_map(|one| Some((one["metadata"]["name"].as_str()?, one))));
    let is_ours = |profile: &Value| profile["spec"]["clusterManager"]["name"] == MANAGER;
    let mut changes = Vec::new();
    for (name, member) in &fleet.members {
        let old = found.remove(name.as_str()).unwrap_or(&Value::Null);
        let new = profile(fleet, name, member, old, now);
        if !old.is_null() && !is_ours(old) {
            changes.push((name.to_string(), Change::Taken));
        } else if !covers(old, &new) {
            changes.push((name.to_string(), Change::Apply(new)));
        }
    }
    // Other tools may remove workloads along with a profile. So a member must be known to have left: a hub
    // that lags, or a fleet that was made anew, merely does not know of it.
    let has_left = |profile: &Value| member_at(fleet, profile).is_some_and(|epoch| epoch < fleet.epoch);
    let left = found.into_iter().filter(|(_, profile)| is_ours(profile) && has_left(profile));
    changes.extend(left.map(|(name, _)| (name.to_owned(), Change::Delete)));
    changes
}

/// `None` unless this incarnation of the fleet wrote it.
fn member_at(fleet: &Fleet, profile: &Value) -> Option<Epoch> {
    let (incarnation, index) = profile["metadata"]["annotations"][MEMBER_AT].as_str()?.split_once('.')?;
    let epoch = Epoch { incarnation: incarnation.parse().ok()?, index: index.parse().ok()? };
    (epoch.incarnation == fleet.epoch.incarnation).then_some(epoch)
}

fn profile(fleet: &Fleet, name: &ClusterName, member: &Member, old: &Value, now: Timestamp) -> Value {
    let mut labels = member.labels.clone();
    // GitOps tools would take the profile for a stray object of theirs, and prune it.
    labels.retain(|key, _| !TRACKING_LABELS.iter().any(|prefix| key.starts_with(prefix)));
    labels.insert("x-k8s.io/cluster-manager".to_owned(), MANAGER.to_owned());
    labels.insert("outrigger.dev/region".to_owned(), member.region.to_string());
    let annotations = json!({
        MEMBER_AT: member_at(fleet, old).unwrap_or(fleet.epoch).to_string(),
        LABEL_KEYS: Vec::from_iter(labels.keys().map(String::as_str)).join(","),
    });

    let link = fleet.link(name);
    let (healthy, message) = match link {
        Link::Reporting => ("True", "its agent reaches its API server"),
        Link::ApiLost => ("False", "its agent cannot reach its API server"),
        Link::Silent => ("Unknown", "the hubs do not hear its agent"),
        Link::NotJoined => ("Unknown", "no agent has joined"),
    };
    let joined = if link == Link::NotJoined { "False" } else { "True" };
    let conditions = [("ControlPlaneHealthy", healthy), ("Joined", joined)].map(|(kind, status)| {
        // It keeps its time while it says the same, so that a quiet fleet writes nothing.
        let mut before = old["status"]["conditions"].as_array().into_iter().flatten();
        let same = before.find(|old| old["type"] == kind && old["status"] == status);
        let since = same.and_then(|old| old["lastTransitionTime"].as_str());
        json!({
            "type": kind, "status": status, "reason": link.to_string(), "message": message,
            "lastTransitionTime": since.map_or_else(|| format!("{now:.0}"), str::to_owned),
        })
    });
    let properties = [
        ("region.outrigger.dev", member.region.as_str()),
        ("zone.outrigger.dev", member.zone.as_deref().unwrap_or_default()),
        ("uid.outrigger.dev", fleet.agents.get(name).map_or("", |agent| &agent.cluster_uid)),
    ];
    let properties = (properties.into_iter().filter(|(_, value)| !value.is_empty()))
        .map(|(name, value)| json!({"name": name, "value": value}));
    json!({
        "apiVersion": "multicluster.x-k8s.io/v1alpha1",
        "kind": "ClusterProfile",
        "metadata": {"name": name, "labels": labels, "annotations": annotations},
        "spec": {"displayName": name, "clusterManager": {"name": MANAGER}},
        "status": {"conditions": conditions, "properties": Vec::from_iter(properties)},
    })
}

/// Whether `found` says all that `wanted` does. Others may add fields of their own.
fn covers(found: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(fields) => fields.iter().all(|(key, field)| covers(&found[key], field)),
        _ => found == wanted,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use outrigger_model::Agent;

    use super::*;

    const LATER: Timestamp = Timestamp::constant(60, 0);

    fn fleet(link: Link, labels: &[&str]) -> Fleet {
        let mut fleet = Fleet { epoch: Epoch { incarnation: 7, index: 10 }, ..Fleet::default() };
        let labels = labels.iter().map(|key| (key.to_string(), "x".to_owned())).collect();
        let member = Member { labels, ..Member::in_region("eu".parse().unwrap()) };
        let agent = json!({"key_fingerprint": "", "cluster_uid": "uid", "link": link});
        let agent: Agent = serde_json::from_value(agent).unwrap();
        fleet.members.insert("eu-1".parse().unwrap(), Arc::new(member));
        fleet.agents.insert("eu-1".parse().unwrap(), Arc::new(agent));
        fleet
    }

    fn applied(fleet: &Fleet, found: &[Value], now: Timestamp) -> Value {
        match plan(fleet, found, now).pop() {
            Some((_, Change::Apply(profile))) => profile,
            other => panic!("{other:?}"),
        }
    }

    fn first() -> Value {
        applied(&fleet(Link::Reporting, &["tier", "app.kubernetes.io/instance"]), &[], Timestamp::UNIX_EPOCH)
    }

    #[test]
    fn a_profile_is_written_again_only_when_its_member_changes() {
        let mut profile = first();
        assert_eq!(
            profile["metadata"]["annotations"][LABEL_KEYS],
            "outrigger.dev/region,tier,x-k8s.io/cluster-manager"
        );
        profile["metadata"]["labels"]["theirs"] = "x".into();
        let (found, mut same) = ([profile], fleet(Link::Reporting, &["tier"]));
        same.epoch.index += 1;
        assert_eq!(plan(&same, &found, LATER), []);
        assert!(applied(&fleet(Link::Reporting, &[]), &found, LATER)["metadata"]["labels"]["tier"].is_null());
    }

    #[test]
    fn silence_is_unknown_and_only_a_condition_that_changes_gets_a_new_time() {
        for (link, expected) in [(Link::ApiLost, "False"), (Link::Silent, "Unknown")] {
            let profile = applied(&fleet(link, &["tier"]), &[first()], LATER);
            let [healthy, joined] = [0, 1].map(|at| &profile["status"]["conditions"][at]);
            assert_eq!(healthy["status"], expected);
            assert_eq!(healthy["lastTransitionTime"], "1970-01-01T00:01:00Z");
            assert_eq!(joined["lastTransitionTime"], "1970-01-01T00:00:00Z");
        }
    }

    #[test]
    fn a_profile_is_deleted_only_for_a_member_that_is_known_to_have_left() {
        for (name, incarnation, index, deletions) in
            [("left", 7, 11, 1), ("lagging", 7, 9, 0), ("made anew", 8, 11, 0)]
        {
            let fleet = Fleet { epoch: Epoch { incarnation, index }, ..Fleet::default() };
            assert_eq!(plan(&fleet, &[first()], LATER).len(), deletions, "{name}");
        }
    }

    #[test]
    fn another_managers_profile_is_neither_written_nor_deleted() {
        let mut found = [first()];
        found[0]["spec"]["clusterManager"]["name"] = "other".into();
        assert_eq!(plan(&fleet(Link::Silent, &[]), &found, LATER), [("eu-1".to_owned(), Change::Taken)]);
        let without = Fleet { epoch: Epoch { incarnation: 7, index: 11 }, ..Fleet::default() };
        assert_eq!(plan(&without, &found, LATER), []);
    }
}

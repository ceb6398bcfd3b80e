//! Holds an untrusted app to a Pod Security level.
//!
//! The agent checks the pods that it can see in the manifests. Pods that the app's own pods or an operator make are
//! checked only by Kubernetes, so the agent also labels the namespaces that it has made.

use outrigger_manifests::{
    items,
    pod_security::{Level, violation},
    text,
};
use outrigger_model::session::SiteCopy;
use outrigger_model::{AppId, POD_SECURITY_LABEL};
use serde_json::{Value, json};

use super::{
    manifest::Manifest,
    prepare::RenderInput,
    tenancy::{RBAC, allows, refusal},
};
use crate::member::{Actor, ApiError, Live, Member, Write};

/// `LEVEL for APP`, on a namespace whose label the agent set. One that a person set is never changed.
const SET_BY_ANNOTATION: &str = "outrigger.dev/pod-security";

/// `None` for a trusted app, and for a revision from before the upgrade.
fn level_of(copy: &SiteCopy) -> Option<Level> {
    let level = if copy.apply_policy.is_restricted { Level::Restricted } else { Level::Baseline };
    (copy.is_strict && !copy.trusted).then_some(level)
}

pub fn check_pods(app: &AppId, copy: &SiteCopy, title: &str, object: &Value) -> Result<(), String> {
    match level_of(copy).and_then(|level| Some((level, violation(object, level)?))) {
        Some((level, excess)) => {
            Err(refusal(&format!("{title} {excess}, which Pod Security {level} forbids"), app.namespace()))
        }
        None => Ok(()),
    }
}

fn label_of(namespace: &Value) -> &Value {
    &namespace["metadata"]["labels"][POD_SECURITY_LABEL]
}

fn marks(level: Option<Level>, app: &AppId) -> Value {
    let (label, set_by) =
        (level.map(|level| level.to_string()), level.map(|level| format!("{level} for {app}")));
    json!({"metadata": {"labels": {POD_SECURITY_LABEL: label}, "annotations": {SET_BY_ANNOTATION: set_by}}})
}

#[derive(Debug, PartialEq, Eq)]
enum Relabel {
    Keep,
    Remove,
    Set(Level),
}

fn relabel(app: &AppId, copy: &SiteCopy, namespace: &Live) -> Relabel {
    let label = label_of(&namespace.0).as_str();
    let set_by = text(&namespace.0["metadata"]["annotations"][SET_BY_ANNOTATION]).split_once(" for ");
    let setter = set_by.filter(|(level, _)| Some(*level) == label).map(|(_, setter)| setter);
    match (level_of(copy), setter) {
        (None, Some(_)) if copy.trusted => Relabel::Remove,
        (Some(level), None) if label.is_none() && namespace.owner().is_some() => Relabel::Set(level),
        // Two apps of a namespace may differ for a while, so only the one that set a level lowers it.
        (Some(level), Some(setter)) => match label.and_then(Level::named) {
            Some(now) if now < level || (now > level && setter == app.as_str()) => Relabel::Set(level),
            _ => Relabel::Keep,
        },
        _ => Relabel::Keep,
    }
}

impl RenderInput<'_> {
    /// Labels the app's namespace, if it exists. Fails if the app's pods could then make pods that nothing checks.
    pub async fn enforce_pod_security(
        &self,
        member: &dyn Member,
        manifests: &[Manifest],
    ) -> Result<(), ApiError> {
        let (app, copy) = (self.app, self.copy);
        if !copy.is_strict {
            return Ok(());
        }
        let object = Manifest::namespace(app).map_err(ApiError::Rejected)?.object;
        let Some(mut namespace) = member.get_recent(&Actor::Agent, &object).await? else { return Ok(()) };
        let may_write = !copy.apply_policy.is_suspended && member.only_namespaces().is_empty();
        let maker = manifests
            .iter()
            .find(|manifest| manifest.key().group == RBAC && lets_pods_be_made(&manifest.body));
        let has_unseen_pods = maker.is_some() || manifests.iter().any(|manifest| manifest.key().is_custom());
        let patch = match relabel(app, copy, &namespace) {
            _ if !may_write => None,
            // Another app's hook may need more, and has no pod to show for it between its runs.
            Relabel::Set(_) if label_of(&namespace.0).is_null() && !has_unseen_pods => None,
            Relabel::Keep => None,
            Relabel::Remove => Some(marks(None, app)),
            Relabel::Set(level) => {
                // The label would keep another app's pod from being replaced.
                let pods = member.pods(app.namespace(), "").await?;
                let is_harmless = pods.into_iter().all(|Live(mut pod)| {
                    // The items of a list name no kind.
                    (pod["apiVersion"], pod["kind"]) = ("v1".into(), "Pod".into());
                    violation(&pod, level).is_none()
                });
                is_harmless.then(|| marks(Some(level), app))
            }
        };
        if let Some(patch) = patch {
            namespace = member
                .write(&Actor::Agent, &object, Write::Merge(&patch))
                .await
                .map_err(|error| error.about(&object.key))?;
        }
        let enforced = Level::named(text(label_of(&namespace.0)));
        match level_of(copy).filter(|level| enforced < Some(*level)).zip(maker) {
            Some((level, maker)) => Err(ApiError::Rejected(format!(
                "{} lets the app make pods, and {} does not enforce Pod Security {level}; label it {POD_SECURITY_LABEL}={level}, \
                 or add it to the ClusterMember's trustedNamespaces",
                maker.key(),
                object.key
            ))),
            None => Ok(()),
        }
    }

    /// For the manifest of the app's namespace. An apply removes a label that it once set and now leaves out, so
    /// without this two revisions could take away the label of an admin.
    pub(super) fn keep_pod_security(&self, manifest: &mut Manifest, live: Option<&Live>) {
        if self.copy.trusted || !manifest.key().is_namespace() {
            return;
        }
        let wanted = live.map_or_else(|| marks(level_of(self.copy), self.app), |live| live.0.clone());
        let is_declared = !label_of(&manifest.body).is_null();
        let metadata = &mut manifest.body["metadata"];
        metadata["annotations"].as_object_mut().map(|annotations| annotations.remove(SET_BY_ANNOTATION));
        for (field, key) in [("labels", POD_SECURITY_LABEL), ("annotations", SET_BY_ANNOTATION)] {
            let value = &wanted["metadata"][field][key];
            if !is_declared && !value.is_null() {
                metadata[field][key] = value.clone();
            }
        }
    }
}

fn lets_pods_be_made(object: &Value) -> bool {
    let role = &object["roleRef"];
    let workloads = [
        "cronjobs",
        "daemonsets",
        "deployments",
        "jobs",
        "replicasets",
        "replicationcontrollers",
        "statefulsets",
        "pods/ephemeralcontainers",
        "*/ephemeralcontainers",
    ];
    let makes_pods = |rule: &Value| {
        allows(rule, &[""], &["pods"], &["create"])
            || allows(rule, &["", "apps", "batch"], &workloads, &["create", "update", "patch"])
    };
    (role["kind"] == "ClusterRole" && role["name"] != "view")
        || items(&object["rules"]).iter().any(makes_pods)
}

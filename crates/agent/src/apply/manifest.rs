//! From a revision's JSON to objects that may be applied: named, placed, permitted and marked. Pure.

use std::collections::BTreeSet;

use outrigger_model::AppId;
use serde_json::{Value, json};

use crate::{
    member::Scope,
    object::{APP_ANNOTATION, MANAGED_LABEL, ObjectKey, ObjectRef},
};

/// Set by the cluster that a manifest was exported from, and refused or misleading in any other.
const SERVER_FIELDS: [&str; 5] =
    ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"];

#[derive(Clone)]
pub struct Manifest {
    pub object: ObjectRef,
    pub body: Value,
}

impl Manifest {
    /// Takes the object to be namespaced until it is [placed](Self::place).
    pub fn read(app: &AppId, position: usize, body: &Value) -> Result<Self, String> {
        let text = |value: &Value, field: &str| match value.as_str() {
            Some(text) if !text.is_empty() => Ok(text.to_owned()),
            _ => Err(format!("object {} has no {field}", position + 1)),
        };
        let (api_version, kind) = (text(&body["apiVersion"], "apiVersion")?, text(&body["kind"], "kind")?);
        let name = text(&body["metadata"]["name"], "metadata.name")?;
        let namespace = body["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty());
        let namespace = namespace.unwrap_or(app.namespace());
        let (group, version) = api_version.split_once('/').unwrap_or(("", &api_version));
        let key = ObjectKey::new(group, &kind, namespace, &name);
        // Each of these becomes a part of a URL, where it must not be able to name something else.
        for (field, part) in
            [("apiVersion", group), ("apiVersion", version), ("namespace", namespace), ("name", &name)]
        {
            let is_unsafe = |letter: char| !letter.is_ascii_graphic() || "/\\%?#".contains(letter);
            if part == "." || part == ".." || part.contains(is_unsafe) {
                return Err(format!("{key} has an invalid {field}"));
            }
        }
        let mut manifest =
            Self { object: ObjectRef { key, version: version.to_owned() }, body: body.clone() };
        manifest.mark(app)?;
        Ok(manifest)
    }

    /// The app's namespace, for a revision that does not declare it.
    pub fn namespace(app: &AppId) -> Result<Self, String> {
        let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": app.namespace()}});
        Ok(Self::read(app, 0, &body)?.place(Scope::Cluster))
    }

    pub fn key(&self) -> &ObjectKey {
        &self.object.key
    }

    fn mark(&mut self, app: &AppId) -> Result<(), String> {
        let invalid = |field: &str| format!("{}: {field} must be a map", self.object.key);
        let body = self.body.as_object_mut().ok_or_else(|| invalid("the object"))?;
        body.remove("status");
        let metadata =
            body.get_mut("metadata").and_then(Value::as_object_mut).ok_or_else(|| invalid("metadata"))?;
        metadata.retain(|field, value| !value.is_null() && !SERVER_FIELDS.contains(&field.as_str()));
        for (field, name, value) in
            [("labels", MANAGED_LABEL, "true"), ("annotations", APP_ANNOTATION, app.as_str())]
        {
            let map = metadata.entry(field).or_insert_with(|| json!({})).as_object_mut();
            map.ok_or_else(|| invalid(field))?.insert(name.into(), value.into());
        }
        Ok(())
    }

    pub fn place(mut self, scope: Scope) -> Self {
        if let Some(metadata) = self.body.get_mut("metadata").and_then(Value::as_object_mut) {
            match scope {
                Scope::Namespaced => {
                    metadata.insert("namespace".into(), self.object.key.namespace.clone().into())
                }
                Scope::Cluster => {
                    self.object.key.namespace.clear();
                    metadata.remove("namespace")
                }
            };
        }
        self
    }

    /// Whether this is the CRD of `other`.
    pub fn defines(&self, other: &ObjectKey) -> bool {
        let spec = &self.body["spec"];
        self.key().is_definition() && spec["group"] == other.group && spec["names"]["kind"] == other.kind
    }

    /// A privileged pod could reach every other namespace through its node.
    fn loosens_pod_security(&self) -> bool {
        let labels = &self.body["metadata"]["labels"];
        let strictest = [
            ("pod-security.kubernetes.io/enforce", "restricted"),
            ("pod-security.kubernetes.io/enforce-version", "latest"),
        ];
        self.key().is_namespace()
            && strictest.iter().any(|(label, value)| labels.get(label).is_some_and(|set| set != value))
    }

    pub fn wants_pods(&self) -> bool {
        self.key().is_workload() && self.body["spec"]["replicas"] != 0
    }

    /// Objects are applied stage by stage. What pods need comes before them, since a pod that starts
    /// without it is retried only after a wait.
    pub fn stage(&self) -> u8 {
        let key = self.key();
        if key.is_namespace() || key.is_definition() {
            0
        } else if key.is_workload() || key.group == "batch" || key.is("", "Pod") {
            2
        } else {
            1
        }
    }
}

/// Refuses what an app that is not trusted may not write.
pub fn check_tenancy(app: &AppId, agent_namespace: &str, manifests: &[Manifest]) -> Result<(), String> {
    let home = app.namespace();
    let refuse = |what: String| {
        Err(format!("{what}; to allow it, add {home} to the ClusterMember's trustedNamespaces"))
    };
    if home.starts_with("kube-") || home == agent_namespace {
        return refuse(format!("namespace {home} is reserved"));
    }
    for manifest in manifests {
        let key = manifest.key();
        if manifest.loosens_pod_security() {
            return refuse(format!("{key} sets a Pod Security level other than restricted"));
        }
        if key.namespace.is_empty() && !(key.is_namespace() && key.name == home) {
            return refuse(format!("{key} is cluster-scoped"));
        }
        if !key.namespace.is_empty() && key.namespace != home {
            return refuse(format!("{key} is outside the app's namespace"));
        }
    }
    Ok(())
}

pub fn check_unique(manifests: &[Manifest]) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    match manifests.iter().find(|manifest| !seen.insert(manifest.key())) {
        Some(repeated) => Err(format!("{} is declared twice", repeated.key())),
        None => Ok(()),
    }
}

//! Undoes what a cluster did to objects that were exported from it, as by `kubectl get -o yaml`.

use outrigger_manifests::{group, items, text};
use serde_json::Value;

/// Owner references go too: their UIDs mean nothing in a member, whose collector would delete the object.
const SERVER_SET: [&str; 9] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
    "ownerReferences",
];
const SERVER_SET_ANNOTATIONS: [&str; 2] =
    ["kubectl.kubernetes.io/last-applied-configuration", "deployment.kubernetes.io/revision"];
const CLAIM_ANNOTATIONS: [&str; 5] = [
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/selected-node",
];
const JOB_LABELS: [&str; 4] =
    ["controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"];

fn is_export(object: &Value) -> bool {
    ["uid", "resourceVersion"].iter().any(|field| !text(&object["metadata"][field]).is_empty())
}

/// Whether the cluster made the object, and each member would make its own.
pub fn is_derived(object: &Value) -> bool {
    let (metadata, name) = (&object["metadata"], text(&object["metadata"]["name"]));
    let has_controller = items(&metadata["ownerReferences"]).iter().any(|owner| owner["controller"] == true);
    is_export(object)
        && match (group(object), text(&object["kind"])) {
            _ if has_controller => true,
            ("", "ConfigMap") => name == "kube-root-ca.crt",
            ("", "ServiceAccount") => name == "default",
            ("", "Service") => name == "kubernetes" && metadata["namespace"] == "default",
            ("", "Secret") => object["type"] == "helm.sh/release.v1",
            ("", "Endpoints") => {
                metadata["labels"]["endpoints.kubernetes.io/managed-by"] == "endpoint-controller"
            }
            (_, kind) => kind == "Event",
        }
}

pub fn drop_server_fields(object: &mut Value) {
    if is_export(object) {
        drop_assignments(object);
    }
    remove(object, "", &["status"]);
    remove(object, "/metadata", &SERVER_SET);
    remove(object, "/metadata/annotations", &SERVER_SET_ANNOTATIONS);
}

/// In a manifest that a person wrote, these fields are meant.
fn drop_assignments(object: &mut Value) {
    remove(object, "/metadata", &["finalizers"]);
    match (group(object), text(&object["kind"])) {
        ("", "Service") => {
            if object["spec"]["clusterIP"] != "None" {
                remove(object, "/spec", &["clusterIP"]);
            }
            remove(object, "/spec", &["clusterIPs", "healthCheckNodePort"]);
            if object["spec"]["ipFamilyPolicy"] == "SingleStack" {
                remove(object, "/spec", &["ipFamilies"]);
            }
        }
        ("", "PersistentVolumeClaim") => {
            if object["metadata"]["annotations"]["pv.kubernetes.io/bound-by-controller"].is_string() {
                remove(object, "/spec", &["volumeName"]);
            }
            remove(object, "/metadata/annotations", &CLAIM_ANNOTATIONS);
        }
        ("", "PersistentVolume") => remove(object, "/spec/claimRef", &["uid", "resourceVersion"]),
        ("", "Pod") => remove(object, "/spec", &["nodeName"]),
        ("", "Secret") if object["type"] == "kubernetes.io/service-account-token" => {
            remove(object, "", &["data"]);
            remove(object, "/metadata/annotations", &["kubernetes.io/service-account.uid"]);
        }
        ("apps", "DaemonSet") => {
            remove(object, "/metadata/annotations", &["deprecated.daemonset.template.generation"])
        }
        ("batch", "Job") if object["spec"]["manualSelector"] != true => {
            remove(object, "/spec", &["selector"]);
            remove(object, "/metadata/labels", &JOB_LABELS);
            remove(object, "/spec/template/metadata/labels", &JOB_LABELS);
        }
        _ => {}
    }
}

fn remove(object: &mut Value, parent: &str, keys: &[&str]) {
    if let Some(Value::Object(fields)) = object.pointer_mut(parent) {
        fields.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

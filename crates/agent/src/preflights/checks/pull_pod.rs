//! A pod that makes a kubelet pull one image, and what its status says of that. Pure.

use outrigger_manifests::{items, text};
use outrigger_model::AppId;
use serde_json::{Map, Value, json};

use super::constraints::REQUIRED;
use crate::object::ObjectRef;

pub const LABEL: &str = "outrigger.dev/pull";
/// Kubernetes ends the pod after this long, even if the agent is gone.
pub const DEADLINE_SECONDS: u64 = 900;
/// No image can hold this file, so the container fails to start once its image is there.
const NO_PROGRAM: &str = "/dev/null/outrigger-only-pulls-this-image";
const PULL_FAILURES: [&str; 7] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "ImageInspectError",
    "RegistryUnavailable",
    "SignatureValidationFailed",
];
/// A container gets this far only with its image.
const AFTER_THE_PULL: [&str; 5] = [
    "CreateContainerConfigError",
    "CreateContainerError",
    "RunContainerError",
    "StartError",
    "ContainerCannotRun",
];

/// One image of one of the app's pods.
#[derive(Clone, Copy)]
pub struct Image<'a> {
    pub pod_spec: &'a Value,
    pub container: &'a Value,
}

impl<'a> Image<'a> {
    pub fn name(&self) -> &'a str {
        text(&self.container["image"])
    }

    pub fn pull_policy(&self) -> &'a str {
        self.container["imagePullPolicy"]
            .as_str()
            .unwrap_or(super::image_name::default_pull_policy(self.name()))
    }
}

pub fn is_one(pod: &Value) -> bool {
    pod["metadata"]["labels"][LABEL] == "true"
}

/// The `resources` to try, in order. A LimitRange may refuse the first, and has admitted the second.
pub fn sizes(image: Image<'_>) -> [Value; 2] {
    let own = |bound: &str| {
        let mut amounts = image.container["resources"][bound].as_object().cloned().unwrap_or_default();
        amounts.retain(|name, _| name == "cpu" || name == "memory");
        amounts
    };
    [
        json!({"requests": {"cpu": "1m", "memory": "16Mi"}, "limits": {"cpu": "100m", "memory": "32Mi"}}),
        json!({"requests": own("requests"), "limits": own("limits")}),
    ]
}

/// With no `node`, it may go wherever the app's pod may.
pub fn manifest(
    app: &AppId,
    object: &ObjectRef,
    image: Image<'_>,
    node: Option<&str>,
    resources: &Value,
) -> Value {
    let container = json!({
        "name": "pull",
        "image": image.name(),
        "imagePullPolicy": image.pull_policy(),
        "command": [NO_PROGRAM],
        "resources": resources,
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "runAsNonRoot": true,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    });
    let mut spec = json!({
        "containers": [container],
        "restartPolicy": "Never",
        "activeDeadlineSeconds": DEADLINE_SECONDS,
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
    });
    for field in ["imagePullSecrets", "serviceAccountName", "nodeSelector", "tolerations", "runtimeClassName"]
    {
        if !image.pod_spec[field].is_null() {
            spec[field] = image.pod_spec[field].clone();
        }
    }
    let required = match node {
        Some(node) => {
            let by_name = json!({"key": "metadata.name", "operator": "In", "values": [node]});
            json!({"nodeSelectorTerms": [{"matchFields": [by_name]}]})
        }
        None => image.pod_spec["affinity"]["nodeAffinity"][REQUIRED].clone(),
    };
    if !required.is_null() {
        spec["affinity"] = json!({"nodeAffinity": Map::from_iter([(REQUIRED.to_owned(), required)])});
    }
    // A service mesh's sidecar would run, and would need an image of its own.
    let metadata = json!({
        "name": object.key.name,
        "namespace": object.key.namespace,
        "labels": {LABEL: "true", "sidecar.istio.io/inject": "false"},
        "annotations": {"outrigger.dev/pulls-for": app.as_str(), "linkerd.io/inject": "disabled"},
    });
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
}

#[derive(Debug, PartialEq, Eq)]
pub enum Progress {
    UnderWay,
    Pulled,
    Failed(String),
    /// The pod ended, as by an eviction, before it showed either.
    Interrupted,
}

pub fn progress(pod: &Value) -> Progress {
    let mut statuses = items(&pod["status"]["containerStatuses"]).iter();
    let status = statuses.find(|status| status["name"] == "pull").unwrap_or(&Value::Null);
    let (waiting, terminated) = (&status["state"]["waiting"], &status["state"]["terminated"]);
    let reason = waiting["reason"].as_str().unwrap_or(text(&terminated["reason"]));
    let message = text(&waiting["message"]);
    if !text(&status["imageID"]).is_empty() || AFTER_THE_PULL.contains(&reason) {
        Progress::Pulled
    } else if matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed") {
        Progress::Interrupted
    } else if PULL_FAILURES.contains(&reason) && !message.contains("pull QPS exceeded") {
        // The message of a back-off repeats the image's name before the cause.
        let cause = message.split_once("ErrImagePull: ").map_or(message, |(_, cause)| cause);
        Progress::Failed(if cause.is_empty() { reason.to_owned() } else { cause.to_owned() })
    } else {
        Progress::UnderWay
    }
}

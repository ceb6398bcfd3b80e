//! The parts of a GlobalApp that say how its objects are changed and judged.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    ClusterSelector,
    placement::MAX_REPLICAS,
    rules::{LABEL, exactly_one_of, rule},
};

pub(crate) const NO_SECRET_TARGET: &str =
    "a Secret may not be a target, or its values would be in the GlobalApp or its status";

/// For the sites that match all of clusters, clusterSelector and role that are set.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Override {
    /// Names of ClusterMembers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(max = 63), pattern(LABEL)))]
    pub clusters: Vec<String>,
    /// Selects ClusterMembers, as placement.clusterSelector does.
    pub cluster_selector: Option<ClusterSelector>,
    /// Only the sites in this role. A site is changed again when its role changes.
    #[schemars(extend("enum" = ["Active", "Standby"]))]
    pub role: Option<String>,
    /// Images to replace, in the containers of the built-in kinds. The first that matches counts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub images: Vec<ImageOverride>,
    /// Replica counts, which placement.replicas then leaves alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub replicas: Vec<ReplicaOverride>,
    /// Patches, applied after the images and replicas.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub patches: Vec<PatchOverride>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImageOverride {
    /// The image as the manifests write it, with no tag or digest. End it with / to match every image below.
    #[schemars(length(min = 1, max = 255))]
    pub name: String,
    /// What replaces `name`.
    #[schemars(length(min = 1, max = 255))]
    pub new_name: Option<String>,
    /// The tag to use.
    #[schemars(length(min = 1, max = 128))]
    pub new_tag: Option<String>,
    /// The digest to use, such as sha256:9f86d0.
    #[schemars(length(min = 1, max = 255))]
    pub digest: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReplicaOverride {
    /// The name of a Deployment or a StatefulSet.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// Its replicas. If one of the app's HorizontalPodAutoscalers scales it, this sets minReplicas.
    #[schemars(range(min = 0, max = MAX_REPLICAS))]
    pub count: i32,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = exactly_one_of(&["merge", "json"])))]
pub struct PatchOverride {
    /// The objects to patch.
    pub target: Target,
    /// A JSON merge patch (RFC 7386), in which a list replaces a list. To remove a field, use json.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub merge: Option<Value>,
    /// A JSON patch (RFC 6902): a list of operations, each with op, path, and value or from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "operations")]
    pub json: Option<Value>,
}

fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

fn operations(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "maxItems": 64, "items": any_object(generator)})
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = rule(
    "self.kind != 'Secret'",
    NO_SECRET_TARGET,
)))]
pub struct Target {
    /// The API group, such as apps. Default: any.
    #[schemars(length(max = 253))]
    pub group: Option<String>,
    /// The kind, which may not be Secret.
    #[schemars(length(min = 1, max = 63))]
    pub kind: String,
    /// The name. Default: every object of that kind.
    #[schemars(length(min = 1, max = 253))]
    pub name: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct HealthRule {
    /// The objects to judge.
    pub target: Target,
    /// A CEL expression, in which `self` is the object in the member, such as self.status.phase == 'Running'.
    /// A field that is not there yet makes it false.
    #[schemars(length(min = 1, max = 1024))]
    pub healthy: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct IgnoredFields {
    /// The objects that have the fields.
    pub target: Target,
    /// JSON pointers, such as /spec/replicas.
    #[schemars(length(min = 1, max = 32), inner(length(max = 512), pattern("^/")))]
    pub paths: Vec<String>,
}

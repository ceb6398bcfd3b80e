//! Which clusters run a GlobalApp.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::rules::{LABEL, rule};

pub(crate) const MAX_SITES: u32 = 1000;
pub(crate) const MAX_REPLICAS: u32 = 100_000;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Placement {
    /// Selects the eligible ClusterMembers by label. It also sees outrigger.dev/cluster, outrigger.dev/region
    /// and outrigger.dev/zone. Default: all.
    pub cluster_selector: Option<ClusterSelector>,
    /// Clusters to try first, in this order. The other eligible clusters follow.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 63), pattern(LABEL)))]
    #[schemars(extend("x-kubernetes-validations" = rule(
        "self.all(a, self.exists_one(b, a == b))",
        "must name each cluster once",
    )))]
    pub prefer: Vec<String>,
    /// How many sites take traffic, in distinct regions where possible, or All. Default: 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "count_or_all")]
    pub active: Option<Value>,
    /// How many sites run but take no traffic. With 0, a replacement starts only on a failure. Default: 1.
    #[schemars(range(min = 0, max = MAX_SITES))]
    pub standby: Option<i32>,
    /// The only regions that the app may run in, even if it is down without another. Default: any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 63), pattern(LABEL)))]
    pub allowed_regions: Vec<String>,
    /// The taints of ClusterMembers that the app accepts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub tolerations: Vec<Toleration>,
    /// Limits on the app's sites, active and standby together. With none, they are spread where possible.
    pub spread: Option<Spread>,
    /// How many replicas each site has.
    pub replicas: Option<Replicas>,
    /// Skip the check for room, for clusters that add nodes on demand. Default: false.
    pub ignore_capacity: Option<bool>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Toleration {
    /// The taint's key. With none, and the operator Exists, every taint is tolerated.
    #[schemars(length(max = 317))]
    pub key: Option<String>,
    /// With Equal (the default) the taint's value must be `value`. With Exists it may be any.
    #[schemars(extend("enum" = ["Equal", "Exists"]))]
    pub operator: Option<String>,
    /// For Equal. Default: empty.
    #[schemars(length(max = 63))]
    pub value: Option<String>,
    /// Default: both.
    #[schemars(extend("enum" = ["NoSchedule", "NoExecute"]))]
    pub effect: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spread {
    /// The most sites in one region.
    #[schemars(range(min = 1, max = MAX_SITES))]
    pub max_per_region: Option<i32>,
    /// The most sites in one zone. A ClusterMember with no zone is not counted.
    #[schemars(range(min = 1, max = MAX_SITES))]
    pub max_per_zone: Option<i32>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Replicas {
    /// With Copied (the default), each active site has the manifests' replicas. Weighted and ByCapacity divide
    /// them among the active sites, at least one each.
    #[schemars(extend("enum" = ["Copied", "Weighted", "ByCapacity"]))]
    pub mode: Option<String>,
    /// For Weighted. The first that matches a cluster counts, and with none it weighs 1.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub weights: Vec<Weight>,
    /// A standby's replicas as a percentage of an active site's, rounded up. It grows on promotion.
    /// Default: 100.
    #[schemars(range(min = 1, max = 100))]
    pub standby_percent: Option<i32>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Weight {
    /// Names of ClusterMembers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(max = 63), pattern(LABEL)))]
    pub clusters: Vec<String>,
    /// Selects ClusterMembers. With clusters, both must match.
    pub cluster_selector: Option<ClusterSelector>,
    /// The share of each.
    #[schemars(range(min = 1, max = 1000))]
    pub weight: i32,
}

fn count_or_all(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "x-kubernetes-int-or-string": true,
        "x-kubernetes-validations": rule(
            &format!("type(self) == int ? self >= 1 && self <= {MAX_SITES} : self == 'All'"),
            &format!("must be a number from 1 to {MAX_SITES}, or All"),
        ),
    })
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct ClusterSelector {
    /// Labels that a cluster must have, each with exactly this value.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 32, "additionalProperties" = {"type": "string", "maxLength": 63}))]
    pub match_labels: BTreeMap<String, String>,
    /// Further requirements, all of which must hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub match_expressions: Vec<LabelRequirement>,
}

/// A test of one label.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = rule(
    "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
    "In and NotIn need values; Exists and DoesNotExist take none",
)))]
pub struct LabelRequirement {
    /// The label's key.
    #[schemars(length(min = 1, max = 317))]
    pub key: String,
    /// How the label is tested.
    #[schemars(length(max = 16), extend("enum" = ["In", "NotIn", "Exists", "DoesNotExist"]))]
    pub operator: String,
    /// The values for In and NotIn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(max = 63)))]
    pub values: Vec<String>,
}

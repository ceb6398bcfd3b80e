//! Which clusters run a GlobalApp.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::rules::{LABEL, rule};

pub(crate) const MAX_SITES: u32 = 1000;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Placement {
    /// Selects the eligible ClusterMembers by label. It also sees outrigger.dev/cluster and
    /// outrigger.dev/region. Default: all.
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

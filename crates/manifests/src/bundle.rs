//! A revision, opened. It is a JSON array of objects, whose last may be the [`Directions`].
//!
//! Directions are part of the revision so that an edit of them is rolled out, and back, like any other.
//! They are stored with it: add fields with a default, and never rename or reuse one.

use std::collections::{BTreeMap, BTreeSet};

use outrigger_model::Shape;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Override, Target, Writer, is_cron_job, is_secret, runs_in, scale};

const API_VERSION: &str = "outrigger.dev/v1alpha1";
const KIND: &str = "RevisionDirections";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Directions {
    pub overrides: Vec<Override>,
    pub health: Vec<HealthRule>,
    pub ignored: Vec<Ignored>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writer: Option<Writer>,
}

/// CEL, in which `self` is the object as it is in the member.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HealthRule {
    pub target: Target,
    pub healthy: String,
}

/// Fields that are set when the object is created, and left to others from then on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ignored {
    pub target: Target,
    pub pointers: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Bundle {
    pub objects: Vec<Value>,
    pub directions: Directions,
}

/// One site's copy.
#[derive(Debug, Clone, Default)]
pub struct Rendered {
    pub objects: Vec<Value>,
    /// The workloads that one of the app's own autoscalers targets, by title.
    pub autoscaled: BTreeSet<String>,
    /// What such a workload, or one that something else scales, is to be raised to if it has fewer.
    pub floors: BTreeMap<String, u32>,
}

pub fn is_directions(object: &Value) -> bool {
    object["apiVersion"] == API_VERSION && object["kind"] == KIND
}

impl Bundle {
    pub fn from_json(json: &[u8]) -> Result<Self, String> {
        // Not serde's own message, which may quote a Secret.
        let mut objects: Vec<Value> =
            serde_json::from_slice(json).map_err(|_| "the revision is not a JSON array")?;
        let directions = match objects.pop_if(|last| is_directions(last)) {
            Some(mut last) => serde_json::from_value(last["spec"].take())
                .map_err(|_| "the revision's overrides are from a later release; upgrade this one")?,
            None => Directions::default(),
        };
        Ok(Self { objects, directions })
    }

    pub fn into_json(mut self) -> Vec<u8> {
        if self.directions != Directions::default() {
            let metadata = json!({"name": "directions"});
            self.objects
                .push(json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": self.directions}));
        }
        Value::Array(self.objects).to_string().into_bytes()
    }

    /// Leaves only the names of its Secrets.
    pub fn redact(&mut self) {
        for secret in self.objects.iter_mut().filter(|object| is_secret(object)) {
            let metadata = &secret["metadata"];
            let metadata = json!({"name": metadata["name"], "namespace": metadata["namespace"]});
            *secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata});
        }
    }

    /// `home` is the app's namespace, and `labels` are the cluster's.
    pub fn render(
        &self,
        home: &str,
        labels: &BTreeMap<String, String>,
        shape: &Shape,
    ) -> Result<Rendered, String> {
        let mut objects = self.objects.clone();
        for (index, one) in self.directions.overrides.iter().enumerate() {
            if one.audience.includes(|key| labels.get(key).map(String::as_str), shape.as_standby) {
                one.apply(&mut objects, home).map_err(|cause| format!("spec.overrides[{index}]: {cause}"))?;
            }
        }
        scale::set_replicas(&mut objects, home, &shape.replicas);
        let scalers = scale::autoscalers(&objects, home);
        let mut floors = shape.replicas.clone();
        floors.extend(scalers.iter().filter_map(|(title, least)| Some((title.clone(), (*least)?))));
        Ok(Rendered { objects, autoscaled: scalers.into_keys().collect(), floors })
    }

    /// The first direction that names nothing or cannot be carried out: its field, and the cause.
    pub fn check(&self, home: &str) -> Result<(), (String, String)> {
        let Directions { overrides, health, ignored, writer } = &self.directions;
        for cron_job in self.objects.iter().filter(|object| is_cron_job(object)) {
            runs_in(cron_job).map_err(|cause| ("spec.manifests".to_owned(), cause))?;
        }
        if let Some(writer) = writer {
            writer.check(self, home).map_err(|cause| ("spec.singleWriter".to_owned(), cause))?;
        }
        for (index, one) in overrides.iter().enumerate() {
            one.check(&self.objects, &overrides[..index], home)
                .map_err(|cause| (format!("spec.overrides[{index}]"), cause))?;
        }
        let of_health = health.iter().enumerate().map(|(index, rule)| ("health", index, &rule.target));
        let of_ignored =
            ignored.iter().enumerate().map(|(index, rule)| ("ignoreFields", index, &rule.target));
        let mut targets = of_health.chain(of_ignored);
        match targets.find(|(.., target)| !self.objects.iter().any(|object| target.matches(object))) {
            Some((field, index, target)) => {
                Err((format!("spec.{field}[{index}].target"), format!("the app has no {target}")))
            }
            None => Ok(()),
        }
    }
}

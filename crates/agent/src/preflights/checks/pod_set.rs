//! Which pods a takeover would have to create, and which of them would run at the same time. Pure.

use outrigger_manifests::{Moment, items, moment, pod_spec_pointer, text};
use outrigger_model::Hook;
use serde_json::{Value, json};

use super::{constraints, shared::Nodes, takeover::Takeover};
use crate::{
    apply::manifest::Manifest,
    member::{ApiError, View},
    object::ObjectKey,
};

/// The pods of one workload, Job or hook.
pub struct PodSet<'a> {
    pub owner: &'a Manifest,
    /// One of them. After the dry run it is as the API server would store it.
    pub pod: Value,
    pub wanted: u64,
    pub existing: u64,
    /// Its template changes on promotion, so the pods that exist make way for new ones.
    pub is_replaced: bool,
    /// None of its pods shows that the images are here.
    pub needs_images: bool,
    pub timing: Timing,
    /// The API server's words, if a quota refused the dry run.
    pub quota_refusal: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    Lasting,
    /// It runs for a while, beside those that last.
    Brief,
    /// A hook that has ended before the single writer starts.
    BeforeWriter,
}

impl PodSet<'_> {
    pub fn key(&self) -> &ObjectKey {
        self.owner.key()
    }

    pub fn spec(&self) -> &Value {
        &self.pod["spec"]
    }

    /// How many are created, when this many exist.
    pub fn added(&self, existing: u64) -> u64 {
        if self.is_replaced { self.wanted } else { self.wanted.saturating_sub(existing) }
    }

    /// How many of those that exist are gone before the last new one must have started.
    pub fn removed(&self, existing: u64) -> u64 {
        if !self.is_replaced {
            return 0;
        }
        existing.saturating_sub(u64::from(self.must_surge()))
    }

    /// A Deployment that may have no pod unavailable stops each old pod only once a new one is ready.
    fn must_surge(&self) -> bool {
        let strategy = &self.owner.body["spec"]["strategy"];
        let rolling = &strategy["rollingUpdate"];
        if self.key().kind != "Deployment" || strategy["type"] == "Recreate" {
            return false;
        }
        let may_surge = rolling["maxSurge"] != 0 && rolling["maxSurge"] != "0%";
        let percent = text(&rolling["maxUnavailable"]).trim_end_matches('%').parse().unwrap_or(25);
        let unavailable =
            rolling["maxUnavailable"].as_u64().unwrap_or(self.wanted.saturating_mul(percent) / 100);
        may_surge && unavailable == 0
    }
}

pub fn due<'a>(
    takeover: &'a Takeover<'_>,
    view: &View,
    nodes: Option<&Nodes>,
) -> Result<Vec<PodSet<'a>>, ApiError> {
    let mut sets = Vec::new();
    // A chart's hooks for an upgrade, a test or a deletion have no part in a takeover.
    for manifest in takeover.manifests.iter().filter(|manifest| moment(&manifest.body) == Moment::Install) {
        let Some(mut set) = of_template(manifest, Timing::Lasting) else { continue };
        let (key, spec) = (manifest.key(), &manifest.body["spec"]);
        let in_standby = takeover.standby.get(key);
        let is_due = if key.group == "batch" {
            set.timing = Timing::Brief;
            // A standby runs its Jobs, but not its CronJobs.
            let has_run = key.is_job() && in_standby.is_some_and(|job| job["spec"] == *spec);
            spec["suspend"] != true && !has_run
        } else if key.is("", "Pod") {
            takeover.absent.contains_key(key)
        } else {
            count_pods(&mut set, in_standby, view, nodes)?
        };
        if is_due {
            sets.push(set);
        }
    }
    for (hook, job) in &takeover.hooks {
        let is_early = matches!(hook, Hook::Verify | Hook::Restore | Hook::Promote | Hook::Lag);
        sets.extend(of_template(job, if is_early { Timing::BeforeWriter } else { Timing::Brief }));
    }
    Ok(sets)
}

/// Returns whether the workload would create any pod.
fn count_pods(
    set: &mut PodSet<'_>,
    in_standby: Option<&Value>,
    view: &View,
    nodes: Option<&Nodes>,
) -> Result<bool, ApiError> {
    let owner = set.owner;
    let (key, spec) = (owner.key(), &owner.body["spec"]);
    let is_daemon_set = key.kind == "DaemonSet";
    set.wanted = match nodes {
        Some(nodes) if is_daemon_set => constraints::usable_nodes(set.spec(), nodes).len() as u64,
        _ => owner.floor.map(u64::from).or(spec["replicas"].as_u64()).unwrap_or(1),
    };
    let pods = nodes.map(|nodes| nodes.pods_of(key));
    set.existing = pods.map_or(0, |pods| pods.len() as u64);
    let Some(in_standby) = in_standby else { return Ok(set.wanted > 0) };

    let replicas = match view.workload(key) {
        Some(workload) => u64::from(workload.replicas),
        None if key.is_workload() => return Err(ApiError::Waiting(format!("{key} is not seen there yet"))),
        None => in_standby["spec"]["replicas"].as_u64().unwrap_or(1),
    };
    set.existing = pods.map_or(replicas, |pods| pods.len() as u64);
    set.is_replaced = in_standby["spec"]["template"] != spec["template"];
    set.needs_images = set.is_replaced || replicas == 0;
    if is_daemon_set && !set.is_replaced {
        return Ok(false);
    }
    let scheduled =
        pods.map_or(replicas, |pods| pods.iter().filter(|pod| !pod.node.is_empty()).count() as u64);
    Ok(set.added(scheduled) > 0)
}

fn of_template(owner: &Manifest, timing: Timing) -> Option<PodSet<'_>> {
    let template = owner.body.pointer(pod_spec_pointer(&owner.body)?.strip_suffix("/spec")?)?;
    if !template["spec"].is_object() {
        return None;
    }
    let pod =
        if owner.key().is("", "Pod") { template.clone() } else { as_its_controller_would(owner, template) };
    Some(PodSet {
        owner,
        pod,
        wanted: 1,
        existing: 0,
        is_replaced: false,
        needs_images: true,
        timing,
        quota_refusal: None,
    })
}

fn as_its_controller_would(owner: &Manifest, template: &Value) -> Value {
    let key = owner.key();
    let start = String::from_iter(key.name.chars().take_while(|letter| *letter != '.').take(50));
    let kind = match key.kind.as_str() {
        "Deployment" => "ReplicaSet",
        "CronJob" => "Job",
        kind => kind,
    };
    // Some policies refuse a pod that has no controller.
    let controller = json!({
        "apiVersion": owner.object.api_version(),
        "kind": kind,
        "name": key.name,
        "uid": "00000000-0000-0000-0000-000000000000",
        "controller": true,
    });
    let mut metadata = json!({"name": format!("{start}-preflight"), "namespace": key.namespace, "ownerReferences": [controller]});
    for field in ["labels", "annotations"] {
        if template["metadata"][field].is_object() {
            metadata[field] = template["metadata"][field].clone();
        }
    }
    let mut spec = template["spec"].clone();
    for claim in items(&owner.body["spec"]["volumeClaimTemplates"]) {
        let name = text(&claim["metadata"]["name"]);
        let mut volumes = items(&spec["volumes"]).to_vec();
        volumes.retain(|volume| volume["name"] != name);
        volumes.push(
            json!({"name": name, "persistentVolumeClaim": {"claimName": format!("{name}-{}-0", key.name)}}),
        );
        spec["volumes"] = volumes.into();
    }
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
}

/// The groups of sets that must fit at one time. Jobs and hooks can wait for each other.
pub fn concurrent<'s, 'a>(sets: &'s [PodSet<'a>]) -> Vec<Vec<&'s PodSet<'a>>> {
    let lasting = Vec::from_iter(sets.iter().filter(|set| set.timing == Timing::Lasting));
    let mut groups = vec![lasting.clone()];
    for set in sets.iter().filter(|set| set.timing != Timing::Lasting) {
        let mut group = lasting.clone();
        if set.timing == Timing::BeforeWriter {
            group.retain(|other| !other.owner.is_writer);
        }
        group.push(set);
        groups.push(group);
    }
    groups
}

/// Whether a Job that is running is one of the app's own, whose room its next Job or hook can have.
pub fn is_own_job(takeover: &Takeover<'_>, job: &ObjectKey) -> bool {
    // A CronJob's Jobs end in a time, and a hook's have an epoch before the last part.
    let without_numbers = |name: &str| name.replace(|letter: char| letter.is_ascii_digit(), "");
    let makes = |maker: &Manifest| {
        let key = maker.key();
        let is_run_of_it = job.name.rsplit_once('-').is_some_and(|(start, _)| start == key.name);
        key.namespace == job.namespace && (key == job || (key.is("batch", "CronJob") && is_run_of_it))
    };
    let is_hook = |hook: &Manifest| {
        let key = hook.key();
        key.namespace == job.namespace
            && key.name.rsplit('-').next() == job.name.rsplit('-').next()
            && without_numbers(&key.name) == without_numbers(&job.name)
    };
    job.is_job()
        && (takeover.manifests.iter().any(makes) || takeover.hooks.iter().any(|(_, hook)| is_hook(hook)))
}

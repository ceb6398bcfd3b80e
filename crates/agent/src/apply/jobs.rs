//! When a Job runs, and what the inventory remembers of its end. Pure.

use outrigger_manifests::{Moment, is_install_hook, moment};
use outrigger_model::session::SiteCopy;
use outrigger_model::{RevisionId, WriterRole};
use serde_json::{Value, json};

use super::{manifest::Manifest, prepare::Step, restarts};
use crate::{
    member::Live,
    stored::{Inventory, JobState, StartedJob},
};

const TTL: &str = "ttlSecondsAfterFinished";
/// A Job has this TTL until its end is in the inventory, or Kubernetes could delete it unseen. Unlike a
/// finalizer, it holds nothing up if the agent is gone for good.
const HELD_TTL: u64 = 30 * 24 * 3600;

/// A Job as it was declared.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Job {
    pub digest: String,
    ttl: Option<u64>,
    /// It is a hook for upgrades alone.
    skips_install: bool,
    /// It is a hook for installs alone.
    skips_upgrade: bool,
}

impl Job {
    pub fn of(body: &Value) -> Self {
        Self {
            digest: StartedJob::digest_of(body),
            ttl: body["spec"][TTL].as_u64().filter(|ttl| *ttl < HELD_TTL),
            skips_install: moment(body) == Moment::Upgrade,
            skips_upgrade: is_install_hook(body),
        }
    }
}

pub fn hold_ttl(manifest: &mut Manifest) {
    if manifest.job.as_ref().is_some_and(|job| job.ttl.is_some()) {
        manifest.body["spec"][TTL] = HELD_TTL.into();
    }
}

/// A merge patch that gives a finished Job the TTL that it was declared with.
pub fn release_ttl(manifest: &Manifest, live: &Live) -> Option<Value> {
    let ttl = manifest.job.as_ref()?.ttl?;
    (is_finished(live) && live.0["spec"][TTL] == HELD_TTL).then(|| json!({"spec": {TTL: ttl}}))
}

pub fn is_finished(job: &Live) -> bool {
    ["Complete", "Failed"]
        .iter()
        .any(|kind| job.condition(kind).is_some_and(|found| found["status"] == "True"))
}

/// Jobs run once for what they contain, even if they are deleted when they finish.
pub fn has_run(inventory: &Inventory, revision: &RevisionId, manifest: &Manifest) -> bool {
    let Some(job) = &manifest.job else { return false };
    let key = manifest.key();
    let by_revision =
        inventory.jobs.as_ref().is_some_and(|jobs| jobs.revision == *revision && jobs.keys.contains(key));
    let by_content = inventory.started_job(key).is_some_and(|started| {
        started.digest == job.digest && !matches!(started.state, Some(JobState::Superseded { .. }))
    });
    by_revision || by_content
}

/// Notes in `next` which Jobs are to run again and which are not to run, before anything is written.
pub fn plan(inventory: &Inventory, next: &mut Inventory, copy: &SiteCopy, steps: &[Step]) {
    let is_adopting = steps.iter().any(|(manifest, live)| {
        manifest.key().is_workload() && live.as_ref().is_some_and(|live| !manifest.is_owner_of(live))
    });
    for (manifest, live) in steps {
        let Some(job) = &manifest.job else { continue };
        let key = manifest.key().clone();
        let is_installed = inventory.started_job(&key).map_or(is_adopting, |earlier| earlier.state.is_none());
        if (job.skips_install && inventory.applied.is_none()) || (job.skips_upgrade && is_installed) {
            next.note_job(StartedJob { key, digest: job.digest.clone(), state: None });
            continue;
        }
        let Some(earlier) = inventory.started_job(&key) else { continue };
        let has_changed = earlier.digest != job.digest;
        let runs_again = match &earlier.state {
            Some(JobState::Superseded { .. }) => false,
            Some(JobState::Failed { lacked_writer, .. }) => {
                let is_mended =
                    !inventory.has_applied(&copy.revision) && restarts::reads_an_edit(manifest, steps);
                has_changed || is_mended || (*lacked_writer && !lacks_writer(copy))
            }
            // Kubernetes takes some edits of a finished Job and runs nothing. A site whose Job has expired would.
            _ => has_changed && live.as_ref().is_some_and(is_finished),
        };
        if runs_again {
            let uid = live.as_ref().map_or("", Live::uid).to_owned();
            next.note_job(StartedJob { state: Some(JobState::Superseded { uid }), ..earlier.clone() });
        }
    }
}

/// Whether this site of a single writer's app cannot write.
pub fn lacks_writer(copy: &SiteCopy) -> bool {
    matches!(copy.shape.writer_role, Some(WriterRole::Stop { .. } | WriterRole::Replicate))
}

/// `ailment` is what the Job's health rule, or the built-in one, finds in `live`.
pub fn state_of(
    earlier: Option<&JobState>,
    live: Option<&Live>,
    ailment: Option<&str>,
    lacked_writer: bool,
) -> Option<JobState> {
    let failed = |cause: &str| Some(JobState::Failed { cause: cause.to_owned(), lacked_writer });
    match (live, ailment, earlier) {
        (None, _, Some(JobState::Unfinished)) => failed("was deleted before it finished"),
        (None, _, earlier) => earlier.cloned(),
        (Some(_), None, _) => None,
        (Some(live), Some(_), _) if !is_finished(live) => Some(JobState::Unfinished),
        (Some(_), Some(_), Some(JobState::Failed { .. })) => earlier.cloned(),
        (Some(_), Some(ailment), _) => failed(ailment),
    }
}

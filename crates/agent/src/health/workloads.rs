//! How far a site's revision is applied and rolled out, and what its workloads say of its health. Pure.

use std::collections::BTreeMap;

use outrigger_model::session::RevisionFailure;
use outrigger_model::{RevisionId, joined};

use super::{Facts, Finding};
use crate::{
    apply::Installed,
    member::{ApiError, HeldBack},
    object::ObjectKey,
    stored::JobState,
};

/// With their reasons, more would not fit in a report.
const MAX_WAITS_NAMED: usize = 2;

impl Facts<'_> {
    pub(super) fn is_applied(&self) -> bool {
        self.installed.is_some_and(|installed| installed.inventory.has_applied(self.wanted))
    }

    pub(super) fn apply_error(&self) -> Option<String> {
        match self.pass {
            Some(Err(ApiError::Rejected(cause))) => Some(cause.clone()),
            _ => None,
        }
    }

    pub(super) fn not_applied(&self) -> String {
        let revision = self.wanted.short();
        match self.pass {
            Some(Err(ApiError::Rejected(_))) => format!("revision {revision} cannot be applied"),
            Some(Err(ApiError::Waiting(_))) => format!("revision {revision} is applied in part"),
            Some(Err(cause)) => format!("retrying revision {revision}: {cause}"),
            _ => format!("applying revision {revision}"),
        }
    }

    /// For something that is missing and that the wanted revision may yet bring.
    pub(super) fn awaiting_apply(&self) -> Finding {
        self.pass.map_or(Finding::Unknown, |_| Finding::Unavailable(self.not_applied()))
    }

    /// For an app with no route. A failed update is judged by the workloads of the revision before it.
    pub(super) fn workloads(&self) -> Option<Finding> {
        let Some((installed, applied)) =
            self.installed.and_then(|known| Some((known, known.inventory.applied.as_ref()?)))
        else {
            return Some(self.awaiting_apply());
        };
        let expected = Vec::from_iter(applied.workloads.iter().filter(|key| !self.wants_no_pods(key)));
        let Some(idle) = expected.iter().find(|key| !self.has_ready_pod(key)) else {
            // An app that an operator runs has only its resources' word.
            let ailing =
                installed.ailing.iter().find(|(key, _)| applied.workloads.is_empty() && !key.is_job());
            return ailing.map(|(key, ailment)| Finding::Unavailable(format!("{key} {ailment}")));
        };
        let detail = format!("{idle} has no ready pod");
        // A workload that is idle among others, or has only just been added, is left to `tolerate`.
        let has_run =
            |key: &&ObjectKey| !installed.newcomers.contains(key) || self.have_been_ready.contains(key);
        let is_dead = !expected.iter().any(|key| self.has_ready_pod(key)) && expected.iter().any(has_run);
        Some(if is_dead { Finding::NoEndpoints(detail) } else { Finding::Unavailable(detail) })
    }

    pub(super) fn has_ready_pod(&self, key: &ObjectKey) -> bool {
        self.view.workload(key).is_some_and(|workload| workload.has_ready_pod)
    }

    fn wants_no_pods(&self, key: &ObjectKey) -> bool {
        self.view.workload(key).is_some_and(|workload| workload.wants_no_pods)
    }

    pub(super) fn load(&self) -> BTreeMap<String, u32> {
        let autoscaled = self.installed.iter().flat_map(|installed| &installed.autoscaled);
        autoscaled
            // A site that took over a load of zero would start no pod.
            .filter(|(key, _)| !self.wants_no_pods(key))
            .filter_map(|(key, title)| Some((title.clone(), self.view.workload(key)?.replicas)))
            .collect()
    }

    /// The revision that is fully rolled out, or why none is.
    pub(super) fn rollout(&self) -> Result<RevisionId, String> {
        let installed = self.installed.filter(|installed| !installed.inventory.updating);
        let applied =
            installed.and_then(|installed| Some((installed.inventory.applied.as_ref()?, installed)));
        let Some((applied, installed)) = applied else { return Err(self.not_applied()) };
        // The rest of the app may well need its writer to be ready.
        if self.stop().is_some() {
            return Ok(applied.revision.clone());
        }
        if let Some(failure) = failed_job(installed) {
            return Err(failure);
        }
        // Otherwise the revision would pass in every site on the strength of an object that they all lose at once.
        if let Some(key) = &installed.unpruned {
            return Err(format!("{key} has left the app, and is pruned after the hub's --prune-delay"));
        }
        let waits = self.waits(installed, &applied.workloads);
        if waits.is_empty() { Ok(applied.revision.clone()) } else { Err(waits.join("; ")) }
    }

    /// The first few objects that are not rolled out. Those come first of which Kubernetes has said why.
    fn waits(&self, installed: &Installed, workloads: &[ObjectKey]) -> Vec<String> {
        let may_be_idle = installed.may_be_idle.iter().filter(|_| self.is_strict);
        let rolling = workloads.iter().chain(may_be_idle).filter(|key| !self.is_rolled_out(installed, key));
        let ailing = installed.ailing.iter().map(|(key, ailment)| (key, Some(ailment.as_str())));
        // An agent that has just started has only the inventory's word on these.
        let unfinished = installed
            .inventory
            .started
            .iter()
            .filter(|job| job.state.is_some() && !installed.ailing.contains_key(&job.key));
        let unfinished = unfinished.map(|job| (&job.key, Some("has not finished")));
        let mut waits = Vec::from_iter(rolling.map(|key| (key, None)).chain(ailing).chain(unfinished));

        let explained = waits.iter().filter(|(key, _)| installed.reasons.contains_key(key)).count();
        waits.sort_by_key(|(key, _)| !installed.reasons.contains_key(key));
        waits.truncate(explained.clamp(1, MAX_WAITS_NAMED));
        let describe =
            |(key, ailment): (&ObjectKey, Option<&str>)| match (ailment, installed.reasons.get(key)) {
                (None, None) => format!("{key} is rolling out"),
                (None, Some(reason)) => format!("{key}: {reason}"),
                (Some(ailment), None) => format!("{key} {ailment}"),
                (Some(ailment), Some(reason)) => format!("{key} {ailment}: {reason}"),
            };
        waits.into_iter().map(describe).collect()
    }

    fn is_rolled_out(&self, installed: &Installed, key: &ObjectKey) -> bool {
        let Some(seen) = self.view.workload(key) else { return false };
        let generation = installed.generations.get(key).copied().unwrap_or_default();
        let has_run = seen.held_back != HeldBack::All || !self.is_strict;
        seen.rolled_out && seen.generation >= generation && has_run
    }

    /// What the site waits for, or else how it differs from a site that would be started now.
    pub(super) fn pending(&self, rollout: &Result<RevisionId, String>) -> Option<String> {
        match (self.pass, rollout) {
            (Some(Err(ApiError::Waiting(cause))), _) => Some(cause.clone()),
            // An object that was refused is named by `apply_error`.
            (None | Some(Ok(()) | Err(ApiError::Rejected(_))), _) if !self.is_applied() => None,
            _ if !self.is_applied() => Some(self.not_applied()),
            (_, Err(wait)) => Some(wait.clone()),
            (_, Ok(_)) => self.differences(),
        }
    }

    fn differences(&self) -> Option<String> {
        let installed = self.installed?;
        let mut differences = Vec::new();
        for key in &installed.inventory.applied.as_ref()?.workloads {
            let Some(seen) = self.view.workload(key) else { continue };
            if seen.held_back != HeldBack::None {
                differences
                    .push(format!("{key} has pods of an earlier revision, which its updateStrategy leaves"));
            } else if seen.wants_no_pods && key.kind != "DaemonSet" {
                differences.push(format!("{key} has been scaled to zero"));
            }
        }
        for (key, pointers) in &installed.ignored_edits {
            differences.push(format!("{key} keeps an earlier {pointers}, because of spec.ignoreFields"));
        }
        (!differences.is_empty()).then(|| joined(differences, "; "))
    }

    pub(super) fn failure(&self) -> Option<RevisionFailure> {
        // A Job may well need the writer that is stopped here.
        if !self.is_strict || !self.is_applied() || self.stop().is_some() {
            return None;
        }
        Some(RevisionFailure { revision: self.wanted.clone(), cause: failed_job(self.installed?)? })
    }

    pub(super) fn ran_on_volume(&self) -> Option<RevisionId> {
        let installed = self.installed?;
        match &installed.inventory.volume_watch {
            Some(watch) if !watch.objects.is_empty() && !installed.is_volume_untouched => {
                Some(watch.revision.clone())
            }
            _ => installed.inventory.ran_on_volume.clone(),
        }
    }
}

fn failed_job(installed: &Installed) -> Option<String> {
    installed.inventory.started.iter().find_map(|job| match &job.state {
        Some(JobState::Failed { cause, .. }) => Some(format!(
            "{} {cause}; it runs again when it, or a setting that it reads, is changed",
            job.key
        )),
        _ => None,
    })
}

#[cfg(test)]
mod tests;

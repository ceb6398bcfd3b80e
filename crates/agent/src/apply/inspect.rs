//! Keeps what is known of each object's health current, after a pass and whenever a watch sees a change.

use std::collections::BTreeSet;

use outrigger_model::listed;

use super::{Applier, concurrently, manifest::Manifest, pass::Pass, prepare::Step};
use crate::{
    member::{Live, fingerprint},
    object::ObjectKey,
    object_status::ailment,
};

impl Applier {
    pub(super) async fn learn(&mut self, steps: &[Step], pass: &Pass) {
        for (manifest, before) in steps {
            let outcome = pass.written.get(manifest.key());
            self.judge(manifest, outcome.map(|outcome| &outcome.live).or(before.as_ref())).await;
        }
        self.written.extend(pass.written.iter().map(|(key, outcome)| (key.clone(), outcome.written)));
        let drifted = pass
            .written
            .iter()
            .filter_map(|(key, outcome)| Some(format!("{key} ({})", outcome.drift.as_ref()?)));
        if let Some(drift) = Some(listed(drifted)).filter(|drift| !drift.is_empty()) {
            tracing::warn!(app = %self.app, drift, "corrected drift");
            self.update_report(|installed| installed.note_drift(drift));
        }
    }

    async fn judge(&self, manifest: &Manifest, live: Option<&Live>) {
        let found = match live {
            Some(live) => ailment(manifest.key(), live, manifest.rule.as_deref(), self.is_strict).await,
            None => None,
        };
        self.update_report(|installed| installed.observe(manifest, live, found));
    }

    /// Reads objects that a watch has seen change, unless by the last pass. Returns whether any needs a pass.
    pub async fn inspect(&self, keys: &BTreeSet<ObjectKey>) -> bool {
        let is_new = |manifest: &&Manifest| {
            let watched = self.member.watched_version(&manifest.object).map(|version| fingerprint(&version));
            watched.is_none() || watched != self.written.get(manifest.key()).map(|written| written.version)
        };
        let manifests = Vec::from_iter(keys.iter().filter_map(|key| self.manifests.get(key)).filter(is_new));
        let requests = manifests.iter().map(|manifest| self.member.get(&self.actor, &manifest.object));
        let mut needs_a_pass = false;
        for (manifest, found) in manifests.iter().zip(concurrently(requests.collect()).await) {
            let Ok(live) = found else { return true };
            let last = self.written.get(manifest.key()).filter(|_| !manifest.key().is_job());
            needs_a_pass |= last.is_some_and(|last| live.as_ref().map(Live::stamp) != Some(last.stamp));
            self.judge(manifest, live.as_ref()).await;
            needs_a_pass |= self.has_job_changed(manifest, live.as_ref());
        }
        needs_a_pass
    }
}

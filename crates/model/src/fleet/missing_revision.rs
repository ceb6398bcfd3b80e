//! Revisions that an app's plan names, and whose objects the hubs do not hold.
//!
//! Restored hubs take their plans from the agents, but their revisions from the backup and the source. One that
//! was declared after the backup, and replaced before the restore, is in neither. Sites may still run it, and no
//! agent can fetch it.

use crate::{App, AppId, Fleet, Hook, RevisionId};

const REMEDY: &str = "declare that revision again, or a new one that works";

impl Fleet {
    pub fn holds_revision(&self, revision: &RevisionId) -> bool {
        self.revisions.contains_key(revision)
    }

    /// What a site starts on in place of a missing revision: the newest good one that the hubs hold, or else the
    /// one that is being rolled out.
    pub fn substitute_revision<'a>(&self, app: &'a App) -> Option<&'a RevisionId> {
        let rollout = &app.plan.rollout;
        let is_usable = |revision: &&RevisionId| {
            let is_rolled_back = **revision == app.revision && rollout.target.as_ref() != Some(*revision);
            self.holds_revision(revision) && !rollout.is_halted(revision) && !is_rolled_back
        };
        // An earlier revision may not understand data that has been migrated since.
        if app.spec.hooks.contains_key(&Hook::Migrate) {
            return rollout.target.iter().find(is_usable);
        }
        rollout.history.iter().chain(&rollout.target).find(is_usable)
    }

    /// Why no new site of the app can start anywhere, if the hubs hold no revision to start it on.
    pub fn no_usable_revision(&self, app: &App) -> Option<String> {
        let needed = proven_revision(app)?;
        if self.holds_revision(needed) || self.substitute_revision(app).is_some() {
            return None;
        }
        Some(format!(
            "the restored hubs do not hold revision {}, or another that a new site could start on; {REMEDY}",
            needed.short()
        ))
    }

    /// Why a rollback stays unfinished, if the hubs do not hold its revision.
    pub(crate) fn stuck_rollback(&self, id: &AppId, app: &App) -> Option<String> {
        let target = self.target_of(id, app);
        if self.holds_revision(target) {
            return None;
        }
        let (cluster, site) =
            app.plan.sites.iter().find(|(_, site)| site.is_wanted() && site.revision != *target)?;
        Some(format!(
            "{cluster} runs {} and cannot be rolled back to revision {}, which the restored hubs do not hold; {REMEDY}",
            site.revision.short(),
            target.short()
        ))
    }
}

/// The newest revision that is known to work, as of the last plan.
fn proven_revision(app: &App) -> Option<&RevisionId> {
    let rollout = &app.plan.rollout;
    if let Some(target) = &rollout.target
        && rollout.has_passed
        && !rollout.is_halted(target)
    {
        return Some(target);
    }
    let serving = app.plan.published().next().map(|(_, site)| &site.revision);
    rollout.last_good().or(serving).or(rollout.target.as_ref())
}

//! The hooks that look after copies of the data: measuring a replica's lag, filling a new site from a backup, and
//! bringing an old copy up to the schema.

use outrigger_model::{ClusterName, EventKind, Hook, Lag, Note, Stage, Step};

use super::{Lifecycle, backups::is_due};
use crate::{
    context::Context,
    data::{Data, Source},
    evidence::own_report,
    sites::{Sites, Wanted},
};

impl Lifecycle {
    /// One site at a time, and only while clients reach the current copy. Afterwards the hook would measure the outage.
    pub(super) fn measure_lag(&mut self, context: &Context<'_>, data: &mut Data<'_>) {
        let (spec, now) = (&context.app.spec, context.inputs.wall);
        let Some(record) = data.record.as_mut().filter(|record| record.unserved_since.is_none()) else {
            return;
        };
        let is_revoked = self.writer_lease.as_ref().is_some_and(|writer| !writer.may_write());
        if !spec.hooks.contains_key(&Hook::Lag) || is_revoked {
            return;
        }
        let begun = context.app.plan.lifecycle.hooks.get(&Hook::Lag).map(|run| &run.cluster);
        let heard = record.replicas.iter_mut().filter(|(cluster, _)| context.is_reporting(cluster));
        let due = heard.filter(|(cluster, replica)| {
            begun == Some(cluster)
                || is_due(context, replica.asked.map(|time| (time, false)), spec.lag_interval())
        });
        let next = due.min_by_key(|(cluster, replica)| (begun != Some(cluster), replica.asked));
        let Some((cluster, replica)) = next else { return };
        if begun != Some(cluster) {
            replica.asked = Some(now);
        }
        match self.hooks.once(context, Hook::Lag, cluster, None) {
            None => {}
            Some(Ok(())) => {
                let behind = own_report(context, cluster).and_then(|report| report.lag);
                replica.lag = behind.zip(replica.asked).map(|(behind, time)| Lag { behind, time });
                replica.failure = None;
            }
            Some(Err(cause)) => {
                if replica.failure.is_none() {
                    let note = Note::new(
                        EventKind::HookFailed,
                        format!("the lag hook failed in {cluster}: {cause}"),
                    );
                    self.notes.push(note.cluster(cluster));
                }
                replica.failure = Some(cause);
            }
        }
    }

    /// For an app with no single writer, whose pods run meanwhile. Returns whether it is using the restore hook.
    pub(super) fn restore_new_site(
        &mut self,
        context: &Context<'_>,
        sites: &Sites,
        wanted: &Wanted,
        data: &mut Data<'_>,
    ) -> bool {
        let Some(cluster) =
            wanted.active.first().filter(|_| self.writer_lease.is_none() && data.is_at_stake())
        else {
            return false;
        };
        let Ok(takeover) = data.takeover(cluster, data.terms(cluster)) else { return false };
        let Source::Backup(newest) = takeover.source else { return false };
        let begun =
            context.app.plan.lifecycle.hooks.get(&Hook::Restore).filter(|run| run.cluster == *cluster);
        if begun.is_none() && !sites.is_verified(cluster) {
            return false;
        }
        let backup = begun.and_then(|run| run.backup.clone()).unwrap_or(newest);
        if self.hooks.until_passed(context, Hook::Restore, cluster, Some(&backup)) {
            data.note_schema(cluster, &Source::Backup(backup), takeover.loss);
            data.move_to(cluster);
        }
        self.waiting = self.hooks.awaited(context, Hook::Restore);
        true
    }

    /// Runs `migrate` again on a current copy that is from before it.
    pub(super) fn migrate_old_copy(&mut self, context: &Context<'_>, sites: &Sites, data: &mut Data<'_>) {
        let Some(cluster) = data.current().find(|cluster| data.needs_migration(sites, cluster)).cloned()
        else {
            return;
        };
        let Some(revision) = data.record.as_ref().and_then(|record| Some(record.migration.clone()?.revision))
        else {
            return;
        };
        // The upgrade runs the same hook there, and that will do.
        let is_upgrading = self.upgrade.as_ref().is_some_and(|upgrade| upgrade.stage == Stage::Migrate);
        if (is_upgrading && context.app.plan.is_published(&cluster)) || !self.is_up(context, sites, &cluster)
        {
            return;
        }
        if self.hooks.until_passed(context, Hook::Migrate, &cluster, None) {
            data.note_migration(&revision);
            self.back_up_afresh(context, "a migration");
        }
        self.waiting = self.hooks.awaited(context, Hook::Migrate);
    }

    /// Whether a hook could reach the database there. Its health check may well fail until it is migrated.
    fn is_up(&self, context: &Context<'_>, sites: &Sites, cluster: &ClusterName) -> bool {
        let has_begun =
            context.app.plan.lifecycle.hooks.get(&Hook::Migrate).is_some_and(|run| run.cluster == *cluster);
        let Some(writer) = &self.writer_lease else {
            return has_begun || sites.judgement(cluster).is_rolled_out;
        };
        let runs_the_writer = own_report(context, cluster).is_some_and(|report| {
            report.shape.writer_role == Some(writer.writer_role()) && report.converged.is_some()
        });
        writer.step == Step::Write && writer.cluster == *cluster && (has_begun || runs_the_writer)
    }
}

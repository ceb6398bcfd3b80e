//! Takes backups one at a time, tests the newest in another cluster, and keeps their history short.

use std::time::Duration;

use outrigger_model::{
    Backup, Ending, EventKind, Hook, Note, Role, WallTime,
    timers::{BACKUP_RETRY, FIRST_BACKUP_RETRY, HOOK_RETRY},
};

use super::{Lifecycle, writer::SWITCHOVER};
use crate::{
    context::Context,
    data::{Data, Loss, Source},
};

/// Schedules go by the wall clock, or every election would put them off.
pub(super) fn is_due(context: &Context<'_>, last: Option<(WallTime, bool)>, every: Duration) -> bool {
    last.is_none_or(|(time, has_failed)| {
        let pause = if has_failed { every.min(BACKUP_RETRY) } else { every };
        // A time in the future came from a clock that was wrong, and must not stop the backups.
        context.clock.has_lasted(Duration::from_millis(context.inputs.wall.0.abs_diff(time.0)), pause)
    })
}

impl Lifecycle {
    /// Returns its name. Those that are asked for in one round are one and the same.
    pub(super) fn ask_for_backup(&mut self, context: &Context<'_>, cause: &str) -> String {
        let backup = Backup::new(context.inputs.wall, context.app.version, cause);
        let name = backup.name.clone();
        if self.backups.iter().all(|other| other.name != name) {
            self.backups.push(backup);
        }
        name
    }

    /// `None` until it has ended.
    pub(super) fn backup_outcome(&self, name: &str) -> Option<Result<(), String>> {
        match self.backups.iter().find(|backup| backup.name == name) {
            Some(backup) => Some(backup.taken.as_ref()?.failure.clone().map_or(Ok(()), Err)),
            None => Some(Err("it was dropped".to_owned())),
        }
    }

    /// The name of another, a while after this one has failed.
    pub(super) fn retry_backup(&mut self, context: &Context<'_>, name: &str) -> Option<String> {
        let ended = match self.backups.iter().find(|backup| backup.name == name) {
            Some(failed) => Some((failed.taken.as_ref()?.time, true)),
            None => None,
        };
        is_due(context, ended, HOOK_RETRY).then(|| self.ask_for_backup(context, SWITCHOVER))
    }

    /// After a change that no earlier backup holds, and that a failover must not undo.
    pub(super) fn back_up_afresh(&mut self, context: &Context<'_>, cause: &str) {
        if context.app.spec.hooks.contains_key(&Hook::Backup) {
            self.ask_for_backup(context, cause);
        }
    }

    pub(super) fn take_backups(&mut self, context: &Context<'_>, data: &Data<'_>) {
        let (spec, now) = (&context.app.spec, context.inputs.wall);
        if !spec.hooks.contains_key(&Hook::Backup) {
            return self.backups.retain(|backup| backup.taken.is_some());
        }
        let Some(cluster) = self.active_site(context, Hook::Backup) else {
            return;
        };
        let last = self.backups.last().map(|last| (last.asked, !last.is_good()));
        let is_idle = self.restore.is_none() && self.backups.iter().all(|backup| backup.taken.is_some());
        let longest =
            if self.backups.iter().any(Backup::is_good) { Duration::MAX } else { FIRST_BACKUP_RETRY };
        if is_idle && spec.backups.every.is_some_and(|every| is_due(context, last, every.min(longest))) {
            self.ask_for_backup(context, "the schedule");
        }
        if let Some(backup) = self
            .backups
            .iter_mut()
            .find(|backup| backup.taken.is_none())
            .filter(|_| !context.app.plan.lifecycle.hooks.contains_key(&Hook::Restore))
        {
            // One that is under way during a migration may not hold it.
            let run = context.app.plan.lifecycle.hooks.get(&Hook::Backup);
            if run.is_none_or(|run| run.backup.as_ref() != Some(&backup.name) || run.cluster != *cluster) {
                backup.migration = data.migration_in(cluster);
            }
            if let Some(outcome) = self.hooks.once(context, Hook::Backup, cluster, Some(&backup.name)) {
                backup.taken = Some(Ending { time: now, cluster: cluster.clone(), failure: outcome.err() });
            }
        }
        self.shorten_history(context);
    }

    /// Failures are counted apart, so that a run of them pushes out no backup that could be restored.
    fn shorten_history(&mut self, context: &Context<'_>) {
        let (plan, keep) = (&context.app.plan, context.app.spec.backups.keep);
        let newest = [Backup::is_verified, Backup::is_usable].map(|test| plan.newest_backup(test));
        let being_read = plan.lifecycle.hooks.values().filter_map(|run| run.backup.as_ref());
        let needed =
            Vec::from_iter(newest.into_iter().flatten().map(|backup| &backup.name).chain(being_read));
        let mut newer = [0, 0];
        self.backups.reverse();
        self.backups.retain(|backup| {
            let count = &mut newer[usize::from(backup.is_good())];
            *count += u32::from(backup.taken.is_some());
            backup.taken.is_none() || *count <= keep || needed.contains(&&backup.name)
        });
        self.backups.reverse();
    }

    pub(super) fn test_backups(&mut self, context: &Context<'_>) {
        let (app, now) = (context.app, context.inputs.wall);
        let begun = app.plan.lifecycle.hooks.get(&Hook::TestRestore);
        let tests = self.backups.iter().filter_map(|backup| backup.tested.as_ref());
        let last = tests.map(|test| (test.time, test.failure.is_some())).max();
        let is_due = app.spec.hooks.contains_key(&Hook::TestRestore)
            && (begun.is_some() || is_due(context, last, app.spec.backups.test_every));
        let is_meant = |backup: &&mut Backup| match begun {
            Some(run) => run.backup.as_ref() == Some(&backup.name),
            None => backup.is_good(),
        };
        let Some(backup) = self.backups.iter_mut().rfind(is_meant).filter(|_| is_due) else { return };
        let standbys = app.plan.sites.iter().filter(|(cluster, site)| {
            site.role == Role::Standby
                && !site.has_failed()
                && site.is_converged()
                && context.is_reporting(cluster)
        });
        let began_in = begun.map(|run| &run.cluster).filter(|cluster| app.plan.sites.contains_key(*cluster));
        let Some(cluster) = began_in.or(standbys.map(|(cluster, _)| cluster).next()) else { return };
        if let Some(outcome) = self.hooks.once(context, Hook::TestRestore, cluster, Some(&backup.name)) {
            backup.tested = Some(Ending { time: now, cluster: cluster.clone(), failure: outcome.err() });
        }
    }

    /// A single writer's restore is a step of its lease instead, with the writer stopped.
    pub(super) fn restore_in_place(&mut self, context: &Context<'_>, data: &mut Data<'_>) {
        let Some(asked) = self.restore.clone() else { return };
        let is_idle = context.app.plan.lifecycle.hooks.contains_key(&Hook::Restore)
            || self.backups.iter().all(|backup| backup.taken.is_some());
        if !context.app.spec.hooks.contains_key(&Hook::Restore) {
            self.end_restore(Err("the app no longer has a restore hook".to_owned()));
        } else if let Some(cluster) =
            self.active_site(context, Hook::Restore).filter(|_| self.writer_lease.is_none() && is_idle)
            && let Some(outcome) = self.hooks.once(context, Hook::Restore, cluster, Some(&asked.backup))
        {
            match outcome {
                Ok(()) => {
                    data.note_schema(cluster, &Source::Backup(asked.backup.clone()), Loss::Unknown);
                    self.after_restore(context, &asked.backup);
                }
                Err(_) => self.end_restore(outcome),
            }
        }
    }

    /// What was backed up after `restored` is of data that is now gone, and what waits could no longer hold it.
    pub(super) fn after_restore(&mut self, context: &Context<'_>, restored: &str) {
        self.backups.retain(|backup| backup.taken.is_some());
        self.backups
            .iter_mut()
            .rev()
            .take_while(|backup| backup.name != restored)
            .for_each(|later| later.is_superseded = true);
        if self.restore.is_some() {
            self.back_up_afresh(context, "a restore");
        }
        self.end_restore(Ok(()));
    }

    fn end_restore(&mut self, outcome: Result<(), String>) {
        let Some(asked) = self.restore.take() else { return };
        let note = match outcome {
            Ok(()) => {
                Note::new(EventKind::OrderDone, format!("the restore of backup {} is over", asked.backup))
            }
            Err(cause) => Note::new(
                EventKind::OrderAbandoned,
                format!("backup {} was not restored: {cause}", asked.backup),
            ),
        };
        self.notes.push(note.order(asked.order));
    }
}

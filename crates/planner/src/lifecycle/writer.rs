//! Moves the right to write: demote, revoke, fence, verify or restore, promote, start.

use std::time::Duration;

use outrigger_model::session::Availability;
use outrigger_model::{
    Bug, ClusterName, EventKind, FencingToken, Health, Hook, Note, SingleWriter, Stage, Step, WriterLease,
};

use super::Lifecycle;
use crate::{
    context::Context,
    data::{Data, Loss, Source},
    evidence::own_report,
    reason::Waiting,
    sites::{Sites, Wanted, has_failed_to_start},
    timers::AppTimers,
};

/// Enough for the leader's clock to be 5% fast while the guard's is 5% slow, and for the guard to act.
fn lease_wait(lease: Duration) -> Duration {
    match Bug::ShortenLeaseWait.is_on() {
        true => lease / 2,
        false => lease + lease / 9 + Duration::from_millis(250),
    }
}

/// What a round's steps have to go by.
struct Move<'a> {
    context: &'a Context<'a>,
    sites: &'a Sites,
    policy: SingleWriter,
    /// Where the writer should be.
    to: Option<&'a ClusterName>,
    /// How long this leader has known the revocation to be committed.
    revoked_for: Option<Duration>,
    /// A hook of this planned move has failed for too long.
    is_failing: bool,
}

impl Move<'_> {
    fn has(&self, hook: Hook) -> bool {
        self.context.app.spec.hooks.contains_key(&hook)
    }

    /// Whether the site's agent could run a hook there, or start a writer.
    fn is_connected(&self, cluster: &ClusterName) -> bool {
        own_report(self.context, cluster).is_some()
    }

    /// What shows that the old writer has stopped.
    fn proof(&self, writer: &WriterLease) -> Option<&'static str> {
        let revoked_for = self.revoked_for?;
        if own_report(self.context, &writer.cluster).is_some_and(|report| report.fenced == Some(writer.token))
        {
            Some("its kubelet has reported it terminated")
        } else if writer.is_vouched_for || Bug::SkipFencing.is_on() {
            Some("an operator has vouched for that")
        } else {
            self.context
                .clock
                .has_lasted(revoked_for, lease_wait(writer.duration?))
                .then_some("its lease has run out")
        }
    }

    /// An app's version rises with every commit of its plan, and is higher still if it is declared anew.
    fn new_writer(&self, cluster: &ClusterName, step: Step, is_planned: bool) -> WriterLease {
        WriterLease {
            cluster: cluster.clone(),
            token: FencingToken(self.context.app.version),
            step,
            duration: self.policy.lease,
            is_planned,
            is_vouched_for: false,
            newest: None,
            last_backup: None,
        }
    }
}

impl Lifecycle {
    pub(super) fn move_writer(
        &mut self,
        context: &Context<'_>,
        sites: &Sites,
        wanted: &Wanted,
        data: &mut Data<'_>,
        timers: &mut AppTimers,
    ) {
        let (app, now) = (context.app, context.inputs.now);
        let Some(policy) = app.spec.single_writer else { return };
        let before = app.plan.lifecycle.writer_lease.as_ref();
        let revoked = before.filter(|writer| writer.step == Step::Fence).map(|writer| writer.token);
        timers.revoked.take_if(|(token, _)| Some(*token) != revoked);
        let revoked_for = revoked.map(|token| now.since(timers.revoked.get_or_insert((token, now)).1));
        let is_failing = super::has_failed_for_too_long(context, timers);
        let at = Move { context, sites, policy, to: wanted.active.first(), revoked_for, is_failing };

        let Some(mut writer) = self.writer_lease.clone().or_else(|| self.first_writer(&at, data)) else {
            return;
        };
        if writer.step != Step::Write && data.record.is_some() {
            // After the fence, a move that has given up on losing nothing stays that way.
            writer.is_planned = !data.is_lost;
        }
        let way_back = way_back(&at, data, &writer);
        let at = Move { to: way_back.as_ref().or(at.to), ..at };
        // Steps with nothing to wait for share a commit. A revocation never does: its wait starts from there.
        while let Some(next) = self.next_step(&at, data, &writer) {
            writer = next;
            if writer.step == Step::Write {
                data.move_to(&writer.cluster);
            }
            if writer.step == Step::Write || writer.step == Step::Fence {
                break;
            }
        }
        let is_fenced = revoked == Some(writer.token) && at.proof(&writer).is_some();
        if writer.step == Step::Fence && !is_fenced && self.waiting.is_none() {
            self.waiting = Some(Waiting::Fence(super::fence_wait::describe(context, sites, &writer)));
        }
        if writer.step == Step::Write {
            writer.duration = writer.duration.map(|longest| longest.max(policy.lease.unwrap_or_default()));
        }
        if before.is_none_or(|before| (before.token, &before.step) != (writer.token, &writer.step)) {
            self.notes.extend(announcement(&writer));
        }
        self.writer_lease = Some(writer);
    }

    /// An app that had data before it had a single writer starts where that data is.
    fn first_writer(&mut self, at: &Move<'_>, data: &mut Data<'_>) -> Option<WriterLease> {
        let with_data =
            data.current().find(|cluster| data.is_at_stake() && at.sites.all.contains_key(cluster));
        match with_data.filter(|_| !data.is_lost).cloned() {
            Some(cluster) => {
                data.move_to(&cluster);
                Some(at.new_writer(&cluster, Step::Write, true))
            }
            None if data.record.is_none() => Some(at.new_writer(at.to?, Step::Write, true)),
            None => self.give(at, data, at.to?),
        }
    }

    fn next_step(&mut self, at: &Move<'_>, data: &mut Data<'_>, writer: &WriterLease) -> Option<WriterLease> {
        let cluster = &writer.cluster;
        let then = |step| Some(WriterLease { step, ..writer.clone() });
        let elsewhere = at.to.filter(|to| *to != cluster);
        match &writer.step {
            Step::Write => self.leave(at, data, writer),
            Step::Demote | Step::BackUp { .. } => self.hand_over(at, data, writer),
            Step::Fence => self.pass_on(at, data, writer),
            // A promote hook may have made a writer of it.
            Step::Promote if elsewhere.is_some() => then(Step::Fence),
            Step::Verify | Step::Restore { .. } if let Some(to) = elsewhere => self.give(at, data, to),
            Step::Restore { backup }
                if let Some(asked) = self.restore.as_ref().filter(|asked| asked.backup != *backup) =>
            {
                then(Step::Restore { backup: asked.backup.clone() })
            }
            // The loss was accepted, so the replica need not have the last writes after all.
            Step::Verify if at.is_failing && writer.is_planned && data.terms(cluster).accepts_any_loss => {
                Some(WriterLease { is_planned: false, ..writer.clone() })
            }
            Step::Verify => {
                let is_proved_by_lag = writer.is_planned && !at.has(Hook::Verify) && data.is_at_stake();
                let hook = if is_proved_by_lag { Hook::Lag } else { Hook::Verify };
                if self.passes(at, data, hook, cluster, None) { then(Step::Promote) } else { None }
            }
            Step::Restore { backup } => {
                if !self.passes(at, data, Hook::Restore, cluster, Some(backup)) {
                    return None;
                }
                data.note_schema(cluster, &Source::Backup(backup.clone()), Loss::Unknown);
                if self.restore.is_some() {
                    data.replace_with_restored(cluster);
                }
                self.after_restore(at.context, backup);
                then(Step::Promote)
            }
            Step::Promote if self.passes(at, data, Hook::Promote, cluster, None) => then(Step::Write),
            Step::Promote => None,
        }
    }

    /// A writer is stopped only for a successor that can take over.
    fn leave(&mut self, at: &Move<'_>, data: &Data<'_>, writer: &WriterLease) -> Option<WriterLease> {
        let (context, cluster) = (at.context, &writer.cluster);
        let is_lost = data.is_lost || (data.record.is_none() && has_failed_to_start(at.sites, cluster));
        let then = |step| Some(WriterLease { step, is_planned: !is_lost, ..writer.clone() });
        // Its cluster was forgotten. One that joins under that name must not start writing on empty disks.
        if data.is_at_stake() && !data.is_current(cluster) {
            return then(Step::Fence);
        }
        let to = at.to.filter(|to| context.is_reporting(to))?;
        if to == cluster {
            // A backup that was asked for before a restore is meant to hold the data from before it.
            let can_restore = is_lost || self.backups.iter().all(|backup| backup.taken.is_some());
            let changes_fencing = writer.duration.is_some() != at.policy.lease.is_some();
            if (self.restore.is_some() && can_restore) || changes_fencing {
                return then(Step::Fence);
            }
            let has_site = at.sites.all.contains_key(cluster);
            if is_lost && has_site && context.is_automatic() && !at.sites.judgement(cluster).is_past_tolerate
            {
                let tolerate = context.app.spec.failover.tolerate;
                self.waiting = Some(Waiting::WriterRecovery(cluster.clone(), tolerate));
            }
            return None;
        }
        let is_migrating = self.upgrade.as_ref().is_some_and(|upgrade| upgrade.stage == Stage::Migrate);
        if !is_lost && (is_migrating || !at.sites.is_verified(to)) {
            return None;
        }
        if let Err(refusal) = data.takeover(to, data.terms(to)) {
            self.waiting = Some(Waiting::Data(refusal.cause));
            return None;
        }
        if is_lost {
            return then(Step::Fence);
        }
        if !at.is_connected(cluster) && !may_lose_writes(data, to) {
            self.waiting = Some(Waiting::WritersAgent(cluster.clone()));
            return None;
        }
        // One that came up after its demotion would accept writes that the last backup lacks.
        let is_starting = at.sites.all.get(cluster).is_some_and(|site| site.health == Health::Starting);
        let is_up = own_report(context, cluster).is_some_and(|report| {
            report.availability == Availability::Available
                && report.shape.writer_role == Some(writer.writer_role())
        });
        if is_starting && !is_up && !may_lose_writes(data, to) {
            self.waiting = Some(Waiting::WriterStart(cluster.clone()));
            return None;
        }
        then(Step::Demote)
    }

    /// The steps that the old writer takes in a planned move. It is revoked only when they are over, or it is lost.
    fn hand_over(&mut self, at: &Move<'_>, data: &mut Data<'_>, writer: &WriterLease) -> Option<WriterLease> {
        let (context, cluster) = (at.context, &writer.cluster);
        let then = |step| Some(WriterLease { step, ..writer.clone() });
        if data.is_lost {
            return then(Step::Fence);
        }
        let Some(to) = at.to.filter(|to| *to != cluster) else {
            // A restart undoes the demotion. With no agent to carry that out, it would only stop the writer.
            return if at.is_connected(cluster) { then(Step::Fence) } else { None };
        };
        let is_gone = at.sites.judgement(cluster).is_past_tolerate || has_failed_to_start(at.sites, cluster);
        let is_in_the_way = at.is_failing || (is_gone && !at.is_connected(cluster));
        if is_in_the_way && may_lose_writes(data, to) {
            return Some(WriterLease { step: Step::Fence, is_planned: false, ..writer.clone() });
        }
        let Step::BackUp { backup } = &writer.step else {
            if !self.passes(at, data, Hook::Demote, cluster, None) {
                return None;
            }
            return match data.takeover(to, data.terms(to)).map(|takeover| takeover.source) {
                Ok(Source::FinalBackup) => {
                    then(Step::BackUp { backup: self.ask_for_backup(context, SWITCHOVER) })
                }
                _ => then(Step::Fence),
            };
        };
        if self.backup_outcome(backup) == Some(Ok(())) {
            data.record.iter_mut().for_each(|record| record.final_backup = Some(backup.clone()));
            return then(Step::Fence);
        }
        self.waiting = Some(Waiting::FinalBackup(context.id.clone(), cluster.clone()));
        then(Step::BackUp { backup: self.retry_backup(context, backup)? })
    }

    fn pass_on(&mut self, at: &Move<'_>, data: &mut Data<'_>, writer: &WriterLease) -> Option<WriterLease> {
        let (cluster, proof) = (&writer.cluster, at.proof(writer)?);
        // A lost cluster that was given the right again would have to be fenced again.
        let to = at.to.filter(|to| at.context.is_reporting(to) || !data.is_current(to))?;
        let next = self.give(at, data, to)?;
        let message = format!("the writer in {cluster} is stopped: {proof}");
        self.notes.push(Note::new(EventKind::WriterFenced, message).cluster(cluster));
        Some(next)
    }

    fn give(&mut self, at: &Move<'_>, data: &mut Data<'_>, to: &ClusterName) -> Option<WriterLease> {
        let terms = data.terms(to);
        let takeover = match data.takeover(to, terms) {
            Ok(takeover) => takeover,
            Err(refusal) => {
                self.waiting = Some(Waiting::Data(refusal.cause));
                return None;
            }
        };
        let step = match &takeover.source {
            Source::Backup(backup) => Step::Restore { backup: backup.clone() },
            _ if data.record.is_none() => Step::Write,
            Source::Replica | Source::Elsewhere => Step::Verify,
            Source::Itself | Source::None => Step::Promote,
            // It takes a writer that runs.
            Source::FinalBackup => return None,
        };
        if step == Step::Verify {
            data.note_schema(to, &takeover.source, takeover.loss);
        }
        let is_lossless = takeover.loss == Loss::Nothing || self.restore.is_some();
        Some(at.new_writer(to, step, terms.is_planned && is_lossless))
    }

    fn passes(
        &mut self,
        at: &Move<'_>,
        data: &Data<'_>,
        hook: Hook,
        cluster: &ClusterName,
        backup: Option<&str>,
    ) -> bool {
        let site = at.sites.all.get(cluster);
        // A hook needs the site's objects, and a restore needs the volume to itself.
        let is_ready = match hook {
            Hook::Demote => true,
            _ if data.has_database_replica(cluster) && hook != Hook::Restore => true,
            _ => site.is_some_and(|site| site.is_stopped()) && at.sites.judgement(cluster).is_serving,
        };
        let has_begun =
            at.context.app.plan.lifecycle.hooks.get(&hook).is_some_and(|run| run.cluster == *cluster);
        if at.has(hook) && !is_ready && !has_begun {
            self.waiting = Some(Waiting::HookPreparing(cluster.clone(), hook));
            return false;
        }
        let has_passed = self.hooks.until_passed(at.context, hook, cluster, backup);
        self.waiting = self.hooks.awaited(at.context, hook);
        has_passed
    }
}

/// The cause of the backup that follows a demotion.
pub const SWITCHOVER: &str = "a switchover";

/// Whether the move may go on without the old writer's help.
fn may_lose_writes(data: &Data<'_>, to: &ClusterName) -> bool {
    !data.is_at_stake() || data.terms(to).accepts_any_loss
}

/// A planned move whose successor can no longer take over returns to the site with the data, and starts again from there.
fn way_back(at: &Move<'_>, data: &Data<'_>, writer: &WriterLease) -> Option<ClusterName> {
    let to = at.to?;
    if writer.may_write() || data.is_lost || data.takeover(to, data.terms(to)).is_ok() {
        return None;
    }
    data.current().find(|cluster| at.context.is_reporting(cluster)).cloned()
}

fn announcement(WriterLease { cluster, token, step, .. }: &WriterLease) -> Option<Note> {
    let (kind, message) = match step {
        Step::Write => (EventKind::WriterStarted, format!("{cluster} may write, with fencing token {token}")),
        Step::Fence => (EventKind::WriterRevoked, format!("{cluster} may no longer write")),
        _ => return None,
    };
    Some(Note::new(kind, message).cluster(cluster))
}

//! Moves the right to write: demote, revoke, fence, verify or restore, promote, start.

use std::time::Duration;

use outrigger_model::{
    AppId, Backup, Bug, ClusterName, EventKind, Health, Hook, Note, Seat, SingleWriter, Stage, Step,
};

use super::Lifecycle;
use crate::{
    context::{Context, Sites},
    evidence::own_report,
    placement::Wanted,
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
    /// Where the seat should be.
    to: Option<&'a ClusterName>,
    /// How long this leader has known the revocation to be committed.
    revoked_for: Option<Duration>,
}

impl Move<'_> {
    fn is_lost(&self, cluster: &ClusterName) -> bool {
        self.sites.all.get(cluster).is_none_or(|site| {
            site.has_failed()
                || (site.health == Health::Starting && !self.sites.judgement(cluster).keeps_its_turn)
        })
    }

    fn is_gone(&self, cluster: &ClusterName) -> bool {
        self.is_lost(cluster) || self.sites.judgement(cluster).is_past_tolerate
    }

    fn has(&self, hook: Hook) -> bool {
        self.context.app.spec.hooks.contains_key(&hook)
    }

    /// Whether a site needs nothing copied to it. One that is still in DNS wrote last of all that clients saw.
    fn has_the_data(&self, seat: &Seat, cluster: &ClusterName) -> bool {
        let lives_elsewhere = !self.policy.has_replicas && !self.has(Hook::Restore);
        lives_elsewhere
            || seat.newest.as_ref() == Some(cluster)
            || self.context.app.plan.is_published(cluster)
    }

    fn has_a_replica(&self, cluster: &ClusterName) -> bool {
        self.sites.all.get(cluster).is_some_and(|site| site.has_replica)
    }

    /// What shows that the old writer has stopped.
    fn proof(&self, seat: &Seat) -> Option<&'static str> {
        let revoked_for = self.revoked_for?;
        if own_report(self.context, &seat.cluster).is_some_and(|report| report.fenced == Some(seat.token)) {
            Some("its kubelet has reported it terminated")
        } else if seat.is_vouched_for || Bug::SkipFencing.is_on() {
            Some("an operator has vouched for that")
        } else {
            seat.lease.filter(|lease| revoked_for >= lease_wait(*lease)).map(|_| "its lease has run out")
        }
    }
}

impl Lifecycle {
    pub(super) fn move_seat(
        &mut self,
        context: &Context<'_>,
        sites: &Sites,
        wanted: &Wanted,
        timers: &mut AppTimers,
    ) {
        let (app, now) = (context.app, context.inputs.now);
        let Some(policy) = app.spec.single_writer else { return };
        let revoked = app.plan.seat.as_ref().filter(|seat| seat.step == Step::Fence).map(|seat| seat.token);
        timers.revoked.take_if(|(token, _)| Some(*token) != revoked);
        let revoked_for = revoked.map(|token| now.since(timers.revoked.get_or_insert((token, now)).1));
        let at = Move { context, sites, policy, to: wanted.active.first(), revoked_for };
        let first = || Some(given(&at, at.to?, Step::Write, None));
        let Some(mut seat) = self.seat.clone().or_else(first) else { return };
        let way_back = self.way_back(&at, &seat);
        let at = Move { to: way_back.as_ref().or(at.to), ..at };

        // Steps with nothing to wait for share a commit. A revocation never does: its wait starts from there.
        while let Some(next) = self.next_step(&at, &seat) {
            seat = next;
            if seat.step == Step::Write || seat.step == Step::Fence {
                break;
            }
        }
        if seat.step == Step::Fence && self.waiting.is_none() {
            self.waiting = Some(awaiting_the_fence(context.id, &seat));
        }
        if seat.step == Step::Write {
            seat.last_backup = None;
            seat.lease = seat.lease.map(|longest| longest.max(policy.lease.unwrap_or_default()));
            if seat.newest.is_some() || app.plan.is_published(&seat.cluster) {
                seat.newest = Some(seat.cluster.clone());
            }
        }
        if app
            .plan
            .seat
            .as_ref()
            .is_none_or(|before| (before.token, &before.step) != (seat.token, &seat.step))
        {
            self.notes.extend(announcement(&seat));
        }
        self.seat = Some(seat);
    }

    /// A move whose successor can no longer take over returns to the site with the data, and starts again from there.
    fn way_back(&self, at: &Move<'_>, seat: &Seat) -> Option<ClusterName> {
        let has_stopped = !matches!(seat.step, Step::Write | Step::Demote | Step::BackUp { .. });
        let is_stuck = has_stopped && self.first_step(at, seat, at.to?).is_err();
        seat.newest
            .clone()
            .filter(|newest| is_stuck && !at.is_lost(newest) && at.context.is_reporting(newest))
    }

    fn next_step(&mut self, at: &Move<'_>, seat: &Seat) -> Option<Seat> {
        let (context, cluster) = (at.context, &seat.cluster);
        let then = |step| Some(Seat { step, ..seat.clone() });
        let elsewhere = at.to.filter(|to| *to != cluster);
        let is_gone = at.is_gone(cluster);
        match &seat.step {
            Step::Write => self.leave(at, seat),
            Step::Demote | Step::BackUp { .. } if is_gone || elsewhere.is_none() => {
                Some(Seat { step: Step::Fence, is_planned: !is_gone, ..seat.clone() })
            }
            Step::Demote if !self.passes(at, Hook::Demote, cluster, None) => None,
            Step::Demote if elsewhere.is_some_and(|to| needs_a_backup(at, seat, to)) => {
                then(Step::BackUp { backup: self.ask_for_backup(context, "a switchover") })
            }
            Step::Demote => then(Step::Fence),
            Step::BackUp { backup } if self.backup_outcome(backup) == Some(Ok(())) => {
                Some(Seat { step: Step::Fence, last_backup: Some(backup.clone()), ..seat.clone() })
            }
            Step::BackUp { backup } => {
                self.waiting = Some(format!(
                    "the move waits for a backup of {cluster}; see `outrigger app backups {}`",
                    context.id
                ));
                self.retry_backup(context, backup).and_then(|backup| then(Step::BackUp { backup }))
            }
            Step::Fence => self.pass_on(at, seat),
            // A promote hook may have made a writer of it.
            Step::Promote if elsewhere.is_some() => then(Step::Fence),
            Step::Verify | Step::Restore { .. } if let Some(to) = elsewhere => self.give(at, seat, to),
            Step::Restore { backup }
                if let Some(asked) = self.restore.as_ref().filter(|it| it.backup != *backup) =>
            {
                then(Step::Restore { backup: asked.backup.clone() })
            }
            Step::Verify => self.passes(at, Hook::Verify, cluster, None).then(|| then(Step::Promote))?,
            Step::Restore { backup } => {
                self.passes(at, Hook::Restore, cluster, Some(backup)).then_some(())?;
                self.after_restore(context, backup);
                // Whatever any other site holds is now out of date.
                Some(Seat { step: Step::Promote, newest: Some(cluster.clone()), ..seat.clone() })
            }
            Step::Promote => self.passes(at, Hook::Promote, cluster, None).then(|| then(Step::Write))?,
        }
    }

    /// A writer is stopped only for a successor that can take over.
    fn leave(&mut self, at: &Move<'_>, seat: &Seat) -> Option<Seat> {
        let (context, cluster) = (at.context, &seat.cluster);
        let is_lost = at.is_lost(cluster);
        let then = |step| Some(Seat { step, is_planned: !is_lost, ..seat.clone() });
        let to = at.to.filter(|to| context.is_reporting(to))?;
        if to == cluster {
            // A backup that was asked for before a restore is meant to hold the data from before it.
            let can_restore = is_lost || self.backups.iter().all(|backup| backup.taken.is_some());
            let must_restart =
                (self.restore.is_some() && can_restore) || seat.lease.is_some() != at.policy.lease.is_some();
            if is_lost {
                let tolerate = context.app.spec.failover.tolerate;
                self.waiting = context.is_automatic().then(|| {
                    format!("the writer in {cluster} has failed; its agent is heard, so it gets {tolerate:?} to come back")
                }).filter(|_| !at.sites.judgement(cluster).is_serving);
            }
            return must_restart.then(|| then(Step::Fence))?;
        }
        let is_migrating = self.upgrade.as_ref().is_some_and(|upgrade| upgrade.stage == Stage::Migrate);
        if !is_lost && (is_migrating || !at.sites.is_verified(to)) {
            return None;
        }
        let can_back_up =
            !at.is_gone(cluster) && context.is_reporting(cluster) && needs_a_backup(at, seat, to);
        if let Some(lack) = self
            .first_step(at, &Seat { is_planned: !is_lost, ..seat.clone() }, to)
            .err()
            .filter(|_| !can_back_up)
        {
            self.waiting = Some(lack);
            return None;
        }
        then(Step::Demote)
    }

    fn pass_on(&mut self, at: &Move<'_>, seat: &Seat) -> Option<Seat> {
        let (cluster, proof) = (&seat.cluster, at.proof(seat)?);
        let next = self.give(at, seat, at.to?)?;
        let message = format!("the writer in {cluster} is stopped: {proof}");
        self.notes.push(Note::new(EventKind::WriterFenced, message).cluster(cluster));
        Some(next)
    }

    fn give(&mut self, at: &Move<'_>, seat: &Seat, to: &ClusterName) -> Option<Seat> {
        let step = self.first_step(at, seat, to).map_err(|lack| self.waiting = Some(lack)).ok()?;
        let last_backup = seat.last_backup.clone();
        Some(Seat { is_planned: seat.is_planned, last_backup, ..given(at, to, step, seat.newest.clone()) })
    }

    fn first_step(&self, at: &Move<'_>, seat: &Seat, to: &ClusterName) -> Result<Step, String> {
        let newest = self.backups.iter().rfind(|backup| backup.is_usable()).filter(|_| at.has(Hook::Restore));
        match (&self.restore, newest) {
            (Some(asked), _) => Ok(Step::Restore { backup: asked.backup.clone() }),
            _ if seat.newest.is_none() => Ok(Step::Write),
            _ if seat.newest.as_ref() == Some(to) => Ok(Step::Promote),
            _ if at.has_a_replica(to) || (!at.policy.has_replicas && !at.has(Hook::Restore)) => {
                Ok(Step::Verify)
            }
            _ if at.has_the_data(seat, to) => Ok(Step::Promote),
            _ if let Some(backup) = &seat.last_backup => Ok(Step::Restore { backup: backup.clone() }),
            _ if let Some(newest) =
                seat.newest.as_ref().filter(|newest| seat.is_planned && !at.is_lost(newest)) =>
            {
                Err(format!(
                    "{to} cannot take over without losing writes: it has no replica, and no backup holds all that {newest} accepted"
                ))
            }
            (_, Some(Backup { name, .. })) => Ok(Step::Restore { backup: name.clone() }),
            (_, None) => {
                Err(format!("{to} cannot take over: it has no replica, and there is no backup to restore"))
            }
        }
    }

    fn passes(&mut self, at: &Move<'_>, hook: Hook, cluster: &ClusterName, backup: Option<&str>) -> bool {
        let site = at.sites.all.get(cluster);
        // A hook needs the site's objects, and a restore needs the volume to itself.
        let is_ready = match hook {
            Hook::Demote => true,
            _ if at.has_a_replica(cluster) && hook != Hook::Restore => true,
            _ => site.is_some_and(|site| site.is_stopped()) && at.sites.judgement(cluster).is_serving,
        };
        let has_begun = at.context.app.plan.hooks.get(&hook).is_some_and(|run| run.cluster == *cluster);
        if at.has(hook) && !is_ready && !has_begun {
            self.waiting = Some(format!("{cluster} is getting ready for the {hook} hook"));
            return false;
        }
        let has_passed = self.hooks.until_passed(at.context, hook, cluster, backup);
        self.waiting = self.hooks.awaited(at.context, hook);
        has_passed
    }
}

/// An app's version rises with every commit of its plan, and is higher still if it is declared anew.
fn given(at: &Move<'_>, cluster: &ClusterName, step: Step, newest: Option<ClusterName>) -> Seat {
    let (cluster, token, lease) = (cluster.clone(), at.context.app.version, at.policy.lease);
    Seat { cluster, token, step, lease, newest, is_planned: true, last_backup: None, is_vouched_for: false }
}

fn needs_a_backup(at: &Move<'_>, seat: &Seat, to: &ClusterName) -> bool {
    let can_restore = at.has(Hook::Backup) && at.has(Hook::Restore);
    can_restore && seat.newest.is_some() && !at.has_a_replica(to) && !at.has_the_data(seat, to)
}

fn awaiting_the_fence(id: &AppId, Seat { cluster, lease, .. }: &Seat) -> String {
    match lease {
        Some(lease) => format!(
            "the writer in {cluster} is fenced once it has stopped, or its lease of {lease:?} has run out"
        ),
        None => format!(
            "the writer in {cluster} may still be running; if its kubelet cannot say, make sure that it is stopped \
             and run `outrigger app fence {id} {cluster}`"
        ),
    }
}

fn announcement(Seat { cluster, token, step, .. }: &Seat) -> Option<Note> {
    let (kind, message) = match step {
        Step::Write => (EventKind::WriterStarted, format!("{cluster} may write, with fencing token {token}")),
        Step::Fence => (EventKind::WriterRevoked, format!("{cluster} may no longer write")),
        _ => return None,
    };
    Some(Note::new(kind, message).cluster(cluster))
}

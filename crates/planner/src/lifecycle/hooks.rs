//! Starts hooks, and follows them to their end. A run goes on only while some rule asks for it in each round.

use std::collections::BTreeMap;

use outrigger_model::{
    App, AppId, Backup, ClusterName, EventKind, Hook, HookCall, HookEpoch, HookRun, Note, Step,
    timers::{HOOK_GRACE, HOOK_RETRY},
};

use crate::{context::Context, evidence::own_report, reason::Waiting, timers::AppTimers};

type Runs = BTreeMap<Hook, HookRun>;

/// What has happened to a run of the last plan.
enum Update {
    Nothing,
    Ended(Result<(), String>),
    RetryIsDue,
}

pub struct Hooks {
    earlier: BTreeMap<Hook, (HookRun, Update)>,
    kept: Runs,
    notes: Vec<Note>,
}

impl Hooks {
    pub fn collect(context: &Context<'_>, timers: &mut AppTimers) -> Self {
        let (app, now) = (context.app, context.inputs.now);
        let is_same = |run: &HookRun, phase| (run.epoch, run.is_running) == phase;
        timers.hooks.retain(|hook, (phase, _)| {
            app.plan.lifecycle.hooks.get(hook).is_some_and(|run| is_same(run, *phase))
        });
        // Its agent follows no Job meanwhile.
        if context.is_suspended() {
            timers.hooks.clear();
        }
        let earlier = app.plan.lifecycle.hooks.iter().map(|(hook, run)| {
            let age = now.since(timers.hooks.entry(*hook).or_insert(((run.epoch, run.is_running), now)).1);
            let result = result_of(context, *hook, run);
            let timeout = app.spec.hooks.get(hook).map(|spec| spec.timeout).unwrap_or_default();
            let update = match result {
                _ if !run.is_running && context.clock.has_lasted(age, HOOK_RETRY) => Update::RetryIsDue,
                _ if !run.is_running => Update::Nothing,
                Some(result) => Update::Ended(result),
                None if context.clock.has_lasted(age, timeout + HOOK_GRACE) => {
                    Update::Ended(Err("its agent did not say how it ended".into()))
                }
                None => Update::Nothing,
            };
            (*hook, (run.clone(), update))
        });
        Self { earlier: earlier.collect(), kept: Runs::new(), notes: Vec::new() }
    }

    /// One attempt: `None` until it has ended. A hook that the app does not have passes at once.
    pub fn once(
        &mut self,
        context: &Context<'_>,
        hook: Hook,
        cluster: &ClusterName,
        backup: Option<&str>,
    ) -> Option<Result<(), String>> {
        if !context.app.spec.hooks.contains_key(&hook) {
            return Some(Ok(()));
        }
        let is_it = |(run, _): &(HookRun, Update)| run.cluster == *cluster && run.backup.as_deref() == backup;
        let fresh = |failure| HookRun {
            epoch: HookEpoch(context.app.version),
            cluster: cluster.clone(),
            backup: backup.map(str::to_owned),
            is_running: true,
            failure,
            is_overridden: false,
        };
        let run = match self.earlier.remove(&hook).filter(is_it) {
            None => fresh(None),
            // The writer must not start on a volume that a restore is still writing to.
            Some((run, Update::Nothing)) if run.is_running && hook == Hook::Restore => run,
            Some((run, _)) if run.is_overridden => return Some(Ok(())),
            Some((run, Update::Nothing)) => run,
            Some((run, Update::RetryIsDue)) => fresh(run.failure),
            Some((run, Update::Ended(result))) => {
                self.notes.extend(ending(hook, &run, &result));
                return Some(result);
            }
        };
        self.kept.insert(hook, run);
        None
    }

    /// Runs it again and again. Returns whether it has passed, or was overridden.
    pub fn until_passed(
        &mut self,
        context: &Context<'_>,
        hook: Hook,
        cluster: &ClusterName,
        backup: Option<&str>,
    ) -> bool {
        let outcome = self.once(context, hook, cluster, backup);
        if let (Some(Err(failure)), Some(run)) = (&outcome, context.app.plan.lifecycle.hooks.get(&hook)) {
            self.kept
                .insert(hook, HookRun { is_running: false, failure: Some(failure.clone()), ..run.clone() });
        }
        outcome == Some(Ok(()))
    }

    pub fn keep_all(&mut self) {
        self.kept.extend(std::mem::take(&mut self.earlier).into_iter().map(|(hook, (run, _))| (hook, run)));
    }

    pub fn is_kept(&self, hook: Hook) -> bool {
        self.kept.contains_key(&hook)
    }

    pub fn awaited(&self, context: &Context<'_>, hook: Hook) -> Option<Waiting> {
        Some(describe(context, hook, self.kept.get(&hook)?))
    }

    /// Routine backups, their tests and measurements of lag are nothing that the app waits for.
    pub fn waiting(&self, context: &Context<'_>) -> Option<Waiting> {
        let (hook, run) = self
            .kept
            .iter()
            .find(|(hook, _)| !matches!(hook, Hook::Backup | Hook::TestRestore | Hook::Lag))?;
        Some(describe(context, *hook, run))
    }

    pub fn finish(self) -> (Runs, Vec<Note>) {
        (self.kept, self.notes)
    }
}

/// `None` until its agent has reported it.
fn result_of(context: &Context<'_>, hook: Hook, run: &HookRun) -> Option<Result<(), String>> {
    let report = own_report(context, &run.cluster)?;
    let result = report.hooks.get(&(hook, run.epoch))?.clone();
    // In a planned move with no verify hook, this is what shows that the replica has the last writes.
    let is_proof = hook == Hook::Lag
        && context.app.plan.lifecycle.writer_lease.as_ref().is_some_and(|writer| writer.step == Step::Verify);
    match report.lag {
        Some(behind) if is_proof && !behind.is_zero() => {
            Some(Err(format!("the replica is {behind:?} behind")))
        }
        _ => Some(result),
    }
}

/// A hook that fails again and again is in the audit trail once.
fn ending(hook: Hook, run: &HookRun, result: &Result<(), String>) -> Option<Note> {
    let of_backup = run.backup.as_ref().map_or(String::new(), |name| format!(" for backup {name}"));
    let subject = format!("the {hook} hook{of_backup}");
    let note = match result {
        // It runs every few seconds, and would push all else out of the trail.
        _ if hook == Hook::Lag => return None,
        Ok(()) => Note::new(EventKind::HookPassed, format!("{subject} passed in {}", run.cluster)),
        Err(_) if run.failure.is_some() => return None,
        Err(cause) => {
            Note::new(EventKind::HookFailed, format!("{subject} failed in {}: {cause}", run.cluster))
        }
    };
    Some(note.cluster(&run.cluster))
}

fn describe(context: &Context<'_>, hook: Hook, run: &HookRun) -> Waiting {
    run.complaint(hook, context.id)
        .map_or_else(|| Waiting::HookRunning(run.cluster.clone(), hook), Waiting::HookFailing)
}

/// What one site's agent is to run now. `None` for an app that has no hooks.
pub fn calls(id: &AppId, app: &App, cluster: &ClusterName) -> Option<Vec<HookCall>> {
    let plan = &app.plan;
    let running = plan.lifecycle.hooks.iter().filter(|(_, run)| run.is_running && run.cluster == *cluster);
    let calls = running.filter_map(|(hook, run)| {
        let kept = plan
            .lifecycle
            .backups
            .iter()
            .filter(|backup| backup.is_good())
            .map(|Backup { name, .. }| name.as_str());
        let variables = [
            ("APP", Some(id.to_string())),
            ("CLUSTER", Some(cluster.to_string())),
            ("HOOK", Some(hook.to_string())),
            ("EPOCH", Some(run.epoch.to_string())),
            (
                "FENCING_TOKEN",
                plan.lifecycle.writer_lease.as_ref().map(|writer_lease| writer_lease.token.to_string()),
            ),
            (
                "PLANNED",
                plan.lifecycle.writer_lease.as_ref().map(|writer_lease| writer_lease.is_planned.to_string()),
            ),
            ("BACKUP", run.backup.clone()),
            ("KEEP", (*hook == Hook::Backup).then(|| Vec::from_iter(kept).join(" "))),
        ];
        let environment =
            variables.into_iter().filter_map(|(name, value)| Some((format!("OUTRIGGER_{name}"), value?)));
        let spec = app.spec.hooks.get(hook)?.clone();
        Some(HookCall { hook: *hook, epoch: run.epoch, spec, environment: environment.collect() })
    });
    (!app.spec.hooks.is_empty()).then(|| calls.collect())
}

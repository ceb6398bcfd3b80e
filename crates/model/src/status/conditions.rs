//! The conditions of every kind, derived in one place for `kubectl` and the CLI alike.

use crate::{traffic::*, *};

pub const READY: &str = "Ready";
pub const RECONCILING: &str = "Reconciling";
pub const STALLED: &str = "Stalled";
/// Only where a zone has publishers.
pub const PUBLISHED: &str = "Published";
/// Only for an app that has a backup hook.
pub const BACKED_UP: &str = "BackedUp";
pub const FAILOVER_READY: &str = "FailoverReady";
/// Only for an app that is still checked as the first release did.
pub const STRICT_CHECKS: &str = "StrictChecks";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Condition {
    pub kind: &'static str,
    pub status: bool,
    pub reason: &'static str,
    pub message: String,
}

/// A reason, and the sentence that goes with it.
pub type Cause = (&'static str, String);

/// `Ready`, `Reconciling` and `Stalled`. `progress` is work under way; `stall` needs a person.
pub fn conditions(
    ready: Result<Cause, Cause>,
    progress: Option<Cause>,
    stall: Option<Cause>,
) -> Vec<Condition> {
    let condition = |kind, status, (reason, message): Cause| Condition { kind, status, reason, message };
    let abnormal = |kind, cause: Option<Cause>| {
        condition(kind, cause.is_some(), cause.unwrap_or(("AsExpected", String::new())))
    };
    let ready = stall.clone().map_or(ready, Err);
    let progress = progress.or_else(|| ready.clone().err()).filter(|_| stall.is_none());
    vec![
        condition(READY, ready.is_ok(), ready.unwrap_or_else(|cause| cause)),
        abnormal(RECONCILING, progress),
        abnormal(STALLED, stall),
    ]
}

fn rollout_progress(app: &App) -> Option<String> {
    let (sites, rollout) = (&app.plan.sites, &app.plan.rollout);
    let working = || sites.iter().filter(|(_, site)| site.is_wanted() && !site.has_failed());
    if let Some((name, site)) = working().find(|(_, site)| !site.is_converged()) {
        let cause = site.pending.as_ref().or(site.apply_error.as_ref());
        return Some(format!(
            "{name} is rolling out{}",
            cause.map_or(String::new(), |cause| format!(": {cause}"))
        ));
    }
    let target = rollout.target.as_ref()?;
    match (&rollout.trial, working().find(|(_, site)| site.revision != *target)) {
        (Some(Trial { cluster, .. }), _) => {
            Some(format!("revision {} is on trial in {cluster}", target.short()))
        }
        (None, Some((name, _))) => Some(format!("{name} is yet to take revision {}", target.short())),
        (None, None) => None,
    }
}

fn failing_hook(id: &AppId, app: &App) -> Option<Cause> {
    let message = app.plan.lifecycle.hooks.iter().find_map(|(hook, run)| run.complaint(*hook, id))?;
    Some(("HookFailed", message))
}

fn failed_route_edit(app: &App) -> Option<Cause> {
    let edit = app.plan.edits.route_edit.as_ref()?;
    let message = format!(
        "the edit of the route for {} failed {}; the earlier route stays in use until that is fixed",
        edit.hostnames(),
        edit.failure.as_ref()?
    );
    Some(("RouteFailed", message))
}

fn backed_up(app: &App) -> Option<Condition> {
    app.spec.hooks.get(&Hook::Backup)?;
    let taken = app.plan.newest_backup(|backup| backup.taken.is_some());
    let tested = app.plan.newest_backup(|backup| backup.tested.is_some());
    let failure = |backup: &Backup| Some(format!("backup {}: {}", backup.name, backup.failure()?));
    let (status, reason, message) = match (taken, taken.into_iter().chain(tested).find_map(failure)) {
        (None, _) => (false, "NoBackup", "none has been taken yet".to_owned()),
        (_, Some(failure)) => (false, "HookFailed", failure),
        (Some(backup), None) => (true, backup.phase(), format!("the newest backup is {}", backup.name)),
    };
    Some(Condition { kind: BACKED_UP, status, reason, message })
}

impl Fleet {
    fn refusal(&self, subject: &Subject) -> Option<Cause> {
        self.refusals.get(subject).map(|message| ("Invalid", message.clone()))
    }

    pub fn app_conditions(&self, id: &AppId, app: &App, pins: &Pins) -> Vec<Condition> {
        let is_unplanned = app.plan.generation != app.origin.generation;
        let progress = (app.plan.waiting.clone().map(|message| ("Waiting", message)))
            .or_else(|| rollout_progress(app).map(|message| ("RollingOut", message)))
            .or_else(|| {
                is_unplanned.then(|| ("Planning", "the latest edit is yet to be planned".to_owned()))
            });
        let mut all = conditions(self.readiness(app), progress, self.stall(id, app));
        all.push(self.failover_ready(id, app, pins));
        all.extend(self.lenient_tenancy(id, app).or_else(|| self.lenient_checks(app)));
        all.extend(app.former_names_condition());
        all.extend(self.published_app(app));
        all.extend(backed_up(app));
        self.pinned_names(&app.spec, pins).show_in(&mut all);
        super::suspension::show_suspension(self, id, app, &mut all);
        all
    }

    fn lenient_tenancy(&self, id: &AppId, app: &App) -> Option<Condition> {
        let message = self.awaited_trust(id, app)?;
        Some(Condition { kind: STRICT_CHECKS, status: false, reason: "AwaitsNextRevision", message })
    }

    /// What an app from before the upgrade may keep only until its next revision, and what to do about it.
    pub fn awaited_trust(&self, id: &AppId, app: &App) -> Option<String> {
        let contents = self.footprints.get(&app.revision)?.contents.as_ref()?;
        let excess = contents.needs_trust.as_ref().filter(|_| contents.predates_upgrade)?;
        let is_untrusted = |cluster| self.members.get(cluster).is_some_and(|member| !member.trusts(id));
        app.plan.sites.keys().any(is_untrusted).then(|| {
            format!(
                "{excess}, which Pod Security baseline refuses from the app's next revision; remove that, or add {} to each ClusterMember's trustedNamespaces",
                id.namespace()
            )
        })
    }

    /// An upgrade must move no traffic, so an app keeps the checks that it had until its next revision.
    fn lenient_checks(&self, app: &App) -> Option<Condition> {
        let route = app.spec.routes.iter().find(|route| route.is_behind_a_controller())?;
        let is_lenient = app.plan.sites.values().any(|site| !self.is_strict(&site.revision));
        if !is_lenient {
            return None;
        }
        let when = match self.keeps_data() {
            true => "the app's next revision",
            false => "the app's first revision after `outrigger hub finish-upgrade`",
        };
        let message = format!(
            "the check of {} can pass on an answer of the Ingress or Gateway controller itself, until {when}",
            route.hostname
        );
        Some(Condition { kind: STRICT_CHECKS, status: false, reason: "AwaitsNextRevision", message })
    }

    fn readiness(&self, app: &App) -> Result<Cause, Cause> {
        if app.claim == Claim::Deleted {
            return Err(("Deleting", app.plan.waiting.clone().unwrap_or_else(|| "being deleted".to_owned())));
        }
        let serving: Vec<_> = (app.plan.published())
            .filter(|(_, site)| match site.health {
                Health::Healthy | Health::Unobserved => true,
                Health::Degraded => !site.overdue,
                Health::Starting | Health::Unknown | Health::Down => false,
            })
            .collect();
        if serving.is_empty()
            || app.plan.lifecycle.writer_lease.as_ref().is_some_and(|writer_lease| !writer_lease.may_write())
        {
            return Err((
                "NotServing",
                app.plan.waiting.clone().unwrap_or_else(|| "no site is serving".to_owned()),
            ));
        }
        if let Some(route) =
            app.spec.routes.iter().find(|route| !app.plan.records.contains_key(&route.hostname))
        {
            return Err((
                "NotPublished",
                format!(
                    "{} has no verified front door yet; does its Service have a ready endpoint?",
                    route.hostname
                ),
            ));
        }
        if !serving.iter().any(|(_, site)| site.converged.as_ref() == Some(&app.revision)) {
            return Err(("RollingOut", format!("revision {} is not rolled out yet", app.revision.short())));
        }
        let names: Vec<_> = serving.iter().map(|(name, _)| name.as_str()).collect();
        Ok(("Serving", format!("serving from {}", names.join(", "))))
    }

    fn stall(&self, id: &AppId, app: &App) -> Option<Cause> {
        if app.claim == Claim::Deleted {
            return failing_hook(id, app);
        }
        // A standby that cannot apply shows in FailoverReady, and does not make a served app unready.
        let unapplied = || {
            let mut active = app.plan.sites.iter().filter(|(_, site)| site.role == Role::Active);
            active.find_map(|(name, site)| {
                Some(("ApplyFailed", format!("{name}: {}", site.apply_error.as_ref()?)))
            })
        };
        let missing = || {
            let message = self.no_usable_revision(app).or_else(|| self.stuck_rollback(id, app))?;
            Some(("RevisionMissing", message))
        };
        let halted = || self.halted_rollout(id, app);
        self.refusal(&Subject::app(id))
            .or_else(|| self.unserved_name(id, app))
            .or_else(|| failing_hook(id, app))
            .or_else(|| self.awaited_fence(id, app))
            .or_else(missing)
            .or_else(halted)
            .or_else(|| failed_route_edit(app))
            .or_else(unapplied)
    }

    /// A route whose name the hubs do not answer for.
    pub(crate) fn unserved_name(&self, id: &AppId, app: &App) -> Option<Cause> {
        let uncovered = || {
            let (index, route) = app
                .spec
                .routes
                .iter()
                .enumerate()
                .find(|(_, route)| self.zone_of(&route.hostname).is_none())?;
            let message =
                format!("spec.routes[{index}].hostname: no DNSZone covers {}; create one", route.hostname);
            Some(("NoZone", message))
        };
        let denied = || {
            let mut routes = app.spec.routes.iter().map(|route| &route.hostname).enumerate();
            routes.find_map(|(index, name)| {
                Some(("NameNotAllowed", denial(index, name, self.denier_of(id, name)?)))
            })
        };
        uncovered().or_else(denied)
    }

    /// With no lease to wait out and no agent to ask the kubelet, only a person can say that a writer has stopped.
    fn awaited_fence(&self, id: &AppId, app: &App) -> Option<Cause> {
        let writer = app.plan.lifecycle.writer_lease.as_ref().filter(|writer| writer.step == Step::Fence)?;
        let is_observed =
            self.link(&writer.cluster) == Link::Reporting && app.plan.sites.contains_key(&writer.cluster);
        if writer.duration.is_some() || writer.is_vouched_for || is_observed {
            return None;
        }
        Some(("AwaitingFence", writer.awaiting_fence(id)))
    }

    fn halted_rollout(&self, id: &AppId, app: &App) -> Option<Cause> {
        let target = self.target_of(id, app);
        let (declared, restored) = (app.revision.short(), target.short());
        let halt = app.plan.rollout.halt.as_ref();
        match self.rollback_of(id) {
            _ if halt.is_some_and(|halt| halt.revision == *target) => {
                Some(("RolloutHalted", self.halt_message(id, app, halt?)))
            }
            _ if *target == app.revision => None,
            Some((Hold { issued, .. }, _)) => Some((
                "RolledBack",
                format!(
                    "{restored} runs in place of {declared} ({issued}); declare a fix, or run `outrigger order cancel {}`",
                    issued.id
                ),
            )),
            None => Some(("RolledBack", format!("{}; rolled back to {restored}; declare a fix", halt?))),
        }
    }

    fn halt_message(&self, id: &AppId, app: &App, halt: &Halt) -> String {
        let mut message = halt.to_string();
        if !halt.ran_on_volumes.is_empty() {
            message += &format!(
                "; {} stays on it, since it has run on the volume there",
                listed(&halt.ran_on_volumes)
            );
        }
        message += &format!("; fix it, or run `outrigger app rollback {id}`");
        // A site that still runs the revision is tried all the time.
        if !app.plan.sites.values().any(|site| site.revision == halt.revision) && self.keeps_data() {
            message += &format!("; if the cause lay elsewhere, run `outrigger app retry {id}`");
        }
        message
    }

    pub fn member_conditions(&self, name: &ClusterName) -> Vec<Condition> {
        let ready = match self.link(name) {
            Link::Reporting => Ok(("Reporting", "its agent is reporting".to_owned())),
            Link::NotJoined => Err((
                "NotJoined",
                format!(
                    "no agent has joined; install one with the token from `outrigger cluster token {name}`"
                ),
            )),
            Link::ApiLost => Err(("ApiLost", "its agent cannot reach the cluster's API server".to_owned())),
            Link::Silent => Err(("Silent", "no hub hears its agent".to_owned())),
        };
        conditions(ready, None, self.refusal(&Subject::member(name)))
    }

    pub fn zone_conditions(&self, name: &ZoneName) -> Vec<Condition> {
        let ready = match self.dns.zones.get(name) {
            Some(zone) => Ok(("Serving", format!("the hubs answer for {}", zone.domain))),
            None => Err(("Pending", "the hubs have not accepted it yet".to_owned())),
        };
        let mut all = conditions(ready, None, self.refusal(&Subject::zone(name)));
        all.extend(self.published_zone(name));
        all
    }
}

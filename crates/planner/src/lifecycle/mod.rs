//! What a stateful app needs beyond a place to run: one writer (`writer`, `writer_role`), and the Jobs (`hooks`) that
//! move, upgrade, back up and delete it.

mod backups;
mod copies;
mod fence_wait;
mod hooks;
mod setback;
mod upgrade;
mod writer;
mod writer_role;

use outrigger_model::{
    Backup, Claim, ClusterName, Health, Hook, LifecyclePlan, Note, Plan, Restore, Role, Site, Step, Upgrade,
    WriterLease,
};

use self::{hooks::Hooks, setback::has_failed_for_too_long};
pub use self::{
    hooks::calls,
    setback::{gives_up_a_move, move_failure},
    writer_role::{assign_writer_roles, has_arrived, is_settled, keeps_its_place, published},
};
use crate::{
    context::Context,
    data::Data,
    reason::Waiting,
    sites::{Sites, Wanted, is_given_up},
    timers::AppTimers,
};

/// This part of the plan being made.
pub struct Lifecycle {
    pub writer_lease: Option<WriterLease>,
    upgrade: Option<Upgrade>,
    backups: Vec<Backup>,
    restore: Option<Restore>,
    hooks: Hooks,
    /// What the writer waits for. That matters more than anything else that does.
    pub waiting: Option<Waiting>,
    pub notes: Vec<Note>,
}

impl Lifecycle {
    /// Comes before traffic moves, since that follows the writer lease.
    pub fn begin(
        context: &Context<'_>,
        sites: &Sites,
        wanted: &Wanted,
        data: &mut Data<'_>,
        timers: &mut AppTimers,
    ) -> Self {
        let plan = &context.app.plan;
        let mut next = Self {
            writer_lease: plan.lifecycle.writer_lease.clone(),
            upgrade: plan.lifecycle.upgrade.clone(),
            backups: plan.lifecycle.backups.clone(),
            restore: plan.lifecycle.restore.clone(),
            hooks: Hooks::collect(context, timers),
            waiting: None,
            notes: Vec::new(),
        };
        if context.app.claim == Claim::Deleted {
            next.run_pre_delete(context, data);
        } else if context.is_suspended() {
            next.hooks.keep_all();
        } else {
            next.take_backups(context, data);
            next.move_writer(context, sites, wanted, data, timers);
            if !next.restore_new_site(context, sites, wanted, data) {
                next.restore_in_place(context, data);
            }
            next.migrate_old_copy(context, sites, data);
            next.measure_lag(context, data);
            next.test_backups(context);
        }
        next
    }

    /// No site is removed while the writer moves, since any may hold the best copy of the data.
    pub fn holds_removals(&self, context: &Context<'_>, sites: &Sites, wanted: &Wanted) -> bool {
        let serves = |writer_lease: &WriterLease| {
            has_arrived(sites, writer_lease) && context.app.plan.is_published(&writer_lease.cluster)
        };
        let is_forced = || sites.all.keys().any(|cluster| is_given_up(context, sites, wanted, cluster));
        match context.app.claim {
            Claim::Deleted => self.hooks.is_kept(Hook::PreDelete),
            _ => !self.writer_lease.iter().all(serves) && !is_forced(),
        }
    }

    pub fn running_hook(&self, context: &Context<'_>) -> Option<Waiting> {
        self.hooks.waiting(context)
    }

    pub fn write_into(self, plan: &mut Plan) -> Vec<Note> {
        let (runs, mut notes) = self.hooks.finish();

        let Self { writer_lease, upgrade, backups, restore, .. } = self;
        plan.lifecycle = LifecyclePlan { writer_lease, hooks: runs, upgrade, backups, restore };
        notes.extend(self.notes);
        notes
    }

    /// Where `hook` is to run, if that is the active site. A run stays where it began for as long as it can.
    fn active_site<'a>(&self, context: &Context<'a>, hook: Hook) -> Option<&'a ClusterName> {
        let plan = &context.app.plan;
        let may_write = |cluster: &ClusterName| {
            self.writer_lease
                .iter()
                .all(|writer_lease| writer_lease.may_write() && writer_lease.cluster == *cluster)
        };
        let began_in = plan.lifecycle.hooks.get(&hook).map(|run| &run.cluster);
        let is_up = |cluster, site: &Site| site.health != Health::Starting || began_in == Some(cluster);
        // A writer may be asked to hand over before it is verified, or has entered DNS.
        let is_leaving = self
            .writer_lease
            .as_ref()
            .is_some_and(|writer_lease| matches!(writer_lease.step, Step::BackUp { .. }));
        let active = plan.sites.iter().filter(|(cluster, site)| {
            may_write(cluster) && (is_leaving || plan.is_published(cluster) && is_up(cluster, site))
        });
        active
            .min_by_key(|(cluster, site)| (began_in != Some(cluster), site.has_failed()))
            .map(|(name, _)| name)
    }

    /// The hook starts in the round in which the app leaves DNS, and so only once.
    fn run_pre_delete(&mut self, context: &Context<'_>, data: &Data<'_>) {
        let plan = &context.app.plan;
        let begun = plan.lifecycle.hooks.get(&Hook::PreDelete);
        let first = plan.published().next().map(|(cluster, _)| data.current().next().unwrap_or(cluster));
        let can_run = |cluster: &&ClusterName| {
            !context.is_suspended()
                && plan.sites.get(*cluster).is_some_and(|site| site.role != Role::Removing)
        };
        if let Some(cluster) = begun.map(|run| &run.cluster).or(first).filter(can_run) {
            let fresh = Backup::new(context.inputs.wall, context.app.version, "").name;
            let name = begun.and_then(|run| run.backup.as_ref()).unwrap_or(&fresh);
            self.hooks.until_passed(context, Hook::PreDelete, cluster, Some(name));
            self.waiting = self.hooks.awaited(context, Hook::PreDelete);
        }
    }
}

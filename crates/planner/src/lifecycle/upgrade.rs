//! Around a new revision: back up, disconnect, migrate, roll out, reconnect.

use outrigger_model::{App, Claim, Halt, Hook, Rollout, Stage, Upgrade};

use super::Lifecycle;
use crate::{
    context::Context, data::Data, reason::Waiting, revisions::needs_migration, sites::Sites,
    stable_hash::StableHash, timers::AppTimers,
};

fn hooks_digest(app: &App) -> u64 {
    let mut hash = StableHash::new();
    app.spec.hooks.values().for_each(|hook| hash.add(format_args!("{:?}{}", hook.timeout, hook.job)));
    hash.finish()
}

impl Lifecycle {
    /// Comes after the rollout's own step, which it may halt.
    pub fn upgrade(
        &mut self,
        context: &Context<'_>,
        sites: &Sites,
        rollout: &mut Rollout,
        data: &mut Data<'_>,
        timers: &mut AppTimers,
    ) {
        let app = context.app;
        if app.claim == Claim::Deleted || context.is_suspended() {
            return;
        }
        let is_outdated =
            |upgrade: &Upgrade| upgrade.revision != app.revision || upgrade.hooks_digest != hooks_digest(app);
        if let Some(over) =
            self.upgrade.take_if(|it| it.stage == Stage::Over && (!it.has_failed || is_outdated(it)))
        {
            rollout.halt.take_if(|halt| over.has_failed && halt.revision == over.revision);
            return;
        }
        let wanted = context.inputs.fleet.target_of(context.id, app);
        if self.upgrade.is_none() && needs_migration(app, wanted) {
            // The rollout would wait for these too, with the app disconnected.
            let disconnected = sites
                .all
                .iter()
                .find(|(name, site)| site.is_wanted() && !site.has_failed() && !context.is_reporting(name));
            let obstacle = disconnected
                .map(|(name, _)| format!("{name}'s agent"))
                .or(app.order.as_ref().map(ToString::to_string));
            if let Some(obstacle) = obstacle {
                self.waiting.get_or_insert(Waiting::Upgrade(obstacle));
                return;
            }
            let stage = match app.spec.hooks.contains_key(&Hook::Backup) {
                true => Stage::BackUp { backup: self.ask_for_backup(context, "an upgrade") },
                false => Stage::Disconnect,
            };
            let (revision, hooks_digest) = (wanted.clone(), hooks_digest(app));
            self.upgrade = Some(Upgrade { revision, stage, hooks_digest, has_failed: false });
        }
        let Some(mut upgrade) = self.upgrade.take() else { return };
        let patience = app.spec.rollout.timeout.saturating_add(app.spec.rollout.soak).saturating_mul(2);
        let is_late = timers.rolling_out.has_held(upgrade.stage == Stage::RollOut, patience, &context.clock);
        let is_wanted = upgrade.revision == *wanted && !is_late;
        match self.next_stage(context, sites, rollout, &upgrade, is_wanted) {
            Some(Ok(stage)) => {
                if stage == Stage::RollOut {
                    data.note_migration(&upgrade.revision);
                }
                upgrade.stage = stage;
            }
            Some(Err((hook, cause))) => {
                upgrade.stage = if hook == Hook::Backup { Stage::Over } else { Stage::Reconnect };
                upgrade.has_failed = true;
                let cluster = self.active_site(context, hook).or(app.plan.sites.keys().next());
                let reason = format!("the {hook} hook failed: {cause}");
                rollout.halt = cluster.map(|cluster| Halt::new(&upgrade.revision, cluster, reason));
            }
            None if matches!(upgrade.stage, Stage::BackUp { .. }) => {
                self.waiting.get_or_insert(Waiting::UpgradeBackup);
            }
            None => {}
        }
        self.upgrade = Some(upgrade);
    }

    fn next_stage(
        &mut self,
        context: &Context<'_>,
        sites: &Sites,
        rollout: &Rollout,
        upgrade: &Upgrade,
        is_wanted: bool,
    ) -> Option<Result<Stage, (Hook, String)>> {
        let (hook, outcome, next) = match &upgrade.stage {
            Stage::Over => return None,
            Stage::BackUp { .. } if !is_wanted => return Some(Ok(Stage::Over)),
            Stage::BackUp { backup } => (Hook::Backup, self.backup_outcome(backup)?, Stage::Disconnect),
            Stage::Disconnect => {
                let next = if is_wanted { Stage::Migrate } else { Stage::Reconnect };
                (Hook::Disconnect, self.run_once(context, Hook::Disconnect)?, next)
            }
            // One that has begun is seen through, whatever has been declared since.
            Stage::Migrate => (Hook::Migrate, self.run_once(context, Hook::Migrate)?, Stage::RollOut),
            Stage::RollOut => {
                let runs_it =
                    |cluster| sites.all.get(cluster).is_some_and(|site| site.revision == upgrade.revision);
                let is_served =
                    context.app.plan.published().all(|(name, _)| runs_it(name) && sites.is_well(name));
                let is_over = is_served || !is_wanted || rollout.is_halted(&upgrade.revision);
                return is_over.then_some(Ok(Stage::Reconnect));
            }
            Stage::Reconnect => {
                let cluster = self.active_site(context, Hook::Reconnect)?;
                self.hooks.until_passed(context, Hook::Reconnect, cluster, None).then_some(())?;
                if !upgrade.has_failed {
                    self.back_up_afresh(context, "a migration");
                }
                return Some(Ok(Stage::Over));
            }
        };
        Some(outcome.map(|()| next).map_err(|cause| (hook, cause)))
    }

    fn run_once(&mut self, context: &Context<'_>, hook: Hook) -> Option<Result<(), String>> {
        let cluster = self.active_site(context, hook)?;
        self.hooks.once(context, hook, cluster, None)
    }
}

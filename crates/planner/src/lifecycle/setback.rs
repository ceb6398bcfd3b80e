//! A planned move stops the writes, so one whose hooks keep failing gives the writer back.

use outrigger_model::{Hook, Plan, Step};

use super::writer::SWITCHOVER;
use crate::{context::Context, data::Data, timers::AppTimers};

/// What is failing in a planned move of the writer.
pub fn move_failure(plan: &Plan) -> Option<String> {
    let writer = plan
        .lifecycle
        .writer_lease
        .as_ref()
        .filter(|writer| writer.is_planned && plan.lifecycle.restore.is_none())?;
    let hooks: &[Hook] = match &writer.step {
        Step::Write | Step::Fence => return None,
        Step::BackUp { .. } => {
            let last = plan
                .lifecycle
                .backups
                .iter()
                .rfind(|backup| backup.taken.is_some() && backup.cause == SWITCHOVER)?;
            return Some(format!("the backup hook fails: {}", last.taken.as_ref()?.failure.as_ref()?));
        }
        Step::Demote => &[Hook::Demote],
        Step::Verify => &[Hook::Verify, Hook::Lag],
        Step::Restore { .. } => &[Hook::Restore],
        Step::Promote => &[Hook::Promote],
    };
    hooks.iter().find_map(|hook| {
        let run = plan.lifecycle.hooks.get(hook).filter(|run| !run.is_overridden)?;
        Some(format!("the {hook} hook fails in {}: {}", run.cluster, run.failure.as_ref()?))
    })
}

pub fn has_failed_for_too_long(context: &Context<'_>, timers: &mut AppTimers) -> bool {
    let failover = &context.app.spec.failover;
    let is_failing = move_failure(&context.app.plan).is_some();
    timers.move_failing.has_held(is_failing, failover.tolerate.min(failover.start_timeout), &context.clock)
}

/// Whether the writer is to stay where its data is. A drain tries again after `startTimeout`.
pub fn gives_up_a_move(context: &Context<'_>, data: &Data<'_>, timers: &mut AppTimers) -> bool {
    let now = context.inputs.now;
    let Some(writer) = context.app.plan.lifecycle.writer_lease.as_ref().filter(|_| !data.is_lost) else {
        return false;
    };
    let can_return = data.current().any(|cluster| context.is_reporting(cluster));
    let has_returned = writer.is_arriving() && data.is_current(&writer.cluster);
    // With the loss accepted, the move goes on without the hooks that would have prevented it.
    let accepts_loss = data.current().any(|cluster| data.may_be_left(cluster));
    if has_failed_for_too_long(context, timers) && can_return && !has_returned && !accepts_loss {
        timers.move_given_up = Some(now);
    }
    timers
        .move_given_up
        .take_if(|at| context.clock.has_lasted(now.since(*at), context.app.spec.failover.start_timeout));
    timers.move_given_up.is_some() && !accepts_loss
}

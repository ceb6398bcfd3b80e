//! How a suspension shows in an app's conditions.

use crate::{
    App, AppId, Fleet,
    status::{Condition, READY, RECONCILING},
};

/// The condition, which only a suspended app has. It is also the reason of those that the suspension decides.
pub const SUSPENDED: &str = "Suspended";
/// What a suspension means, and what ends it.
pub const SUSPENSION: &str = "nothing is written to its clusters until it is resumed";

pub(crate) fn show_suspension(fleet: &Fleet, id: &AppId, app: &App, conditions: &mut Vec<Condition>) {
    if !app.spec.apply_policy.is_suspended {
        return;
    }
    let (cause, remedy) = match fleet.suspension_order(id) {
        Some((hold, _)) => (hold.issued.to_string(), "run"),
        None => ("spec.suspend".to_owned(), "unset that, or run"),
    };
    for condition in conditions.iter_mut() {
        if condition.kind == READY {
            // A fault that lifting the suspension would not mend keeps its own reason.
            let is_its_effect = matches!(condition.reason, "RollingOut" | "NotPublished")
                || (condition.reason == "NotServing" && app.plan.sites.is_empty());
            if condition.status || is_its_effect {
                condition.reason = SUSPENDED;
            }
            condition.message = format!("suspended by {cause}; {}", condition.message);
        } else if condition.kind == RECONCILING && condition.status {
            condition.reason = SUSPENDED;
            condition.message = format!("suspended: {SUSPENSION}");
        }
    }
    conditions.push(Condition {
        kind: SUSPENDED,
        status: true,
        reason: SUSPENDED,
        message: format!("by {cause}: {SUSPENSION}; {remedy} `outrigger app resume {id}`"),
    });
}

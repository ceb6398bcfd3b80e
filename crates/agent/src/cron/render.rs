//! Turns a site's part in running the CronJobs into two fields of each. Kubernetes does the rest, so they go on
//! running with no agent and no hub. Pure.

use outrigger_manifests::{RunsIn, runs_in};
use outrigger_model::{CronOrder, CronRole, STARTING_DEADLINE};
use serde_json::Value;

use super::schedule::Schedule;

/// The fields that are Outrigger's, whatever `ignoreFields` says.
pub const FIELDS: [&str; 2] = ["/spec/suspend", "/spec/startingDeadlineSeconds"];

/// Returns whether it is one that runs once in the fleet.
pub fn render(cron_job: &mut Value, title: &str, order: &CronOrder) -> Result<bool, String> {
    let runs_in = runs_in(cron_job)?;
    let runs_here = match (order.role, runs_in) {
        (CronRole::Owner | CronRole::Independent, _) | (_, RunsIn::AllSites) => true,
        (CronRole::Active, RunsIn::ActiveSites) => true,
        (CronRole::Active, RunsIn::OneSite) | (CronRole::Standby, _) => false,
    };
    let runs_once = runs_in == RunsIn::OneSite && order.role != CronRole::Independent;
    // Kubernetes counts an `@every` interval from the start of the deadline, and so would never run it.
    let takes_a_deadline = runs_once && Schedule::of(cron_job).is_some();
    let Some(spec) = cron_job["spec"].as_object_mut() else { return Ok(false) };
    if !runs_here {
        spec.insert("suspend".into(), true.into());
    }
    if takes_a_deadline {
        let ours = order.late.get(title).copied().unwrap_or(STARTING_DEADLINE.as_secs());
        let declared = spec.get("startingDeadlineSeconds").and_then(Value::as_u64);
        spec.insert(
            "startingDeadlineSeconds".into(),
            declared.map_or(ours, |declared| declared.min(ours)).into(),
        );
    }
    Ok(runs_once)
}

#[cfg(test)]
mod tests {
    use outrigger_manifests::RUNS_IN_ANNOTATION;
    use outrigger_model::CronRole::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn it_is_suspended_wherever_it_must_not_run() {
        // The role, the annotation, whether it is suspended, and its deadline.
        let cases = [
            (Owner, "", false, Some(10)),
            (Active, "", true, Some(10)),
            (Standby, "", true, Some(10)),
            (Independent, "", false, None),
            (Active, "ActiveSites", false, None),
            (Standby, "ActiveSites", true, None),
            (Standby, "AllSites", false, None),
        ];
        for (role, annotation, is_suspended, deadline) in cases {
            let mut job = json!({"metadata": {"annotations": {RUNS_IN_ANNOTATION: annotation}}, "spec": {"schedule": "@daily"}});
            render(&mut job, "CronJob a", &CronOrder { role, ..CronOrder::default() }).unwrap();
            let found = (job["spec"]["suspend"] == true, job["spec"]["startingDeadlineSeconds"].as_u64());
            assert_eq!(found, (is_suspended, deadline), "{role:?} {annotation}");
        }
    }

    #[test]
    fn a_late_run_keeps_to_what_its_user_declared() {
        let order = CronOrder { term: 1, role: Owner, late: [("CronJob a".to_owned(), 500)].into() };
        let cases = [
            (json!({"schedule": "@daily"}), json!({"schedule": "@daily", "startingDeadlineSeconds": 500})),
            (
                json!({"schedule": "@daily", "startingDeadlineSeconds": 200, "suspend": true}),
                json!({"schedule": "@daily", "startingDeadlineSeconds": 200, "suspend": true}),
            ),
            (json!({"schedule": "@every 1h"}), json!({"schedule": "@every 1h"})),
        ];
        for (declared, expected) in cases {
            let mut job = json!({"spec": declared});
            render(&mut job, "CronJob a", &order).unwrap();
            assert_eq!(job["spec"], expected);
        }
    }
}

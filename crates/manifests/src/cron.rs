//! Where a CronJob asks to run.

use serde_json::Value;

use crate::{group, text};

pub const RUNS_IN_ANNOTATION: &str = "outrigger.dev/runs-in";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunsIn {
    OneSite,
    ActiveSites,
    AllSites,
}

pub fn is_cron_job(object: &Value) -> bool {
    group(object) == "batch" && object["kind"] == "CronJob"
}

pub fn runs_in(cron_job: &Value) -> Result<RunsIn, String> {
    match text(&cron_job["metadata"]["annotations"][RUNS_IN_ANNOTATION]) {
        "" | "OneSite" => Ok(RunsIn::OneSite),
        "ActiveSites" => Ok(RunsIn::ActiveSites),
        "AllSites" => Ok(RunsIn::AllSites),
        other => Err(format!(
            "CronJob {} has the annotation {RUNS_IN_ANNOTATION}: {other:?}; use OneSite, ActiveSites or AllSites",
            text(&cron_job["metadata"]["name"])
        )),
    }
}

//! A hook's result, when its Job cannot be read.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use outrigger_model::session::SiteCopy;
use outrigger_model::{Hook, HookCall, HookEpoch, HookSpec, RevisionId};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::HookRunner;
use crate::member::testing::{
    FORBIDDEN, SECOND,
    server::{Reply, Server},
};

/// Ends with the hook's result.
async fn run_hook(server: &Server) -> Result<(), String> {
    let (member, app) = (server.member(), "demo/db".parse().unwrap());
    let spec = HookSpec { job: json!({"template": {"spec": {}}}).to_string().into(), timeout: 60 * SECOND };
    let calls =
        [HookCall { hook: Hook::Migrate, epoch: HookEpoch(7), spec, environment: Default::default() }];
    let copy = SiteCopy {
        revision: RevisionId::from_digest(&[1; 32]),
        shape: Default::default(),
        trusted: false,
        apply_policy: Default::default(),
        lease_key: None,
        cron: None,
        is_strict: true,
    };
    let mut hooks = HookRunner::new(&*member, &app);
    loop {
        let _retried = hooks.run_hooks(&copy, &calls).await;
        if let Some((_, result)) = hooks.findings.hooks.pop_first() {
            return result;
        }
        sleep(SECOND / 4).await;
    }
}

#[tokio::test]
async fn a_hook_that_runs_is_not_failed_for_a_403_however_long_that_lasts() {
    let is_forbidden = Arc::new(AtomicBool::new(true));
    let flag = is_forbidden.clone();
    let server = Server::start(move |asked| {
        let is_forbidden = flag.load(Ordering::Relaxed);
        if asked.has("/pods?") {
            let phase = if is_forbidden { "Running" } else { "Succeeded" };
            return Some(Reply::list(json!([{"metadata": {}, "status": {"phase": phase}}])));
        }
        (asked.has("GET /apis/batch/v1/namespaces") && asked.repeats > 0).then(|| match is_forbidden {
            true => Reply::status(403, FORBIDDEN),
            false => Reply::ok(json!({"metadata": {"uid": "job"}})),
        })
    })
    .await;
    let allow = async {
        sleep(23 * SECOND).await;
        is_forbidden.store(false, Ordering::Relaxed);
    };
    let (result, ()) = tokio::join!(timeout(40 * SECOND, run_hook(&server)), allow);
    assert_eq!(result, Ok(Ok(())));
}

#[tokio::test]
async fn a_hook_whose_account_may_not_read_jobs_fails_with_that_message() {
    let server = Server::start(|asked| asked.has("/jobs/").then(|| Reply::status(403, FORBIDDEN))).await;
    let result = timeout(10 * SECOND, run_hook(&server)).await.unwrap();
    assert_eq!(result, Err(format!("its Job was refused: {FORBIDDEN}")));
}

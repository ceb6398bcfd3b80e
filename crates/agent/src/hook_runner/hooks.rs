//! Runs each hook's Job once, and deletes it when the hubs have taken its result or no longer want it.

use outrigger_model::session::SiteCopy;
use outrigger_model::{Hook, HookCall};
use tokio::time::Instant;

use super::{HookRunner, job, writer::has_ended};
use crate::{
    apply::{check_namespace, check_pods},
    member::{Actor, ApiError, Live, Write},
    stored::{JobMaker, LateJob},
};

impl HookRunner<'_> {
    /// Returns whether any is running.
    pub(super) async fn run_hooks(&mut self, copy: &SiteCopy, calls: &[HookCall]) -> Result<bool, ApiError> {
        self.findings.hooks.retain(|key, _| calls.iter().any(|call| (call.hook, call.epoch) == *key));
        if !self.findings.hooks.keys().any(|(hook, _)| *hook == Hook::Lag) {
            self.findings.lag = None;
        }
        self.delete_jobs_but(calls).await?;
        for call in calls {
            let key = (call.hook, call.epoch);
            if !self.findings.hooks.contains_key(&key) {
                let result = match self.follow(copy, call).await {
                    Err(ApiError::Rejected(cause) | ApiError::Immutable(cause)) => {
                        Some(Err(format!("its Job was refused: {cause}")))
                    }
                    result => result?,
                };
                self.findings.hooks.extend(result.map(|result| (key, result)));
            }
        }
        Ok(self.findings.hooks.len() < calls.len())
    }

    /// `None` while it runs.
    async fn follow(
        &mut self,
        copy: &SiteCopy,
        call: &HookCall,
    ) -> Result<Option<Result<(), String>>, ApiError> {
        if !copy.trusted {
            check_namespace(self.app, self.member.own_namespace()).map_err(ApiError::Rejected)?;
        }
        let (name, service_account) = (job::name(self.app, call), copy.apply_policy.service_account.clone());
        let (object, actor) =
            (job::reference(self.app, &name), Actor::of(self.app, service_account.as_deref(), false));
        let mut ledger = self.ledger().await?;
        // Whatever follows the report must not run beside it.
        if let Some(LateJob { uid, failure }) = ledger.late.get(&name) {
            self.member.delete(&actor, &object, uid).await.map_err(while_it_may_run)?;
            return Ok(self.pods_of(uid).await?.iter().all(has_ended).then(|| Err(failure.clone())));
        }
        let found = match self.member.get(&actor, &object).await {
            Err(error @ ApiError::Rejected(_))
                if ledger.jobs.contains_key(&name) && self.has_running_pod(&name).await? =>
            {
                return Err(while_it_may_run(error));
            }
            found => found?,
        };
        ledger.jobs.insert(name.clone(), JobMaker { service_account });
        self.save(ledger).await?;
        let job = match found {
            Some(job) => job,
            None => {
                tracing::info!(app = %self.app, job = name, "starting a hook");
                let body = job::manifest(self.app, call).map_err(ApiError::Rejected)?;
                check_pods(self.app, copy, "it", &body).map_err(ApiError::Rejected)?;
                self.member.write(&actor, &object, Write::Apply(&body)).await?
            }
        };
        let pods = self.pods_of(job.uid()).await?;
        let is_late =
            self.started.entry(name.clone()).or_insert_with(Instant::now).elapsed() >= call.spec.timeout;
        Ok(match job::has_passed(&job, &pods) {
            Some(true) if call.hook == Hook::Lag => Some(self.read_lag(&pods).await?),
            Some(true) => Some(Ok(())),
            Some(false) => Some(Err(self.explain(&job, &pods).await)),
            None if is_late => {
                let failure = format!(
                    "it timed out after {:?}: {}",
                    call.spec.timeout,
                    self.explain(&job, &pods).await
                );
                let mut ledger = self.ledger().await?;
                ledger.late.insert(name, LateJob { uid: job.uid().to_owned(), failure });
                self.save(ledger).await.map_err(while_it_may_run)?;
                None
            }
            None => None,
        })
    }

    /// A run that gives no number has failed.
    async fn read_lag(&mut self, pods: &[Live]) -> Result<Result<(), String>, ApiError> {
        let Some((pod, container)) = job::succeeded(pods) else {
            return Ok(Err("its pod is gone, and its answer with it".to_owned()));
        };
        let log = match self.member.log(self.app.namespace(), pod, container).await {
            Err(ApiError::Rejected(cause)) => return Ok(Err(format!("its log could not be read: {cause}"))),
            log => log?,
        };
        if let Ok(lag) = job::lag_in(&log) {
            self.findings.lag = Some(lag);
            return Ok(Ok(()));
        }
        // The error quotes the log.
        Ok(job::lag_in(&self.mask_secrets(&log, pods).await.unwrap_or_default()).map(drop))
    }

    async fn pods_of(&self, job_uid: &str) -> Result<Vec<Live>, ApiError> {
        let selector = format!("batch.kubernetes.io/controller-uid={job_uid}");
        self.member.pods(self.app.namespace(), &selector).await.map_err(while_it_may_run)
    }

    /// For a Job that its account may no longer read. The agent reads pods with its own rights.
    async fn has_running_pod(&self, job_name: &str) -> Result<bool, ApiError> {
        let selector = format!("batch.kubernetes.io/job-name={job_name}");
        let pods = self.member.pods(self.app.namespace(), &selector).await.map_err(while_it_may_run)?;
        Ok(!pods.iter().all(has_ended))
    }

    async fn explain(&self, job: &Live, pods: &[Live]) -> String {
        let (cause, source) = job::cause(job, pods);
        let Some((pod, container)) = source else { return cause };
        let log = async {
            self.mask_secrets(&self.member.log(self.app.namespace(), pod, container).await?, pods).await
        };
        match log.await.map(|log| job::tail(&log)) {
            Ok(tail) if tail.is_empty() => cause,
            Ok(tail) => format!("{cause}; its log ends: {tail}"),
            Err(_) => format!("{cause}; its log could not be read"),
        }
    }

    pub(super) async fn delete_jobs_but(&mut self, calls: &[HookCall]) -> Result<(), ApiError> {
        let mut ledger = self.ledger().await?;
        let wanted = Vec::from_iter(calls.iter().map(|call| job::name(self.app, call)));
        let over = Vec::from_iter(ledger.jobs.extract_if(.., |name, _| !wanted.contains(name)));
        for (name, maker) in &over {
            let (object, actor) = (
                job::reference(self.app, name),
                Actor::of(self.app, maker.service_account.as_deref(), false),
            );
            match self.member.get(&actor, &object).await {
                Ok(Some(job)) => self.member.delete(&actor, &object, job.uid()).await?,
                // An account that may not read Jobs made none.
                Ok(None) | Err(ApiError::Rejected(_)) => {}
                Err(error) => return Err(error),
            }
            self.started.remove(name);
            ledger.late.remove(name);
        }
        if over.is_empty() { Ok(()) } else { self.save(ledger).await }
    }
}

/// Once a Job exists, a refusal says nothing of its result.
fn while_it_may_run(error: ApiError) -> ApiError {
    match error {
        ApiError::Rejected(cause) | ApiError::Immutable(cause) => ApiError::Waiting(cause),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use std::{net::Ipv4Addr, time::Duration};

    use outrigger_model::{Hook, HookEpoch, HookSpec, RevisionId};
    use serde_json::json;

    use super::*;
    use crate::{
        member::{Embedded, Member},
        object::ObjectRef,
    };

    #[tokio::test]
    async fn a_restarted_agent_reports_a_hook_that_timed_out_and_does_not_start_it_again() {
        let (dir, app) = (tempfile::tempdir().unwrap(), "demo/db".parse().unwrap());
        let member = Embedded::open(dir.path().into(), Ipv4Addr::LOCALHOST.into()).unwrap();
        let namespace = ObjectRef::new("v1", "Namespace", "", "demo");
        member.write(&Actor::Agent, &namespace, Write::Apply(&json!({}))).await.unwrap();
        let job = json!({"suspend": true, "template": {"spec": {}}});
        let spec = HookSpec { job: job.to_string().into(), timeout: Duration::ZERO };
        let calls =
            [HookCall { hook: Hook::Migrate, epoch: HookEpoch(7), spec, environment: Default::default() }];
        let (revision, (shape, apply_policy)) = (RevisionId::from_digest(&[1; 32]), Default::default());
        let copy = SiteCopy {
            revision,
            shape,
            trusted: false,
            apply_policy,
            lease_key: None,
            cron: None,
            is_strict: true,
        };
        let object = job::reference(&app, &job::name(&app, &calls[0]));

        assert!(HookRunner::new(&member, &app).run_hooks(&copy, &calls).await.unwrap());
        assert!(member.get(&Actor::Agent, &object).await.unwrap().is_some());
        for _restart in 0..2 {
            let mut hook_runner = HookRunner::new(&member, &app);
            assert!(!hook_runner.run_hooks(&copy, &calls).await.unwrap());
            assert!(
                hook_runner.findings.hooks[&(Hook::Migrate, HookEpoch(7))]
                    .as_ref()
                    .unwrap_err()
                    .contains("timed out")
            );
            assert_eq!(member.get(&Actor::Agent, &object).await.unwrap(), None);
        }
    }
}

//! Runs each hook's Job once, and deletes it when the hubs have taken its result or no longer want it.

use outrigger_model::{HookCall, SiteCopy};
use tokio::time::Instant;

use super::{Steward, job, writer::has_ended};
use crate::{
    apply::check_namespace,
    member::{Actor, ApiError, Live, Write},
    stored::JobMaker,
};

impl Steward<'_> {
    /// Returns whether any is running.
    pub(super) async fn run_hooks(&mut self, copy: &SiteCopy, calls: &[HookCall]) -> Result<bool, ApiError> {
        self.findings.hooks.retain(|key, _| calls.iter().any(|call| (call.hook, call.epoch) == *key));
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
        let (name, service_account) = (job::name(self.app, call), copy.conduct.service_account.clone());
        let (object, actor) =
            (job::reference(self.app, &name), Actor::of(self.app, service_account.as_deref(), false));
        // Whatever follows the report must not run beside it.
        if let Some((selector, failure)) = self.late.get(&name) {
            let pods = self.member.pods(self.app.namespace(), selector).await?;
            return Ok(pods.iter().all(has_ended).then(|| Err(failure.clone())));
        }
        let mut ledger = self.ledger().await?;
        ledger.jobs.insert(name.clone(), JobMaker { service_account });
        self.save(ledger).await?;
        let job = match self.member.get(&actor, &object).await? {
            Some(job) => job,
            None => {
                tracing::info!(app = %self.app, job = name, "starting a hook");
                let body = job::manifest(self.app, call).map_err(ApiError::Rejected)?;
                self.member.write(&actor, &object, Write::Apply(&body)).await?
            }
        };
        let selector = format!("batch.kubernetes.io/controller-uid={}", job.uid());
        let pods = self.member.pods(self.app.namespace(), &selector).await?;
        let is_late =
            self.started.entry(name.clone()).or_insert_with(Instant::now).elapsed() >= call.spec.timeout;
        Ok(match job::has_passed(&job, &pods) {
            Some(true) => Some(Ok(())),
            Some(false) => Some(Err(self.explain(&job, &pods).await)),
            None if is_late => {
                let failure = format!(
                    "it timed out after {:?}: {}",
                    call.spec.timeout,
                    self.explain(&job, &pods).await
                );
                self.member.delete(&actor, &object, job.uid()).await?;
                self.late.insert(name, (selector, failure));
                None
            }
            None => None,
        })
    }

    async fn explain(&self, job: &Live, pods: &[Live]) -> String {
        let (cause, source) = job::cause(job, pods);
        let Some((pod, container)) = source else { return cause };
        match self.member.log(self.app.namespace(), pod, container).await.map(|log| job::tail(&log)) {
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
            self.late.remove(name);
        }
        if over.is_empty() { Ok(()) } else { self.save(ledger).await }
    }
}

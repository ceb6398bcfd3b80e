//! Looks after what a stateful app has running beside its objects: its hooks' Jobs, and its writer's pods.

mod hooks;
mod job;
mod secrets;
#[cfg(test)]
mod tests;
mod writer;

use std::{collections::BTreeMap, time::Duration};

use outrigger_model::session::{Intent, SiteCopy};
use outrigger_model::{AppId, FencingToken, Hook, HookCall, HookResults, WriterRole};
use tokio::{sync::watch, time::Instant};

pub use self::job::manifest as hook_job;
use crate::{
    member::{ApiError, Member},
    notify::set_if_changed,
    record::Record,
    stored::{self, Ledger},
};

/// While a move or a hook may be waiting.
const BUSY_POLL: Duration = Duration::from_millis(250);
const IDLE_POLL: Duration = Duration::from_secs(2);
/// How long after a new charge it polls quickly.
const HURRY: Duration = Duration::from_secs(20);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Charge {
    pub intent: Intent,
    /// The writer's workload is as the intent wants it, and its controller has acted on that.
    pub is_in_place: bool,
}

impl Charge {
    /// That hook starts every few seconds, so hurrying for it would mean polling quickly for ever.
    fn without_lag_hook(&self) -> Self {
        let mut rest = self.clone();
        if let Intent::Run { hooks: Some(calls), .. } = &mut rest.intent {
            calls.retain(|call| call.hook != Hook::Lag);
        }
        rest
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Findings {
    /// The stop for which no pod of the writer's workload is left.
    pub quiet_for: Option<WriterRole>,
    pub fenced: Option<FencingToken>,
    pub hooks: HookResults,
    /// The answer of the `lag` hook in `hooks`.
    pub lag: Option<Duration>,
    /// The app is leaving, and nothing of it is left here.
    pub is_clear: bool,
}

pub struct HookRunner<'a> {
    member: &'a dyn Member,
    app: &'a AppId,
    /// `None` until it has been read.
    ledger: Option<Ledger>,
    is_stored: bool,
    /// When each Job was first seen by this run of the agent.
    started: BTreeMap<String, Instant>,
    findings: Findings,
}

/// Never returns. An app with neither a single writer nor hooks costs no request until it leaves.
pub async fn run(
    member: &dyn Member,
    app: &AppId,
    mut charges: watch::Receiver<Charge>,
    findings: watch::Sender<Findings>,
) {
    let mut hook_runner = HookRunner::new(member, app);
    let (mut charged_at, mut last_error) = (Instant::now(), None);
    loop {
        let charge = charges.borrow_and_update().clone();
        let outcome = hook_runner.round(&charge).await;
        if let Some(error) = outcome.as_ref().err().filter(|error| last_error.as_ref() != Some(*error)) {
            tracing::warn!(%app, %error, "could not look after its writer or its hooks; retrying");
        }
        last_error = outcome.clone().err();
        set_if_changed(&findings, hook_runner.findings.clone());
        let pause = async {
            match outcome {
                Ok(false) => std::future::pending().await,
                Ok(true) if charged_at.elapsed() < HURRY => tokio::time::sleep(BUSY_POLL).await,
                _ => tokio::time::sleep(IDLE_POLL).await,
            }
        };
        tokio::select! {
            () = pause => {}
            Ok(()) = charges.changed() => {
                if charges.borrow().without_lag_hook() != charge.without_lag_hook() {
                    charged_at = Instant::now();
                }
            }
        }
    }
}

impl<'a> HookRunner<'a> {
    fn new(member: &'a dyn Member, app: &'a AppId) -> Self {
        Self {
            member,
            app,
            ledger: None,
            is_stored: false,
            started: BTreeMap::new(),
            findings: Findings::default(),
        }
    }

    /// Returns whether there is anything to keep looking at.
    async fn round(&mut self, charge: &Charge) -> Result<bool, ApiError> {
        self.findings.is_clear = false;
        match &charge.intent {
            Intent::Run { copy, hooks: None, .. }
                if copy.shape.writer_role.is_none() && self.ledger.is_none() =>
            {
                Ok(false)
            }
            Intent::Run { copy, .. } if copy.apply_policy.is_suspended => Ok(false),
            Intent::Run { copy, hooks, .. } => {
                self.tend(copy, hooks.as_deref().unwrap_or_default(), charge.is_in_place).await
            }
            Intent::Remove | Intent::Release => {
                self.clear(charge.intent == Intent::Release).await.map(|()| !self.findings.is_clear)
            }
        }
    }

    async fn tend(
        &mut self,
        copy: &SiteCopy,
        calls: &[HookCall],
        is_in_place: bool,
    ) -> Result<bool, ApiError> {
        // Neither may hold up the other.
        let of_writer = match copy.shape.writer_role {
            Some(writer_role) => self.tend_writer(writer_role, is_in_place).await,
            None => Ok(false),
        };
        let of_hooks = self.run_hooks(copy, calls).await;
        Ok(of_writer? | of_hooks?)
    }

    /// The app may be declared again at once, so its removal is over only when its writer has ended.
    async fn clear(&mut self, is_left_running: bool) -> Result<(), ApiError> {
        self.ledger().await?;
        if self.is_stored {
            self.delete_jobs_but(&[]).await?;
            if self.let_go(is_left_running).await? {
                return Ok(());
            }
            stored::erase(self.member, &Record::Ledger(self.app.clone())).await?;
        }
        (self.ledger, self.is_stored) = (None, false);
        self.findings = Findings { is_clear: true, ..Findings::default() };
        Ok(())
    }

    async fn ledger(&mut self) -> Result<Ledger, ApiError> {
        if self.ledger.is_none() {
            let found = stored::load(self.member, &Record::Ledger(self.app.clone())).await?;
            (self.is_stored, self.ledger) = (found.is_some(), Some(found.unwrap_or_default()));
        }
        Ok(self.ledger.clone().unwrap_or_default())
    }

    async fn save(&mut self, ledger: Ledger) -> Result<(), ApiError> {
        if !self.is_stored || self.ledger.as_ref() != Some(&ledger) {
            stored::store(self.member, &Record::Ledger(self.app.clone()), &ledger).await?;
            (self.ledger, self.is_stored) = (Some(ledger), true);
        }
        Ok(())
    }
}

//! Deliberate bugs, one for each promise, which show that the simulator and the chaos suite can fail.
//!
//! Without the `bugs` feature [`Bug::is_on`] is the constant `false`, and the compiler drops them.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bug {
    IgnoreFailingProbes,
    OrdersStallOtherApps,
    SilenceIsFailure,
    RemoveWithoutDrain,
    UnclaimedIsDeleted,
    WithdrawTheLastSite,
    ObeyOldEpochs,
    AcknowledgeBeforeSync,
    AnswerOnlyWithALeader,
    SkipTrials,
    IgnoreCapacity,
    ShortenLeaseWait,
    SkipFencing,
    IgnoreData,
    IgnoreLag,
    ForgetDataWithTheApp,
    RunCronJobsEverywhere,
    SkipCronHandover,
    IgnorePreflights,
    IgnoreCertificates,
}

impl Bug {
    /// Each with its name, and the promise that it breaks.
    pub const ALL: [(Bug, &'static str, &'static str); 20] = [
        (Bug::IgnoreFailingProbes, "ignore-failing-probes", "recovers"),
        (Bug::OrdersStallOtherApps, "orders-stall-other-apps", "recovers"),
        (Bug::SilenceIsFailure, "silence-is-failure", "no-false-move"),
        (Bug::RemoveWithoutDrain, "remove-without-drain", "make-before-break"),
        (Bug::UnclaimedIsDeleted, "unclaimed-is-deleted", "explicit-deletes"),
        (Bug::WithdrawTheLastSite, "withdraw-the-last-site", "never-empty"),
        (Bug::ObeyOldEpochs, "obey-old-epochs", "epochs-rise"),
        (Bug::AcknowledgeBeforeSync, "acknowledge-before-sync", "durable"),
        (Bug::AnswerOnlyWithALeader, "answer-only-with-a-leader", "static"),
        (Bug::SkipTrials, "skip-trials", "safe-rollout"),
        (Bug::IgnoreCapacity, "ignore-room", "fits"),
        (Bug::ShortenLeaseWait, "shorten-lease-wait", "one-writer"),
        (Bug::SkipFencing, "skip-fencing", "one-writer"),
        (Bug::IgnoreData, "ignore-data", "keeps-data"),
        (Bug::IgnoreLag, "ignore-lag", "keeps-data"),
        (Bug::ForgetDataWithTheApp, "forget-data-with-the-app", "keeps-data"),
        (Bug::RunCronJobsEverywhere, "run-cron-jobs-everywhere", "once"),
        (Bug::SkipCronHandover, "skip-cron-handover", "once"),
        (Bug::IgnorePreflights, "ignore-preflights", "ready-means-ready"),
        (Bug::IgnoreCertificates, "ignore-certificates", "ready-means-ready"),
    ];

    #[cfg(not(feature = "bugs"))]
    #[inline(always)]
    pub const fn is_on(self) -> bool {
        false
    }

    #[cfg(feature = "bugs")]
    pub fn is_on(self) -> bool {
        switch::ON.get() == Some(self)
    }

    /// Chooses this thread's bug, in place of the one that `OUTRIGGER_BUG` names.
    #[cfg(feature = "bugs")]
    pub fn switch_to(bug: Option<Bug>) {
        switch::ON.set(bug);
    }
}

#[cfg(feature = "bugs")]
mod switch {
    use std::cell::Cell;

    use super::Bug;

    thread_local! {
        pub static ON: Cell<Option<Bug>> = Cell::new(named_by_environment());
    }

    fn named_by_environment() -> Option<Bug> {
        let wanted = std::env::var("OUTRIGGER_BUG").ok()?;
        Bug::ALL.into_iter().find_map(|(bug, name, _)| (name == wanted).then_some(bug))
    }
}

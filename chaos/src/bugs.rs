//! Deliberate bugs in the hubs, which show that the suite can fail.

use anyhow::{Context, Result};
use futures::future::try_join_all;
use outrigger_demo::{Fleet, SYSTEM_NAMESPACE, progress};
use outrigger_promises::Promise;

#[derive(Clone, Copy)]
pub struct Bug {
    pub name: &'static str,
    pub breaks: Promise,
    pub caught_by: &'static str,
}

const BUGS: [Bug; 8] = [
    Bug { name: "ignore-failing-probes", breaks: Promise::Recovers, caught_by: "front-door-down" },
    Bug { name: "silence-is-failure", breaks: Promise::NoFalseMove, caught_by: "agent-kill" },
    Bug { name: "remove-without-drain", breaks: Promise::MakeBeforeBreak, caught_by: "planned-drain" },
    Bug { name: "unclaimed-is-deleted", breaks: Promise::ExplicitDeletes, caught_by: "source-wipe" },
    Bug { name: "answer-only-with-a-leader", breaks: Promise::Static, caught_by: "quorum-loss" },
    Bug { name: "skip-fencing", breaks: Promise::OneWriter, caught_by: "writer-partition" },
    Bug { name: "ignore-data", breaks: Promise::KeepsData, caught_by: "real-stack" },
    Bug { name: "run-cron-jobs-everywhere", breaks: Promise::Once, caught_by: "real-stack" },
];

impl Bug {
    pub fn named(name: &str) -> Result<Self> {
        let found = BUGS.into_iter().find(|bug| bug.name == name);
        found.with_context(|| {
            format!("the bugs that show on kind are {}", BUGS.map(|bug| bug.name).join(", "))
        })
    }

    /// Only a binary built with the `bugs` feature reads the variable.
    pub(crate) async fn plant(self, fleet: &Fleet) -> Result<()> {
        progress(format!("restarting the hubs with the bug {}", self.name));
        restart_hubs(fleet, &format!("OUTRIGGER_BUG={}", self.name)).await
    }

    pub(crate) async fn remove(self, fleet: &Fleet) -> Result<()> {
        progress(format!("restarting the hubs without the bug {}", self.name));
        restart_hubs(fleet, "OUTRIGGER_BUG-").await
    }
}

async fn restart_hubs(fleet: &Fleet, variable: &str) -> Result<()> {
    let restarts = fleet.regions().iter().map(async |region| {
        let kubectl = |verb: &str| {
            fleet.kubectl(region).words(format!("-n {SYSTEM_NAMESPACE} {verb} statefulset/outrigger-hub"))
        };
        kubectl("set env").arg(variable).run().await?;
        kubectl("rollout status").words("--timeout 3m").run().await
    });
    try_join_all(restarts).await.map(drop)
}

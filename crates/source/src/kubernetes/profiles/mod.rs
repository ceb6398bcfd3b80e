//! Keeps a SIG Multicluster ClusterProfile for each member, for other tools to read.
//!
//! They are output only, so any hub may write them beside itself, whether or not that is the primary source.

mod plan;

use std::{env, sync::Arc, time::Duration};

use anyhow::{Context as _, Result, ensure};
use jiff::Timestamp;
use outrigger_model::{ClusterName, Fleet};
use tokio::time::{Instant, sleep};

use self::plan::{Change, plan};
use super::{
    Context,
    api::{Cluster, describe},
};
use crate::backoff::Backoff;

/// Says where in the API of `KUBECONFIG` the profiles go. Without it there are none.
pub const CLUSTER_PROFILE_VARIABLE: &str = "OUTRIGGER_CLUSTER_PROFILE_NAMESPACE";

const POLL: Duration = Duration::from_secs(1);
/// How long someone else's edit of a profile can last.
const RESYNC: Duration = Duration::from_secs(30);

pub fn namespace() -> Result<Option<String>> {
    let name = env::var_os(CLUSTER_PROFILE_VARIABLE).unwrap_or_default().to_string_lossy().into_owned();
    // A cluster's name follows the same rule.
    ensure!(
        name.is_empty() || name.parse::<ClusterName>().is_ok(),
        "{CLUSTER_PROFILE_VARIABLE} is {name:?}; use a namespace's name, such as outrigger-system"
    );
    Ok(Some(name).filter(|name| !name.is_empty()))
}

pub async fn run(context: Arc<Context>, namespace: String) {
    let mut backoff = Backoff::default();
    let mut written: Option<(Arc<Fleet>, Instant)> = None;
    loop {
        sleep(POLL).await;
        let Some(fleet) = context.declarer.current_fleet() else { continue };
        if written.as_ref().is_some_and(|(old, at)| {
            old.members == fleet.members && old.agents == fleet.agents && at.elapsed() < RESYNC
        }) {
            continue;
        }
        match reconcile(&context.cluster, &namespace, &fleet).await {
            Ok(()) => (written, backoff) = (Some((fleet, Instant::now())), Backoff::default()),
            Err(error) => {
                tracing::warn!("ClusterProfiles in {namespace}: {}", describe(&error));
                written = None;
                sleep(backoff.after_failure()).await;
            }
        }
    }
}

/// One profile that cannot be written holds up no other.
async fn reconcile(cluster: &Cluster, namespace: &str, fleet: &Fleet) -> Result<()> {
    let mut outcome = Ok(());
    for (name, change) in plan(fleet, &cluster.list_profiles(namespace).await?, Timestamp::now()) {
        let changed = match change {
            Change::Apply(profile) => cluster.apply_profile(namespace, &name, &profile).await,
            Change::Delete => cluster.delete_profile(namespace, &name).await,
            Change::Taken => {
                tracing::warn!(
                    "ClusterProfile {namespace}/{name} is another manager's; choose another namespace"
                );
                Ok(())
            }
        };
        outcome = outcome.and(changed.with_context(|| format!("could not update {name}")));
    }
    outcome
}

//! Apps that are not the demo's, made of busybox and Traefik. Each step has namespaces and ports of its own and mostly
//! waits, so the steps of a group run side by side. All of them at once would starve a small machine.

mod manifests;
mod moves;
mod obstacles;
mod routes;
mod webhooks;

use anyhow::{Context, Result};
use futures::future::join_all;
use outrigger_demo::{Fleet, progress};

use crate::{Step, support::regions};

fn groups(fleet: &Fleet) -> Vec<(&'static str, Vec<Step<'_>>)> {
    vec![
        ("manifests", manifests::steps(fleet)),
        ("moves", moves::steps(fleet)),
        ("obstacles", obstacles::steps(fleet)),
        ("routes", routes::steps(fleet)),
        ("webhooks", webhooks::steps(fleet)),
    ]
}

pub fn steps(fleet: &Fleet) -> Vec<Step<'_>> {
    groups(fleet).into_iter().flat_map(|(_, steps)| steps).collect()
}

pub async fn load_their_image(fleet: &Fleet) -> Result<()> {
    outrigger_chaos::load_shop_image(fleet, &regions(fleet)?).await
}

pub async fn conditions_are_true_of_them(fleet: &Fleet) -> Result<()> {
    // To work on one group, set this to its name.
    let wanted = std::env::var("OUTRIGGER_E2E_GROUP").ok();
    let groups =
        groups(fleet).into_iter().filter(|(name, _)| wanted.as_deref().is_none_or(|wanted| wanted == *name));
    // The webhooks do nothing but hang, so they need no turn of their own.
    let (idle, busy): (Vec<_>, Vec<_>) = groups.partition(|(name, _)| *name == "webhooks");
    let in_turn = async |groups: Vec<(&str, Vec<Step<'_>>)>| {
        let mut outcome = Ok(());
        for (_, steps) in groups {
            outcome = outcome.and(side_by_side(steps).await);
        }
        outcome
    };
    let (of_idle, of_busy) = tokio::join!(in_turn(idle), in_turn(busy));
    of_idle.and(of_busy)
}

/// Runs every step to its end, so that each cleans up and each failure is told.
async fn side_by_side(steps: Vec<Step<'_>>) -> Result<()> {
    let runs = steps.into_iter().map(async |(name, step)| {
        let outcome = step.await.with_context(|| format!("{name} failed"));
        progress(outcome.as_ref().map_or_else(|error| format!("{error:#}"), |()| format!("{name} passed")));
        outcome
    });
    join_all(runs).await.into_iter().collect()
}

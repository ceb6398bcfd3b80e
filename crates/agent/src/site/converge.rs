//! When one app's objects are applied: on a new goal, after a failure, and again from time to time.

use std::time::Duration;

use outrigger_model::{AppId, RevisionId};
use serde_json::Value;
use tokio::sync::watch;

use super::{Brief, Context, Goal, LastPass};
use crate::{apply::Applier, backoff::Backoff, member::ApiError, object::ObjectKey};

const RESYNC: Duration = Duration::from_secs(180);
/// Lets the watches show what was just created, and paces a fight with whatever keeps deleting it.
const SETTLE: Duration = Duration::from_secs(1);
const LONGEST_APPLY_RETRY: Duration = Duration::from_secs(15);
const LONGEST_FETCH_RETRY: Duration = Duration::from_secs(2);

pub(super) async fn keep_converged(
    context: &Context,
    app: &AppId,
    applier: &Applier,
    mut brief: watch::Receiver<Brief>,
    last_pass: watch::Sender<LastPass>,
) {
    let mut held: Option<(RevisionId, Vec<Value>)> = None;
    let mut backoff = Backoff::up_to(LONGEST_APPLY_RETRY);
    loop {
        let goal = brief.borrow_and_update().goal();
        // If that other goal comes back, its old outcome will no longer be true.
        last_pass.send_if_modified(|last| last.take_if(|(earlier, _)| *earlier != goal).is_some());
        // A pass is never interrupted for a new goal: its writes could land after those of the next.
        let outcome = match (&goal, &held) {
            (Goal::Remove, _) => applier.remove().await,
            (Goal::Run { revision, trusted }, Some((id, bodies))) if id == revision => {
                applier.apply(revision, bodies, *trusted).await
            }
            (Goal::Run { revision, .. }, _) => {
                // The inventory lets a restarted agent report its site while it fetches. If it cannot
                // be read, the pass will say so.
                let fetching = async { tokio::join!(fetch(context, app, revision), applier.load()).0 };
                tokio::select! {
                    bodies = fetching => held = Some((revision.clone(), bodies)),
                    () = superseded(&mut brief, &goal) => {}
                }
                continue;
            }
        };
        let pass = Some((goal.clone(), outcome.clone()));
        if last_pass.send_if_modified(|last| std::mem::replace(last, pass) != *last) {
            match (&goal, &outcome) {
                (_, Err(error)) => {
                    tracing::warn!(%app, %error, "could not carry out an assignment; retrying")
                }
                (Goal::Run { revision, .. }, Ok(())) => {
                    tracing::info!(%app, revision = revision.short(), "applied")
                }
                (Goal::Remove, Ok(())) => tracing::info!(%app, "removed"),
            }
        }
        tokio::select! {
            () = next_pass_is_due(context, applier, &goal, &outcome, &mut backoff) => {}
            () = superseded(&mut brief, &goal) => backoff.reset(),
        }
    }
}

async fn fetch(context: &Context, app: &AppId, revision: &RevisionId) -> Vec<Value> {
    let mut backoff = Backoff::up_to(LONGEST_FETCH_RETRY);
    let mut last_cause = String::new();
    loop {
        let cause = match context.revisions.fetch(revision).await {
            Ok(bodies) => return bodies,
            Err(error) => format!("{error:#}"),
        };
        if cause != last_cause {
            tracing::warn!(%app, cause, "could not fetch a revision; retrying");
            last_cause = cause;
        }
        backoff.wait().await;
    }
}

async fn superseded(brief: &mut watch::Receiver<Brief>, goal: &Goal) {
    if brief.wait_for(|brief| brief.goal() != *goal).await.is_err() {
        std::future::pending().await
    }
}

async fn next_pass_is_due(
    context: &Context,
    applier: &Applier,
    goal: &Goal,
    outcome: &Result<(), ApiError>,
    backoff: &mut Backoff,
) {
    if outcome.is_err() {
        return backoff.wait().await;
    }
    backoff.reset();
    if *goal == Goal::Remove {
        return std::future::pending().await;
    }
    let installed = applier.subscribe().borrow().clone();
    let objects = installed.into_iter().flat_map(|installed| installed.inventory.objects);
    let keys: Vec<ObjectKey> = objects.map(|object| object.key).collect();
    tokio::time::sleep(SETTLE).await;
    let mut view = context.view.clone();
    let one_disappeared = view.wait_for(|view| keys.iter().any(|key| view.lacks(key)));
    // Jitter, so that apps that started together do not resync together.
    let resync = RESYNC.mul_f64(rand::random_range(0.8..1.2));
    let _ = tokio::time::timeout(resync, one_disappeared).await;
}

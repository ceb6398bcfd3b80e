//! Keeps the answer to each preflight that the hubs ask for up to date.

mod checks;
#[cfg(test)]
mod tests;
mod verdict;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use outrigger_kube::semaphore::ApiSemaphore;
use outrigger_model::AppId;
use outrigger_model::session::Preflight;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until, timeout_at},
};
use tokio_util::task::AbortOnDropHandle;

use self::verdict::Verdict;
use crate::{
    apply::RenderInput,
    backoff::Backoff,
    inbox::LatestWork,
    member::{Cache, Pod},
    preflights::checks::{Checker, Shared},
    reporter::Reporter,
    site::{Context, fetch},
};

#[derive(Clone, Copy)]
struct Pace {
    /// From the start of one check to the start of the next.
    repeat: Duration,
    /// Before the check that confirms a worse answer.
    confirm_after: Duration,
    /// An answer is withdrawn when it is this old, which happens only while requests hang.
    lifetime: Duration,
}

/// A new obstacle must show within 40 s.
const PACE: Pace = Pace {
    repeat: Duration::from_secs(25),
    // By then, all that checks share has been read anew.
    confirm_after: Shared::KEPT.saturating_add(Duration::from_millis(500)),
    lifetime: Duration::from_secs(38),
};
const LONGEST_RETRY: Duration = Duration::from_secs(10);

type Question = (Arc<Preflight>, BTreeMap<String, String>);

pub async fn answer_all(context: Context, pods: watch::Receiver<Cache<Pod>>, work: LatestWork) {
    let shared = Arc::new(Shared::new(context.member.clone(), context.view.clone(), pods));
    tokio::select! {
        () = shared.delete_unwanted_pull_pods() => {}
        () = follow_questions(&context, &shared, work) => {}
    }
}

async fn follow_questions(context: &Context, shared: &Arc<Shared>, mut work: LatestWork) {
    // Turns of their own, so that they never crowd out a real apply.
    let semaphore = Arc::new(ApiSemaphore::default());
    let mut running = BTreeMap::<AppId, (Question, AbortOnDropHandle<()>)>::new();
    loop {
        let latest = work.borrow_and_update().clone();
        let asked =
            latest.iter().flat_map(|work| work.preflights.iter().map(|one| (&one.app, (one, &work.labels))));
        let asked = BTreeMap::from_iter(asked);
        let outdated = Vec::from_iter(
            running.extract_if(.., |app, ((one, labels), _)| asked.get(app) != Some(&(one, labels))),
        );
        for (app, (_, task)) in outdated {
            // It must have ended, or it could write its result back.
            task.abort();
            let _ = task.await;
            context.reporter.set_preflight(&app, None);
        }
        for (app, (one, labels)) in asked {
            running.entry(app.clone()).or_insert_with(|| {
                let question = (one.clone(), labels.clone());
                let checker = Checker::new(shared.clone());
                let task =
                    tokio::spawn(answer(context.clone(), checker, question.clone(), semaphore.clone()));
                (question, AbortOnDropHandle::new(task))
            });
        }
        if work.changed().await.is_err() {
            return;
        }
    }
}

async fn answer(context: Context, checker: Checker, (asked, labels): Question, semaphore: Arc<ApiSemaphore>) {
    let (app, copy) = (&asked.app, &asked.copy);
    let held = fetch(&context, app, &copy.revision, !asked.is_running).await;
    let render_input = RenderInput { app, copy, labels: &labels, bundle: &held.bundle };
    keep_checking(checker, &asked, render_input, &semaphore, &context.reporter, PACE).await;
}

async fn keep_checking(
    mut checker: Checker,
    asked: &Preflight,
    render_input: RenderInput<'_>,
    semaphore: &ApiSemaphore,
    reporter: &Reporter,
    pace: Pace,
) {
    let (app, copy) = (&asked.app, &asked.copy);
    let mut verdict = Verdict::new(copy.revision.clone());
    let mut backoff = Backoff::up_to(LONGEST_RETRY);
    let mut expiry = Instant::now() + pace.lifetime;
    loop {
        let started = Instant::now();
        let checking = checker.check(asked, render_input);
        let mut check = Box::pin(semaphore.take(move || checking));
        let answer = match timeout_at(expiry, &mut check).await {
            Ok(answer) => answer,
            Err(_) => {
                verdict.expire();
                reporter.set_preflight(app, verdict.reported());
                check.await
            }
        };
        let may_change_soon = answer.may_change_soon();
        // The next would be as slow, and a pass would come and go with each.
        if started.elapsed() < pace.lifetime || answer.has_problem() {
            verdict.take(answer.into_result(copy.revision.clone()));
            reporter.set_preflight(app, verdict.reported());
        }
        if verdict.awaits_confirmation() {
            tokio::time::sleep(pace.confirm_after).await;
            continue;
        }
        expiry = Instant::now() + pace.lifetime;
        if may_change_soon {
            backoff.wait().await;
        } else {
            backoff.reset();
            sleep_until(started + pace.repeat.mul_f64(rand::random_range(0.8..1.0))).await;
        }
    }
}

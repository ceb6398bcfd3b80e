//! Carrying out assignments: one task for each app, so that one app's trouble delays no other.

mod cache;
mod converge;
mod observe;
mod operator_pvcs;
mod proxies;
mod resolve;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use outrigger_kube::semaphore;
use outrigger_model::session::{Intent, SiteCopy, Work};
use outrigger_model::{AppId, IpNet};
use tokio::{
    sync::watch,
    task::{AbortHandle, JoinSet},
};

pub use self::converge::fetch;
use crate::{
    apply::{Applier, CreationLocks},
    backoff::Backoff,
    inbox::LatestWork,
    member::{ApiError, Member, View},
    notify::set_if_changed,
    probe::Prober,
    record::Record,
    reporter::Reporter,
    revisions::Revisions,
    stored::{self, Obeyed},
};

#[derive(Clone)]
pub struct Context {
    pub member: Arc<dyn Member>,
    pub claims: Arc<CreationLocks>,
    pub semaphore: Arc<semaphore::ApiSemaphore>,
    pub cache: Arc<cache::RevisionCache>,
    pub revisions: Arc<dyn Revisions>,
    pub view: watch::Receiver<View>,
    pub prober: Arc<Prober>,
    pub reporter: Arc<Reporter>,
}

/// All that the hubs say about one site.
#[derive(Debug, Clone, PartialEq, Eq)]
struct SiteAssignment {
    intent: Intent,
    addresses: Vec<String>,
    probe_ranges: Vec<IpNet>,
    labels: BTreeMap<String, String>,
}

/// The part of an assignment that decides what is in the member.
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(clippy::large_enum_variant, reason = "nearly all are runs")]
enum Goal {
    Run { copy: SiteCopy, labels: BTreeMap<String, String> },
    Remove,
    Release,
}

impl SiteAssignment {
    fn goal(&self) -> Goal {
        match &self.intent {
            Intent::Run { copy, .. } => Goal::Run { copy: copy.clone(), labels: self.labels.clone() },
            Intent::Release => Goal::Release,
            Intent::Remove => Goal::Remove,
        }
    }
}

/// How the latest pass ended, and what it was for.
type LastPass = Option<(Goal, Result<(), ApiError>)>;

/// Returns only if a site's task fails, or the work's sender is gone.
pub async fn run_assignments(context: Context, mut work: LatestWork) {
    let mut tasks = JoinSet::new();
    let mut sites = BTreeMap::<AppId, (watch::Sender<SiteAssignment>, AbortHandle)>::new();
    let mut obeyed: Option<Arc<Work>> = None;
    let mut backoff = Backoff::up_to(Duration::from_secs(1));
    let mut last_error = None;
    loop {
        let latest = work.borrow_and_update().clone();
        let is_new = |latest: &Arc<Work>| {
            obeyed.as_ref().is_none_or(|old| {
                (&old.assignments, &old.addresses, &old.probe_ranges, &old.labels)
                    != (&latest.assignments, &latest.addresses, &latest.probe_ranges, &latest.labels)
            })
        };
        if let Some(latest) = latest.filter(is_new) {
            // First, so that after a restart no hub that is behind can undo what is done next.
            let stored =
                stored::store(&*context.member, &Record::Epoch, &Obeyed { epoch: latest.epoch }).await;
            if let Err(error) = stored {
                if last_error.replace(error.clone()).as_ref() != Some(&error) {
                    tracing::warn!(%error, "new assignments wait until their epoch is stored");
                }
                backoff.wait().await;
                continue;
            }
            backoff.reset();
            last_error = None;
            let mut unassigned = std::mem::take(&mut sites);
            for assignment in &latest.assignments {
                let app = &assignment.app;
                let wanted = SiteAssignment {
                    intent: assignment.intent.clone(),
                    addresses: latest.addresses.clone(),
                    probe_ranges: latest.probe_ranges.clone(),
                    labels: latest.labels.clone(),
                };
                let (assigned, task) =
                    unassigned.remove(app).or_else(|| sites.remove(app)).unwrap_or_else(|| {
                        let (assigned, receiver) = watch::channel(wanted.clone());
                        (assigned, tasks.spawn(run_site(context.clone(), app.clone(), receiver)))
                    });
                set_if_changed(&assigned, wanted);
                sites.insert(app.clone(), (assigned, task));
            }
            // Their objects and inventories stay. They must have ended before they leave the report.
            unassigned.values().for_each(|(_, task)| task.abort());
            for _ in 0..unassigned.len() {
                if !matches!(tasks.join_next().await, Some(Err(error)) if error.is_cancelled()) {
                    return;
                }
            }
            unassigned.keys().for_each(|app| context.reporter.set_site(app, None));
            obeyed = Some(latest);
        }
        tokio::select! {
            Ok(()) = work.changed() => {}
            Some(_) = tasks.join_next() => return,
            else => return,
        }
    }
}

async fn run_site(context: Context, app: AppId, assigned: watch::Receiver<SiteAssignment>) {
    let applier = Applier::new(context.member.clone(), context.claims.clone(), app.clone());
    let installed = applier.subscribe();
    let (last_pass, passes) = watch::channel(None);
    tokio::select! {
        () = observe::report(&context, &app, assigned.clone(), installed, passes) => {}
        () = converge::keep_converged(&context, &app, applier, assigned, last_pass) => {}
    }
}

//! The controller of AppBackups: asks the fleet for each one's backup, and reports how that went.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::Result;
use futures::{StreamExt, stream::FuturesUnordered};
use jiff::Timestamp;
use kube::{CustomResourceExt, ResourceExt, runtime::watcher::Event};
use outrigger_api::{AppBackup, AppBackupStatus, Status};
use outrigger_kube::semaphore::ApiSemaphore;
use outrigger_model::status::{Condition, READY, STALLED, conditions};
use outrigger_model::{AppId, Backup, Fleet, Hook};

use super::{
    Context,
    api::{describe, is_overtaken},
    status::{stalled, stamp, waiting},
};
use crate::rules::Declaration;

const POLL: Duration = Duration::from_secs(1);
const MAX_RUNNING: usize = 256;

/// An AppBackup's namespace, name and UID.
type Entry = (String, String, Option<String>);

pub async fn run(context: Arc<Context>) {
    let mut events = context.cluster.watch(AppBackup::api_resource());
    // Those that may not have ended; and the UIDs of those that have.
    let (mut open, mut ended) = (BTreeSet::new(), BTreeSet::new());
    // Each is reconciled beside the others, so that one behind a slow webhook holds up none.
    let semaphore = ApiSemaphore::default();
    let mut running = FuturesUnordered::new();
    // Those that this round has yet to start. With very many, a round outlasts several ticks.
    let mut due = Vec::new();
    let mut started = BTreeSet::new();
    let attempt = |entry: Entry| {
        let (context, semaphore) = (&context, &semaphore);
        async move {
            let (namespace, name, _) = &entry;
            let outcome = semaphore.take(|| reconcile(context, namespace, name)).await;
            (entry, outcome)
        }
    };
    let mut ticks = tokio::time::interval(POLL);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        while running.len() < MAX_RUNNING
            && let Some(entry) = due.pop()
        {
            started.insert(Entry::clone(&entry));
            running.push(attempt(entry));
        }
        tokio::select! {
            Some(event) = events.next() => match event {
                Event::Apply(object) | Event::InitApply(object) if !ended.contains(&object.uid()) => {
                    open.insert((object.namespace().unwrap_or_default(), object.name_any(), object.uid()));
                }
                Event::Delete(object) => {
                    open.remove(&(object.namespace().unwrap_or_default(), object.name_any(), object.uid()));
                    ended.remove(&object.uid());
                }
                _ => {}
            },
            _ = ticks.tick(), if !open.is_empty() && due.is_empty() => due.extend(open.difference(&started).cloned()),
            Some((entry, outcome)) = running.next() => {
                started.remove(&entry);
                let (namespace, name, uid) = &entry;
                match outcome {
                    Ok(true) if open.remove(&entry) => drop(ended.insert(uid.clone())),
                    Err(error) if !is_overtaken(&error) => tracing::warn!("AppBackup {namespace}/{name}: {}", describe(&error)),
                    _ => {}
                }
            }
        }
    }
}

/// Returns whether it needs nothing more.
async fn reconcile(Context { cluster, declarer, .. }: &Context, namespace: &str, name: &str) -> Result<bool> {
    let Some(mut object) = cluster.get_backup(namespace, name).await? else { return Ok(true) };
    let previous = object.status.take().unwrap_or_default();
    let has_ended = |status: &AppBackupStatus| {
        let holds =
            |kind| status.common.conditions.iter().any(|one| one.kind == kind && one.status == "True");
        holds(READY) || holds(STALLED)
    };
    let Some(fleet) = declarer.current_fleet().filter(|_| !has_ended(&previous)) else {
        return Ok(has_ended(&previous));
    };
    let (id, uid) = (AppId::new(namespace, &object.spec.app)?, object.uid().unwrap_or_default());
    let (found, backup) = match declarer.why_ignored(&fleet) {
        Some(_) if fleet.source.is_none() => return Ok(false),
        Some(message) => (stalled("Ignored", &message), None),
        None => {
            if obstacle(&fleet, &id).is_none() {
                let request =
                    Declaration::RequestBackup { id: id.clone(), name: name.to_owned(), uid: uid.clone() };
                declarer.intake.declare(&declarer.source, request).await?;
            }
            let fleet = declarer.fleet();
            let mut backups = fleet.apps.get(&id).into_iter().flat_map(|app| &app.plan.lifecycle.backups);
            let backup = backups.find(|backup| backup.request.as_ref() == Some(&uid));
            (progress(&fleet, &id, backup), backup.map(|backup| backup.name.clone()))
        }
    };
    let generation = object.metadata.generation.unwrap_or_default();
    let conditions =
        found.into_iter().map(|one| stamp(one, &previous.common, generation, Timestamp::now())).collect();
    let status = AppBackupStatus { common: Status { observed_generation: generation, conditions }, backup };
    if status != previous {
        cluster.set_backup_status(&object, &status).await?;
    }
    Ok(has_ended(&status))
}

/// The app may have been applied along with the AppBackup, so neither of these ends it.
fn obstacle(fleet: &Fleet, id: &AppId) -> Option<String> {
    match fleet.apps.get(id) {
        None => Some(format!("there is no GlobalApp {id}; create it")),
        Some(app) => (!app.spec.hooks.contains_key(&Hook::Backup))
            .then(|| format!("{id} has no spec.hooks.backup; add one")),
    }
}

fn progress(fleet: &Fleet, id: &AppId, backup: Option<&Backup>) -> Vec<Condition> {
    let Some(taken) = backup.and_then(|backup| backup.taken.as_ref()) else {
        let message = obstacle(fleet, id)
            .unwrap_or_else(|| "it is running, or waits for its turn or for an active site".to_owned());
        return waiting("Pending", &message);
    };
    match &taken.failure {
        None => conditions(Ok(("Succeeded", format!("taken in {}", taken.cluster))), None, None),
        Some(failure) => stalled(
            "Failed",
            &format!("it failed in {}: {failure}; create another to try again", taken.cluster),
        ),
    }
}

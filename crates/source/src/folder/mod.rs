//! A folder of YAML or JSON files as the source.

mod absence;
mod catalog;
mod scan;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context;
use outrigger_api::Kind;
use outrigger_model::{Fleet, SourceId, Subject};

use self::{
    absence::Absences,
    catalog::{Catalog, FILE},
    scan::Files,
};
use crate::{
    DeclareError, Intake, Survey,
    backoff::Backoff,
    declarer::{Declarer, Outcome},
    key::Key,
    rules::{self, Departure},
};

/// Also the least time for which a resource must be absent before it is deleted.
const SCAN_INTERVAL: Duration = Duration::from_millis(500);
const FOLDER: &str = "Folder";

pub async fn run(path: &Path, intake: Arc<dyn Intake>) -> anyhow::Result<()> {
    let mut folder = Folder::open(path, intake)?;
    loop {
        folder.pass(Instant::now()).await?;
        tokio::time::sleep(SCAN_INTERVAL).await;
    }
}

pub fn survey(path: &Path) -> anyhow::Result<Survey> {
    let ((root, id), mut files) = (locate(path)?, Files::new());
    scan::scan(&root, &mut files, Instant::now()).map_err(anyhow::Error::msg)?;
    let Catalog { resources, bad_files } = Catalog::new(&files);
    let resources = resources.into_iter().map(|(key, declaration)| (key.subject(), declaration));
    let bad_files = bad_files.into_iter().map(|(file, cause)| (file, Err(cause)));
    Ok(Survey { id, resources: resources.chain(bad_files).collect() })
}

fn locate(path: &Path) -> anyhow::Result<(PathBuf, SourceId)> {
    let root = (path.read_dir().and_then(|_| path.canonicalize()))
        .with_context(|| format!("could not read the source folder {}", path.display()))?;
    let id = SourceId(format!("folder:{}", root.display()));
    Ok((root, id))
}

struct Folder {
    root: PathBuf,
    declarer: Declarer,
    files: Files,
    catalog: Catalog,
    absences: Absences,
    /// The last try of each resource, as it now reads.
    tries: BTreeMap<Key, Try>,
    last_fleet: Arc<Fleet>,
    ignored: Option<String>,
}

struct Try {
    outcome: Outcome,
    backoff: Backoff,
    retry_at: Instant,
}

impl Folder {
    fn open(path: &Path, intake: Arc<dyn Intake>) -> anyhow::Result<Self> {
        let (root, source) = locate(path)?;
        Ok(Self {
            declarer: Declarer { intake, source },
            root,
            files: Files::new(),
            catalog: Catalog::default(),
            absences: Absences::default(),
            tries: BTreeMap::new(),
            last_fleet: Arc::default(),
            ignored: None,
        })
    }

    async fn pass(&mut self, now: Instant) -> anyhow::Result<()> {
        let listed = self.rescan(now).await?;
        let Some(fleet) = self.declarer.current_fleet() else {
            self.tries.clear();
            return Ok(());
        };
        let ignored = self.declarer.why_ignored(&fleet);
        if let Some(why) = ignored.as_ref().filter(|_| ignored != self.ignored) {
            tracing::warn!("{} is {why}", self.root.display());
        }
        self.ignored = ignored;
        if self.ignored.is_some() {
            // Once promoted, it declares all afresh, and deletes nothing that it lost meanwhile.
            (self.tries, self.absences) = Default::default();
        }
        if self.ignored.is_none()
            && let Err(error) = self.declare(fleet, listed, now).await
        {
            tracing::warn!("could not declare what is in {}; trying again: {error}", self.root.display());
        }
        Ok(())
    }

    /// The inner error says why the folder could not be listed.
    async fn rescan(&mut self, now: Instant) -> anyhow::Result<Result<(), String>> {
        let (root, mut files) = (self.root.clone(), std::mem::take(&mut self.files));
        let scanning = tokio::task::spawn_blocking(move || {
            let catalog =
                scan::scan(&root, &mut files, now).map(|changed| changed.then(|| Catalog::new(&files)));
            (files, catalog)
        });
        let (files, scanned) = scanning.await.context("the scan of the source folder stopped")?;
        self.files = files;
        match scanned {
            Err(cause) => {
                self.absences.note_failed_scan();
                return Ok(Err(cause));
            }
            Ok(None) => {}
            Ok(Some(catalog)) => {
                self.tries.retain(|key, _| catalog.resources.get(key) == self.catalog.resources.get(key));
                self.catalog = catalog;
            }
        }
        self.absences.note_scan(&self.catalog);
        Ok(Ok(()))
    }

    async fn declare(
        &mut self,
        fleet: Arc<Fleet>,
        listed: Result<(), String>,
        now: Instant,
    ) -> Result<(), DeclareError> {
        self.declarer.refuse(Subject::new(FOLDER, self.root.display()), listed.clone().err()).await?;
        if listed.is_err() {
            return Ok(());
        }
        let last_fleet = std::mem::replace(&mut self.last_fleet, fleet.clone());
        if rules::claims_changed(&last_fleet, &fleet) {
            self.tries.retain(|_, last| !last.outcome.is_worth_retrying());
        }
        self.put_resources(&fleet, now).await;
        for (key, departure) in self.absences.departures(&self.catalog, rules::expected(&fleet)) {
            self.declarer.depart(&key, departure).await?;
            if departure == Departure::Deleted {
                self.absences.forget(&key);
            }
        }
        let is_file = |subject: &&Subject| subject.0.split_once(' ').is_some_and(|(kind, _)| kind == FILE);
        for subject in fleet.refusals.keys().filter(is_file).chain(self.catalog.bad_files.keys()) {
            self.declarer.refuse(subject.clone(), self.catalog.bad_files.get(subject).cloned()).await?;
        }
        Ok(())
    }

    async fn put_resources(&mut self, fleet: &Fleet, now: Instant) {
        for (key, wanted) in &self.catalog.resources {
            let last = self.tries.get(key);
            if last.is_none_or(|last| last.is_due(fleet, key, now)) {
                let mut backoff = last.map(|last| last.backoff).unwrap_or_default();
                let outcome = self.declarer.submit(key, wanted.clone()).await;
                if let Outcome::Unavailable(cause) = &outcome {
                    tracing::info!("{key} is waiting: {cause}");
                }
                self.tries
                    .insert(key.clone(), Try { outcome, retry_at: now + backoff.after_failure(), backoff });
            }
            // An app is placed among the members that are there when it is declared.
            let is_waiting =
                self.tries.get(key).is_some_and(|last| matches!(last.outcome, Outcome::Unavailable(_)));
            if is_waiting && key.kind != Kind::GlobalApp {
                return;
            }
        }
    }
}

impl Try {
    fn is_due(&self, fleet: &Fleet, key: &Key, now: Instant) -> bool {
        let is_refused = fleet.refusals.contains_key(&key.subject());
        let is_shown = match self.outcome {
            Outcome::Accepted => rules::is_declared(fleet, key) && !is_refused,
            Outcome::Invalid(_) => is_refused,
            _ => false,
        };
        !is_shown && now >= self.retry_at
    }
}

//! The hub as its source sees it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use futures::FutureExt;
use outrigger_manifests::Bundle;
use outrigger_model::traffic::Pins;
use outrigger_model::{ClusterName, Declaration, Fleet, MAX_REVISION_BYTES, SourceId};
use outrigger_source::{DeclareError, Intake, Source};
use outrigger_state::{Change, Rejection, Revision};
use tokio::sync::watch;

use crate::{
    commit::{CommitError, command},
    exemptions,
    hub::Hub,
    seal::Seal,
    source_readers::READ_WITHIN,
};

const ACTOR: &str = "source";
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[async_trait]
impl Intake for Hub {
    fn fleet(&self) -> watch::Receiver<Arc<Fleet>> {
        self.fleet.subscribe()
    }

    fn pins(&self) -> watch::Receiver<Arc<Pins>> {
        self.traffic.pins.subscribe()
    }

    fn is_current(&self) -> bool {
        Hub::is_current(self)
    }

    fn claims_source(&self) -> bool {
        self.identity.claims_source
    }

    fn last_report_age(&self, cluster: &ClusterName) -> Option<Duration> {
        self.liveness().agents.age(cluster, self.now())
    }

    fn primary_source_name(&self, fleet: &Fleet) -> Option<String> {
        self.source_readers.primary_name(fleet)
    }

    fn note_read(&self, source: &SourceId) {
        self.source_readers.record(&self.identity.name, &source.0);
        self.source_readers.note_read(&self.identity.name, Some(self.now()));
    }

    async fn declare(
        &self,
        source: &SourceId,
        declaration: Declaration<Vec<u8>>,
    ) -> Result<(), DeclareError> {
        self.note_read(source);
        self.group().map_err(CommitError::from)?;
        if !Hub::is_current(self) {
            return Err(DeclareError::Unavailable(
                "this hub is not in touch with a leader; see `outrigger hub list`".to_owned(),
            ));
        }
        if self.view().source.is_none() && self.identity.claims_source {
            self.commit(&command(ACTOR, None, Change::ClaimSource { source: source.clone() })).await?;
        }

        // Most declarations repeat what the fleet has, so the objects are only sealed and weighed once they are needed.
        let (fleet, seal) = (self.view(), self.seal());
        let (mut declaration, plain) = identify(&fleet, &seal, declaration);
        if let Declaration::PutApp { id, spec, objects, .. } = &mut declaration {
            let is_folder = matches!(self.settings.source, Some(Source::Folder(_)));
            spec.apply_policy.prune_delay =
                if is_folder && fleet.keeps_data() { self.settings.prune_delay } else { Duration::ZERO };
            spec.apply_policy.is_restricted &= fleet.keeps_data();
            exemptions::check(&fleet, id, spec, &objects.id).map_err(DeclareError::Refused)?;
        }
        if let Declaration::PutZone { name, zone } = &mut declaration {
            (seal.seal_secrets(zone, fleet.dns.zones.get(name)))
                .map_err(|error| DeclareError::Unavailable(format!("cannot seal its secrets: {error:#}")))?;
        }
        outrigger_state::check_declaration(&fleet, source, &declaration).map_err(CommitError::Rejected)?;
        if !outrigger_state::would_change(&fleet, &declaration) {
            return Ok(());
        }
        drop(fleet);
        let permit = self
            .limits
            .declared_bytes
            .clone()
            .acquire_many_owned(plain.len().min(MAX_REVISION_BYTES) as u32)
            .await;
        if let Declaration::PutApp { id: app, objects: revision, .. } = &mut declaration {
            let (id, app) = (revision.id.clone(), app.clone());
            let prepare = move || {
                let bundle = Bundle::from_json(&plain).map_err(anyhow::Error::msg)?;
                let mut footprint = bundle.footprint(app.namespace());
                footprint.contents = Some(seal.contents(&bundle, app.namespace()));
                Ok((seal.seal(&id, &plain)?, Some(Arc::new(footprint))))
            };

            (revision.objects, revision.footprint) =
                self.limits.on_a_thread(prepare).await.map_err(|error| {
                    DeclareError::Unavailable(format!("cannot seal its objects: {error:#}"))
                })?;
        }
        let began = Instant::now();
        self.commit(&command(ACTOR, None, Change::Declare { source: source.clone(), declaration })).await?;
        // Revisions then fill the log for at most half of the time, so a decision seldom waits behind a large one.
        let pause = tokio::time::sleep(began.elapsed().min(LONGEST_PAUSE));
        tokio::spawn(pause.map(|()| drop(permit)));
        Ok(())
    }
}

/// Puts an id in the place of an app's objects, and returns those beside it.
pub fn identify(
    fleet: &Fleet,
    seal: &Seal,
    declaration: Declaration<Vec<u8>>,
) -> (Declaration<Revision>, Vec<u8>) {
    let app = match &declaration {
        Declaration::PutApp { id, .. } => Some(id.clone()),
        _ => None,
    };
    let mut plain = Vec::new();
    let declaration = declaration.map_objects(|objects| {
        plain = objects;
        Revision::unsealed(
            app.map_or_else(|| seal.lasting_id(&plain), |app| seal.revision_id(fleet, &app, &plain)),
        )
    });
    (declaration, plain)
}

impl From<CommitError> for DeclareError {
    fn from(error: CommitError) -> Self {
        match error {
            CommitError::Rejected(Rejection::NotTheSource) => Self::NotTheSource,
            CommitError::Rejected(
                Rejection::HostnameTaken { .. }
                | Rejection::DomainTaken { .. }
                | Rejection::NameNotAllowed(_)
                | Rejection::WriterChanged
                | Rejection::UpgradeUnfinished(_),
            )
            | CommitError::TooLarge => Self::Refused(error.to_string()),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

impl Hub {
    /// Whether no hub that this one hears is reading the primary source, so that no edit of it takes effect.
    pub fn is_source_unread(&self) -> bool {
        let (fleet, now) = (self.view(), self.now());
        let Some(primary) = fleet.source.as_ref().filter(|_| now.0 >= READ_WITHIN) else { return false };
        let (readers, liveness) = (&self.source_readers, self.liveness());
        let mut heard =
            fleet.hubs.keys().filter(|hub| **hub == self.identity.name || liveness.is_reachable(hub, now));
        !heard.any(|hub| {
            // A hub of the first release does not say.
            let may_be =
                liveness.formats.get(hub).is_some_and(|format| *format < outrigger_state::FORMAT.into());
            may_be || (readers.source_of(hub) == primary.0 && readers.is_reading(hub, now))
        })
    }
}

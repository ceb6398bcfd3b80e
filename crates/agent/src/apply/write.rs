//! Bringing one object to its manifest, with no request if it is there already.

use outrigger_manifests::text;
use serde_json::json;

use super::{
    manifest::Manifest,
    prepare::explain_refusal,
    sharing::{body_for, handover, last_editor},
};
use crate::member::{Actor, ApiError, Live, Member, Write, fingerprint};

const RECREATE_ANNOTATION: &str = "outrigger.dev/recreate";
/// Its controller may be writing its status at the same moment.
const HANDOVER_TRIES: usize = 5;

/// What an object was last made into, and from what.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Written {
    manifest: u64,
    pub stamp: u64,
    /// The fingerprint of its `resourceVersion`.
    pub version: u64,
}

pub struct Outcome {
    pub live: Live,
    pub written: Written,
    /// What someone had done to it, if that was undone.
    pub drift: Option<String>,
}

pub struct Writer<'a> {
    pub member: &'a dyn Member,
    pub actor: &'a Actor,
    pub app: &'a str,
}

impl Writer<'_> {
    pub async fn write(
        &self,
        manifest: &Manifest,
        before: Option<&Live>,
        last: Option<Written>,
    ) -> Result<Outcome, ApiError> {
        let wanted = fingerprint(&(&manifest.body, manifest.floor, &manifest.ignored));
        let last = last.filter(|last| last.manifest == wanted);
        let live = match before {
            Some(before) if last.is_some_and(|last| last.stamp == before.stamp()) => before.clone(),
            _ => self.send(manifest, before).await.map_err(|error| explain_refusal(error, self.actor))?,
        };
        let drift = last.and_then(|_| match before {
            None => Some("deleted".to_owned()),
            Some(before) if !before.differs_from(&live) => None,
            Some(before) => {
                Some(last_editor(before).map_or("changed".to_owned(), |who| format!("changed by {who}")))
            }
        });
        Ok(Outcome {
            written: Written { manifest: wanted, stamp: live.stamp(), version: fingerprint(&live.version()) },
            live,
            drift,
        })
    }

    async fn send(&self, manifest: &Manifest, before: Option<&Live>) -> Result<Live, ApiError> {
        let (actor, object) = (manifest.actor(self.actor), &manifest.object);
        let Some(before) = before else {
            return self.member.write(actor, object, Write::Apply(&manifest.body)).await;
        };
        let is_adopting = before.owner() != Some(self.app);
        let body = body_for(manifest, before, is_adopting);
        match self.member.write(actor, object, Write::Apply(&body)).await {
            Ok(live) if is_adopting => self.take_over(manifest, live).await,
            Err(ApiError::Immutable(_)) if may_recreate(manifest, is_adopting) => {
                self.member.delete(actor, object, before.uid()).await?;
                tracing::info!(app = self.app, object = %object.key, "deleted, to be made again");
                match self.member.get(actor, object).await? {
                    Some(_) => Err(ApiError::Waiting("it is being deleted, to be made again".into())),
                    None => self.member.write(actor, object, Write::Apply(&manifest.body)).await,
                }
            }
            Err(ApiError::Immutable(fields)) => Err(ApiError::Rejected(format!(
                "{fields} cannot be changed; undo that, or annotate the manifest with {RECREATE_ANNOTATION}: \"true\" \
                 to have the object deleted and made again"
            ))),
            outcome => outcome,
        }
    }

    /// For a Job that has run. Unlike an apply, this cannot make it again.
    pub async fn relabel(&self, manifest: &Manifest, live: Option<&Live>) -> Result<(), ApiError> {
        let Some(live) = live else { return Ok(()) };
        let (wanted, found) = (&manifest.body["metadata"], &live.0["metadata"]);
        let has_all = |field: &&str| {
            wanted[field].as_object().into_iter().flatten().all(|(key, value)| found[field][key] == *value)
        };
        if ["labels", "annotations"].iter().all(has_all) {
            return Ok(());
        }
        let patch = json!({"metadata": {"labels": wanted["labels"], "annotations": wanted["annotations"]}});
        self.member.write(self.actor, &manifest.object, Write::Merge(&patch)).await.map(drop)
    }

    async fn take_over(&self, manifest: &Manifest, mut live: Live) -> Result<Live, ApiError> {
        for _ in 0..HANDOVER_TRIES {
            let Some(patch) = handover(&live) else { break };
            live = match self.member.write(self.actor, &manifest.object, Write::Merge(&patch)).await {
                Err(ApiError::Unavailable(_)) => {
                    self.member.get(self.actor, &manifest.object).await?.unwrap_or(live)
                }
                patched => patched?,
            };
        }
        Ok(live)
    }
}

/// A Job is only ever written to when it has changed, and is then meant to run again.
fn may_recreate(manifest: &Manifest, is_adopting: bool) -> bool {
    text(&manifest.body["metadata"]["annotations"][RECREATE_ANNOTATION]) == "true"
        || (manifest.key().is_job() && !is_adopting)
}

//! Everything that is checked before a revision may change the member. It only reads.

use std::collections::BTreeMap;

use outrigger_manifests::{Bundle, Moment, missing_keys, moment, removal};
use outrigger_model::session::SiteCopy;
use outrigger_model::{AppId, joined};

use super::{
    concurrently,
    manifest::{Manifest, check_unique},
    pod_security::check_pods,
    restarts::{mark_of, set_mark},
    tenancy::check_tenancy,
};
use crate::{
    member::{Actor, ApiError, Live, Member},
    object::ObjectKey,
    record::Record,
};

/// One site's copy of a revision, in one member.
#[derive(Clone, Copy)]
pub struct RenderInput<'a> {
    pub app: &'a AppId,
    pub copy: &'a SiteCopy,
    pub labels: &'a BTreeMap<String, String>,
    pub bundle: &'a Bundle,
}

pub struct Placed {
    pub manifests: Vec<Manifest>,
    /// Those whose kind the member does not serve: `Waiting` if the revision brings its CRD.
    pub unserved: Vec<(ObjectKey, ApiError)>,
}

/// An object to apply, and what is there now.
pub type Step = (Manifest, Option<Live>);

impl RenderInput<'_> {
    pub fn actor(&self) -> Actor {
        Actor::of(self.app, self.copy.apply_policy.service_account.as_deref(), self.copy.trusted)
    }

    pub async fn place(&self, member: &dyn Member) -> Result<Placed, ApiError> {
        let (home, only) = (self.app.namespace(), member.only_namespaces());
        if !only.is_empty() && !only.iter().any(|namespace| namespace == home) {
            return Err(ApiError::Rejected(format!(
                "this cluster's agent is confined to other namespaces than {home}"
            )));
        }
        let mut read = Manifest::read_all(self).map_err(ApiError::Rejected)?;
        self.assign_writer_role(member, &mut read).await?;
        if self.copy.is_strict {
            read.retain(|manifest| moment(&manifest.body) != Moment::Other);
            let bodies = read.iter().map(|manifest| &manifest.body);
            let missing = missing_keys(bodies, &self.bundle.directions.ignored, home);
            if !missing.is_empty() {
                return Err(ApiError::Rejected(joined(missing, "; ")));
            }
        }
        let kind = |manifest: &Manifest| (manifest.object.api_version(), manifest.key().kind.clone());
        let examples: BTreeMap<_, _> =
            read.iter().map(|manifest| (kind(manifest), manifest.object.clone())).collect();
        let found = concurrently(examples.values().map(|object| member.scope(object)).collect()).await;
        let scopes: BTreeMap<_, _> = examples.into_keys().zip(found).collect();
        let (mut manifests, mut unserved) = (Vec::new(), Vec::new());
        for manifest in read {
            match scopes.get(&kind(&manifest)).cloned().unwrap_or(Ok(None)) {
                Ok(Some(scope)) => manifests.push(manifest.place(scope)),
                Ok(None) => unserved.push((manifest.key().clone(), unknown_kind(&manifest))),
                // An aggregated API may be served by one of this very app's pods.
                Err(ApiError::Unavailable(_)) if manifest.is_of_own_kind => {
                    unserved.push((manifest.key().clone(), unknown_kind(&manifest)))
                }
                Err(error) => return Err(error.about(manifest.key())),
            }
        }
        check_unique(&manifests).map_err(ApiError::Rejected)?;
        if !self.copy.trusted {
            check_tenancy(self.app, self.copy, member.own_namespace(), &manifests)
                .map_err(ApiError::Rejected)?;
        }
        for manifest in &manifests {
            check_pods(self.app, self.copy, &manifest.title, &manifest.body).map_err(ApiError::Rejected)?;
        }
        if !manifests.iter().any(|manifest| manifest.key().is_namespace() && manifest.key().name == home) {
            manifests.push(Manifest::namespace(self.app).map_err(ApiError::Rejected)?);
        }
        Ok(Placed { manifests, unserved })
    }

    /// Fails if any object is another's. A namespace that someone else made is used, and not written to.
    pub async fn look_up(&self, member: &dyn Member, manifests: Vec<Manifest>) -> Result<Looked, ApiError> {
        let actor = self.actor();
        let requests = manifests.iter().map(|manifest| match manifest.is_implied {
            true => member.get_recent(manifest.actor(&actor), &manifest.object),
            false => member.get(manifest.actor(&actor), &manifest.object),
        });
        let found = concurrently(requests.collect()).await;
        let mut looked = Looked::default();
        for (mut manifest, found) in manifests.into_iter().zip(found) {
            match found {
                Ok(Some(live)) if manifest.key().is_namespace() && live.is_terminating() => {
                    return Err(ApiError::Waiting(format!(
                        "{} is being deleted; `kubectl describe` shows what holds that up",
                        manifest.key()
                    )));
                }
                Ok(Some(live))
                    if manifest.is_implied || !self.may_write(member, manifest.key(), &live).await? => {}
                Ok(live) => {
                    // Taking the mark away would restart its pods.
                    if let Some(mark) =
                        live.as_ref().map(|live| mark_of(&live.0)).filter(|mark| !mark.is_empty())
                    {
                        set_mark(&mut manifest.body, mark);
                    }
                    self.keep_pod_security(&mut manifest, live.as_ref());
                    looked.steps.push((manifest, live));
                }
                // Reading it may need the app's own conversion webhook, which must not hold up its pods.
                Err(ApiError::Waiting(cause) | ApiError::Unavailable(cause)) if manifest.is_of_own_kind => {
                    looked.unread.push((manifest.key().clone(), ApiError::Unavailable(cause)))
                }
                Err(error) => return Err(explain_refusal(error, &actor).about(manifest.key())),
            }
        }
        Ok(looked)
    }

    async fn may_write(&self, member: &dyn Member, key: &ObjectKey, live: &Live) -> Result<bool, ApiError> {
        if live.owner() == Some(self.app.as_str()) {
            // A protected claim stays terminating for as long as its pods run, which must not block the rest.
            if live.is_terminating() && !key.is("", "PersistentVolumeClaim") {
                return Err(ApiError::Waiting(format!("{key} is still being deleted")));
            }
            return Ok(true);
        }
        // An app that has left this cluster holds nothing here, whatever it left behind.
        let mut rival = live.owner().and_then(|owner| owner.parse::<AppId>().ok());
        if let Some(app) = &rival
            && member.read_record(&Record::Inventory(app.clone())).await?.is_none()
        {
            rival = None;
        }
        let refuse = |cause: String| Err(ApiError::Rejected(format!("{key} {cause}")));
        let sets_limits = key.is("", "ResourceQuota") || key.is("", "LimitRange") || key.is_namespace();
        let may_adopt = self.copy.apply_policy.adopts && (self.copy.trusted || !sets_limits);
        match rival {
            None if may_adopt => Ok(true),
            _ if key.is_namespace() => Ok(false),
            // Kubernetes makes it in every namespace, so an app that declares it could never be the first.
            None if key.is("", "ServiceAccount") && key.name == "default" => Ok(true),
            Some(rival) => refuse(format!("belongs to the app {rival}; rename one of them")),
            None if self.copy.apply_policy.adopts => {
                refuse("limits the namespace, and only a trusted app may adopt it".into())
            }
            None => refuse(
                "already exists and is not this app's; delete it, or set spec.adoptionPolicy to IfUnowned"
                    .into(),
            ),
        }
    }
}

#[derive(Default)]
pub struct Looked {
    pub steps: Vec<Step>,
    pub unread: Vec<(ObjectKey, ApiError)>,
}

fn unknown_kind(manifest: &Manifest) -> ApiError {
    let (kind, api_version) = (&manifest.key().kind, manifest.object.api_version());
    if let Some(removal) = removal(&api_version, kind) {
        return ApiError::Rejected(removal);
    }
    match manifest.is_of_own_kind {
        true => ApiError::Waiting(format!("{api_version} is not served yet")),
        false => {
            ApiError::Rejected(format!("this cluster has no kind {kind} in {api_version}; install its CRD"))
        }
    }
}

pub fn explain_refusal(error: ApiError, actor: &Actor) -> ApiError {
    let remedy = match actor {
        Actor::Agent => "add the kind to the chart's agent.extraRules",
        Actor::Trusted => "widen the chart's agent.trustedRole",
        Actor::Account { .. } => "grant that to spec.serviceAccountName",
    };
    match error {
        ApiError::Rejected(cause) if cause.contains("is forbidden: User") => {
            ApiError::Rejected(format!("{cause}; {remedy}"))
        }
        other => other,
    }
}

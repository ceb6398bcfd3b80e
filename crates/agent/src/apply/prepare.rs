//! Everything that is checked before a revision may change the member.

use std::collections::BTreeMap;

use outrigger_model::AppId;
use serde_json::Value;

use super::{
    concurrently,
    manifest::{Manifest, check_tenancy, check_unique},
};
use crate::member::{ApiError, Existing, Member};

pub struct Prepared {
    /// What to apply. A namespace that someone else made is not among them.
    pub manifests: Vec<Manifest>,
    /// Why some objects must wait for a later pass.
    pub held_back: Option<ApiError>,
}

pub async fn prepare(
    member: &dyn Member,
    app: &AppId,
    bodies: &[Value],
    trusted: bool,
) -> Result<Prepared, ApiError> {
    let read = bodies.iter().enumerate().map(|(position, body)| Manifest::read(app, position, body));
    let read: Vec<_> = read.collect::<Result<_, _>>().map_err(ApiError::Rejected)?;
    let (mut manifests, unknown) = place(member, read).await?;
    check_unique(&manifests).map_err(ApiError::Rejected)?;
    let mut held_back = unknown.first().map(|manifest| unknown_kind(manifest, &manifests));
    if !trusted {
        check_tenancy(app, member.own_namespace(), &manifests).map_err(ApiError::Rejected)?;
        // Its scope is unknown too. Only a trusted app goes ahead, as it may be installing that kind.
        held_back.take().map_or(Ok(()), Err)?;
    }

    let home = Manifest::namespace(app).map_err(ApiError::Rejected)?;
    let implied =
        (!manifests.iter().any(|manifest| manifest.key() == home.key())).then(|| home.key().clone());
    if implied.is_some() {
        manifests.push(home);
    }
    let found = concurrently(manifests.iter().map(|manifest| member.get(&manifest.object)).collect()).await;
    let mut wanted = Vec::new();
    for (manifest, found) in manifests.into_iter().zip(found) {
        let found = found.map_err(|error| error.about(manifest.key()))?;
        let is_implied = implied.as_ref() == Some(manifest.key());
        if may_apply(app, &manifest, found.as_ref())? && !(is_implied && found.is_some()) {
            wanted.push(manifest);
        }
    }
    Ok(Prepared { manifests: wanted, held_back })
}

/// Splits the manifests into those whose kind the member serves, now placed, and the rest.
async fn place(member: &dyn Member, read: Vec<Manifest>) -> Result<(Vec<Manifest>, Vec<Manifest>), ApiError> {
    let kind = |manifest: &Manifest| (manifest.object.api_version(), manifest.key().kind.clone());
    let examples: BTreeMap<_, _> =
        read.iter().map(|manifest| (kind(manifest), manifest.object.clone())).collect();
    let found = concurrently(examples.values().map(|object| member.scope(object)).collect()).await;
    let scopes: BTreeMap<_, _> = examples.into_keys().zip(found).collect();
    let (mut placed, mut unknown) = (Vec::new(), Vec::new());
    for manifest in read {
        match scopes.get(&kind(&manifest)).cloned().unwrap_or(Ok(None)) {
            Ok(Some(scope)) => placed.push(manifest.place(scope)),
            Ok(None) => unknown.push(manifest),
            Err(error) => return Err(error.about(manifest.key())),
        }
    }
    Ok((placed, unknown))
}

fn unknown_kind(manifest: &Manifest, others: &[Manifest]) -> ApiError {
    let (key, api_version) = (manifest.key(), manifest.object.api_version());
    if others.iter().any(|other| other.defines(key)) {
        return ApiError::Unavailable(format!("{key} is waiting for its CRD to serve {api_version}"));
    }
    ApiError::Rejected(format!(
        "{key}: this cluster has no kind {} in {api_version}; install its CRD",
        key.kind
    ))
}

fn may_apply(app: &AppId, manifest: &Manifest, found: Option<&Existing>) -> Result<bool, ApiError> {
    let (key, Some(found)) = (manifest.key(), found) else { return Ok(true) };
    match found.owner.as_deref() {
        // A protected claim stays terminating for as long as its pods run, which must not block the rest.
        Some(owner) if owner == app.as_str() => {
            if found.terminating && !key.is("", "PersistentVolumeClaim") {
                return Err(ApiError::Unavailable(format!("{key} is still being deleted")));
            }
            Ok(true)
        }
        _ if key.is_namespace() => Ok(false),
        Some(owner) => {
            Err(ApiError::Rejected(format!("{key} belongs to the app {owner}; rename one of them")))
        }
        None => Err(ApiError::Rejected(format!(
            "{key} already exists and is not this app's; delete it, or annotate it with {}={app}",
            crate::object::APP_ANNOTATION
        ))),
    }
}

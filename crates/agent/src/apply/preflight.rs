//! Whether this member could run an app as its active site: a dry run, and a look for what it refers to.
//!
//! The only thing that it writes is the app's namespaces, without which the API server refuses a dry run.

use std::collections::BTreeSet;

use outrigger_manifests::{Need, needs};
use outrigger_model::{Shape, SiteCopy, joined};

use super::{
    concurrently,
    manifest::Manifest,
    pass::verdict,
    prepare::{Placed, Rendition, Step, explain_refusal},
    sharing::body_for,
};
use crate::{
    member::{Actor, ApiError, Member, Write, fingerprint},
    object::ObjectRef,
};

/// Where `is_running`, only what differs from a standby's copy is tried. Otherwise `rendition` has no Secrets' contents.
pub async fn preflight(
    member: &dyn Member,
    rendition: Rendition<'_>,
    is_running: bool,
) -> Result<(), ApiError> {
    let Placed { mut manifests, mut unserved } = rendition.place(member).await?;
    // The revision brings the CRDs of these.
    unserved.retain(|(_, error)| matches!(error, ApiError::Rejected(_)));
    verdict(&unserved)?;
    let bodies = Vec::from_iter(manifests.iter().map(|manifest| manifest.body.clone()));
    let lacking = lacking(member, needs(&bodies, rendition.app.namespace())).await?;

    if is_running {
        let copy =
            &SiteCopy { shape: Shape { as_standby: true, ..Shape::default() }, ..rendition.copy.clone() };
        let standby = Rendition { copy, ..rendition }.place(member).await?.manifests;
        let proven: BTreeSet<_> = standby.iter().map(|manifest| fingerprint(&manifest.body)).collect();
        manifests.retain(|manifest| !proven.contains(&fingerprint(&manifest.body)));
    }
    let steps = rendition.look_up(member, manifests).await?.steps;
    let actor = rendition.actor();
    let (namespaces, others): (Vec<_>, Vec<_>) =
        steps.iter().partition(|(manifest, _)| manifest.key().is_namespace());
    for (manifest, _) in
        namespaces.into_iter().filter(|(_, live)| live.is_none() && !rendition.copy.conduct.is_suspended)
    {
        let created =
            member.write(manifest.actor(&actor), &manifest.object, Write::Apply(&manifest.body)).await;
        created.map_err(|error| explain_refusal(error, &actor).about(manifest.key()))?;
    }
    let tried = Vec::from_iter(others.into_iter().filter(|(manifest, _)| can_be_tried(manifest)));
    let results = concurrently(tried.iter().map(|step| dry_run(member, &actor, step)).collect()).await;
    let refused = tried
        .iter()
        .zip(results)
        .filter_map(|((manifest, _), result)| Some((manifest.key().clone(), result.err()?)));
    verdict(&Vec::from_iter(refused))?;
    if lacking.is_empty() { Ok(()) } else { Err(ApiError::Rejected(joined(lacking, "; "))) }
}

/// A Pod is refused until its ServiceAccount exists, and a kind until its CRD does.
fn can_be_tried(manifest: &Manifest) -> bool {
    let key = manifest.key();
    !key.is("", "Secret") && !key.is("", "Pod") && !manifest.is_of_own_kind
}

async fn dry_run(member: &dyn Member, actor: &Actor, (manifest, live): &Step) -> Result<(), ApiError> {
    let body = live.as_ref().map_or_else(|| manifest.body.clone(), |live| body_for(manifest, live, false));
    match member.write(actor, &manifest.object, Write::DryRun(&body)).await {
        Err(ApiError::Immutable(_)) if manifest.key().is_job() => Ok(()),
        Err(ApiError::Immutable(fields)) => Err(ApiError::Rejected(format!("{fields} cannot be changed"))),
        // The role that it binds may be one that this dry run did not make.
        Err(ApiError::Rejected(cause))
            if manifest.key().kind.ends_with("Binding") && cause.ends_with("not found") =>
        {
            Ok(())
        }
        result => result.map(drop).map_err(|error| explain_refusal(error, actor)),
    }
}

async fn lacking(
    member: &dyn Member,
    needs: impl IntoIterator<Item = (Need, String)>,
) -> Result<Vec<String>, ApiError> {
    let needs = Vec::from_iter(needs.into_iter().map(|(need, user)| {
        (ObjectRef::new(need.api_version, need.kind, &need.namespace, &need.name), user)
    }));
    let needs = Vec::from_iter(needs.into_iter().filter(|(object, _)| object.check_parts().is_ok()));
    let found =
        concurrently(needs.iter().map(|(object, _)| member.get(&Actor::Agent, object)).collect()).await;
    let mut lacking = Vec::new();
    for ((object, user), found) in needs.iter().zip(found) {
        match found {
            Ok(None) => lacking.push(format!("{} is missing, and {user} needs it; create it", object.key)),
            // An agent that is confined may not look.
            Ok(Some(_)) | Err(ApiError::Rejected(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(lacking)
}

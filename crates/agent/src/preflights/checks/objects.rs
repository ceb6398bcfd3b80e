//! A server-side dry run of the objects that a takeover would write, and of its hooks' Jobs.

use serde_json::Value;

use super::takeover::Takeover;
use crate::{
    apply::{
        RenderInput, concurrently,
        manifest::Manifest,
        pass::verdict,
        prepare::{Step, explain_refusal},
        sharing::body_for,
    },
    member::{Actor, ApiError, Member, Write},
};

/// What a standby has already is not tried again.
pub async fn dry_run(
    member: &dyn Member,
    render_input: RenderInput<'_>,
    takeover: &mut Takeover<'_>,
) -> Result<(), ApiError> {
    render_input.enforce_pod_security(member, &takeover.manifests).await?;
    let is_new = |manifest: &&Manifest| takeover.standby.get(manifest.key()) != Some(&manifest.body);
    let untried = Vec::from_iter(takeover.manifests.iter().filter(is_new).cloned());
    let steps = render_input.look_up(member, untried).await?.steps;
    let (namespaces, others): (Vec<_>, Vec<_>) =
        steps.iter().partition(|(manifest, _)| manifest.key().is_namespace());
    let actor = render_input.actor();
    for step in namespaces {
        prepare_namespace(member, &actor, step, takeover).await?;
    }

    let results = concurrently(others.iter().map(|step| try_object(member, &actor, step)).collect()).await;
    let mut refused = Vec::new();
    for ((manifest, live), result) in others.into_iter().zip(results) {
        match result {
            Ok(admitted) if live.is_none() => {
                takeover
                    .absent
                    .insert(manifest.key().clone(), admitted.unwrap_or_else(|| manifest.body.clone()));
            }
            Ok(_) => {}
            Err(error) => refused.push((manifest.key().clone(), error)),
        }
    }
    verdict(&refused)?;

    // Hooks never get the rights of a trusted app.
    let actor = Actor::of(render_input.app, render_input.copy.apply_policy.service_account.as_deref(), false);
    let jobs =
        takeover.hooks.iter().map(|(_, job)| member.write(&actor, &job.object, Write::DryRun(&job.body)));
    let results = concurrently(jobs.collect()).await;
    for ((_, job), result) in takeover.hooks.iter().zip(results) {
        result.map_err(|error| explain_refusal(error, &actor).about(&job.title))?;
    }
    Ok(())
}

/// Pods are admitted by their namespace's labels, so it gets the revision's where that harms nothing.
async fn prepare_namespace(
    member: &dyn Member,
    actor: &Actor,
    (manifest, live): &Step,
    takeover: &mut Takeover<'_>,
) -> Result<(), ApiError> {
    let asked = takeover.asked;
    let is_suspended = asked.copy.apply_policy.is_suspended;
    match live {
        None if is_suspended => {
            let cause = "does not exist, and the suspension keeps the agent from creating it for a dry run";
            return Err(ApiError::Waiting(format!("{} {cause}", manifest.key())));
        }
        None => {}
        Some(live) => {
            let mut labels = manifest.body["metadata"]["labels"].as_object().into_iter().flatten();
            if labels.all(|(name, value)| live.0["metadata"]["labels"][name] == *value) {
                return Ok(());
            }
            if is_suspended || asked.is_running || live.owner() != Some(asked.app.as_str()) {
                takeover.unlabelled.insert(manifest.key().name.clone());
                return Ok(());
            }
        }
    }
    let written = member.write(manifest.actor(actor), &manifest.object, Write::Apply(&manifest.body)).await;
    written.map(drop).map_err(|error| explain_refusal(error, actor).about(manifest.key()))
}

/// Returns the object as it would be stored, where that can be told.
async fn try_object(
    member: &dyn Member,
    actor: &Actor,
    (manifest, live): &Step,
) -> Result<Option<Value>, ApiError> {
    let key = manifest.key();
    // A Secret may lack its contents, a Pod is tried with the other pods, and a kind needs its CRD.
    if key.is("", "Secret") || key.is("", "Pod") || manifest.is_of_own_kind {
        return Ok(None);
    }
    let body = live.as_ref().map_or_else(|| manifest.body.clone(), |live| body_for(manifest, live, false));
    match member.write(actor, &manifest.object, Write::DryRun(&body)).await {
        Ok(admitted) => Ok(Some(admitted.0)),
        Err(ApiError::Immutable(_)) if key.is_job() => Ok(None),
        Err(ApiError::Immutable(fields)) => Err(ApiError::Rejected(format!("{fields} cannot be changed"))),
        // The role that it binds may be one that this dry run did not make.
        Err(ApiError::Rejected(cause)) if key.kind.ends_with("Binding") && cause.ends_with("not found") => {
            Ok(None)
        }
        Err(error) => Err(explain_refusal(error, actor)),
    }
}

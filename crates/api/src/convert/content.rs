//! From `overrides`, `health` and `ignoreFields` to a revision's directions.

use outrigger_manifests::{
    Directions, HealthRule, Ignored, Image, Override, Patch, PatchKind, Replicas, Target, check_rule,
};
use outrigger_model::Audience;

use super::{Invalid, each, placement::selector};
use crate::{GlobalAppSpec, resources};

pub fn directions(spec: &GlobalAppSpec) -> Result<Directions, Invalid> {
    let health = each("spec.health", &spec.health, |field, rule| {
        check_rule(&rule.healthy).map_err(|cause| Invalid::new(format!("{field}.healthy"), cause))?;
        Ok(HealthRule { target: target(field, &rule.target)?, healthy: rule.healthy.clone() })
    })?;
    let ignored = each("spec.ignoreFields", &spec.ignore_fields, |field, rule| {
        let pointers = each(&format!("{field}.paths"), &rule.paths, |field, path| pointer(field, path))?;
        Ok(Ignored { target: target(field, &rule.target)?, pointers })
    })?;
    Ok(Directions {
        overrides: each("spec.overrides", &spec.overrides, one_override)?,
        health,
        ignored,
        writer: None,
    })
}

pub fn target(field: &str, given: &resources::Target) -> Result<Target, Invalid> {
    let resources::Target { group, kind, name } = given.clone();
    if kind == "Secret" {
        Err(Invalid::new(format!("{field}.target"), resources::NO_SECRET_TARGET))
    } else {
        Ok(Target { group, kind, name })
    }
}

fn pointer(field: &str, path: &str) -> Result<String, Invalid> {
    match Vec::from_iter(path.split('/'))[..] {
        ["", "metadata", "labels" | "annotations", key] if !key.starts_with("outrigger.dev") => {
            Ok(path.to_owned())
        }
        ["", "apiVersion" | "kind" | "metadata", ..] => Err(Invalid::new(
            field,
            "of an object's identity and metadata, only single labels and annotations may be ignored",
        )),
        ["", first, ..] if !first.is_empty() => Ok(path.to_owned()),
        _ => Err(Invalid::new(field, "must be a JSON pointer, such as /spec/replicas")),
    }
}

fn one_override(field: &str, given: &resources::Override) -> Result<Override, Invalid> {
    if given.images.is_empty() && given.replicas.is_empty() && given.patches.is_empty() {
        return Err(Invalid::new(field, "changes nothing; set images, replicas or patches"));
    }
    let replicas =
        given.replicas.iter().map(|one| Replicas { name: one.name.clone(), count: one.count.unsigned_abs() });
    Ok(Override {
        audience: Audience {
            selector: selector(field, &given.clusters, given.cluster_selector.as_ref())?,
            standby: given.role.as_deref().map(|role| role == "Standby"),
        },
        images: each(&format!("{field}.images"), &given.images, image)?,
        replicas: replicas.collect(),
        patches: each(&format!("{field}.patches"), &given.patches, patch)?,
    })
}

fn image(field: &str, given: &resources::ImageOverride) -> Result<Image, Invalid> {
    let resources::ImageOverride { name, new_name, new_tag, digest } = given.clone();
    if new_name.is_none() && new_tag.is_none() && digest.is_none() {
        return Err(Invalid::new(field, "changes nothing; set newName, newTag or digest"));
    }
    if new_name.as_ref().is_some_and(|new| new.ends_with('/') != name.ends_with('/')) {
        return Err(Invalid::new(field, "name and newName must both end with /, or neither"));
    }
    Ok(Image { name, new_name, new_tag, digest })
}

fn patch(field: &str, given: &resources::PatchOverride) -> Result<Patch, Invalid> {
    let kind = match (given.merge.clone(), given.json.clone()) {
        (Some(merge), None) => PatchKind::Merge(merge),
        (None, Some(operations)) => PatchKind::Json(
            serde_json::from_value(operations)
                .map_err(|error| Invalid::new(format!("{field}.json"), error))?,
        ),
        _ => return Err(Invalid::new(field, "set exactly one of merge, json")),
    };
    Ok(Patch { target: target(field, &given.target)?, kind })
}

//! From `spec.placement` to the model.

use outrigger_model::{
    ActiveCount, CLUSTER_LABEL, ClusterName, Division, Effect, LabelTest, Placement, Requirement, Spread,
    Toleration, Weight,
};

use super::{Invalid, each, parse};
use crate::resources::{self, ClusterSelector, MAX_SITES};

pub fn placement(given: resources::Placement) -> Result<Placement, Invalid> {
    let default = Placement::default();
    let selector = selector("spec.placement", &[], given.cluster_selector.as_ref())?;
    let (spread, replicas) = (given.spread.unwrap_or_default(), given.replicas.unwrap_or_default());
    let prefer = each("spec.placement.prefer", &given.prefer, |field, name| {
        match given.prefer.iter().filter(|other| *other == name).count() {
            1 => parse(field, name),
            _ => Err(Invalid::new(field, format!("{name:?} is listed twice"))),
        }
    })?;
    let active = match given.active {
        None => default.active,
        Some(all) if all == "All" => ActiveCount::All,
        Some(count) => (count.as_u64().and_then(|count| u32::try_from(count).ok()))
            .filter(|count| (1..=MAX_SITES).contains(count))
            .map(ActiveCount::Exactly)
            .ok_or_else(|| {
                Invalid::new(
                    "spec.placement.active",
                    format!("must be a number from 1 to {MAX_SITES}, or All"),
                )
            })?,
    };
    Ok(Placement {
        selector,
        prefer,
        active,
        standby: given.standby.map_or(default.standby, i32::unsigned_abs),
        allowed_regions: each("spec.placement.allowedRegions", &given.allowed_regions, |field, name| {
            parse(field, name)
        })?,
        tolerations: each("spec.placement.tolerations", &given.tolerations, toleration)?,
        spread: Spread {
            max_per_region: spread.max_per_region.map(i32::unsigned_abs),
            max_per_zone: spread.max_per_zone.map(i32::unsigned_abs),
        },
        division: division(&replicas)?,
        standby_percent: replicas.standby_percent.map_or(default.standby_percent, i32::unsigned_abs),
        ignore_capacity: given.ignore_capacity.unwrap_or_default(),
    })
}

fn requirement(field: &str, given: &resources::LabelRequirement) -> Result<Requirement, Invalid> {
    let test = match (given.operator.as_str(), given.values.is_empty()) {
        ("In", false) => LabelTest::In(given.values.clone()),
        ("NotIn", false) => LabelTest::NotIn(given.values.clone()),
        ("Exists", true) => LabelTest::Exists,
        ("DoesNotExist", true) => LabelTest::DoesNotExist,
        _ => return Err(Invalid::new(field, "In and NotIn need values; Exists and DoesNotExist take none")),
    };
    Ok(Requirement { key: given.key.clone(), test })
}

/// For a part of the spec that names clusters, selects them, or both.
pub fn selector(
    field: &str,
    clusters: &[String],
    labels: Option<&ClusterSelector>,
) -> Result<Vec<Requirement>, Invalid> {
    let labels = labels.cloned().unwrap_or_default();
    let mut selector: Vec<_> = (labels.match_labels.into_iter())
        .map(|(key, value)| Requirement { key, test: LabelTest::In(vec![value]) })
        .collect();
    let expressions = format!("{field}.clusterSelector.matchExpressions");
    selector.extend(each(&expressions, &labels.match_expressions, requirement)?);
    if !each(&format!("{field}.clusters"), clusters, |field, name| parse::<ClusterName>(field, name))?
        .is_empty()
    {
        selector.push(Requirement { key: CLUSTER_LABEL.into(), test: LabelTest::In(clusters.to_vec()) });
    }
    Ok(selector)
}

pub fn effect(name: &str) -> Effect {
    if name == "NoExecute" { Effect::NoExecute } else { Effect::NoSchedule }
}

fn toleration(field: &str, given: &resources::Toleration) -> Result<Toleration, Invalid> {
    let (key, effect) =
        (given.key.clone().filter(|key| !key.is_empty()), given.effect.as_deref().map(effect));
    let value = given.value.clone().unwrap_or_default();
    match given.operator.as_deref() {
        Some("Exists") if value.is_empty() => Ok(Toleration { key, value: None, effect }),
        Some("Exists") => Err(Invalid::new(field, "the operator Exists takes no value")),
        _ if key.is_none() => {
            Err(Invalid::new(field, "set a key, or the operator Exists to tolerate every taint"))
        }
        _ => Ok(Toleration { key, value: Some(value), effect }),
    }
}

fn division(given: &resources::Replicas) -> Result<Division, Invalid> {
    const FIELD: &str = "spec.placement.replicas.weights";
    let weights = each(FIELD, &given.weights, |field, one| {
        let selector = selector(field, &one.clusters, one.cluster_selector.as_ref())?;
        Ok(Weight { selector, weight: one.weight.unsigned_abs() })
    })?;
    match given.mode.as_deref() {
        Some("Weighted") => Ok(Division::Weighted(weights)),
        _ if !weights.is_empty() => Err(Invalid::new(FIELD, "has no effect unless mode is Weighted")),
        Some("ByCapacity") => Ok(Division::ByCapacity),
        _ => Ok(Division::Copied),
    }
}

//! From a GlobalApp to its spec, with the defaults filled in.

use std::time::Duration;

use outrigger_model::{
    ActiveCount, AppId, AppSpec, Backend, Failback, Failover, FailoverMode, HealthCheck, Hostname, LabelTest,
    Origin, Placement, ProbeTiming, Requirement, Route, timers,
};
use serde_json::Value;

use super::{Invalid, dns_label, duration::duration, each, parse, shape};
use crate::{
    GlobalAppSpec, Holder, Kind, Reference,
    resources::{self, MAX_SITES},
};

const SECOND: Duration = Duration::from_secs(1);

/// A checked GlobalApp. Its objects are assembled by `revision`, once its references have been fetched.
#[derive(Debug, Clone)]
pub struct AppDraft {
    pub id: AppId,
    pub origin: Origin,
    pub spec: AppSpec,
    pub references: Vec<Reference>,
    pub(crate) manifests: Vec<Value>,
    pub(crate) allow_empty: bool,
}

pub fn to_app(resource: &Value) -> Result<AppDraft, Invalid> {
    let spec: GlobalAppSpec = shape::spec_of(Kind::GlobalApp, resource)?;
    let metadata = &resource["metadata"];
    let namespace = dns_label("metadata.namespace", metadata["namespace"].as_str().unwrap_or_default())?;
    let name = metadata["name"].as_str().unwrap_or_default();
    Ok(AppDraft {
        id: AppId::new(&namespace, name).map_err(|_| not_a_name("metadata.name", name))?,
        origin: Origin {
            uid: metadata["uid"].as_str().unwrap_or_default().to_owned(),
            generation: metadata["generation"].as_i64().unwrap_or_default(),
        },
        spec: AppSpec {
            placement: placement(spec.placement.unwrap_or_default())?,
            routes: each("spec.routes", &spec.routes, route)?,
            failover: failover(spec.failover.unwrap_or_default())?,
        },
        references: each("spec.manifestsFrom", &spec.manifests_from, reference)?,
        manifests: spec.manifests,
        allow_empty: spec.allow_empty.unwrap_or_default(),
    })
}

fn not_a_name(field: &str, name: &str) -> Invalid {
    let rule = "lower-case letters, digits and inner hyphens, in dot-separated parts of up to 63";
    Invalid::new(field, format!("{name:?} is not a valid name: use {rule}"))
}

fn reference(field: &str, source: &resources::ManifestSource) -> Result<Reference, Invalid> {
    let (holder, key, name) = match (&source.config_map_ref, &source.secret_ref) {
        (Some(map), None) => (Holder::ConfigMap, "configMapRef", &map.name),
        (None, Some(secret)) => (Holder::Secret, "secretRef", &secret.name),
        _ => return Err(Invalid::new(field, "set exactly one of configMapRef, secretRef")),
    };
    // The name becomes part of a URL. Unlike a hostname's, its parts may be of any length.
    let is_part = |part: &str| {
        !part.is_empty() && part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    match name.split('.').all(is_part) {
        true => Ok(Reference { holder, name: name.clone() }),
        false => Err(not_a_name(&format!("{field}.{key}.name"), name)),
    }
}

fn placement(given: resources::Placement) -> Result<Placement, Invalid> {
    let default = Placement::default();
    let labels = given.cluster_selector.unwrap_or_default();
    let mut selector: Vec<_> = (labels.match_labels.into_iter())
        .map(|(key, value)| Requirement { key, test: LabelTest::In(vec![value]) })
        .collect();
    selector.extend(each(
        "spec.placement.clusterSelector.matchExpressions",
        &labels.match_expressions,
        requirement,
    )?);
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

fn route(field: &str, given: &resources::Route) -> Result<Route, Invalid> {
    let check = given.health_check.as_ref().map(|check| health_check(&format!("{field}.healthCheck"), check));
    Ok(Route {
        hostname: parse::<Hostname>(&format!("{field}.hostname"), &given.hostname)?,
        backend: Backend::Service {
            name: dns_label(&format!("{field}.service.name"), &given.service.name)?,
            port: u16::try_from(given.service.port)
                .map_err(|_| Invalid::new(format!("{field}.service.port"), "is not a port"))?,
        },
        check: check.unwrap_or(Ok(HealthCheck::Tcp))?,
        ttl: duration(&format!("{field}.ttl"), given.ttl.as_deref(), SECOND, timers::TTL)?,
    })
}

fn health_check(field: &str, given: &resources::HealthCheck) -> Result<HealthCheck, Invalid> {
    // The path goes into a request line as it is.
    let path = |scheme: &str, check: &resources::HttpCheck| {
        let path = check.path.as_deref().unwrap_or("/");
        let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~!$&'()*+,;=:@%/?".contains(&byte);
        match path.starts_with('/') && path.bytes().all(is_safe) {
            true => Ok(path.to_owned()),
            false => Err(Invalid::new(
                format!("{field}.{scheme}.path"),
                "must start with / and hold only what a URL's path may; percent-encode the rest",
            )),
        }
    };
    match (&given.tcp, &given.http, &given.https) {
        (Some(_), None, None) => Ok(HealthCheck::Tcp),
        (None, Some(check), None) => Ok(HealthCheck::Http { path: path("http", check)? }),
        (None, None, Some(check)) => Ok(HealthCheck::Https { path: path("https", check)? }),
        _ => Err(Invalid::new(field, "set exactly one of tcp, http, https")),
    }
}

fn failover(given: resources::Failover) -> Result<Failover, Invalid> {
    let default = Failover::default();
    let timer = |name: &str, text: Option<String>, least, default| {
        duration(&format!("spec.failover.{name}"), text.as_deref(), least, default)
    };
    Ok(Failover {
        mode: if given.mode.as_deref() == Some("Manual") { FailoverMode::Manual } else { default.mode },
        tolerate: timer("tolerate", given.tolerate, SECOND, default.tolerate)?,
        start_timeout: timer("startTimeout", given.start_timeout, SECOND, default.start_timeout)?,
        drain: timer("drain", given.drain, Duration::ZERO, default.drain)?,
        failback: if given.failback.as_deref() == Some("Automatic") {
            Failback::Automatic
        } else {
            default.failback
        },
        failback_after: timer("failbackAfter", given.failback_after, SECOND, default.failback_after)?,
        probe: probe(given.probe.unwrap_or_default())?,
    })
}

fn probe(given: resources::Probe) -> Result<ProbeTiming, Invalid> {
    let default = ProbeTiming::default();
    let timer = |name: &str, text: Option<String>, least, default| {
        duration(
            &format!("spec.failover.probe.{name}"),
            text.as_deref(),
            Duration::from_millis(least),
            default,
        )
    };
    let interval = timer("interval", given.interval, 200, default.interval)?;
    let timeout = timer("timeout", given.timeout, 100, default.timeout.min(interval))?;
    if timeout > interval {
        return Err(Invalid::new("spec.failover.probe.timeout", "must not be longer than interval"));
    }
    Ok(ProbeTiming {
        interval,
        timeout,
        failures: given.failures.map_or(default.failures, i32::unsigned_abs),
    })
}

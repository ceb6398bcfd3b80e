//! The certificates that a cluster would serve for an app that does not run there, from the Secrets that it has.

use base64::{Engine, engine::general_purpose::STANDARD};
use outrigger_manifests::{items, text};
use outrigger_model::session::Certificates;
use outrigger_model::{Backend, Route, host_matches};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::Value;

use super::{answer::Answer, takeover::Takeover};
use crate::{
    certificate::describe,
    health::proxy_of,
    member::{Actor, ApiError, Member},
    object::{ObjectKey, ObjectRef},
};

/// Of each route. They all go into every report.
const MAX_HOSTS: usize = 8;

pub async fn read(
    member: &dyn Member,
    takeover: &Takeover<'_>,
    answer: &mut Answer,
) -> Result<Certificates, ApiError> {
    let mut certificates = Certificates::new();
    if takeover.asked.is_running {
        return Ok(certificates);
    }
    for route in &takeover.asked.routes {
        let Some(proxy) = proxy_of(&takeover.asked.app, &route.backend) else { continue };
        let body = match takeover.find(&proxy.key) {
            Some(own) => own.body.clone(),
            None => get(member, &proxy).await?.unwrap_or_default(),
        };
        for (host, key) in secrets_by_host(route, &proxy.key.namespace, &body) {
            // The app's own will take the place of any that is left here.
            if takeover.brings_secret(&key.namespace, &key.name) && !is_issued_by_cert_manager(takeover, &key)
            {
                continue;
            }
            // Whether a Secret of another namespace may be used is up to a ReferenceGrant.
            let may_read = key.namespace == proxy.key.namespace;
            let object = ObjectRef { key, version: "v1".into() };
            let Some(secret) = (if may_read { get(member, &object).await? } else { None }) else {
                // A shared Gateway also has the certificates of other apps.
                if host == route.hostname.as_str() || takeover.find(&proxy.key).is_some() {
                    answer.add_unknown(format!(
                        "{} is missing or cannot be read, so the certificate for {host} is not known; \
                         create it, or run a standby there",
                        object.key
                    ));
                }
                continue;
            };
            let pem = STANDARD.decode(text(&secret["data"]["tls.crt"])).unwrap_or_default();
            let chain = Vec::from_iter(CertificateDer::pem_slice_iter(&pem).flatten());
            let Some(certificate) = describe(&chain, host, route.check_options.ca.as_deref()) else {
                let key = object.key;
                return Err(ApiError::Rejected(format!(
                    "{key} has no certificate for {host} in tls.crt; put one there"
                )));
            };
            certificates.entry(host.to_owned()).or_insert(certificate);
        }
    }
    Ok(certificates)
}

/// Each cluster is issued a certificate of its own, and that may fail in any of them.
fn is_issued_by_cert_manager(takeover: &Takeover<'_>, secret: &ObjectKey) -> bool {
    takeover.manifests.iter().any(|manifest| {
        manifest.key().is("cert-manager.io", "Certificate")
            && manifest.body["spec"]["secretName"] == secret.name
    })
}

/// `None` also for one that may not be read.
async fn get(member: &dyn Member, object: &ObjectRef) -> Result<Option<Value>, ApiError> {
    if object.check_parts().is_err() {
        return Ok(None);
    }
    match member.get_recent(&Actor::Agent, object).await {
        Ok(live) => Ok(live.map(|live| live.0)),
        Err(ApiError::Rejected(_)) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Each name that clients may ask for, with the Secret that the Ingress or Gateway has for it.
fn secrets_by_host<'a>(route: &'a Route, namespace: &str, proxy: &'a Value) -> Vec<(&'a str, ObjectKey)> {
    let spec = &proxy["spec"];
    let secret_key = |namespace: &str, name: &Value| ObjectKey::new("", "Secret", namespace, text(name));
    // An empty pattern is for any host.
    let mut patterns = Vec::new();
    for tls in items(&spec["tls"]) {
        let secret = secret_key(namespace, &tls["secretName"]);
        match items(&tls["hosts"]) {
            [] => patterns.push(("", secret)),
            hosts => patterns.extend(hosts.iter().map(|host| (text(host), secret.clone()))),
        }
    }
    let mut listeners = Vec::from_iter(items(&spec["listeners"]).iter().filter(|one| one["tls"].is_object()));
    // Where the route's port has no TLS, a Service may map it to one that has, or a redirect may lead there.
    if let Backend::Gateway { port, .. } = route.backend
        && listeners.iter().any(|listener| listener["port"] == port)
    {
        listeners.retain(|listener| listener["port"] == port);
    }
    for listener in listeners {
        let reference = &listener["tls"]["certificateRefs"][0];
        if matches!(text(&reference["kind"]), "" | "Secret") {
            let namespace = reference["namespace"].as_str().unwrap_or(namespace);
            patterns.push((text(&listener["hostname"]), secret_key(namespace, &reference["name"])));
        }
    }
    patterns.retain(|(_, secret)| !secret.name.is_empty());

    let mut hosts = vec![route.hostname.as_str()];
    hosts.extend(route.check_options.host.iter().map(|host| host.as_str()));
    hosts.extend(items(&spec["rules"]).iter().map(|rule| text(&rule["host"])));
    hosts.extend(patterns.iter().map(|(pattern, _)| *pattern));
    let mut found: Vec<(&str, ObjectKey)> = Vec::new();
    for host in hosts.into_iter().filter(|host| !host.is_empty() && !host.starts_with('*')) {
        let covering =
            patterns.iter().filter(|(pattern, _)| pattern.is_empty() || host_matches(pattern, host));
        let best = covering.max_by_key(|(pattern, _)| (*pattern == host, pattern.len()));
        if let Some((_, secret)) = best
            && !found.iter().any(|(known, _)| *known == host)
        {
            found.push((host, secret.clone()));
        }
    }
    found.truncate(MAX_HOSTS);
    found
}

//! Turns existing manifests into a GlobalApp. The result depends only on the objects and the options.

mod pack;
mod service;
#[cfg(test)]
mod tests;
mod warnings;

use serde_json::{Value, json};

use crate::{
    API_VERSION, Holder,
    resources::MAX_INLINE_OBJECTS,
    revision::{Revision, is_secret},
    to_app,
};

/// Every status write stores the whole GlobalApp again, so it is kept small.
const MAX_INLINE_BYTES: usize = 128 << 10;

#[derive(Debug, Clone, Default)]
pub struct WrapOptions {
    pub name: String,
    pub namespace: String,
    pub hostname: Option<String>,
    /// `NAME[:PORT]`.
    pub service: Option<String>,
    pub prefer: Vec<String>,
    pub standby: Option<u32>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Wrapped {
    /// The GlobalApp is last, after the ConfigMaps and Secrets that it refers to.
    pub objects: Vec<Value>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct WrapError(String);

pub fn wrap(objects: Vec<Value>, options: &WrapOptions) -> Result<Wrapped, WrapError> {
    let mut revision = Revision::new(&options.namespace);
    for (index, object) in objects.into_iter().enumerate() {
        let place = format!("object {}", index + 1);
        revision.add(&place, object).map_err(|cause| WrapError(format!("{place}: {cause}")))?;
    }
    let objects = revision.objects;
    if objects.is_empty() {
        return Err(WrapError("the input holds no Kubernetes objects".to_owned()));
    }
    let mut warnings = warnings::about(&objects, &options.namespace);
    let mut spec = json!({});
    if let Some(route) = service::route(&objects, options, &mut warnings).map_err(WrapError)? {
        spec["routes"] = json!([route]);
    }
    if !options.prefer.is_empty() {
        spec["placement"]["prefer"] = json!(options.prefer);
    }
    if let Some(standby) = options.standby {
        spec["placement"]["standby"] = json!(standby);
    }

    let (secrets, others): (Vec<_>, Vec<_>) = objects.into_iter().partition(is_secret);
    let weight: usize = others.iter().map(|object| object.to_string().len()).sum();
    let mut holders = Vec::new();
    if weight > MAX_INLINE_BYTES || others.len() > MAX_INLINE_OBJECTS {
        holders = pack::pack(Holder::ConfigMap, &others, options).map_err(WrapError)?;
    } else if !others.is_empty() {
        spec["manifests"] = others.into();
    }
    holders.extend(pack::pack(Holder::Secret, &secrets, options).map_err(WrapError)?);
    if !holders.is_empty() {
        let key = |holder| if is_secret(holder) { "secretRef" } else { "configMapRef" };
        spec["manifestsFrom"] =
            holders.iter().map(|holder| json!({key(holder): {"name": holder["metadata"]["name"]}})).collect();
    }

    let metadata = json!({"name": options.name, "namespace": options.namespace});
    let app = json!({"apiVersion": API_VERSION, "kind": "GlobalApp", "metadata": metadata, "spec": spec});
    to_app(&app).map_err(|invalid| WrapError(format!("the options make an invalid GlobalApp: {invalid}")))?;
    holders.push(app);
    Ok(Wrapped { objects: holders, warnings })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn is_in(object: &Value, namespace: &str) -> bool {
    ["", namespace].contains(&text(&object["metadata"]["namespace"]))
}

fn title(object: &Value) -> String {
    format!("{} {}", text(&object["kind"]), text(&object["metadata"]["name"]))
}

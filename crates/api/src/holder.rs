//! The ConfigMaps and Secrets that a resource refers to, and what they hold.

use std::{collections::BTreeMap, fmt};

use base64::{Engine, engine::general_purpose::STANDARD};
use outrigger_manifests::title;
use outrigger_model::AppId;
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    ConfigMap,
    Secret,
}

/// An entry of `manifestsFrom`, or a publisher's Secret.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub holder: Holder,
    /// Unless it is that of the resource.
    pub namespace: Option<String>,
    pub name: String,
}

impl fmt::Display for Reference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let namespace = self.namespace.as_ref().map_or(String::new(), |namespace| format!("{namespace}/"));
        write!(formatter, "{:?} {namespace}{}", self.holder, self.name)
    }
}

pub fn find_holder<'a>(
    objects: impl IntoIterator<Item = &'a Value>,
    app: &AppId,
    reference: &Reference,
) -> Option<&'a Value> {
    let name = reference.to_string();
    objects.into_iter().find(|object| object["apiVersion"] == "v1" && title(object, app.namespace()) == name)
}

pub fn entries<'a>(reference: &Reference, holder: &'a Value) -> Result<BTreeMap<&'a str, Vec<u8>>, String> {
    let (encoded, plain) = match reference.holder {
        Holder::ConfigMap => ("binaryData", "data"),
        Holder::Secret => ("data", "stringData"),
    };
    let mut entries = BTreeMap::new();
    for section in [encoded, plain].into_iter().filter(|section| !holder[section].is_null()) {
        for (key, value) in
            holder[section].as_object().ok_or(format!("{reference}: {section} must be a map"))?
        {
            let text = value.as_str().ok_or(format!("{reference}, key {key}: must be a string"))?;
            let bytes = match section == encoded {
                true => STANDARD.decode(text.replace(['\r', '\n'], "")).ok(),
                false => Some(text.into()),
            };
            entries.insert(key.as_str(), bytes.ok_or(format!("{reference}, key {key}: is not base64"))?);
        }
    }
    Ok(entries)
}

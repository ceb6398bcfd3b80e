//! Assembles an app's objects into a revision. Errors name objects and keys, and never quote a value.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    io::Read,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::read::MultiGzDecoder;
use outrigger_model::MAX_REVISION_BYTES;
use serde_json::Value;

use crate::{AppDraft, Invalid, MAX_INPUT_BYTES, read_objects};

/// Owner references go too: their UIDs mean nothing in a member, whose collector would delete the object.
const SERVER_SET: [&str; 9] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
    "ownerReferences",
];
const SERVER_SET_ANNOTATIONS: [&str; 2] =
    ["kubectl.kubernetes.io/last-applied-configuration", "deployment.kubernetes.io/revision"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    ConfigMap,
    Secret,
}

/// An entry of `manifestsFrom`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub holder: Holder,
    pub name: String,
}

impl fmt::Display for Reference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?} {}", self.holder, self.name)
    }
}

impl AppDraft {
    /// The objects as a JSON array, in the order in which they were declared. The same objects always give
    /// the same bytes. `find` returns a ConfigMap or a Secret of the app's namespace.
    pub fn revision<'a>(&self, find: impl Fn(&Reference) -> Option<&'a Value>) -> Result<Vec<u8>, Invalid> {
        let mut revision = Revision::new(self.id.namespace());
        for (index, object) in self.manifests.iter().enumerate() {
            let field = format!("spec.manifests[{index}]");
            if is_secret(object) {
                let cause = "a Secret may not be inline: put it in a Secret that spec.manifestsFrom names with secretRef";
                return Err(Invalid::new(field, cause));
            }
            revision.add(&field, object.clone()).map_err(|cause| Invalid::new(field, cause))?;
        }
        let mut allowance = MAX_INPUT_BYTES;
        for (index, reference) in self.references.iter().enumerate() {
            let invalid = |cause| Invalid::new(format!("spec.manifestsFrom[{index}]"), cause);
            let missing =
                || format!("{reference} does not exist in namespace {}; create it", self.id.namespace());
            let holder = find(reference).ok_or_else(|| invalid(missing()))?;
            revision.add_held(reference, holder, &mut allowance).map_err(invalid)?;
        }
        if revision.objects.is_empty() && !self.allow_empty {
            let cause = "the app has no objects; add some, or set spec.allowEmpty to remove those it had";
            return Err(Invalid::new("spec.manifests", cause));
        }
        Ok(Value::Array(revision.objects).to_string().into_bytes())
    }
}

pub(crate) fn is_secret(object: &Value) -> bool {
    object["apiVersion"] == "v1" && object["kind"] == "Secret"
}

pub(crate) struct Revision<'a> {
    namespace: &'a str,
    pub objects: Vec<Value>,
    /// Where each object was declared, by group, kind, namespace and name.
    places: HashMap<[String; 4], String>,
    bytes: usize,
}

impl<'a> Revision<'a> {
    pub fn new(namespace: &'a str) -> Self {
        Self { namespace, objects: Vec::new(), places: HashMap::new(), bytes: 1 }
    }

    pub fn add(&mut self, place: &str, mut object: Value) -> Result<(), String> {
        let identity = self.identify(&object)?;
        let title = format!("{} {}", identity[1], identity[3]);
        if let Some(first) = self.places.insert(identity, place.to_owned()) {
            return Err(format!("{title} is declared twice; the first is in {first}"));
        }
        drop_server_fields(&mut object);
        object.sort_all_objects();
        self.bytes += object.to_string().len() + 1;
        if self.bytes > MAX_REVISION_BYTES {
            return Err(format!(
                "the objects exceed {} MiB as JSON; split the app",
                MAX_REVISION_BYTES >> 20
            ));
        }
        self.objects.push(object);
        Ok(())
    }

    fn identify(&self, object: &Value) -> Result<[String; 4], String> {
        // Each of these becomes part of a URL in the member.
        let is_segment = |text: &str| {
            (1..=253).contains(&text.len())
                && !matches!(text, "." | "..")
                && !text.contains(|next: char| next.is_control() || "/%?#".contains(next))
        };
        let segment = |value: &Value| value.as_str().filter(|text| is_segment(text)).map(str::to_owned);
        let kind = segment(&object["kind"]).ok_or("an object has no valid kind")?;
        let name =
            segment(&object["metadata"]["name"]).ok_or(format!("a {kind} has no valid metadata.name"))?;
        let group = (object["apiVersion"].as_str().filter(|text| text.splitn(2, '/').all(is_segment)))
            .map(|text| text.split_once('/').map_or("", |(group, _)| group))
            .ok_or(format!("{kind} {name} has no valid apiVersion"))?;
        let namespace = match &object["metadata"]["namespace"] {
            unset if unset.is_null() || unset == "" => self.namespace.to_owned(),
            given => segment(given).ok_or(format!("{kind} {name} has an invalid metadata.namespace"))?,
        };
        Ok([group.to_owned(), kind, namespace, name])
    }

    fn add_held(
        &mut self,
        reference: &Reference,
        holder: &Value,
        allowance: &mut usize,
    ) -> Result<(), String> {
        for (key, bytes) in entries(reference, holder)? {
            let place = format!("{reference}, key {key}");
            let bytes = unpack(bytes, *allowance).map_err(|cause| format!("{place}: {cause}"))?;
            *allowance -= bytes.len();
            for object in read_objects(&place, &bytes).map_err(|error| error.to_string())? {
                self.add(&place, object).map_err(|cause| format!("{place}: {cause}"))?;
            }
        }
        Ok(())
    }
}

fn drop_server_fields(object: &mut Value) {
    let remove = |parent: Option<&mut Value>, keys: &[&str]| {
        if let Some(Value::Object(fields)) = parent {
            fields.retain(|key, _| !keys.contains(&key.as_str()));
        }
    };
    remove(Some(object), &["status"]);
    remove(object.get_mut("metadata"), &SERVER_SET);
    remove(object.pointer_mut("/metadata/annotations"), &SERVER_SET_ANNOTATIONS);
}

fn entries<'a>(reference: &Reference, holder: &'a Value) -> Result<BTreeMap<&'a str, Vec<u8>>, String> {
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

fn unpack(mut bytes: Vec<u8>, allowance: usize) -> Result<Vec<u8>, String> {
    if bytes.starts_with(&[0x1f, 0x8b]) {
        let packed = std::mem::take(&mut bytes);
        let mut reader = MultiGzDecoder::new(packed.as_slice()).take(allowance as u64 + 1);
        reader.read_to_end(&mut bytes).map_err(|_| "the gzip data is damaged")?;
    }
    match bytes.len() <= allowance {
        true => Ok(bytes),
        false => Err(format!("the manifests exceed {} MiB unpacked; split the app", MAX_INPUT_BYTES >> 20)),
    }
}

#[cfg(test)]
mod tests;

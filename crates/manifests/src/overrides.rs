//! The changes that a GlobalApp asks for in some of its sites.

use std::collections::BTreeMap;

use json_patch::PatchOperation;
use outrigger_model::Audience;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Target, items,
    object::{is_scalable, pod_spec_pointer},
    scale, text, title,
};

/// An API server takes no larger request.
const MAX_OBJECT_BYTES: usize = 3 << 20;
const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Override {
    pub audience: Audience,
    pub images: Vec<Image>,
    pub replicas: Vec<Replicas>,
    pub patches: Vec<Patch>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// With no tag or digest. One that ends in `/` stands for every image below it.
    pub name: String,
    pub new_name: Option<String>,
    pub new_tag: Option<String>,
    pub digest: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replicas {
    pub name: String,
    pub count: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Patch {
    pub target: Target,
    pub kind: PatchKind,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum PatchKind {
    /// RFC 7386.
    Merge(Value),
    /// RFC 6902.
    Json(json_patch::Patch),
}

impl Override {
    pub(crate) fn apply(&self, objects: &mut [Value], home: &str) -> Result<(), String> {
        for object in objects.iter_mut() {
            self.replace_images(object);
        }
        let counts = objects.iter().filter_map(|object| {
            let wanted = self.replicas.iter().rfind(|wanted| wanted.matches(object))?;
            Some((title(object, home), wanted.count))
        });
        let counts: BTreeMap<_, _> = counts.collect();
        scale::set_replicas(objects, home, &counts);
        for (index, patch) in self.patches.iter().enumerate() {
            for object in objects.iter_mut().filter(|object| patch.target.matches(object)) {
                patch.apply(object, home).map_err(|cause| format!("patches[{index}] {cause}"))?;
            }
        }
        Ok(())
    }

    /// A slip in a name would otherwise change nothing, silently. It may build on `earlier` overrides.
    pub(crate) fn check(&self, objects: &[Value], earlier: &[Override], home: &str) -> Result<(), String> {
        let is_concerned = |object: &&Value| {
            pod_spec_pointer(object).is_some()
                || self.patches.iter().any(|patch| patch.target.matches(object))
        };
        let mut concerned: Vec<_> = objects.iter().filter(is_concerned).cloned().collect();
        self.try_on(concerned.clone(), home).or_else(|cause| {
            let is_built_on = earlier.iter().all(|other| other.apply(&mut concerned, home).is_ok());
            if is_built_on { self.try_on(concerned, home).or(Err(cause)) } else { Err(cause) }
        })
    }

    fn try_on(&self, mut objects: Vec<Value>, home: &str) -> Result<(), String> {
        let is_used =
            |wanted: &&Image| objects.iter().flat_map(images).any(|image| wanted.replace(image).is_some());
        if let Some(unused) = self.images.iter().find(|wanted| !is_used(wanted)) {
            return Err(format!("no container has the image {}", unused.name));
        }
        let is_there = |matches: &dyn Fn(&Value) -> bool| objects.iter().any(matches);
        if let Some(unused) = self.replicas.iter().find(|wanted| !is_there(&|object| wanted.matches(object)))
        {
            return Err(format!("the app has no Deployment or StatefulSet {}", unused.name));
        }
        if let Some(unused) =
            self.patches.iter().find(|patch| !is_there(&|object| patch.target.matches(object)))
        {
            return Err(format!("the app has no {}", unused.target));
        }
        self.apply(&mut objects, home)
    }

    fn replace_images(&self, object: &mut Value) {
        let Some(spec) = pod_spec_pointer(object).and_then(|pointer| object.pointer_mut(pointer)) else {
            return;
        };
        for list in CONTAINER_LISTS {
            let containers = spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
            for image in containers.filter_map(|container| container.get_mut("image")) {
                if let Some(new) = self.images.iter().find_map(|wanted| wanted.replace(text(image))) {
                    *image = new.into();
                }
            }
        }
    }
}

fn images(object: &Value) -> impl Iterator<Item = &str> {
    let spec = pod_spec_pointer(object).and_then(|pointer| object.pointer(pointer));
    let containers =
        spec.into_iter().flat_map(|spec| CONTAINER_LISTS.iter().flat_map(|list| items(&spec[list])));
    containers.map(|container| text(&container["image"]))
}

impl Image {
    fn replace(&self, image: &str) -> Option<String> {
        // A colon before the last slash is the registry's port.
        let undigested = image.split('@').next().unwrap_or(image);
        let last_part = undigested.rfind('/').unwrap_or(0);
        let end = undigested[last_part..].find(':').map_or(undigested.len(), |at| last_part + at);
        let (name, version) = image.split_at(end);
        let rest =
            name.strip_prefix(&self.name).filter(|rest| rest.is_empty() || self.name.ends_with('/'))?;
        let tag = self.new_tag.iter().map(|tag| format!(":{tag}"));
        let new_version: String = tag.chain(self.digest.iter().map(|digest| format!("@{digest}"))).collect();
        let version = if new_version.is_empty() { version } else { &new_version };
        Some(format!("{}{rest}{version}", self.new_name.as_ref().unwrap_or(&self.name)))
    }
}

impl Replicas {
    fn matches(&self, object: &Value) -> bool {
        is_scalable(object) && object["metadata"]["name"] == self.name
    }
}

impl Patch {
    fn apply(&self, object: &mut Value, home: &str) -> Result<(), String> {
        let identity = |object: &Value| (object["apiVersion"].clone(), title(object, home));
        let before = identity(object);
        match &self.kind {
            PatchKind::Merge(patch) => json_patch::merge(object, patch),
            PatchKind::Json(patch) => {
                // A copy of an object into itself doubles it, so each step is weighed.
                for step in patch.iter() {
                    json_patch::patch(object, std::slice::from_ref(step)).map_err(|error| {
                        format!("fails on {} at {}: {}", before.1, error.path, error.kind)
                    })?;
                    if matches!(step, PatchOperation::Copy(_)) && object.to_string().len() > MAX_OBJECT_BYTES
                    {
                        return Err(format!("makes {} larger than {} MiB", before.1, MAX_OBJECT_BYTES >> 20));
                    }
                }
            }
        }
        match identity(object) == before {
            true => Ok(()),
            false => Err(format!("changes the kind, name or namespace of {}", before.1)),
        }
    }
}

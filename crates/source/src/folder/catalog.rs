//! What a folder's files declare.

use std::collections::BTreeMap;

use outrigger_api::{Holder, Kind, Reference};
use outrigger_model::Subject;
use serde_json::Value;

use super::scan::Files;
use crate::{
    key::Key,
    rules::{Declaration, Draft},
};

pub const FILE: &str = "File";

#[derive(Default)]
pub struct Catalog {
    /// Each resource, or why it is invalid.
    pub resources: BTreeMap<Key, Result<Declaration, String>>,
    /// Files that may hold resources which could not be made out.
    pub bad_files: BTreeMap<Subject, String>,
}

/// Every copy of one object, with the file that it is in.
type Copies<'a> = Vec<(&'a str, &'a Value)>;

impl Catalog {
    pub fn new(files: &Files) -> Self {
        let mut bad_files = BTreeMap::new();
        let mut resources = BTreeMap::<Key, Copies>::new();
        let mut holders = BTreeMap::<(String, Reference), Copies>::new();
        for (path, file) in files {
            let mut error = file.error.clone();
            for object in &file.objects {
                match classify(object) {
                    Ok(Class::Resource(key)) => resources.entry(key).or_default().push((path, object)),
                    Ok(Class::Holder(namespace, name)) => {
                        holders.entry((namespace, name)).or_default().push((path, object))
                    }
                    Ok(Class::Namespace) => {}
                    Err(cause) => error = error.or(Some(cause)),
                }
            }
            bad_files.extend(error.map(|error| (Subject::new(FILE, path), error)));
        }
        let declare = |key: &Key, copies: &Copies| {
            let mut resource = single(&key.subject().0, copies)?.clone();
            let namespace = key.namespace.clone().unwrap_or_default();
            resource["metadata"]["namespace"] = namespace.as_str().into();
            let draft = Draft::new(key.kind, &resource).map_err(|invalid| invalid.to_string())?;
            let mut held = BTreeMap::new();
            for reference in draft.references() {
                let place = reference.namespace.as_ref().unwrap_or(&namespace).clone();
                if let Some(copies) =
                    holders.get(&(place, Reference { namespace: None, ..reference.clone() }))
                {
                    held.insert(reference.clone(), single(&reference.to_string(), copies)?);
                }
            }
            draft.finish(|reference| held.get(reference).copied()).map_err(|invalid| invalid.to_string())
        };
        let resources = resources.iter().map(|(key, copies)| (key.clone(), declare(key, copies))).collect();
        Self { resources, bad_files }
    }
}

fn single<'a>(title: &str, copies: &Copies<'a>) -> Result<&'a Value, String> {
    match copies.as_slice() {
        [(_, object)] => Ok(object),
        _ => {
            let paths: Vec<_> = copies.iter().map(|(path, _)| *path).collect();
            Err(format!("{title} is declared more than once, in {}; keep one", paths.join(" and ")))
        }
    }
}

enum Class {
    Resource(Key),
    Holder(String, Reference),
    /// Needed by `kubectl apply` of the same files, and of no meaning here.
    Namespace,
}

fn classify(object: &Value) -> Result<Class, String> {
    let kind = object["kind"].as_str().unwrap_or_default();
    let is_name = |text: &&str| {
        (1..=253).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'/')
    };
    let field = |field: &str| {
        let text = object["metadata"][field].as_str().filter(is_name);
        text.map(str::to_owned).ok_or_else(|| format!("a {kind} has no valid metadata.{field}"))
    };
    let namespace = || {
        if object["metadata"]["namespace"].is_null() { Ok("default".to_owned()) } else { field("namespace") }
    };
    let holder =
        |holder| Ok(Class::Holder(namespace()?, Reference { holder, namespace: None, name: field("name")? }));
    match (Kind::named(kind), kind) {
        (Some(kind), _) => {
            let namespace = (kind == Kind::GlobalApp).then(namespace).transpose()?;
            Ok(Class::Resource(Key { kind, namespace, name: field("name")? }))
        }
        (None, "ConfigMap") => holder(Holder::ConfigMap),
        (None, "Secret") => holder(Holder::Secret),
        (None, "Namespace") => Ok(Class::Namespace),
        (None, "AppBackup") => {
            Err("an AppBackup works only in Kubernetes; run `outrigger app backup`".to_owned())
        }
        (None, _) => Err(format!(
            "kind {kind} is not ClusterMember, DNSZone, GlobalApp, ConfigMap or Secret; \
             `outrigger app wrap` makes a GlobalApp of other objects"
        )),
    }
}

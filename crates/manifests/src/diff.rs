//! How one revision differs from another. Of a Secret it gives the fields, and never their values.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use crate::{Bundle, group, is_kept, is_secret, title};

const MAX_FIELDS: usize = 50;
const MAX_VALUE_CHARS: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Create,
    Update,
    Delete,
    /// It leaves the app, and stays in the members.
    Keep,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ObjectChange {
    pub title: String,
    pub change: Change,
    pub fields: Vec<FieldChange>,
    /// How many more differ than `fields` holds.
    pub more_fields: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FieldChange {
    pub path: String,
    /// JSON, cut short. `None` where the field is absent.
    pub before: Option<String>,
    pub after: Option<String>,
}

pub fn diff(before: &Bundle, after: &Bundle, home: &str) -> Vec<ObjectChange> {
    fn by_identity<'a>(bundle: &'a Bundle, home: &str) -> BTreeMap<(String, &'a str), &'a Value> {
        bundle.objects.iter().map(|object| ((title(object, home), group(object)), object)).collect()
    }
    let (old, new) = (by_identity(before, home), by_identity(after, home));
    let identities = BTreeSet::from_iter(old.keys().chain(new.keys()));
    let objects = identities.into_iter().filter_map(|identity| {
        let change = match (old.get(identity), new.get(identity)) {
            (Some(old), Some(new)) => return update(&identity.0, old, new),
            (Some(old), None) if is_kept(old) => Change::Keep,
            (Some(_), None) => Change::Delete,
            (None, _) => Change::Create,
        };
        Some(ObjectChange { title: identity.0.clone(), change, fields: Vec::new(), more_fields: 0 })
    });
    let directions = update("overrides and rules", &json!(before.directions), &json!(after.directions));
    objects.chain(directions).collect()
}

fn update(title: &str, old: &Value, new: &Value) -> Option<ObjectChange> {
    let mut found = Vec::new();
    compare(String::new(), Some(old), Some(new), &mut found);
    let show = |value: &Value| match is_secret(old) {
        true => "(hidden)".to_owned(),
        false => abridge(value.to_string()),
    };
    let more_fields = found.len().saturating_sub(MAX_FIELDS);
    let fields = found.into_iter().take(MAX_FIELDS);
    let fields = Vec::from_iter(fields.map(|(path, old, new)| FieldChange {
        path: abridge(path),
        before: old.map(show),
        after: new.map(show),
    }));
    (!fields.is_empty()).then(|| ObjectChange {
        title: title.to_owned(),
        change: Change::Update,
        fields,
        more_fields,
    })
}

fn abridge(text: String) -> String {
    match text.char_indices().nth(MAX_VALUE_CHARS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

type Found<'a> = Vec<(String, Option<&'a Value>, Option<&'a Value>)>;

fn compare<'a>(path: String, old: Option<&'a Value>, new: Option<&'a Value>, found: &mut Found<'a>) {
    match (old, new) {
        _ if old == new => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in BTreeSet::from_iter([old, new].into_iter().flat_map(Map::keys)) {
                let dot = if path.is_empty() { "" } else { "." };
                compare(format!("{path}{dot}{key}"), old.get(key), new.get(key), found);
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            for index in 0..old.len().max(new.len()) {
                compare(format!("{path}[{index}]"), old.get(index), new.get(index), found);
            }
        }
        _ => found.push((path, old, new)),
    }
}

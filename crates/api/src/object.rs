//! The namespace and the name of an object in a user's files.

use outrigger_manifests::text;
use serde_json::Value;

/// A GlobalApp as `kubectl apply --namespace` would store it.
pub fn in_namespace(app: &Value, namespace: &str) -> Value {
    let mut app = app.clone();
    if let Some(Value::Object(metadata)) = app.get_mut("metadata") {
        metadata.entry("namespace").or_insert_with(|| namespace.into());
    }
    app
}

pub fn is_in(object: &Value, namespace: &str) -> bool {
    ["", namespace].contains(&text(&object["metadata"]["namespace"]))
}

/// Unlike `outrigger_manifests::title`, it never names a namespace.
pub fn kind_and_name(object: &Value) -> String {
    format!("{} {}", text(&object["kind"]), text(&object["metadata"]["name"]))
}

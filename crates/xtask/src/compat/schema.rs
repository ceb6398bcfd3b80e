//! The facts of the CRDs and of the chart's values: each field's schema, without its words and its children.
//!
//! CEL rules are left out. Whether a new one refuses an old resource cannot be told from its text.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Facts;

const LEFT_OUT: [&str; 7] =
    ["$schema", "definitions", "description", "properties", "items", "required", "x-kubernetes-validations"];

pub fn of_crds(crds: &[Value]) -> Facts {
    let mut facts = Facts::new();
    for spec in crds.iter().map(|crd| &crd["spec"]) {
        let kind = spec["names"]["kind"].as_str().unwrap_or_default();
        let identity =
            json!({"group": spec["group"], "plural": spec["names"]["plural"], "scope": spec["scope"]});
        facts.insert(kind.to_owned(), identity);
        for version in spec["versions"].as_array().into_iter().flatten().filter(|one| one["served"] == true) {
            let path = format!("{kind}/{}", version["name"].as_str().unwrap_or_default());
            for name in version["subresources"].as_object().into_iter().flat_map(|all| all.keys()) {
                facts.insert(format!("{path}/{name}"), json!({}));
            }
            let schema = &version["schema"]["openAPIV3Schema"];
            add(&mut facts, schema, path, schema, false);
        }
    }
    facts
}

pub fn of_values(schema: &Value) -> Facts {
    let mut facts = Facts::new();
    add(&mut facts, schema, "values".to_owned(), schema, false);
    facts
}

fn add(facts: &mut Facts, root: &Value, path: String, schema: &Value, is_required: bool) {
    let referred = schema["$ref"].as_str().and_then(|place| root.pointer(place.strip_prefix('#')?));
    let schema = referred.unwrap_or(schema);
    let Some(keywords) = schema.as_object() else { return };
    for (name, child) in schema["properties"].as_object().into_iter().flatten() {
        let is_required = schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        add(facts, root, format!("{path}.{name}"), child, is_required);
    }
    add(facts, root, format!("{path}[]"), &schema["items"], false);
    add(facts, root, format!("{path}.*"), &schema["additionalProperties"], false);
    let mut own = keywords.clone();
    own.retain(|keyword, value| match keyword.as_str() {
        "additionalProperties" => *value == false,
        keyword => !LEFT_OUT.contains(&keyword),
    });
    if is_required {
        own.insert("required".to_owned(), true.into());
    }
    facts.insert(path, own.into());
}

/// Whether all that was valid under one value of a keyword still is, and means the same. Null is no value.
fn still_allows(keyword: &str, was: &Value, now: &Value) -> bool {
    let bounds = was.as_f64().zip(now.as_f64());
    match keyword {
        _ if was == now => true,
        "nullable" | "x-kubernetes-preserve-unknown-fields" => now == true,
        "required" | "pattern" | "additionalProperties" => now.is_null(),
        "enum" => {
            let values = was.as_array().zip(now.as_array());
            now.is_null() || values.is_some_and(|(was, now)| was.iter().all(|value| now.contains(value)))
        }
        _ if keyword.starts_with("max") => now.is_null() || bounds.is_some_and(|(was, now)| now > was),
        _ if keyword.starts_with("min") => now.is_null() || bounds.is_some_and(|(was, now)| now < was),
        _ => false,
    }
}

pub fn breaks(old: &Facts, new: &Facts) -> Vec<String> {
    let mut found = Vec::new();
    for (path, was) in old {
        let Some(now) = new.get(path) else {
            found.push(format!("{path} is gone"));
            continue;
        };
        let keywords = [was, now].into_iter().filter_map(Value::as_object).flat_map(|all| all.keys());
        for keyword in BTreeSet::from_iter(keywords) {
            if !still_allows(keyword, &was[keyword], &now[keyword]) {
                found.push(format!("{path}: {keyword} was {}, and is {}", was[keyword], now[keyword]));
            }
        }
    }
    for (path, fact) in new.iter().filter(|(path, _)| !old.contains_key(*path)) {
        // No old resource has a new object, so that may require what it likes.
        let has_old_parent = path.rsplit_once('.').is_some_and(|(parent, _)| old.contains_key(parent));
        if has_old_parent && fact["required"] == true && fact["default"].is_null() {
            found.push(format!("{path} is new and required"));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn facts_of(schema: Value) -> Facts {
        let version = json!({"name": "v1", "served": true, "schema": {"openAPIV3Schema": schema}});
        of_crds(&[json!({"spec": {"names": {"kind": "K"}, "versions": [version]}})])
    }

    #[test]
    fn a_field_may_allow_more_and_never_less() {
        let cases = [
            ("reworded", json!({"description": "a"}), json!({"description": "b"}), true),
            ("retyped", json!({"type": "string"}), json!({"type": "integer"}), false),
            (
                "items retyped",
                json!({"items": {"type": "string"}}),
                json!({"items": {"type": "object"}}),
                false,
            ),
            ("a new value", json!({"enum": ["A"]}), json!({"enum": ["A", "B"]}), true),
            ("a lost value", json!({"enum": ["A", "B"]}), json!({"enum": ["A"]}), false),
            ("newly closed", json!({}), json!({"enum": ["A"]}), false),
            ("longer", json!({"maxLength": 5}), json!({"maxLength": 6}), true),
            ("shorter", json!({"maxLength": 5}), json!({"maxLength": 4}), false),
            ("newly bounded", json!({}), json!({"maxItems": 4}), false),
            ("a lower floor", json!({"minimum": 1}), json!({"minimum": 0}), true),
            ("a higher floor", json!({"minimum": 1}), json!({"minimum": 2}), false),
            ("a new pattern", json!({}), json!({"pattern": "a"}), false),
            ("another default", json!({"default": 1}), json!({"default": 2}), false),
            ("closed to other keys", json!({}), json!({"additionalProperties": false}), false),
            ("no longer nullable", json!({"nullable": true}), json!({}), false),
        ];
        for (name, was, now, passes) in cases {
            let [old, new] = [was, now].map(|field| facts_of(json!({"properties": {"a": field}})));
            assert_eq!(breaks(&old, &new).is_empty(), passes, "{name}");
        }
    }

    #[test]
    fn fields_may_be_added_unless_old_resources_would_lack_them() {
        let cases = [
            (json!({"properties": {"a": {}, "b": {}}}), ""),
            (json!({"properties": {"a": {}, "b": {"properties": {"c": {}}, "required": ["c"]}}}), ""),
            (json!({"properties": {"a": {}, "b": {"default": 1}}, "required": ["b"]}), ""),
            (json!({"properties": {"a": {}, "b": {}}, "required": ["b"]}), "K/v1.b is new and required"),
            (json!({"properties": {"a": {}}, "required": ["a"]}), "K/v1.a: required was null, and is true"),
            (json!({"properties": {}}), "K/v1.a is gone"),
        ];
        let old = facts_of(json!({"properties": {"a": {}}}));
        for (schema, expected) in cases {
            assert_eq!(breaks(&old, &facts_of(schema)).join("; "), expected);
        }
        assert_eq!(breaks(&old, &of_crds(&[]))[0], "K is gone");
    }

    #[test]
    fn a_chart_value_may_not_go_even_from_a_shared_definition() {
        let old: Value =
            serde_json::from_str(include_str!("../../../../deploy/chart/values.schema.json")).unwrap();
        let without = |place: &str, name: &str| {
            let mut new = old.clone();
            new.pointer_mut(place).unwrap().as_object_mut().unwrap().remove(name).unwrap();
            breaks(&of_values(&old), &of_values(&new))
        };
        assert_eq!(without("/properties", "logLevel"), ["values.logLevel is gone"]);
        assert_eq!(
            without("/definitions/persistence/properties", "storageClass"),
            ["dnsReplica", "hub"].map(|part| format!("values.{part}.persistence.storageClass is gone"))
        );
        assert_eq!(without("/definitions/persistence", "required"), [""; 0]);
    }
}

//! The CRD reference, written from the same schemas that the API server gets.

use outrigger_manifests::{items, text};
use serde_json::Value;

use crate::{API_VERSION, crd};

pub fn crd_reference() -> String {
    let mut page = format!(
        "<!-- Generated from crates/api by `cargo xtask generate`. Do not edit. -->\n\n# Resources\n\n\
         Their API version is `{API_VERSION}`. Durations are written like `5s` or `1m30s`, up to `24h`.\n\
         `kubectl explain` shows the same text.\n"
    );
    for crd in crd::definitions() {
        let schema = crd::schema_of(&crd);
        page += &format!("\n## {}\n\n{}\n", text(&crd["spec"]["names"]["kind"]), prose(schema));
        for part in ["spec", "status"] {
            page += &format!("\n| `{part}` field | Type | Meaning |\n| --- | --- | --- |\n");
            add_rows(&mut page, "", &schema["properties"][part]);
        }
    }
    page
}

fn add_rows(page: &mut String, prefix: &str, schema: &Value) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let is_required = items(&schema["required"]).iter().any(|required| required == name);
        let need = if is_required { ", required" } else { "" };
        *page += &format!("| `{prefix}{name}` | {}{need} | {} |\n", type_of(field), prose(field));
        // The fields of a selector, and of a hook, are listed once.
        if (name != "clusterSelector" || prefix == "placement.") && (prefix != "hooks." || name == "backup") {
            add_rows(page, &format!("{prefix}{name}."), field);
            add_rows(page, &format!("{prefix}{name}[]."), &field["items"]);
        }
    }
}

fn prose(schema: &Value) -> String {
    text(&schema["description"]).replace('\n', " ").replace('|', "\\|")
}

fn type_of(field: &Value) -> String {
    let choices = items(&field["enum"]).iter().filter_map(|choice| Some(format!("`{}`", choice.as_str()?)));
    match text(&field["type"]) {
        _ if field["enum"].is_array() => Vec::from_iter(choices).join(" or "),
        "" => "integer or string".to_owned(),
        "array" if field["maxItems"].is_u64() => {
            format!("up to {} × {}", field["maxItems"], type_of(&field["items"]))
        }
        "array" => format!("list of {}", type_of(&field["items"])),
        "integer" => match (field["minimum"].as_f64(), field["maximum"].as_f64()) {
            (Some(least), Some(most)) => format!("{least} to {most}"),
            _ => "integer".to_owned(),
        },
        "object" if field["additionalProperties"].is_object() => "map".to_owned(),
        other => other.to_owned(),
    }
}

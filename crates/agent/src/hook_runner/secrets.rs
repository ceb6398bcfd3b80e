//! Keeps the values of an app's Secrets out of the hook logs that statuses and events show.

use std::{cmp::Reverse, collections::BTreeSet};

use base64::{Engine, engine::general_purpose::STANDARD};
use outrigger_manifests::{items, text};
use serde_json::Value;

use super::HookRunner;
use crate::{
    member::{Actor, ApiError, Live},
    object::ObjectRef,
    record::Record,
    stored::{self, Inventory},
};

/// Masking anything shorter would hide ordinary words and numbers, and protect nothing.
const SHORTEST_VALUE: usize = 4;

impl HookRunner<'_> {
    /// Of the Secrets that the app has in its namespace, and of any other that the pods use.
    pub(super) async fn mask_secrets(&self, log: &str, pods: &[Live]) -> Result<String, ApiError> {
        let (home, mut names) = (self.app.namespace(), BTreeSet::new());
        let inventory: Option<Inventory> =
            stored::load(self.member, &Record::Inventory(self.app.clone())).await?;
        let own = inventory.iter().flat_map(|inventory| &inventory.objects).map(|object| &object.key);
        names.extend(
            own.filter(|key| key.is("", "Secret") && key.namespace == home).map(|key| key.name.as_str()),
        );
        pods.iter().for_each(|pod| add_references(&pod.0["spec"], &mut names));
        let mut secrets = Vec::new();
        for name in names {
            let object = ObjectRef::new("v1", "Secret", home, name);
            object.check_parts().map_err(ApiError::Rejected)?;
            secrets.extend(self.member.get(&Actor::Agent, &object).await?);
        }
        Ok(mask(log, &secrets))
    }
}

fn add_references<'a>(value: &'a Value, names: &mut BTreeSet<&'a str>) {
    items(value).iter().for_each(|item| add_references(item, names));
    for (field, inner) in value.as_object().into_iter().flatten() {
        if matches!(field.as_str(), "secretKeyRef" | "secretRef" | "secret") {
            names.extend(inner["name"].as_str().or(inner["secretName"].as_str()));
        }
        add_references(inner, names);
    }
}

/// Line by line, since only the end of a log is read, and that may begin in the middle of a value.
fn mask(log: &str, secrets: &[Live]) -> String {
    let mut values = Vec::new();
    for encoded in
        secrets.iter().filter_map(|secret| secret.0["data"].as_object()).flat_map(|data| data.values())
    {
        let plain = STANDARD.decode(text(encoded)).unwrap_or_default();
        let plain = String::from_utf8_lossy(&plain);
        let forms = plain.lines().map(str::trim).chain([text(encoded)]);
        values.extend(
            forms.filter(|value| value.len() >= SHORTEST_VALUE && log.contains(value)).map(str::to_owned),
        );
    }
    values.sort_by_key(|value| Reverse(value.len()));
    values.iter().fold(log.to_owned(), |log, value| log.replace(value, "***"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_form_of_every_value_is_masked() {
        let values = [
            ("short", "on"),
            ("user", "hunter"),
            ("password", "hunter2!\n"),
            ("key", "first line\nsecond line"),
        ];
        let secret =
            Live(json!({"data": Value::from_iter(values.map(|(key, value)| (key, STANDARD.encode(value))))}));
        let log = format!("second line\nlogin hunter:hunter2! failed on {}", STANDARD.encode("hunter"));
        assert_eq!(mask(&log, &[secret]), "***\nlogin ***:*** failed on ***");
    }

    #[test]
    fn a_secret_is_found_wherever_a_pod_can_name_it() {
        let container = json!({"env": [{"valueFrom": {"secretKeyRef": {"name": "a"}}}], "envFrom": [{"secretRef": {"name": "b"}}]});
        let volumes =
            json!([{"secret": {"secretName": "c"}}, {"projected": {"sources": [{"secret": {"name": "d"}}]}}]);
        let (spec, mut names) = (json!({"containers": [container], "volumes": volumes}), BTreeSet::new());
        add_references(&spec, &mut names);
        assert_eq!(Vec::from_iter(names), ["a", "b", "c", "d"]);
    }
}

//! Whether a cluster's CRDs have all that this release's do. Helm never upgrades them.

use outrigger_manifests::{items, text};
use outrigger_model::listed;
use serde_json::Value;

use super::finding::{
    Finding,
    Outcome::{Failed, Passed, Warning},
};

const ADVICE: &str = "apply deploy/chart/crds with `kubectl apply --server-side --force-conflicts`";

/// `found` is null if the cluster has none.
pub fn judge(context: &str, wanted: &Value, found: &Value) -> Finding {
    let finding = |result, message: &str| {
        Finding::new("crd", format_args!("{context} {}", text(&wanted["metadata"]["name"])), result, message)
    };
    if found.is_null() || !found["metadata"]["deletionTimestamp"].is_null() {
        return finding(Failed, &format!("it is missing, or being deleted; {ADVICE}"));
    }
    let mut lacked = Vec::new();
    for version in items(&wanted["spec"]["versions"]) {
        let mut served = items(&found["spec"]["versions"]).iter().filter(|one| one["served"] == true);
        let Some(same) = served.find(|one| one["name"] == version["name"]) else {
            return finding(Failed, &format!("it does not serve {}; {ADVICE}", text(&version["name"])));
        };
        compare("", &version["schema"]["openAPIV3Schema"], &same["schema"]["openAPIV3Schema"], &mut lacked);
    }
    if lacked.is_empty() {
        return finding(Passed, "it has every field of this release");
    }
    // No failure, since it may be this command that is ahead of the hubs.
    finding(Warning, &format!("it is older than this command, and lacks {}; {ADVICE}", listed(lacked)))
}

fn compare(path: &str, wanted: &Value, found: &Value, lacked: &mut Vec<String>) {
    if wanted["items"].is_object() {
        compare(&format!("{path}[]"), &wanted["items"], &found["items"], lacked);
    }
    for (name, field) in wanted["properties"].as_object().into_iter().flatten() {
        match found["properties"].get(name) {
            Some(same) => compare(&format!("{path}.{name}"), field, same, lacked),
            None => lacked.push(format!("{path}.{name}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crd_that_is_missing_fails_and_an_old_one_warns() {
        let wanted = outrigger_api::definitions()
            .into_iter()
            .find(|crd| crd["spec"]["names"]["kind"] == "GlobalApp")
            .unwrap();
        let [mut old, mut unserved] = [wanted.clone(), wanted.clone()];
        let route =
            "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/routes/items/properties";
        old.pointer_mut(route).unwrap().as_object_mut().unwrap().remove("ttl");
        unserved["spec"]["versions"][0]["served"] = false.into();
        let cases = [
            (&wanted, Passed, "every field"),
            (&old, Warning, "lacks .spec.routes[].ttl;"),
            (&unserved, Failed, "does not serve v1alpha1"),
            (&Value::Null, Failed, "missing"),
        ];
        for (crd, result, words) in cases {
            let found = judge("eu", &wanted, crd);
            assert!(found.result == result && found.message.contains(words), "{found:?}");
        }
        assert_eq!(judge("eu", &old, &wanted).result, Passed, "a newer one serves an older release");
    }
}

//! What is refused of single writers and hooks, starting from the PostgreSQL example.

use outrigger_api::{Reference, read_objects, to_app};
use serde_json::{Value, json};

const EXAMPLE: &[u8] = include_bytes!("../../../deploy/examples/postgres.yaml");

fn refusal(edits: &[(&str, Value)]) -> Option<String> {
    let [secret, mut app]: [Value; 2] = read_objects("postgres.yaml", EXAMPLE).unwrap().try_into().unwrap();
    for (path, value) in edits {
        let (parent, field) = path.rsplit_once('/').unwrap();
        app["spec"].pointer_mut(parent).unwrap()[field] = value.clone();
    }
    to_app(&app)
        .and_then(|draft| draft.bundle(|_: &Reference| Some(&secret)))
        .err()
        .map(|invalid| invalid.to_string())
}

#[test]
fn what_could_not_be_kept_is_refused_with_the_reason() {
    assert_eq!(refusal(&[]), None);
    let cases = [
        ("/manifests/0/spec/template/spec/containers/0/command", json!([]), "no command"),
        ("/manifests/0/spec/template/spec/shareProcessNamespace", json!(true), "shares a process namespace"),
        ("/manifests/0/spec/template/spec/hostPID", json!(true), "shares a process namespace"),
        ("/manifests/0/spec/template", json!("text"), "has no container"),
        ("/manifests/0/spec/replicas", json!(2), "more than one replica"),
        (
            "/manifests/0/spec/persistentVolumeClaimRetentionPolicy",
            json!({"whenScaled": "Delete"}),
            "would lose its claim",
        ),
        ("/singleWriter/container", json!("other"), "has no container other"),
        ("/singleWriter/target", json!({"kind": "Cluster"}), "the app has no Cluster"),
        ("/overrides", json!([]), "a standby would write too"),
        ("/placement/active", json!(2), "must be 1"),
        ("/placement/standby", json!(0), "spec.hooks.testRestore"),
        ("/failover", json!({"failback": "Automatic"}), "never fails back by itself"),
        ("/singleWriter/standby", json!("Stopped"), "spec.hooks.lag: runs where there is a replica"),
        ("/backups/maxAge", json!("721h"), "from 10s to 720h"),
        ("/data", json!("replicated"), "Replicated"),
        ("/singleWriter", json!({"lease": "1m"}), "unless fencing is Lease"),
        ("/singleWriter", Value::Null, "spec.hooks.demote: runs only when a single writer moves"),
        ("/hooks/reconnect", Value::Null, "needs spec.hooks.reconnect"),
        ("/hooks/verify/job", json!({}), "must list a container"),
        (
            "/hooks/testRestore/job/template/spec/volumes",
            json!([{"persistentVolumeClaim": {"claimName": "db"}}]),
            "kept from live data",
        ),
    ];
    for (path, value, words) in cases {
        let found = refusal(&[(path, value)]).unwrap_or_else(|| panic!("{path} was taken"));
        assert!(found.contains(words), "{path}: {found}");
    }
}

#[test]
fn a_surging_rollout_and_an_operators_pods_take_only_manual_fencing() {
    let target = "/overrides/0/patches/0/target/kind";
    let surging = [("/manifests/0/kind", json!("Deployment")), (target, json!("Deployment"))];
    let operated = [
        ("/manifests/0/kind", json!("Cluster")),
        (target, json!("Cluster")),
        ("/singleWriter/target", json!({"kind": "Cluster"})),
    ];
    for (edits, words) in
        [(&surging[..], "strategy.type to Recreate"), (&operated[..], "made by its operator")]
    {
        assert!(refusal(edits).unwrap().contains(words), "{:?}", refusal(edits));
        assert_eq!(refusal(&[edits, &[("/singleWriter/fencing", json!("Manual"))]].concat()), None);
    }
}

#[test]
fn a_limit_that_nothing_would_measure_is_refused() {
    assert_eq!(refusal(&[("/maxLag", json!("1m"))]), None);
    let found = refusal(&[("/maxLag", json!("1m")), ("/hooks/lag", Value::Null)]).unwrap();
    assert!(found.contains("spec.maxLag: does nothing without spec.hooks.lag"), "{found}");
}

//! What an app that is not trusted may not write. Pure.

use outrigger_manifests::{items, text};
use outrigger_model::session::SiteCopy;
use outrigger_model::{AppId, POD_SECURITY_LABEL};
use serde_json::Value;

use super::manifest::Manifest;

pub const RBAC: &str = "rbac.authorization.k8s.io";
/// Kubernetes' own roles for the users of one namespace.
const TENANT_ROLES: [&str; 3] = ["view", "edit", "admin"];

pub fn refusal(what: &str, home: &str) -> String {
    format!("{what}; to allow it, add {home} to the ClusterMember's trustedNamespaces")
}

pub fn check_namespace(app: &AppId, agent_namespace: &str) -> Result<(), String> {
    match app.namespace() {
        home if home.starts_with("kube-") || home == agent_namespace => {
            Err(refusal(&format!("namespace {home} is reserved"), home))
        }
        _ => Ok(()),
    }
}

pub fn check_tenancy(
    app: &AppId,
    copy: &SiteCopy,
    agent_namespace: &str,
    manifests: &[Manifest],
) -> Result<(), String> {
    let home = app.namespace();
    let refuse = |what: String| Err(refusal(&what, home));
    check_namespace(app, agent_namespace)?;
    for manifest in manifests {
        let key = manifest.key();
        if key.is_namespace() && loosens_pod_security(&manifest.body) {
            return refuse(format!("{key} sets a Pod Security level other than restricted"));
        }
        if key.namespace.is_empty() && !(key.is_namespace() && key.name == home) {
            return refuse(format!("{key} is cluster-scoped"));
        }
        if !key.namespace.is_empty() && key.namespace != home {
            return refuse(format!("{key} is outside the app's namespace"));
        }
        if copy.is_strict && key.group == RBAC && lets_addresses_be_set(&manifest.body) {
            return refuse(format!("{key} lets the app give a Service any address to be probed at"));
        }
        // Kubernetes itself keeps an account from granting more than it has.
        if copy.apply_policy.service_account.is_none() && key.group == RBAC && grants_too_much(&manifest.body)
        {
            return refuse(format!("{key} grants rights over the namespace itself, its quotas or its roles"));
        }
    }
    Ok(())
}

/// A privileged pod could reach every other namespace through its node.
fn loosens_pod_security(namespace: &Value) -> bool {
    let labels = &namespace["metadata"]["labels"];
    let strictest =
        [(POD_SECURITY_LABEL, "restricted"), ("pod-security.kubernetes.io/enforce-version", "latest")];
    strictest.iter().any(|(label, value)| labels.get(label).is_some_and(|set| set != value))
}

/// With such rights, the app's pods could do what the checks above refuse.
fn grants_too_much(object: &Value) -> bool {
    let role = &object["roleRef"];
    let is_too_wide = |rule: &Value| {
        let of_namespace = [
            "namespaces",
            "namespaces/status",
            "*/status",
            "namespaces/finalize",
            "resourcequotas",
            "limitranges",
        ];
        let writes = ["create", "update", "patch", "delete", "deletecollection"];
        allows(rule, &[""], &of_namespace, &writes)
            || (has(rule, "apiGroups", &[RBAC]) && has(rule, "verbs", &["bind", "escalate"]))
    };
    (role["kind"] == "ClusterRole" && !TENANT_ROLES.contains(&text(&role["name"])))
        || items(&object["rules"]).iter().any(is_too_wide)
}

fn lets_addresses_be_set(role: &Value) -> bool {
    items(&role["rules"]).iter().any(|rule| allows(rule, &[""], &["services/status"], &["update", "patch"]))
}

fn has(rule: &Value, field: &str, names: &[&str]) -> bool {
    items(&rule[field]).iter().any(|one| one == "*" || names.contains(&text(one)))
}

/// Whether a rule of a Role allows any of the verbs on any of the resources.
pub fn allows(rule: &Value, groups: &[&str], resources: &[&str], verbs: &[&str]) -> bool {
    has(rule, "apiGroups", groups) && has(rule, "resources", resources) && has(rule, "verbs", verbs)
}

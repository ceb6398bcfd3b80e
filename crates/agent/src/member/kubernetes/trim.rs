//! From Kubernetes objects to the view's. "Rolled out" follows `kubectl rollout status`.

use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment, StatefulSet},
    core::v1 as core,
    discovery::v1 as discovery,
};

use kube::api::ObjectMeta;
use outrigger_manifests::{pod_requests, resources};
use outrigger_model::AppId;
use serde_json::json;

use crate::{
    member::{EndpointSlice, Node, Pod, Service, ServicePort, Workload},
    object::{APP_ANNOTATION, ObjectKey},
};

fn app(metadata: &ObjectMeta) -> Option<AppId> {
    metadata.annotations.as_ref()?.get(APP_ANNOTATION)?.parse().ok()
}

pub fn pod(pod: core::Pod) -> Pod {
    let metadata = &pod.metadata;
    let controller = metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true));
    let workload = controller.and_then(|owner| {
        let key = |kind, name| {
            ObjectKey::new("apps", kind, metadata.namespace.as_deref().unwrap_or_default(), name)
        };
        if owner.kind != "ReplicaSet" {
            return Some(key(&owner.kind, &owner.name));
        }
        // A Deployment names each of its ReplicaSets after itself and this hash.
        let hash = metadata.labels.as_ref()?.get("pod-template-hash")?;
        Some(key("Deployment", owner.name.strip_suffix(hash)?.strip_suffix('-')?))
    });
    let spec = pod.spec.unwrap_or_default();
    Pod {
        requests: pod_requests(&json!(spec)),
        node: spec.node_name.unwrap_or_default(),
        workload,
        app: app(metadata),
    }
}

pub fn service(service: core::Service) -> Service {
    let spec = service.spec.unwrap_or_default();
    let ingress = service.status.and_then(|status| status.load_balancer?.ingress).unwrap_or_default();
    let ports =
        spec.ports.into_iter().flatten().filter(|port| port.protocol.as_deref().is_none_or(|p| p == "TCP"));
    Service {
        is_load_balancer: spec.type_.as_deref() == Some("LoadBalancer"),
        is_local: spec.external_traffic_policy.as_deref() == Some("Local"),
        families: spec.ip_families.unwrap_or_default(),
        ports: ports
            .filter_map(|port| {
                Some(ServicePort {
                    name: port.name.unwrap_or_default(),
                    port: port.port.try_into().ok()?,
                    node_port: port.node_port.and_then(|node_port| node_port.try_into().ok()),
                })
            })
            .collect(),
        ingress: ingress.into_iter().filter_map(|ingress| ingress.ip.or(ingress.hostname)).collect(),
        external_ips: spec.external_ips.unwrap_or_default(),
    }
}

pub fn endpoint_slice(slice: discovery::EndpointSlice) -> EndpointSlice {
    let service = slice.metadata.labels.and_then(|mut labels| labels.remove("kubernetes.io/service-name"));
    // An endpoint that does not say is ready.
    let mut ready = slice.endpoints;
    ready.retain(|endpoint| {
        endpoint.conditions.as_ref().and_then(|conditions| conditions.ready).unwrap_or(true)
    });
    let ports = slice.ports.into_iter().flatten().filter(|_| !ready.is_empty());
    EndpointSlice {
        service: service.unwrap_or_default(),
        ready_ports: ports.map(|port| port.name.unwrap_or_default()).collect(),
        ready_nodes: ready.into_iter().filter_map(|endpoint| endpoint.node_name).collect(),
    }
}

pub fn deployment(deployment: Deployment) -> Workload {
    let generation = deployment.metadata.generation.unwrap_or_default();
    let wanted = deployment.spec.and_then(|spec| spec.replicas).unwrap_or(1);
    let status = deployment.status.unwrap_or_default();
    let updated = status.updated_replicas.unwrap_or_default();
    Workload {
        generation,
        app: app(&deployment.metadata),
        replicas: wanted.unsigned_abs(),
        has_ready_pod: status.ready_replicas > Some(0),
        rolled_out: status.observed_generation >= Some(generation)
            && updated >= wanted
            && status.replicas.unwrap_or_default() <= updated
            && status.available_replicas.unwrap_or_default() >= updated,
    }
}

pub fn stateful_set(set: StatefulSet) -> Workload {
    let generation = set.metadata.generation.unwrap_or_default();
    let (spec, status) = (set.spec.unwrap_or_default(), set.status.unwrap_or_default());
    let wanted = spec.replicas.unwrap_or(1);
    let strategy = spec.update_strategy.unwrap_or_default();
    let held_back = match strategy.type_.as_deref() {
        Some("OnDelete") => wanted,
        _ => strategy.rolling_update.and_then(|rolling| rolling.partition).unwrap_or_default(),
    };
    Workload {
        generation,
        app: app(&set.metadata),
        replicas: wanted.unsigned_abs(),
        has_ready_pod: status.ready_replicas > Some(0),
        rolled_out: status.observed_generation >= Some(generation)
            && status.ready_replicas.unwrap_or_default() >= wanted
            && status.updated_replicas.unwrap_or_default() >= wanted.saturating_sub(held_back),
    }
}

pub fn daemon_set(set: DaemonSet) -> Workload {
    let generation = set.metadata.generation.unwrap_or_default();
    let on_delete = set.spec.and_then(|spec| spec.update_strategy?.type_).as_deref() == Some("OnDelete");
    let status = set.status.unwrap_or_default();
    let wanted = status.desired_number_scheduled;
    Workload {
        generation,
        app: app(&set.metadata),
        replicas: wanted.unsigned_abs(),
        has_ready_pod: status.number_ready > 0,
        rolled_out: status.observed_generation >= Some(generation)
            && (on_delete || status.updated_number_scheduled.unwrap_or_default() >= wanted)
            && status.number_available.unwrap_or_default() >= wanted,
    }
}

pub fn node(node: core::Node) -> Node {
    let (spec, status) = (node.spec.unwrap_or_default(), node.status.unwrap_or_default());
    let addresses = |kind: &str| {
        let of_kind = status.addresses.iter().flatten().filter(|address| address.type_ == kind);
        of_kind.filter_map(|address| address.address.parse().ok()).collect()
    };
    Node {
        ready: status
            .conditions
            .iter()
            .flatten()
            .any(|state| state.type_ == "Ready" && state.status == "True"),
        external: addresses("ExternalIP"),
        internal: addresses("InternalIP"),
        takes_pods: spec.unschedulable != Some(true)
            && spec.taints.iter().flatten().all(|taint| taint.effect == "PreferNoSchedule"),
        allocatable: resources(&json!(status.allocatable)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_deployment_is_rolled_out_when_only_new_available_pods_are_left() {
        let cases = [
            ("done", [2, 2, 2, 2], true),
            ("the status is of the old generation", [1, 2, 2, 2], false),
            ("a pod is not replaced yet", [2, 1, 1, 1], false),
            ("an old pod is left", [2, 3, 2, 3], false),
            ("a new pod is not available", [2, 2, 2, 1], false),
        ];
        for (name, [observed, all, updated, available], expected) in cases {
            let status = json!({
                "observedGeneration": observed, "replicas": all,
                "updatedReplicas": updated, "availableReplicas": available,
            });
            let spec = json!({"replicas": 2, "selector": {}, "template": {}});
            let object = json!({"metadata": {"generation": 2}, "spec": spec, "status": status});
            assert_eq!(deployment(from_value(object).unwrap()).rolled_out, expected, "{name}");
        }
    }

    #[test]
    fn a_port_is_ready_when_any_endpoint_is() {
        let (ready, unready) = (json!({"ready": true}), json!({"ready": false}));
        for (states, ports) in
            [(vec![], 0), (vec![&unready], 0), (vec![&unready, &ready], 1), (vec![&json!({})], 1)]
        {
            let endpoints: Vec<_> =
                states.iter().map(|state| json!({"addresses": [], "conditions": state})).collect();
            let slice = json!({"addressType": "IPv4", "endpoints": endpoints, "ports": [{"name": "http"}]});
            assert_eq!(endpoint_slice(from_value(slice).unwrap()).ready_ports.len(), ports, "{states:?}");
        }
    }
}

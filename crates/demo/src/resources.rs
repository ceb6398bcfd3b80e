//! The resources that the demo declares. Simulated and real clusters get the same ones.

use anyhow::Result;
use serde_json::{Value, json};

use crate::Region;

const API_VERSION: &str = "outrigger.dev/v1alpha1";
const DOMAIN: &str = "global.test";

pub fn to_yaml(objects: &[Value]) -> Result<String> {
    let documents: Result<Vec<_>, _> = objects.iter().map(serde_saphyr::to_string).collect();
    Ok(documents?.join("---\n"))
}

/// The members, and the zone with the hubs as its name servers.
pub(crate) fn fleet(regions: &[Region]) -> Vec<Value> {
    let resource = |kind: &str, name: &str, spec: Value| json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec});
    let member = |region: &Region| {
        resource(
            "ClusterMember",
            &region.cluster,
            json!({"region": region.name, "addresses": [region.address]}),
        )
    };
    let server = |region: &Region| json!({"hostname": format!("ns-{}.{DOMAIN}", region.name), "addresses": [region.address]});
    let zone = json!({"domain": DOMAIN, "nameServers": Vec::from_iter(regions.iter().map(server))});
    regions.iter().map(member).chain([resource("DNSZone", "global", zone)]).collect()
}

/// An app that answers HTTP on a node port with its cluster's name.
#[derive(Debug, Clone)]
pub struct WebApp {
    pub namespace: String,
    pub name: String,
    pub image: String,
    pub port: u16,
}

impl WebApp {
    pub fn id(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    pub fn hostname(&self) -> String {
        format!("{}.{DOMAIN}", self.name)
    }

    pub fn namespace_object(&self) -> Value {
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}})
    }

    /// Its Deployment and Service, as one would apply them to a single cluster.
    pub fn manifests(&self) -> Vec<Value> {
        let metadata = json!({"name": self.name, "namespace": self.namespace});
        let labels = json!({"app": self.name});
        let container = json!({
            "name": "web",
            "image": self.image,
            "imagePullPolicy": "IfNotPresent",
            "args": ["demo", "serve", "--listen", "0.0.0.0:8080", "--text", "$(NODE_NAME)"],
            "env": [{"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
            "ports": [{"containerPort": 8080}],
            // With no request, a busy node leaves it too little CPU to answer a probe in time.
            "resources": {"requests": {"cpu": "100m"}},
            "securityContext": {
                "runAsNonRoot": true,
                "readOnlyRootFilesystem": true,
                "allowPrivilegeEscalation": false,
                "capabilities": {"drop": ["ALL"]},
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        });
        let deployment = json!({
            "replicas": 1,
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels},
                "spec": {"automountServiceAccountToken": false, "containers": [container]},
            },
        });
        let service = json!({
            "type": "NodePort",
            "selector": labels,
            "ports": [{"port": 80, "targetPort": 8080, "nodePort": self.port}],
        });
        vec![
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": deployment}),
            json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service}),
        ]
    }

    pub fn global_app(&self, prefer: &[&Region], standby: u32) -> Value {
        let prefer: Vec<_> = prefer.iter().map(|region| &region.cluster).collect();
        json!({
            "apiVersion": API_VERSION,
            "kind": "GlobalApp",
            "metadata": {"name": self.name, "namespace": self.namespace},
            "spec": {
                "manifests": self.manifests(),
                "placement": {"prefer": prefer, "standby": standby},
                "routes": [{
                    "hostname": self.hostname(),
                    "service": {"name": self.name, "port": 80},
                    "healthCheck": {"http": {"path": "/healthz"}},
                }],
            },
        })
    }
}

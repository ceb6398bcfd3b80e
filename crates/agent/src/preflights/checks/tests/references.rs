//! What the app refers to: Secrets, kinds, classes, volumes and certificates.

use base64::{Engine, engine::general_purpose::STANDARD};
use outrigger_model::{Backend, HealthCheck, Route};

use super::*;

fn uses_secret(name: &str) -> Value {
    json!({"envFrom": [{"secretRef": {"name": name}}]})
}

fn add_route(scene: &mut Scene, backend: Backend) {
    scene.asked.routes.push(Route {
        hostname: "web.global.test".parse().unwrap(),
        backend,
        check: HealthCheck::Tcp,
        check_options: Default::default(),
        ttl: Duration::from_secs(5),
        traffic: Default::default(),
    });
}

async fn behind_ingress(spec: Value) -> Scene {
    let mut scene = Scene::new(vec![object("networking.k8s.io/v1", "Ingress", "web", spec)]).await;
    add_route(&mut scene, Backend::Ingress { name: "web".into(), port: 443 });
    scene
}

#[tokio::test]
async fn what_is_missing_or_invalid_is_named() {
    let mut scene = Scene::new(vec![deployment(1, json!({}), uses_secret("login"))]).await;
    assert_eq!(
        scene.check().await,
        "problem: Secret demo/login is missing, and Deployment web needs it; create it"
    );
    scene.cluster.put("demo", object("v1", "Secret", "login", Value::Null)).await;
    assert_eq!(scene.check().await, "pass");
    scene.hook(Hook::Restore, uses_secret("bucket"));
    assert_says(
        &scene.check().await,
        "problem: Secret demo/bucket is missing, and the restore hook needs it",
    );

    let invalid = object("apps/v1", "Deployment", "web", json!({"replicas": "many"}));
    let widget = object("example.com/v1", "Widget", "a", Value::Null);
    for (body, expected) in [(invalid, "problem…spec.replicas"), (widget, "problem…install its CRD")] {
        assert_says(&Scene::new(vec![body]).await.check().await, expected);
    }
}

#[tokio::test]
async fn a_secret_that_an_operator_may_make_is_no_problem() {
    let database = object("example.com/v1", "Database", "db", Value::Null);
    for (secret, expected) in [("db-app", "unknown…Database demo/db"), ("adblock", "problem")] {
        let mut scene =
            Scene::new(vec![deployment(1, json!({}), uses_secret(secret)), database.clone()]).await;
        let names = json!({"group": "example.com", "scope": "Namespaced", "names": {"kind": "Database"}});
        scene
            .cluster
            .put("", object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "d", names))
            .await;
        assert_says(&scene.check().await, expected);
    }
}

#[tokio::test]
async fn a_route_needs_its_ingress_class_or_gateway() {
    let mut scene = behind_ingress(json!({"ingressClassName": "edge"})).await;
    assert_says(&scene.check().await, "problem: IngressClass edge is missing, and the route web.global.test");
    scene.cluster.put("", object("networking.k8s.io/v1", "IngressClass", "edge", Value::Null)).await;
    assert_eq!(scene.check().await, "pass");
    add_route(&mut scene, Backend::Gateway { namespace: "edge".into(), name: "public".into(), port: 80 });
    assert_says(&scene.check().await, "problem: Gateway edge/public is missing");
}

#[tokio::test]
async fn an_ingress_with_no_class_needs_a_sign_of_a_controller() {
    let mut scene = behind_ingress(json!({})).await;
    assert_says(&scene.check().await, "unknown: no IngressClass shows");
    scene.cluster.put("", object("networking.k8s.io/v1", "IngressClass", "edge", Value::Null)).await;
    assert_eq!(scene.check().await, "pass");
}

#[tokio::test]
async fn a_shared_gateway_must_take_the_route_be_programmed_and_have_its_certificate() {
    const GATEWAY_API: &str = "gateway.networking.k8s.io/v1";
    let parents = json!({"parentRefs": [{"namespace": "edge", "name": "public"}]});
    let mut scene = Scene::new(vec![object(GATEWAY_API, "HTTPRoute", "web", parents)]).await;
    let names =
        json!({"group": "gateway.networking.k8s.io", "scope": "Namespaced", "names": {"kind": "HTTPRoute"}});
    scene.cluster.put("", object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "r", names)).await;
    scene.cluster.put("", object("v1", "Namespace", "edge", Value::Null)).await;
    add_route(&mut scene, Backend::Gateway { namespace: "edge".into(), name: "public".into(), port: 443 });
    let tls = json!({"certificateRefs": [{"name": "tls"}]});
    for (from, programmed, tls, expected) in [
        ("Same", "True", Value::Null, "problem: Gateway edge/public takes no routes from demo"),
        ("All", "False", Value::Null, "unknown: Gateway edge/public is not Programmed"),
        ("All", "True", tls, "unknown: Secret edge/tls is missing"),
        ("All", "True", Value::Null, "pass"),
    ] {
        let listener = json!({"port": 8443, "tls": tls, "allowedRoutes": {"namespaces": {"from": from}}});
        let mut gateway = object(GATEWAY_API, "Gateway", "public", json!({"listeners": [listener]}));
        gateway["status"] = json!({"conditions": [{"type": "Programmed", "status": programmed}]});
        scene.cluster.put("edge", gateway).await;
        assert_says(&scene.check().await, expected);
    }
}

#[tokio::test]
async fn a_class_with_no_provisioner_needs_a_volume() {
    let claim = object("v1", "PersistentVolumeClaim", "data", json!({"storageClassName": "local"}));
    let mut scene = Scene::new(vec![claim]).await;
    let mut class = object("storage.k8s.io/v1", "StorageClass", "local", Value::Null);
    class["provisioner"] = json!("kubernetes.io/no-provisioner");
    scene.cluster.put("", class).await;
    assert_says(&scene.check().await, "problem…StorageClass local has no provisioner");
    let mut volume = object("v1", "PersistentVolume", "disk", json!({"storageClassName": "local"}));
    volume["status"] = json!({"phase": "Available"});
    scene.cluster.put("", volume).await;
    assert_eq!(scene.check().await, "pass");
}

#[tokio::test]
async fn a_certificate_that_has_yet_to_be_issued_is_unknown() {
    let tls = json!({"ingressClassName": "edge", "tls": [{"secretName": "tls"}]});
    let mut scene = behind_ingress(tls).await;
    scene.bundle.objects[0]["metadata"]["annotations"] = json!({"cert-manager.io/issuer": "acme"});
    scene.cluster.put("", object("networking.k8s.io/v1", "IngressClass", "edge", Value::Null)).await;
    assert_says(&scene.check().await, "unknown: Secret demo/tls is missing");
}

#[tokio::test]
async fn a_claim_with_no_class_needs_a_volume() {
    let claim =
        object("v1", "PersistentVolumeClaim", "data", json!({"resources": {"requests": {"storage": "2Gi"}}}));
    let mut scene = Scene::new(vec![claim]).await;
    for (size, expected) in
        [("1Gi", "problem: PersistentVolumeClaim demo/data would stay Pending"), ("2Gi", "pass")]
    {
        let mut volume = object("v1", "PersistentVolume", "disk", json!({"capacity": {"storage": size}}));
        volume["status"] = json!({"phase": "Available"});
        scene.cluster.put("", volume).await;
        assert_says(&scene.check().await, expected);
    }
}

#[tokio::test]
async fn a_cold_cluster_tells_the_certificates_that_it_would_serve() {
    let tls = json!([{"hosts": ["*.global.test", "shop.example.test"], "secretName": "tls"}]);
    let mut scene = behind_ingress(json!({"tls": tls})).await;
    let pem = rcgen::generate_simple_self_signed(["shop.example.test".to_owned()]).unwrap().cert.pem();
    let mut secret = object("v1", "Secret", "tls", Value::Null);
    secret["data"] = json!({"tls.crt": STANDARD.encode(pem)});
    scene.cluster.put("demo", secret.clone()).await;
    let found = scene.result().await.certificates;
    let named =
        Vec::from_iter(found.iter().map(|(host, certificate)| (host.as_str(), certificate.names_host)));
    assert_eq!(named, [("shop.example.test", true), ("web.global.test", false)]);

    secret["data"] = json!({});
    scene.cluster.put("demo", secret).await;
    assert_says(&scene.check().await, "problem: Secret demo/tls has no certificate");
}

use aws_lc_rs::digest::{SHA512, digest};

use super::*;
use crate::object::kind_and_name;

fn wrap(objects: Vec<Value>, options: &WrapOptions) -> Result<Wrapped, WrapError> {
    super::wrap(&Vec::from_iter(objects.into_iter().map(|object| Found::new("a.yaml", object))), options)
}

fn options(hostname: Option<&str>, service: Option<&str>) -> WrapOptions {
    let (hostname, service) = (hostname.map(str::to_owned), service.map(str::to_owned));
    WrapOptions { name: "shop".into(), namespace: "shop".into(), hostname, service, ..Default::default() }
}

fn object(kind: &str, name: &str, field: &str, value: Value) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, field: value})
}

fn service(name: &str, kind: &str, ports: &[u16]) -> Value {
    let ports: Vec<_> = ports.iter().map(|port| json!({"port": port, "name": format!("p{port}")})).collect();
    object("Service", name, "spec", json!({"type": kind, "ports": ports}))
}

/// The objects that a hub would make of the output.
fn unwrapped(wrapped: &Wrapped) -> Vec<Value> {
    let find = |reference: &crate::Reference| {
        wrapped.objects.iter().find(|held| kind_and_name(held) == reference.to_string())
    };
    serde_json::from_slice(&to_app(wrapped.objects.last().unwrap()).unwrap().revision(find).unwrap()).unwrap()
}

#[test]
fn secrets_leave_the_app_and_are_named_by_content() {
    let input = |password| {
        vec![service("web", "NodePort", &[80]), object("Secret", "db", "stringData", json!({"p": password}))]
    };
    let wrapped = |password| wrap(input(password), &options(None, None)).unwrap();
    let first = wrapped("hunter2");
    assert_eq!(unwrapped(&first), input("hunter2"));
    assert_eq!(first.objects[0]["immutable"], true);
    assert_eq!(first.objects[1]["spec"]["manifests"], json!([service("web", "NodePort", &[80])]));
    assert_eq!(first, wrapped("hunter2"));
    assert_ne!(kind_and_name(&first.objects[0]), kind_and_name(&wrapped("other").objects[0]));
}

#[test]
fn a_large_app_is_spread_over_config_maps() {
    let noise = |seed: u32| -> String {
        (0..6000).map(|index| hex::encode(digest(&SHA512, &(seed << 16 | index).to_be_bytes()))).collect()
    };
    let input: Vec<_> = (0..2)
        .map(|seed| object("ConfigMap", &format!("c{seed}"), "data", json!({"k": noise(seed)})))
        .collect();
    let wrapped = wrap(input.clone(), &options(None, None)).unwrap();
    assert_eq!(wrapped.objects.len(), 3);
    assert!(wrapped.objects.iter().all(|object| object.to_string().len() < 1 << 20));
    assert!(unwrapped(&wrapped) == input);
}

#[test]
fn the_route_goes_to_the_named_or_the_only_sensible_service() {
    let (db, web) = (service("db", "ClusterIP", &[5432]), service("web", "LoadBalancer", &[80, 443]));
    let cases = [
        (vec![db.clone(), web.clone()], None, Ok(("web", 80))),
        (vec![db.clone(), web.clone()], Some("web:p443"), Ok(("web", 443))),
        (vec![db.clone(), web.clone()], Some("db"), Ok(("db", 5432))),
        (vec![db.clone(), web.clone()], Some("web:81"), Err("no TCP port 81")),
        (vec![db.clone(), web], Some("wbe"), Err("one of db:5432, web:80, web:443")),
        (vec![db, service("api", "ClusterIP", &[1])], None, Err("one of db:5432, api:1")),
        (vec![service("api", "NodePort", &[1, 2])], None, Err("several ports")),
        (vec![service("api", "ExternalName", &[1])], None, Err("the input has none")),
    ];
    for (objects, given, expected) in cases {
        match (wrap(objects, &options(Some("shop.test"), given)), expected) {
            (Ok(wrapped), Ok((name, port))) => {
                assert_eq!(
                    wrapped.objects[0]["spec"]["routes"][0]["service"],
                    json!({"name": name, "port": port})
                );
                assert_eq!(wrapped.warnings.len(), usize::from(name == "db"));
            }
            (Err(error), Err(expected)) => assert!(error.0.contains(expected), "{error}"),
            (got, expected) => panic!("{given:?}: {got:?}, not {expected:?}"),
        }
    }
}

#[test]
fn tenancy_and_unknown_versions_only_warn() {
    let objects = vec![
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}),
        json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "fast"}}),
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w", "namespace": "other"}}),
    ];
    let warnings = wrap(objects, &options(None, None)).unwrap().warnings;
    let named: Vec<_> = warnings.iter().map(|warning| warning.split_once(": ").unwrap().1).collect();
    assert_eq!(named, ["StorageClass fast", "Widget w (in other)", "Widget w (example.com/v1)"]);
}

#[test]
fn bad_options_and_empty_input_are_refused() {
    let web = || vec![service("web", "NodePort", &[80])];
    assert!(wrap(Vec::new(), &options(None, None)).unwrap_err().0.contains("no Kubernetes objects"));
    assert!(wrap(web(), &options(None, Some("web"))).unwrap_err().0.contains("needs --hostname"));
    assert!(wrap(web(), &options(Some("not a name"), None)).unwrap_err().0.contains("hostname"));
}

#[test]
fn a_route_is_suggested_from_an_ingress_or_an_http_route_and_taken_for_its_hostname() {
    let mut ingress =
        object("Ingress", "shop", "spec", json!({"rules": [{"host": "*.shop.test"}], "tls": [{}]}));
    ingress["apiVersion"] = json!("networking.k8s.io/v1");
    let spec = json!({"hostnames": ["api.test"], "parentRefs": [{"namespace": "edge", "name": "shared"}]});
    let mut route = object("HTTPRoute", "api", "spec", spec);
    route["apiVersion"] = json!("gateway.networking.k8s.io/v1");
    let wrapped = |hostname| {
        wrap(
            vec![ingress.clone(), route.clone(), service("web", "NodePort", &[80])],
            &options(hostname, None),
        )
        .unwrap()
    };
    let flags = ["api.test --gateway edge/shared", "NAME --ingress shop", "NAME --service web:80"];
    assert_eq!(wrapped(None).suggestions, flags.map(|flags| format!("--hostname {flags}")));
    for (hostname, field, expected) in [
        ("www.shop.test", "ingress", json!({"name": "shop", "port": 443})),
        ("api.test", "gateway", json!({"namespace": "edge", "name": "shared"})),
        ("other.test", "service", json!({"name": "web", "port": 80})),
    ] {
        assert_eq!(wrapped(Some(hostname)).objects[0]["spec"]["routes"][0][field], expected);
    }
}

#[test]
fn an_export_loses_what_its_cluster_assigned_and_made() {
    let spec = json!({"clusterIP": "10.0.0.9", "clusterIPs": ["10.0.0.9"], "ports": [{"port": 80}]});
    let written = object("Service", "web", "spec", spec);
    let mut exported = [written.clone(), object("ConfigMap", "kube-root-ca.crt", "data", json!({}))];
    exported.iter_mut().for_each(|object| object["metadata"]["uid"] = json!("u"));
    let taken = |objects| unwrapped(&wrap(objects, &options(None, None)).unwrap());
    assert_eq!(taken(exported.into()), [object("Service", "web", "spec", json!({"ports": [{"port": 80}]}))]);
    assert_eq!(taken(vec![written.clone()]), [written]);
}

//! Routes through an Ingress or a Gateway. The Service `web` has an endpoint, and `api` has none.

use outrigger_model::{Backend, HealthCheck, Serving};
use serde_json::{Value, json};

use super::{
    tests::{Change, World, assessment, update},
    *,
};
use crate::object_status::gateway::GATEWAY_API;
use crate::{
    member::{Service, ServicePort, Workload},
    object::ObjectRef,
};

const NAME: &str = "web.global.test";

fn add_api(view: &mut View) {
    let labels = BTreeMap::from([("app".to_owned(), "api".to_owned())]);
    let ports = vec![ServicePort { port: 80, ..ServicePort::default() }];
    let service = Service { ports, selector: labels.clone(), ..Service::default() };
    let alias = Service { external_name: Some("lb.example".into()), ..Service::default() };
    let services = view.services.get_or_insert_default();
    services
        .extend([(ObjectKey::service("demo", "api"), service), (ObjectKey::service("demo", "alias"), alias)]);
    let workload = Workload { pod_labels: labels, rolled_out: true, ..Workload::default() };
    view.deployments.get_or_insert_default().insert(api_deployment().key, workload);
}

fn api_deployment() -> ObjectRef {
    ObjectRef::new("apps/v1", "Deployment", "demo", "api")
}

fn route_through(world: &mut World, backend: Backend, proxy: impl Fn(&Route) -> Proxy) -> &mut World {
    let route = &mut world.routes[0];
    (route.check, route.check_options) = backend.default_check();
    route.backend = backend;
    world.proxies.insert(route.hostname.clone(), Ok(proxy(route)));
    world.edit_view = add_api;
    world
}

/// Each rule is a host, a path and a Service.
fn spec(rules: &[(&str, &str, &str)]) -> Value {
    let rule = |(host, path, service): &(&str, &str, &str)| json!({"host": host, "http": {"paths": [{"path": path, "backend": {"service": {"name": service}}}]}});
    json!({"rules": rules.iter().map(rule).collect::<Vec<_>>()})
}

fn with_tls(mut spec: Value) -> Value {
    spec["tls"] = json!([{}]);
    spec
}

fn ingress(world: &mut World, port: u16, spec: Value) -> &mut World {
    let status = json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.4"}]}});
    let object = json!({"metadata": {"namespace": "demo"}, "spec": spec, "status": status});
    route_through(world, Backend::Ingress { name: "web".into(), port }, |route| {
        Proxy::of_ingress(&object, route, port)
    })
}

fn first_proxy(world: &mut World) -> &mut Proxy {
    world.proxies.values_mut().next().unwrap().as_mut().unwrap()
}

/// A Gateway with listeners on ports 80 and 443, which has accepted an HTTPRoute to `web` unless `edit` changes that.
fn gateway(world: &mut World, port: u16, edit: impl Fn(&mut Value, &mut GatewayObjects)) -> &mut World {
    let listeners = json!([
        {"name": "http", "port": 80, "protocol": "HTTP"},
        {"name": "https", "port": 443, "protocol": "HTTPS", "hostname": "*.pay.test"},
    ]);
    let status = json!({"addresses": [{"value": "192.0.2.6"}]});
    let metadata = json!({"namespace": "edge", "name": "shared"});
    let mut objects = GatewayObjects {
        key: ObjectKey::new(GATEWAY_API, "Gateway", "edge", "shared"),
        gateway: json!({"metadata": metadata, "spec": {"listeners": listeners}, "status": status}),
        routes: BTreeMap::new(),
        parents: BTreeMap::new(),
    };
    let spec =
        json!({"parentRefs": [metadata], "hostnames": [NAME], "rules": [{"backendRefs": [{"name": "web"}]}]});
    let mut route =
        json!({"kind": "HTTPRoute", "metadata": {"namespace": "demo", "generation": 1}, "spec": spec});
    edit(&mut route, &mut objects);
    if route["status"].is_null() {
        route["status"] = answered(&route["spec"]["parentRefs"][0], "True");
    }
    let key = ObjectKey::new(GATEWAY_API, route["kind"].as_str().unwrap(), "demo", "web");
    objects.routes.insert(key, Some(route));
    let backend = Backend::Gateway { namespace: "edge".into(), name: "shared".into(), port };
    route_through(world, backend, |route| Proxy::of_gateway(&objects, route, port))
}

fn answered(parent: &Value, accepted: &str) -> Value {
    let condition = json!({"type": "Accepted", "status": accepted, "reason": "Why", "observedGeneration": 1});
    json!({"parents": [{"parentRef": parent, "conditions": [condition]}]})
}

fn only_listener(route: &mut Value, objects: &mut GatewayObjects, kind: &str, protocol: &str) {
    route["kind"] = json!(kind);
    objects.gateway["spec"]["listeners"] = json!([{"port": 8000, "protocol": protocol}]);
}

fn mistype(route: &mut Value, objects: &mut GatewayObjects) {
    route["status"] = answered(&route["spec"]["parentRefs"][0], "True");
    route["metadata"]["generation"] = json!(2);
    route["spec"]["parentRefs"][0]["name"] = json!("shraed");
    objects.parents.insert(ObjectKey::new(GATEWAY_API, "Gateway", "edge", "shraed"), None);
}

/// The availability, the request that probes make, and the backends that are missing.
fn summary(change: impl FnOnce(&mut World)) -> String {
    let Some(report) = assessment(change).report else { return String::new() };
    let mut words = vec![format!("{:?}", report.availability)];
    match report.front_doors.values().next().and_then(|door| door.serving.as_ref()) {
        Some(Serving::Proxy(routing)) => {
            words.extend(routing.listeners.iter().map(|at| format!("{}:{}", at.protocol.as_str(), at.port)));
            let host =
                routing.host.as_ref().map_or(if routing.takes_any_host { "*" } else { "" }, Hostname::as_str);
            words.push(format!("{host}{}", routing.path));
        }
        other => words.extend(other.map(|serving| format!("{serving:?}"))),
    }
    words.extend(report.missing_backends);
    words.join(" ")
}

#[test]
#[rustfmt::skip]
fn an_ingress_is_probed_as_it_is_served() {
    fn simple(world: &mut World) -> &mut World {
        ingress(world, 80, spec(&[(NAME, "/", "web")]))
    }
    let cases: &[(&str, Change, &str)] = &[
        ("its own host", |w| _ = simple(w), "Available HTTP:80 /"),
        ("no address", |w| first_proxy(simple(w)).hosts.clear(), "Unavailable"),
        ("the member's address", |w| { first_proxy(simple(w)).hosts.clear(); w.addresses = vec!["lb.example".into()] }, "Available HTTP:80 /"),
        ("a wildcard", |w| _ = ingress(w, 443, spec(&[("*.global.test", "/", "web")])), "Available HTTPS:443 /"),
        ("a wildcard is one label", |w| _ = ingress(w, 80, spec(&[("*.test", "/", "web")])), "Available HTTP:80 *.test/"),
        ("another host", |w| _ = ingress(w, 443, spec(&[("www.pay.test", "/", "web")])), "Available HTTPS:443 www.pay.test/"),
        ("another host, dead", |w| _ = ingress(w, 80, spec(&[("www.pay.test", "/", "api")])), "NoEndpoints HTTP:80 www.pay.test/"),
        ("the same before an upgrade", |w| ingress(w, 80, spec(&[("www.pay.test", "/", "api")])).is_strict = false, "Available"),
        ("its own host, dead before an upgrade", |w| ingress(w, 80, spec(&[(NAME, "/", "api")])).is_strict = false, "NoEndpoints"),
        ("its own host among others", |w| _ = ingress(w, 80, spec(&[("a.test", "/", "api"), (NAME, "/v1", "web")])), "Available HTTP:80 /v1"),
        ("a regular expression", |w| _ = ingress(w, 80, spec(&[(NAME, "/v1(/|$)(.*)", "web")])), "Available HTTP:80 /v1"),
        ("any host", |w| _ = ingress(w, 80, json!({"defaultBackend": {"service": {"name": "web"}}})), "Available HTTP:80 */"),
        ("TLS, by default", |w| _ = ingress(w, 80, with_tls(spec(&[(NAME, "/", "web")]))), "Available HTTP:80 HTTPS:443 /"),
        ("TLS, by Traefik's annotation", |w| {
            let annotations = json!({"traefik.ingress.kubernetes.io/router.entrypoints": "websecure"});
            let object = json!({"metadata": {"namespace": "demo", "annotations": annotations}, "spec": spec(&[(NAME, "/", "web")])});
            let served = Proxy::of_ingress(&object, &simple(w).routes[0], 80).served;
            first_proxy(w).served = served;
        }, "Available HTTP:80 HTTPS:443 /"),
        ("TLS, on some port", |w| _ = ingress(w, 8443, with_tls(spec(&[(NAME, "/", "web")]))), "Available HTTP:8443 HTTPS:8443 /"),
        ("an external name", |w| _ = ingress(w, 80, spec(&[(NAME, "/", "alias")])), "Available HTTP:80 /"),
        ("somebody else's Service", |w| _ = ingress(w, 80, spec(&[(NAME, "/", "other")])), "Available HTTP:80 /"),
        ("its own, not created yet", |w| {
            ingress(w, 80, spec(&[(NAME, "/", "other")])).installed.inventory.objects.push(ObjectRef::new("v1", "Service", "demo", "other"));
        }, "NoEndpoints HTTP:80 /"),
        ("the host of the user's path", |w| {
            ingress(w, 80, spec(&[("a.test", "/a", "web"), ("b.test", "/b", "web")])).routes[0].check = HealthCheck::Http { path: "/b/up".into() };
        }, "Available HTTP:80 b.test/b"),
    ];
    for (name, change, expected) in cases {
        assert_eq!(summary(*change), *expected, "{name}");
    }
}

#[test]
#[rustfmt::skip]
fn one_backend_of_several_is_missing_unless_it_is_new_or_meant_to_be_empty() {
    fn both(world: &mut World) -> &mut World {
        ingress(world, 80, spec(&[(NAME, "/", "web"), (NAME, "/api", "api")]))
    }
    fn declared_idle(world: &mut World) -> &mut World {
        both(world).installed.inventory.objects.push(api_deployment());
        world
    }
    fn rolling(world: &mut World) -> &mut World {
        both(world).memory.is_rolling_out = true;
        world.workload.rolled_out = false;
        world
    }
    let (whole, lacking) = ("Available HTTP:80 /", "Available HTTP:80 / Service demo/api");
    let cases: &[(&str, Change, &str)] = &[
        ("one is dead", |w| _ = both(w), lacking),
        ("that of / is dead", |w| _ = ingress(w, 80, spec(&[(NAME, "/", "api"), (NAME, "/a", "web")])), "Available HTTP:80 /a Service demo/api"),
        ("the default backend is dead", |w| {
            let mut spec = spec(&[(NAME, "/v1", "web")]);
            spec["defaultBackend"] = json!({"service": {"name": "api"}});
            ingress(w, 80, spec);
        }, "Available HTTP:80 */v1 Service demo/api"),
        ("its name is mistyped", |w| {
            let proxy = first_proxy(ingress(w, 80, spec(&[(NAME, "/", "web"), (NAME, "/api", "aip")])));
            proxy.absent_services.insert(ObjectKey::service("demo", "aip"));
        }, "Available HTTP:80 / Service demo/aip"),
        ("both are dead", |w| both(w).endpoint_ready = false, "NoEndpoints HTTP:80 /"),
        ("before an upgrade", |w| both(w).is_strict = false, "Available"),
        ("it is being applied", |w| _ = update(both(w)), whole),
        ("it is rolling out", |w| _ = rolling(w), whole),
        ("it had an endpoint before the rollout", |w| _ = rolling(w).memory.started_backends.insert(ObjectKey::service("demo", "api")), lacking),
        ("the rollout is over", |w| rolling(w).workload.rolled_out = true, lacking),
        ("the agent has restarted", |w| both(w).workload.rolled_out = false, lacking),
        ("it is declared with no replicas", |w| _ = declared_idle(w), whole),
        ("somebody has scaled it to none", |w| {
            declared_idle(w).installed.inventory.applied.as_mut().unwrap().workloads.push(api_deployment().key);
        }, lacking),
    ];
    for (name, change, expected) in cases {
        assert_eq!(summary(*change), *expected, "{name}");
    }
}

#[test]
#[rustfmt::skip]
fn a_gateway_is_probed_at_the_listener_that_has_accepted_the_route() {
    fn weighted(route: &mut Value, web: u8, api: u8) {
        route["spec"]["rules"][0]["backendRefs"] = json!([{"name": "web", "weight": web}, {"name": "api", "weight": api}]);
    }
    fn https_only(route: &mut Value, _: &mut GatewayObjects) {
        route["spec"]["parentRefs"][0]["sectionName"] = json!("https");
        route["spec"]["hostnames"] = json!(["www.pay.test", "www.other.test"]);
    }
    fn through_a_set(route: &mut Value, objects: &mut GatewayObjects) {
        route["spec"]["parentRefs"] = json!([{"kind": "ListenerSet", "name": "own"}]);
        let listeners = json!([{"port": 8443, "protocol": "HTTPS"}]);
        let set = json!({"spec": {"parentRef": {"namespace": "edge", "name": "shared"}, "listeners": listeners}});
        objects.parents.insert(ObjectKey::new(GATEWAY_API, "ListenerSet", "demo", "own"), Some(set));
    }
    let cases: &[(&str, Change, &str)] = &[
        ("accepted", |w| _ = gateway(w, 80, |_, _| {}), "Available HTTP:80 /"),
        ("no endpoint", |w| gateway(w, 80, |_, _| {}).endpoint_ready = false, "NoEndpoints HTTP:80 /"),
        ("no status yet", |w| _ = gateway(w, 80, |route, _| route["status"] = json!({})), "Unavailable HTTP:80 /"),
        ("the same before an upgrade", |w| gateway(w, 80, |route, _| route["status"] = json!({})).is_strict = false, "Available"),
        ("read before the inventory", |w| first_proxy(gateway(w, 80, |route, _| route["status"] = json!({}))).lacks_inventory = true, ""),
        ("an older generation", |w| _ = gateway(w, 80, |route, _| route["metadata"]["generation"] = json!(2)), "Unavailable HTTP:80 /"),
        ("refused", |w| _ = gateway(w, 80, |route, _| route["status"] = answered(&route["spec"]["parentRefs"][0], "False")), "Unavailable HTTP:80 /"),
        ("a mistyped parent", |w| _ = gateway(w, 80, mistype), "Unavailable HTTP:80 /"),
        ("accepted by another Gateway", |w| _ = gateway(w, 80, |route, _| route["spec"]["parentRefs"][0]["name"] = json!("inner")), "Available HTTP:80 /"),
        ("a canary at weight 0", |w| _ = gateway(w, 80, |route, _| weighted(route, 1, 0)), "Available HTTP:80 /"),
        ("a canary with traffic", |w| _ = gateway(w, 80, |route, _| weighted(route, 9, 1)), "Available HTTP:80 / Service demo/api"),
        ("only weight 0 has an endpoint", |w| _ = gateway(w, 80, |route, _| weighted(route, 0, 1)), "NoEndpoints HTTP:80 /"),
        ("a path", |w| _ = gateway(w, 80, |route, _| {
            route["spec"]["rules"][0]["matches"] = json!([{"path": {"value": "/"}, "method": "POST"}, {"path": {"value": "/v1"}}]);
        }), "Available HTTP:80 /v1"),
        ("a section and its hostname", |w| _ = gateway(w, 443, https_only), "Available HTTPS:443 www.pay.test/"),
        ("the same by the default port", |w| _ = gateway(w, 80, https_only), "Available HTTP:80 HTTPS:443 www.pay.test/"),
        ("a ListenerSet", |w| _ = gateway(w, 8443, through_a_set), "Available HTTPS:8443 /"),
        ("no endpoint behind one", |w| gateway(w, 8443, through_a_set).endpoint_ready = false, "NoEndpoints HTTPS:8443 /"),
        ("a mapped port", |w| _ = gateway(w, 30443, |route, all| only_listener(route, all, "HTTPRoute", "HTTPS")), "Available HTTPS:30443 /"),
        ("TCP", |w| _ = gateway(w, 8000, |route, all| only_listener(route, all, "TCPRoute", "TCP")), "Available TCP:8000 /"),
        ("UDP", |w| _ = gateway(w, 8000, |route, all| only_listener(route, all, "UDPRoute", "UDP")), "Available Udp"),
    ];
    for (name, change, expected) in cases {
        assert_eq!(summary(*change), *expected, "{name}");
    }
}

#[test]
fn a_site_serves_as_before_until_its_controller_has_taken_up_an_edit() {
    let memory = assessment(|world| _ = gateway(world, 80, |_, _| {})).memory;
    let edited = summary(|world| {
        gateway(world, 80, |route, _| {
            route["metadata"]["generation"] = json!(2);
            route["spec"]["rules"] =
                json!([{"matches": [{"path": {"value": "/new"}}], "backendRefs": [{"name": "api"}]}]);
        });
        world.memory = memory;
    });
    assert_eq!(edited, "Available HTTP:80 /");
}

#[test]
fn a_lasting_refusal_fails_its_own_revision_and_names_the_parent() {
    let failure = |is_updated| {
        let found = assessment(|world| {
            let applied = world.wanted.clone();
            first_proxy(gateway(world, 80, mistype)).refused_revision = Some(applied);
            if is_updated {
                update(world);
            }
        });
        found.report.unwrap().failure
    };
    assert!(failure(false).unwrap().cause.contains("Gateway edge/shraed, which does not exist"));
    assert_eq!(failure(true), None);
}

#[test]
fn certificates_are_read_for_the_hosts_that_are_served_even_with_a_plain_check() {
    let doors = |spec: Value| {
        let found = assessment(|world| ingress(world, 80, spec).is_strict = false);
        Vec::from_iter(found.tls_doors.iter().map(|(host, door)| format!("{host} {:?}", door.ports)))
    };
    let rules = spec(&[("a.pay.test", "/", "web"), ("b.pay.test", "/", "web")]);
    assert!(doors(rules.clone()).is_empty());
    assert_eq!(doors(with_tls(rules)), ["a.pay.test [443]", "b.pay.test [443]"]);
}

//! Probes of front doors that may answer by themselves. Each is a small server that imitates one kind of proxy.

use std::{
    net::Ipv4Addr,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use outrigger_model::session::Certificates;
use outrigger_model::{
    FrontDoor, HealthCheck, Listener, ListenerProtocol, Routing, Serving, timers::PROBE_TIMEOUT,
};
use rustls::pki_types::PrivateKeyDer;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpListener,
};
use tokio_rustls::TlsAcceptor;

use super::*;

const SERVED: &str = "www.pay.test";
const OWN_ANSWER: &str = "cannot be told from the proxy's own answer";

struct Server {
    port: u16,
    /// Each as its host and its path.
    requests: Arc<Mutex<Vec<String>>>,
    _task: AbortOnDropHandle<()>,
}

fn acceptor(name: &str) -> TlsAcceptor {
    let issued = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(issued.signing_key.serialize_der().into());
    let config =
        rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    Arc::new(config.with_single_cert(vec![issued.cert.der().clone()], key).unwrap()).into()
}

/// `respond` gets the host and the path. With `certificate`, the server speaks TLS and shows one for that name.
async fn serve(
    certificate: Option<&str>,
    delay: Duration,
    respond: impl Fn(&str, &str) -> String + Send + Sync + 'static,
) -> Server {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let requests = Arc::<Mutex<Vec<String>>>::default();
    let (log, acceptor) = (requests.clone(), certificate.map(acceptor));
    let respond = Arc::new(move |host: &str, path: &str| {
        log.lock().unwrap().push(format!("{host}{path}"));
        respond(host, path)
    });
    let task = tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (acceptor, respond) = (acceptor.clone(), respond.clone());
            tokio::spawn(async move {
                tokio::time::sleep(delay).await;
                match acceptor {
                    Some(acceptor) => answer(acceptor.accept(stream).await.ok()?, &*respond).await,
                    None => answer(stream, &*respond).await,
                }
            });
        }
    });
    Server { port, requests, _task: AbortOnDropHandle::new(task) }
}

async fn answer(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    respond: impl Fn(&str, &str) -> String,
) -> Option<()> {
    let mut request = String::new();
    while !request.ends_with("\r\n\r\n") {
        request.push(stream.read_u8().await.ok().filter(|byte| *byte != 0)?.into());
    }
    let host = request.lines().find_map(|line| line.strip_prefix("host: "))?;
    stream.write_all(respond(host, request.split(' ').nth(1)?).as_bytes()).await.ok()?;
    stream.shutdown().await.ok()
}

fn page(status: u16, header: &str, body: &str) -> String {
    format!("HTTP/1.1 {status} X\r\n{header}\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

fn ok() -> String {
    page(200, "server: app", "hello")
}

fn redirect_to(url: &str) -> String {
    page(308, &format!("location: {url}"), "")
}

/// The default check of a proxy that serves another host than the route's, and the path `/shop`.
fn check(listeners: &[(ListenerProtocol, u16)]) -> Check {
    let listeners: Vec<_> = listeners.iter().map(|&(protocol, port)| Listener { protocol, port }).collect();
    let mut front_door = FrontDoor::new([Ipv4Addr::LOCALHOST.into()], listeners[0].port);
    let routing =
        Routing { listeners, host: SERVED.parse().ok(), path: "/shop".into(), takes_any_host: false };
    front_door.serving = Some(Serving::Proxy(Box::new(routing)));
    let (kind, options) = HealthCheck::default_for_proxy(front_door.port);
    Check { hostname: "web.global.test".parse().unwrap(), front_door, kind, options }
}

fn plain(server: &Server) -> Check {
    check(&[(ListenerProtocol::Http, server.port)])
}

/// The cause of each failure, or nothing for a pass.
async fn probe_times(check: &Check, times: usize) -> Vec<String> {
    let targets = [Target::new(check, true)];
    let mut causes = Vec::new();
    for _ in 0..times {
        causes.push(attempt::all(&targets, PROBE_TIMEOUT, &tls::Tls::new()).await.err().unwrap_or_default());
    }
    causes
}

async fn probe(check: &Check) -> String {
    probe_times(check, 1).await.concat()
}

type Respond = fn(&str, &str) -> String;

const PROXIES: [(&str, Respond); 7] = [
    ("Traefik", |_, _| page(404, "content-type: text/plain", "404 page not found\n")),
    ("nginx", |_, _| page(404, "content-type: text/html", "<h1>404 Not Found</h1><center>nginx</center>")),
    ("nginx at /healthz", |_, _| page(200, "content-type: text/html", "")),
    ("Envoy", |_, _| page(404, "server: envoy", "")),
    ("an allowlist", |_, _| page(403, "content-type: text/plain", "Forbidden")),
    ("a redirect to the home page", |_, _| redirect_to("https://home.test/")),
    ("a cloud's", |host, path| {
        let id = rand::random::<u64>();
        page(404, &format!("x-ref: {id}"), &format!("<p>No {host}{path} here.</p> Request id: r{id:x}-0"))
    }),
];

#[tokio::test]
async fn a_proxys_own_answer_fails_and_the_apps_passes() {
    let of_apps: [Respond; 5] = [
        |_, _| ok(),
        |_, _| page(404, "content-type: application/json", "{}"),
        |_, _| page(404, "content-type: text/html", "<h1>404 Not Found</h1><center>nginx/1.27.0</center>"),
        |_, _| page(401, "www-authenticate: Bearer", ""),
        |_, _| redirect_to("https://login.test/"),
    ];
    for (name, of_proxy) in PROXIES {
        let unrouted = serve(None, Duration::ZERO, of_proxy).await;
        let cause = probe(&plain(&unrouted)).await;
        assert!(cause.contains(OWN_ANSWER) && cause.contains("healthCheck"), "{name}: {cause}");

        let mut as_released = plain(&unrouted);
        as_released.front_door.serving = None;
        assert_eq!(probe(&as_released).await, "", "{name}");

        for (index, of_app) in of_apps.into_iter().enumerate() {
            let respond = move |host: &str, path: &str| match (host, path) {
                (SERVED, "/shop") => of_app(host, path),
                _ => of_proxy(host, path),
            };
            let routed = serve(None, Duration::ZERO, respond).await;
            assert_eq!(probe(&plain(&routed)).await, "", "{name}, app {index}");
        }
    }
}

#[tokio::test]
async fn the_unserved_host_is_asked_for_once_and_only_in_doubt() {
    for (status, expected) in [(200, 5), (404, 6)] {
        let server = serve(None, Duration::ZERO, move |host, _| page(status, "server: x", &host[..1])).await;
        assert_eq!(probe_times(&plain(&server), 5).await.concat(), "");
        assert_eq!(server.requests.lock().unwrap().len(), expected, "{status}");
    }
}

#[tokio::test]
async fn where_the_app_takes_any_host_only_a_404_is_in_doubt() {
    fn of_api() -> String {
        page(404, "content-type: application/json", "{}")
    }
    let cases: [(&str, Respond, bool); 4] = [
        ("a login", |_, _| page(401, "server: app", "no"), true),
        ("no route", PROXIES[0].1, false),
        (
            "an API behind Traefik",
            |host, path| if path == "*" { PROXIES[0].1(host, path) } else { of_api() },
            true,
        ),
        (
            "a proxy that refuses *",
            |_, path| if path == "*" { page(400, "server: x", "") } else { of_api() },
            false,
        ),
    ];
    for (name, respond, passes) in cases {
        let server = serve(None, Duration::ZERO, respond).await;
        let mut check = plain(&server);
        if let Some(Serving::Proxy(routing)) = &mut check.front_door.serving {
            routing.takes_any_host = true;
        }
        assert_eq!(probe(&check).await.is_empty(), passes, "{name}");
    }
}

#[tokio::test]
async fn a_redirect_between_a_host_and_its_www_fails_only_on_a_server_error() {
    for (status, expected) in [(200, ""), (404, ""), (502, "HTTP 502 from pay.test")] {
        let respond = move |host: &str, path: &str| match host {
            SERVED => redirect_to("http://pay.test/shop"),
            "pay.test" => page(status, "server: x", "text"),
            _ => PROXIES[0].1(host, path),
        };
        let server = serve(None, Duration::ZERO, respond).await;
        assert_eq!(probe_times(&plain(&server), 2).await, [expected, expected]);
    }
}

#[test]
fn a_plain_check_on_the_default_port_also_tries_the_apps_https_listener() {
    let mut check = check(&[(ListenerProtocol::Http, 80), (ListenerProtocol::Https, 443)]);
    check.kind = HealthCheck::Http { path: "/up".into() };
    let tried = Vec::from_iter(approach::approaches(&check).iter().map(|one| (one.port, one.is_tls)));
    assert_eq!(tried, [(80, false), (443, true)]);
}

#[tokio::test]
async fn what_the_user_has_set_wins() {
    let server = serve(None, Duration::ZERO, PROXIES[0].1).await;
    let mut check = check(&[(ListenerProtocol::Https, server.port)]);
    check.kind = HealthCheck::Http { path: "/own".into() };
    check.options.host = "own.test".parse().ok();
    check.options.statuses = vec![(404, 404)];
    assert_eq!(probe(&check).await, "");
    assert_eq!(*server.requests.lock().unwrap(), ["own.test/own"]);
}

#[tokio::test]
async fn a_redirect_to_https_is_followed_and_the_app_behind_it_decides() {
    static IS_ALIVE: AtomicBool = AtomicBool::new(true);
    let respond =
        |_: &str, _: &str| if IS_ALIVE.load(Ordering::SeqCst) { ok() } else { page(502, "server: x", "") };
    let secure = serve(Some("default.test"), Duration::ZERO, respond).await;
    let port = secure.port;
    let front =
        serve(None, Duration::ZERO, move |host, path| redirect_to(&format!("https://{host}:{port}{path}")))
            .await;
    assert_eq!(probe(&plain(&front)).await, "");
    assert_eq!(*secure.requests.lock().unwrap(), ["www.pay.test/shop"]);
    IS_ALIVE.store(false, Ordering::SeqCst);
    assert_eq!(probe(&plain(&front)).await, "HTTP 502");

    let endless = serve(None, Duration::ZERO, |_, path| redirect_to(&format!("{path}/x"))).await;
    assert!(probe(&plain(&endless)).await.starts_with("too many redirects"));
    assert_eq!(endless.requests.lock().unwrap().len(), 5);
}

#[tokio::test]
async fn a_distant_site_passes_though_its_requests_do_not_fit_one_timeout_in_a_row() {
    let respond = |host: &str, path: &str| match (host, path) {
        (SERVED, "/shop") => redirect_to("/login"),
        (SERVED, _) => page(401, "server: app", ""),
        _ => PROXIES[0].1(host, path),
    };
    let server = serve(None, PROBE_TIMEOUT.mul_f64(0.55), respond).await;
    assert_eq!(probe_times(&plain(&server), 4).await, ["timed out", "timed out", "", ""]);
}

#[tokio::test]
async fn the_scheme_of_an_unusual_port_is_found_out() {
    let server = serve(Some(SERVED), Duration::ZERO, |_, _| ok()).await;
    assert_eq!(probe(&plain(&server)).await, "no HTTP response");
    let either = check(&[(ListenerProtocol::Http, server.port), (ListenerProtocol::Https, server.port)]);
    assert_eq!(probe_times(&either, 2).await.concat(), "");
}

#[tokio::test]
async fn a_connection_that_is_only_accepted_is_no_sign_of_life() {
    let open = serve(None, Duration::ZERO, |_, _| ok()).await;
    assert_eq!(probe(&check(&[(ListenerProtocol::Tcp, open.port)])).await, "");

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let mut closing = check(&[(ListenerProtocol::Tcp, listener.local_addr().unwrap().port())]);
    let _task = AbortOnDropHandle::new(tokio::spawn(async move { while listener.accept().await.is_ok() {} }));
    assert!(probe(&closing).await.contains("closes each connection"));
    (closing.kind, closing.options) = (HealthCheck::Tcp, Default::default());
    assert_eq!(probe(&closing).await, "", "the user asked for no more");
    closing.front_door.serving = Some(Serving::LoadBalancer { has_https_port: false });
    assert!(probe(&closing).await.contains("closes each connection"));
}

#[tokio::test]
async fn a_handshake_with_the_default_certificate_is_no_sign_of_life() {
    for (name, passes) in [(SERVED, true), ("default.test", false)] {
        let server = serve(Some(name), Duration::ZERO, |_, _| ok()).await;
        let cause = probe(&check(&[(ListenerProtocol::Tls, server.port)])).await;
        assert_eq!(cause.is_empty(), passes, "{name}: {cause}");
    }
}

#[tokio::test]
async fn the_certificate_is_read_at_the_first_port_that_speaks_tls() {
    let plain = serve(None, Duration::ZERO, |_, _| ok()).await;
    let secure = serve(Some(SERVED), Duration::ZERO, |_, _| ok()).await;
    let door = TlsDoor {
        addresses: [Ipv4Addr::LOCALHOST.into()].into(),
        ports: vec![plain.port, secure.port],
        ca: None,
    };
    let (_doors, wanted) =
        watch::channel(TlsDoors::from([(SERVED.into(), door.clone()), ("other.test".into(), door)]));
    let (sender, mut found) = watch::channel(Certificates::new());
    let prober = Prober::new(true, Arc::new(Reporter::default()));
    tokio::select! {
        () = prober.follow_certificates(wanted, sender) => unreachable!(),
        changed = tokio::time::timeout(Duration::from_secs(30), found.changed()) => changed.unwrap().unwrap(),
    }
    assert!(found.borrow()[SERVED].names_host && !found.borrow()["other.test"].names_host);
}

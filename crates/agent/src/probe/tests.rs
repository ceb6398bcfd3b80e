use std::net::Ipv4Addr;

use outrigger_model::{CheckOptions, FrontDoor, HealthCheck, timers};
use rustls::pki_types::PrivateKeyDer;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpListener,
    time::timeout,
};
use tonic::transport::{Server, server::TcpIncoming};
use tonic_health::ServingStatus;

use super::*;

const DEADLINE: Duration = Duration::from_secs(30);

async fn listen(kind: HealthCheck) -> (TcpListener, Check) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let socket = listener.local_addr().unwrap();
    let front_door = FrontDoor::new([socket.ip()], socket.port());
    (
        listener,
        Check {
            hostname: "web.global.test".parse().unwrap(),
            front_door,
            kind,
            options: CheckOptions::default(),
        },
    )
}

fn http() -> HealthCheck {
    HealthCheck::Http { path: "/healthz".into() }
}

async fn probe(checks: &[Check]) -> Result<(), String> {
    let targets: Vec<_> = checks.iter().map(|check| Target::new(check, true)).collect();
    attempt::all(&targets, timers::PROBE_TIMEOUT, &tls::Tls::new()).await
}

/// Sends a head that promises a body, and never the body. Returns the request once the client has left.
async fn answer(mut stream: impl AsyncRead + AsyncWrite + Unpin, status: u16) -> String {
    let mut request = Vec::new();
    while !request.ends_with(b"\r\n\r\n") {
        request.push(stream.read_u8().await.unwrap());
    }
    let head = format!("HTTP/1.1 {status} X\r\nlocation: /elsewhere\r\ncontent-length: 9\r\n\r\n");
    stream.write_all(head.as_bytes()).await.unwrap();
    let _ = stream.read_u8().await;
    String::from_utf8(request).unwrap()
}

#[tokio::test]
async fn http_is_judged_by_its_status_alone() {
    let (listener, check) = listen(http()).await;
    let checks = [check];
    for (status, expected) in [(200, Ok(())), (302, Ok(())), (400, Err("HTTP 400")), (503, Err("HTTP 503"))] {
        let server = async { answer(listener.accept().await.unwrap().0, status).await };
        let (outcome, request) = tokio::join!(probe(&checks), server);
        assert_eq!(outcome, expected.map_err(String::from));
        assert!(
            request.starts_with("GET /healthz ") && request.contains("host: web.global.test\r\n"),
            "{request}"
        );
    }
}

#[tokio::test]
async fn a_check_can_name_its_own_port_host_headers_and_statuses() {
    let (listener, mut check) = listen(http()).await;
    check.front_door.check_port = Some(std::mem::replace(&mut check.front_door.port, 1));
    check.options.host = "inner.test".parse().ok();
    check.options.headers = vec![("X-Probe".into(), "yes".into())];
    check.options.statuses = vec![(401, 403)];
    let checks = [check];
    for (status, expected) in [(401, Ok(())), (403, Ok(())), (200, Err("HTTP 200"))] {
        let server = async { answer(listener.accept().await.unwrap().0, status).await };
        let (outcome, request) = tokio::join!(probe(&checks), server);
        assert_eq!(outcome, expected.map_err(String::from));
        assert!(
            request.contains("host: inner.test\r\n") && request.contains("x-probe: yes\r\n"),
            "{request}"
        );
    }
}

#[tokio::test]
async fn https_sends_the_hostname_and_checks_the_certificate_only_against_a_given_ca() {
    let issue = |name: &str| rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
    let (right, other, misnamed) = (issue("web.global.test"), issue("web.global.test"), issue("other.test"));
    let cases = [
        (&misnamed, None, true),
        (&right, Some(&right), true),
        (&right, Some(&other), false),
        (&misnamed, Some(&misnamed), false),
    ];
    for (index, (served, trusted, passes)) in cases.into_iter().enumerate() {
        let key = PrivateKeyDer::Pkcs8(served.signing_key.serialize_der().into());
        let config =
            rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = config.with_single_cert(vec![served.cert.der().clone()], key).unwrap();
        let (listener, mut check) = listen(HealthCheck::Https { path: "/".into() }).await;
        check.options.ca = trusted.map(|trusted| trusted.cert.pem());
        let server = async {
            let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
            if let Ok(stream) = acceptor.accept(listener.accept().await.unwrap().0).await {
                assert_eq!(stream.get_ref().1.server_name(), Some("web.global.test"));
                answer(stream, 200).await;
            }
        };
        let checks = [check];
        let outcome = tokio::join!(probe(&checks), server).0;
        assert_eq!(outcome.is_ok(), passes, "case {index}: {outcome:?}");
    }
}

#[tokio::test]
async fn grpc_passes_only_on_serving() {
    let (reporter, service) = tonic_health::server::health_reporter();
    reporter.set_service_status("up", ServingStatus::Serving).await;
    reporter.set_service_status("down", ServingStatus::NotServing).await;
    let (listener, check) = listen(HealthCheck::Tcp).await;
    tokio::spawn(Server::builder().serve_with_incoming(service, TcpIncoming::from(listener)));
    for (service, expected) in
        [("up", Ok(())), ("down", Err("gRPC NOT_SERVING")), ("other", Err("gRPC NotFound"))]
    {
        let kind = HealthCheck::Grpc { service: service.into(), tls: false };
        assert_eq!(probe(&[Check { kind, ..check.clone() }]).await, expected.map_err(String::from));
    }
}

#[tokio::test]
async fn every_check_must_pass() {
    let (_listener, open) = listen(HealthCheck::Tcp).await;
    // Bound, so that no other test is given the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let mut closed = open.clone();
    closed.front_door.port = socket.local_addr().unwrap().port();
    assert_eq!(probe(std::slice::from_ref(&open)).await, Ok(()));
    assert_eq!(probe(&[open, closed]).await, Err("web.global.test: connection refused".into()));
}

#[tokio::test]
async fn a_hung_site_fails_after_three_seconds_and_only_new_checks_or_a_stall_start_afresh() {
    let reporter = Arc::new(Reporter::default());
    let prober = Prober::new(true, reporter.clone());
    let (_never_answers, hung) = listen(http()).await;
    let (subject, subjects) = watch::channel(Subject { checks: vec![hung.clone()], ..Subject::default() });
    let (publish, mut published) = tokio::sync::mpsc::unbounded_channel::<Option<ProbeResult>>();
    let failure = Some(ProbeResult::Fail { cause: "timed out".into() });
    let script = async {
        let began = Instant::now();
        while published.recv().await.unwrap() != failure {}
        assert!(began.elapsed() >= Duration::from_millis(2900), "{:?}", began.elapsed());

        subject.send_modify(|subject| subject.eager = true);
        for _ in 0..3 {
            assert_eq!(published.recv().await.unwrap(), failure);
        }

        while published.try_recv().is_ok() {}
        reporter.pretend_to_stall();
        assert_eq!(published.recv().await.unwrap(), None);
        while published.recv().await.unwrap() != failure {}

        subject.send_modify(|subject| subject.checks = vec![Check { kind: HealthCheck::Tcp, ..hung }]);
        while published.recv().await.unwrap().is_some() {}
        while published.recv().await.unwrap() != Some(ProbeResult::Pass) {}
    };
    tokio::select! {
        finished = timeout(DEADLINE, script) => finished.unwrap(),
        () = prober.follow(subjects, |_, result| publish.send(result).unwrap()) => unreachable!(),
        () = reporter.clone().watch_for_stalls() => unreachable!(),
    }
}

//! Deadlines, retries, and what each answer is taken to mean.

use std::sync::Arc;

use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use super::{
    FORBIDDEN, SECOND,
    server::{FOR_EVER, Reply, Server},
};
use crate::{
    member::{Actor, ApiError, Kubernetes, Live, Member, Selector, Write},
    object::ObjectRef,
    reachability::report_reachability,
    reporter::Reporter,
};

fn config_map(name: &str) -> ObjectRef {
    ObjectRef::new("v1", "ConfigMap", "demo", name)
}

async fn apply(member: &Kubernetes, object: &ObjectRef) -> Result<Live, ApiError> {
    member.write(&Actor::Agent, object, Write::Apply(&json!({}))).await
}

#[tokio::test]
async fn a_write_outlasts_slow_webhooks_and_a_read_that_hangs_is_given_up() {
    let server = Server::start(|asked| match asked.has("PATCH") {
        true => Some(Reply::ok(json!({})).after(20 * SECOND)),
        false => asked.has("/hung").then(|| Reply::ok(json!({})).after(FOR_EVER)),
    })
    .await;
    let (member, slow, hung) = (server.member(), config_map("slow"), config_map("hung"));
    let (written, read, uid) = tokio::join!(
        apply(&member, &slow),
        timeout(18 * SECOND, member.get(&Actor::Agent, &hung)),
        timeout(5 * SECOND, member.uid()),
    );
    assert_eq!(written, Ok(Live(json!({}))));
    assert!(matches!(read, Ok(Err(ApiError::Unavailable(_)))), "{read:?}");
    assert_eq!(uid, Ok(Ok("answered".to_owned())));
}

#[tokio::test]
async fn a_403_that_passes_is_no_refusal() {
    let server = Server::start(|asked| {
        (asked.has("/configmaps/a") && (1..=6).contains(&asked.repeats))
            .then(|| Reply::status(403, FORBIDDEN))
    })
    .await;
    let (member, object) = (server.member(), config_map("a"));
    assert_eq!(member.get(&Actor::Agent, &object).await, Ok(None));
    for _ in 0..6 {
        assert_eq!(member.get(&Actor::Agent, &object).await, Err(ApiError::Unavailable(FORBIDDEN.into())));
        sleep(SECOND).await;
    }
    assert_eq!(member.get(&Actor::Agent, &object).await, Ok(None));
}

#[tokio::test]
async fn a_403_that_lasts_soon_is_one() {
    let messages = [FORBIDDEN, "status unknown for quota: q", "not yet ready to handle request"];
    let cases = messages.map(async |message| {
        let server = Server::start(|asked| asked.has("PATCH").then(|| Reply::status(403, message))).await;
        let member = server.member();
        assert_eq!(apply(&member, &config_map("a")).await, Err(ApiError::Unavailable(message.into())));
        sleep(5 * SECOND).await;
        assert_eq!(apply(&member, &config_map("a")).await, Err(ApiError::Rejected(message.into())));
    });
    futures::future::join_all(cases).await;
}

#[tokio::test]
async fn a_request_is_sent_again_after_retry_after_and_no_sooner() {
    let server = Server::start(|asked| match asked.has("/later") {
        true => Some(Reply::too_many_requests(30)),
        false => (asked.has("PATCH") && asked.repeats == 0).then(|| Reply::too_many_requests(2)),
    })
    .await;
    let member = server.member();
    assert_eq!(apply(&member, &config_map("a")).await, Ok(Live(json!({}))));
    let tries = server.asked("PATCH");
    assert!(tries[1].at - tries[0].at >= 2 * SECOND);

    // This wait is longer than a read may take, so the read fails at once. Its caller's retries are held back.
    let began = Instant::now();
    for _ in 0..3 {
        assert!(matches!(
            member.get(&Actor::Agent, &config_map("later")).await,
            Err(ApiError::Unavailable(_))
        ));
    }
    assert_eq!(server.asked("/later").len(), 1);
    assert!(began.elapsed() < 5 * SECOND);
}

#[tokio::test]
async fn an_api_server_that_sheds_load_counts_as_lost_only_if_that_lasts() {
    let server = Server::start(|_| Some(Reply::too_many_requests(4))).await;
    let reporter = Arc::new(Reporter::default());
    let (mut report, began) = (reporter.subscribe(), Instant::now());
    tokio::spawn(report_reachability(server.member(), reporter));
    timeout(20 * SECOND, report.wait_for(|report| !report.api_reachable)).await.unwrap().unwrap();
    assert!(began.elapsed() > 5 * SECOND, "{:?}", began.elapsed());
    assert!(server.asked("/kube-system").len() <= 4);
}

#[tokio::test]
async fn a_webhooks_denial_is_a_refusal_whatever_its_code() {
    const DENIAL: &str = r#"admission webhook "policy.example.com" denied the request: hunter2 is weak"#;
    for code in [400, 403, 404, 409, 429, 500, 503] {
        let server =
            Server::start(move |asked| (!asked.has("GET")).then(|| Reply::status(code, DENIAL))).await;
        let member = server.member();
        let refusal = ApiError::Rejected(DENIAL.into());
        assert_eq!(apply(&member, &config_map("a")).await, Err(refusal.clone()), "{code}");
        assert_eq!(member.delete(&Actor::Agent, &config_map("a"), "uid").await, Err(refusal), "{code}");

        let of_secret = apply(&member, &ObjectRef::new("v1", "Secret", "demo", "a")).await;
        let Err(ApiError::Rejected(text)) = of_secret else { panic!("{code}: {of_secret:?}") };
        assert!(text.contains("policy.example.com") && !text.contains("hunter2"), "{text}");
    }
}

#[tokio::test]
async fn what_may_pass_is_told_in_words_that_are_fit_for_a_status() {
    let cases = [
        (500, "rpc error: dial tcp 10.0.0.7:2379: i/o timeout", "internal error"),
        (504, "Timeout: request did not complete within 34.0012s", "timed out"),
        (500, r#"failed calling webhook "a.example.com": Post "https://10.0.0.7:443""#, "a.example.com"),
        (
            500,
            r#"conversion webhook for a.example.com/v1, Kind=Db failed: Post "https://10.0.0.7""#,
            "Kind=Db",
        ),
        (403, "unable to create new content in namespace demo because it is being terminated", "terminating"),
    ];
    for (code, message, expected) in cases {
        let server =
            Server::start(move |asked| asked.has("PATCH").then(|| Reply::status(code, message))).await;
        let error = apply(&server.member(), &config_map("a")).await.unwrap_err();
        let (ApiError::Unavailable(text) | ApiError::Waiting(text)) = &error else { panic!("{error:?}") };
        assert!(text.contains(expected) && !text.contains("10.0.0.7") && !text.contains("34"), "{text}");
    }
}

#[tokio::test]
async fn a_list_has_every_page_and_one_without_end_is_refused() {
    let server = Server::start(|asked| {
        let page = |next: &str, count| {
            Reply::ok(json!({"metadata": {"continue": next}, "items": vec![json!({}); count]}))
        };
        if asked.has("/secrets?") {
            Some(page("more", 500))
        } else if asked.has("continue=second") {
            Some(page("", 1))
        } else {
            asked.has("/configmaps?").then(|| page("second", 2))
        }
    })
    .await;
    let member = server.member();
    assert_eq!(member.list(&config_map(""), Selector::Labels("a=b")).await.unwrap().len(), 3);
    assert_eq!(server.asked("labelSelector=a%3Db").len(), 2);
    let endless = member.list(&ObjectRef::new("v1", "Secret", "", ""), Selector::All).await;
    assert!(matches!(endless, Err(ApiError::Rejected(_))));
}

//! The real client, on its real timers, against an API server that hangs.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    time::timeout,
};

use super::*;

#[derive(Default)]
struct Asked {
    watches: AtomicUsize,
    gets: AtomicUsize,
}

/// The first request for a namespace gets no answer. The first watch of nodes stays silent, though one has come.
async fn answer(socket: TcpStream, asked: Arc<Asked>) {
    let (mut socket, mut head) = (BufReader::new(socket), String::new());
    while !head.ends_with("\r\n\r\n") && socket.read_line(&mut head).await.is_ok_and(|count| count > 0) {}
    let (is_watch, is_of_nodes) = (head.contains("watch=true"), head.starts_with("GET /api/v1/nodes"));
    let is_repeated = |count: &AtomicUsize| count.fetch_add(1, Ordering::Relaxed) > 0;
    let body = if is_watch {
        let node = json!({"metadata": {"name": "late", "resourceVersion": "2"}});
        (is_of_nodes && is_repeated(&asked.watches)).then(|| json!({"type": "ADDED", "object": node}))
    } else if is_of_nodes {
        Some(json!({"metadata": {"resourceVersion": "1"}, "items": []}))
    } else if head.contains("/kube-system") && is_repeated(&asked.gets) {
        Some(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"uid": "answered"}}))
    } else {
        return std::future::pending().await;
    };
    let text = body.map(|body| format!("{body}\n")).unwrap_or_default();
    socket.write_all(format!("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{text}").as_bytes()).await.unwrap();
    if is_watch {
        std::future::pending().await
    }
}

#[tokio::test]
async fn a_request_or_a_watch_that_hangs_is_given_up_and_what_came_meanwhile_is_seen() {
    let (listener, asked) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<Asked>::default());
    let config = Config::new(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(answer(socket, asked.clone()));
        }
    });
    let member = Arc::new(Kubernetes::new(config, "system".into(), Vec::new(), None, None).unwrap());
    let ((view, mut seen), observer) = (watch::channel(View::default()), member.clone());
    tokio::spawn(
        async move { observer.observe(&"eu-1".parse().unwrap(), view, watch::Sender::default()).await },
    );

    let story = async {
        assert!(matches!(member.uid().await, Err(ApiError::Unavailable(_))));
        assert_eq!(member.uid().await.unwrap(), "answered");
        seen.wait_for(|view| view.nodes.as_ref().is_some_and(|nodes| nodes.len() == 1)).await.unwrap();
    };
    timeout(4 * watches::READ_TIMEOUT, story).await.expect("it still waits");
}

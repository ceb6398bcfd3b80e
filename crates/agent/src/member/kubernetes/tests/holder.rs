//! Two agents in one cluster.

use std::sync::Mutex;

use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::{
    SECOND,
    server::{Reply, Server},
};
use crate::{member::Member, record::Record};

async fn cluster() -> Server {
    let stored = Mutex::new(Value::Null);
    Server::start(move |asked| {
        let mut stored = stored.lock().unwrap();
        if asked.has("PATCH") && asked.has("holder") {
            *stored = asked.body.clone();
        }
        asked.has("holder").then(|| Reply::ok(stored.clone()))
    })
    .await
}

#[tokio::test]
async fn the_older_of_two_agents_stops() {
    let server = cluster().await;
    let (older, newer) = (server.member(), server.member());
    let second = async {
        sleep(SECOND).await;
        timeout(5 * SECOND, newer.until_replaced()).await
    };
    let (first, second) = tokio::join!(timeout(6 * SECOND, older.until_replaced()), second);
    assert!(first.is_ok() && second.is_err());
}

#[tokio::test]
async fn an_agent_that_was_frozen_while_another_started_writes_nothing() {
    let server = cluster().await;
    let (older, newer) = (server.member(), server.member());
    timeout(SECOND, older.until_replaced()).await.unwrap_err();
    timeout(3 * SECOND, newer.until_replaced()).await.unwrap_err();
    assert!(older.write_record(&Record::Epoch, "old".into()).await.is_err());
    assert!(server.asked("outrigger-epoch").is_empty());
    assert_eq!(newer.write_record(&Record::Epoch, "new".into()).await, Ok(()));
}

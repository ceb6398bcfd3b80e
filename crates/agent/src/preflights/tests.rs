use outrigger_model::session::PreflightResult;

use super::*;
use crate::{
    member::ApiError,
    preflights::checks::tests::{Scene, plain},
};

const QUICKLY: Pace = Pace {
    repeat: Duration::from_millis(50),
    confirm_after: Duration::from_millis(10),
    lifetime: Duration::from_secs(1),
};

#[tokio::test]
async fn an_answer_does_not_outlive_an_outage_whether_requests_fail_or_hang() {
    let scene = Scene::new(vec![plain(1)]).await;
    let (reporter, semaphore) = (Reporter::default(), ApiSemaphore::default());
    let until = async |unknown: Option<&str>| {
        let is_it = |result: &PreflightResult| match (unknown, &result.unknown) {
            (Some(words), Some(text)) => text.contains(words),
            (expected, found) => expected.is_none() && found.is_none() && result.problem.is_none(),
        };
        let mut report = reporter.subscribe();
        let wait = report.wait_for(|report| report.preflights.values().any(is_it));
        assert!(tokio::time::timeout(Duration::from_secs(20), wait).await.is_ok(), "never {unknown:?}");
    };
    let story = async {
        until(None).await;
        scene.cluster.script().admit =
            |_| Err(ApiError::Unavailable("the API server has an internal error".into()));
        until(Some("an internal error")).await;
        scene.cluster.script().admit = |_| Ok(());
        until(None).await;
        scene.cluster.script().hangs = true;
        until(Some("does not end in time")).await;
        scene.cluster.script().hangs = false;
        until(None).await;
    };
    tokio::select! {
        () = story => {}
        () = keep_checking(scene.new_checker(), &scene.asked, scene.render_input(), &semaphore, &reporter, QUICKLY) => unreachable!(),
    }
}

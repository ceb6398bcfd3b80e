//! Asking each name server, and fetching straight from each site.

use hickory_proto::op::ResponseCode;
use outrigger_demo::{Region, WebApp, ask, fetch};
use outrigger_promises::Answer;

use super::{Log, PERIOD, every};

pub(super) async fn watch_name_server(log: Log, region: Region, app: WebApp) {
    let mut ticks = every(PERIOD);
    loop {
        ticks.tick().await;
        let sample = log.clock.sample(answer(&region, &app)).await;
        log.of_region(&region.name, |seen| seen.answers.push(sample));
    }
}

async fn answer(region: &Region, app: &WebApp) -> Answer {
    let Ok(reply) = ask(region.dns, &app.hostname()).await else { return Answer::NoReply };
    match reply.code {
        ResponseCode::NoError if reply.addresses.is_empty() => Answer::Empty,
        ResponseCode::NoError => Answer::Addresses(reply.addresses),
        ResponseCode::NXDomain => Answer::NxDomain,
        ResponseCode::ServFail => Answer::ServFail,
        _ => Answer::Refused,
    }
}

pub(super) async fn watch_site(log: Log, region: Region, app: WebApp) {
    let mut ticks = every(PERIOD);
    loop {
        ticks.tick().await;
        let serves = async {
            let page = fetch((region.address, app.port).into(), &app.hostname()).await;
            page.is_ok_and(|page| page == region.cluster)
        };
        let sample = log.clock.sample(serves).await;
        log.of_region(&region.name, |seen| seen.fetches.push(sample));
    }
}

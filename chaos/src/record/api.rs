//! Reading each cluster's own API.

use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Pod, Service},
};
use kube::{
    Api, Client,
    api::{ListParams, ObjectMeta},
};
use outrigger_demo::SYSTEM_NAMESPACE;
use outrigger_promises::{Epoch, Objects, View};
use serde::Deserialize;
use tokio::time::timeout;

use super::{Log, every};
use crate::app::App;

const PERIOD: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(3);

pub(super) async fn watch(log: Log, region: String, client: Client, app: App) {
    let mut ticks = every(PERIOD);
    loop {
        ticks.tick().await;
        let sample =
            log.clock.sample(async { timeout(PATIENCE, view(&client, &app)).await.ok()?.ok() }).await;
        log.of_region(&region, |seen| seen.views.push(sample));
    }
}

async fn view(client: &Client, app: &App) -> Result<View> {
    let (namespace, name) = (&app.web.namespace, &app.web.name);
    // Pods first: if one went with its Deployment, the same view shows that gone too.
    let pods = Api::<Pod>::namespaced(client.clone(), namespace);
    let pods = pods.list_metadata(&ListParams::default().labels(&format!("app={name}"))).await?;
    let deployment = Api::<Deployment>::namespaced(client.clone(), namespace).get_metadata_opt(name).await?;
    let service = Api::<Service>::namespaced(client.clone(), namespace).get_metadata_opt(name).await?;
    let settings =
        Api::<ConfigMap>::namespaced(client.clone(), namespace).get_metadata_opt(&app.settings()).await?;

    let uids = [
        deployment.and_then(|object| live_uid(object.metadata)),
        service.and_then(|object| live_uid(object.metadata)),
        settings.and_then(|object| live_uid(object.metadata)),
    ];
    let pods = pods.items.into_iter().filter_map(|pod| live_uid(pod.metadata)).collect();
    let objects = uids.into_iter().collect::<Option<_>>().map(|uids| Objects { uids, pods });
    Ok(View { objects, epoch: stored_epoch(client).await? })
}

fn live_uid(metadata: ObjectMeta) -> Option<String> {
    metadata.uid.filter(|_| metadata.deletion_timestamp.is_none())
}

async fn stored_epoch(client: &Client) -> Result<Option<Epoch>> {
    #[derive(Deserialize)]
    struct Record {
        epoch: Epoch,
    }
    let config_maps = Api::<ConfigMap>::namespaced(client.clone(), SYSTEM_NAMESPACE);
    let Some(stored) = config_maps.get_opt("outrigger-epoch").await? else { return Ok(None) };
    let text = stored.data.and_then(|mut data| data.remove("record.json")).context("it has no record")?;
    Ok(Some(serde_json::from_str::<Record>(&text)?.epoch))
}

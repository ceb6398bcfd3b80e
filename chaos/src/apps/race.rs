//! How long an app takes to reach a member, beside `kubectl apply --server-side` of it to the same one.

use std::{collections::BTreeMap, fmt, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, future::try_join_all};
use kube::{
    Api, Client,
    api::{
        ApiResource, DynamicObject, GroupVersionKind, PartialObjectMeta, PostParams, WatchEvent, WatchParams,
    },
};
use outrigger_demo::{Fleet, progress, wait};
use outrigger_manifests::{group, text};
use serde::Serialize;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use super::{delete_app, make_namespace, read, wrap};
use crate::stage;

const PATIENCE: Duration = Duration::from_secs(120);
/// For the kubelet to finish with the last run's pods.
const REST: Duration = Duration::from_secs(5);

#[derive(Default, Serialize)]
pub struct Race {
    objects: usize,
    /// From the request that creates the GlobalApp until a watch has shown the last object.
    outrigger_ms: Vec<u128>,
    /// From kubectl's start until the same.
    kubectl_ms: Vec<u128>,
    /// Of the medians.
    pub ratio: f64,
}

fn median(times: &[u128]) -> u128 {
    let mut sorted = times.to_vec();
    sorted.sort();
    sorted.get(sorted.len() / 2).copied().unwrap_or_default()
}

impl fmt::Display for Race {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, times) in [("Outrigger", &self.outrigger_ms), ("kubectl", &self.kubectl_ms)] {
            writeln!(formatter, "{name:<10} median {:>5} ms of {times:?}", median(times))?;
        }
        write!(formatter, "{} objects; ratio {:.2}, and the target is at most 1", self.objects, self.ratio)
    }
}

/// The file's objects must be namespaced, and name no namespace.
pub async fn race(fleet: &Fleet, file: &Path, runs: u16) -> Result<Race> {
    let (source, member, objects) = (stage::source(fleet)?, fleet.region("us")?, read(file)?);
    let (at_source, at_member) = (fleet.kubernetes(source).await?, fleet.kubernetes(member).await?);
    let mut race = Race { objects: objects.len(), ..Race::default() };
    let batch: u16 = rand::random();
    for turn in 0..u32::from(runs) * 2 {
        let namespace = &format!("race-{batch}-{turn}");
        tokio::try_join!(make_namespace(fleet, source, namespace), make_namespace(fleet, member, namespace))?;
        let mut wrapped = wrap(fleet, file, namespace, 0).await?;
        let app: DynamicObject = serde_json::from_value(wrapped.pop().context("wrap printed nothing")?)?;
        let (is_ours, kubectl) = (turn % 2 == 0, || fleet.kubectl(member).args(["-n", namespace]));
        if is_ours && !wrapped.is_empty() {
            fleet.apply(source, &wrapped).await?;
        }
        sleep(REST).await;

        let arrival = watch_for(&at_member, namespace, &objects).await?;
        let started = Instant::now();
        let send = async {
            if !is_ours {
                return kubectl().words("apply --server-side -f").arg(file).run().await.map(drop);
            }
            let resource = outrigger_api::Kind::GlobalApp.api_resource();
            Api::namespaced_with(at_source.clone(), namespace, &resource)
                .create(&PostParams::default(), &app)
                .await?;
            Ok(())
        };
        let (arrived, ()) = timeout(PATIENCE, async { tokio::try_join!(arrival, send) })
            .await
            .context("an object never came")??;
        let took = (arrived - started).as_millis();
        progress(format!("{}: {took} ms", if is_ours { "Outrigger" } else { "kubectl" }));
        if is_ours {
            race.outrigger_ms.push(took);
            delete_app(fleet, namespace).await?;
        } else {
            race.kubectl_ms.push(took);
            kubectl().words("delete -f").arg(file).run().await?;
        }
        wait::until("its pods to go", PATIENCE, async || {
            ensure!(kubectl().words("get pods -o name").run().await?.is_empty(), "some are left");
            Ok(())
        })
        .await?;
    }
    race.ratio = median(&race.outrigger_ms) as f64 / median(&race.kubectl_ms) as f64;
    Ok(race)
}

/// Starts a watch on each kind. The future that it returns tells when the last object was seen.
async fn watch_for(
    client: &Client,
    namespace: &str,
    objects: &[Value],
) -> Result<impl Future<Output = Result<Instant>>> {
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for object in objects {
        let version = text(&object["apiVersion"]).rsplit('/').next().unwrap_or_default();
        let kind = (group(object), version, text(&object["kind"]));
        kinds.entry(kind).or_default().push(text(&object["metadata"]["name"]));
    }
    let mut watches = Vec::new();
    for ((group, version, kind), mut awaited) in kinds {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        let api =
            Api::<PartialObjectMeta<DynamicObject>>::namespaced_with(client.clone(), namespace, &resource);
        let mut events = api.watch(&WatchParams::default(), "0").await?.boxed();
        watches.push(async move {
            while !awaited.is_empty() {
                if let WatchEvent::Added(object) = events.try_next().await?.context("a watch ended")? {
                    awaited.retain(|name| Some(*name) != object.metadata.name.as_deref());
                }
            }
            anyhow::Ok(())
        });
    }
    Ok(async { try_join_all(watches).await.map(|_| Instant::now()) })
}

//! `events --follow`.

use anyhow::Context;
use nix::sys::signal::Signal;
use serde_json::Value;

use super::{Background, events};
use crate::harness::{Fleet, REGIONS, eventually};

pub async fn events_go_on_across_a_killed_and_a_frozen_hub(fleet: &mut Fleet) {
    let follower = Background::start(fleet, "follower", "events --follow --limit 0 -o json");
    let followed_hub = async || {
        eventually("the follower to name its hub", async || {
            let said = follower.said();
            let last = said.lines().rfind(|line| !line.starts_with('{')).unwrap_or_default();
            let hub = REGIONS.into_iter().find(|hub| last == format!("following at hub {}", hub.name));
            hub.with_context(|| said.clone())
        })
        .await
    };

    let killed = followed_hub().await;
    fleet.kill(&[&format!("hub-{}", killed.name)]);
    fleet.cli("cluster cordon ap-1 --reason after-the-kill").await.ok();
    follower.says("after-the-kill").await;
    fleet.start_hub(killed, "");
    eventually("the hub to be back", async || fleet.status(killed).await).await;

    let frozen = format!("hub-{}", followed_hub().await.name);
    fleet.signal(&[&frozen], Signal::SIGSTOP);
    fleet.cli("cluster uncordon ap-1 --reason after-the-freeze").await.ok();
    follower.says("after-the-freeze").await;
    fleet.signal(&[&frozen], Signal::SIGCONT);

    let said = follower.said();
    let whole_lines = said.split_inclusive('\n').filter(|line| line.starts_with('{') && line.ends_with('\n'));
    let followed: Vec<Value> = whole_lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(followed, events(fleet, "--limit 0").await[..followed.len()]);
    assert!(said.matches("lost hub").count() >= 2, "{said}");
}

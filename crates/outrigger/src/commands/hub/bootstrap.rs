//! `outrigger hub bootstrap`: tells every hub, once, who the voters are. A restore does the same.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::future::try_join_all;
use outrigger_model::session::HubContact;
use outrigger_wire::{
    HubClient,
    admin::{BootstrapRequest, DescribeHubRequest, DescribeHubResponse, Founder, Founding, GetStatusRequest},
    wall_time,
};
use tokio::time::{Instant, sleep};

use crate::{
    commands::parse_duration,
    fleet::{Fleet, QUIET, answer},
    output::note,
};

const POLL: Duration = Duration::from_millis(100);

/// Form the hubs of the configuration into one raft group. Safe to repeat
#[derive(clap::Args)]
#[command(after_help = "Example:\n  outrigger hub bootstrap --config fleet/config.yaml")]
pub struct Bootstrap {
    /// How long to wait for every hub to start, and for a leader
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = parse_duration)]
    pub timeout: Duration,
}

impl Bootstrap {
    pub async fn run(&self, fleet: &Fleet) -> Result<()> {
        let send = async |mut hub: HubClient, founding| {
            answer(hub.bootstrap(BootstrapRequest { founding: Some(founding) })).await.map(drop)
        };
        self.found(fleet, Founding { incarnation: wall_time().0 / 1000, ..Founding::default() }, send).await
    }

    /// `wanted` has no founders yet.
    pub async fn found(
        &self,
        fleet: &Fleet,
        wanted: Founding,
        send: impl AsyncFn(HubClient, Founding) -> Result<()>,
    ) -> Result<()> {
        let started = Instant::now();
        let hubs = self
            .await_all(fleet, started, |mut hub| async move {
                answer(hub.describe_hub(DescribeHubRequest {})).await
            })
            .await?;
        let founding = founding(&hubs, wanted)?;
        for (contact, _) in hubs.iter().filter(|(_, hub)| hub.founding.is_none()) {
            let sent = send(fleet.client.hub(&contact.name)?, founding.clone()).await;
            sent.with_context(|| {
                format!("hub {} did not join the group; running this again is safe", contact.name)
            })?;
        }
        self.await_all(fleet, started, |mut hub| async move {
            let status = answer(hub.get_status(GetStatusRequest {})).await?;
            ensure!(
                status.current,
                "it hears from no leader; check that the hubs can reach each other's addresses"
            );
            Ok(())
        })
        .await?;
        Ok(())
    }

    /// Asks each hub until it gives a good answer.
    async fn await_all<T, Reply: Future<Output = Result<T>>>(
        &self,
        fleet: &Fleet,
        started: Instant,
        ask: impl Fn(HubClient) -> Reply,
    ) -> Result<Vec<(HubContact, T)>> {
        try_join_all(fleet.config.hubs.iter().map(async |contact| {
            let subject = format!("hub {} at {}", contact.name, contact.address);
            let mut reported = String::new();
            loop {
                let cause = match ask(fleet.client.hub(&contact.name)?).await {
                    Ok(reply) => return Ok((contact.clone(), reply)),
                    Err(error) => error.to_string(),
                };
                if started.elapsed() >= self.timeout {
                    bail!("gave up on {subject} after {:?}: {cause}", self.timeout);
                }
                if started.elapsed() >= QUIET && cause != reported {
                    note(format_args!("waiting for {subject}: {cause}"));
                    reported = cause;
                }
                sleep(POLL).await;
            }
        }))
        .await
    }
}

/// What every hub is to hold: the founding that some already have, or else a new one.
fn founding(hubs: &[(HubContact, DescribeHubResponse)], wanted: Founding) -> Result<Founding> {
    for (contact, hub) in hubs {
        ensure!(
            hub.name == contact.name.as_str(),
            "the hub at {} is {}, where the configuration expects {}; give each hub its own identity file",
            contact.address,
            hub.name,
            contact.name
        );
    }
    let Some((witness, existing)) =
        hubs.iter().find_map(|(_, hub)| Some((&hub.name, hub.founding.as_ref()?)))
    else {
        let founders = hubs.iter().map(|(contact, hub)| Founder {
            name: hub.name.clone(),
            region: hub.region.clone(),
            address: contact.address.clone(),
            node_id: hub.node_id,
        });
        // The newest that they all can follow. Restored hubs have their backup's.
        let levels =
            hubs.iter().map(|(_, hub)| hub.feature_level).filter(|_| wanted.restored_from.is_empty());
        return Ok(Founding {
            founders: founders.collect(),
            feature_level: levels.min().unwrap_or(0),
            ..wanted
        });
    };
    ensure!(
        wanted.restored_from.is_empty() || wanted.restored_from == existing.restored_from,
        "hub {witness} is not empty; stop every hub, move its data folder away, and start it again"
    );
    for (_, hub) in hubs {
        let name = &hub.name;
        ensure!(
            hub.founding.as_ref().is_none_or(|own| own == existing),
            "hubs {witness} and {name} were bootstrapped as different fleets; check their data folders"
        );
        if hub.founding.is_some() {
            continue;
        }
        let founder = existing.founders.iter().find(|founder| founder.name == *name);
        let founder = founder.with_context(|| {
            format!("hub {name} is not a founder of the fleet of hub {witness}; use `outrigger hub add`")
        })?;
        ensure!(
            founder.node_id == hub.node_id,
            "hub {name} has lost its disk: it founded the fleet as node {}, and is now node {}. It has forgotten \
             its votes, so it stays out; start it on its old data folder, or run `outrigger hub remove {name}` and `outrigger hub add`",
            founder.node_id,
            hub.node_id
        );
    }
    Ok(existing.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(incarnation: u64) -> Founding {
        Founding { incarnation, ..Founding::default() }
    }

    fn hub(name: &str, node_id: u64, founding: Option<&Founding>) -> (HubContact, DescribeHubResponse) {
        let contact = HubContact {
            name: name.parse().unwrap(),
            region: name.parse().unwrap(),
            address: format!("{name}:7400"),
        };
        let founding = founding.cloned();
        (
            contact,
            DescribeHubResponse {
                name: name.into(),
                region: name.into(),
                node_id,
                founding,
                snapshot_index: 0,
                feature_level: 2,
            },
        )
    }

    #[test]
    fn an_interrupted_bootstrap_is_finished_with_its_own_founding() {
        let first = founding(&[hub("eu", 1, None), hub("us", 2, None)], at(100)).unwrap();
        assert_eq!((first.incarnation, first.founders.len()), (100, 2));
        assert_eq!(founding(&[hub("eu", 1, None), hub("us", 2, Some(&first))], at(200)).unwrap(), first);
    }

    #[test]
    fn a_new_fleet_starts_at_the_newest_level_that_every_hub_can_follow() {
        let mut hubs = [hub("eu", 1, None), hub("us", 2, None)];
        assert_eq!(founding(&hubs, at(100)).unwrap().feature_level, 2);
        hubs[1].1.feature_level = 0;
        assert_eq!(founding(&hubs, at(100)).unwrap().feature_level, 0);
    }

    #[test]
    fn whatever_could_make_a_second_group_is_refused() {
        let first = founding(&[hub("eu", 1, None), hub("us", 2, None)], at(100)).unwrap();
        let other = Founding { incarnation: 101, ..first.clone() };
        let cases = [
            (hub("us", 9, None), "lost its disk"),
            (hub("us", 2, Some(&other)), "different fleets"),
            (hub("ap", 3, None), "not a founder"),
            ((hub("us", 2, None).0, hub("eu", 2, None).1), "its own identity file"),
        ];
        for (second, expected) in cases {
            let error = founding(&[hub("eu", 1, Some(&first)), second], at(200)).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}

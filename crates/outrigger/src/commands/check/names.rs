//! The checks of `outrigger dns check`, and the state of replicas and publishers.

use anyhow::Result;
use futures::future::join_all;
use outrigger_model::Zone;
use outrigger_wire::admin::{DnsFollower, GetDnsRequest};

use super::finding::{
    Finding,
    Outcome::{Failed, Passed, Skipped, Warning},
};
use crate::{
    commands::dns::{Servers, traffic_table},
    fleet::Fleet,
};

pub async fn check(fleet: &Fleet, servers: &Servers) -> Vec<Finding> {
    check_all(fleet, servers).await.unwrap_or_else(|error| {
        vec![Finding::new("dns", "all zones", Failed, format_args!("cannot get them: {error:#}; try again"))]
    })
}

async fn check_all(fleet: &Fleet, servers: &Servers) -> Result<Vec<Finding>> {
    let request = GetDnsRequest { with_publication: true };
    let described = fleet.ask(|mut hub| async move { hub.get_dns(request).await }).await?;
    let zones = traffic_table(&described)?.zones;
    let mut findings = Vec::new();
    if zones.is_empty() {
        findings.push(Finding::new("dns", "all zones", Skipped, "there is no DNSZone"));
    }
    for of_zone in join_all(zones.iter().map(|zone| check_zone(fleet, servers, zone))).await {
        findings.extend(of_zone?);
    }
    findings.extend(described.followers.iter().map(follower));
    Ok(findings)
}

async fn check_zone(fleet: &Fleet, servers: &Servers, zone: &Zone) -> Result<Vec<Finding>> {
    if !servers.cover(zone) && !zone.publishers.is_empty() {
        return Ok(vec![Finding::new(
            "dns",
            &zone.domain,
            Skipped,
            "it has publishers, and no name servers",
        )]);
    }
    let findings = servers.check(fleet, Some(&zone.domain)).await?.into_iter();
    Ok(Vec::from_iter(findings.map(|(domain, (subject, outcome))| match outcome {
        Ok(message) => Finding::new("dns", format_args!("{domain} {subject}"), Passed, message),
        Err(error) => {
            Finding::new("dns", format_args!("{domain} {subject}"), Failed, format_args!("{error:#}"))
        }
    })))
}

fn follower(follower: &DnsFollower) -> Finding {
    let finding = |result, message| Finding::new("dns", &follower.name, result, message);
    match follower.kind.as_str() {
        _ if !follower.problem.is_empty() => {
            finding(Failed, "it cannot publish; see the DNSZone's status").quoting(&follower.problem)
        }
        "Replica" if follower.confirmed_index == 0 => {
            finding(Warning, "this replica is not heard; see its log")
        }
        "Replica" => finding(Passed, "this replica has confirmed records"),
        _ => finding(Passed, "this publisher reports no problem"),
    }
}

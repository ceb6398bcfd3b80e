//! The life of a DNSZone.

use anyhow::Result;
use outrigger_demo::Fleet;
use serde_json::json;

use crate::support::*;

pub async fn a_zone_is_created_updated_and_deleted(fleet: &Fleet) -> Result<()> {
    let declare = async |name_server| {
        let zone = json!({
            "apiVersion": "outrigger.dev/v1alpha1",
            "kind": "DNSZone",
            "metadata": {"name": "second"},
            "spec": {"domain": "second.test", "nameServers": [{"hostname": name_server}]},
        });
        fleet.apply(source(fleet)?, &[zone]).await
    };
    let all_answer = async |expected| {
        for hub in fleet.regions() {
            eventually("the zone's change", async || {
                expect_in(&kdig(hub, "second.test NS").await?, &[expected])
            })
            .await?;
        }
        anyhow::Ok(())
    };

    declare("old.example.test").await?;
    wait_ready(fleet, "dnszone/second").await?;
    all_answer("old.example.test.").await?;
    declare("new.example.test").await?;
    all_answer("new.example.test.").await?;
    delete(fleet, "dnszone/second").await?;
    all_answer("status: REFUSED").await?;
    expect_served(fleet, &fleet.web(), source(fleet)?).await
}

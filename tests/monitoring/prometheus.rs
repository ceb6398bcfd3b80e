//! The metrics, the alert rules and the dashboard, with a real Prometheus.

use std::{fs, net::SocketAddr, path::Path, process::Command};

use anyhow::{Result, ensure};
use outrigger_demo::{scrape, tool::Tool};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    curl,
    harness::{AP, App, EU, Fleet, Process, REGIONS, eventually, outrigger, ports, run},
};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const RULES: &str = "deploy/chart/monitoring/alerts.yaml";

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

struct Prometheus {
    address: SocketAddr,
    _process: Process,
    _dir: TempDir,
}

impl Prometheus {
    async fn scraping(targets: Vec<SocketAddr>) -> Self {
        let (dir, address) = (TempDir::new().unwrap(), SocketAddr::from(([127, 0, 0, 1], ports::for_hub())));
        let settings = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [format!("{ROOT}/{RULES}")],
            "scrape_configs": [{"job_name": "outrigger", "static_configs": [{"targets": targets}]}],
        });
        fs::write(dir.path().join("settings"), settings.to_string()).unwrap();
        let mut command = Command::new("prometheus");
        command.args(["--config.file=settings", "--storage.tsdb.path=data"]).current_dir(&dir);
        command.arg(format!("--web.listen-address={address}"));
        let started = Self { address, _process: Process::start(command, dir.path().join("log")), _dir: dir };
        started.finds(&format!("sum(up) == {}", targets.len())).await;
        started
    }

    async fn query(&self, query: &str) -> Result<usize> {
        let call = curl(&format!("http://{}/api/v1/query --data-urlencode", self.address));
        let reply: Value = serde_json::from_str(&call.arg(format!("query={query}")).run().await?)?;
        ensure!(reply["status"] == "success", "{reply}");
        Ok(reply["data"]["result"].as_array().unwrap().len())
    }

    async fn finds(&self, query: &str) {
        eventually(query, async || {
            ensure!(self.query(query).await? > 0, "nothing");
            Ok(())
        })
        .await
    }
}

#[tokio::test]
async fn the_rules_pass_their_tests_and_each_links_to_a_section_of_the_runbook() {
    let tests = "tests/monitoring/alerts.test.yaml";
    Tool::new("promtool").words("test rules").arg(format!("{ROOT}/{tests}")).run().await.unwrap();
    let (rules, runbook) = (read(RULES), read("docs/runbook.md").to_lowercase().replace(' ', "-"));
    let after = |key: &'static str| rules.lines().filter_map(move |line| Some(line.split_once(key)?.1));
    assert_eq!(after("- alert: ").count(), after("docs/runbook.md#").count());
    after("- alert: ").for_each(|alert| assert!(read(tests).contains(alert), "{alert} has no test"));
    after("docs/runbook.md#").for_each(|it| assert!(runbook.contains(&format!("##-{it}\n")), "{it}"));
}

#[tokio::test]
async fn promtool_passes_each_part_and_every_metric_that_a_rule_a_panel_or_the_manual_names_exists() {
    let mut fleet = Fleet::init(&[EU]).await;
    for name in ["hub-eu", "agent-eu", "replica"] {
        fleet.metrics.insert(name.to_owned(), (EU.ip, ports::for_hub()).into());
    }
    fs::write(fleet.path("hook"), format!("http://{}/", fleet.metrics["replica"])).unwrap();
    fleet.start_hub(EU, "--backup-dir backups --webhook-file hook");
    fleet.cli("hub bootstrap").await.ok();
    fleet.join(&REGIONS).await;
    fleet.start_replica("replica", (AP.ip, ports::for_hub()).into()).await;
    let mut app = App::new("db", 1);
    let job = json!({"template": {"spec": {"containers": [{"name": "dump", "image": "dump"}]}}});
    app.resource["spec"]["hooks"] =
        json!({"backup": {"job": job}, "restore": {"job": job}, "testRestore": {"job": job}});
    let spec = json!({"schedule": "@daily", "jobTemplate": {"spec": job}});
    let cron_job =
        json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "dump"}, "spec": spec});
    app.resource["spec"]["manifests"].as_array_mut().unwrap().push(cron_job);
    fleet.declare("db", &[app.resource]);

    let prometheus = Prometheus::scraping(fleet.metrics.values().copied().collect()).await;
    let dashboard = read("deploy/chart/monitoring/dashboard.json");
    let all = [read(RULES), dashboard.clone(), read("docs/monitoring.md")].concat();
    let words = all.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    for name in words.filter(|word| word.starts_with("outrigger_")) {
        prometheus.finds(&format!("{name} or {name}_count")).await;
    }
    for panel in serde_json::from_str::<Value>(&dashboard).unwrap()["panels"].as_array().unwrap() {
        prometheus.finds(panel["targets"][0]["expr"].as_str().unwrap()).await;
    }
    for address in fleet.metrics.values() {
        Tool::new("promtool")
            .words("check metrics")
            .input(scrape(*address).await.unwrap() + "\n")
            .run()
            .await
            .unwrap();
    }
}

struct Demo(TempDir);

impl Drop for Demo {
    fn drop(&mut self) {
        let _ = outrigger(&format!("demo down --dir {}/demo", self.0.path().display())).output();
    }
}

#[tokio::test]
async fn the_demo_is_scraped_a_failover_is_counted_and_the_loss_of_the_quorum_fires_its_alert() {
    let demo = Demo(TempDir::new().unwrap());
    run(outrigger(&format!("demo up --dir {}/demo", demo.0.path().display()))).await.ok();
    let fleet = outrigger_demo::Fleet::open(&demo.0.path().join("demo")).unwrap();
    let prometheus =
        Prometheus::scraping(fleet.regions().iter().flat_map(|it| it.metrics.unwrap()).collect()).await;
    prometheus.finds("sum(outrigger_hub_current) == 3").await;
    assert_eq!(prometheus.query(r#"ALERTS{severity="critical"}"#).await.unwrap(), 0);

    fleet.kill(&fleet.regions()[0]).await.unwrap();
    prometheus.finds(r#"max(outrigger_failovers_total{outcome="moved"}) == 1"#).await;
    prometheus.finds("count(sum by (step) (outrigger_failover_step_seconds_count) > 0) == 4").await;
    fleet.kill(&fleet.regions()[1]).await.unwrap();
    prometheus.finds(r#"ALERTS{alertname="OutriggerNoQuorum", alertstate="firing"}"#).await;
}

/// It fires five minutes later, as the rules' own tests show.
#[tokio::test]
async fn a_silent_agent_sets_off_its_alert() {
    let mut fleet = Fleet::init(&[EU]).await;
    fleet.metrics.insert("hub-eu".to_owned(), (EU.ip, ports::for_hub()).into());
    fleet.start_hub(EU, "");
    fleet.cli("hub bootstrap").await.ok();
    fleet.join(&REGIONS).await;
    // A simulated cluster dies with its agent, so this app has no route whose probes would show that.
    let mut app = App::new("worker", 1);
    (app.resource["spec"]["routes"], app.resource["spec"]["failover"]["tolerate"]) = (json!([]), json!("1h"));
    fleet.declare("worker", std::slice::from_ref(&app.resource));
    fleet.await_conditions(EU, &app, &["Ready"]).await;
    let prometheus = Prometheus::scraping(fleet.metrics.values().copied().collect()).await;
    let alert = r#"ALERTS{alertname="OutriggerSiteUnobserved"}"#;
    prometheus.finds(&format!(r#"outrigger_sites{{health="Healthy"}} == 2 unless on () {alert}"#)).await;

    fleet.kill(&["agent-eu"]);
    prometheus.finds(alert).await;
}

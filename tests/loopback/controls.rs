//! The operator's controls, end to end. The steps of a test share one fleet, and each leaves it as the
//! next one expects.

mod drills;
mod following;
mod holds;
mod incident;
mod lossless;
mod moves;

use std::{fs, path::PathBuf, slice};

use anyhow::{Context, ensure};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::harness::{App, EU, Fleet, Process, eventually};

#[tokio::test]
async fn planned_work() {
    let fleet = Fleet::whole().await;
    let web = deploy(&fleet, quick("web", 1)).await;
    moves::questions_change_nothing(&fleet).await;
    moves::a_move_is_audited_repeatable_and_reversed_by_a_failback(&fleet, &web).await;
    drills::a_drill_returns_and_reports_its_times(&fleet, &web).await;
    drills::a_drill_returns_when_aborted_or_left_alone(&fleet, &web).await;
    moves::a_pending_move_is_cancelled_or_replaced(&fleet, &web).await;
    holds::a_request_id_acts_once_and_bad_input_not_at_all(&fleet).await;
    holds::a_cordon_keeps_new_sites_out(&fleet).await;
    holds::a_drain_empties_a_cluster_and_spares_a_last_site(&fleet, &web).await;
}

#[tokio::test]
async fn a_bad_night() {
    let mut fleet = Fleet::whole().await;
    let apps = [quick("web", 1), quick("deleted", 0), quick("kept", 0), quick("dropped", 0)];
    for app in &apps {
        declare(&fleet, app);
    }
    for app in &apps {
        fleet.await_conditions(EU, app, &["Ready", "FailoverReady"]).await;
    }
    let [web, deleted, kept, dropped] = &apps;
    incident::the_trail_outlives_an_app(&fleet, deleted).await;
    following::events_go_on_across_a_killed_and_a_frozen_hub(&mut fleet).await;
    incident::an_unclaimed_app_is_forgotten(&mut fleet, kept, dropped).await;
    incident::a_freeze_holds_automation_and_not_orders(&mut fleet, web).await;
    incident::a_lost_cluster_is_forgotten(&fleet).await;
    incident::a_lone_hub_answers_questions_and_takes_no_order(&mut fleet).await;
}

/// An app whose old sites go after two seconds.
fn quick(name: &str, standby: u32) -> App {
    let mut app = App::new(name, standby);
    app.resource["spec"]["routes"][0]["ttl"] = "1s".into();
    app.resource["spec"]["failover"] = json!({"drain": "1s"});
    app
}

fn source_file(fleet: &Fleet, app: &App) -> PathBuf {
    fleet.path(&format!("source/{}.yaml", app.hostname))
}

fn declare(fleet: &Fleet, app: &App) {
    fleet.declare(&app.hostname, slice::from_ref(&app.resource));
}

async fn deploy(fleet: &Fleet, app: App) -> App {
    declare(fleet, &app);
    fleet.await_conditions(EU, &app, &["Ready", "FailoverReady"]).await;
    app
}

async fn answer(fleet: &Fleet, arguments: &str) -> Value {
    fleet.cli(&format!("{arguments} -o json")).await.json()
}

async fn events(fleet: &Fleet, filters: &str) -> Vec<Value> {
    serde_json::from_value(answer(fleet, &format!("events {filters}")).await["events"].take()).unwrap()
}

/// One key of each object.
fn each<'a>(objects: impl IntoIterator<Item = &'a Value>, key: &str) -> Vec<&'a Value> {
    objects.into_iter().map(|object| &object[key]).collect()
}

/// Gives an order, and again. Returns the first answer, having checked that the second changed nothing.
async fn twice(fleet: &Fleet, arguments: &str) -> Value {
    let first = answer(fleet, arguments).await;
    assert!(first["changed"] == true && first["orderId"].is_u64(), "{arguments}: {first:#}");
    let again = fleet.cli(arguments).await.succeeds();
    let said = again.stdout + &again.stderr;
    assert!(said.contains("Nothing changed"), "{arguments}: {said}");
    first
}

#[track_caller]
fn assert_says(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.contains(word)), "not all of {words:?} in:\n{text}");
}

/// A command that runs beside the test, with both its outputs in one file.
struct Background {
    process: Process,
    log: PathBuf,
}

impl Background {
    fn start(fleet: &Fleet, name: &str, arguments: &str) -> Self {
        let log = fleet.path(&format!("{name}.log"));
        Self { process: Process::start(fleet.command(arguments), log.clone()), log }
    }

    fn said(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    async fn says(&self, word: &str) {
        let check = async || self.said().contains(word).then_some(()).with_context(|| self.said());
        eventually(&format!("a command to say {word:?}"), check).await;
    }

    fn signal(&mut self, signal: Signal) {
        self.process.signal(signal);
    }

    async fn fails_with(mut self, words: &[&str]) {
        assert_eq!(self.process.exit().await.code(), Some(1), "{}", self.said());
        assert_says(&self.said(), words);
    }
}

/// Waits until the app has exactly these sites, all healthy, and no order.
async fn settles_in(fleet: &Fleet, app: &App, clusters: &[&str]) {
    eventually(&format!("{} to settle in {clusters:?}", app.id), async || {
        let found = fleet.app(EU, app).await?;
        let is_well = found.sites.iter().all(|site| site.health == "Healthy") && found.order.is_none();
        ensure!(is_well && found.sites.iter().map(|site| &site.cluster).eq(clusters), "{found:#?}");
        Ok(())
    })
    .await;
}

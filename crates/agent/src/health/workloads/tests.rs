use std::collections::BTreeSet;

use outrigger_model::AppId;
use outrigger_model::session::{Availability, SiteReport};

use super::*;
use crate::{
    health::assess,
    member::{View, Workload},
    object::ObjectRef,
    stored::{AppliedRevision, Inventory, StartedJob, VolumeWatch},
};

/// An app with no route whose two workloads have rolled out, until a test changes something.
struct Site {
    is_strict: bool,
    db: Workload,
    installed: Installed,
    pass: Option<Result<(), ApiError>>,
}

fn key(name: &str) -> ObjectKey {
    ObjectKey::new("apps", "StatefulSet", "demo", name)
}

fn revision(number: u8) -> RevisionId {
    RevisionId::from_digest(&[number; 32])
}

fn report(change: impl FnOnce(&mut Site)) -> SiteReport {
    let app: AppId = "demo/web".parse().unwrap();
    let applied = Some(AppliedRevision { revision: revision(2), workloads: vec![key("db"), key("web")] });
    let well = Workload { replicas: 1, has_ready_pod: true, rolled_out: true, ..Workload::default() };
    let installed = Installed::new(Inventory { applied, ..Inventory::empty(app.clone()) });
    let mut site = Site { is_strict: true, db: well.clone(), installed, pass: None };
    change(&mut site);
    let facts = Facts {
        probe_ranges: None,
        app: &app,
        wanted: &revision(2),
        is_strict: site.is_strict,
        routes: &[],
        new_routes: &BTreeSet::new(),
        addresses: &[],
        view: &View {
            stateful_sets: Some([(key("db"), site.db), (key("web"), well)].into()),
            ..View::empty()
        },
        hook_findings: &Default::default(),
        resolved: &Default::default(),
        proxies: &Default::default(),
        have_been_ready: &BTreeSet::new(),
        installed: Some(&site.installed),
        pass: site.pass.as_ref(),
        probe: None,
        previous: None,
        memory: &Default::default(),
    };
    assess(&facts).report.unwrap()
}

#[test]
fn a_revision_that_no_pod_has_run_is_not_rolled_out() {
    let cases = [(HeldBack::All, true, false), (HeldBack::Some, true, true), (HeldBack::All, false, true)];
    for (held_back, is_strict, expected) in cases {
        let found = report(|site| (site.db.held_back, site.is_strict) = (held_back, is_strict));
        assert_eq!(found.converged.is_some(), expected, "{held_back:?} {is_strict}");
        assert!(found.pending.unwrap().starts_with("StatefulSet demo/db"));
    }
}

#[test]
fn the_inventory_alone_tells_of_a_job() {
    let with = |state: JobState| {
        let key = ObjectKey::new("batch", "Job", "demo", "migrate");
        report(|site| {
            site.installed.inventory.note_job(StartedJob { key, digest: String::new(), state: Some(state) })
        })
    };
    let running = with(JobState::Unfinished);
    assert_eq!((running.converged, running.failure), (None, None));
    let failed = with(JobState::Failed { cause: "has failed".into(), lacked_writer: false });
    let failure = failed.failure.unwrap();
    assert_eq!((failed.converged, failure.revision), (None, revision(2)));
    assert!(failure.cause.starts_with("Job demo/migrate has failed"));
}

#[test]
fn a_workload_that_wants_no_pods_is_not_missed() {
    let availability = |wants_no_pods| {
        report(|site| site.db = Workload { rolled_out: true, wants_no_pods, ..Workload::default() })
            .availability
    };
    assert_eq!([true, false].map(availability), [Availability::Available, Availability::Unavailable]);
}

#[test]
fn a_wait_has_its_reason() {
    let crashing = report(|site| {
        site.db.rolled_out = false;
        site.installed.reasons.insert(key("db"), "it crashes".into());
    });
    assert_eq!(crashing.pending.as_deref(), Some("StatefulSet demo/db: it crashes"));
    let retrying = report(|site| {
        site.installed.inventory.updating = true;
        site.pass = Some(Err(ApiError::Unavailable("no answer".into())));
    });
    assert!(retrying.detail.ends_with(": no answer") && retrying.pending == Some(retrying.detail));
}

#[test]
fn a_revision_has_run_on_its_volume_unless_it_was_just_seen_not_to() {
    let ran = |is_untouched| {
        let found = report(|site| {
            let objects = vec![ObjectRef { key: key("db"), version: "v1".into() }];
            site.installed.inventory.volume_watch =
                Some(VolumeWatch { objects, ..VolumeWatch::new(revision(2)) });
            site.installed.inventory.ran_on_volume = Some(revision(1));
            site.installed.is_volume_untouched = is_untouched;
        });
        found.ran_on_volume
    };
    assert_eq!([true, false].map(ran), [Some(revision(1)), Some(revision(2))]);
}

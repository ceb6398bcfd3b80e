//! What the state machine accepts and turns down, and that each format still opens.

use outrigger_model::*;
use outrigger_state::*;

/// One command of each kind, a line each, and the snapshot that they lead to.
const LOG: &str = include_str!("fixtures/format-2-small-log.jsonl");
const SNAPSHOT: &str = include_str!("fixtures/format-2-small-snapshot.json");

fn format_2(json: &str) -> Vec<u8> {
    [&[2], json.as_bytes()].concat()
}

fn fleet() -> Fleet {
    decode_fleet(&format_2(SNAPSHOT)).unwrap()
}

fn web() -> AppId {
    "demo/web".parse().unwrap()
}

fn commit(fleet: &mut Fleet, time: u64, request_id: Option<&str>, change: Change) -> Result<(), Rejection> {
    let command = Command {
        time: WallTime(time),
        actor: "test".into(),
        request_id: request_id.map(Into::into),
        change,
    };
    let before = fleet.clone();
    apply(fleet, 100, 7, command).inspect_err(|_| assert_eq!(*fleet, before, "a rejection changed the fleet"))
}

fn put(fleet: &Fleet, id: &str, generation: i64) -> Declaration<Revision> {
    let app = &fleet.apps[&web()];
    let objects = Revision {
        id: app.revision.clone(),
        objects: fleet.revisions[&app.revision].clone(),
        footprint: None,
    };
    let origin = Origin { generation, ..app.origin.clone() };
    Declaration::PutApp { id: id.parse().unwrap(), origin, spec: app.spec.clone(), objects }
}

fn declare(fleet: &mut Fleet, declaration: Declaration<Revision>) -> Result<(), Rejection> {
    commit(fleet, 0, None, Change::Declare { source: fleet.source.clone().unwrap(), declaration })
}

fn delete(uid: &str) -> Declaration<Revision> {
    Declaration::DeleteApp { id: web(), uid: uid.into() }
}

fn join(token: &str, cluster: &str, key: &str, uid: &str) -> Change {
    let (token_hash, key_fingerprint, cluster_uid) = (token.into(), key.into(), uid.into());
    Change::Join { token_hash, cluster: cluster.parse().unwrap(), key_fingerprint, cluster_uid }
}

#[test]
fn a_small_format_2_log_replays_to_its_snapshot() {
    let expected = fleet();
    let mut replayed = Fleet { epoch: expected.epoch, hubs: expected.hubs.clone(), ..Fleet::default() };
    for (index, line) in (2..).zip(LOG.lines()) {
        apply(&mut replayed, index, 2, decode_command(&format_2(line)).unwrap()).unwrap();
    }
    assert_eq!(replayed, expected);
    assert_eq!(replayed.apps[&web()].plan.published().count(), 1);
    assert_eq!(decode_fleet(&encode_fleet(&replayed)).unwrap(), expected);
}

/// An app with most settings, whose second revision is halted and rolled back.
#[test]
fn a_format_2_log_replays_to_its_snapshot() {
    let expected = decode_fleet(&format_2(include_str!("fixtures/format-2-snapshot.json"))).unwrap();
    let (apps, revisions, footprints, holds) = Default::default();
    let mut replayed = Fleet { apps, revisions, footprints, holds, ..expected.clone() };
    replayed.dns.hostnames = Default::default();
    replayed.trail.events.clear();
    for (index, line) in (1..).zip(include_str!("fixtures/format-2-log.jsonl").lines()) {
        apply(&mut replayed, index, 1, decode_command(&format_2(line)).unwrap()).unwrap();
    }
    assert_eq!((&replayed.apps, &replayed.holds), (&expected.apps, &expected.holds));
    let App { spec, plan, .. } = &*expected.apps[&web()];
    assert_eq!((spec.priority, spec.placement.standby_percent, expected.footprints.len()), (5, 25, 2));
    assert_eq!(expected.rollback_of(&web()).map(|(_, to)| to), plan.rollout.last_good());
    assert!(
        plan.rollout.halt.is_some()
            && !plan.sizing.load.replicas.is_empty()
            && !plan.sizing.shares.is_empty()
    );
}

#[test]
fn a_format_2_log_of_dns_settings_replays_to_its_snapshot() {
    let expected = decode_fleet(&format_2(include_str!("fixtures/format-2-dns-snapshot.json"))).unwrap();
    let Fleet { source, hubs, members, agents, .. } = expected.clone();
    let mut replayed = Fleet { source, hubs, members, agents, ..Fleet::default() };
    for (index, line) in (1..).zip(include_str!("fixtures/format-2-dns-log.jsonl").lines()) {
        apply(&mut replayed, index, 1, decode_command(&format_2(line)).unwrap()).unwrap();
    }
    assert_eq!((&replayed.apps, &replayed.dns.zones), (&expected.apps, &expected.dns.zones));
    assert_eq!(
        (replayed.dns.replicas.len(), replayed.dns.publisher_problems.len(), replayed.holds.len()),
        (1, 1, 2)
    );
    assert_eq!(expected.dns.zones.values().next().unwrap().publishers.len(), 2);
    assert_eq!(expected.apps[&web()].plan.shift.as_ref().unwrap().percent, 10);
}

#[test]
fn a_format_4_snapshot_opens_and_is_what_the_first_feature_level_writes() {
    let fleet = decode_fleet(include_bytes!("fixtures/format-4-snapshot.bin")).unwrap();
    assert_eq!(fleet, decode_fleet(&format_2(SNAPSHOT)).unwrap());
    let bytes = encode_fleet(&fleet);
    assert!(bytes[0] == 4 && decode_fleet(&bytes).unwrap() == fleet);
}

#[test]
fn a_newer_or_damaged_format_is_refused() {
    assert!(matches!(decode_fleet(b"\x06{}"), Err(FormatError::Newer(6))));
    assert!(matches!(decode_fleet(b"\x04{}"), Err(FormatError::Damaged(_))));
    assert!(matches!(decode_fleet(&format_2(&SNAPSHOT[..200])), Err(FormatError::Damaged(_))));
    assert!(matches!(decode_command(b""), Err(FormatError::Unversioned)));
}

#[test]
fn a_decision_made_while_a_member_was_detached_does_not_land_after_its_return() {
    let mut fleet = fleet();
    let app = fleet.apps[&web()].clone();
    let name = app.plan.sites.keys().next().unwrap().clone();
    let member = Member::clone(fleet.members.values().next().unwrap());
    declare(&mut fleet, Declaration::DeleteMember { name: name.clone() }).unwrap();
    declare(&mut fleet, Declaration::PutMember { name, member }).unwrap();
    let (based_on, plan) = (app.version, Plan::default());
    let decision =
        Decision { app: web(), based_on, plan, ends_order: false, next_order: None, notes: vec![] };
    let decide = Change::Decide { term: 7, connected_hubs: vec![], links: vec![], decisions: vec![decision] };
    commit(&mut fleet, 0, None, decide).unwrap();
    assert_eq!(fleet.apps[&web()].plan, app.plan);
}

#[test]
fn a_decision_from_another_term_or_an_older_plan_changes_nothing() {
    let mut fleet = fleet();
    let app = fleet.apps[&web()].clone();
    let decide = |term, based_on| {
        let decision = Decision {
            app: web(),
            based_on,
            plan: Plan::default(),
            ends_order: false,
            next_order: None,
            notes: vec![],
        };
        Change::Decide { term, connected_hubs: vec![], links: vec![], decisions: vec![decision] }
    };
    assert_eq!(commit(&mut fleet, 0, None, decide(6, app.version)), Err(Rejection::Stale));
    commit(&mut fleet, 0, None, decide(7, app.version - 1)).unwrap();
    assert_eq!(fleet.apps[&web()], app);
    commit(&mut fleet, 0, None, decide(7, app.version)).unwrap();
    assert_eq!((&fleet.apps[&web()].plan, fleet.apps[&web()].traffic_changed_at), (&Plan::default(), 100));
}

#[test]
fn a_repeated_request_acts_once() {
    let mut fleet = fleet();
    let order = Change::Order { app: web(), order: Order { to: "us-1".parse().ok(), ..Order::default() } };
    commit(&mut fleet, 0, Some("r"), order.clone()).unwrap();
    let once = fleet.clone();
    assert_eq!(once.trail.events.back().unwrap().request_id.as_deref(), Some("r"));
    commit(&mut fleet, 1, Some("r"), order).unwrap();
    assert_eq!(fleet, once);
}

#[test]
fn declarations_that_conflict_are_rejected() {
    let mut fleet = fleet();
    let (rival, older, same) =
        (put(&fleet, "other/web", 1), put(&fleet, "demo/web", 1), put(&fleet, "demo/web", 2));
    assert!(!would_change(&fleet, &same) && would_change(&fleet, &put(&fleet, "demo/web", 3)));
    assert!(
        matches!(declare(&mut fleet, rival), Err(Rejection::HostnameTaken { holder, .. }) if holder == web())
    );
    assert_eq!(declare(&mut fleet, older), Err(Rejection::Stale));
    let zone = fleet.dns.zones.values().next().unwrap().clone();
    let second_zone = Declaration::PutZone { name: "second".parse().unwrap(), zone };
    assert!(matches!(declare(&mut fleet, second_zone), Err(Rejection::DomainTaken { .. })));
    let foreign = Change::Declare { source: SourceId("other".into()), declaration: delete("uid-demo/web") };
    assert_eq!(commit(&mut fleet, 0, None, foreign), Err(Rejection::NotTheSource));
    declare(&mut fleet, delete("of an earlier app")).unwrap();
    assert_eq!(fleet.apps[&web()].claim, Claim::Declared);
    declare(&mut fleet, delete("uid-demo/web")).unwrap();
    assert_eq!(declare(&mut fleet, same), Err(Rejection::StillDeleting(web())));
}

#[test]
fn a_token_binds_one_key_of_one_cluster() {
    let cases = [
        ("a new cluster", 0, join("for-us", "us-1", "key", "uid-us"), None),
        ("an interrupted join", 0, join("spent", "eu-1", "key-eu", "uid-eu"), None),
        ("the same cluster with a new key", 0, join("for-eu", "eu-1", "key", "uid-eu"), None),
        ("a wrong token", 0, join("guess", "us-1", "key", "uid-us"), Some("is wrong")),
        ("another cluster's token", 0, join("for-eu", "us-1", "key", "uid-us"), Some("is wrong")),
        ("an expired token", 9000, join("for-us", "us-1", "key", "uid-us"), Some("has expired")),
        ("a spent token", 0, join("spent", "eu-1", "key", "uid-eu"), Some("already been used")),
        ("a name in use", 0, join("for-eu", "eu-1", "key", "uid-us"), Some("bound to another cluster")),
        ("a second name", 0, join("for-us", "us-1", "key", "uid-eu"), Some("already joined as eu-1")),
    ];
    for (name, time, change, refusal) in cases {
        let outcome = commit(&mut fleet(), time, None, change).map_err(|rejection| rejection.to_string());
        match refusal {
            None => assert_eq!(outcome, Ok(()), "{name}"),
            Some(text) => {
                assert!(outcome.as_ref().is_err_and(|error| error.contains(text)), "{name}: {outcome:?}")
            }
        }
    }
}

#[test]
fn the_trail_and_the_request_ids_are_bounded() {
    let mut fleet = fleet();
    let first = fleet.trail.events.back().unwrap().sequence;
    for n in 0..5000 {
        let control =
            if n % 2 == 0 { Control::Hold(HoldKind::Freeze(None)) } else { Control::Unfreeze(None) };
        let change = Change::Control { control, reason: String::new() };
        let command =
            Command { time: WallTime(0), actor: String::new(), request_id: Some(n.to_string()), change };
        apply(&mut fleet, 100, 7, command).unwrap();
    }
    assert_eq!((fleet.trail.events.len(), fleet.trail.requests.len()), (4096, 1024));
    assert_eq!(fleet.trail.events.back().unwrap().sequence, first + 5000);
}

/// Hubs restored from the fixture, and the last known state of an agent to which `edit` has happened since.
fn restored_and_told(edit: impl FnOnce(&mut Fleet)) -> (Fleet, Change) {
    let (backup, mut later) = (fleet(), fleet());
    edit(&mut later);
    let founding =
        Fleet { epoch: Epoch { incarnation: backup.epoch.incarnation + 5, index: 0 }, ..Fleet::default() };
    let last_known_apps =
        later.apps.iter().map(|(id, app)| (id.clone(), LastKnownApp::of(&later, id, app).into())).collect();
    let last_known_state = LastKnownState {
        epoch: Epoch { index: backup.epoch.index + 1, ..backup.epoch },
        last_known_apps,
        ..LastKnownState::default()
    };
    let witness = backup.apps[&web()].plan.sites.keys().next().unwrap().clone();
    let mut fleet = restored(backup, &founding);
    let agent = Agent { key_fingerprint: "k".into(), cluster_uid: "u".into(), link: Link::Silent };
    *fleet.agents = [(witness.clone(), agent.into())].into();
    (fleet, AdminChange::LastKnownState(witness, last_known_state).into())
}

#[test]
fn a_source_that_was_replaced_since_the_backup_is_never_heard() {
    let (mut fleet, record_last_known_state) =
        restored_and_told(|later| later.source = Some(SourceId("promoted".into())));
    let uid = fleet.apps[&web()].origin.uid.clone();
    let stale = Change::Declare { source: fleet.source.clone().unwrap(), declaration: delete(&uid) };
    assert_eq!(commit(&mut fleet, 0, None, stale.clone()), Err(Rejection::NotTheSource));
    commit(&mut fleet, 0, None, record_last_known_state).unwrap();
    assert_eq!(commit(&mut fleet, 0, None, stale), Err(Rejection::NotTheSource));
    assert_eq!(fleet.source, Some(SourceId("promoted".into())));
}

#[test]
fn a_backup_of_hubs_that_still_wait_makes_no_last_known_state_old() {
    let (waiting, record_last_known_state) =
        restored_and_told(|later| later.source = Some(SourceId("promoted".into())));
    let founding =
        Fleet { epoch: Epoch { incarnation: waiting.epoch.incarnation + 5, index: 0 }, ..Fleet::default() };
    let mut fleet = restored(waiting, &founding);
    commit(&mut fleet, 0, None, record_last_known_state).unwrap();
    assert_eq!(fleet.recovery.unwrap().last_known_apps().len(), 1);
}

#[test]
fn an_app_that_is_newer_than_the_backup_keeps_its_sites_however_late_it_is_declared() {
    let newer: AppId = "demo/newer".parse().unwrap();
    let (mut fleet, record_last_known_state) =
        restored_and_told(|later| drop(later.apps.insert(newer.clone(), later.apps[&web()].clone())));
    [record_last_known_state, AdminChange::Resume.into()]
        .into_iter()
        .for_each(|change| commit(&mut fleet, 0, None, change).unwrap());
    let mut declaration = put(&fleet, "demo/newer", 1);
    let Declaration::PutApp { spec, .. } = &mut declaration else { unreachable!() };
    spec.routes.clear();
    declare(&mut fleet, declaration).unwrap();
    assert_eq!(fleet.apps[&newer].plan.published().count(), 1);
}

#[test]
fn each_rollback_that_is_recalled_is_an_order_of_its_own() {
    let other: AppId = "other/web".parse().unwrap();
    let (mut fleet, record_last_known_state) = restored_and_told(|later| {
        later.apps.insert(other.clone(), later.apps[&web()].clone());
        let issued = Issued { id: 1, actor: String::new(), time: WallTime(0), reason: String::new() };
        let hold = |(id, app): (&AppId, &std::sync::Arc<App>)| {
            Hold {
                kind: HoldKind::Rollback { app: id.clone(), to: app.revision.clone() },
                issued: issued.clone(),
            }
            .into()
        };
        later.holds = later.apps.iter().map(hold).collect();
    });
    fleet.apps.insert(other, fleet.apps[&web()].clone());
    [record_last_known_state, AdminChange::Resume.into()]
        .into_iter()
        .for_each(|change| commit(&mut fleet, 0, None, change).unwrap());
    let ids = std::collections::BTreeSet::from_iter(fleet.holds.iter().map(|hold| hold.issued.id));
    let rollbacks = fleet.holds.iter().filter(|hold| matches!(hold.kind, HoldKind::Rollback { .. }));
    assert_eq!((rollbacks.count(), ids.len()), (2, fleet.holds.len()));
}

#[test]
fn a_site_has_its_latest_front_door_before_its_own_agent_reports() {
    let doors = |fleet: &Fleet| {
        Vec::from_iter(
            fleet.apps[&web()].plan.sites.values().flat_map(|site| site.front_doors.values().cloned()),
        )
    };
    let resumed = |door: Option<FrontDoor>| {
        let (mut fleet, record_last_known_state) = restored_and_told(|later| {
            let app = std::sync::Arc::make_mut(later.apps.get_mut(&web()).unwrap());
            for site in app.plan.sites.values_mut() {
                let names = site.front_doors.keys().cloned();
                site.front_doors = names.filter_map(|name| Some((name, door.clone()?))).collect();
            }
        });
        [record_last_known_state, AdminChange::Resume.into()]
            .into_iter()
            .for_each(|change| commit(&mut fleet, 0, None, change).unwrap());
        doors(&fleet)
    };
    let (of_the_backup, moved) = (doors(&fleet()), FrontDoor::new(["192.0.2.99".parse().unwrap()], 81));
    assert!(!of_the_backup.is_empty());
    assert_eq!(resumed(Some(moved.clone())), vec![moved; of_the_backup.len()]);
    assert_eq!(resumed(None), of_the_backup, "an earlier release's last known state");
}

#[test]
fn a_new_field_is_refused_until_the_upgrade_is_finished_and_the_old_format_is_written_until_then() {
    let mut fleet = fleet();
    let mut declaration = put(&fleet, "demo/web", 99);
    if let Declaration::PutApp { spec, .. } = &mut declaration {
        spec.data = Some(DataKind::Disposable);
    }
    let refusal = declare(&mut fleet, declaration.clone()).unwrap_err().to_string();
    assert!(refusal.contains("spec.data") && refusal.contains("hub finish-upgrade"), "{refusal}");
    assert_eq!(encode_fleet(&fleet)[0], 4);

    let finish = |contents| Change::FinishUpgrade(FinishUpgrade { contents, data: Default::default() });
    // A revision that the command does not describe would be taken to have no volume.
    assert_eq!(commit(&mut fleet, 0, None, finish(Default::default())), Err(Rejection::Stale));
    let contents = fleet.revisions.keys().map(|revision| (revision.clone(), Contents::default())).collect();
    commit(&mut fleet, 0, None, finish(contents)).unwrap();
    declare(&mut fleet, declaration).unwrap();
    assert_eq!(encode_fleet(&fleet)[0], 5);
    assert_eq!(decode_fleet(&encode_fleet(&fleet)).unwrap(), fleet);
}

#[test]
fn a_revision_from_before_the_upgrade_stays_so_through_an_edit_of_the_spec() {
    let mut fleet = fleet();
    let contents = fleet.revisions.keys().map(|revision| (revision.clone(), Contents::default())).collect();
    let finish = Change::FinishUpgrade(FinishUpgrade { contents, data: Default::default() });
    commit(&mut fleet, 0, None, finish).unwrap();
    let old = fleet.apps[&web()].revision.clone();
    for (generation, revision) in [(8, old.clone()), (9, RevisionId::from_digest(&[9; 32]))] {
        let mut edit = put(&fleet, "demo/web", generation);
        let Declaration::PutApp { objects, .. } = &mut edit else { unreachable!() };
        let footprint = Footprint { contents: Some(Contents::default()), ..Footprint::default() };
        (objects.id, objects.footprint) = (revision.clone(), Some(footprint.into()));
        declare(&mut fleet, edit).unwrap();
        assert_eq!(fleet.apps[&web()].origin.generation, generation);
        assert_eq!(fleet.is_strict(&revision), revision != old);
    }
}

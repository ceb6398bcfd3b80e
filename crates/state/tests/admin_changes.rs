//! Changes to the control plane, from a stored log. Never regenerate a fixture.

use std::sync::Arc;

use outrigger_model::{Agent, EventKind::*, Fleet, HubRecord, Link, Recovery};
use outrigger_state::{apply, decode_command, decode_fleet, encode_command, encode_fleet, is_about_hubs};

#[test]
fn a_format_3_log_applies_once() {
    let mut fleet = Fleet { recovery: Some(Arc::new(Recovery::default())), ..Fleet::default() };
    fleet.hubs.insert("eu".parse().unwrap(), HubRecord::voter(1, "eu".parse().unwrap(), "eu:1".into()));
    let agent = Agent { key_fingerprint: "k".into(), cluster_uid: "u".into(), link: Link::Reporting };
    fleet.agents.insert("us-1".parse().unwrap(), Arc::new(agent));

    for (index, line) in (100..).zip(include_str!("fixtures/format-3-log.jsonl").lines()) {
        let bytes = [&[3], line.as_bytes()].concat();
        let command = decode_command(&bytes).unwrap();
        assert_eq!((encode_command(&command), is_about_hubs(&bytes)), (bytes, index < 104), "{line}");
        apply(&mut fleet, index, 1, command.clone()).unwrap();
        let mut repeated = decode_fleet(&encode_fleet(&fleet)).unwrap();
        apply(&mut repeated, index + 1000, 1, command).unwrap();
        assert_eq!(repeated, fleet, "{line}");
    }
    let kinds = Vec::from_iter(fleet.trail.events.iter().map(|event| event.note.kind));
    let hubs = [HubAdded, HubPromoted, HubMoved, HubRemoved];
    let rest = [UserAdded, UserRemoved, Revoked, CaAnnounced, CaSwitched, CaRetired, SourcePromoted, Resumed];
    assert_eq!(kinds, [&hubs[..], &rest].concat());
    assert_eq!(
        (encode_fleet(&fleet)[0], fleet.security.trust.unwrap().trusted_pem().as_str()),
        (4, "CA 2\n")
    );
}

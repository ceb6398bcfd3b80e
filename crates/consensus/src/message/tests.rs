use super::*;

fn append() -> Wire {
    let entry =
        |index, term| Entry { index, term, command: Bytes::from_static(b"x"), is_about_members: index == 9 };
    let entries = vec![entry(8, 2), entry(9, 3)];
    Wire { kind: 3, from: 1, to: 2, term: 3, index: 7, log_term: 2, commit: 6, entries, ..Wire::default() }
}

fn snapshot(voters: &[u64]) -> Wire {
    let snapshot = Snapshot {
        index: 9,
        term: 3,
        voters: voters.to_vec(),
        learners: vec![77],
        state: Bytes::from_static(b"s"),
    };
    Wire { kind: 7, from: 1, to: 2, term: 3, snapshot: Some(snapshot), ..Wire::default() }
}

fn decode(wire: &Wire) -> Result<Incoming, ReceiveError> {
    Incoming::decode(1, 2, &wire.encode_to_vec())
}

#[test]
fn every_field_survives_and_bulk_data_keeps_off_the_control_lane() {
    let control = Wire { from: 1, to: 2, term: 3, ..Wire::default() };
    let cases = [
        (append(), Lane::Log),
        (snapshot(&[1, 2, 3]), Lane::Snapshot),
        (Wire { kind: 4, reject: true, reject_hint: 5, ..control.clone() }, Lane::Control),
        (Wire { kind: 5, commit_term: 2, context: "transfer".into(), ..control.clone() }, Lane::Control),
        (Wire { kind: 13, transferee: Some(3), ..control }, Lane::Control),
    ];
    for (wire, lane) in cases {
        let outgoing = Outgoing::encode(1, &decode(&wire).unwrap().message).unwrap();
        assert_eq!((outgoing.to, outgoing.lane), (2, lane));
        assert_eq!(Wire::decode(outgoing.bytes).unwrap(), wire);
    }
}

#[test]
fn a_message_must_be_from_its_sender_to_its_receiver() {
    let refusal = |wire| decode(&wire).unwrap_err();
    assert_eq!(refusal(Wire { from: 3, ..append() }), ReceiveError::WrongSender { sender: 1, claimed: 3 });
    assert_eq!(
        refusal(Wire { to: 3, ..append() }),
        ReceiveError::WrongReceiver { receiver: 2, addressee: 3 }
    );
}

#[test]
fn proposals_and_local_kinds_are_refused() {
    use MessageType::*;
    let local = [MsgPropose, MsgHup, MsgBeat, MsgUnreachable, MsgSnapStatus, MsgCheckQuorum, MsgReadIndex];
    for kind in local.map(|kind| kind as i32).into_iter().chain([-1, 99]) {
        assert_eq!(decode(&Wire { kind, ..append() }).unwrap_err(), ReceiveError::Kind(kind));
    }
}

#[test]
fn malformed_messages_are_refused() {
    let cases = [
        ("no term", Wire { kind: 8, term: 0, ..append() }),
        ("the last term there is", Wire { term: u64::MAX, ..append() }),
        ("the last index there is", Wire { index: u64::MAX, entries: vec![], ..append() }),
        ("a gap", Wire { index: 6, ..append() }),
        ("a falling term", Wire { log_term: 3, ..append() }),
        ("an entry from a later term", Wire { term: 2, ..append() }),
        ("after an entry that does not exist", Wire { log_term: 0, ..append() }),
        ("in another's name", Wire { transferee: Some(3), ..append() }),
        ("a transfer to nobody", Wire { kind: 13, ..append() }),
        ("no snapshot", Wire { snapshot: None, ..snapshot(&[]) }),
        ("another group's snapshot", snapshot(&[1, 3])),
        ("a voter twice", snapshot(&[1, 2, 2])),
    ];
    for (name, wire) in cases {
        assert!(matches!(decode(&wire), Err(ReceiveError::Malformed(_))), "{name}");
    }
    assert!(matches!(Incoming::decode(1, 2, &[0xff; 64]), Err(ReceiveError::Malformed(_))));
}

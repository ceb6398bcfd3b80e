//! Adding and removing members.

use outrigger_consensus::{Config, Disk, DiskError, ProposeError};

use crate::{
    group::{Group, others},
    support::Memory,
};

fn add_learner(group: &mut Group, leader: u64, id: u64, members: &str) {
    assert!(group.replica(leader).seed().for_learner(id).is_none());
    group.commit(leader, members);
    let (seed, memory) = (group.replica(leader).seed().for_learner(id).unwrap(), Memory::default());
    let stranger = Disk::with_backend(Memory::default(), "hub", 9).unwrap().join(&seed, b"");
    assert!(matches!(stranger, Err(DiskError::NotInvited { .. })));
    Disk::with_backend(memory.clone(), "hub", id).unwrap().join(&seed, b"").unwrap();
    group.start(id, memory);
    group.run(3);
}

#[test]
fn a_learner_gets_the_log_and_counts_only_once_it_is_a_voter() {
    let mut group = Group::new(1, Config::default());
    let leader = group.elect();
    add_learner(&mut group, leader, 4, "members 123/4");
    group.commit(leader, "a");
    assert_eq!(group.shown(4), group.shown(leader));

    group.cut_off.extend(others(leader));
    let ticket = group.propose(leader, &["with only the learner"]);
    group.run(3);
    assert!(!group.answers.contains_key(&ticket));
    group.cut_off.clear();
    group.run(3);

    group.commit(leader, "members 1234");
    group.crash_and_restart(4);
    group.cut_off.extend([others(leader)[0], 4]);
    let ticket = group.propose(leader, &["with two of four"]);
    group.run(3);
    assert!(!group.answers.contains_key(&ticket));
    group.cut_off.remove(&4);
    group.run(3);
    group.answers[&ticket].unwrap();
}

#[test]
fn members_change_one_at_a_time() {
    let mut group = Group::new(2, Config::default());
    let leader = group.elect();
    let first = group.propose(leader, &["members 123/4", "members 123/45", "a"]);
    let later = group.propose(leader, &["members 123/45"]);
    group.settle();
    let refusals = [first, first + 1, first + 2, later].map(|ticket| group.answers[&ticket].err());
    assert_eq!(refusals, [None, Some(ProposeError::Busy), None, Some(ProposeError::Busy)]);
}

#[test]
fn a_leader_that_is_removed_steps_down_and_never_stands_again() {
    let mut group = Group::new(3, Config::default());
    let old = group.elect();
    let [one, other] = others(old);
    group.commit(old, format!("members {one}{other}"));
    let ticket = group.propose(old, &["too late"]);
    assert_eq!(group.answers[&ticket], Err(ProposeError::NotLeader));
    group.crash_and_restart(old);
    let new = group.elect();
    let term = group.replica(new).status().term;
    group.run(100);
    assert_eq!((new != old, group.replica(new).status().term), (true, term));
    group.commit(new, "a");
}

#[test]
fn a_member_that_was_away_follows_a_leader_that_it_never_heard_of() {
    let mut group = Group::new(4, Config::default());
    let leader = group.elect();
    let away = others(leader)[0];
    group.cut_off.insert(away);
    add_learner(&mut group, leader, 4, "members 123/4");
    group.commit(leader, "members 1234");
    group.replica(leader).transfer_leader(4);
    group.run(3);
    assert_eq!(group.elect(), 4);
    group.cut_off.clear();
    group.run(5);
    assert_eq!(group.shown(away), group.shown(4));
}

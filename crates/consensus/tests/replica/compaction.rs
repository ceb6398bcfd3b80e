//! Compactions that finish some time after they began.

use outrigger_consensus::Config;

use crate::{
    elected,
    group::{Group, others},
};

/// A group with its leader, and a follower whose compaction has begun and does not finish.
fn compacting() -> (Group, u64, u64) {
    let (mut group, leader) = elected(Config { snapshot_every: 16, ..Config::default() });
    let follower = others(leader)[0];
    group.slow_to_compact.insert(follower);
    for count in 0..16 {
        group.commit(leader, count.to_string());
    }
    assert!(group.members[&follower].compaction.is_some());
    (group, leader, follower)
}

#[test]
fn a_compaction_that_finishes_beside_committed_entries_is_stored_after_them() {
    let (mut group, leader, follower) = compacting();
    group.propose(leader, &["committed by the other two"]);
    // The follower takes the entry and the news of its commit in one batch.
    while let Some(sent) = group.in_flight.pop_front() {
        let receiver = group.deliver(sent);
        if receiver != follower {
            group.process(receiver, vec![]);
        }
    }
    group.slow_to_compact.clear();
    group.process(follower, vec![]);

    group.crash_and_restart(follower);
    assert_eq!(group.replica(follower).status().snapshot_index, 17);
    assert_eq!(group.shown(follower), group.shown(leader));
}

#[test]
fn a_compaction_that_the_leaders_snapshot_overtook_is_dropped() {
    let (mut group, leader, follower) = compacting();
    group.cut_off.insert(follower);
    for count in 16..40 {
        group.commit(leader, count.to_string());
    }
    group.cut_off.clear();
    group.run(3);
    let from_the_leader = group.replica(follower).status().snapshot_index;
    assert_eq!(from_the_leader, 33);

    group.slow_to_compact.clear();
    group.process(follower, vec![]);
    assert_eq!(group.replica(follower).status().snapshot_index, from_the_leader);
}

#[test]
fn a_change_of_members_during_a_compaction_survives_a_crash_and_gets_a_snapshot_of_its_own() {
    for crashes in [false, true] {
        let (mut group, leader, follower) = compacting();
        group.commit(leader, "members 123/4");
        assert!(group.replica(follower).seed().for_learner(4).is_none());
        group.slow_to_compact.clear();
        if crashes {
            group.crash_and_restart(follower);
        }
        group.process(follower, vec![]);
        assert!(group.replica(follower).seed().for_learner(4).is_some(), "crashes: {crashes}");
    }
}

//! The protocol, with no threads and no real time.

mod compaction;
mod faults;
mod group;
mod members;
#[path = "../support/mod.rs"]
mod support;

use group::{Group, IDS, others};
use outrigger_consensus::{Config, Lane, MAX_COMMAND_BYTES, ProposeError};
use redb::{ReadableDatabase, ReadableTableMetadata, TableDefinition};

fn elected(config: Config) -> (Group, u64) {
    let mut group = Group::new(1, config);
    let leader = group.elect();
    (group, leader)
}

fn stored_entries(group: &Group, id: u64) -> u64 {
    let database = redb::Builder::new().create_with_backend(group.members[&id].disk.copy()).unwrap();
    let log = TableDefinition::<u64, &[u8]>::new("log");
    database.begin_read().unwrap().open_table(log).unwrap().len().unwrap()
}

#[test]
fn a_batch_is_sent_before_its_one_sync_and_applied_everywhere_without_a_tick() {
    let (mut group, leader) = elected(Config::default());
    let syncs = |group: &Group| IDS.map(|id| group.members[&id].disk.syncs());
    let before = syncs(&group);
    group.propose(leader, &["a", "b", "c"]);
    assert!(group.answers.is_empty());
    let sent: Vec<_> = group.in_flight.iter().map(|sent| (sent.message.lane, sent.syncs)).collect();
    assert_eq!(sent, [(Lane::Log, before[leader as usize - 1]); 2]);

    group.settle();
    assert_eq!(Vec::from_iter(group.answers.values().copied()), [Ok((3, 1)), Ok((4, 2)), Ok((5, 3))]);
    assert_eq!(IDS.map(|id| group.shown(id)), [["a", "b", "c"]; 3]);
    assert_eq!(syncs(&group), before.map(|count| count + 1));
}

#[test]
fn a_follower_syncs_before_it_acknowledges() {
    let (mut group, leader) = elected(Config::default());
    group.propose(leader, &["a"]);
    let append = group.in_flight.pop_front().unwrap();
    let before = group.members[&append.message.to].disk.syncs();
    let follower = group.deliver(append);
    group.process(follower, vec![]);
    let reply = group.in_flight.back().unwrap();
    assert_eq!((reply.from, reply.syncs), (follower, before + 1));
}

#[test]
fn an_idle_group_writes_nothing() {
    let (mut group, leader) = elected(Config::default());
    group.commit(leader, "a");
    let save = |group: &mut Group| {
        IDS.map(|id| {
            group.replica(id).save_commit().unwrap();
            group.members[&id].disk.syncs()
        })
    };
    let before = save(&mut group);
    group.run(100);
    assert_eq!(save(&mut group), before);
}

#[test]
fn a_follower_neither_takes_nor_forwards_a_proposal() {
    let (mut group, leader) = elected(Config::default());
    let ticket = group.propose(others(leader)[0], &["a"]);
    assert_eq!(group.answers[&ticket], Err(ProposeError::NotLeader));
    assert!(group.in_flight.is_empty());
}

#[test]
fn a_deposed_leaders_proposal_is_not_acknowledged() {
    let (mut group, old) = elected(Config::default());
    // Frozen, so it still takes itself for the leader when the entry at its index commits.
    let frozen = group.members.remove(&old).unwrap();
    let new = group.elect();
    group.commit(new, "kept");
    group.members.insert(old, frozen);
    let ticket = group.propose(old, &["lost", "lost too"]);
    group.in_flight.clear();
    group.replica(new).report_unreachable(old);
    group.run(3);
    assert_eq!([group.answers[&ticket], group.answers[&(ticket + 1)]], [Err(ProposeError::Unknown); 2]);
    group.replica(old).save_commit().unwrap();
    group.crash_and_restart(old);
    assert_eq!(IDS.map(|id| group.shown(id)), [["kept"]; 3]);
}

#[test]
fn a_leader_that_is_cut_off_steps_down_and_returns_without_an_election() {
    let (mut group, old) = elected(Config::default());
    group.cut_off.insert(old);
    let ticket = group.propose(old, &["lost"]);
    group.run(20);
    assert_eq!(group.answers[&ticket], Err(ProposeError::Unknown));
    assert_eq!(group.replica(old).status().leader, None);

    let new = group.elect();
    let term = group.replica(new).status().term;
    group.run(100);
    group.cut_off.clear();
    group.run(3);
    let status = group.replica(old).status();
    assert_eq!(
        (status.term, status.leader, status.caught_up, status.leading),
        (term, Some(new), true, false)
    );
}

#[test]
fn a_read_is_confirmed_only_by_a_quorum_and_writes_nothing() {
    let (mut group, leader) = elected(Config::default());
    let read = |group: &mut Group, id, number| {
        group.replica(id).begin_read(number);
        group.process(id, Vec::new());
        group.settle();
        group.replica(id).confirmed_read()
    };
    let applied = group.replica(leader).status().applied;
    assert_eq!((read(&mut group, leader, 1), read(&mut group, others(leader)[0], 1)), (Some(1), None));
    assert_eq!(group.replica(leader).status().applied, applied);
    group.cut_off = [leader].into();
    assert_eq!(read(&mut group, leader, 2), Some(1));
    assert!(group.replica(leader).status().leading, "it does not know yet that it is cut off");
}

#[test]
fn any_member_can_hand_the_lead_to_any_other() {
    for (asker, heir) in [(0, 1), (1, 1), (1, 2), (1, 0)] {
        let (mut group, leader) = elected(Config::default());
        let ids = [leader, others(leader)[0], others(leader)[1]];
        group.replica(ids[asker]).transfer_leader(ids[heir]);
        group.process(ids[asker], vec![]);
        group.settle();
        assert!(group.replica(ids[heir]).status().leading, "asked {asker} for {heir}");
    }
}

#[test]
fn a_leader_without_a_quorum_takes_only_so_much() {
    let (mut group, leader) = elected(Config::default());
    let ticket = group.propose(leader, &[vec![0; MAX_COMMAND_BYTES + 1]]);
    assert_eq!(group.answers.remove(&ticket), Some(Err(ProposeError::TooLarge)));
    let first = group.propose(leader, &["a"; 4097]);
    assert_eq!(group.answers, [(first + 4096, Err(ProposeError::Busy))].into());
    group.settle();
    group.commit(leader, "room again");
}

#[test]
fn a_member_that_restarts_alone_shows_what_it_last_showed_and_nothing_older() {
    let (mut group, leader) = elected(Config { snapshot_every: 4, ..Config::default() });
    let commands = ["a", "b", "c", "d", "e"];
    commands.iter().for_each(|command| group.commit(leader, command));
    group.cut_off.extend(IDS);
    group.propose(leader, &["never committed"]);
    for id in IDS {
        group.replica(id).save_commit().unwrap();
        group.crash_and_restart(id);
        assert_eq!(group.shown(id), commands);
        assert_eq!(group.members[&id].view.publications(), 1);
        assert!(!group.replica(id).status().caught_up);
    }
}

#[test]
fn compaction_bounds_the_log_by_entries_and_by_bytes() {
    let by_entries = Config { snapshot_every: 16, ..Config::default() };
    let by_bytes = Config { snapshot_bytes: 1600, ..Config::default() };
    for config in [by_entries, by_bytes] {
        let (mut group, leader) = elected(config);
        (0..60).for_each(|_| group.commit(leader, [7; 100]));
        for id in IDS {
            assert!((4..20).contains(&stored_entries(&group, id)));
            group.replica(id).save_commit().unwrap();
            group.crash_and_restart(id);
            assert_eq!(group.shown(id).len(), 60);
        }
    }
}

#[test]
fn a_calm_spell_compacts_a_log_that_is_a_quarter_full() {
    for (commands, ticks, is_compacted) in [(4, 40, false), (4, 50, true), (3, 500, false)] {
        let (mut group, leader) = elected(Config { snapshot_bytes: 1600, ..Config::default() });
        (0..commands).for_each(|_| group.commit(leader, [7; 100]));
        group.run(ticks);
        let compacted = IDS.map(|id| group.replica(id).status().snapshot_index > 1);
        assert_eq!(compacted, [is_compacted; 3], "{commands} commands, {ticks} ticks");
    }
}

#[test]
fn only_a_follower_that_is_behind_the_tail_needs_a_snapshot() {
    // The snapshot is taken at the fifteenth command, and four entries stay.
    for (missed, snapshots) in [(4, 0), (5, 1)] {
        let (mut group, leader) = elected(Config { snapshot_every: 16, ..Config::default() });
        let laggard = others(leader)[0];
        for count in 0..15 {
            if count == 15 - missed {
                group.cut_off.insert(laggard);
            }
            group.commit(leader, count.to_string());
        }
        assert_eq!(group.replica(leader).status().snapshot_index, 17);
        group.cut_off.clear();
        group.run(3);
        assert_eq!(group.snapshots_sent.len(), snapshots, "missed {missed}");
        assert_eq!(group.shown(laggard), group.shown(leader));
        group.crash_and_restart(laggard);
        assert_eq!(group.shown(laggard), group.shown(leader));
    }
}

#[test]
fn a_16_mib_command_commits_and_reaches_a_laggard_in_a_snapshot() {
    let (mut group, leader) = elected(Config { snapshot_bytes: 1 << 20, ..Config::default() });
    let laggard = others(leader)[0];
    group.cut_off.insert(laggard);
    let command = vec![7; 16 << 20];
    group.commit(leader, &command);
    group.cut_off.clear();
    group.run(3);
    assert!(matches!(group.snapshots_sent[..], [bytes] if bytes > 16 << 20));
    assert!(IDS.iter().all(|id| group.shown(*id) == [command.as_slice()]));
}

#[test]
fn a_member_whose_disk_was_rolled_back_stops_and_says_why() {
    let (mut group, leader) = elected(Config::default());
    let follower = others(leader)[0];
    let backup = group.members[&follower].disk.copy();
    group.commit(leader, "a");
    group.start(follower, backup);
    group.run(1);
    assert!(group.failures[&follower].contains("rolled back"));
    group.commit(leader, "b");
}

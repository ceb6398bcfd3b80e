//! Seeded runs with lost, repeated and reordered messages, partitions and crashes.

use bytes::Bytes;
use outrigger_consensus::Config;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::group::{Group, IDS, Sent, others};

/// Returns the state that all members ended with, and how many commands were acknowledged.
fn run(seed: u64) -> (Vec<Bytes>, usize) {
    println!("seed {seed}");
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut group = Group::new(seed, Config { snapshot_every: 8, election_ticks: 4, ..Config::default() });
    for step in 0..2500 {
        let id = random.random_range(1..=3);
        match random.random_range(0..400) {
            0 => group.crash_and_restart(id),
            1 => group.cut_off = [id].into(),
            2 | 3 => group.cut_off.clear(),
            4 => group.replica(id).transfer_leader(random.random_range(1..=3)),
            5 | 6 => group.slow_to_compact = [id].into(),
            7..30 => drop(group.propose(id, &[step.to_string()])),
            30..90 => group.tick(id),
            dice => {
                let Some(sent) = group.in_flight.remove(random.random_range(0..3)) else { continue };
                if dice % 20 == 0 {
                    group.in_flight.push_back(Sent { message: sent.message.clone(), ..sent });
                }
                let receiver = group.deliver(sent);
                // Otherwise the message shares a batch with the next input.
                if dice % 4 != 0 {
                    group.process(receiver, vec![]);
                }
            }
        }
    }
    group.cut_off.clear();
    group.run(40);
    let leader = group.elect();
    group.commit(leader, "last");
    assert_eq!(group.failures, [].into());

    let state = group.shown(leader);
    assert!(IDS.iter().all(|id| group.shown(*id) == state));
    let mut acknowledged = 0;
    for (ticket, answer) in &group.answers {
        let command = &group.proposed[*ticket];
        match answer {
            Ok((_, count)) => {
                assert_eq!(state[count - 1], command);
                acknowledged += 1;
            }
            Err(outrigger_consensus::ProposeError::Unknown) => {}
            Err(refusal) => assert!(!state.iter().any(|kept| kept == command), "applied after {refusal:?}"),
        }
    }
    (state, acknowledged)
}

#[test]
fn faults_lose_nothing_that_was_acknowledged() {
    let acknowledged: usize = (0..6).map(|seed| run(seed).1).sum();
    assert!(acknowledged > 60, "only {acknowledged} commands were acknowledged");
}

#[test]
fn a_seed_repeats_its_run() {
    assert_eq!(run(100), run(100));
}

#[test]
fn one_link_that_is_cut_either_way_or_both_leaves_the_leader_leading() {
    for (outward, inward) in [(true, false), (false, true), (true, true)] {
        let mut group = Group::new(1, Config::default());
        let leader = group.elect();
        let (term, [far, _]) = (group.replica(leader).status().term, others(leader));
        group
            .cut_links
            .extend(outward.then_some((leader, far)).into_iter().chain(inward.then_some((far, leader))));
        // Thirty times as long as a follower waits.
        group.run(300);
        group.commit(leader, "across the cut");
        let status = group.replica(leader).status();
        assert_eq!((status.leading, status.term), (true, term), "outward {outward}, inward {inward}");
    }
}

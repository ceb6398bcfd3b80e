use outrigger_model::status::*;
use outrigger_model::*;
use proptest::{prelude::*, test_runner::RngSeed};

use crate::world::*;

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn dns_is_never_empty_or_sent_to_a_dead_site_and_all_settles_once_healed(
        (active, standby) in (1..3u32, 0..2u32),
        script in prop::collection::vec((0..10u8, 0..3usize, 0..160usize), 1..16),
    ) {
        let mut world = World::serving(|spec| {
            spec.placement.active = ActiveCount::Exactly(active);
            spec.placement.standby = standby;
        });
        for (action, cluster, steps) in script {
            let cluster = CLUSTERS[cluster];
            match action {
                0 => world.kill(cluster),
                1 => world.faults(cluster).agent_silent = true,
                2 => world.faults(cluster).api_lost = true,
                3 => world.faults(cluster).no_endpoints = true,
                4 => world.faults(cluster).unavailable = true,
                5 => world.elect(),
                6 => drop(world.order(None, Some(cluster))),
                _ => world.heal(cluster),
            }
            for step in 0..steps {
                let before = world.dns();
                world.step();
                let after = world.dns();
                prop_assert!(!after.is_empty());
                for cluster in after {
                    prop_assert!(world.running.contains_key(&name(cluster)), "{cluster} was removed while published");
                    // A fault takes `SILENCE` to show.
                    prop_assert!(step < 12 || before.contains(&cluster) || world.answers(&name(cluster)), "{cluster} is dead");
                }
            }
        }
        CLUSTERS.iter().for_each(|cluster| world.heal(cluster));
        world.run(90);
        let settled = world.commits;
        world.run(5);
        prop_assert_eq!(world.commits, settled);
        prop_assert_eq!((world.dns().len(), world.running.len()), (active as usize, (active + standby) as usize), "{}", world.sites());
        prop_assert!(world.condition(READY).status && world.condition(FAILOVER_READY).status);
    }

    /// `World::step` compares the two in every round, of this test and of every story.
    #[test]
    fn planning_what_is_due_gives_what_planning_everything_gives(
        script in prop::collection::vec((0..16u8, 0..3usize, 0..4u8, 0..120usize), 1..24),
    ) {
        let mut world = World::serving(|_| {});
        for (action, cluster, number, steps) in script {
            let cluster = CLUSTERS[cluster];
            let other: AppId = format!("demo/app-{number}").parse().unwrap();
            match action {
                0 => world.kill(cluster),
                1 => world.faults(cluster).agent_silent = true,
                2 => world.faults(cluster).api_lost = true,
                3 => world.faults(cluster).no_endpoints = true,
                4 => world.faults(cluster).unavailable = true,
                5 => world.faults(cluster).faltering = true,
                6 | 7 => world.faults(cluster).room = Some(u64::from(number) * 4 + 2),
                8 => world.hub_lags ^= true,
                9 => drop(world.drain(cluster)),
                10 => drop(world.order(None, Some(cluster))),
                11..=13 => world.put_app(other, action, |spec| {
                    spec.priority = i32::from(number % 2);
                    spec.placement.standby = u32::from(action != 11);
                    spec.placement.standby_percent = 25;
                    spec.failover.failback = Failback::Automatic;
                    spec.failover.failback_after = std::time::Duration::from_secs(20);
                }),
                _ => world.heal(cluster),
            }
            (0..steps).for_each(|_| world.step());
        }
    }
}

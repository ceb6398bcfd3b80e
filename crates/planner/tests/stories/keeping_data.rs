//! Apps with data: none is sent to an older or an empty copy than it has declared that it accepts.

use std::time::Duration;

use outrigger_model::status::*;
use outrigger_model::{Hook::*, *};
use outrigger_planner::{Outcome, check_drain_keeps_data, explain, what_if};

use crate::{
    world::{World, id, name, place},
    writing::{with_hooks, writer},
};

fn with_a_pvc(edit: impl FnOnce(&mut AppSpec)) -> World {
    let mut world = World::empty();
    world.contents.pvcs.insert("data".to_owned());
    world.put(1, edit);
    world.run(5);
    world
}

fn accept_loss(world: &mut World, to: &str) {
    world.give(Order { to: Some(name(to)), accepts_data_loss: true, ..Order::default() });
}

fn forecast(world: &World) -> (Outcome, String) {
    let app = what_if(world.inputs(), &"eu".parse().unwrap(), &world.pins).apps.remove(0);
    (app.outcome, app.detail)
}

fn waiting(world: &World) -> String {
    world.app().plan.waiting.clone().unwrap_or_default()
}

fn by_backup(spec: &mut AppSpec) {
    writer(spec, Some(30), false);
    with_hooks(spec, &[Demote, Backup, Restore]);
    spec.backups.every = Some(Duration::from_secs(600));
}

fn measured(spec: &mut AppSpec) {
    writer(spec, Some(30), true);
    with_hooks(spec, &[Lag]);
}

#[test]
fn an_app_with_a_pvc_and_no_word_on_it_stays_with_its_data() {
    let declarations: [fn(&mut AppSpec); 3] =
        [|_| {}, |spec| writer(spec, None, false), |spec| writer(spec, Some(30), false)];
    for declare in declarations {
        let mut world = with_a_pvc(declare);
        let ready = world.condition(FAILOVER_READY);
        assert!(
            !ready.status && ready.message.contains("set spec.data to Replicated or Disposable"),
            "{ready:?}"
        );
        assert_eq!(forecast(&world).0, Outcome::Stranded);
        assert!(world.order(None, Some("us-1")).unwrap_err().contains("--accept-data-loss"));
        assert!(world.order(Some("eu-1"), None).unwrap_err().contains("--accept-data-loss"));

        world.faults("eu-1").no_endpoints = true;
        world.run(120);
        world.kill("eu-1");
        world.run(600);
        assert_eq!(world.dns(), ["eu-1"]);
        assert!(
            waiting(&world).contains("app failover demo/web --from eu-1 --accept-data-loss"),
            "{}",
            waiting(&world)
        );
        world.heal("eu-1");
        world.run(60);
        assert_eq!((world.dns(), world.count(EventKind::WriterRevoked)), (vec!["eu-1"], 0));
        assert!(world.condition(READY).status);

        accept_loss(&mut world, "us-1");
        world.run(30);
        assert_eq!((world.dns(), world.count(EventKind::DataLost)), (vec!["us-1"], 1));
        assert!(world.order(None, Some("eu-1")).is_err(), "the old copy is out of date now");
    }
}

#[test]
fn a_word_on_its_data_lets_it_fail_over() {
    for (kind, loss) in [(DataKind::Disposable, ""), (DataKind::Replicated, "the loss is unknown")] {
        let mut world = with_a_pvc(|spec| spec.data = Some(kind));
        let ready = world.condition(FAILOVER_READY);
        assert!(ready.status && ready.message.contains(loss), "{ready:?}");
        world.order(None, Some("us-1")).unwrap();
        world.run(5);
        world.kill("us-1");
        world.run(5);
        assert_eq!(world.dns(), ["eu-1"]);
    }
}

#[test]
fn a_pvc_that_an_operator_made_counts_even_while_its_pod_is_away() {
    let mut world = World::serving(|_| {});
    world.faults("eu-1").operator_pvc = Some("pg-1");
    world.run(5);
    assert!(world.condition(FAILOVER_READY).message.contains("PVC pg-1"));
    world.faults("eu-1").operator_pvc = None;
    world.faults("eu-1").no_endpoints = true;
    world.run(120);
    assert_eq!(world.dns(), ["eu-1"]);
}

#[test]
fn neither_an_edit_nor_a_drain_takes_it_from_its_data() {
    let mut world = with_a_pvc(|_| {});
    let refusal = check_drain_keeps_data(&world.fleet, &place("eu-1"), world.wall()).unwrap_err();
    assert!(refusal.contains("demo/web") && refusal.contains("--accept-data-loss"), "{refusal}");
    world.put(1, |spec| spec.placement.allowed_regions = ["us".parse().unwrap()].into());
    world.run(120);
    assert_eq!(world.dns(), ["eu-1"]);

    let drain = |accepts_data_loss| {
        Control::Hold(HoldKind::Drain { place: place("eu-1"), sacrificed: [id()].into(), accepts_data_loss })
    };
    world.control(drain(false)).unwrap();
    world.run(120);
    assert_eq!(world.dns(), ["eu-1"]);
    world.control(drain(true)).unwrap();
    world.run(120);
    assert_eq!(world.sites(), "us-1 Active Healthy");
}

#[test]
fn each_of_several_active_sites_keeps_its_traffic() {
    let mut world = with_a_pvc(|spec| spec.placement.active = ActiveCount::Exactly(2));
    assert_eq!(world.dns(), ["eu-1", "us-1"]);
    world.kill("eu-1");
    world.run(120);
    assert_eq!(world.dns(), ["eu-1", "us-1"]);
    world.give(Order { from: Some(name("eu-1")), accepts_data_loss: true, ..Order::default() });
    world.run(10);
    assert_eq!(world.dns(), ["us-1", "ap-1"]);
}

#[test]
fn an_app_that_is_declared_again_goes_on_from_its_newest_data_with_one_writer() {
    let declare = |spec: &mut AppSpec| {
        writer(spec, None, false);
        spec.orphans = true;
    };
    for (newest, is_forgotten) in [("us-1", false), ("ap-1", false), ("ap-1", true)] {
        let mut world = with_a_pvc(declare);
        accept_loss(&mut world, newest);
        world.run(60);
        if is_forgotten {
            world.declare(Declaration::UnclaimApp { id: id() });
            world.control(Control::ForgetApp { app: id(), delete_workloads: false }).unwrap();
        } else {
            world.declare(Declaration::DeleteApp { id: id(), uid: String::new() });
        }
        world.run(60);
        assert!(world.fleet.apps.is_empty());
        world.put(1, declare);
        for _ in 0..240 {
            world.step();
            assert_eq!(world.writers(), [newest]);
        }
        assert_eq!(world.dns(), [newest]);
    }
}

#[test]
fn only_a_person_drops_the_record() {
    let mut world = with_a_pvc(|_| {});
    accept_loss(&mut world, "us-1");
    world.run(30);
    assert!(world.control(Control::ForgetData(id())).unwrap_err().contains("still in the fleet"));
    for (is_dropped, serving) in [(false, "us-1"), (true, "eu-1")] {
        world.declare(Declaration::DeleteApp { id: id(), uid: String::new() });
        world.run(60);
        if is_dropped {
            world.control(Control::ForgetData(id())).unwrap();
        }
        world.put(1, |_| {});
        world.run(10);
        assert_eq!(world.dns(), [serving]);
    }
}

#[test]
fn a_writer_that_awaits_its_fence_is_stalled_and_is_never_called_stopped() {
    let mut world = with_a_pvc(|spec| writer(spec, None, false));
    world.faults("eu-1").agent_silent = true;
    world.give(Order { from: Some(name("eu-1")), accepts_data_loss: true, ..Order::default() });
    world.step();
    world.kill("eu-1");
    world.run(1200);
    let holding = explain(world.inputs(), &id(), world.app()).holding.join("\n");
    assert!(holding.contains("may still be running") && !holding.contains("eu-1 is stopped"), "{holding}");
    assert_eq!(world.condition(STALLED).reason, "AwaitingFence");
    assert!(world.sites().starts_with("eu-1 Active Unknown"), "{}", world.sites());
    let token = world.app().plan.lifecycle.writer_lease.as_ref().unwrap().token;
    world.control(Control::Fence { app: id(), token }).unwrap();
    world.run(5);
    assert_eq!(world.dns(), ["us-1"]);
}

#[test]
fn a_writer_with_no_lease_that_returns_before_it_is_fenced_carries_on() {
    let mut world = with_a_pvc(|spec| writer(spec, None, true));
    world.kill("eu-1");
    world.run(600);
    world.heal("eu-1");
    world.run(60);
    assert_eq!((world.writers(), world.dns()), (vec!["eu-1"], vec!["eu-1"]));
}

#[test]
fn a_replica_that_is_behind_or_gives_no_answer_is_not_promoted() {
    type Fault = fn(&mut World);
    let faults: [(Fault, &str); 3] = [
        (|world| world.faults("us-1").lag = 31, "over maxLag"),
        (|world| _ = world.failing_hooks.insert(Lag), "the lag hook fails there"),
        (|world| _ = world.hanging_hooks.insert(Lag), "no recent answer"),
    ];
    for (fault, cause) in faults {
        let mut world = with_a_pvc(measured);
        assert!(world.condition(FAILOVER_READY).status);
        fault(&mut world);
        for _ in 0..6 {
            world.elect();
            world.run(10);
        }
        let ready = world.condition(FAILOVER_READY);
        assert!(!ready.status && ready.message.contains(cause), "{ready:?}");
        assert_eq!(forecast(&world).0, Outcome::Stranded);
        world.kill("eu-1");
        world.run(600);
        assert_eq!((world.dns(), world.count(EventKind::WriterRevoked)), (vec!["eu-1"], 0));
        accept_loss(&mut world, "us-1");
        world.run(40);
        assert_eq!(world.dns(), ["us-1"]);
    }
}

#[test]
fn a_replica_that_was_within_max_lag_when_the_writer_was_lost_is_promoted() {
    let mut world = with_a_pvc(measured);
    world.faults("us-1").lag = 30;
    world.run(600);
    let (outcome, detail) = forecast(&world);
    assert!(outcome == Outcome::FailsOver && detail.contains("losing up to"), "{detail}");
    assert_eq!(world.count(EventKind::HookPassed), 0);
    world.kill("eu-1");
    world.faults("us-1").lag = 3600;
    world.run(40);
    assert_eq!(world.dns(), ["us-1"]);
}

#[test]
fn the_replica_that_is_in_step_is_chosen() {
    let mut world = with_a_pvc(|spec| {
        measured(spec);
        spec.placement.standby = 2;
    });
    world.faults("us-1").lag = 3600;
    world.run(30);
    assert!(world.condition(FAILOVER_READY).message.starts_with("ap-1 would take over"));
    world.kill("eu-1");
    world.run(40);
    assert_eq!(world.dns(), ["ap-1"]);
}

#[test]
fn replicated_data_moves_in_a_failover_within_max_lag_and_in_a_planned_move_with_none() {
    let declare = |spec: &mut AppSpec| {
        spec.data = Some(DataKind::Replicated);
        with_hooks(spec, &[Lag]);
    };
    for (lag, is_planned, serving) in
        [(31, false, "eu-1"), (5, false, "us-1"), (5, true, "eu-1"), (0, true, "us-1")]
    {
        let mut world = with_a_pvc(declare);
        world.faults("us-1").lag = lag;
        world.run(30);
        match is_planned {
            true => world.order(None, Some("us-1")).unwrap(),
            false => world.kill("eu-1"),
        }
        world.run(60);
        assert_eq!(world.dns(), [serving], "{lag} {is_planned}");
    }
}

#[test]
fn a_planned_move_to_a_replica_needs_proof_that_it_has_the_last_writes() {
    let mut world = with_a_pvc(|spec| writer(spec, Some(30), true));
    assert!(world.order(None, Some("us-1")).unwrap_err().contains("add spec.hooks.verify or spec.hooks.lag"));
    for (lag, serving) in [(0, "us-1"), (1, "eu-1")] {
        let mut world = with_a_pvc(measured);
        world.faults("us-1").lag = lag;
        world.order(None, Some("us-1")).unwrap();
        world.run(70);
        assert_eq!((world.writers(), world.dns()), (vec![serving], vec![serving]));
    }
}

#[test]
fn a_demotion_that_fails_the_health_check_does_not_give_up_the_last_backup() {
    let mut world = with_a_pvc(by_backup);
    world.hanging_hooks.insert(Backup);
    world.order(None, Some("us-1")).unwrap();
    world.run(2);
    world.faults("eu-1").door_closed = true;
    world.run(90);
    assert!(!world.hooks().contains("restore"));
    world.hanging_hooks.clear();
    world.run(10);
    let restored = world
        .fleet
        .trail
        .events
        .iter()
        .find(|event| event.note.message.starts_with("the restore hook"))
        .unwrap();
    assert!(restored.note.message.contains(&world.app().plan.lifecycle.backups[1].name), "{restored:?}");
    assert_eq!((world.dns(), world.count(EventKind::DataLost)), (vec!["us-1"], 0));
}

#[test]
fn a_writer_that_is_still_starting_is_not_demoted() {
    let mut world = with_a_pvc(by_backup);
    world.faults("eu-1").no_endpoints = true;
    let writer = std::sync::Arc::make_mut(world.fleet.apps.get_mut(&id()).unwrap());
    writer.plan.sites.get_mut(&name("eu-1")).unwrap().health = Health::Starting;
    world.order(None, Some("us-1")).unwrap();
    world.run(20);
    assert!(!world.hooks().contains("demote"), "{}", waiting(&world));
    world.heal("eu-1");
    world.run(60);
    assert_eq!((world.dns(), world.count(EventKind::DataLost)), (vec!["us-1"], 0));
}

#[test]
fn a_writer_that_goes_silent_amid_the_last_backup_is_not_revoked() {
    let mut world = with_a_pvc(by_backup);
    world.hanging_hooks.insert(Backup);
    world.order(None, Some("us-1")).unwrap();
    world.run(2);
    world.faults("eu-1").agent_silent = true;
    world.run(900);
    assert_eq!((world.count(EventKind::WriterRevoked), world.hooks().contains("restore")), (0, false));
    world.hanging_hooks.clear();
    world.heal("eu-1");
    world.run(60);
    assert!(world.condition(READY).status && world.count(EventKind::DataLost) == 0);
}

#[test]
fn a_planned_move_whose_hook_keeps_failing_gives_the_writer_back() {
    for hook in [Demote, Backup, Restore] {
        for is_drain in [false, true] {
            let mut world = with_a_pvc(by_backup);
            world.failing_hooks.insert(hook);
            match is_drain {
                true => world.drain("eu-1").unwrap(),
                false => world.order(None, Some("us-1")).unwrap(),
            }
            world.run(70);
            for _ in 0..200 {
                world.run(1);
                assert_eq!((world.writers(), world.dns()), (vec!["eu-1"], vec!["eu-1"]), "{hook}");
                assert_eq!(
                    world.app().plan.lifecycle.writer_lease.as_ref().unwrap().step,
                    Step::Write,
                    "{hook}"
                );
            }
            assert_eq!(world.count(EventKind::OrderAbandoned), usize::from(!is_drain), "{hook}");
        }
    }
}

#[test]
fn time_in_a_hook_does_not_count_towards_start_timeout() {
    let mut world = with_a_pvc(|spec| {
        by_backup(spec);
        spec.hooks.get_mut(&Restore).unwrap().timeout = Duration::from_secs(1800);
    });
    world.hanging_hooks.insert(Restore);
    world.order(None, Some("us-1")).unwrap();
    world.run(900);
    world.hanging_hooks.clear();
    world.run(5);
    assert_eq!((world.dns(), world.count(EventKind::OrderAbandoned)), (vec!["us-1"], 0));
}

#[test]
fn no_backup_older_than_max_age_is_restored_unattended() {
    for has_writer in [true, false] {
        for (age, serving) in [(1100, "us-1"), (1300, "eu-1")] {
            let mut world = with_a_pvc(|spec| {
                by_backup(spec);
                spec.single_writer.take_if(|_| !has_writer);
            });
            world.failing_hooks.insert(Backup);
            world.run(age);
            assert_eq!(world.condition(FAILOVER_READY).status, serving == "us-1");
            world.kill("eu-1");
            world.run(300);
            assert_eq!(
                (world.dns(), world.hooks().contains("restore us-1")),
                (vec![serving], serving == "us-1")
            );
        }
    }
}

#[test]
fn failover_ready_turns_false_before_the_backup_is_too_old() {
    let mut world = with_a_pvc(by_backup);
    world.failing_hooks.insert(Backup);
    world.run(1180);
    let ready = world.condition(FAILOVER_READY);
    assert!(!ready.status && ready.message.contains("about to be older"), "{ready:?}");
}

#[test]
fn a_restore_hook_with_no_pvc_and_no_writer_is_not_run_in_a_failover() {
    let mut world = World::serving(|spec| {
        by_backup(spec);
        spec.single_writer = None;
    });
    world.kill("eu-1");
    world.run(5);
    assert_eq!((world.dns(), world.hooks()), (vec!["us-1"], "backup eu-1".into()));
}

#[test]
fn a_backup_from_before_a_migration_is_migrated_again_before_clients_reach_it() {
    let declare = |spec: &mut AppSpec| {
        by_backup(spec);
        spec.hooks.insert(Migrate, spec.hooks[&Backup].clone());
    };
    for is_backed_up_since in [false, true] {
        let mut world = with_a_pvc(declare);
        world.put(2, declare);
        while !world.hooks().contains("migrate") {
            world.step();
        }
        if !is_backed_up_since {
            world.failing_hooks.insert(Backup);
        }
        world.run(60);
        world.hooks();
        world.hanging_hooks.insert(Migrate);
        world.kill("eu-1");
        world.run(60);
        let expected = match is_backed_up_since {
            true => ("restore us-1", "us-1"),
            false => ("restore us-1, migrate us-1", "eu-1"),
        };
        assert_eq!((world.hooks().as_str(), world.dns()[0]), expected);
        world.hanging_hooks.clear();
        world.run(5);
        assert_eq!(world.dns(), ["us-1"]);
    }
}

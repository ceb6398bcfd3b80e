//! The hooks around an upgrade.

use outrigger_model::status::*;
use outrigger_model::{Hook::*, *};

use crate::{
    world::{World, id},
    writing::{with_hooks, writer},
};

fn declare(spec: &mut AppSpec) {
    writer(spec, Some(30), true);
    with_hooks(spec, &[Backup, Disconnect, Migrate, Reconnect]);
}

#[test]
fn a_migration_runs_once_before_any_site_changes_whoever_leads() {
    let mut world = World::serving(declare);
    world.hanging_hooks.insert(Migrate);
    world.put(2, declare);
    for _ in 0..3 {
        world.run(15);
        world.elect();
    }
    assert_eq!(world.runs(), "eu-1 1x4, us-1 1x4");
    world.hanging_hooks.clear();
    world.downtime = std::time::Duration::from_secs(20);
    world.run(120);
    assert_eq!(world.hooks(), "backup eu-1, disconnect eu-1, migrate eu-1, reconnect eu-1, backup eu-1");
    assert_eq!((world.runs(), world.count(EventKind::SiteDown)), ("eu-1 2x4, us-1 2x4".into(), 0));

    world.control(Control::Hold(HoldKind::Rollback { app: id(), to: crate::world::revision(1) })).unwrap();
    world.run(120);
    assert_eq!((world.hooks(), world.runs()), (String::new(), "eu-1 1x4, us-1 1x4".into()));
}

#[test]
fn a_failure_leaves_the_old_revision_serving_and_connected_until_the_hook_is_edited() {
    let cases =
        [(Backup, "backup eu-1"), (Migrate, "backup eu-1, disconnect eu-1, migrate eu-1, reconnect eu-1")];
    for (failing, expected) in cases {
        let mut world = World::serving(declare);
        world.failing_hooks.insert(failing);
        world.put(2, declare);
        world.run_without_loss(600);
        assert_eq!((world.hooks(), world.runs()), (expected.into(), "eu-1 1x4, us-1 1x4".into()));
        assert!(
            world.condition(STALLED).message.contains(&format!("the {failing} hook failed: exit code 3"))
        );

        world.failing_hooks.clear();
        world.put(2, |spec| {
            declare(spec);
            spec.hooks.get_mut(&failing).unwrap().job = "{ }".into();
        });
        world.run(60);
        assert_eq!((world.runs(), world.condition(READY).status), ("eu-1 2x4, us-1 2x4".into(), true));
    }
}

#[test]
fn a_hook_that_is_never_heard_of_again_times_out() {
    let mut world = World::serving(declare);
    world.hanging_hooks.insert(Migrate);
    world.put(2, declare);
    world.run(130);
    assert!(world.condition(STALLED).message.contains("did not say how it ended"));
    assert!(world.hooks().ends_with("reconnect eu-1"));
}

#[test]
fn an_app_is_not_left_disconnected_for_a_standby_that_is_silent() {
    for (is_silent_from_the_start, expected) in [(true, ""), (false, "reconnect eu-1, backup eu-1")] {
        let mut world = World::serving(declare);
        world.hanging_hooks.insert(Migrate);
        world.faults("us-1").agent_silent = is_silent_from_the_start;
        world.run(5);
        world.put(2, declare);
        world.run(5);
        world.faults("us-1").agent_silent = true;
        world.run(5);
        world.hanging_hooks.clear();
        world.run(1);
        assert_eq!(world.hooks().is_empty(), is_silent_from_the_start);
        world.run(630);
        assert_eq!(world.hooks(), expected);
    }
}

//! The rules about data start with `hub finish-upgrade`.

use outrigger_model::*;
use outrigger_planner::changes_with_upgrade;
use outrigger_state::{Change, FinishUpgrade};

use crate::{
    world::{World, id, name, revision},
    writing::writer,
};

fn not_yet_upgraded(declare: impl FnOnce(&mut AppSpec)) -> World {
    let mut world = World::empty();
    world.fleet.feature_level = FeatureLevel::FIRST;
    world.contents.pvcs.insert("data".to_owned());
    world.put(1, declare);
    world.run(5);
    world
}

fn finish_upgrade(world: &mut World, mark: Option<DataKind>) {
    let contents = [(revision(1), world.contents.clone())].into();
    let data = mark.map(|kind| (id(), kind)).into_iter().collect();
    world.commit(Change::FinishUpgrade(FinishUpgrade { contents, data }));
}

#[test]
fn in_an_upgraded_fleet_an_app_stays_with_its_data_from_finish_upgrade_unless_it_is_marked() {
    for (mark, serving) in [(None, "us-1"), (Some(DataKind::Disposable), "eu-1")] {
        let mut world = not_yet_upgraded(|_| {});
        world.order(None, Some("us-1")).unwrap();
        world.run(60);
        finish_upgrade(&mut world, mark);
        let changes = changes_with_upgrade(&world.fleet, &world.observations, &id());
        assert_eq!(
            changes.iter().any(|change| change.contains("stay with its data (PVC data)")),
            mark.is_none()
        );
        // The source declares it again, with no word on its data.
        world.put(1, |spec| spec.priority = 1);
        world.kill("us-1");
        world.run(60);
        assert_eq!(world.dns(), [serving]);
    }
}

#[test]
fn until_then_a_writers_plan_has_only_what_the_first_release_reads_and_finishing_restarts_nothing() {
    let mut world = not_yet_upgraded(|spec| writer(spec, Some(30), true));
    world.order(None, Some("us-1")).unwrap();
    world.run(60);
    let (plan, copies) = (world.app().plan.clone(), world.copies.clone());
    assert_eq!((plan.data, plan.lifecycle.writer_lease.unwrap().newest), (None, Some(name("us-1"))));
    assert!(plan.sites[&name("eu-1")].has_replica);

    finish_upgrade(&mut world, None);
    world.run(60);
    let record = world.app().plan.data.clone().unwrap();
    assert_eq!(
        (record.current, Vec::from_iter(record.replicas.into_keys())),
        ([name("us-1")].into(), vec![name("eu-1")])
    );
    assert_eq!(world.copies, copies);
}

//! Making a refresh hold on every FE: opening, fencing and warming.

use super::lake::{LakeTable, keeping};
use super::world::*;
use crate::model::*;

fn changed(count: usize) -> World {
    let mut world = World::new(catalog(), many(count, &LakeTable::idle()));
    world.settle_until(200.0);
    (world.tables.values_mut()).for_each(|table| table.commit(200.0));
    world
}

#[test]
fn a_fenced_barrier_does_not_wait_for_settle_time() {
    let mut world = changed(3);
    let call = world.call(&[]);
    assert!(world.wait_for(call).unwrap().fenced);
    assert_all_within(&[world.answers[&call].0], 200.0..200.5);
    assert_eq!(world.status_of("db.t00000").floor_snapshot, Some(501));
    assert_eq!((world.sent.len(), world.loads.len()), (6, 3));
}

#[test]
fn a_barrier_waits_for_a_slow_load_between_its_two_refreshes() {
    let mut world = changed(1);
    world.load_time = 9.0;
    let call = world.call(&[]);
    assert!(world.wait_for(call).unwrap().fenced);
    assert_all_within(&world.gaps_of("db.t00000"), 9.0..9.3);
    assert!(world.loads[0].0 >= world.sent[0].at + world.replay_delay);
}

#[test]
fn a_load_that_outlasts_the_timeout_fails_the_call() {
    let mut world = changed(1);
    world.load_time = 60.0;
    let call = world.call(&[]);
    let error = world.wait_for(call).unwrap_err().to_string();
    assert!(error.contains("still loading"), "{error}");
}

#[test]
fn a_refresh_that_an_fe_may_skip_raises_no_floor_and_the_catalog_saves_the_deadline() {
    let mut world = World::of(LakeTable::streaming(10.0, keeping(5, Some(20), 3600)));
    world.settle_until(20.0);
    world.unopened = vec!["fe-2:9030".into()];
    while world.sent.is_empty() {
        world.run_until(world.now + 0.002);
    }
    world.run_until(world.now + 0.1);
    assert_eq!(world.targets(), ["db.t", "*"]);
    assert!(world.now < 199.7 - 60.0);
    assert_eq!(world.status_of("db.t").floor_snapshot, Some(500));
}

#[test]
fn a_barrier_whose_table_an_fe_does_not_open_takes_the_catalog() {
    let mut world = changed(1);
    world.unopened = vec!["fe-2:9030".into()];
    let call = world.call(&[]);
    assert_eq!(world.wait_for(call).unwrap().scope, Some(Scope::Catalog));
    assert_eq!(world.targets(), ["db.t00000", "*"]);
}

#[test]
fn a_change_that_a_routine_refresh_has_just_covered_is_fenced_all_the_same() {
    let mut world = World::of(LakeTable::idle());
    world.settle_until(1000.0);
    world.commit("db.t");
    while world.sent.is_empty() {
        world.run_until(world.now + 0.1);
    }
    world.run_until(world.now + 1.0);
    let calls = [(); 2].map(|()| {
        let call = world.call(&[]);
        world.wait_for(call).unwrap().fenced
    });
    assert_eq!(calls, [true, false]);
    assert_eq!(world.reasons(), [Reason::Staleness, Reason::Barrier]);
}

#[test]
fn a_small_barrier_is_fenced_past_anothers_slow_loads() {
    let mut world = changed(20);
    world.load_time = 20.0;
    world.call(&["db.t0000?"]);
    world.run_until(201.0);
    world.load_time = 0.003;
    let call = world.call(&["db.t00015"]);
    assert!(world.wait_for(call).unwrap().fenced);
    assert_all_within(&[world.answers[&call].0], 201.0..201.7);
}

#[test]
fn with_a_distant_fe_a_barrier_refreshes_the_catalog_once_for_each_change() {
    let mut world = changed(2);
    world.has_unreachable_frontends = true;
    let first = world.call(&["db.t00000"]);
    assert_eq!(world.wait_for(first).unwrap().scope, Some(Scope::Catalog));
    let second = world.call(&["db.t00000"]);
    assert_eq!(world.wait_for(second).unwrap().scope, None);
    let for_barrier = world.sent.iter().filter(|it| it.reason == Reason::Barrier);
    assert_eq!(for_barrier.filter(|it| it.target == "*").count(), 1);
}

#[test]
fn only_warm_tables_are_loaded_after_a_refresh_and_two_at_a_time() {
    let mut catalog = catalog();
    catalog.overrides.push(Override {
        pattern: Glob::new("db.t0000?").unwrap(),
        patch: PolicyPatch {
            warm: Some(true),
            ..Default::default()
        },
    });
    let mut world = World::new(catalog, many(20, &LakeTable::idle()));
    world.load_time = 1.0;
    world.run_until(100.0);
    assert_all_within(&Vec::from_iter(world.sent.iter().map(|it| it.at)), 2.0..2.2);
    let replayed_at = world.syncs[0] + world.replay_delay;
    let loads = world.loads.iter().map(|(at, table, purpose)| {
        assert!(table.starts_with("db.t0000") && *purpose == LoadPurpose::Warm);
        (at - replayed_at).round() as i32
    });
    assert_eq!(Vec::from_iter(loads), [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]);
}

#[test]
fn while_an_fe_opens_no_table_the_others_keep_the_shortest_interval() {
    for (refresh_scope, target) in [(RefreshScope::Auto, "*"), (RefreshScope::Table, "db.t")] {
        let table = LakeTable::streaming(1.0, keeping(5, Some(20), 3600));
        let catalog = CatalogSettings {
            refresh_scope,
            ..catalog()
        };
        let mut world = World::new(catalog, [("db.t", table)]);
        world.settle_until(20.0);
        world.unopened = vec!["fe-2:9030".into()];
        world.run_until(100.0);
        assert_all_within(&world.gaps_of(target), 5.0..5.1);
    }
}

#[test]
fn a_load_that_fails_because_doris_is_down_is_tried_again() {
    let mut world = changed(1);
    let (kind, message) = (DorisErrorKind::Unavailable, "no Master".into());
    world.load_error = Some(DorisError { kind, message });
    let call = world.call(&[]);
    world.run_until(203.0);
    world.load_error = None;
    assert!(world.wait_for(call).unwrap().fenced);
    assert_eq!(world.loads.len(), 2);
}

#[test]
fn a_table_that_cannot_be_loaded_does_not_cost_the_others_their_fence() {
    let mut world = changed(2);
    (world.unloadable_table, world.load_time) = (Some("db.t00000"), 9.0);
    let call = world.call(&[]);
    let report = world.wait_for(call).unwrap();
    assert!(!report.fenced);
    assert!(report.warnings[0].contains("an FE could not load one"));
    let load = world.loads.iter().find(|it| it.1 == "db.t00001").unwrap();
    let refreshes = world.times_of("db.t00001");
    let answered_at = world.answers[&call].0;
    let follows_load = |at: &f64| (load.0 + 9.0..answered_at).contains(at);
    assert!(refreshes.iter().any(follows_load), "{refreshes:?}");
}

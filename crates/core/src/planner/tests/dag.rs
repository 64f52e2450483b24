//! DAG windows.

use super::lake::{LakeTable, keeping};
use super::world::*;
use crate::model::*;
use crate::planner::Event;

fn with_dag(catalog: CatalogSettings, reads: &str, tables: Vec<(&str, LakeTable)>) -> World {
    let schedule = Schedule::parse("0 0 * * * ? *", chrono_tz::UTC).unwrap();
    let dag = Dag {
        name: "hourly".into(),
        schedule,
        tables: globs(&[reads]),
    };
    World::new(
        CatalogSettings {
            dags: vec![dag],
            ..catalog
        },
        tables,
    )
}

fn schedule(world: &mut World, at: f64) {
    world.tell(Event::DagScheduled(
        CATALOG.into(),
        0,
        Moment::from_seconds(at),
    ));
}

#[test]
fn a_dags_changed_tables_are_refreshed_once_just_before_it_fires() {
    let busy = LakeTable::streaming(1.0, Retention::default());
    let tables = vec![
        ("ods.busy", busy.clone()),
        ("ods.idle", LakeTable::idle()),
        ("ods.late", LakeTable::idle()),
        ("dwd.busy", busy),
    ];
    let mut world = with_dag(catalog(), "ods.*", tables);
    schedule(&mut world, 200.0);
    world.settle_until(195.0);
    world.commit("ods.late");
    world.run_until(250.0);
    assert_eq!(world.targets(), ["ods.late", "ods.busy", "dwd.busy"]);
    assert_all_within(&[world.sent[0].at, world.sent[1].at], 197.0..199.8);
    assert_eq!(world.sent[1].reason, Reason::Dag);
    assert!(world.status_of("ods.busy").floor_snapshot >= Some(500 + 195));
}

#[test]
fn during_the_fan_out_a_dags_tables_are_left_alone_and_others_are_not() {
    let mut catalog = catalog();
    catalog.policy.idle_poll_interval = Some(seconds(2));
    let mut world = with_dag(
        catalog,
        "ods.*",
        vec![("ods.t", LakeTable::idle()), ("dwd.t", LakeTable::idle())],
    );
    schedule(&mut world, 400.0);
    world.settle_until(401.0);
    world.commit("ods.t");
    world.commit("dwd.t");
    world.run_until(450.0);
    assert_all_within(&world.times_of("dwd.t"), 403.0..406.0);
    assert_all_within(&world.times_of("ods.t"), 430.0..430.1);
}

#[test]
fn the_catalog_timer_waits_for_the_fan_out() {
    let catalog = CatalogSettings {
        refresh_catalog_every: Some(seconds(100)),
        ..catalog()
    };
    let mut world = with_dag(catalog, "ods.*", vec![("dwd.t", LakeTable::idle())]);
    schedule(&mut world, 90.0);
    world.run_until(150.0);
    assert_all_within(&world.times_of("*"), 120.0..120.1);
}

#[test]
fn expiry_does_not_wait_for_the_fan_out() {
    let tight = LakeTable::streaming(5.0, keeping(5, Some(20), 3600));
    let mut world = with_dag(catalog(), "*.*", vec![("ods.t", tight)]);
    schedule(&mut world, 200.0);
    world.run_until(400.0);
    assert!(
        world
            .times_of("ods.t")
            .iter()
            .any(|at| (200.0..230.0).contains(at))
    );
    assert!(world.table("ods.t").least_headroom >= 60.0);
}

#[test]
fn a_refresh_is_put_off_by_one_window_at_most() {
    let catalog = CatalogSettings {
        refresh_catalog_every: Some(seconds(100)),
        ..catalog()
    };
    let mut world = with_dag(catalog, "*.*", vec![("ods.t", LakeTable::idle())]);
    for firing in (10..200).step_by(10) {
        schedule(&mut world, f64::from(firing));
        world.run_until(f64::from(firing) + 0.1);
    }
    assert_all_within(&world.times_of("*"), 130.0..130.1);
}

#[test]
fn a_catalog_with_no_warehouse_is_refreshed_before_the_dag() {
    let mut world = with_dag(
        CatalogSettings {
            warehouse: None,
            ..catalog()
        },
        "*.*",
        Vec::new(),
    );
    schedule(&mut world, 100.0);
    world.run_until(200.0);
    assert_eq!(world.reasons()[2], Reason::Dag);
    assert_all_within(&world.times_of("*")[2..3], 98.0..99.8);
}

#[test]
fn a_firing_is_not_lost_when_the_wall_clock_passes_it_first() {
    let catalog = CatalogSettings {
        refresh_catalog_every: Some(seconds(100)),
        ..catalog()
    };
    let mut world = with_dag(catalog, "*.*", Vec::new());
    schedule(&mut world, 90.0);
    world.run_until(89.9);
    schedule(&mut world, 3690.0);
    world.run_until(150.0);
    assert_all_within(&world.times_of("*"), 120.0..120.1);
}

#[test]
fn a_table_that_is_not_checked_in_time_for_a_dag_is_refreshed_for_it() {
    let mut world = with_dag(catalog(), "*.*", vec![("ods.t", LakeTable::idle())]);
    schedule(&mut world, 200.0);
    world.settle_until(190.0);
    world.hung_table = Some("ods.t");
    world.run_until(200.0);
    assert_eq!(world.reasons(), [Reason::Dag]);
}

#[test]
fn the_check_for_a_dag_finds_a_commit_that_left_the_hint_as_it_was() {
    for firing in [200.0, 215.0, 230.0, 245.0] {
        let mut world = with_dag(catalog(), "*.*", vec![("ods.t", LakeTable::idle())]);
        schedule(&mut world, firing);
        world.settle_until(firing - 5.0);
        world.table("ods.t").stuck_hint = world.table("ods.t").hint();
        world.commit("ods.t");
        world.run_until(firing);
        assert_eq!(world.targets(), ["ods.t"], "at {firing}");
    }
}

#[test]
fn a_refresh_that_was_due_before_the_firing_waits_for_the_whole_window() {
    let mut world = with_dag(catalog(), "*.*", vec![("ods.t", LakeTable::idle())]);
    schedule(&mut world, 200.0);
    world.settle_until(195.0);
    world.commit("ods.t");
    world.refuse = Box::new(|_| Some(DorisErrorKind::Unavailable));
    world.settle_until(200.0);
    world.refuse = Box::new(|_| None);
    assert_all_within(&[world.run_to_refresh()], 230.0..230.1);
}

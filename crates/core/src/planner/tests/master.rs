//! How to treat the Master.

use super::lake::{LakeTable, keeping};
use super::world::*;
use crate::model::*;
use crate::planner::{Beginning, Event, Notice, PlannerSettings};

fn table_by_table() -> CatalogSettings {
    CatalogSettings {
        refresh_scope: RefreshScope::Table,
        ..catalog()
    }
}

#[test]
fn statements_keep_within_the_budget_but_a_seconds_worth_may_go_at_once() {
    let mut world = World::new(table_by_table(), many(200, &LakeTable::idle()));
    world.run_until(60.0);
    let times: Vec<f64> = world
        .sent
        .iter()
        .map(|sent| sent.at - world.sent[0].at)
        .collect();
    assert_eq!(times.len(), 200);
    assert!(times[19] < 0.1);
    assert!(
        times
            .iter()
            .zip(0..)
            .all(|(at, n)| f64::from(n) < 20.001 + at * 20.0)
    );
}

#[test]
fn after_a_start_table_by_table_the_shortest_lived_go_first() {
    let mut tables = many(100, &LakeTable::idle());
    for (name, max) in [("db.y", 200), ("db.z", 20)] {
        tables.push((
            name.into(),
            LakeTable::streaming(10.0, keeping(5, Some(max), 3600)),
        ));
    }
    let mut world = World::new(table_by_table(), tables);
    world.run_until(30.0);
    let is_stream = |it: &&str| !it.starts_with("db.t");
    let first = world.targets().into_iter().take(5).filter(is_stream);
    assert_eq!(Vec::from_iter(first), ["db.z", "db.y"]);
}

/// The catalog was last refreshed whole this many seconds before the start.
fn long_first_round(beginning: Beginning, refresh_scope: RefreshScope, ago: f64) -> World {
    let settings = PlannerSettings {
        max_statements_per_second: 1.0,
        ..settings(CatalogSettings {
            refresh_scope,
            ..catalog()
        })
    };
    let mut world = World::beginning(settings, beginning, many(400, &LakeTable::idle()));
    world.updated_at = Some(-ago);
    world.run_until(1000.0);
    world
}

#[test]
fn a_first_round_that_would_outlast_min_refresh_interval_is_one_catalog_refresh() {
    let world = long_first_round(Beginning::Start, RefreshScope::Auto, 3600.0);
    assert_eq!(world.targets(), ["db.t00000", "*"]);
    assert_all_within(&world.times_of("*"), 2.0..3.1);
}

#[test]
fn in_a_crash_loop_the_catalog_is_refreshed_once_a_window() {
    let world = long_first_round(Beginning::Start, RefreshScope::Auto, 10.0);
    assert_all_within(&world.times_of("*"), 20.0..22.0);
    assert_eq!(
        world
            .sent
            .last()
            .map(|sent| (sent.target.as_str(), sent.reason)),
        Some(("*", Reason::Start))
    );
    assert!(
        world
            .status()
            .tables
            .iter()
            .all(|table| table.floor_snapshot == Some(500))
    );
    assert_eq!(
        world.told(|notice| matches!(notice, Notice::BudgetShort(_))),
        0
    );
}

#[test]
fn a_standby_that_takes_over_does_not_wait_for_the_window() {
    let world = long_first_round(Beginning::Takeover, RefreshScope::Auto, 10.0);
    assert_eq!(world.targets(), ["db.t00000", "*"]);
    assert_all_within(&world.times_of("*"), 2.0..3.1);
}

#[test]
fn refresh_scope_table_forbids_the_catalog() {
    let world = long_first_round(Beginning::Start, RefreshScope::Table, 3600.0);
    assert_eq!((world.sent.len(), world.times_of("*").len()), (400, 0));
}

#[test]
fn refresh_scope_catalog_serves_every_table_with_one_statement() {
    let tight = LakeTable::streaming(10.0, keeping(5, Some(20), 3600));
    let catalog = CatalogSettings {
        refresh_scope: RefreshScope::Catalog,
        ..catalog()
    };
    let mut world = World::new(catalog, many(10, &tight));
    world.run_until(1000.0);
    assert!(world.targets().iter().all(|target| *target == "*"));
    assert_all_within(&world.times_of("*")[..1], 2.0..3.0);
    assert_all_within(&world.gaps_of("*"), 55.9..56.1);
    assert!(
        world
            .tables
            .values()
            .all(|table| table.least_headroom >= 60.0)
    );
}

#[test]
fn refresh_catalog_every_is_a_plain_timer_on_top() {
    let catalog = CatalogSettings {
        refresh_catalog_every: Some(seconds(100)),
        ..catalog()
    };
    let mut world = World::new(catalog, [("db.t", LakeTable::idle())]);
    world.run_until(450.0);
    assert_eq!(
        world.reasons(),
        [
            Reason::Start,
            Reason::Timer,
            Reason::Timer,
            Reason::Timer,
            Reason::Timer
        ]
    );
    assert_all_within(&world.gaps_of("*"), 99.9..100.1);
}

#[test]
fn with_doris_down_it_backs_off_says_so_once_and_catches_up() {
    let mut world = World::new(catalog(), many(5, &LakeTable::idle()));
    world.refuse = Box::new(|_| Some(DorisErrorKind::Unavailable));
    world.run_until(120.0);
    let waits: Vec<f64> = world
        .sent
        .windows(2)
        .map(|pair| (pair[1].at - pair[0].at).round())
        .collect();
    assert_eq!(waits[0], 5.0);
    assert_all_within(&waits[1..], 10.0..10.1);
    assert_eq!(
        world.told(|notice| matches!(notice, Notice::DorisDown(_) | Notice::Refreshed(..))),
        1
    );

    world.refuse = Box::new(|_| None);
    world.run_until(160.0);
    assert!(
        world
            .status()
            .tables
            .iter()
            .all(|table| table.floor_snapshot == Some(500))
    );
    assert_eq!(world.told(|notice| *notice == Notice::DorisBack), 1);
}

#[test]
fn a_failing_table_backs_off_and_does_not_hold_up_the_others() {
    for kind in [
        DorisErrorKind::NotFound,
        DorisErrorKind::Refused,
        DorisErrorKind::TimedOut,
    ] {
        let tight = LakeTable::streaming(10.0, keeping(5, Some(20), 3600));
        let mut world = World::new(
            table_by_table(),
            [("db.bad", tight.clone()), ("db.good", tight)],
        );
        world.refuse = Box::new(move |target| (target == "db.bad").then_some(kind));
        world.run_until(1000.0);
        let waits: Vec<f64> = world
            .gaps_of("db.bad")
            .iter()
            .map(|gap| gap.round())
            .collect();
        assert_eq!(waits[0], 5.0);
        assert_all_within(&waits[1..], 10.0..10.1);
        assert!(world.table("db.good").least_headroom >= 60.0);
        assert!(world.status_of("db.bad").error.is_some());
    }
}

#[test]
fn failing_tables_go_last() {
    let mut tables = many(50, &LakeTable::streaming(10.0, keeping(5, Some(20), 3600)));
    tables.push((
        "db.zgood".into(),
        LakeTable::streaming(10.0, keeping(5, Some(20), 3600)),
    ));
    let settings = PlannerSettings {
        max_statements_per_second: 1.0,
        ..settings(table_by_table())
    };
    let mut world = World::beginning(settings, Beginning::Start, tables);
    world.refuse = Box::new(|target| (target != "db.zgood").then_some(DorisErrorKind::NotFound));
    world.run_until(1000.0);
    assert!(world.targets()[..51].contains(&"db.zgood"));
    assert_all_within(&world.gaps_of("db.zgood"), 0.0..60.0);
    assert_all_within(&[world.table("db.zgood").least_headroom], 60.0..190.0);
}

#[test]
fn a_table_that_doris_refuses_is_saved_by_the_catalog_at_its_safe_interval() {
    let mut world = World::of(LakeTable::streaming(10.0, keeping(5, Some(20), 3600)));
    world.refuse = Box::new(|target| (target == "db.t").then_some(DorisErrorKind::Refused));
    world.run_until(1000.0);
    assert_all_within(&[world.table("db.t").least_headroom], 60.0..190.0);
    assert_all_within(&world.gaps_of("*"), 40.0..60.0);
}

#[test]
fn a_new_master_is_tried_at_once_whatever_the_old_one_refused() {
    let mut world = World::of(LakeTable::idle());
    world.refuse = Box::new(|_| Some(DorisErrorKind::Unavailable));
    world.settle_until(100.0);
    world.refuse = Box::new(|_| None);
    world.tell(Event::MasterFound);
    world.run_until(101.0);
    assert_all_within(&world.times_of("db.t"), 100.0..100.1);
}

#[test]
fn a_table_that_does_not_exist_once_is_retried_and_not_forgotten() {
    let mut world = World::of(LakeTable::idle());
    let mut refusal = Some(DorisErrorKind::NotFound);
    world.refuse = Box::new(move |_| refusal.take());
    world.run_until(10.0);
    assert_eq!(
        (world.sent.len(), world.status_of("db.t").floor_snapshot),
        (2, Some(500))
    );
}

#[test]
fn a_catalog_that_doris_refuses_backs_off_as_one() {
    let mut world = World::new(catalog(), many(100, &LakeTable::idle()));
    world.refuse = Box::new(|_| Some(DorisErrorKind::Catalog));
    world.run_until(60.0);
    assert!(
        world.sent.len() <= 2 * 7,
        "a table and the catalog, every 10 s"
    );
    assert!(world.status().catalogs[0].warnings[0].contains("refuses"));
}

#[test]
fn finding_the_master_again_brings_no_refresh_within_min_refresh_interval_of_the_last() {
    let mut world = World::new(table_by_table(), [("db.t", LakeTable::idle())]);
    world.unopened = vec!["fe-2:9030".into()];
    world.run_until(3.0);
    world.tell(Event::MasterFound);
    world.run_until(10.0);
    assert_all_within(&world.gaps_of("db.t"), 5.0..5.1);
}

#[test]
fn after_a_restart_short_lived_tables_do_not_wait_a_window_for_the_catalog() {
    let catalog = CatalogSettings {
        refresh_scope: RefreshScope::Catalog,
        ..catalog()
    };
    let short_lived = LakeTable::streaming(1.0, keeping(5, Some(20), 3600));
    let mut world = World::new(catalog, [("db.t", short_lived)]);
    world.updated_at = Some(-1.0);
    assert_all_within(&[world.run_to_refresh()], 4.0..4.1);
}

//! When a budget is short.

use super::lake::{LakeTable, keeping};
use super::world::*;
use crate::model::*;
use crate::planner::{Beginning, Notice, PlannerSettings};

fn tight() -> LakeTable {
    LakeTable::streaming(10.0, keeping(5, Some(20), 3600))
}

fn one_statement_in_two_seconds(
    refresh_scope: RefreshScope,
    tables: Vec<(String, LakeTable)>,
) -> World {
    let catalog = CatalogSettings {
        refresh_scope,
        ..catalog()
    };
    let settings = PlannerSettings {
        max_statements_per_second: 0.5,
        ..settings(catalog)
    };
    let mut world = World::beginning(settings, Beginning::Start, tables);
    world.run_until(1100.0);
    world
}

#[test]
fn with_too_few_statements_tables_nearest_to_expiry_go_first() {
    let mut tables = many(200, &LakeTable::streaming(60.0, Retention::default()));
    tables.push(("db.tight".into(), tight()));
    let mut world = one_statement_in_two_seconds(RefreshScope::Table, tables);
    assert_all_within(&[world.table("db.tight").least_headroom], 60.0..200.0);
    assert_eq!(world.status().shortages[0].budget, BudgetKind::Statements);
    assert_eq!(
        world.told(|notice| matches!(notice, Notice::BudgetShort(_))),
        1
    );

    world
        .tables
        .values_mut()
        .for_each(|table| table.stream = None);
    world.run_until(1700.0);
    assert_eq!(world.status().shortages, []);
}

#[test]
fn the_catalog_is_used_for_staleness_at_most_once_per_max_staleness() {
    let tables = many(200, &LakeTable::streaming(20.0, Retention::default()));
    let world = one_statement_in_two_seconds(RefreshScope::Auto, tables);
    assert_all_within(&world.gaps_of("*"), 55.9..56.1);
}

#[test]
fn the_catalog_is_used_whenever_only_that_saves_an_expiry_deadline() {
    let world = one_statement_in_two_seconds(RefreshScope::Auto, many(100, &tight()));
    assert!(world.gaps_of("*").iter().any(|gap| *gap < 300.0));
    let pinned_too_long = world
        .tables
        .values()
        .filter(|table| table.least_headroom < 60.0)
        .count();
    assert_eq!(pinned_too_long, 0);
}

#[test]
fn deadlines_that_have_passed_are_met_by_one_catalog_refresh() {
    let mut world = World::new(catalog(), many(100, &tight()));
    world.run_until(50.0);
    world.refuse = Box::new(|_| Some(DorisErrorKind::Unavailable));
    world.settle_until(600.0);
    world.refuse = Box::new(|_| None);
    world.run_until(611.0);
    assert_eq!((world.targets()[0], world.times_of("*").len()), ("*", 1));
}

#[test]
fn with_too_few_requests_no_snapshot_expires_and_the_real_interval_is_reported() {
    let mut tables = many(300, &LakeTable::idle());
    tables.push(("db.tight".into(), tight()));
    let mut world = World::new(
        CatalogSettings {
            max_requests_per_second: Some(5.0),
            ..catalog()
        },
        tables,
    );
    world.settle_until(500.0);
    world.run_until(2500.0);
    assert!(world.polls.len() * 2 <= 5 * 2001);
    assert_all_within(&[world.table("db.tight").least_headroom], 60.0..200.0);

    let idle_polls = world
        .polls
        .iter()
        .filter(|(_, table)| table == "db.t00007")
        .count();
    let status = world.status();
    let (real, reported) = (
        2000.0 / idle_polls as f64,
        status.catalogs[0].idle_poll_interval_seconds.unwrap(),
    );
    assert_all_within(&[reported / real], 0.8..1.2);
    assert_eq!(status.shortages[0].budget, BudgetKind::Requests);
    assert_eq!(
        world.told(|notice| matches!(notice, Notice::BudgetShort(it) if it.catalog.is_some())),
        1
    );
}

#[test]
fn tables_past_the_limit_are_left_out_with_a_warning() {
    let mut world = World::new(
        catalog(),
        many(MAX_TABLES + 3, &LakeTable::empty(Retention::default())),
    );
    world.run_until(0.006);
    let warning = &world.status().catalogs[0].warnings[0];
    assert!(
        warning.starts_with("3 tables are not watched") && warning.contains("100000"),
        "{warning}"
    );
}

#[test]
fn a_catalog_refresh_that_times_out_is_sent_again_without_waiting_for_its_table() {
    let mut world = World::of(LakeTable::streaming(10.0, keeping(5, Some(200), 3600)));
    world.settle_until(10.0);
    let mut is_first = true;
    world.refuse = Box::new(move |target| match target {
        "*" => std::mem::take(&mut is_first).then_some(DorisErrorKind::TimedOut),
        _ => Some(DorisErrorKind::Refused),
    });
    world.run_until(2500.0);
    assert_all_within(&world.gaps_of("*")[..1], 5.0..6.0);
}

/// Five more catalogs like `other` share one statement in two seconds with the first.
fn among_six_catalogs(other: CatalogSettings, table: LakeTable) -> World {
    let mut settings = settings(catalog());
    settings.max_statements_per_second = 0.5;
    settings
        .catalogs
        .extend((0..5).map(|number| CatalogSettings {
            name: format!("other{number}").into(),
            ..other.clone()
        }));
    let mut world = World::beginning(settings, Beginning::Start, [("db.t", table)]);
    world.settle_until(100.0);
    world.run_until(1000.0);
    world
}

#[test]
fn a_refresh_leaves_time_for_the_turns_of_other_catalogs() {
    let mut busy = CatalogSettings::new("", None);
    busy.refresh_catalog_every = Some(seconds(5));
    let world = among_six_catalogs(busy, LakeTable::streaming(10.0, Retention::default()));
    assert_all_within(&world.gaps_of("db.t"), 40.0..59.0);
}

#[test]
fn a_table_with_no_time_for_a_second_try_gets_the_catalog_refresh_at_once() {
    let short_lived = LakeTable::streaming(1.0, keeping(5, Some(20), 3600));
    let world = among_six_catalogs(catalog(), short_lived);
    assert_eq!(world.times_of("*").len(), world.sent.len());
    assert_all_within(&world.gaps_of("*"), 1.9..2.1);
}

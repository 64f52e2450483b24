//! Tables that storage does not show: which were dropped, and which are only out of sight.

use super::lake::{LakeTable, keeping};
use super::world::*;
use crate::model::*;
use crate::planner::Notice;

fn tight() -> LakeTable {
    LakeTable::streaming(10.0, keeping(5, Some(20), 3600))
}

fn drops_told(world: &World) -> usize {
    world.told(|notice| matches!(notice, Notice::TableDropped))
}

#[test]
fn a_folder_that_loses_its_table_keeps_its_interval_until_doris_stops_listing_it() {
    let mut world = World::of(tight());
    world.folders = vec![name("db.t")];
    world.doris_listing.tables = vec![name("db.t")];
    world.run_until(100.0);
    world.tables.clear();
    world.settle_until(200.0);
    world.run_until(1100.0);
    assert_eq!(world.status_of("db.t").report.verdict, Verdict::Unwatched);
    assert_all_within(&world.gaps_of("db.t"), 55.9..56.1);
    assert_eq!((drops_told(&world), world.doris_listings), (0, 16));

    world.doris_listing.tables.clear();
    world.settle_until(1500.0);
    world.run_until(3000.0);
    assert_eq!((drops_told(&world), world.doris_listings), (1, 0));
    assert_eq!((world.status().tables.len(), world.sent.len()), (0, 0));
}

#[test]
fn a_barrier_passes_over_a_dropped_table_whose_folder_lingers() {
    for is_still_listed in [false, true] {
        let mut main = LakeTable::idle();
        main.fallback_branches = vec!["b".into()];
        let tables = [
            ("db.a", tight()),
            ("db.t", main),
            ("db.t$branch_b", tight()),
        ];
        let mut world = World::new(catalog(), tables);
        world.folders = vec![name("db.t")];
        world.doris_listing.tables = vec![name("db.a"), name("db.t")];
        world.run_until(100.0);
        world.tables.retain(|name, _| name == "db.a");
        world.doris_listing.tables.pop_if(|_| !is_still_listed);
        world.refuse = Box::new(|it| (it == "db.t").then_some(DorisErrorKind::NotFound));
        let call = world.call(&[]);
        world.wait_for(call).unwrap();
        assert!(world.longest_gap("db.a") < 57.0 && world.sent.last().unwrap().at > 100.0);
    }
}

#[test]
fn barriers_over_tables_that_keep_going_cost_one_listing_of_doris_for_each_discovery() {
    let mut world = World::new(catalog(), many(12, &LakeTable::idle()));
    world.folders = world.tables.keys().map(|it| name(it)).collect();
    world.settle_until(100.0);
    for round in 1..=10 {
        world.tables.pop_last();
        world.call(&[]);
        world.run_until(100.0 + 5.0 * f64::from(round));
    }
    assert_eq!(world.doris_listings, 1);
    world.run_until(200.0);
    assert_eq!(drops_told(&world), 10);
}

#[test]
fn a_drop_that_the_warehouse_shows_costs_doris_one_listing() {
    let mut world = World::new(catalog(), many(2, &tight()));
    world.settle_until(100.0);
    world.tables.pop_last();
    world.run_until(1000.0);
    assert_eq!((drops_told(&world), world.doris_listings), (1, 1));
}

#[test]
fn a_fallback_branch_that_goes_while_its_table_stays_was_dropped() {
    let mut main = LakeTable::idle();
    main.fallback_branches = vec!["b".into()];
    let mut world = World::new(catalog(), [("db.t", main), ("db.t$branch_b", tight())]);
    world.doris_listing.tables = vec![name("db.t")];
    world.settle_until(100.0);
    world.tables.pop_last();
    world.run_until(1000.0);
    assert_eq!(world.status().tables.len(), 1);
    world.settle_until(1000.0);
    world.run_until(1700.0);
    assert_eq!(world.sent, []);
}

#[test]
fn a_database_that_cannot_be_listed_keeps_the_catalog_on_its_timer() {
    use DorisErrorKind::{Refused, TimedOut};
    for failure in [Some(TimedOut), Some(Refused), None] {
        let mut world = World::of(LakeTable::idle());
        world.unreadable_databases = vec!["hidden".into()];
        let (kind, message) = (Refused, "denied".into());
        world.doris_listing.unreadable = vec![("hidden".into(), DorisError { kind, message })];
        world.doris_listing_failure = failure;
        world.run_until(1000.0);
        assert_all_within(&world.times_of("*")[..1], 0.0..5.0);
        assert_all_within(&world.gaps_of("*"), 55.9..56.1);

        (world.doris_listing, world.doris_listing_failure) = Default::default();
        world.unreadable_databases.clear();
        world.settle_until(1400.0);
        world.run_until(2700.0);
        assert_eq!(world.sent, []);
    }
}

#[test]
fn a_folder_that_is_found_empty_after_doris_listed_it_is_refreshed_blind() {
    let mut world = World::of(LakeTable::idle());
    world.table("db.t").is_unreadable = true;
    (world.folders, world.doris_listing.tables) = (vec![name("db.t")], vec![name("db.t")]);
    world.run_until(10.0);
    world.tables.clear();
    world.settle_until(100.0);
    world.run_until(1000.0);
    assert_all_within(&world.gaps_of("db.t"), 55.9..56.1);
    assert_eq!(world.status_of("db.t").report.verdict, Verdict::Unwatched);
}

#[test]
fn until_doris_has_listed_its_tables_the_catalog_is_refreshed_at_every_interval() {
    let mut world = World::of(tight());
    // An empty mount looks like an empty warehouse.
    world.tables.clear();
    world.doris_listing_failure = Some(DorisErrorKind::TimedOut);
    world.run_until(1000.0);
    assert_all_within(&world.times_of("*")[..1], 0.0..5.1);
    assert_all_within(&world.gaps_of("*"), 55.9..56.1);
}

#[test]
fn a_new_table_that_doris_denies_gets_a_catalog_refresh_at_once() {
    let mut world = World::of(LakeTable::idle());
    world.settle_until(50.0);
    world.refuse = Box::new(|it| (it == "db.new").then_some(DorisErrorKind::NotFound));
    world.tables.insert("db.new".into(), tight());
    world.run_until(1000.0);
    assert_all_within(
        &[world.times_of("*")[0] - world.times_of("db.new")[0]],
        0.0..5.1,
    );
    assert_all_within(&[world.longest_gap("db.new")], 0.0..56.1);
    assert!(world.times_of("*").len() < 20, "it is a storm");
}

#[test]
fn a_barrier_on_a_table_that_a_lost_mount_hides_from_doris_too_needs_the_catalog() {
    for scope in [RefreshScope::Auto, RefreshScope::Table] {
        for called_at in [101.0, 200.0] {
            let mut catalog = catalog();
            catalog.refresh_scope = scope;
            let mut world = World::new(catalog, [("db.t", LakeTable::idle())]);
            world.doris_listing.tables = vec![name("db.t")];
            world.run_until(100.0);
            world.tables.clear();
            world.refuse = Box::new(|it| (it == "db.t").then_some(DorisErrorKind::NotFound));
            world.run_until(called_at);
            let call = world.call(&["db.t"]);
            let refreshed = world.wait_for(call).ok().and_then(|it| it.scope);
            let expected = (scope == RefreshScope::Auto).then_some(Scope::Catalog);
            assert_eq!(refreshed, expected, "at {called_at}");
            assert_eq!(world.answers[&call].1.is_ok(), expected.is_some());
        }
    }
}

#[test]
fn a_barrier_that_cannot_read_a_missing_table_refreshes_it() {
    let mut world = World::of(LakeTable::idle());
    (world.folders, world.doris_listing.tables) = (vec![name("db.t")], vec![name("db.t")]);
    world.run_until(100.0);
    let dropped = std::mem::take(&mut world.tables);
    world.doris_listing.tables.clear();
    world.settle_until(600.0);
    (world.tables, world.storage_latency) = (dropped, 100.0);
    let call = world.call(&["db.t"]);
    world.wait_for(call).unwrap();
    assert_eq!(world.targets(), ["db.t", "db.t"]);
}

#[test]
fn a_barrier_does_not_trust_an_empty_warehouse_until_doris_has_listed_its_tables() {
    let mut world = World::of(tight());
    world.tables.clear();
    world.doris_listing_failure = Some(DorisErrorKind::TimedOut);
    world.settle_until(20.0);
    let call = world.call(&[]);
    assert_eq!(world.wait_for(call).unwrap().scope, Some(Scope::Catalog));
}

#[test]
fn a_table_that_is_made_again_as_another_kind_is_refreshed_until_it_is_settled() {
    let mut world = World::of(LakeTable::idle());
    world.settle_until(100.0);
    world.table("db.t").is_other_kind = true;
    assert_all_within(&[world.run_to_refresh()], 100.0..160.0);
    world.settle_until(300.0);
    world.run_until(5000.0);
    assert_eq!((world.sent.len(), world.status().tables.len()), (0, 0));
}

#[test]
fn a_database_that_doris_stops_hiding_is_refreshed_within_max_staleness() {
    let mut world = World::new(catalog(), [("a.t", tight()), ("b.t", tight())]);
    world.doris_listing.visibility.exclude_databases = vec!["b".into()];
    world.settle_until(200.0);
    world.run_until(600.0);
    assert_eq!(world.doris_listings, 0);
    world.doris_listing.visibility = Visibility::default();
    world.doris_listing.tables = vec![name("a.t"), name("b.t")];
    world.updated_at = Some(world.now);
    world.run_until(660.0);
    assert_all_within(&world.times_of("b.t")[..1], 600.0..660.0);
}

#[test]
fn a_branch_that_a_barrier_finds_in_place_of_another_is_checked_and_the_old_one_is_not() {
    let mut main = LakeTable::idle();
    main.fallback_branches = vec!["a".into()];
    let branches = ["db.t$branch_a", "db.t$branch_b"].map(|it| (it, LakeTable::idle()));
    let mut world = World::new(catalog(), branches.into_iter().chain([("db.t", main)]));
    world.settle_until(100.0);
    world.table("db.t").fallback_branches = vec!["b".into()];
    world.table("db.t").schema_id += 1;
    world.slow_table = Some("db.t");
    let call = world.call(&["db.t"]);
    world.wait_for(call).unwrap();
    world.settle_until(110.0);
    world.run_until(300.0);
    let is_checked = |name: &str| world.polls.iter().any(|it| it.1 == name);
    assert!(is_checked("db.t$branch_b") && !is_checked("db.t$branch_a"));
}

#[test]
fn a_new_table_that_doris_lists_first_is_added_and_never_called_unwatched() {
    let mut world = World::of(LakeTable::idle());
    world.doris_listing.tables = vec![name("db.t")];
    world.settle_until(50.0);
    // Doris is asked after the next discovery, and the table is made before it answers.
    world.doris_listing_latency = 2.0;
    world.doris_listing.tables.push(name("new.t"));
    world.run_until(57.0);
    world.tables.insert("new.t".into(), LakeTable::idle());
    world.run_until(61.0);
    assert_eq!(world.told(|it| matches!(it, Notice::AtRisk(..))), 0);
    assert_eq!(world.told(|it| *it == Notice::TableAdded), 1);
    assert_eq!(world.reasons(), [Reason::NewTable]);
}

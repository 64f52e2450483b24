//! Tables that storage does not show: which were dropped, and which are only out of sight.

use super::lake::{LakeTable, keeping};
use super::world::*;
use crate::model::*;
use crate::planner::Notice;

fn tight() -> LakeTable {
    LakeTable::streaming(10.0, keeping(5, Some(20), 3600))
}

fn drops_told(world: &World) -> usize {
    world.told(|notice| matches!(notice, Notice::TableDropped { .. }))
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
    assert_all_within(&world.gaps_of("db.t"), 87.0..89.0);
    assert_eq!((drops_told(&world), world.doris_listings), (0, 3));

    world.doris_listing.tables.clear();
    world.settle_until(1500.0);
    world.run_until(3000.0);
    assert_eq!((drops_told(&world), world.doris_listings), (1, 0));
    assert_eq!((world.status().tables.len(), world.sent.len()), (0, 0));
}

#[test]
fn a_drop_that_the_warehouse_shows_costs_doris_no_listing() {
    let mut world = World::new(catalog(), many(2, &tight()));
    world.settle_until(100.0);
    world.tables.pop_last();
    world.run_until(1000.0);
    assert_eq!((drops_told(&world), world.doris_listings), (1, 0));
}

#[test]
fn a_fallback_branch_that_goes_while_its_table_stays_was_dropped() {
    let mut main = LakeTable::idle();
    main.fallback_branches = vec!["b".into()];
    let mut world = World::new(catalog(), [("db.t", main), ("db.t$branch_b", tight())]);
    world.doris_listing.tables = vec![name("db.t")];
    world.run_until(100.0);
    world.tables.pop_last();
    world.settle_until(1000.0);
    world.run_until(2000.0);
    assert_eq!((drops_told(&world), world.doris_listings), (1, 0));
    assert_eq!(world.sent, []);
}

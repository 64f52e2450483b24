//! Polling, discovery, and what happens when refreshd cannot see.

use super::lake::{LakeTable, keeping};
use super::world::*;
use crate::model::*;
use crate::planner::Notice;

#[test]
fn new_and_dropped_tables_are_noticed_each_discovery_interval() {
    let mut world = World::of(LakeTable::idle());
    world.settle_until(10.0);
    world.tables = many(25, &LakeTable::idle()).into_iter().collect();
    world.tables.extend((0..25).map(|n| {
        (
            format!("db.empty{n}"),
            LakeTable::empty(Retention::default()),
        )
    }));
    world.run_until(70.0);
    let first = world.sent.iter().filter(|it| it.reason == Reason::NewTable);
    assert_eq!(first.count(), 50);
    assert_eq!(
        (world.status().tables.len(), world.times_of("*").len()),
        (50, 0)
    );
    let added = world.told(|notice| matches!(notice, Notice::TableAdded));
    assert_eq!(added, 20, "the log gets only so many");
}

#[test]
fn a_table_that_is_dropped_and_re_created_between_discoveries_is_refreshed() {
    let catalog = CatalogSettings {
        discovery_interval: seconds(3600),
        ..catalog()
    };
    let mut world = World::new(catalog, [("db.t", LakeTable::idle())]);
    world.doris_listing.tables = vec![name("db.t")];
    world.settle_until(10.0);
    world.tables.clear();
    world.run_until(100.0);
    assert_eq!(world.status_of("db.t").report.verdict, Verdict::Unwatched);
    world
        .tables
        .insert("db.t".into(), LakeTable::empty(Retention::default()));
    world.commit("db.t");
    world.run_until(140.0);
    assert!(world.reasons().contains(&Reason::Rewritten));
    assert_eq!(world.status_of("db.t").floor_snapshot, Some(1));
}

#[test]
fn a_database_that_vanishes_is_unwatched_until_doris_stops_listing_it() {
    let tight = LakeTable::streaming(10.0, keeping(5, Some(20), 3600));
    let mut world = World::new(catalog(), [("a.t", tight), ("b.t", LakeTable::idle())]);
    world.doris_listing.tables = vec![name("a.t"), name("b.t")];
    world.settle_until(100.0);
    world.tables.remove("a.t");
    world.run_until(1000.0);
    assert_eq!(world.status_of("a.t").report.verdict, Verdict::Unwatched);
    assert!(
        world.status().catalogs[0]
            .error
            .as_ref()
            .unwrap()
            .contains("database a")
    );
    assert_all_within(&[world.longest_gap("a.t")], 0.0..56.1);
    let [elsewhere, everywhere] = [world.call(&["b.*"]), world.call(&[])];
    assert_eq!(world.wait_for(elsewhere).unwrap().scope, None);
    assert_eq!(
        world.wait_for(everywhere).unwrap().scope,
        Some(Scope::Catalog)
    );

    world.doris_listing.tables.remove(0);
    world.run_until(1400.0);
    let status = world.status();
    assert_eq!((status.tables.len(), &status.catalogs[0].error), (1, &None));
}

#[test]
fn tables_under_locations_are_no_sign_that_a_mount_is_there() {
    let mut world = World::new(catalog(), many(2, &LakeTable::idle()));
    world.configured = vec![name("db.t00000")];
    world.doris_listing.tables = vec![name("db.t00000"), name("db.t00001")];
    world.run_until(100.0);
    world.tables.clear();
    world.run_until(1000.0);
    let verdicts = world
        .status()
        .tables
        .into_iter()
        .map(|it| it.report.verdict);
    assert_eq!(Vec::from_iter(verdicts), [Verdict::Unwatched; 2]);
}

#[test]
fn a_poll_that_hangs_postpones_no_refresh() {
    let mut world = World::of(LakeTable::streaming(10.0, keeping(5, Some(20), 3600)));
    world.run_until(200.0);
    world.storage_latency = 5000.0;
    world.run_until(2000.0);
    assert_all_within(&[world.table("db.t").least_headroom], 60.0..190.0);
    let error = world.status_of("db.t").error.unwrap();
    assert!(error.contains("storage has answered no check"), "{error}");
}

#[test]
fn a_blind_catalog_shows_the_verdict_of_its_configured_retention() {
    let world = without_warehouse(|policy| policy.retention.time_retained = Some(seconds(50)));
    assert_eq!(
        world.status().catalogs[0].assumed_verdict,
        Some(Verdict::Unsafe)
    );
    let mut watched = World::of(LakeTable::idle());
    watched.run_until(10.0);
    assert_eq!(watched.status().catalogs[0].assumed_verdict, None);
}

#[test]
fn only_included_tables_are_watched() {
    let filter = TableFilter {
        include: globs(&["ods.*"]),
        exclude: globs(&["*.tmp_*"]),
    };
    let tables = ["ods.a", "ods.tmp_b", "dwd.c"].map(|name| (name, LakeTable::idle()));
    let mut world = World::new(
        CatalogSettings {
            filter,
            ..catalog()
        },
        tables,
    );
    world.doris_listing.tables = ["ods.a", "ods.tmp_b", "dwd.c"].map(name).into();
    world.run_until(100.0);
    assert_eq!(world.targets(), ["ods.a"]);
    assert!(world.polls.iter().all(|(_, table)| table == "ods.a"));
}

#[test]
fn a_storage_error_means_unknown_so_refreshing_goes_on_at_the_last_safe_interval() {
    let mut world = World::of(LakeTable::streaming(10.0, keeping(5, Some(20), 3600)));
    world.run_until(200.0);
    world.table("db.t").is_unreadable = true;
    world.is_listing_down = true;
    world.settle_until(300.0);
    world.run_until(2000.0);
    assert_eq!(world.status_of("db.t").report.verdict, Verdict::Unreadable);
    assert_all_within(&[world.longest_gap("db.t")], 55.9..56.1);
    assert!(
        world
            .reasons()
            .iter()
            .all(|reason| *reason == Reason::Blind)
    );

    world.table("db.t").is_unreadable = false;
    world.run_until(2500.0);
    assert_eq!(world.status_of("db.t").report.verdict, Verdict::Ok);
    assert!(world.table("db.t").least_headroom >= 60.0);
    assert_eq!(world.status().catalogs[0].floors_expired, 0);
    assert_eq!(
        world.told(|notice| matches!(notice, Notice::StorageDown(..))),
        1
    );
}

#[test]
fn one_unreadable_table_does_not_stop_the_others() {
    let unreadable = LakeTable {
        is_unreadable: true,
        ..LakeTable::idle()
    };
    let mut world = World::new(
        catalog(),
        [("db.bad", unreadable), ("db.good", LakeTable::idle())],
    );
    world.run_until(700.0);
    assert!(world.planner.is_ready());
    assert_eq!(world.times_of("db.good").len(), 1);
    assert_all_within(&world.gaps_of("db.bad"), 55.9..56.1);
    assert_eq!(
        world.told(|n| matches!(n, Notice::AtRisk(Verdict::Unreadable, _))),
        1
    );
}

#[test]
fn a_warehouse_that_was_never_listed_is_refreshed_whole_until_it_is() {
    let mut world = World::of(LakeTable::idle());
    world.is_listing_down = true;
    world.run_until(400.0);
    assert!(world.planner.is_ready());
    world.is_listing_down = false;
    world.run_until(2000.0);
    assert_all_within(&world.gaps_of("*"), 55.9..56.1);
    assert_eq!(world.targets()[7..], ["*", "db.t"]);
}

fn without_warehouse(adjust: impl FnOnce(&mut Policy)) -> World {
    let mut catalog = CatalogSettings {
        warehouse: None,
        ..catalog()
    };
    adjust(&mut catalog.policy);
    let mut world = World::new(
        catalog,
        [(
            "db.t",
            LakeTable::streaming(5.0, keeping(10, Some(40), 3600)),
        )],
    );
    world.run_until(5000.0);
    assert!(world.polls.is_empty() && world.planner.is_ready());
    world
}

#[test]
fn a_catalog_with_no_warehouse_is_refreshed_whole_at_max_staleness() {
    let world = without_warehouse(|_| {});
    assert_all_within(&world.times_of("*")[..1], 0.0..0.1);
    assert_all_within(&world.gaps_of("*"), 55.9..56.1);
}

#[test]
fn a_catalog_with_no_warehouse_takes_its_interval_from_the_configured_retention() {
    let mut world = without_warehouse(|policy| {
        policy.retention.max = Some(40);
        policy.checkpoint_interval = Some(seconds(10));
    });
    assert_all_within(&world.gaps_of("*"), 47.9..48.1);
    assert!(world.table("db.t").least_headroom >= 60.0);
}

#[test]
fn a_table_that_only_doris_lists_is_unwatched_and_refreshed_blind() {
    let mut world = World::new(catalog(), [("Ods.Order_Items", LakeTable::idle())]);
    world.doris_listing.tables = vec![name("Ods.order_items"), name("Ods.legacy")];
    world.run_until(1000.0);
    let verdicts: Vec<_> = world
        .status()
        .tables
        .iter()
        .map(|table| table.report.verdict)
        .collect();
    assert_eq!(verdicts, [Verdict::Ok, Verdict::Unwatched]);
    assert_eq!(world.times_of("Ods.order_items").len(), 1);
    assert_all_within(&world.gaps_of("Ods.legacy"), 55.9..56.1);

    world.doris_listing.tables.pop();
    world.run_until(3700.0);
    assert_eq!(world.status().tables.len(), 1);
}

#[test]
fn what_doris_hides_is_left_out() {
    let mut world = World::new(
        catalog(),
        [("a.t", LakeTable::idle()), ("b.t", LakeTable::idle())],
    );
    world.doris_listing.visibility.exclude_databases = vec!["b".into()];
    world.run_until(200.0);
    assert_eq!(
        (world.targets(), world.status().tables.len()),
        (vec!["a.t"], 1)
    );
}

#[test]
fn names_that_differ_only_by_case_are_reported_and_not_merged() {
    let mut world = World::new(
        catalog(),
        [("db.T", LakeTable::idle()), ("db.t", LakeTable::idle())],
    );
    world.run_until(10.0);
    assert_eq!(world.targets(), ["db.T", "db.t"]);
    assert!(world.status().catalogs[0].warnings[0].contains("differ only by case"));
}

#[test]
fn a_first_listing_that_is_slow_makes_no_table_unwatched() {
    let mut world = World::of(LakeTable::idle());
    (world.storage_latency, world.doris_listing.tables) = (6.0, vec![name("db.t")]);
    world.run_until(100.0);
    assert_eq!(world.told(|it| matches!(it, Notice::AtRisk(..))), 0);
}

#[test]
fn statements_spell_a_table_and_its_database_as_doris_does() {
    for doris_listing_latency in [0.001, 0.01] {
        let mut world = World::new(catalog(), [("Sales.OrderItems", LakeTable::idle())]);
        world.doris_listing.tables = vec![name("sales.orderitems")];
        world.doris_listing_latency = doris_listing_latency;
        world.run_until(100.0);
        world.commit("Sales.OrderItems");
        let call = world.call(&["sales.orderitems"]);
        world.wait_for(call).unwrap();
        assert_eq!(world.targets(), ["sales.orderitems"; 3]);
        assert_eq!(
            (&*world.loads[0].1, world.status().tables.len()),
            ("sales.orderitems", 1)
        );
    }
}

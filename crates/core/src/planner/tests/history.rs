//! What the status and the log remember.

use super::lake::{LakeTable, keeping};
use super::world::*;
use crate::model::*;
use crate::planner::Notice;

fn seconds_at(world: &World, at: WallTime) -> f64 {
    world.now + (at - WallTime::default()).as_seconds_f64()
}

/// Another job commits and deletes every older snapshot.
fn compact_and_expire(world: &mut World) {
    world.commit("db.t");
    let held = &mut world.table("db.t").held;
    held.drain(..held.len() - 1);
}

#[test]
fn an_expiry_is_kept_with_its_whole_range_however_many_refreshes_follow() {
    let mut world = World::of(LakeTable::idle());
    world.settle_until(200.0);
    assert_eq!(world.status_of("db.t").last_expired, None);
    compact_and_expire(&mut world);
    // The first is overdue and goes at once, so a running load can still undo it.
    world.run_to_refresh();
    let refreshed_at = world.run_to_refresh();
    assert_eq!(world.reasons(), [Reason::FloorGone; 2]);
    assert_eq!(world.status_of("db.t").last_expired.unwrap().until, None);

    world.run_until(400.0);
    world.table("db.t").stream = Some((60.0, 401.0));
    world.run_until(5000.0);
    let (status, table) = (world.status(), world.status_of("db.t"));
    let expired = table.last_expired.unwrap();
    assert_all_within(&[seconds_at(&world, expired.from)], 140.0..200.0);
    let until = seconds_at(&world, expired.until.unwrap());
    assert_all_within(&[until - refreshed_at], 0.2..4.0);
    assert_eq!(
        (status.catalogs[0].floors_expired, status.incidents.len()),
        (1, 1)
    );
    assert!(table.expiries().is_some());

    let (last, sent) = (table.last_refreshed.unwrap(), world.sent.last().unwrap());
    assert_eq!(last.reason, sent.reason);
    assert_all_within(&[seconds_at(&world, last.at) - sent.at], -0.01..0.01);
    let covers_it = |notice: &Notice| {
        matches!(notice, Notice::FloorReplaced(range)
        if range.start.seconds() < 200.0 && range.end.seconds() > refreshed_at)
    };
    assert_eq!(world.told(covers_it), 1);
}

#[test]
fn a_cached_snapshot_that_is_deleted_from_a_quiet_table_is_an_expiry() {
    let mut world = World::of(LakeTable::streaming(10.0, Retention::default()));
    world.settle_until(100.0);
    world.run_to_refresh();
    world.run_until(world.now + 30.0);
    let table = world.table("db.t");
    table.stream = None;
    table.held.drain(..table.held.len() - 1);
    world.run_until(world.now + 60.0);
    assert!(world.status_of("db.t").last_expired.is_some());
}

#[test]
fn repeated_failures_are_folded_into_one_incident() {
    let mut catalog = catalog();
    catalog.refresh_scope = RefreshScope::Table;
    let mut world = World::new(catalog, [("db.t", LakeTable::idle())]);
    world.refuse = Box::new(|_| Some(DorisErrorKind::Refused));
    world.run_until(200.0);
    let incidents = world.status().incidents;
    assert_eq!(incidents.len(), 1);
    assert_eq!(incidents[0].happening.times as usize, world.sent.len());
    assert_eq!(world.status_of("db.t").last_refreshed, None);
}

#[test]
fn tables_that_were_refreshed_through_a_storage_outage_have_not_expired_after_it() {
    let mut world = World::of(LakeTable::streaming(10.0, keeping(5, Some(20), 3600)));
    world.run_until(200.0);
    world.table("db.t").is_unreadable = true;
    world.run_until(2000.0);
    world.table("db.t").is_unreadable = false;
    while world.now < 2100.0 {
        world.run_until(world.now + 1.0);
        let table = world.status_of("db.t");
        assert_eq!(table.last_expired, None);
        assert!(table.expiry_headroom_seconds.is_none_or(|it| it > 0.0));
    }
}

#[test]
fn a_rollback_that_deletes_the_cached_snapshot_is_an_expiry() {
    let mut world = World::of(LakeTable::idle());
    world.settle_until(200.0);
    world.table("db.t").roll_back(5);
    world.run_until(400.0);
    let expired = world.status_of("db.t").last_expired.unwrap();
    assert_all_within(&[seconds_at(&world, expired.from)], 140.0..200.0);
    assert_all_within(&[seconds_at(&world, expired.until.unwrap())], 200.0..262.0);
}

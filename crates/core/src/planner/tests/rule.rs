//! The rule: intervals, checks, refreshes and settling.

use itertools::Itertools;

use super::lake::{LakeTable, keeping};
use super::world::*;
use crate::model::*;
use crate::planner::Notice;

/// Snapshots live for 190 s.
fn count_bound() -> LakeTable {
    LakeTable::streaming(10.0, keeping(5, Some(20), 3600))
}

fn just_written() -> LakeTable {
    LakeTable::empty(Retention::default()).with_history(86_400.0)
}

fn check_gaps(world: &World) -> Vec<f64> {
    let pairs = world.polls.windows(2);
    pairs.map(|pair| pair[1].0 - pair[0].0).collect()
}

#[test]
fn a_stream_is_refreshed_once_an_interval() {
    let mut world = World::of(LakeTable::streaming(10.0, Retention::default()));
    world.settle_until(100.0);
    world.run_until(1000.0);
    assert_all_within(&world.gaps_of("db.t"), 55.9..56.1);
    assert!(world.reasons().iter().all(|it| *it == Reason::Staleness));
}

#[test]
fn short_lived_snapshots_make_the_interval_a_third_of_their_life() {
    let mut world = World::of(LakeTable::streaming(2.0, keeping(5, Some(31), 3600)));
    world.settle_until(100.0);
    world.run_until(1000.0);
    assert_eq!(world.status_of("db.t").report.verdict, Verdict::Unsafe);
    assert_all_within(&world.gaps_of("db.t"), 15.0..21.0);
    assert_all_within(&[world.table("db.t").least_headroom], 30.0..60.0);
}

#[test]
fn the_interval_leaves_room_for_the_longest_query_even_within_a_fan_out_window() {
    let mut world = World::of(LakeTable::streaming(5.0, keeping(5, Some(20), 3600)));
    world.run_until(1000.0);
    assert_eq!(world.status_of("db.t").report.verdict, Verdict::Tight);
    assert_all_within(&[world.table("db.t").least_headroom], 60.0..90.0);
    let is_tight =
        |it: &Notice| matches!(it, Notice::AtRisk(verdict, _) if *verdict == Verdict::Tight);
    assert_eq!(world.told(is_tight), 1);
}

#[test]
fn retention_that_no_file_records_shows_in_the_history_that_is_kept() {
    let declared = Retention::default();
    let mut world = World::of(LakeTable {
        declared,
        ..count_bound()
    });
    world.run_until(3600.0);
    assert_all_within(&[world.table("db.t").least_headroom], 60.0..190.0);
    let source = world.status_of("db.t").report.retention_source;
    assert_eq!(source, Some(RetentionSource::Observed));
}

#[test]
fn a_shorter_declared_retention_counts_before_anything_has_expired_by_it() {
    let mut world = World::of(LakeTable::streaming(5.0, Retention::default()));
    world.run_until(100.0);
    world.table("db.t").declared = keeping(5, Some(10), 3600);
    world.table("db.t").schema_id += 1;
    world.settle_until(170.0);
    world.run_until(400.0);
    assert_all_within(&world.gaps_of("db.t"), 10.0..17.0);
}

#[test]
fn a_writers_clock_may_be_hours_off_either_way() {
    for skew in [-28_800.0, 0.0, 28_800.0] {
        let table = LakeTable {
            skew,
            ..LakeTable::empty(keeping(2, None, 150))
        };
        let mut world = World::of(table.with_history(2.0).committing_every(2.0));
        world.run_until(2000.0);
        assert_all_within(&world.gaps_of("db.t"), 40.0..56.1);
        assert_all_within(&[world.table("db.t").least_headroom], 60.0..150.0);
    }
}

#[test]
fn with_no_max_staleness_only_the_life_of_snapshots_sets_the_interval() {
    let mut catalog = catalog();
    catalog.policy.max_staleness = None;
    let table = LakeTable::streaming(60.0, Retention::default());
    let mut world = World::new(catalog, [("db.t", table)]);
    world.run_until(20_000.0);
    assert_all_within(&world.gaps_of("db.t"), 1100.0..1230.0);
    assert_all_within(&check_gaps(&world)[1..], 70.0..75.1);
}

#[test]
fn an_override_gives_one_table_its_own_policy() {
    let mut catalog = catalog();
    let max_staleness = Some(Some(seconds(300)));
    catalog.overrides.push(Override {
        pattern: Glob::new("db.a*").unwrap(),
        patch: PolicyPatch {
            max_staleness,
            ..Default::default()
        },
    });
    let table = LakeTable::streaming(10.0, Retention::default());
    let mut world = World::new(catalog, [("db.a", table.clone()), ("db.b", table)]);
    world.run_until(1000.0);
    assert_all_within(&world.gaps_of("db.a"), 295.9..296.1);
    assert_all_within(&world.gaps_of("db.b"), 55.9..56.1);
}

#[test]
fn a_table_is_checked_four_times_an_interval_or_twice_once_it_has_been_idle_for_an_hour() {
    let mut world = World::of(just_written());
    world.settle_until(100.0);
    world.run_until(3500.0);
    assert_all_within(&check_gaps(&world), 13.5..14.1);
    world.settle_until(3700.0);
    world.run_until(5000.0);
    assert_all_within(&check_gaps(&world), 27.5..28.1);
}

#[test]
fn poll_interval_and_idle_poll_interval_only_bound_the_time_between_checks() {
    for (least, most, expected) in [(20, None, 20.0), (1, Some(5), 5.0), (1, Some(600), 14.0)] {
        let mut catalog = catalog();
        catalog.policy.poll_interval = seconds(least);
        catalog.policy.idle_poll_interval = most.map(seconds);
        let mut world = World::new(catalog, [("db.t", just_written())]);
        world.settle_until(100.0);
        world.run_until(1000.0);
        assert_all_within(&check_gaps(&world), expected - 0.5..expected + 0.1);
    }
}

#[test]
fn a_table_that_keeps_less_than_an_interval_is_checked_every_min_refresh_interval() {
    let mut world = World::of(LakeTable::empty(keeping(5, Some(20), 3600)).with_history(2.0));
    world.settle_until(20_000.0);
    world.run_until(20_100.0);
    assert_all_within(&check_gaps(&world), 4.9..5.1);
    world.table("db.t").stream = Some((2.0, 20_101.0));
    world.run_until(20_300.0);
    assert!(world.table("db.t").least_headroom > 0.0);
}

/// Makes a change at many moments, in a young table and an old one. Each must be refreshed within
/// `max_staleness` for the `reason`, and once more an interval later.
#[track_caller]
fn assert_noticed(reason: Reason, change: impl Fn(&mut LakeTable, f64)) {
    for (at, table) in (200..260)
        .step_by(3)
        .cartesian_product([just_written(), LakeTable::idle()])
    {
        let (at, mut world) = (f64::from(at), World::of(table));
        world.settle_until(at);
        change(world.table("db.t"), at);
        world.run_until(at + 200.0);
        assert_eq!(world.reasons(), [reason, Reason::Settle], "at {at}");
        assert_all_within(&[world.sent[0].at - at], 2.0..59.0);
        assert_all_within(&world.gaps_of("db.t"), 55.9..56.1);
    }
}

#[test]
fn a_commit_is_noticed_even_if_it_leaves_the_hint_as_it_was() {
    assert_noticed(Reason::Staleness, |table, at| table.commit(at));
    assert_noticed(Reason::Staleness, |table, at| {
        table.stuck_hint = table.hint();
        table.commit(at);
    });
}

#[test]
fn a_new_schema_is_noticed() {
    assert_noticed(Reason::Schema, |table, _| table.schema_id += 1);
}

#[test]
fn a_cut_history_is_noticed() {
    assert_noticed(Reason::Expiry, |table, _| drop(table.held.drain(..2)));
}

#[test]
fn a_rollback_is_noticed_even_if_it_undoes_a_commit_that_no_check_saw() {
    assert_noticed(Reason::Rewritten, |table, _| table.roll_back(5));
    assert_noticed(Reason::Rewritten, |table, at| {
        table.roll_back(1);
        table.commit(at);
    });
    assert_noticed(Reason::Rewritten, |table, at| {
        table.enforced.min = 100;
        table.commit(at);
        table.roll_back(1);
    });
}

#[test]
fn a_rollback_does_not_wait_for_the_interval() {
    let mut world = World::of(LakeTable::streaming(10.0, Retention::default()));
    world.settle_until(100.0);
    let refreshed_at = world.run_to_refresh();
    world.table("db.t").stream = None;
    world.table("db.t").roll_back(5);
    assert_all_within(&[world.run_to_refresh() - refreshed_at], 5.0..16.1);
    world.run_until(world.now + 5.0);
    let latest = world.table("db.t").latest();
    assert_eq!(world.status_of("db.t").floor_snapshot, Some(latest));
}

#[test]
fn a_burst_of_a_third_of_the_kept_snapshots_does_not_wait_for_the_interval() {
    let mut world = World::of(LakeTable::streaming(10.0, keeping(5, Some(60), 3600)));
    world.settle_until(100.0);
    let refreshed_at = world.run_to_refresh();
    (0..20).for_each(|_| world.commit("db.t"));
    assert_all_within(&[world.run_to_refresh() - refreshed_at], 5.0..16.1);
    assert_eq!(world.sent[1].reason, Reason::Expiry);
}

#[test]
fn an_old_table_is_settled_by_its_first_refresh_and_then_refreshed_once_an_hour() {
    let mut world = World::new(catalog(), many(10, &LakeTable::idle()));
    world.run_until(1700.0);
    assert_eq!(world.reasons(), [Reason::Start; 10]);
    world.settle_until(1700.0);
    world.run_until(86_400.0);
    assert!(world.reasons().iter().all(|it| *it == Reason::Timer));
    assert_all_within(&world.gaps_of("db.t00003"), 1800.0..3600.1);
    assert!(
        world.sent[9].at - world.sent[0].at > 600.0,
        "they are not spread out"
    );
}

#[test]
fn a_longer_max_staleness_switches_the_hourly_refresh_off() {
    let mut catalog = catalog();
    catalog.policy.max_staleness = Some(seconds(7200));
    let mut world = World::new(catalog, [("db.t", LakeTable::idle())]);
    world.run_until(86_400.0);
    assert_eq!(world.reasons(), [Reason::Start]);
}

#[test]
fn no_table_is_refreshed_more_often_than_min_refresh_interval() {
    let mut world = World::of(LakeTable::streaming(0.5, keeping(1, Some(2), 3600)));
    world.run_until(300.0);
    assert_all_within(&world.gaps_of("db.t"), 4.999..5.1);
}

#[test]
fn the_interval_in_the_status_is_the_time_between_refreshes() {
    let mut world = World::of(LakeTable::streaming(1.0, keeping(5, Some(25), 3600)));
    world.settle_until(100.0);
    world.run_until(300.0);
    let shown = world.status_of("db.t").report.interval_seconds.unwrap();
    assert_all_within(&world.gaps_of("db.t"), 5.0..shown + 0.4);
}

#[test]
fn margins_scale_down_to_snapshots_that_live_four_seconds() {
    let millis = std::time::Duration::from_millis;
    let policy = Policy {
        max_query_duration: millis(1000),
        min_refresh_interval: millis(200),
        settle_time: millis(100),
        poll_interval: millis(100),
        fanout_window: millis(500),
        ..Policy::default()
    };
    let table = LakeTable::streaming(0.4, keeping(2, Some(10), 3600));
    let mut world = World::new(
        CatalogSettings {
            policy,
            ..catalog()
        },
        [("db.t", table)],
    );
    world.run_until(120.0);
    assert_all_within(&[world.table("db.t").least_headroom], 1.0..3.6);
}

#[test]
fn a_clock_that_jumps_back_does_not_make_a_stream_look_idle_between_late_checks() {
    let mut catalog = catalog();
    catalog.policy = Policy {
        poll_interval: seconds(40),
        ..Policy::default()
    };
    let table = LakeTable::streaming(1.0, keeping(5, Some(31), 3600));
    let mut world = World::new(catalog, [("db.t", table)]);
    world.run_until(100.0);
    world.table("db.t").skew = -3600.0;
    world.settle_until(200.0);
    world.run_until(600.0);
    assert_all_within(&[world.longest_gap("db.t")], 5.0..10.1);
}

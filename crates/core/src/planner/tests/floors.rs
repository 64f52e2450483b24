//! What Doris holds.

use super::lake::{LakeTable, keeping};
use super::world::*;
use crate::model::*;
use crate::planner::{Event, Notice, OpId};

#[test]
fn the_floor_is_the_newest_snapshot_that_had_settled_when_the_refresh_was_sent() {
    let mut world = World::of(
        LakeTable::empty(keeping(10, None, 3600))
            .with_history(1.0)
            .committing_every(1.0),
    );
    world.run_until(3.0);
    let (_, pinned) = world.table("db.t").pins[0];
    assert_eq!(
        (pinned, world.status_of("db.t").floor_snapshot),
        (502, Some(500))
    );
}

#[test]
fn an_urgent_refresh_waits_until_its_change_has_settled() {
    let mut world = World::of(LakeTable::idle());
    world.run_until(100.0);
    assert_all_within(&world.times_of("db.t"), 2.0..2.1);

    world.settle_until(1000.0);
    world.commit("db.t");
    let sent_at = world.run_to_refresh();
    assert_all_within(&[sent_at - world.polls.last().unwrap().0], 2.0..2.1);
}

#[test]
fn the_schedule_follows_the_sent_floor_and_the_report_the_confirmed_one() {
    let mut world = World::of(LakeTable::idle());
    world.replay_delay = 8.0;
    world.run_until(9.0);
    assert_eq!(world.reasons(), [Reason::Start]);
    let unconfirmed = world.status_of("db.t");
    assert_eq!(unconfirmed.floor_snapshot, None);
    assert_eq!(unconfirmed.next_refresh.unwrap().reason, Reason::Timer);
    world.run_until(11.0);
    assert_eq!(world.status_of("db.t").floor_snapshot, Some(500));
}

#[test]
fn a_follower_that_has_not_replayed_holds_the_reported_floor_back() {
    let mut world = World::of(LakeTable::idle());
    let behind = vec![("fe-1:9030".into(), Replay::Unconfirmed("timed out".into()))];
    world.next_sync = Some(SyncReport {
        frontends: behind,
        ..Default::default()
    });
    world.run_until(2.5);
    assert_eq!(world.status_of("db.t").floor_snapshot, None);
    world.run_until(7.0);
    assert_eq!(
        (world.sent.len(), world.status_of("db.t").floor_snapshot),
        (1, Some(500))
    );
}

#[test]
fn one_sync_follows_a_batch() {
    let mut world = World::new(catalog(), many(15, &LakeTable::idle()));
    world.run_until(60.0);
    assert_eq!((world.sent.len(), world.syncs.len()), (15, 1));
    assert!(world.syncs[0] > world.sent[14].at);
}

#[test]
fn lag_is_measured_from_the_floor() {
    let mut world = World::of(LakeTable::streaming(60.0, Retention::default()));
    world.run_until(110.0);
    let status = world.status_of("db.t");
    assert_eq!(
        (status.floor_snapshot, status.lag_snapshots),
        (Some(500), Some(1))
    );
    // An upper bound: the first commit came at 59.7 s, and checks only bracket it.
    assert_all_within(&[status.lag_seconds.unwrap()], 50.3..53.0);
    assert_eq!(status.next_refresh.unwrap().reason, Reason::Staleness);
}

#[test]
fn what_a_deposed_master_acknowledged_is_sent_again() {
    let mut world = World::of(LakeTable::idle());
    world.next_sync = Some(SyncReport {
        master_changed: true,
        ..Default::default()
    });
    world.run_until(4.0);
    assert_eq!(world.status_of("db.t").floor_snapshot, None);
    world.run_until(20.0);
    assert_eq!(world.reasons(), [Reason::Start, Reason::MasterChanged]);
    assert_eq!(world.status_of("db.t").floor_snapshot, Some(500));
}

#[test]
fn a_stale_completion_is_ignored() {
    let mut world = World::of(LakeTable::idle());
    world.statement_latency = 5.0;
    world.run_until(3.0);
    let first_catalog = slotmap::KeyData::from_ffi(1).into();
    for op in [1, 2, 1000].map(|number| OpId(first_catalog, number)) {
        world.tell(Event::Refreshed(op, Ok(Default::default())));
        world.tell(Event::Checked(
            op,
            Metered {
                result: Ok(CheckResult::Nothing),
                requests: 1,
            },
        ));
    }
    world.run_until(6.0);
    assert_eq!(
        (world.syncs.len(), world.status_of("db.t").report.verdict),
        (0, Verdict::Ok)
    );
}

#[test]
fn the_same_events_give_the_same_actions() {
    let run = || {
        let mut world = World::new(
            catalog(),
            many(40, &LakeTable::streaming(7.0, keeping(5, Some(20), 3600))),
        );
        world.run_until(500.0);
        (world.sent, world.polls)
    };
    assert_eq!(run(), run());
}

#[test]
fn a_reload_keeps_every_floor_unless_the_warehouse_changes() {
    let mut world = World::of(LakeTable::idle());
    world.settle_until(10.0);
    let faster = crate::planner::PlannerSettings {
        max_statements_per_second: 5.0,
        ..settings(catalog())
    };
    world
        .planner
        .reconfigure(Moment::from_seconds(10.0), faster);
    world.run_until(20.0);
    assert_eq!(
        (world.sent.len(), world.status_of("db.t").floor_snapshot),
        (0, Some(500))
    );

    let changed = CatalogSettings {
        filter: TableFilter {
            include: Vec::new(),
            exclude: globs(&["tmp.*"]),
        },
        policy: Policy {
            max_staleness: Some(seconds(77)),
            ..catalog().policy
        },
        ..catalog()
    };
    (world.planner).reconfigure(Moment::from_seconds(20.0), settings(changed));
    let status = world.status_of("db.t");
    assert_eq!(
        (status.floor_snapshot, status.max_staleness_seconds),
        (Some(500), Some(77.0))
    );
    world.run_until(40.0);
    assert_eq!(world.sent, []);

    let moved = CatalogSettings::new(CATALOG, Some("/elsewhere"));
    (world.planner).reconfigure(Moment::from_seconds(40.0), settings(moved));
    world.run_until(50.0);
    assert_eq!(world.reasons(), [Reason::Start]);
}

#[test]
fn a_fallback_branch_is_protected_by_refreshing_its_table() {
    let main = LakeTable {
        fallback_branches: vec!["rt".into()],
        ..LakeTable::idle()
    };
    let branch = LakeTable::streaming(10.0, keeping(5, Some(20), 3600));
    let mut world = World::new(catalog(), [("db.t", main), ("db.t$branch_rt", branch)]);
    world.run_until(1000.0);
    assert!(world.targets().iter().all(|target| *target == "db.t"));
    assert_all_within(&[world.table("db.t$branch_rt").least_headroom], 60.0..190.0);
    assert_eq!(
        world.told(|notice| matches!(notice, Notice::FloorExpired(..))),
        0
    );
}

#[test]
fn a_fallback_branch_is_read_as_of_its_main_tables_last_commit() {
    let main = LakeTable {
        fallback_branches: vec!["rt".into()],
        ..LakeTable::empty(Retention::default()).with_history(86_400.0)
    };
    let branch = LakeTable::streaming(10.0, keeping(5, Some(20), 3600));
    let mut world = World::new(catalog(), [("db.t", main), ("db.t$branch_rt", branch)]);
    world.run_until(100.0);
    assert_eq!(world.status_of("db.t$branch_rt").floor_snapshot, Some(500));
    world.run_until(300.0);
    assert_eq!(world.status_of("db.t$branch_rt").floor_snapshot, Some(1));
    let report = world.status_of("db.t").report;
    assert_eq!(report.verdict, Verdict::Unsafe);
    assert!(report.advice.unwrap().contains("queries fail"));
    let call = world.call_with(&["db.t"], |request| request.job_duration = Some(seconds(5)));
    assert!(matches!(
        world.wait_for(call),
        Err(BarrierError::ShortLived(_))
    ));
}

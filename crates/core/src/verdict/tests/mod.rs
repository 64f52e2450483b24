mod advice;
mod watched;

use std::time::Duration;

use super::*;
use crate::model::*;

fn keeping(min: u32, max: Option<u32>, seconds: u64) -> Retention {
    Retention {
        min,
        max,
        time_retained: Duration::from_secs(seconds),
    }
}

/// A table that holds snapshots from `earliest` on, made these many seconds apart.
fn holding(earliest: i64, gaps: &[f64], declared: Retention) -> Observation {
    let mut stamps = vec![Stamp {
        id: earliest,
        time_millis: 0,
    }];
    for gap in gaps {
        let last = stamps[stamps.len() - 1];
        stamps.push(Stamp {
            id: last.id + 1,
            time_millis: last.time_millis + (gap * 1000.0) as i64,
        });
    }
    let range = SnapshotRange {
        earliest: stamps[0],
        latest: stamps[gaps.len()],
        latest_fingerprint: 0,
    };
    let schema = SchemaFacts {
        id: 2,
        fingerprint: 0,
        declared,
        is_write_only: false,
        fallback_branches: Vec::new(),
    };
    Observation {
        state: TableState {
            schema,
            snapshots: Some(range),
            hint: None,
        },
        new_snapshots: stamps.split_off(stamps.len().saturating_sub(25)),
        rewritten: false,
        clues: Clues::default(),
    }
}

fn report(seen: &Observation, policy: &Policy) -> TableReport {
    let timeline = Timeline::new(seen, policy);
    describe(
        &"paimon".into(),
        &TableName::new("ods", "orders"),
        Some(&timeline),
        policy,
    )
}

fn short_queries() -> Policy {
    Policy {
        max_query_duration: Duration::from_secs(60),
        ..Policy::default()
    }
}

/// Seconds from the latest commit until the snapshot that was then `behind` it can expire.
fn expiry_in(seen: &Observation, behind: usize) -> f64 {
    let timeline = Timeline::new(seen, &Policy::default());
    let snapshot = seen.new_snapshots[seen.new_snapshots.len() - 1 - behind];
    let life = timeline.expires_after(snapshot, Duration::ZERO, &Policy::default());
    life.unwrap().as_secs_f64()
}

#[test]
fn a_table_that_holds_less_than_it_declares_is_judged_by_what_it_holds() {
    let report = report(
        &holding(709, &[10.0; 104], Retention::default()),
        &Policy::default(),
    );
    let expected = serde_json::json!({
        "catalog": "paimon", "database": "ods", "table": "orders",
        "latest_snapshot": 813, "earliest_snapshot": 709, "schema_id": 2,
        "declared": {"min": 10, "max": null, "time_retained_seconds": 3600},
        "retention_source": "observed",
        "commit_interval_seconds": 10.0, "lifetime_seconds": 1040.0, "interval_seconds": 56.0,
        "longest_safe_query_seconds": 823.0, "verdict": "ok", "advice": null, "fix": null,
        "alter_statement": null,
    });
    assert_eq!(serde_json::to_value(report).unwrap(), expected);
}

#[test]
fn the_verdict_follows_the_schema_while_nothing_has_expired_or_expiry_matches_it() {
    let young = holding(1, &[10.0; 3], Retention::default());
    let time_bound = holding(900, &[10.0; 359], Retention::default());
    let count_bound = holding(900, &[10.0; 199], keeping(10, Some(200), 3600));
    let daily = holding(900, &[86_400.0; 9], Retention::default());
    for seen in [young, time_bound, count_bound, daily] {
        let report = report(&seen, &Policy::default());
        assert_eq!(
            (report.retention_source, report.verdict),
            (Some(RetentionSource::Schema), Verdict::Ok)
        );
    }
}

#[test]
fn retention_is_the_stricter_of_the_schemas_and_the_configurations() {
    let seen = holding(1, &[10.0; 12], keeping(5, Some(50), 3600));
    let with_max = |max| {
        let retention = RetentionOptions {
            max: Some(max),
            ..Default::default()
        };
        let report = report(
            &seen,
            &Policy {
                retention,
                ..Policy::default()
            },
        );
        (
            report.retention_source.unwrap(),
            report.lifetime_seconds.unwrap(),
        )
    };
    assert_eq!(with_max(20), (RetentionSource::Config, 190.0));
    assert_eq!(with_max(3), (RetentionSource::Config, 20.0));
    assert_eq!(with_max(80), (RetentionSource::Schema, 490.0));
}

#[test]
fn a_snapshot_outlives_min_commits_however_old_it_is() {
    assert_eq!(
        expiry_in(&holding(1, &[100.0; 30], keeping(10, None, 1)), 4),
        6.5 * 100.0
    );
}

#[test]
fn compactions_count_as_commits_and_silences_do_not_slow_the_cadence() {
    let cadence = |gaps: &[f64]| {
        report(&holding(1, gaps, Retention::default()), &Policy::default()).commit_interval_seconds
    };
    assert_eq!(cadence(&[10.0, 0.0].repeat(8)), Some(5.0));
    assert_eq!(
        cadence(&[10.0, 10.0, 10.0, 7200.0, 10.0, 10.0, 10.0, 10.0]),
        Some(10.0)
    );
    assert_eq!(cadence(&[]), None);
}

#[test]
fn committers_whose_clocks_differ_do_not_lengthen_a_life() {
    let alternating = [70.0, -50.0].repeat(30);
    let every_fifth = [70.0, -50.0, 10.0, 10.0, 10.0].repeat(12);
    for gaps in [alternating, every_fifth] {
        for start in 0..2 {
            let seen = holding(900, &gaps[start..start + 59], keeping(10, Some(60), 3600));
            let report = report(&seen, &Policy::default());
            let life = report.lifetime_seconds.unwrap();
            assert!((530.0..=590.0).contains(&life), "{life}");
            assert_eq!(report.verdict, Verdict::Unsafe);
        }
    }
}

#[test]
fn a_pause_among_snapshots_that_were_not_read_is_left_out_too() {
    let mut gaps = [5.0; 24];
    (gaps[8], gaps[20]) = (100.0, 100.0);
    let mut seen = holding(50, &gaps, keeping(25, Some(25), 36_000));
    seen.new_snapshots.drain(3..15);
    let cadence = super::cadence::Cadence::measure(&seen.new_snapshots).unwrap();
    assert_eq!(cadence.typical.as_secs_f64(), 5.0);
}

#[test]
fn a_small_step_back_does_not_make_two_long_gaps_of_a_jump_forward() {
    let life = |gaps: &[f64]| expiry_in(&holding(50, gaps, keeping(6, Some(6), 36_000)), 0);
    let steady = life(&[5.0; 6]);
    assert_eq!(life(&[5.0, 3600.0, 5.0, 5.0, -12.0, 5.0]), steady);
}

#[test]
fn the_committer_whose_clock_is_ahead_expires_by_age_that_much_sooner() {
    let seen = holding(1, &[70.0, -50.0].repeat(6), keeping(1, None, 900));
    let life = report(&seen, &Policy::default()).lifetime_seconds;
    assert_eq!(life, Some(900.0 - 60.0 - 10.0));
}

#[test]
fn life_counts_from_the_successor_so_min_1_can_make_it_zero() {
    let report = report(
        &holding(1, &[86_400.0; 3], keeping(1, None, 3600)),
        &Policy::default(),
    );
    assert_eq!(
        (report.lifetime_seconds, report.verdict),
        (Some(0.0), Verdict::Unsafe)
    );
    assert!(
        report
            .advice
            .unwrap()
            .contains("SET ('snapshot.num-retained.min' = '2');")
    );
}

#[test]
fn the_verdict_is_ok_tight_or_unsafe_by_the_interval_that_safety_needs() {
    let judged = |max: u32| {
        let report = report(
            &holding(1, &[10.0; 5], keeping(2, Some(max), 3600)),
            &short_queries(),
        );
        (
            report.verdict,
            report.interval_seconds.unwrap(),
            report.advice.is_some(),
        )
    };
    assert_eq!(judged(100), (Verdict::Ok, 56.0, false));
    assert_eq!(judged(13), (Verdict::Ok, 28.0, false));
    assert_eq!(judged(12), (Verdict::Tight, 24.0, true));
    assert_eq!(judged(7), (Verdict::Unsafe, 12.0, true));
    assert_eq!(judged(2), (Verdict::Unsafe, 5.0, true));
}

#[test]
fn the_strictest_override_sets_the_interval_of_a_catalog_with_no_warehouse() {
    let mut catalog = CatalogSettings::new("paimon", None);
    catalog.policy.max_staleness = None;
    assert_eq!(blind_interval(&catalog), Duration::from_secs(3600 / 3 - 4));
    let patch = PolicyPatch {
        max_query_duration: Some(Duration::from_secs(2700)),
        ..Default::default()
    };
    catalog.overrides.push(Override {
        pattern: Glob::new("ods.*").unwrap(),
        patch,
    });
    assert_eq!(
        blind_interval(&catalog),
        Duration::from_secs(3600 - 2700 - 4)
    );
}

#[test]
fn absurd_ids_and_stamps_do_not_overflow() {
    let extremes = [i64::MIN, -1, 0, 1, i64::MAX];
    for (first, second) in extremes.into_iter().flat_map(|a| extremes.map(|b| (a, b))) {
        let mut seen = holding(1, &[1.0], keeping(1, Some(u32::MAX), u64::MAX));
        let mut timeline = Timeline::new(&seen, &Policy::default());
        let floor = timeline.latest().unwrap();
        seen.new_snapshots = vec![
            Stamp {
                id: 3,
                time_millis: first,
            },
            Stamp {
                id: i64::MAX,
                time_millis: second,
            },
        ];
        seen.state.snapshots.as_mut().unwrap().latest = seen.new_snapshots[1];
        timeline.absorb(seen.clone(), &Policy::default());
        timeline.expires_after(floor, Duration::MAX, &Policy::default());
        assert_eq!(
            report(&seen, &Policy::default()).latest_snapshot,
            Some(i64::MAX)
        );
    }
}

#[test]
fn an_override_of_another_key_does_not_hide_the_shortest_retention() {
    let mut catalog = CatalogSettings::new("paimon", None);
    let (mut brief, mut fresh) = (PolicyPatch::default(), PolicyPatch::default());
    brief.retention.time_retained = Some(Duration::from_secs(90));
    fresh.max_staleness = Some(Some(Duration::from_secs(10)));
    for (pattern, patch) in [("rt.*", brief), ("ods.*", fresh)] {
        let pattern = Glob::new(pattern).unwrap();
        catalog.overrides.push(Override { pattern, patch });
        let (report, _) = blind_report(&catalog);
        assert_eq!(
            (report.verdict, report.lifetime_seconds),
            (Verdict::Unsafe, Some(90.0))
        );
    }
    assert_eq!(blind_interval(&catalog), Duration::from_secs(6));
}

//! There is more work than a budget allows, refreshd restarts, or a catalog hangs.

use std::time::Duration;

use super::scene::{S3_HANGS, Scene, at};
use crate::sim::dag;
use crate::sim::faults::record::Cached;
use crate::sim::faults::scenario::{DorisFault, Incident};
use crate::sim::faults::writer::keeping;
use crate::sim::storage::Symptom;
use refreshd_core::model::{BudgetKind, DorisErrorKind, RefreshScope, Verdict};
use refreshd_core::planner::Beginning;

#[test]
fn a_short_request_budget_fails_no_query() {
    let mut scene = Scene::lasting(400.0);
    scene.watch_busy(300, 85).max_requests_per_second = Some(30.0);
    scene.play().assert_no_query_fails();
}

#[test]
fn more_unsafe_tables_than_statements_fail_no_query_and_the_shortage_is_shown() {
    let mut scene = Scene::lasting(150.0);
    scene.watch_busy(600, 55);
    scene.status_seconds = vec![100.0, 125.0, 150.0];
    let played = scene.play();
    played.assert_no_query_fails();
    assert!(
        played.statuses[2]
            .tables
            .iter()
            .all(|it| it.report.verdict == Verdict::Unsafe)
    );
    assert!(played.shows_shortage(BudgetKind::Statements));
}

#[test]
fn another_job_that_expires_every_table_is_answered_with_catalog_refreshes() {
    let mut scene = Scene::lasting(220.0);
    let writers = (0..600).map(|_| {
        let mut writer = scene.writer(5.0, 62, keeping(60), 160.0);
        (0..2).for_each(|_| writer.history.expire(at(160.0), keeping(2)));
        writer.commit_until(at(220.0), &mut scene.rng);
        writer
    });
    let writers = writers.collect();
    scene.watch(writers);
    let played = scene.play();
    assert!(played.failed_seconds(160.0) > 0.0);
    assert!(played.catalog_refreshes(160.0..185.0) >= 1);
    assert_eq!(played.failed_seconds(185.0), 0.0);
}

#[test]
fn slow_statements_make_it_a_catalog_timer() {
    let mut scene = Scene::lasting(500.0);
    scene.scenario.doris.statement_seconds = 1.0..1.0;
    scene.watch_busy(200, 300);
    let played = scene.play();
    played.assert_no_query_fails();
    let refreshes = played.catalog_refreshes(80.0..500.0);
    assert!((7..=10).contains(&refreshes), "{refreshes}");
}

#[test]
fn many_overloaded_catalogs_on_a_slow_master_all_have_their_turn_in_time() {
    use RefreshScope::{Auto, Catalog};
    for (catalogs, statement) in [(12, 2.0), (10, 4.0)] {
        for (scope, is_storage_down) in [(Auto, false), (Auto, true), (Catalog, false)] {
            let mut scene = Scene::lasting(300.0);
            scene.scenario.doris.statement_seconds = statement..statement;
            for _ in 0..catalogs {
                scene.watch_busy(8, 85).refresh_scope = scope;
            }
            if is_storage_down {
                scene.in_storage(120.0, "", S3_HANGS);
            }
            let failed = scene.play().failed_seconds(60.0);
            assert_eq!(failed, 0.0, "{statement} s, {scope:?}, {is_storage_down}");
        }
    }
}

#[test]
fn many_catalogs_with_a_refused_table_on_a_slow_master_all_have_their_turn_in_time() {
    let mut scene = Scene::lasting(600.0);
    scene.scenario.doris.statement_seconds = 2.0..2.0;
    for table in 0..12 {
        scene.watch_busy(1, 85);
        scene.in_doris(
            0.0..600.0,
            DorisFault::RefusedTable(table, DorisErrorKind::Refused),
        );
    }
    assert_eq!(scene.play().failed_seconds(60.0), 0.0);
}

#[test]
fn a_catalog_that_could_use_every_statement_leaves_no_other_stale() {
    let mut scene = Scene::lasting(400.0);
    scene.scenario.settings.max_statements_per_second = 0.25;
    scene.watch_busy(1, 10).policy.min_refresh_interval = Duration::from_secs(1);
    scene.in_storage(100.0, "", Symptom::Errors(1.0));
    let quiet = scene.writer(60.0, 62, keeping(60), 400.0);
    scene.watch(vec![quiet]);
    let worst = scene.play().worst_staleness(1..2);
    assert!(worst <= 60.0, "{worst} s");
}

#[test]
fn a_start_costs_each_of_several_catalogs_one_refresh() {
    let mut scene = Scene::lasting(120.0);
    scene.scenario.settings.max_statements_per_second = 1.0;
    for _ in 0..3 {
        let writers = scene.idle(100);
        scene.watch(writers).max_requests_per_second = None;
    }
    let played = scene.play();
    assert_eq!(played.catalog_refreshes(0.0..120.0), 3);
    // The hourly refresh is spread out, so a thirtieth of the tables have theirs.
    assert!(played.refreshes(0.0..120.0).len() <= 3 + 20);
}

#[test]
fn a_kill_fails_no_query() {
    let mut scene = Scene::lasting(280.0);
    scene.watch_busy(300, 105);
    scene.scenario.settings.max_statements_per_second = 5.0;
    // At three different points between two refreshes.
    for second in [70.0, 150.0, 190.0] {
        scene.inject(
            second,
            Incident::Restart(Beginning::Start, Duration::from_secs(1)),
        );
    }
    scene.play().assert_no_query_fails();
}

#[test]
fn a_reload_of_the_configuration_fails_no_query_and_keeps_every_floor() {
    let mut scene = Scene::lasting(220.0);
    scene.watch_busy(300, 105);
    scene.scenario.settings.max_statements_per_second = 5.0;
    scene.inject(139.99, Incident::Reconfigure);
    scene.status_seconds = vec![140.0];
    let played = scene.play();
    played.assert_no_query_fails();
    assert!(
        played.statuses[0]
            .tables
            .iter()
            .all(|it| it.floor_snapshot.is_some())
    );
}

#[test]
fn a_catalog_whose_refreshes_hang_harms_no_other() {
    let mut scene = Scene::lasting(300.0);
    scene.watch_busy(50, 85);
    scene.watch_busy(50, 85);
    scene.in_doris(30.0..300.0, DorisFault::HungCatalog(0));
    let played = scene.play();
    let dead = played
        .cx
        .record
        .cached
        .iter()
        .filter(|it| played.dead_seconds(it) > 0.0);
    let (hung, healthy): (Vec<&Cached>, Vec<_>) = dead.partition(|it| it.table < 50);
    assert!(!hung.is_empty() && healthy.is_empty(), "{healthy:?}");
}

#[test]
fn a_dag_over_too_many_tables_is_served_or_reported() {
    let mut scene = Scene::lasting(250.0);
    let every_table = dag(["*.*".into()]);
    scene.watch_busy(300, 400).dags.push(every_table);
    scene.scenario.settings.max_statements_per_second = 4.0;
    scene.status_seconds = vec![125.0, 245.0];
    let played = scene.play();
    let worst = [120.0, 240.0].map(|firing| {
        let is_read = |it: &&Cached| (it.stored..it.dropped).contains(&at(firing + 3.0));
        let read = played.cx.record.cached.iter().filter(is_read);
        read.map(|it| played.staleness(it, at(firing)))
            .fold(0.0, f64::max)
    });
    let is_reported = played.shows_shortage(BudgetKind::Statements);
    assert!(
        worst.iter().all(|&it| it < 10.0) || is_reported,
        "{worst:?}"
    );
}

#[test]
fn with_table_scope_and_too_few_statements_short_lived_tables_starve_no_other() {
    let mut scene = Scene::lasting(900.0);
    let mut writers = scene.busy(40, 60);
    writers.extend(scene.busy(5, 3600));
    writers.extend(scene.idle(15));
    scene.watch(writers).refresh_scope = RefreshScope::Table;
    scene.scenario.settings.max_statements_per_second = 0.5;
    assert!(scene.play().worst_staleness(40..45) < 130.0);
}

#[test]
fn tables_that_a_slow_start_has_not_reached_are_refreshed_as_often_as_those_that_it_has() {
    let mut scene = Scene::lasting(200.0);
    scene.watch_busy(100, 100).max_requests_per_second = Some(10.0);
    assert!(scene.play().worst_staleness(0..100) < 35.0);
}

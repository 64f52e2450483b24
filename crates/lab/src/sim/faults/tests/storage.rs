//! Storage is silent, slow or gone.

use std::collections::BTreeSet;
use std::time::Duration;

use super::scene::{S3_HANGS, Scene, at};
use crate::sim::faults::writer::Writer;
use crate::sim::storage::Symptom;
use refreshd_core::model::{BudgetKind, RefreshScope, Retention, Status, Verdict};

fn count(status: &Status, verdict: Verdict) -> usize {
    status
        .tables
        .iter()
        .filter(|it| it.report.verdict == verdict)
        .count()
}

#[test]
fn when_storage_stops_answering_no_query_fails_and_the_status_blames_it() {
    let mut scene = Scene::lasting(360.0);
    scene.watch_busy(600, 85);
    scene.in_storage(120.0, "", S3_HANGS);
    scene.status_seconds = vec![240.0, 300.0, 360.0];
    let played = scene.play();
    played.assert_no_query_fails();
    assert!(!played.shows_shortage(BudgetKind::Requests));
    for status in &played.statuses {
        assert_eq!(count(status, Verdict::Unreadable), 600);
        assert!(status.catalogs[0].error.is_some());
    }
}

#[test]
fn a_mount_that_leaves_an_empty_folder_drops_no_table() {
    let mut scene = Scene::lasting(400.0);
    scene.watch_busy(100, 85);
    scene.in_storage(100.0, "", Symptom::LostMount);
    [101.0, 250.0]
        .into_iter()
        .for_each(|second| scene.call(second, []));
    scene.status_seconds = vec![300.0, 400.0];
    let played = scene.play();
    played.assert_no_query_fails();
    assert!((0..2).all(|call| played.report(call).0.scope.is_some()));
    for status in &played.statuses {
        assert_eq!(count(status, Verdict::Unwatched), 100);
        assert!(status.catalogs[0].error.is_some());
    }
}

#[test]
fn with_storage_down_from_the_start_table_scope_refreshes_what_doris_lists() {
    for symptom in [Symptom::Errors(1.0), S3_HANGS] {
        let mut scene = Scene::lasting(60.0);
        scene.watch_busy(50, 600).refresh_scope = RefreshScope::Table;
        scene.in_storage(0.0, "", symptom);
        let refreshed = BTreeSet::from_iter(scene.play().refreshes(0.0..60.0));
        assert_eq!(refreshed.len(), 50, "{symptom:?}");
    }
}

#[test]
fn a_slow_first_listing_makes_no_table_unwatched() {
    let mut scene = Scene::lasting(100.0);
    scene.watch_busy(5, 600);
    scene.in_storage(0.0, "", Symptom::Delays(Duration::from_secs(8)));
    scene.status_seconds = (1..100).map(f64::from).collect();
    let played = scene.play();
    assert!(
        played
            .statuses
            .iter()
            .all(|it| count(it, Verdict::Unwatched) == 0)
    );
    assert_eq!(played.statuses[98].tables.len(), 5);
}

#[test]
fn a_table_that_is_made_where_a_lost_mount_hides_it_is_found_through_doris() {
    for scope in [RefreshScope::Auto, RefreshScope::Table] {
        let mut scene = Scene::lasting(400.0);
        let mut new = Writer::create(at(100.0), 10.0, Retention::default(), false);
        new.commit_until(at(400.0), &mut scene.rng);
        scene.watch(vec![new]).refresh_scope = scope;
        scene.in_storage(50.0, "ods.db", Symptom::LostMount);
        assert!(scene.play().worst_staleness(0..1) < 60.0);
    }
}

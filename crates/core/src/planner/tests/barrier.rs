//! The barrier. The fault simulation checks its promise over random interleavings.

use super::lake::{LakeTable, keeping};
use super::world::*;
use crate::model::*;

fn settled(count: usize) -> World {
    let mut world = World::new(catalog(), many(count, &LakeTable::idle()));
    world.settle_until(200.0);
    world
}

fn is_fresh(world: &World, by: f64) -> bool {
    world.tables.values().all(|table| {
        table
            .pins
            .iter()
            .any(|(at, pin)| *at <= by + 1e-6 && *pin == table.latest())
    })
}

#[test]
fn with_nothing_changed_no_refresh_is_sent() {
    let mut world = settled(5);
    let call = world.call(&[]);
    let report = world.wait_for(call).unwrap();
    assert_eq!(
        (world.sent.len(), report.scope, report.tables_checked),
        (0, None, 5)
    );
}

#[test]
fn callers_share_the_work() {
    let mut world = settled(50);
    ["db.t00001", "db.t00002", "db.t00003"]
        .into_iter()
        .for_each(|table| world.commit(table));
    let mut calls = Vec::new();
    for _ in 0..200 {
        calls.push(world.call(&[]));
        world.run_until(world.now + 0.005);
    }
    for call in calls {
        world.wait_for(call).unwrap();
        assert!(is_fresh(&world, world.answers[&call].0));
    }
    assert_eq!(
        world.targets(),
        ["db.t00001", "db.t00002", "db.t00003"].repeat(2)
    );
}

#[test]
fn only_a_poll_started_after_the_call_counts() {
    let mut world = settled(1);
    while world.polls.is_empty() {
        world.run_until(world.now + 0.002);
    }
    world.commit("db.t00000");
    let call = world.call(&["db.t00000"]);
    assert_eq!(world.wait_for(call).unwrap().refreshed, ["db.t00000"]);
    assert!(is_fresh(&world, world.answers[&call].0));
}

#[test]
fn a_refresh_already_in_flight_does_not_count_and_min_refresh_interval_does_not_apply() {
    let mut world = World::of(LakeTable::idle());
    world.statement_latency = 1.0;
    world.run_until(2.5);
    world.commit("db.t");
    let call = world.call(&[]);
    world.wait_for(call).unwrap();
    assert_eq!(
        world.reasons(),
        [Reason::Start, Reason::Barrier, Reason::Barrier]
    );
    assert_all_within(&world.gaps_of("db.t"), 1.0..1.5);
}

#[test]
fn a_table_created_or_altered_just_before_the_call_is_covered() {
    let mut world = settled(1);
    world.tables.insert("db.new".into(), LakeTable::idle());
    world.table("db.t00000").schema_id += 1;
    let call = world.call(&["db.*"]);
    let report = world.wait_for(call).unwrap();
    assert_eq!(report.refreshed, ["db.new", "db.t00000"]);
    assert_eq!(report.warnings, [""; 0]);
}

#[test]
fn a_rollback_comes_with_a_warning_about_paimons_cache() {
    let mut world = settled(1);
    world.table("db.t00000").held.pop_back();
    let call = world.call(&[]);
    let warning = &world.wait_for(call).unwrap().warnings[0];
    assert!(warning.contains("followed by REFRESH CATALOG"), "{warning}");
}

#[test]
fn a_read_from_before_the_call_cannot_excuse_a_re_created_table_as_dropped() {
    let mut world = settled(1);
    world.tables.clear();
    world.storage_latency = 16.0;
    while world.polls.is_empty() {
        world.run_until(world.now + 0.1);
    }
    world.tables.insert("db.t00000".into(), LakeTable::idle());
    let call = world.call(&["db.t00000"]);
    world.wait_for(call).unwrap();
    assert!(is_fresh(&world, world.answers[&call].0));
}

#[test]
fn unreadable_counts_as_changed() {
    let mut world = settled(2);
    world.table("db.t00001").is_unreadable = true;
    let call = world.call(&[]);
    assert_eq!(world.wait_for(call).unwrap().refreshed, ["db.t00001"]);
    assert_all_within(&world.times_of("db.t00001"), 200.0..200.3);
}

#[test]
fn the_answer_waits_for_a_late_follower_and_names_a_dead_one() {
    let mut world = settled(1);
    world.replay_delay = 5.0;
    let frontends = vec![
        ("late:9030".into(), Replay::Confirmed(seconds(5))),
        ("dead:9030".into(), Replay::Dead),
    ];
    world.commit("db.t00000");
    let call = world.call(&[]);
    world.run_until(201.0);
    world.next_sync = Some(SyncReport {
        frontends,
        ..Default::default()
    });
    let report = world.wait_for(call).unwrap();
    assert_eq!(
        (&*report.confirmed_frontends[0], &*report.dead_frontends[0]),
        ("late:9030", "dead:9030")
    );
    assert!(is_fresh(&world, world.answers[&call].0));
}

#[test]
fn an_election_is_ridden_out() {
    let mut world = settled(1);
    let mut failures = 0..4;
    world.refuse = Box::new(move |_| failures.next().map(|_| DorisErrorKind::Unavailable));
    world.next_sync = Some(SyncReport {
        master_changed: true,
        ..Default::default()
    });
    world.commit("db.t00000");
    let call = world.call(&[]);
    world.wait_for(call).unwrap();
    assert_eq!(world.sent.len(), 4 + 1 + 2);
}

#[test]
fn a_timeout_names_its_cause() {
    let mut world = settled(1);
    world.refuse = Box::new(|_| Some(DorisErrorKind::Unavailable));
    world.commit("db.t00000");
    let call = world.call(&[]);
    assert!(
        matches!(world.wait_for(call), Err(BarrierError::TimedOut(why)) if why.contains("Unavailable"))
    );
    assert_all_within(&[world.answers[&call].0], 250.0..250.1);
}

#[test]
fn a_refusal_fails_only_the_callers_that_need_the_table() {
    let mut world = settled(2);
    world.refuse = Box::new(|target| (target != "db.t00001").then_some(DorisErrorKind::Refused));
    world.commit("db.t00000");
    world.commit("db.t00001");
    let (refused, served) = (world.call(&[]), world.call(&["db.t00001"]));
    assert!(
        matches!(world.wait_for(refused), Err(BarrierError::Refused(why)) if why.contains("Doris refused"))
    );
    world.wait_for(served).unwrap();
}

#[test]
fn the_catalog_is_used_when_table_by_table_would_take_more_than_a_few_seconds() {
    for (count, scope, statements) in [(25, Scope::Table, 50), (35, Scope::Catalog, 1)] {
        let mut world = settled(count);
        (world.tables.values_mut()).for_each(|table| table.commit(200.0));
        let call = world.call(&[]);
        assert_eq!(world.wait_for(call).unwrap().scope, Some(scope));
        assert!(is_fresh(&world, world.answers[&call].0) && world.now < 204.0);
        let for_barrier = world.sent.iter().filter(|it| it.reason == Reason::Barrier);
        assert!(for_barrier.count() <= statements);
    }
}

#[test]
fn a_barriers_refresh_does_not_settle_its_table() {
    let mut world = settled(1);
    world.commit("db.t00000");
    world.call(&[]);
    world.run_until(1000.0);
    assert_eq!(
        world.reasons(),
        [Reason::Barrier, Reason::Barrier, Reason::Settle]
    );
}

#[test]
fn a_pattern_that_covers_an_excluded_table_says_that_it_left_it_out() {
    let mut catalog = catalog();
    catalog.filter.exclude = globs(&["db.t00001"]);
    let mut world = World::new(catalog, many(2, &LakeTable::idle()));
    world.run_until(100.0);
    for (pattern, warns) in [(&[][..], true), (&["db.*"], true), (&["db.*0"], false)] {
        let call = world.call(pattern);
        let warnings = world.wait_for(call).unwrap().warnings.concat();
        assert_eq!(warnings.contains("excludes db.t00001"), warns, "{warnings}");
    }
}

#[test]
fn a_database_of_over_a_thousand_tables_needs_no_catalog_refresh() {
    let mut world = settled(1001);
    world.commit("db.t00000");
    let changed = world.call(&["db.t00000"]);
    assert_eq!(world.wait_for(changed).unwrap().warnings, [""; 0]);
    assert_eq!(world.targets(), ["db.t00000"; 2]);
}

#[test]
fn with_no_warehouse_every_call_refreshes_the_catalog() {
    let mut world = World::new(
        CatalogSettings {
            warehouse: None,
            ..catalog()
        },
        many(0, &LakeTable::idle()),
    );
    world.settle_until(100.0);
    let calls = [world.call(&["any.table"]), world.call(&[])];
    assert!(calls.into_iter().all(|call| world.wait_for(call).is_ok()));
    assert_eq!(
        (world.targets(), world.reasons()),
        (vec!["*"], vec![Reason::Barrier])
    );
}

#[test]
fn a_job_that_would_outlast_its_snapshots_is_refused_with_the_fix() {
    let mut world = World::of(LakeTable::streaming(10.0, keeping(5, Some(20), 3600)));
    world.settle_until(20.0);
    let long = world.call_with(&[], |request| request.job_duration = Some(seconds(2400)));
    let Err(BarrierError::ShortLived(tables)) = world.wait_for(long) else {
        panic!("not refused")
    };
    assert!(
        tables[0]
            .advice
            .contains("'snapshot.num-retained.max' = '6600'"),
        "{}",
        tables[0].advice
    );
    assert_eq!(world.sent, []);
    let short = world.call_with(&[], |request| request.job_duration = Some(seconds(100)));
    world.wait_for(short).unwrap();
}

#[test]
fn a_short_life_can_be_a_warning_instead() {
    let mut world = World::of(LakeTable::streaming(10.0, keeping(5, Some(20), 3600)));
    world.settle_until(20.0);
    let [warned, refused] = [OnShortLife::Warn, OnShortLife::Fail].map(|choice| {
        world.call_with(&[], |request| {
            (request.job_duration, request.on_short_life) = (Some(seconds(2400)), choice);
        })
    });
    let report = world.wait_for(warned).unwrap();
    assert_eq!(report.refreshed, ["db.t"]);
    assert!(report.warnings[0].starts_with("db.t may not last"));
    assert!(matches!(
        world.wait_for(refused),
        Err(BarrierError::ShortLived(_))
    ));
}

#[test]
fn a_table_that_cannot_be_seen_lasts_as_long_as_the_configuration_says() {
    let mut catalog = catalog();
    catalog.policy.retention.time_retained = Some(seconds(600));
    let mut world = World::new(catalog, [("db.t", LakeTable::idle())]);
    world.doris_listing.tables = vec![name("db.t"), name("db.elsewhere")];
    world.settle_until(20.0);
    let [long, short] = [700, 500]
        .map(|job| world.call_with(&["db.elsewhere"], |it| it.job_duration = Some(seconds(job))));
    let Err(BarrierError::ShortLived(tables)) = world.wait_for(long) else {
        panic!("not refused")
    };
    assert_eq!(
        (&*tables[0].table, tables[0].lifetime_seconds),
        ("db.elsewhere", 600.0)
    );
    world.wait_for(short).unwrap();
}

#[test]
fn an_unknown_catalog_or_table_is_not_found_but_case_is_forgiven() {
    let mut world = settled(1);
    let calls = [
        world.call(&["db.t00000", "db.typo"]),
        world.call(&["x.*"]),
        world.call_with(&[], |r| r.catalog = "hive".into()),
    ];
    assert!(
        calls
            .into_iter()
            .all(|call| matches!(world.wait_for(call), Err(BarrierError::NotFound(_))))
    );
    let call = world.call(&["DB.T00000"]);
    assert_eq!(world.wait_for(call).unwrap().tables_checked, 1);
}

#[test]
fn a_wildcard_in_doris_spelling_names_every_table_of_any_case() {
    let tables = ["ods.order_a", "ods.Order_b"].map(|name| (name, LakeTable::idle()));
    let mut world = World::new(catalog(), tables);
    world.settle_until(100.0);
    let call = world.call(&["ods.order_*"]);
    assert_eq!(world.wait_for(call).unwrap().tables_checked, 2);
}

#[test]
fn storage_is_waited_for_a_few_seconds_and_then_the_catalog_is_refreshed() {
    for (latency, scope) in [(1.0, None), (9.0, Some(Scope::Catalog))] {
        let mut world = settled(1);
        world.storage_latency = latency;
        let call = world.call(&[]);
        assert_eq!(world.wait_for(call).unwrap().scope, scope);
        assert!(world.now < 204.0);
    }
}

#[test]
fn a_caller_that_leaves_frees_its_place_and_the_others_are_served() {
    let mut world = settled(1);
    world.load_time = 1.0;
    world.commit("db.t00000");
    let calls = [world.call(&[]), world.call(&[]), world.call(&[])];
    world.run_until(world.now + 0.5);
    let left = [calls[0], calls[1]].into();
    world.tell(crate::planner::Event::CallersLeft(left));
    world.run_until(world.now + 0.1);
    assert_eq!(world.status().waiting_barriers, 1);
    world.wait_for(calls[2]).unwrap();
    assert!(is_fresh(&world, world.answers[&calls[2]].0));
}

#[test]
fn calls_past_the_limit_are_turned_away() {
    let mut world = settled(1);
    world.commit("db.t00000");
    let calls: Vec<_> = (0..=MAX_WAITING_BARRIERS)
        .map(|_| world.call(&[]))
        .collect();
    assert_eq!(
        world.wait_for(calls[MAX_WAITING_BARRIERS]),
        Err(BarrierError::TooManyWaiting)
    );
    assert!(
        calls[..MAX_WAITING_BARRIERS]
            .iter()
            .all(|call| world.wait_for(*call).is_ok())
    );
}

#[test]
fn after_a_barrier_its_tables_are_left_alone_for_one_window() {
    let mut catalog = catalog();
    catalog.policy.max_staleness = Some(seconds(10));
    let mut world = World::new(
        catalog,
        [("db.t", LakeTable::streaming(1.0, Retention::default()))],
    );
    world.run_until(100.0);
    let call = world.call(&[]);
    world.wait_for(call).unwrap();
    let answered_at = world.answers[&call].0;
    world.sent.clear();
    world.run_until(200.0);
    assert_all_within(&[world.sent[0].at - answered_at], 29.9..30.1);
}

#[test]
fn a_call_that_has_ended_gets_no_second_refresh() {
    let mut world = World::of(LakeTable::streaming(10.0, Retention::default()));
    world.settle_until(100.0);
    world.load_time = 1.5;
    let call = world.call_with(&[], |request| request.timeout = seconds(1));
    assert!(matches!(
        world.wait_for(call),
        Err(BarrierError::TimedOut(_))
    ));
    world.run_until(150.0);
    assert_eq!(world.reasons(), [Reason::Barrier]);
}

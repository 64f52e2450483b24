//! The planner, broken on purpose, to show that each of the judge's rules can fail.

use std::sync::Arc;
use std::time::Duration;

use crate::sim::faults::process::Tampering;
use crate::sim::faults::random::scenario;
use crate::sim::faults::{Kind, Rule, play};
use refreshd_core::model::{Moment, RefreshScope, Replay};
use refreshd_core::planner::{Action, Event};

/// Some seed of this kind must break the rule with the tampering, and keep it without.
#[track_caller]
fn assert_caught(rule: Rule, of_kind: Kind, break_it: impl FnOnce(&mut Tampering)) {
    let mut tampering = Tampering::NONE;
    break_it(&mut tampering);
    let catches = |seed| {
        let scenario = scenario(seed);
        let breaks = |tampering| play(&scenario, tampering, None).violations.breaks(rule);
        breaks(tampering) && !breaks(Tampering::NONE)
    };
    let seeds = (0..).filter(|&seed| Kind::of_seed(seed) == of_kind);
    assert!(seeds.take(200).any(catches), "no seed broke {rule:?}");
}

#[test]
fn a_few_seconds_too_much_staleness_are_caught() {
    assert_caught(Rule::Staleness, Kind::None, |planner| {
        planner.settings = |settings| {
            let limit = &mut settings.catalogs[0].policy.max_staleness;
            *limit = limit.map(|it| it + Duration::from_secs(6));
        };
    });
}

#[test]
fn refreshing_short_lived_snapshots_too_rarely_is_caught() {
    assert_caught(Rule::Staleness, Kind::ShortLives, |planner| {
        planner.settings = |settings| settings.catalogs[0].policy.min_refresh_interval *= 3;
    });
}

#[test]
fn doing_without_the_catalog_refresh_is_caught() {
    assert_caught(Rule::Staleness, Kind::RefusedTable, |planner| {
        planner.settings = |settings| settings.catalogs[0].refresh_scope = RefreshScope::Table;
    });
}

#[test]
fn a_floor_reported_one_too_high_is_caught() {
    assert_caught(Rule::Floor, Kind::None, |planner| {
        planner.status = |status| {
            for table in &mut status.tables {
                table.floor_snapshot = table.floor_snapshot.map(|floor| floor + 1);
            }
        };
    });
}

#[test]
fn ignoring_settle_time_is_caught() {
    assert_caught(Rule::Floor, Kind::ShortLives, |planner| {
        planner.settings = |settings| settings.catalogs[0].policy.settle_time = Duration::ZERO;
    });
}

#[test]
fn trusting_a_deposed_master_is_caught() {
    assert_caught(Rule::Floor, Kind::MasterChange, |planner| {
        planner.event = |event| {
            if let Event::Synced(_, Ok(report)) = event {
                report.master_changed = false;
            }
        };
    });
}

#[test]
fn not_waiting_for_a_late_follower_is_caught() {
    for rule in [Rule::Floor, Rule::Barrier] {
        assert_caught(rule, Kind::Follower, |planner| {
            planner.event = |event| {
                if let Event::Synced(_, Ok(report)) = event {
                    report
                        .frontends
                        .retain(|(_, fe)| !matches!(fe, Replay::Unconfirmed(_)));
                }
            };
        });
    }
}

#[test]
fn taking_a_failed_refresh_for_done_is_caught() {
    assert_caught(Rule::Floor, Kind::RefusedTable, |planner| {
        planner.event = |event| {
            if let Event::Refreshed(_, result) = event {
                *result = Ok(Default::default());
            }
        };
    });
}

#[test]
fn refreshing_without_opening_is_caught() {
    for rule in [Rule::Staleness, Rule::Floor] {
        assert_caught(rule, Kind::SkippedReplay, |client| client.opens = false);
    }
}

#[test]
fn counting_an_fe_that_had_not_opened_the_table_is_caught() {
    assert_caught(Rule::Floor, Kind::SkippedReplay, |planner| {
        planner.event = |event| {
            if let Event::Refreshed(_, Ok(report)) = event {
                report.unopened.clear();
            }
        };
    });
}

#[test]
fn a_200_for_a_call_that_failed_is_caught() {
    assert_caught(Rule::Barrier, Kind::Statements, |planner| {
        planner.actions = |actions| {
            for action in actions {
                if let Action::Answer(_, answer @ Err(_)) = action {
                    *answer = Ok(Arc::default());
                }
            }
        };
    });
}

#[test]
fn ignoring_a_dag_or_its_window_is_caught() {
    assert_caught(Rule::FanOut, Kind::None, |planner| {
        planner.event = |event| {
            if let Event::DagScheduled(_, _, at) = event {
                *at += Duration::from_secs(3600);
            }
        };
    });
    assert_caught(Rule::FanOut, Kind::None, |planner| {
        planner.settings = |settings| settings.catalogs[0].policy.fanout_window /= 10;
    });
}

#[test]
fn loading_a_table_that_nobody_asked_for_is_caught() {
    assert_caught(Rule::Loads, Kind::None, |planner| {
        planner.settings = |settings| settings.catalogs[0].policy.warm = true;
    });
}

fn repeat(actions: &mut Vec<Action>, is_chosen: fn(&&Action) -> bool) {
    actions.extend(actions.iter().find(is_chosen).cloned());
}

#[test]
fn a_second_statement_in_flight_is_caught() {
    assert_caught(Rule::OneAtATime, Kind::None, |planner| {
        planner.actions = |actions| repeat(actions, |a| matches!(a, Action::Refresh(..)));
    });
    assert_caught(Rule::OneAtATime, Kind::None, |planner| {
        planner.actions = |actions| repeat(actions, |a| matches!(a, Action::Sync(_)));
    });
}

#[test]
fn spending_several_times_a_budget_is_caught() {
    assert_caught(Rule::StatementBudget, Kind::ShortBudgets, |planner| {
        planner.settings = |settings| settings.max_statements_per_second *= 4.0;
    });
    assert_caught(Rule::RequestBudget, Kind::ShortBudgets, |planner| {
        planner.settings = |settings| {
            let budget = &mut settings.catalogs[0].max_requests_per_second;
            *budget = budget.map(|rate| rate * 2.0);
        };
    });
}

#[test]
fn refreshing_too_often_is_caught() {
    assert_caught(Rule::Spacing, Kind::ShortLives, |planner| {
        planner.settings = |settings| settings.catalogs[0].policy.min_refresh_interval /= 2;
    });
}

#[test]
fn refreshing_the_catalog_against_the_configuration_is_caught() {
    assert_caught(Rule::Scope, Kind::TableScope, |planner| {
        planner.settings = |settings| settings.catalogs[0].refresh_scope = RefreshScope::Auto;
    });
}

#[test]
fn a_call_answered_never_or_twice_or_always_with_an_error_is_caught() {
    assert_caught(Rule::Answer, Kind::None, |planner| {
        planner.actions = |actions| actions.retain(|a| !matches!(a, Action::Answer(..)));
    });
    assert_caught(Rule::Answer, Kind::None, |planner| {
        planner.actions = |actions| repeat(actions, |a| matches!(a, Action::Answer(..)));
    });
    assert_caught(Rule::Answer, Kind::None, |planner| {
        planner.event = |event| {
            if let Event::BarrierCalled(_, request) = event {
                request.catalog = "another".into();
            }
        };
    });
}

#[test]
fn never_going_quiet_is_caught() {
    assert_caught(Rule::Quiet, Kind::None, |planner| {
        planner.settings = |settings| {
            settings.catalogs[0].refresh_catalog_every = Some(Duration::from_secs(50));
        };
    });
}

#[test]
fn a_planner_that_spins_or_panics_is_caught() {
    assert_caught(Rule::Runs, Kind::None, |planner| {
        planner.wake = |wake| *wake = Some(Moment::ORIGIN);
    });
    assert_caught(Rule::Runs, Kind::None, |planner| {
        planner.event = |_| panic!("on purpose");
    });
}

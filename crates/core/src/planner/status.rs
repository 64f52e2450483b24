//! The planner's state as a status. Taking a view is cheap; the tables are rendered off the loop.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;

use super::Planner;
use super::catalog::Catalog;
use super::check_state::LastCheck;
use super::history::Record;
use super::reporter::RECENT_RECORDS;
use super::rule::{self, HOUR, Plan};
use super::table::Table;
use crate::model::{
    CatalogStatus, ClockReading, DagStatus, Expired, LastRefresh, Moment, NextRefresh, Reason,
    RecentEntry, RefreshCount, Status, TableName, TableStatus, to_seconds,
};
use crate::verdict;

/// A table, its next refresh if its checks go on as they have, and why Doris refuses its catalog.
type TableView = (Arc<Table>, Plan, Option<Arc<str>>);

/// A status that lacks only what takes a pass over the tables of each catalog.
pub struct View(Status, Vec<Vec<TableView>>, ClockReading);

impl View {
    pub(super) fn new(planner: &Planner, clock: ClockReading) -> Self {
        let catalogs = || planner.cx.catalogs.values();
        let shortages = catalogs().map(|it| &it.shortage);
        let shortages = [&planner.dispatch.shortage].into_iter().chain(shortages);
        let mut status = Status {
            time: clock.wall,
            watching_since: clock.wall_time(planner.cx.began.moment),
            shortages: shortages.filter_map(|it| it.current.clone()).collect(),
            waiting_barriers: planner.barriers.waiting(),
            refresh_duration: planner.dispatch.durations.clone(),
            catalogs: catalogs().map(|it| of_catalog(it, clock)).collect(),
            ..Status::default()
        };
        for catalog in catalogs() {
            let entry = |(table, record): &(Option<TableName>, Record)| RecentEntry {
                catalog: catalog.settings.name.clone(),
                table: table.as_ref().map(TableName::to_string),
                happening: record.dated(clock),
            };
            let records = &catalog.reporter.records;
            status.recent.extend(records.all().map(entry));
            status.incidents.extend(records.incidents.iter().map(entry));
        }
        for entries in [&mut status.recent, &mut status.incidents] {
            entries.sort_by_key(|it| Reverse(it.happening.at));
            entries.truncate(RECENT_RECORDS);
        }
        let tables = catalogs().map(|it| tables_of(it, clock.moment));
        Self(status, tables.collect(), clock)
    }

    /// The caller fills in `daemon` and `doris`.
    pub fn into_status(self) -> Status {
        let Self(mut status, tables, clock) = self;
        let all = &mut status.tables;
        all.reserve_exact(tables.iter().map(Vec::len).sum());
        for (catalog, tables) in status.catalogs.iter_mut().zip(tables) {
            // Branches follow their main table. This is the last one, and its place in `all`.
            let mut last_main: Option<(&Table, usize)> = None;
            for view @ (table, ..) in &tables {
                let (main, place) = last_main.filter(|it| it.0.name == table.name).unzip();
                let Some(mut shown) = of_table(&catalog.name, view, main, clock) else {
                    continue;
                };
                let fallback = main.and_then(|main| table.fallback_of(main));
                if table.branch.is_none() {
                    last_main = Some((table, all.len()));
                } else if let Some((fallback, place)) = fallback.zip(place) {
                    fallback.limit(&mut all[place].report, &table.policy);
                    fallback.limit(&mut shown.report, &table.policy);
                }
                keep(f64::max, &mut catalog.worst_lag_seconds, shown.lag_seconds);
                // A table at rest has little headroom in theory, and is at no risk until it commits.
                let is_changing = table.refreshes.unsettled_since.is_some();
                let headroom = shown.expiry_headroom_seconds.filter(|_| is_changing);
                keep(f64::min, &mut catalog.least_headroom_seconds, headroom);
                all.push(shown);
            }
        }
        status
    }
}

fn keep(choose: fn(f64, f64) -> f64, kept: &mut Option<f64>, other: Option<f64>) {
    *kept = kept.iter().copied().chain(other).reduce(choose);
}

fn tables_of(catalog: &Catalog, now: Moment) -> Vec<TableView> {
    let silence = catalog.checks.silence(&catalog.settings.policy, now);
    Vec::from_iter(catalog.tables.all().map(|table| {
        let mut facts = table.facts(catalog.dags.before_firing(table));
        let (mut shown, retry_at) = (table.clone(), table.refreshes.backoff.retry_at);
        if table.is_visible(now) {
            facts.unseen.0 = Moment::NEVER;
        } else if let Some(silence) = silence.clone().filter(|_| table.checks.found_table()) {
            Arc::make_mut(&mut shown).checks.last = LastCheck::Failed(silence);
        }
        let plan = rule::plan(&facts).not_before(retry_at, Duration::ZERO);
        (shown, plan, catalog.refusal.error.clone())
    }))
}

fn of_catalog(of: &Catalog, clock: ClockReading) -> CatalogStatus {
    let (settings, discovery, reporter) = (&of.settings, &of.discovery, &of.reporter);
    let (whole, policy) = (&of.whole.refreshes, &settings.policy);
    let silence = (of.checks.silence(policy, clock.moment)).filter(|_| of.checks.is_full());
    let timer = (discovery.has_looked() && discovery.is_blind()).then_some(of.whole.interval);
    let timers = timer.into_iter().chain(settings.refresh_catalog_every);
    let refusal = of.refusal.error.as_ref().or(whole.backoff.error.as_ref());
    let warnings = reporter.status.warnings.iter().cloned();
    let refused = refusal.map(|message| format!("Doris refuses to refresh it: {message}"));
    let idle_period = rule::bounded(rule::check_period(policy.interval(HOUR * 24), HOUR), policy);
    let idle_period = idle_period + of.checks.lateness * of.shortage.current.is_some().into();
    // With no warehouse, anything may have been committed since the last confirmed refresh.
    let (sent, confirmed) = (whole.sent.sent_at, whole.confirmed.sent_at);
    let lag = (if sent > confirmed { sent } else { clock.moment }).since(confirmed);
    let has_lag = settings.warehouse.is_none() && confirmed > Moment::LONG_AGO;
    let is_assumed = discovery.has_looked() && !discovery.inventory.was_listed;
    let count = |(&(scope, reason, outcome), &count)| RefreshCount {
        scope,
        reason,
        outcome,
        count,
    };
    let dags = settings.dags.iter().zip(&of.dags.next);
    let dags = dags.map(|(dag, firing)| DagStatus {
        name: dag.name.clone(),
        next_firing: firing.finite().map(|at| clock.wall_time(at)),
    });
    CatalogStatus {
        name: settings.name.clone(),
        warehouse: settings.warehouse.clone(),
        error: discovery.inventory.error().or(silence).map(|error| error.0),
        warnings: warnings.chain(refused).collect(),
        assumed_verdict: is_assumed.then(|| verdict::blind_outlook(settings).0.verdict),
        worst_lag_seconds: has_lag.then_some(to_seconds(lag)),
        last_good_poll: reporter.last_good_poll.map(|at| clock.wall_time(at)),
        idle_poll_interval_seconds: settings.warehouse.as_ref().map(|_| to_seconds(idle_period)),
        interval_seconds: timers.min().map(to_seconds),
        next_refresh: of.next_whole(true).and_then(|it| next_refresh(it, clock)),
        dags: dags.collect(),
        refreshes: reporter.refreshes.iter().map(count).collect(),
        ..reporter.status.clone()
    }
}

fn of_table(
    catalog: &Arc<str>,
    (table, plan, refusal): &TableView,
    main: Option<&Table>,
    clock: ClockReading,
) -> Option<TableStatus> {
    let (policy, checks, history) = (&table.policy, &table.checks, &table.history);
    let (sent, confirmed) = (table.refreshes.sent, table.refreshes.confirmed);
    let (mut report, now) = (table.report(catalog)?, clock.moment);
    // An interval that has just become shorter does not make the lag so far a missed refresh.
    let is_behind = (confirmed.version).is_some_and(|it| it.superseded_at < Moment::NEVER);
    let interval = table.interval().max(confirmed.interval * is_behind.into());
    report.interval_seconds = report.interval_seconds.map(|_| to_seconds(interval));
    // One that is missing may have been made again, with ids that mean something else.
    let version = confirmed.version.filter(|_| !table.is_missing());
    // Doris reads a branch as it was at the commit that it holds of the main table.
    let of_main = main.and_then(|main| main.refreshes.confirmed.version?.snapshot);
    let floor = match checks.range().and(of_main).zip(table.timeline()) {
        Some((cached, branch)) => Some(branch.as_of(cached)),
        None => version.and_then(|it| it.snapshot),
    };
    let version = version.filter(|_| checks.found_table());
    // The lag stands still while a refresh waits for the `SYNC` that it shares with others.
    let wait = rule::sync_spacing(policy.step(), policy.min_refresh_interval) + policy.step() * 3;
    let is_syncing = sent.sent_at > confirmed.sent_at && now < sent.sent_at + wait;
    let lag_until = if is_syncing { sent.sent_at } else { now };
    let lag = version.map(|it| lag_until.since(it.superseded_at.max(confirmed.sent_at)));
    let expires_at = history.expired_since().or_else(|| {
        let timeline = version.and(table.timeline())?;
        let life = timeline.expires_after(floor?, checks.idle(), policy)?;
        Some((checks.committed_at + life).finite()?.max(now))
    });
    let from_now = |at: Moment| to_seconds(at.since(now)) - to_seconds(now.since(at));
    let wall = |at: Moment| at.finite().map(|at| clock.wall_time(at));
    let recent = history.records.all().sorted_by_key(|it| Reverse(it.1.at));
    let floor = floor.map(|it| it.id);
    Some(TableStatus {
        floor_snapshot: floor,
        lag_snapshots: version.map(|_| report.latest_snapshot.unwrap_or(0) - floor.unwrap_or(0)),
        lag_seconds: lag.map(to_seconds),
        expiry_headroom_seconds: expires_at.map(from_now),
        max_staleness_seconds: policy.max_staleness.map(|limit| limit.as_secs_f64()),
        max_query_duration_seconds: policy.max_query_duration.as_secs_f64(),
        deadline: wall(plan.deadline + policy.step()).filter(|_| plan.reason != Reason::Timer),
        next_refresh: next_refresh((plan.due, plan.reason), clock),
        last_refreshed: history.records.routine.front().and_then(|(_, it)| {
            let (at, reason) = (clock.wall_time(it.at), it.refresh()?.reason);
            Some(LastRefresh { at, reason })
        }),
        last_expired: history.last_expiry.as_ref().map(|expired| Expired {
            from: clock.wall_time(expired.start),
            until: wall(expired.end),
        }),
        error: match &checks.last {
            LastCheck::Failed(error) => Some(error.0.clone()),
            _ => table.refreshes.backoff.error.clone().or(refusal.clone()),
        },
        recent: recent.map(|(_, record)| record.dated(clock)).collect(),
        report,
    })
}

fn next_refresh((at, reason): (Moment, Reason), clock: ClockReading) -> Option<NextRefresh> {
    let at = clock.wall_time(at.finite()?.max(clock.moment));
    Some(NextRefresh { at, reason })
}

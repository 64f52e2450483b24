//! Reads a whole catalog once, for `plan` and `doctor`.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::Instant;

use super::Warehouse;
use refreshd_core::model::{
    Budget, CatalogSettings, CheckRequest, CheckResult, ClockReading, MAX_TABLES, Moment,
    StorageError, TableReport, Verdict,
};
use refreshd_core::planner::{self, Inventory};
use refreshd_core::verdict::{self, FallbackBranch, Timeline};

const DAY: Duration = Duration::from_secs(86_400);
const CHECKS_AT_ONCE: usize = 64;
/// Charged when a check starts, so that a burst of them cannot overdraw the budget by much.
const DEPOSIT: u32 = 4;

#[derive(Clone, Debug, PartialEq)]
pub struct Survey {
    /// Worst verdict first, then shortest interval. FallbackBranch branches are tables of their own.
    pub tables: Vec<TableReport>,
    pub unreadable_databases: Vec<(Arc<str>, StorageError)>,
    pub inventory: Inventory,
    /// What the daemon would ask of storage if every table went on as it is. An estimate.
    pub requests_per_day: u64,
    /// The tables that it would refresh, likewise.
    pub refreshes_per_day: u64,
}

/// Fails only if the catalog cannot be listed. `progress` hears the checks done and their total.
pub async fn survey(
    warehouse: &Warehouse,
    catalog: &CatalogSettings,
    mut progress: impl FnMut(usize, usize),
) -> Result<Survey, StorageError> {
    let allowed = catalog.max_requests_per_second.unwrap_or(f64::INFINITY);
    let (mut budget, origin) = (Budget::per_second(allowed), Instant::now());
    let now = || Moment::ORIGIN + origin.elapsed();
    let discovery = warehouse.discover().await;
    budget.spend(now(), discovery.requests);
    let mut inventory = Inventory::default();
    inventory.set_filter(&catalog.filter);
    inventory.adopt_warehouse(Ok(discovery.result?), MAX_TABLES);
    let names = inventory.tables().map(|(name, _)| name.clone());
    let mut waiting: VecDeque<_> = names
        .map(|table| CheckRequest::first_look(table, None))
        .collect();

    let clock = ClockReading::at_origin(Utc::now().timestamp_millis());
    let mut tables = Vec::new();
    let mut request_rate = f64::from(discovery.requests) * rate(catalog.discovery_interval);
    let mut refresh_rate = 0.0;
    // Tables with fallback branches, and their places in `tables`.
    let mut mains = BTreeMap::new();
    let mut checking = FuturesUnordered::new();
    let mut done = 0;
    while !(waiting.is_empty() && checking.is_empty()) {
        let may_start = !waiting.is_empty() && checking.len() < CHECKS_AT_ONCE;
        let wait = budget.available_at().since(now());
        if let Some(request) = waiting.pop_front_if(|_| may_start && wait.is_zero()) {
            budget.spend(now(), DEPOSIT);
            checking.push(async move { (warehouse.check(&request).await, request) });
            continue;
        }
        let (reading, request) = tokio::select! {
            () = tokio::time::sleep(wait), if may_start => continue,
            Some(answered) = checking.next() => answered,
        };
        budget.spend(now(), reading.requests.saturating_sub(DEPOSIT));
        let policy = catalog.policy_for(&request.table);
        if request.branch.is_none() {
            inventory.note_folder(&request.table, &reading.result);
        }
        let name = request.shown_name();
        match &reading.result {
            Ok(CheckResult::Table(seen)) => {
                let timeline = Timeline::new(seen, &policy);
                let mut report = verdict::describe(&catalog.name, &name, Some(&timeline), &policy);
                let (requests, refreshes) = planner::costs_per_second(seen, &policy, clock);
                request_rate += requests;
                refresh_rate += refreshes;
                let branches = &seen.state.schema.fallback_branches;
                if let Some((branch, (place, main))) = request.branch.zip(mains.get(&request.table))
                {
                    if let Some(fallback) = FallbackBranch::of(main, &branch, &timeline, &policy) {
                        fallback.limit(&mut tables[*place], &policy);
                        fallback.limit(&mut report, &policy);
                    }
                } else if !branches.is_empty() {
                    let look =
                        |branch| CheckRequest::first_look(request.table.clone(), Some(branch));
                    waiting.extend(branches.iter().cloned().map(look));
                    mains.insert(request.table, (tables.len(), timeline));
                }
                tables.push(report);
            }
            other => {
                request_rate += f64::from(reading.requests) * rate(policy.interval(DAY));
                tables.extend(other.as_ref().err().map(|error| {
                    let mut report = verdict::describe(&catalog.name, &name, None, &policy);
                    report.overrule(Verdict::Unreadable, error.to_string(), None);
                    report
                }));
            }
        }
        done += 1;
        progress(done, done + checking.len() + waiting.len());
    }

    tables.sort_by(|a, b| {
        let interval = |table: &TableReport| table.interval_seconds.unwrap_or(f64::INFINITY);
        (a.verdict.cmp(&b.verdict))
            .then(interval(a).total_cmp(&interval(b)))
            .then_with(|| (&a.database, &a.table).cmp(&(&b.database, &b.table)))
    });
    Ok(Survey {
        tables,
        unreadable_databases: inventory.unreadable_databases().cloned().collect(),
        inventory,
        requests_per_day: (request_rate.min(allowed) * DAY.as_secs_f64()).round() as u64,
        refreshes_per_day: (refresh_rate * DAY.as_secs_f64()).round() as u64,
    })
}

fn rate(interval: Duration) -> f64 {
    1.0 / interval.as_secs_f64().max(0.001)
}

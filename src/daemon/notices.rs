//! The planner's notices as log lines.

use tracing::field::display;
use tracing::{debug, error, info, warn};

use super::clock::Clock;
use refreshd_core::model::{
    CheckRequest, CheckResult, Metered, Moment, Outcome, TableName, Verdict,
};
use refreshd_core::planner::{Action, Notice};

/// Says what is about to be asked of Doris. A notice follows with how a refresh ended.
pub fn log_statement(action: &Action) {
    match action {
        Action::Refresh(_, target, reason) => {
            let (catalog, table) = (&target.catalog, target.table.as_ref().map(display));
            debug!(%catalog, table, %reason, "sending REFRESH");
        }
        Action::Sync(_) => debug!("sending SYNC, to confirm the refreshes so far"),
        Action::Load(_, catalog, table, purpose) => {
            debug!(%catalog, %table, ?purpose, "loading the table on every FE")
        }
        Action::ListDoris(_, catalog, _) => debug!(%catalog, "listing Doris's tables"),
        Action::Inspect(_, catalog) => debug!(%catalog, "asking when the catalog was updated"),
        Action::Discover(_, catalog) => debug!(%catalog, "listing the warehouse"),
        Action::Check(..) | Action::Answer(..) | Action::Tell(..) => {}
    }
}

/// Says what a check found.
pub fn log_check(catalog: &str, request: &CheckRequest, reading: &Metered<CheckResult>) {
    let found = || match &reading.result {
        Ok(CheckResult::Table(seen)) => match (seen.state.snapshots, seen.state.schema.id) {
            (Some(it), schema) => format!(
                "snapshots {} to {}, schema {schema}",
                it.earliest.id, it.latest.id
            ),
            (None, schema) => format!("no snapshot, schema {schema}"),
        },
        Ok(CheckResult::Nothing) => "no table".to_owned(),
        Ok(CheckResult::OtherKind) => "a table that has no snapshots".to_owned(),
        Err(error) => format!("an error: {error}"),
    };
    debug!(%catalog, table = %request.shown_name(), found = found(), requests = reading.requests, "checked");
}

pub fn log(catalog: Option<&str>, table: Option<&TableName>, notice: &Notice, clock: Clock) {
    let time = |at: Moment| clock.reading().wall_time(at).to_rfc3339();
    let (catalog, table) = (catalog.map(display), table.map(display));
    match notice {
        Notice::Refreshed(it, took, floor) => {
            let (scope, reason) = (display(it.scope), display(it.reason));
            let (took_ms, error) = (
                took.as_micros() as f64 / 1000.0,
                it.error.as_ref().map(display),
            );
            match it.outcome {
                Outcome::Ok => info!(catalog, table, scope, reason, floor, took_ms, "refreshed"),
                Outcome::DryRun => info!(catalog, table, scope, reason, floor, "would refresh"),
                Outcome::Error => warn!(
                    catalog,
                    table, scope, reason, took_ms, error, "refresh failed"
                ),
            }
        }
        Notice::DorisDown(error) => error!(%error, "Doris is not taking refreshes; retrying"),
        Notice::DorisBack => info!("Doris is taking refreshes again"),
        Notice::FloorExpired(floor, earliest, from) => {
            let from = time(*from);
            error!(
                catalog,
                table, floor, earliest, from, "a snapshot that Doris may hold has expired"
            )
        }
        Notice::FloorReplaced(range) => {
            let (from, until) = (time(range.start), time(range.end));
            warn!(
                catalog,
                table,
                from,
                until,
                "Doris has dropped the expired snapshot; rerun the queries that ran in this range"
            )
        }
        Notice::Watching(tables) => info!(catalog, tables, "watching"),
        Notice::TableAdded => info!(catalog, table, "table added"),
        Notice::TableDropped => info!(catalog, table, "table dropped"),
        Notice::AtRisk(verdict, advice) => match verdict {
            Verdict::Tight => info!(catalog, table, %verdict, %advice, "table at risk"),
            _ => warn!(catalog, table, %verdict, %advice, "table at risk"),
        },
        Notice::StorageDown(error) => {
            error!(catalog, %error, "storage is unreadable; refreshing at every interval")
        }
        Notice::StorageBack => info!(catalog, "storage is readable again"),
        Notice::BudgetShort(it) => {
            warn!(budget = %it.budget, catalog, advice = %it.message, "budget is short")
        }
        Notice::BudgetRecovered(budget) => info!(%budget, catalog, "budget is enough again"),
        Notice::Warning(message) => warn!(catalog, "{message}"),
    }
}

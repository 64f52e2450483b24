//! Checks of one catalog's warehouse: that it can be read, and which tables are at risk.

use chrono::Utc;
use futures_util::{StreamExt, stream};
use itertools::Itertools;

use super::cluster::{SET_THE_CLOCKS, TOLERATED_SKEW_SECONDS};
use super::report::{MOST_NAMED, Report, some_of};
use crate::config::Catalog;
use crate::doris::Doris;
use crate::warehouse::{SURVEY_METASTORE_TIMEOUT, Survey, Warehouse, survey};
use refreshd_core::model::{
    CatalogSettings, CheckRequest, CheckResult, DorisListing, MAX_TABLES, TableName, TableReport,
    Verdict, counted, format_seconds,
};
use refreshd_core::planner::Inventory;

const CHECKS_AT_ONCE: usize = 8;
const FIX_ACCESS: &str = "check `warehouse`, `storage` and `rest`, and that this user or key may \
    list and read there";

/// What the warehouse holds, to set beside what Doris lists.
pub struct Stored {
    warehouse: Warehouse,
    pub survey: Survey,
}

impl Stored {
    /// Those of Doris's tables that are known not to be here.
    pub async fn lacks(&self, listing: &DorisListing) -> Vec<TableName> {
        let unlisted = &self.survey.unreadable_databases;
        let is_unreadable = |name: &TableName| unlisted.iter().any(|(it, _)| *it == name.database);
        let mut inventory = self.survey.inventory.clone();
        inventory.adopt_doris(listing.clone(), MAX_TABLES);
        let only_in_doris =
            (inventory.tables()).filter(|(_, it)| it.doris_may_hold && !it.is_shown());
        let unseen = only_in_doris
            .map(|(name, _)| name)
            .filter(|table| !is_unreadable(table));
        // A format table is here, but has no snapshots to watch.
        stream::iter(unseen)
            .map(async |table| (table, self.check_table(table).await))
            .buffered(CHECKS_AT_ONCE)
            .filter_map(async |(table, found)| {
                (found != Some(CheckResult::OtherKind)).then(|| table.clone())
            })
            .collect()
            .await
    }

    async fn check_table(&self, table: &TableName) -> Option<CheckResult> {
        let request = CheckRequest::first_look(table.clone(), None);
        self.warehouse.check(&request).await.result.ok()
    }
}

pub async fn examine(catalog: &Catalog, doris: &Doris, report: &mut Report) -> Option<Stored> {
    let settings = &catalog.settings;
    let check = report.check("storage").of(&settings.name);
    let Some(warehouse) = &catalog.warehouse else {
        check.skip("has no `warehouse`, so the whole catalog is refreshed on a timer");
        super::retention::judge_without_warehouse(settings, report);
        return None;
    };
    let surveyed = async {
        let warehouse = doris.guide(
            Warehouse::open(warehouse)?,
            settings,
            SURVEY_METASTORE_TIMEOUT,
        );
        (survey(&warehouse, settings, |_, _| {}).await).map(|found| (warehouse, found))
    };
    let (warehouse, survey) = match surveyed.await {
        Ok(surveyed) => surveyed,
        Err(error) => {
            check.fail(error, FIX_ACCESS);
            return None;
        }
    };
    let place = settings.warehouse.as_deref().unwrap_or_default();
    let unlisted = &survey.unreadable_databases;
    let is_unreadable = |table: &TableReport| table.verdict == Verdict::Unreadable;
    match (unlisted.first(), survey.tables.first()) {
        (Some((_, error)), _) => {
            let databases = some_of(unlisted.iter().map(|(database, _)| database));
            check.fail(format!("cannot list {databases}: {error}"), FIX_ACCESS);
        }
        (None, None) => check.warn(
            format!("no table was found in {place}"),
            "`warehouse` is the folder above the *.db folders; check `include` and `exclude` too",
        ),
        _ if survey.tables.iter().all(is_unreadable) => {
            check.fail(
                format!("{place} can be listed, but no table can be read"),
                FIX_ACCESS,
            );
        }
        _ => check.ok(format!(
            "{} in {place}",
            counted(survey.tables.len(), "table")
        )),
    }
    at_risk(settings, &survey.tables, report);
    let stored = Stored { warehouse, survey };
    names(settings, &stored.survey.inventory, report);
    writer_clocks(settings, &stored, report).await;
    Some(stored)
}

/// `tables` come worst first.
fn at_risk(catalog: &CatalogSettings, tables: &[TableReport], report: &mut Report) {
    let is_risky = |table: &&TableReport| table.verdict <= Verdict::Tight;
    let risky: Vec<_> = tables.iter().filter(is_risky).collect();
    if risky.is_empty() {
        let check = report.check("tables").of(&catalog.name);
        return check.ok("no table is at risk");
    }
    for table in risky.iter().take(MOST_NAMED) {
        let check = (report.check("tables")).of(format_args!("{}.{}", catalog.name, table.name()));
        let life = table
            .lifetime_seconds
            .map_or("a moment".into(), format_seconds);
        let expiry = format!("{}: its snapshots are deleted after {life}", table.verdict);
        let advice = table.advice.as_deref().unwrap_or("see `refreshd plan`");
        match table.verdict {
            Verdict::Unsafe => check.fail(expiry, advice),
            Verdict::Tight => check.warn(expiry, advice),
            _ => check.warn("unreadable, so it is refreshed on a timer", advice),
        }
    }
    if let more @ 1.. = risky.len().saturating_sub(MOST_NAMED) {
        let check = report.check("tables").of(&catalog.name);
        check.warn(format!("{more} more are at risk"), "run `refreshd plan`");
    }
}

fn names(catalog: &CatalogSettings, inventory: &Inventory, report: &mut Report) {
    let spelled = |names: [TableName; 2]| names.iter().join(" and ");
    let twins: Vec<_> = inventory.twins().map(spelled).collect();
    let check = report.check("names").of(&catalog.name);
    if twins.is_empty() {
        check.ok("no two tables differ only by case");
    } else {
        check.warn(
            format!("these differ only by case: {}", some_of(&twins)),
            "rename one of each: with lower_case_table_names 1 or 2, Doris refuses to list them",
        );
    }
}

/// Only a clock that is ahead shows: one that is behind looks like a table that has gone quiet.
async fn writer_clocks(catalog: &CatalogSettings, stored: &Stored, report: &mut Report) {
    let is_written =
        |it: &&TableReport| it.latest_snapshot.is_some() && !it.table.contains("$branch_");
    let written = stored.survey.tables.iter().filter(is_written);
    let mut ahead = Vec::new();
    for table in written.take(MOST_NAMED).map(TableReport::name) {
        if let Some(CheckResult::Table(seen)) = stored.check_table(&table).await
            && let Some(range) = seen.state.snapshots
            && let lead = range.latest.time_millis / 1000 - Utc::now().timestamp()
            && lead > TOLERATED_SKEW_SECONDS
        {
            ahead.push(format!("{table} (by {})", format_seconds(lead as f64)));
        }
    }
    if !ahead.is_empty() {
        let message = format!(
            "the writers of these tables have a clock that is ahead: {}",
            some_of(ahead)
        );
        (report.check("clock").of(&catalog.name)).warn(message, SET_THE_CLOCKS);
    }
}

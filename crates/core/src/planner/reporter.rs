//! What is told and counted. No decision reads it.

use std::collections::BTreeMap;
use std::time::Duration;

use super::context::Outbox;
use super::discovery::Discovery;
use super::history::{Expiry, Record, Records};
use super::protocol::Notice;
use super::table::Table;
use crate::model::BudgetKind::{Requests, Statements};
use crate::model::{
    CatalogStatus, Happened, MAX_TABLES, Moment, Outcome, Reason, Scope, Shortage, TableName,
};
use crate::verdict;

/// Trouble with every table at once is one story, so the log gets only this much of it a discovery.
const NOTICES_PER_DISCOVERY: u32 = 20;
const SHORTAGE_REPORTED_FOR: Duration = Duration::from_secs(60);
pub const RECENT_RECORDS: usize = 50;

pub fn paimon_cache_caveat(table: &Table) -> String {
    format!(
        "{} was rolled back or re-created. If it reuses snapshot ids, Paimon's own cache in Doris \
         (from Paimon 1.0) can serve the old ones whatever is refreshed. An ALTER CATALOG followed \
         by REFRESH CATALOG clears it, and \"paimon.cache-enabled\" = \"false\" prevents it at the \
         price of slower planning",
        table.shown_name()
    )
}

#[derive(Default)]
pub struct Reporter {
    pub notices_since_discovery: u32,
    is_storage_down: bool,
    /// The status's counters and standing warnings.
    pub status: CatalogStatus,
    pub refreshes: BTreeMap<(Scope, Reason, Outcome), u64>,
    pub last_good_poll: Option<Moment>,
    /// A record without a table is the catalog's own.
    pub records: Records<Option<TableName>>,
}

impl Reporter {
    /// Tells of the storage's health and of each standing warning, when they are new.
    pub fn tell_of_discovery(&mut self, discovery: &Discovery, outbox: &mut Outbox) {
        let (inventory, error) = (&discovery.inventory, discovery.inventory.error());
        if std::mem::replace(&mut self.is_storage_down, error.is_some()) != error.is_some() {
            outbox.tell(None, error.map_or(Notice::StorageBack, Notice::StorageDown));
        }
        let mut warnings = Vec::new();
        if let Some([one, other]) = inventory.twins().next() {
            warnings.push(format!(
                "{one} and {other} differ only by case. Both are watched, but a Doris that ignores \
                 the case of table names cannot tell them apart: rename one"
            ));
        }
        if let count @ 1.. = inventory.left_out {
            warnings.push(format!(
                "{count} tables are not watched, because the limit is {MAX_TABLES} tables: narrow \
                 `include`, or run one refreshd for each catalog"
            ));
        }
        if let Some(what) = &discovery.unlisted {
            warnings.push(format!(
                "Doris did not list {what}. Until it has listed every table once, the catalog is \
                 refreshed at every interval, unless `refresh_scope: table` forbids that"
            ));
        }
        let (assumed, _) = verdict::blind_report(&discovery.settings);
        if let Some((advice, fix)) = assumed.advice.zip(assumed.fix) {
            let verdict = assumed.verdict;
            let warning = format!("the configured retention is {verdict}. {advice} {fix}");
            warnings.extend(Some(warning).filter(|_| !discovery.has_warehouse()));
        }
        let old = std::mem::replace(&mut self.status.warnings, warnings);
        for new in self.status.warnings.iter().filter(|it| !old.contains(it)) {
            outbox.tell(None, Notice::Warning(new.clone()));
        }
    }

    pub fn tell_of_table(&mut self, table: &Table, notice: Notice, outbox: &mut Outbox) {
        self.notices_since_discovery = self.notices_since_discovery.saturating_add(1);
        if self.notices_since_discovery <= NOTICES_PER_DISCOVERY {
            outbox.tell(Some(table.shown_name()), notice);
        } else if self.notices_since_discovery == NOTICES_PER_DISCOVERY + 1 {
            let message = "more tables have news than is worth logging: see `refreshd status`";
            outbox.tell(None, Notice::Warning(message.into()));
        }
    }

    pub fn tell_of_expiry(&mut self, table: &mut Table, expiry: Expiry, outbox: &mut Outbox) {
        let (floor, earliest, between) = expiry;
        let what = Happened::Miss {
            floor_snapshot: floor,
            earliest_snapshot: earliest,
        };
        let record = Record::new(between.end, Some(between.start), what);
        table.history.last_expiry = Some(between.start..Moment::NEVER);
        table.history.add(record.clone());
        self.record(Some(table.shown_name()), record);
        let notice = Notice::FloorExpired(floor, earliest, between.start);
        outbox.tell(Some(table.shown_name()), notice);
    }

    /// A risk is told once, and again if it gets worse. What has just gone was most likely dropped.
    pub fn tell_of_risk(&mut self, table: &mut Table, outbox: &mut Outbox) {
        let has_gone = table.timeline().is_some() && table.is_missing();
        let is_news = |verdict| verdict < table.history.worst_verdict_told && !has_gone;
        if table.verdict().is_some_and(is_news)
            && let Some(report) = table.report(&outbox.catalog.clone().unwrap_or_default())
        {
            table.history.worst_verdict_told = report.verdict;
            let notice = Notice::AtRisk(report.verdict, report.advice.unwrap_or_default());
            self.tell_of_table(table, notice, outbox);
        }
    }

    /// Counts a check or a discovery. One that half worked has both answered and failed.
    pub fn count_read(&mut self, requests: u32, answered_at: Option<Moment>, has_failed: bool) {
        self.status.storage_requests += u64::from(requests);
        self.status.storage_errors += u64::from(has_failed);
        self.last_good_poll = answered_at.or(self.last_good_poll);
    }

    pub fn record(&mut self, table: Option<TableName>, record: Record) {
        match record.refresh().map(|it| (it.scope, it.reason, it.outcome)) {
            Some(kind) => *self.refreshes.entry(kind).or_default() += 1,
            None => self.status.floors_expired += 1,
        }
        self.records.add(table, record, RECENT_RECORDS);
    }
}

/// A budget that does not keep up, from when that first shows until it has not shown for a while.
#[derive(smart_default::SmartDefault)]
pub struct RecentShortage {
    pub current: Option<Shortage>,
    #[default(Moment::NEVER)]
    pub ends: Moment,
}

impl RecentShortage {
    /// Each catalog has a budget of requests, and all share the one of statements.
    pub fn note(&mut self, message: String, now: Moment, outbox: &mut Outbox) {
        let shortage = Shortage {
            budget: (outbox.catalog.as_ref()).map_or(Statements, |_| Requests),
            catalog: outbox.catalog.clone(),
            message,
        };
        self.ends = now + SHORTAGE_REPORTED_FOR;
        if self.current.replace(shortage.clone()).is_none() {
            outbox.tell(None, Notice::BudgetShort(shortage));
        }
    }

    pub fn expire(&mut self, now: Moment, outbox: &mut Outbox) {
        if let Some(past) = self.current.take_if(|_| self.ends <= now) {
            self.ends = Moment::NEVER;
            outbox.tell(None, Notice::BudgetRecovered(past.budget));
        }
    }
}

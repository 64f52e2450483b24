//! One `REFRESH` of a catalog or of one of its tables: its sending and its outcome.

use std::time::Duration;

use super::catalog::Catalog;
use super::context::Context;
use super::history::Record;
use super::protocol::{Action, NoticeKind, OpId, Refreshed};

use super::target::{CatalogId, Key, TableId, Target};
use crate::model::{
    DorisError, DorisErrorKind, Happened, Moment, Outcome, Reason, RefreshReport, RefreshTarget,
    Scope, TableName,
};

pub struct Statement {
    pub op: OpId,
    pub catalog: CatalogId,
    pub target: Target,
    /// Every table and branch that it refreshes.
    pub tables: Vec<TableId>,
    /// As storage spells it. `None` for the catalog.
    pub name: Option<TableName>,
    reason: Reason,
    pub sent_at: Moment,
}

impl Statement {
    pub fn send(
        (id, target): Key,
        reason: Reason,
        catalog: &mut Catalog,
        cx: &mut Context,
    ) -> Self {
        let (target, tables, name) = match target {
            Target::Table(id) if !catalog.must_refresh_whole() => {
                let name = catalog.tables[id].name.clone();
                let family = catalog.tables.family(&name);
                (Target::Table(family[0]), family, Some(name))
            }
            _ => {
                let settle_time = catalog.settings.policy.settle_time;
                catalog
                    .whole
                    .refreshes
                    .begin_refresh(cx.now, settle_time, true);
                (Target::Catalog, catalog.tables.ids().collect(), None)
            }
        };
        for &id in &tables {
            catalog.tables[id].begin_refresh(cx.now);
        }
        let inventory = &catalog.discovery.inventory;
        let table = name
            .as_ref()
            .map(|it| inventory.spelling_in_doris(it).clone());
        let op = cx.begin(|op| {
            let target = RefreshTarget {
                catalog: catalog.name().clone(),
                table,
            };
            Action::Refresh { op, target, reason }
        });
        Self {
            op,
            catalog: id,
            target,
            tables,
            name,
            reason,
            sent_at: cx.now,
        }
    }

    pub fn end(
        &self,
        outcome: Outcome,
        error: Option<&DorisError>,
        catalog: &mut Catalog,
        cx: &mut Context,
    ) {
        let (reason, message) = (self.reason, error.map(|it| it.message.clone()));
        let scope = self.name.as_ref().map_or(Scope::Catalog, |_| Scope::Table);
        let what = Happened::Refresh {
            scope,
            reason,
            outcome,
            error: message.clone(),
        };
        let record = Record::new(self.sent_at, None, what);
        for &id in &self.tables {
            if let Some(table) = catalog.tables.get_mut(id) {
                table.end_refresh(record.clone(), error.is_none());
            }
        }
        match error {
            None => self.succeed(catalog),
            Some(error) => self.fail(error, catalog, cx.now),
        }
        // When all of Doris is down, that is told once and of no table.
        let is_outage = error.is_some_and(DorisError::is_outage);
        catalog
            .reporter
            .record(self.name.clone().filter(|_| !is_outage), record);
        if let Some(refreshes) = catalog.refreshes(self.target).filter(|_| !is_outage) {
            let floor = refreshes.sent.version.and_then(|it| Some(it.snapshot?.id));
            let took = cx.now.since(self.sent_at);
            let kind = Refreshed {
                scope,
                reason,
                outcome,
                took,
                floor,
                error: message,
            };
            let kind = NoticeKind::Refreshed(kind);
            cx.tell(Some(catalog.name()), self.name.clone(), kind);
        }
    }

    fn succeed(&self, catalog: &mut Catalog) {
        catalog.refusal.clear();
        if self.target == Target::Catalog {
            catalog.whole.refreshed();
        }
        // A table keeps its own turn through a catalog refresh, which spreads the tables out again.
        let takes_turns = self.target != Target::Catalog || catalog.must_refresh_whole();
        let tables = self
            .tables
            .iter()
            .filter(|_| takes_turns)
            .map(|id| Target::Table(*id));
        for target in tables.chain([self.target]) {
            catalog.edit(target, |refreshes| {
                refreshes.own_turn = self.sent_at;
                refreshes.backoff.clear();
            });
        }
    }

    fn fail(&self, error: &DorisError, catalog: &mut Catalog, now: Moment) {
        let pause = catalog.settings.policy.min_refresh_interval;
        catalog.whole.refreshes.in_flight = None;
        match (error.kind, self.target) {
            _ if error.is_outage() => {}
            (_, Target::Catalog) => catalog.whole.refreshes.backoff.fail(error, now, pause),
            (DorisErrorKind::Catalog, _) => catalog.refusal.fail(error, now, pause),
            _ => {
                for &id in &self.tables {
                    self.fall_back(id, error, catalog, now);
                }
            }
        }
    }

    /// Doris did not take the table's own statement, so the catalog's replaces it.
    fn fall_back(&self, id: TableId, error: &DorisError, catalog: &mut Catalog, now: Moment) {
        let Some(table) = catalog.tables.get(id) else {
            return;
        };
        let mut plan = catalog.plan(table);
        plan.reason = Reason::Overload;
        let mut longest_pause = table.interval();
        if catalog.may_refresh_whole() {
            // It has had its turn. A pause would put off the catalog's next refresh too.
            catalog.tables[id].refreshes.own_turn = self.sent_at;
            longest_pause = Duration::ZERO;
            catalog.whole.fall_back_for(plan);
        }
        let backoff = &mut catalog.tables[id].refreshes.backoff;
        backoff.fail(error, now, catalog.settings.policy.min_refresh_interval);
        backoff.retry_by(now + longest_pause);
    }
}

/// The Master took the statement, but an FE may skip its replay. That counts as a failure.
pub fn may_be_skipped(report: RefreshReport) -> Option<DorisError> {
    let names = Some(report.unopened.join(", ")).filter(|it| !it.is_empty())?;
    let message = format!("FE {names} had not opened the table, and may have skipped the refresh");
    Some(DorisError {
        kind: DorisErrorKind::TimedOut,
        message: message.into(),
    })
}

//! One `REFRESH` of a catalog or of one of its tables: its sending and its outcome.

use super::catalog::Catalog;
use super::context::{CatalogId, Context, Key, TableId, Target};
use super::history::Record;
use super::protocol::{Action, Notice, OpId};
use super::refresh_state::Backoff;
use crate::model::{
    DorisError, DorisErrorKind, Happened, Moment, Outcome, Reason, RefreshReport, RefreshTarget,
    Refreshed, Scope, TableName,
};

pub type Failure<'a> = Option<&'a DorisError>;

pub struct Statement {
    pub op: OpId,
    pub catalog: CatalogId,
    /// Every table and branch that it refreshes.
    pub tables: Vec<TableId>,
    /// As storage spells it. `None` for the catalog.
    pub name: Option<TableName>,
    reason: Reason,
    pub sent_at: Moment,
}

impl Statement {
    pub fn send((id, target): Key, reason: Reason, cx: &mut Context) -> Self {
        let (catalog, now) = (&mut cx.catalogs[id], cx.now);
        let target = target.filter(|_| !catalog.must_refresh_whole());
        let name = target.map(|id| catalog.tables[id].name.clone());
        let family = name.as_ref().map(|name| catalog.tables.family(name));
        let tables = family.unwrap_or_else(|| catalog.tables.ids());
        for &id in &tables {
            catalog.tables.edit(id, |table| {
                let is_blind = !table.is_visible(now);
                table.refreshes.begin_refresh(now, &table.policy, is_blind);
            });
        }
        let (policy, inventory) = (&catalog.settings.policy, &catalog.discovery.inventory);
        if name.is_none() {
            catalog.whole.refreshes.begin_refresh(now, policy, true);
        }
        let table = name.as_ref().map(|name| inventory.spelling(name));
        let catalog = catalog.settings.name.clone();
        let target = RefreshTarget { catalog, table };
        Self {
            op: cx.outbox.begin(|op| Action::Refresh(op, target, reason)),
            catalog: id,
            tables,
            name,
            reason,
            sent_at: now,
        }
    }

    pub fn target(&self) -> Target {
        self.name.as_ref().map(|_| self.tables[0])
    }

    pub fn end(&self, error: Failure, is_dry: bool, catalog: &mut Catalog, now: Moment) {
        let success = if is_dry { Outcome::DryRun } else { Outcome::Ok };
        let refreshed = Refreshed {
            scope: self.name.as_ref().map_or(Scope::Catalog, |_| Scope::Table),
            reason: self.reason,
            outcome: error.map_or(success, |_| Outcome::Error),
            error: error.map(|it| it.message.clone()),
        };
        let record = Record::new(self.sent_at, None, Happened::Refresh(refreshed.clone()));
        for &id in &self.tables {
            catalog.tables.edit(id, |table| {
                let interval = table.interval();
                table.refreshes.in_flight.take_if(|_| error.is_some());
                table.refreshes.complete_refresh(&table.policy, interval);
                table.history.add(record.clone());
            });
        }
        match error {
            None => self.succeed(catalog),
            Some(error) => self.fail(error, catalog, now),
        }
        // When all of Doris is down, that is told once and of no table.
        let is_outage = error.is_some_and(DorisError::is_outage);
        let name = self.name.clone().filter(|_| !is_outage);
        catalog.reporter.record(name.clone(), record);
        if let Some(refreshes) = catalog.refreshes(self.target()).filter(|_| !is_outage) {
            let floor = refreshes.sent.version.and_then(|it| Some(it.snapshot?.id));
            let notice = Notice::Refreshed(refreshed, now.since(self.sent_at), floor);
            catalog.outbox.tell(name, notice);
        }
    }

    fn succeed(&self, catalog: &mut Catalog) {
        catalog.refusal = Backoff::default();
        if self.name.is_none() {
            catalog.whole.refreshed();
        }
        // A table keeps its own turn through a catalog refresh, which spreads the tables out again.
        let takes_turns = self.name.is_some() || catalog.must_refresh_whole();
        for target in self.targets().filter(|it| takes_turns || it.is_none()) {
            catalog.edit(target, |refreshes| {
                (refreshes.own_turn, refreshes.backoff) = (self.sent_at, Backoff::default());
            });
        }
    }

    pub fn targets(&self) -> impl Iterator<Item = Target> {
        self.tables.iter().copied().map(Some).chain([self.target()])
    }

    fn fail(&self, error: &DorisError, catalog: &mut Catalog, now: Moment) {
        let pause = catalog.settings.policy.min_refresh_interval;
        catalog.whole.refreshes.in_flight = None;
        match (error.kind, &self.name) {
            _ if error.is_outage() => {}
            (_, None) => catalog.whole.refreshes.backoff.fail(error, now, pause),
            (DorisErrorKind::Catalog, _) => catalog.refusal.fail(error, now, pause),
            // Doris did not take the table's own statement, so the catalog's replaces it.
            _ => {
                for &id in &self.tables {
                    let plan = catalog.tables.get(id).map(|table| catalog.plan(table));
                    let fallback = plan.filter(|_| catalog.may_refresh_whole());
                    catalog.tables.edit(id, |table| {
                        let (retry_by, it) = (now + table.interval(), &mut table.refreshes);
                        it.backoff.fail(error, now, pause);
                        it.backoff.retry_at = it.backoff.retry_at.min(retry_by);
                        if let Some(mut plan) = fallback {
                            // It has had its turn. A pause would put off the catalog's refresh too.
                            (it.own_turn, it.backoff.retry_at) = (self.sent_at, now);
                            plan.reason = Reason::Overload;
                            catalog.whole.fall_back_for(plan);
                        }
                    });
                }
            }
        }
    }
}

/// The Master took the statement, but an FE may skip its replay. That counts as a failure.
pub fn may_be_skipped(report: RefreshReport) -> Option<DorisError> {
    let names = Some(report.unopened.join(", ")).filter(|it| !it.is_empty())?;
    let message = format!("FE {names} had not opened the table, and may have skipped the refresh");
    let (kind, message) = (DorisErrorKind::TimedOut, message.into());
    Some(DorisError { kind, message })
}

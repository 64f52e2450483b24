//! One catalog. It connects the parts that find, check and refresh its tables.

use std::sync::Arc;
use std::time::Duration;

use slotmap::SlotMap;

use super::backoff::Backoff;
use super::check_state::{Check, LastCheck};
use super::checks::Checks;
use super::context::Context;
use super::dags::Dags;
use super::discovery::Discovery;
use super::protocol::{Action, Beginning, NoticeKind, OpId};
use super::queue::{Queue, Ranks};
use super::refresh_state::RefreshState;
use super::reporter::Reporter;
use super::rule::{self, Plan};
use super::table::Table;
use super::tables::Tables;
use super::target::{CatalogId, TableId, Target};
use super::whole_refresh::WholeRefresh;
use crate::model::{
    CatalogSettings, CheckResult, Depth, DorisError, DorisListing, Listing, Metered, Moment,
    Reason, RefreshScope,
};

pub type Catalogs = SlotMap<CatalogId, Catalog>;

pub fn named(catalogs: &Catalogs, name: &str) -> Option<CatalogId> {
    catalogs.keys().find(|id| **catalogs[*id].name() == *name)
}

#[derive(Default)]
pub struct Catalog {
    pub settings: CatalogSettings,
    pub discovery: Discovery,
    pub tables: Tables,
    pub checks: Checks,
    pub queue: Queue,
    pub whole: WholeRefresh,
    pub dags: Dags,
    pub reporter: Reporter,
    /// Doris takes no statement for it.
    pub refusal: Backoff,
    /// How long its statement can have to wait for those of other catalogs.
    pub longest_wait: Duration,
    /// A live FE cannot be made to open a table, so it may skip that table's refresh.
    pub has_unreachable_frontend: bool,
}

impl Catalog {
    pub fn new(settings: &CatalogSettings, beginning: Beginning, now: Moment) -> Self {
        Self {
            discovery: Discovery::new(settings, beginning, now),
            ..Self::default()
        }
    }

    /// For settings with the same name and warehouse. It refreshes no table again.
    /// `spacing` is the time that the budget takes to earn one statement.
    pub fn configure(&mut self, settings: CatalogSettings, spacing: Duration, cx: &mut Context) {
        self.discovery.configure(&settings, cx.now);
        self.tables.configure(&settings);
        self.checks
            .budget
            .set_rate(settings.max_requests_per_second);
        self.whole.configure(&settings);
        self.dags.configure(&settings, spacing);
        self.reporter.configure(&settings, cx);
        self.settings = settings;
        self.follow_inventory(Reason::Start, cx);
    }

    pub fn name(&self) -> &Arc<str> {
        &self.settings.name
    }

    pub fn may_refresh_whole(&self) -> bool {
        self.settings.refresh_scope != RefreshScope::Table
    }

    /// Whether a table's own statement is forbidden, or would prove nothing.
    pub fn must_refresh_whole(&self) -> bool {
        self.settings.refresh_scope == RefreshScope::Catalog
            || self.has_unreachable_frontend && self.may_refresh_whole()
    }

    pub fn set_unreachable_frontend(&mut self, is_there: bool) {
        if std::mem::replace(&mut self.has_unreachable_frontend, is_there) != is_there {
            // Every table that is due has to be admitted anew.
            self.tables.configure(&self.settings);
        }
    }

    /// `None` for a table that has been removed.
    pub fn refreshes(&self, target: Target) -> Option<&RefreshState> {
        match target {
            Target::Catalog => Some(&self.whole.refreshes),
            Target::Table(id) => self.tables.get(id).map(|table| &table.refreshes),
        }
    }

    /// Changes the target's refresh state, unless it has been removed.
    pub fn edit(&mut self, target: Target, change: impl FnOnce(&mut RefreshState)) {
        match target {
            Target::Catalog => change(&mut self.whole.refreshes),
            Target::Table(id) => {
                if let Some(table) = self.tables.get_mut(id) {
                    change(&mut table.refreshes);
                }
            }
        }
    }

    /// When it next has something to ask of storage or Doris, refreshes aside.
    pub fn wake(&self) -> Moment {
        self.discovery
            .wake()
            .min(self.checks.wake())
            .min(self.dags.soonest())
    }

    /// Plans afresh for each table that has changed, and begins the listings and checks that are due.
    pub fn advance(&mut self, cx: &mut Context) {
        for (dag, fired_at) in self.dags.take_rescheduled(cx.now) {
            self.begin_fan_out(&self.tables.read_by(dag), fired_at);
        }
        for id in self.tables.take_changed() {
            let table = self.tables.get(id);
            let checked = table.filter(|it| it.is_checked());
            let check_at = checked.map(|it| it.next_check(self.dags.check_by(it, &self.tables)));
            self.checks.schedule(id, check_at.unwrap_or(Moment::NEVER));
            let owed = table.filter(|it| it.exists() && it.refreshes.in_flight.is_none());
            self.queue.set(id, owed.map(|it| self.ranked(it)));
        }
        self.discovery.start(&self.settings.name, &self.tables, cx);
        while let Some((id, due)) = self.checks.next(cx) {
            self.start_check(id, due, cx);
        }
    }

    fn ranked(&self, table: &Table) -> (Plan, Ranks) {
        // Put off by a failure, it goes last.
        let (retry_at, interval) = (table.refreshes.backoff.retry_at(), table.interval());
        let plan = self.plan(table).not_before(retry_at, interval);
        // With no catalog refresh to fall back on, the nearest to expiry and the stalest take turns.
        let spares = match self.may_refresh_whole() {
            true => [Duration::ZERO; 2],
            false => [plan.spare, table.policy.interval(Duration::MAX) - interval],
        };
        (
            plan,
            spares.map(|spare| plan.deadline + spare.min(rule::HOUR)),
        )
    }

    pub fn plan(&self, table: &Table) -> Plan {
        let mut facts = table.facts(self.dags.before_firing(table, &self.tables));
        facts.is_blind |= table.check_state.checked_at < self.dags.check_by(table, &self.tables);
        facts.interval = facts.interval.saturating_sub(self.longest_wait);
        rule::plan(&facts)
    }

    /// Leaves these tables and the catalog alone for one window.
    pub fn begin_fan_out(&mut self, tables: &[TableId], at: Moment) {
        self.whole
            .refreshes
            .keep_quiet(at + self.settings.policy.fanout_window);
        for &id in tables {
            if let Some(table) = self.tables.get_mut(id) {
                table.refreshes.keep_quiet(at + table.policy.fanout_window);
            }
        }
    }

    pub fn discovered(&mut self, reading: Metered<Listing>, room: usize, cx: &mut Context) {
        let answered_at = reading.result.is_ok().then_some(cx.now);
        let first_reason = self.discovery.discovered(reading.result, room, cx.now);
        let failed = self.discovery.inventory.error().is_some();
        self.checks.budget.spend(cx.now, reading.requests);
        self.reporter
            .count_read(reading.requests, answered_at, failed);
        self.reporter.begin_discovery_period();
        self.follow_inventory(first_reason, cx);
    }

    pub fn doris_listed(
        &mut self,
        result: Result<DorisListing, DorisError>,
        room: usize,
        cx: &mut Context,
    ) {
        self.discovery.doris_listed(result, room, cx.now);
        self.follow_inventory(Reason::Start, cx);
    }

    /// Makes the tables those that the inventory now holds.
    fn follow_inventory(&mut self, first_reason: Reason, cx: &mut Context) {
        let inventory = &self.discovery.inventory;
        let changes = self
            .tables
            .follow(inventory, &self.settings, (cx.now, first_reason));
        for name in changes.dropped {
            self.reporter
                .tell_of_table(name, NoticeKind::TableDropped, cx);
        }
        for id in changes.moved {
            self.reporter.tell_of_risk(&mut self.tables[id], cx);
        }
        self.reporter.tell_of_discovery(&self.discovery, cx);
        self.end_first_look(cx);
    }

    fn end_first_look(&mut self, cx: &mut Context) {
        let is_awaited =
            |it: &Table| it.is_checked() && it.check_state.last_check == LastCheck::Pending;
        if self.discovery.awaits_first_checks() && !self.tables.all().rev().any(is_awaited) {
            self.discovery.first_look_ended = cx.now;
            let watched = self
                .tables
                .all()
                .filter(|it| it.branch.is_none() && it.exists());
            cx.tell(
                Some(self.name()),
                None,
                NoticeKind::Watching(watched.count()),
            );
        }
    }

    /// A barrier's check has no `due` time.
    fn start_check(&mut self, id: TableId, due: Option<Moment>, cx: &mut Context) {
        let (table, began) = (&self.tables[id], cx.now);
        let is_for_dag = self.dags.check_by(table, &self.tables) <= began;
        let is_remote = self.settings.max_requests_per_second.is_some();
        let depth = due.map_or(Depth::Thorough, |_| {
            table.depth(is_for_dag, is_remote, began)
        });
        let (catalog, request) = (self.name().clone(), table.request(depth));
        let op = cx.begin(|op| Action::Check {
            op,
            catalog,
            request,
        });
        self.checks.begun(op, id, Check { began, depth });
        // The first look is a rush that passes.
        let rush = self.whole.interval.min(Duration::from_secs(60));
        if let Some(due) = due.filter(|_| self.discovery.first_look_ended + rush <= began)
            && table.check_state.last_check == LastCheck::Table
        {
            self.checks
                .note_lateness(began.since(due), &self.settings, cx);
        }
    }

    pub fn checked(&mut self, op: OpId, reading: Metered<CheckResult>, cx: &mut Context) {
        let Metered { result, requests } = reading;
        let Some((id, check)) = self.checks.finish(op, requests, result.is_ok(), cx.now) else {
            return;
        };
        self.reporter
            .count_read(requests, result.is_ok().then_some(cx.now), result.is_err());
        let Some(table) = self.tables.get_mut(id) else {
            return;
        };
        let (was_there, was_known) = (
            table.check_state.last_check == LastCheck::Table,
            table.was_seen(),
        );
        let is_there = matches!(result, Ok(CheckResult::Table(_)));
        if table.branch.is_none() && !(was_there && is_there) {
            table.presence = self.discovery.inventory.note_folder(&table.name, &result);
        }
        let (change, expiry) = table.checked(check, result, cx.began.at(cx.now));
        if (table.check_state.range()).is_some_and(|it| it.earliest.id > 1) {
            self.whole.shortest_interval = self.whole.shortest_interval.min(table.interval());
        }
        if was_there && table.is_missing() {
            self.discovery.list_doris_soon(cx.now);
        }
        if is_there && !was_known && table.added.1 == Reason::NewTable {
            self.reporter
                .tell_of_table(table.shown_name(), NoticeKind::TableAdded, cx);
        }
        self.reporter
            .tell_of_check(table, was_there, change, expiry, cx);
        if change.is_some() {
            self.tables.follow_branches(id, &self.settings, cx.now);
        }
        self.end_first_look(cx);
    }

    /// When the catalog is next refreshed whole, and why. If `is_hopeful`, listings come in time.
    pub fn next_whole(&self, is_hopeful: bool) -> Option<(Moment, Reason)> {
        if !self.may_refresh_whole() {
            return None;
        }
        self.whole
            .next(&self.settings, &self.discovery, &self.dags, is_hopeful)
    }

    /// When its next statement may go, what that refreshes, and why.
    pub fn next_statement(&self) -> Option<(Moment, Target, Reason)> {
        let whole = self.next_whole(false);
        // A table waits for a catalog refresh that is coming in time for it.
        let coming = whole.filter(|_| self.whole.is_fallback());
        let goes_alone = |plan: &Plan| coming.is_none_or(|(at, _)| plan.deadline < at);
        let first = self
            .queue
            .ready()
            .next()
            .filter(|it| goes_alone(&it.1) && !self.must_refresh_whole());
        let table = first.map(|(id, plan)| (plan.due, Target::Table(id), plan.reason));
        let whole = whole.map(|(at, reason)| (at, Target::Catalog, reason));
        let (at, target, reason) = whole
            .filter(|it| it.0 <= self.queue.admitted_at)
            .or(table)
            .or(whole)?;
        Some((at.max(self.refusal.retry_at()), target, reason))
    }

    /// Makes ready the tables that are due, and returns how many wait for a statement of their own.
    pub fn admit(&mut self, now: Moment) -> usize {
        let admitted = self.queue.admit(now);
        if !self.must_refresh_whole() {
            return self.queue.ready().len();
        }
        for mut plan in admitted {
            plan.deadline = plan.due;
            self.whole.fall_back_for(plan);
        }
        0
    }

    /// Lets the catalog replace the tables that would be late, and returns the first's plan.
    /// `sent_at` says when a statement goes that has this many of the catalog's before it.
    pub fn review(&mut self, sent_at: impl Fn(usize) -> Moment) -> Option<Plan> {
        let mut behind = self.queue.ready().map(|it| it.1).enumerate();
        let (_, late) = behind.find(|(ahead, plan)| sent_at(*ahead) > plan.deadline)?;
        let reason = match late.reason {
            Reason::Start | Reason::Blind => late.reason,
            _ => Reason::Overload,
        };
        self.whole.fall_back_for(Plan { reason, ..late });
        Some(late)
    }

    /// What the old Master refused or left unanswered says nothing of the new one.
    pub fn forget_failures(&mut self) {
        self.refusal.clear();
        self.whole.refreshes.backoff.clear();
    }
}

//! One catalog. It connects the parts that find, check and refresh its tables.

use std::time::Duration;

use itertools::Itertools;

use super::check_state::LastCheck;
use super::checks::Checks;
use super::context::{CatalogId, Outbox, TableId, Target};
use super::dags::Dags;
use super::discovery::{Discovery, DorisAnswer};
use super::protocol::{Action, Beginning, Notice, OpId};
use super::queue::{Queue, Ranks};
use super::refresh_state::{Backoff, RefreshState};
use super::reporter::{RecentShortage, Reporter, paimon_cache_caveat};
use super::rule::{self, Plan};
use super::table::Table;
use super::tables::Tables;
use super::whole_refresh::WholeRefresh;
use crate::model::Reason::{Blind, NewTable, Overload, Rewritten, Start};
use crate::model::{
    CatalogSettings, CheckResult, ClockReading, Depth, Listing, Metered, Moment, Reason,
    RefreshScope, Verdict,
};

type CheckAnswer = Metered<CheckResult>;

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
    pub outbox: Outbox,
    /// Of storage requests.
    pub shortage: RecentShortage,
    /// Doris takes no statement for it.
    pub refusal: Backoff,
    /// How long its statement can have to wait for those of other catalogs.
    pub longest_wait: Duration,
    /// A live FE cannot be made to open a table, so it may skip that table's refresh.
    pub has_unreachable_frontend: bool,
}

impl Catalog {
    pub fn new(id: CatalogId, new: &CatalogSettings, beginning: Beginning, now: Moment) -> Self {
        let mut catalog = Self::default();
        (catalog.outbox.catalog, catalog.outbox.last_op) = (Some(new.name.clone()), OpId(id, 0));
        catalog.discovery.started_at = now;
        catalog.discovery.first_look_ended = new.warehouse.as_ref().map_or(now, |_| Moment::NEVER);
        let inspect = |op| Action::Inspect(op, new.name.clone());
        match beginning {
            Beginning::Start => _ = catalog.outbox.begin(inspect),
            Beginning::Takeover => catalog.discovery.refreshed_before = Some(Moment::LONG_AGO),
        }
        catalog
    }

    /// For settings with the same name and warehouse. It refreshes no table again.
    /// `spacing` is the time that the budget takes to earn one statement.
    pub fn configure(&mut self, new: CatalogSettings, spacing: Duration, now: Moment) {
        self.discovery.configure(&new, now);
        for id in self.tables.ids() {
            self.tables.edit(id, |table| table.configure(&new));
        }
        self.checks.budget.set_rate(new.max_requests_per_second);
        self.whole.configure(&new);
        self.dags.configure(&self.settings, &new, spacing);
        self.settings = new;
        self.follow_inventory(false, now);
    }

    pub fn may_refresh_whole(&self) -> bool {
        self.settings.refresh_scope != RefreshScope::Table
    }

    /// Whether a table's own statement is forbidden, or would prove nothing.
    pub fn must_refresh_whole(&self) -> bool {
        self.settings.refresh_scope == RefreshScope::Catalog
            || self.has_unreachable_frontend && self.may_refresh_whole()
    }

    /// `None` for a table that has been removed.
    pub fn refreshes(&self, target: Target) -> Option<&RefreshState> {
        let of_table = |id| Some(&self.tables.get(id)?.refreshes);
        target.map_or(Some(&self.whole.refreshes), of_table)
    }

    /// Changes the target's refresh state, unless it has been removed.
    pub fn edit(&mut self, target: Target, change: impl FnOnce(&mut RefreshState)) {
        match target {
            None => change(&mut self.whole.refreshes),
            Some(id) => self.tables.edit(id, |table| change(&mut table.refreshes)),
        }
    }

    /// When it next has something to ask of storage or Doris, refreshes aside.
    pub fn wake(&self) -> Moment {
        let check_at = self.checks.next().map_or(Moment::NEVER, |it| it.0);
        let others = self.discovery.wake().min(self.dags.soonest());
        check_at.min(others).min(self.shortage.ends)
    }

    /// Plans afresh for each table that has changed, and begins the listings and checks that are due.
    pub fn advance(&mut self, now: Moment) {
        let fired = self.dags.take_rescheduled(now);
        if let Some(&last) = fired.values().max() {
            self.begin_fan_out(&[], last);
            for id in self.tables.ids() {
                let dags = self.tables[id].dags.iter();
                if let Some(&at) = dags.filter_map(|dag| fired.get(dag)).max() {
                    self.begin_fan_out(&[id], at);
                }
            }
        }
        for id in std::mem::take(&mut self.tables.changed).into_iter().dedup() {
            let table = self.tables.get(id);
            let checked = table.filter(|it| it.is_checked());
            let check_at = checked.and_then(|it| it.next_check(self.dags.check_by(it)).finite());
            self.checks.schedule(id, check_at);
            let owed = table.filter(|it| it.exists() && it.refreshes.in_flight.is_none());
            self.queue.set(id, owed.map(|it| self.ranked(it)));
        }
        self.discovery.start(&self.tables, now, &mut self.outbox);
        self.shortage.expire(now, &mut self.outbox);
        while let Some((_, id, due)) = self.checks.next().filter(|it| it.0 <= now) {
            self.start_check(id, due, now);
        }
    }

    fn ranked(&self, table: &Table) -> (Plan, Ranks) {
        // Put off by a failure, it goes last.
        let (retry_at, interval) = (table.refreshes.backoff.retry_at, table.interval());
        let plan = self.plan(table).not_before(retry_at, interval);
        // With no catalog refresh to fall back on, the nearest to expiry and the stalest take turns.
        let spares = match self.may_refresh_whole() {
            true => [Duration::ZERO; 2],
            false => [plan.spare, table.policy.interval(Duration::MAX) - interval],
        };
        (plan, spares.map(|it| plan.deadline + it.min(rule::HOUR)))
    }

    pub fn plan(&self, table: &Table) -> Plan {
        let mut facts = table.facts(self.dags.before_firing(table));
        facts.is_blind |= table.checks.checked_at < self.dags.check_by(table);
        facts.interval = facts.interval.saturating_sub(self.longest_wait);
        rule::plan(&facts)
    }

    /// Leaves these tables and the catalog alone for one window.
    pub fn begin_fan_out(&mut self, tables: &[TableId], at: Moment) {
        let window = self.settings.policy.fanout_window;
        self.whole.refreshes.keep_quiet(at + window);
        let keep_quiet = |it: &mut Table| it.refreshes.keep_quiet(at + it.policy.fanout_window);
        for &id in tables {
            self.tables.edit(id, keep_quiet);
        }
    }

    pub fn discovered(&mut self, read: Metered<Listing>, room: usize, now: Moment) {
        let (requests, answered_at) = (read.requests, read.result.is_ok().then_some(now));
        let is_new = self.discovery.discovered(read.result, room, now);
        let has_failed = self.discovery.inventory.error().is_some();
        self.checks.budget.spend(now, requests);
        self.reporter.count_read(requests, answered_at, has_failed);
        self.reporter.notices_since_discovery = 0;
        self.follow_inventory(is_new, now);
    }

    pub fn doris_listed(&mut self, result: DorisAnswer, room: usize, now: Moment) {
        let is_new = !self.discovery.is_blind();
        self.discovery.doris_listed(result, room, now);
        self.follow_inventory(is_new, now);
    }

    /// Makes the tables those that the inventory now holds. With `is_new`, more were just made.
    fn follow_inventory(&mut self, is_new: bool, now: Moment) {
        let added = (now, if is_new { NewTable } else { Start });
        let (inventory, tables) = (&self.discovery.inventory, &mut self.tables);
        let (reporter, outbox) = (&mut self.reporter, &mut self.outbox);
        for (name, _) in inventory.tables() {
            tables.add((name.clone(), None), added, &self.settings);
        }
        for id in tables.ids() {
            let presence = inventory.presence(&tables[id].name);
            if presence != Some(tables[id].presence)
                && let Some(table) = tables.get_mut(id)
            {
                let was_seen = table.was_seen() && table.branch.is_none();
                table.presence = presence.unwrap_or_default();
                let is_gone = presence.is_none() || !table.exists();
                if was_seen && is_gone && self.settings.filter.admits(&table.name) {
                    reporter.tell_of_table(table, Notice::TableDropped, outbox);
                }
                match presence {
                    Some(_) => reporter.tell_of_risk(table, outbox),
                    None => tables.remove(id),
                }
            }
        }
        self.dags.count_tables(tables.all().flat_map(|it| &it.dags));
        reporter.tell_of_discovery(&self.discovery, outbox);
        self.end_first_look(now);
    }

    fn end_first_look(&mut self, now: Moment) {
        let is_awaited = |it: &Table| it.is_checked() && it.checks.last == LastCheck::Pending;
        let mut last_first = self.tables.all().rev();
        if self.discovery.awaits_first_checks() && !last_first.any(|it| is_awaited(it)) {
            self.discovery.first_look_ended = now;
            let existing = self.tables.all().filter(|it| it.exists());
            let count = existing.filter(|it| it.branch.is_none()).count();
            self.outbox.tell(None, Notice::Watching(count));
        }
    }

    /// A barrier's check has no `due` time.
    fn start_check(&mut self, id: TableId, due: Option<Moment>, began: Moment) {
        let (table, name) = (&self.tables[id], &self.settings.name);
        let is_for_dag = self.dags.check_by(table) <= began;
        // With no change to refresh, Doris holds only the latest snapshot, and no expiry takes that.
        let is_remote = self.settings.max_requests_per_second.is_some();
        let spares_earliest = is_remote && table.refreshes.change.is_none();
        let routine = (table.checks).depth(&table.policy, is_for_dag, spares_earliest, began);
        let depth = due.map_or(Depth::Thorough, |_| routine);
        let action = |op| Action::Check(op, name.clone(), table.request(depth));
        let op = self.outbox.begin(action);
        self.checks.begun(op, id, depth, began);
        // The first look is a rush that passes.
        let rush = self.whole.interval.min(Duration::from_secs(60));
        if self.discovery.first_look_ended + rush <= began
            && let Some(due) = due.filter(|_| table.checks.found_table())
            && let Some(why) = self.checks.note_lateness(due, &self.settings.policy, began)
        {
            self.shortage.note(why, began, &mut self.outbox);
        }
    }

    pub fn checked(&mut self, op: OpId, read: CheckAnswer, clock: ClockReading) -> Option<()> {
        let (now, reporter, outbox) = (clock.moment, &mut self.reporter, &mut self.outbox);
        let (requests, is_ok) = (read.requests, read.result.is_ok());
        let (id, began, depth) = self.checks.end(op, is_ok, now)?;
        self.checks.budget.spend(now, requests.saturating_sub(1));
        reporter.count_read(requests, is_ok.then_some(now), !is_ok);
        let table = self.tables.get_mut(id)?;
        let (was_there, was_known) = (table.checks.found_table(), table.was_seen());
        let is_there = matches!(read.result, Ok(CheckResult::Table(_)));
        if table.branch.is_none() && !(was_there && is_there) {
            let inventory = &mut self.discovery.inventory;
            table.presence = inventory.note_folder(&table.name, &read.result);
        }
        let (change, expiry) = table.checked((began, depth, clock), read.result);
        if table.checks.range().is_some_and(|it| it.earliest.id > 1) {
            self.whole.shortest_interval = self.whole.shortest_interval.min(table.interval());
        }
        if was_there && table.is_missing() {
            self.discovery.list_doris_soon(now);
        }
        if is_there && !was_known && table.added.1 == NewTable {
            reporter.tell_of_table(table, Notice::TableAdded, outbox);
        }
        if was_there != is_there {
            table.history.worst_verdict_told = Verdict::Ok;
        }
        if change == Some(Rewritten) {
            table.history.rewritten_at = now;
            reporter.tell_of_table(table, Notice::Warning(paimon_cache_caveat(table)), outbox);
        }
        if let Some(expiry) = expiry.filter(|_| table.history.expired_since().is_none()) {
            reporter.tell_of_expiry(table, expiry, outbox);
        }
        reporter.tell_of_risk(table, outbox);
        if change.is_some() {
            self.tables.follow_branches(id, &self.settings, now);
        }
        self.end_first_look(now);
        Some(())
    }

    /// When the catalog is next refreshed whole, and why. If `is_hopeful`, listings come in time.
    pub fn next_whole(&self, is_hopeful: bool) -> Option<(Moment, Reason)> {
        let next = self.whole.next(&self.discovery, &self.dags, is_hopeful);
        Some(next).filter(|it| it.0 < Moment::NEVER && self.may_refresh_whole())
    }

    /// When its next statement may go, what that refreshes, and why.
    pub fn next_statement(&self) -> Option<(Moment, Target, Reason)> {
        let whole = self.next_whole(false).map(|(at, why)| (at, None, why));
        // A table waits for a catalog refresh that is coming in time for it.
        let is_failing = self.whole.refreshes.backoff.error.is_some();
        let coming = whole.filter(|_| self.whole.fallback.is_some() && !is_failing);
        let table = self.queue.ready().next().and_then(|(id, plan)| {
            let waits = self.must_refresh_whole() || coming.is_some_and(|it| it.0 <= plan.deadline);
            (!waits).then_some((plan.due, Some(id), plan.reason))
        });
        let due_whole = whole.filter(|it| it.0 <= self.queue.admitted_at);
        let (at, target, reason) = due_whole.or(table).or(whole)?;
        Some((at.max(self.refusal.retry_at), target, reason))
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

    /// Lets the catalog replace the tables that would be late. If any would, says whether the budget
    /// is to blame. `sent_at` says when a statement goes that has this many of its own before it.
    pub fn review(&mut self, now: Moment, sent_at: impl Fn(usize) -> Moment) -> Option<bool> {
        let mut behind = self.queue.ready().map(|it| it.1).enumerate();
        let (_, late) = behind.find(|(ahead, plan)| sent_at(*ahead) > plan.deadline)?;
        // A start, an outage or silent storage is no sign of a budget that is too small.
        let is_routine = !matches!(late.reason, Start | Blind);
        let reason = if is_routine { Overload } else { late.reason };
        self.whole.fall_back_for(Plan { reason, ..late });
        let is_past = late.deadline <= now && self.may_refresh_whole();
        Some(is_routine && late.reason != NewTable && !is_past)
    }
}

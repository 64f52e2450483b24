//! Which table of one catalog to check next, within its request budget.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::context::TableId;
use super::protocol::OpId;
use super::rule;
use crate::model::{Budget, Depth, Moment, Policy, StorageError, format_duration};

const MOST_OUTSTANDING: usize = 64;
/// A barrier on this few tables has as many places more, so others' hung checks cannot stop it.
const FEW_TABLES: usize = 16;
/// What a thorough check of an unchanged table takes.
const THOROUGH_REQUESTS: u32 = 6;

#[derive(Default)]
pub struct Checks {
    pub budget: Budget,
    routine: Ranking<Moment>,
    /// By the number of tables that their barrier waits for. The smallest goes first.
    for_barriers: Ranking<usize>,
    outstanding: BTreeMap<TableId, (OpId, Moment, Depth)>,
    /// How long checks have lately taken.
    latency: Duration,
    /// Since when checks have been outstanding and none has succeeded.
    silent_since: Option<Moment>,
    /// How late checks start, during a shortage.
    pub lateness: Duration,
}

#[derive(Default)]
struct Ranking<Rank> {
    ranks: BTreeMap<TableId, Rank>,
    order: BTreeSet<(Rank, TableId)>,
}

impl<Rank: Copy + Ord> Ranking<Rank> {
    fn set(&mut self, id: TableId, rank: Option<Rank>) {
        if let Some(old) = self.ranks.remove(&id) {
            self.order.remove(&(old, id));
        }
        self.ranks.extend(rank.map(|rank| (id, rank)));
        self.order.extend(rank.map(|rank| (rank, id)));
    }
}

impl Checks {
    /// `None` for a table that is not checked, or is gone.
    pub fn schedule(&mut self, id: TableId, due: Option<Moment>) {
        self.routine.set(id, due);
        if due.is_none() {
            self.for_barriers.set(id, None);
        }
    }

    /// Has each table checked thoroughly from now on, before those that no barrier waits for.
    pub fn hurry(&mut self, tables: &[TableId]) {
        for id in tables {
            let size = self.for_barriers.ranks.get(id).unwrap_or(&usize::MAX);
            self.for_barriers.set(*id, Some(tables.len().min(*size)));
        }
    }

    /// How long it would take to check these tables, after those that barriers wait for already.
    pub fn time_for(&self, tables: &[TableId]) -> Duration {
        let is_new = |id: &&TableId| !self.for_barriers.ranks.contains_key(id);
        let count = self.waiting(&self.for_barriers).count() + tables.iter().filter(is_new).count();
        let by_budget = self.budget.spacing().saturating_mul(THOROUGH_REQUESTS);
        let each = by_budget.max(self.latency / MOST_OUTSTANDING as u32);
        each.saturating_mul(count as u32)
    }

    fn waiting<Rank: Copy>(&self, among: &Ranking<Rank>) -> impl Iterator<Item = (Rank, TableId)> {
        let all = among.order.iter().copied();
        all.filter(|(_, id)| !self.outstanding.contains_key(id))
    }

    pub fn is_full(&self) -> bool {
        self.outstanding.len() >= MOST_OUTSTANDING
    }

    /// Says for how long no check has succeeded, once that is more than slowness explains.
    pub fn silence(&self, policy: &Policy, now: Moment) -> Option<StorageError> {
        let silence = now.since(self.silent_since?);
        let is_long = silence > (policy.poll_interval * 5).max(self.latency * 4);
        let message = |it| StorageError::new(format!("storage has answered no check for {it}"));
        is_long.then(|| format_duration(silence)).map(message)
    }

    /// When the next check may begin, its table, and when it is due. A barrier's has no such time.
    pub fn next(&self) -> Option<(Moment, TableId, Option<Moment>)> {
        let allowed_at = self.budget.available_at();
        let has_spare_place = self.outstanding.len() < MOST_OUTSTANDING + FEW_TABLES;
        let routine = self.waiting(&self.routine).next();
        match self.waiting(&self.for_barriers).next() {
            Some((..=FEW_TABLES, id)) if has_spare_place => Some((allowed_at, id, None)),
            _ if self.is_full() => None,
            Some((_, id)) => Some((allowed_at, id, None)),
            None => routine.map(|(due, id)| (due.max(allowed_at), id, Some(due))),
        }
    }

    pub fn begun(&mut self, op: OpId, id: TableId, depth: Depth, now: Moment) {
        self.schedule(id, None);
        self.outstanding.insert(id, (op, now, depth));
        self.silent_since.get_or_insert(now);
        self.budget.spend(now, 1);
    }

    /// Returns the check's table, when it began and how deep it looked.
    pub fn end(&mut self, op: OpId, is_ok: bool, now: Moment) -> Option<(TableId, Moment, Depth)> {
        let (id, (_, began, depth)) = self.outstanding.extract_if(.., |_, it| it.0 == op).next()?;
        if is_ok {
            self.latency = (self.latency * 15 + now.since(began)) / 16;
            self.silent_since = (!self.outstanding.is_empty()).then_some(now);
        }
        Some((id, began, depth))
    }

    /// A check that was `due` begins `now`. Returns the cause and the cure, if that is too late.
    pub fn note_lateness(&mut self, due: Moment, policy: &Policy, now: Moment) -> Option<String> {
        let is_late = now.since(due) > rule::grace(policy) && self.silence(policy, now).is_none();
        self.lateness = is_late.then_some(now.since(due))?;
        let (mut cause, mut keys) = ("the storage answers too slowly", "");
        if self.budget.spacing() > self.latency / (2 * MOST_OUTSTANDING as u32) {
            cause = "checks need more requests than the budget allows";
            keys = "storage.max_requests_per_second or ";
        }
        let late = format_duration(self.lateness);
        Some(format!(
            "{cause}, so checks are {late} late, and tables are refreshed even if they have not \
             changed: raise {keys}max_staleness"
        ))
    }
}

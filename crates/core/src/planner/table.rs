//! One table or fallback branch: what was seen of it, what Doris may hold, and what happened to it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;

use super::check_state::{Check, CheckState, Found, LastCheck};
use super::history::{Expiry, TableHistory};
use super::inventory::{InStorage, Presence};
use super::refresh_state::RefreshState;
use super::rule::{self, Facts, HOUR};
use crate::model::{
    CatalogSettings, CheckRequest, CheckResult, Dag, Depth, Moment, Policy, Reason, TableName,
    TableReport, Verdict,
};
use crate::verdict::{self, FallbackBranch, Timeline};

const NO_LONGER_SHOWN: &str = "The warehouse no longer shows this table, so it is refreshed at every \
    interval until Doris no longer lists it. If it was not dropped, check the mount or the bucket.";

#[derive(Clone, Default)]
pub struct Table {
    pub name: TableName,
    /// A branch that reads of the table fall back to. One statement refreshes both.
    pub branch: Option<Arc<str>>,
    pub policy: Policy,
    /// Indexes of the catalog's DAGs that read it.
    pub dags: Box<[usize]>,
    /// When it was first listed, and why its first refresh is sent.
    pub added: (Moment, Reason),
    pub presence: Presence,
    pub checks: CheckState,
    pub refreshes: RefreshState,
    pub history: TableHistory,
}

impl Table {
    pub fn configure(&mut self, settings: &CatalogSettings) {
        let reads_it = |dag: &Dag| dag.tables.iter().any(|it| it.matches(&self.name));
        self.dags = settings.dags.iter().positions(reads_it).collect();
        self.policy = settings.policy_for(&self.name);
        if let Some(timeline) = &mut self.checks.timeline {
            timeline.reassess(&self.policy);
        }
    }

    pub fn shown_name(&self) -> TableName {
        (self.branch.as_ref()).map_or_else(|| self.name.clone(), |it| self.name.on_branch(it))
    }

    pub fn timeline(&self) -> Option<&Timeline> {
        self.checks.timeline.as_ref()
    }

    pub fn interval(&self) -> Duration {
        self.checks.interval(&self.policy)
    }

    /// Whether storage lists it, or once showed it.
    pub fn is_checked(&self) -> bool {
        self.presence.storage == InStorage::Listed || self.timeline().is_some()
    }

    /// Whether a query may read it. A table exists until both storage and Doris say otherwise.
    pub fn exists(&self) -> bool {
        match self.checks.last {
            LastCheck::OtherKind => self.refreshes.unsettled_since.is_some(),
            LastCheck::Nothing => self.presence.doris_may_hold && self.branch.is_none(),
            _ => true,
        }
    }

    pub fn is_missing(&self) -> bool {
        self.checks.last == LastCheck::Nothing || !self.is_checked()
    }

    /// Whether a check has found it, and it has not been dropped since.
    pub fn was_seen(&self) -> bool {
        self.timeline().is_some() && self.exists()
    }

    /// Whether Doris may have dropped it, or may spell it otherwise, since it was `asked_at`.
    pub fn is_in_doubt(&self, asked_at: Moment) -> bool {
        let has_gone = self.is_missing() || self.presence.storage == InStorage::Absent;
        let is_new = self.added.0 > asked_at && self.added.1 == Reason::NewTable;
        has_gone && self.was_seen() || is_new || self.refreshes.backoff.error.is_some()
    }

    /// Whether its last check found it, and the next is not overdue.
    pub fn is_visible(&self, now: Moment) -> bool {
        let next = self.checks.seen_at + self.checks.period(&self.policy).0;
        self.checks.found_table() && now <= next + rule::grace(&self.policy)
    }

    /// A share of `whole` that differs from table to table, to spread their work.
    fn share_of(&self, whole: Duration) -> Duration {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(&self.name);
        whole / 1024 * (hash % 1024) as u32
    }

    pub fn facts(&self, before_firing: Option<Range<Moment>>) -> Facts<'_> {
        let (policy, refreshes, checks) = (&self.policy, &self.refreshes, &self.checks);
        let (life, (added_at, first_reason)) = (checks.life(policy), self.added);
        let (interval, last) = (policy.interval(life), refreshes.sent.sent_at);
        let unseen_at = match self.timeline() {
            Some(_) => (checks.known_until() + interval).max(checks.seen_at) + rule::grace(policy),
            None => added_at + rule::first_look_time(policy),
        };
        let is_hourly = policy.max_staleness.is_some_and(|limit| limit <= HOUR);
        let hourly = is_hourly.then(|| HOUR - self.share_of(HOUR / 2));
        let unseen_reason = (last == Moment::LONG_AGO).then_some(first_reason);
        Facts {
            policy,
            refreshes,
            added_at,
            interval,
            safe_interval: policy.safe_interval(life),
            unseen: (unseen_at, unseen_reason.unwrap_or(Reason::Blind)),
            is_blind: !checks.found_table(),
            timer: last.max(added_at) + hourly.unwrap_or(Duration::MAX).max(interval),
            before_firing,
        }
    }

    /// `for_dag` is when it must be checked for the next DAG that reads it.
    pub fn next_check(&self, for_dag: Moment) -> Moment {
        let (policy, checks, last) = (&self.policy, &self.checks, self.checks.checked_at);
        let (period, soonest) = (checks.period(policy).0, last + policy.poll_interval);
        let overdue_at = (checks.known_until() + self.interval()).max(soonest);
        let mut due = match checks.last {
            LastCheck::Pending => return self.added.0,
            // Tables that a start or a barrier checked together part ways.
            LastCheck::Table if last == checks.thoroughly_checked_at => {
                (last + self.share_of(period)).clamp(soonest, overdue_at)
            }
            LastCheck::Table => (last + period).min(overdue_at),
            _ => last + period,
        };
        // Slow checks share wake-ups, which are most of what an idle daemon costs.
        if due.since(last) >= policy.step() * 8 {
            due = due.round_down(policy.step() / 4);
        }
        match last < for_dag {
            true => due.min(for_dag),
            false => due,
        }
    }

    pub fn request(&self, depth: Depth) -> CheckRequest {
        CheckRequest {
            known: self.timeline().map(|timeline| timeline.state.clone()),
            depth,
            floor: self.refreshes.newest().oldest_id(),
            ..CheckRequest::first_look(self.name.clone(), self.branch.clone())
        }
    }

    /// Takes in a check that has just ended. Returns the change that it found, and any expiry.
    pub fn checked(&mut self, check: Check, found: Found) -> (Option<Reason>, Option<Expiry>) {
        let (.., ended) = check;
        let (now, before) = (ended.moment, self.checks.known_until());
        let [hint, next, schema, earliest] = self.checks.probed_at;
        let lacks_floor = matches!(&found, Ok(CheckResult::Table(it)) if it.clues.is_floor_deleted);
        let change = self.checks.absorb(check, found, &self.policy);
        let (range, mut rolled_back) = (self.checks.range(), None);
        if let Some(reason) = change {
            let is_first_look = reason == Reason::NewTable;
            let reason = if is_first_look { self.added.1 } else { reason };
            let old_age = self.policy.settling_time(self.interval()).saturating_mul(2);
            let refreshes = &mut self.refreshes;
            refreshes.note_change(reason, before, now);
            let mut since = hint.max(next);
            match reason {
                // The last change is older than any load, so the next refresh settles the table.
                Reason::Start if self.checks.idle() >= old_age => {
                    refreshes.unsettled_since = Some(Moment::LONG_AGO);
                }
                Reason::Rewritten => {
                    // A rollback that deletes the cached snapshot fails queries, as an expiry does.
                    let cached = refreshes.confirmed.oldest_id().zip(range);
                    let deleted = cached.filter(|(floor, range)| range.latest.id < *floor);
                    rolled_back = deleted.map(|(floor, it)| (floor, it.earliest.id, before..now));
                    refreshes.forget_versions();
                }
                Reason::Expiry => since = Moment::NEVER,
                Reason::Schema => since = schema,
                _ => {}
            }
            if matches!(reason, Reason::Rewritten | Reason::Expiry) {
                refreshes.hurry(reason, now);
            }
            refreshes.add_version(range.map(|it| it.latest), since..now, &self.policy);
        } else if !lacks_floor {
            return (None, None);
        }
        let expiry = self.watch_floors(lacks_floor, earliest..now);
        (change, expiry.or(rolled_back))
    }

    /// Hurries the refresh if expiry is near, and returns the expiry if that came first.
    fn watch_floors(&mut self, lacks_floor: bool, between: Range<Moment>) -> Option<Expiry> {
        let (range, now, settle) = (self.checks.range()?, between.end, self.policy.settle_time);
        let retention = self.timeline()?.stated_retention(&self.policy);
        let is_gone = |floor: &i64| lacks_floor || *floor < range.earliest.id;
        let (interval, refreshes) = (self.interval(), &mut self.refreshes);
        if let Some(floor) = refreshes.newest().oldest_id() {
            let turn = (refreshes.newest().sent_at + interval).max(refreshes.quiet_until);
            let is_far_behind = now + settle < turn && rule::is_far_behind(floor, range, retention);
            // Later commits must not add a second refresh to the one that is on its way.
            let urgent = refreshes.urgent.map(|it| (it.reason, it.first));
            match urgent.unwrap_or((Reason::Expiry, now)) {
                (Reason::Expiry, at) if is_gone(&floor) => refreshes.hurry(Reason::FloorGone, at),
                _ if urgent.is_none() && is_far_behind => refreshes.hurry(Reason::Expiry, now),
                _ => {}
            }
        }
        let floor = refreshes.confirmed.oldest_id().filter(is_gone)?;
        Some((floor, range.earliest.id, between))
    }

    /// Returns the range of an expiry that the confirmed refresh has ended.
    pub fn end_expiry(&mut self, now: Moment) -> Option<Range<Moment>> {
        let earliest = self.checks.range().map_or(0, |it| it.earliest.id);
        let is_whole = self.refreshes.confirmed.oldest_id().unwrap_or(earliest) >= earliest;
        self.history.last_expiry = Some(self.history.expired_since().filter(|_| is_whole)?..now);
        self.history.last_expiry.clone()
    }

    /// `None` for what is no table, or not known to be one yet.
    pub fn verdict(&self) -> Option<Verdict> {
        match self.checks.last {
            LastCheck::Table => Some(self.timeline()?.verdict),
            LastCheck::Failed(_) => Some(Verdict::Unreadable),
            LastCheck::Pending if self.presence.storage != InStorage::Absent => None,
            LastCheck::OtherKind => None,
            _ => self.exists().then_some(Verdict::Unwatched),
        }
    }

    pub fn report(&self, catalog: &Arc<str>) -> Option<TableReport> {
        let (name, verdict, seen) = (self.shown_name(), self.verdict()?, self.timeline());
        let mut report = verdict::describe(catalog, &name, seen, &self.policy);
        let trouble = match (&self.checks.last, seen) {
            (LastCheck::Table, _) => return Some(report),
            (LastCheck::Failed(error), _) => error.to_string(),
            (_, Some(_)) => NO_LONGER_SHOWN.to_owned(),
            (_, None) => format!(
                "Doris lists this table and the warehouse does not show it, so it is refreshed at \
                 every interval. Add `{name}` to `locations`, or to `exclude`."
            ),
        };
        report.overrule(verdict, trouble, None);
        Some(report)
    }

    /// How this table, if it is a fallback branch, limits queries on `main`.
    pub fn fallback_of(&self, main: &Table) -> Option<FallbackBranch> {
        let are_seen = self.checks.found_table() && main.checks.found_table();
        let branch = self.branch.as_ref().filter(|_| are_seen)?;
        FallbackBranch::of(main.timeline()?, branch, self.timeline()?, &self.policy)
    }
}

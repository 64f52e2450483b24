//! One table or fallback branch: what was seen of it, what Doris may hold, and what happened to it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use smart_default::SmartDefault;

use super::check_state::{Check, CheckState, LastCheck};
use super::history::{Record, TableHistory};
use super::inventory::{InStorage, Presence};
use super::refresh_state::RefreshState;
use super::rule::{self, Facts, HOUR};
use crate::model::{
    CatalogSettings, CheckRequest, CheckResult, ClockReading, Dag, Depth, Moment, Policy, Probe,
    Reason, StorageError, TableName, TableReport, Verdict,
};
use crate::verdict::{self, FallbackBranch, Timeline};

#[derive(Clone, SmartDefault)]
pub struct Table {
    pub name: TableName,
    /// A branch that reads of the table fall back to. One statement refreshes both.
    pub branch: Option<Arc<str>>,
    pub policy: Policy,
    /// Indexes of the catalog's DAGs that read it.
    pub dags: Box<[usize]>,
    /// When it was first listed, and why its first refresh is sent.
    #[default((Moment::LONG_AGO, Reason::Start))]
    pub added: (Moment, Reason),
    pub presence: Presence,
    pub check_state: CheckState,
    pub refreshes: RefreshState,
    pub history: TableHistory,
}

impl Table {
    pub fn new(name: TableName, branch: Option<Arc<str>>, added: (Moment, Reason)) -> Self {
        Self {
            name,
            branch,
            added,
            ..Self::default()
        }
    }

    pub fn configure(&mut self, settings: &CatalogSettings) {
        let reads_it = |dag: &Dag| dag.tables.iter().any(|it| it.matches(&self.name));
        self.dags = settings.dags.iter().positions(reads_it).collect();
        self.policy = settings.policy_for(&self.name);
        if let Some(timeline) = &mut self.check_state.timeline {
            timeline.reassess(&self.policy);
        }
    }

    pub fn shown_name(&self) -> TableName {
        (self.branch.as_ref()).map_or_else(|| self.name.clone(), |it| self.name.on_branch(it))
    }

    pub fn timeline(&self) -> Option<&Timeline> {
        self.check_state.timeline.as_ref()
    }

    pub fn interval(&self) -> Duration {
        self.policy.interval(self.check_state.life(&self.policy))
    }

    /// Whether storage lists it, or once showed it.
    pub fn is_checked(&self) -> bool {
        self.presence.storage == InStorage::Listed || self.timeline().is_some()
    }

    /// Whether a query may read it. A table exists until both storage and Doris say otherwise.
    pub fn exists(&self) -> bool {
        match self.check_state.last_check {
            LastCheck::OtherKind => !self.refreshes.is_settled(),
            LastCheck::Nothing => self.presence.doris_may_hold && self.branch.is_none(),
            _ => true,
        }
    }

    pub fn is_missing(&self) -> bool {
        self.check_state.last_check == LastCheck::Nothing || !self.is_checked()
    }

    /// Whether a check has found it, and it has not been dropped since.
    pub fn was_seen(&self) -> bool {
        self.timeline().is_some() && self.exists()
    }

    pub fn has_gone(&self) -> bool {
        self.timeline().is_some() && self.is_missing()
    }

    /// Whether Doris may have dropped it, or may spell it otherwise, since it was `asked_at`.
    pub fn is_in_doubt(&self, asked_at: Moment) -> bool {
        let has_gone = self.is_missing() || self.presence.storage == InStorage::Absent;
        has_gone && self.was_seen()
            || self.added.0 > asked_at && self.added.1 == Reason::NewTable
            || self.refreshes.backoff.error().is_some()
    }

    /// Whether its last check found it, and the next is not overdue.
    pub fn is_visible(&self, now: Moment) -> bool {
        let next = self.check_state.seen_at + self.check_state.period(&self.policy).0;
        self.check_state.last_check == LastCheck::Table && now <= next + rule::grace(&self.policy)
    }

    /// A share of `whole` that differs from table to table, to spread their work.
    fn share_of(&self, whole: Duration) -> Duration {
        let mut hasher = DefaultHasher::new();
        self.name.hash(&mut hasher);
        whole / 1024 * (hasher.finish() % 1024) as u32
    }

    pub fn facts(&self, before_firing: Option<Range<Moment>>) -> Facts<'_> {
        let (policy, refreshes, check_state) = (&self.policy, &self.refreshes, &self.check_state);
        let (life, (added_at, first_reason)) = (check_state.life(policy), self.added);
        let (interval, last) = (policy.interval(life), refreshes.sent.sent_at);
        let unseen_at = match self.timeline() {
            Some(_) => {
                (check_state.known_until() + interval).max(check_state.seen_at)
                    + rule::grace(policy)
            }
            None => added_at + rule::first_look_time(policy),
        };
        let is_hourly = policy.max_staleness.is_some_and(|limit| limit <= HOUR);
        Facts {
            policy,
            refreshes,
            added_at,
            interval,
            safe_interval: policy.safe_interval(life),
            unseen_at,
            unseen_reason: if last == Moment::LONG_AGO {
                first_reason
            } else {
                Reason::Blind
            },
            is_blind: check_state.last_check != LastCheck::Table,
            timer: match is_hourly {
                true => last.max(added_at) + (HOUR - self.share_of(HOUR / 2)).max(interval),
                false => Moment::NEVER,
            },
            before_firing,
        }
    }

    /// `for_dag` is when it must be checked for the next DAG that reads it.
    pub fn next_check(&self, for_dag: Moment) -> Moment {
        let (policy, check_state) = (&self.policy, &self.check_state);
        if check_state.last_check == LastCheck::Pending {
            return self.added.0;
        }
        let (last, (mut period, _)) = (check_state.checked_at, check_state.period(policy));
        if last == check_state.thoroughly_checked_at && check_state.last_check == LastCheck::Table {
            // Tables that a start or a barrier checked together part ways.
            period = self.share_of(period).max(policy.poll_interval);
        }
        let mut due = last + period;
        if check_state.last_check == LastCheck::Table {
            due = due.min(
                (check_state.known_until() + self.interval()).max(last + policy.poll_interval),
            );
        }
        // Slow checks share wake-ups, which are most of what an idle daemon costs.
        if due.since(last) >= policy.step() * 8 {
            due = due.round_down(policy.step() / 4);
        }
        if last < for_dag {
            due.min(for_dag)
        } else {
            due
        }
    }

    /// The probes of a routine check that begins `now`.
    pub fn depth(&self, is_for_dag: bool, is_remote: bool, now: Moment) -> Depth {
        // With no change to refresh, Doris holds only the latest snapshot, and no expiry takes that.
        let spares_earliest = is_remote && self.refreshes.change.is_none();
        self.check_state
            .depth(&self.policy, is_for_dag, spares_earliest, now)
    }

    pub fn request(&self, depth: Depth) -> CheckRequest {
        CheckRequest {
            known: self.timeline().map(|timeline| timeline.state().clone()),
            depth,
            floor: self.refreshes.newest().oldest_id(),
            ..CheckRequest::first_look(self.name.clone(), self.branch.clone())
        }
    }

    /// Takes in a check that has just ended. Returns the change that it found, and any new expiry.
    pub fn checked(
        &mut self,
        check: Check,
        result: Result<CheckResult, StorageError>,
        clock: ClockReading,
    ) -> (Option<Reason>, Option<Record>) {
        let (now, before) = (clock.moment, self.check_state.known_until());
        let [hint, next, schema, earliest] = Probe::ALL.map(|it| self.check_state.probed_at(it));
        let lacks_floor =
            matches!(&result, Ok(CheckResult::Table(it)) if it.clues.is_floor_deleted);
        let change = self.check_state.absorb(check, result, &self.policy, clock);
        let mut rolled_back = None;
        if let Some(reason) = change {
            let is_first_look = reason == Reason::NewTable;
            let reason = if is_first_look { self.added.1 } else { reason };
            self.refreshes.note_change(reason, before, now);
            let settling_time = self.policy.settling_time(self.interval());
            if reason == Reason::Start && self.check_state.idle() >= settling_time.saturating_mul(2)
            {
                self.refreshes.note_old_age();
            }
            if reason == Reason::Rewritten {
                rolled_back = self.note_rollback(before..now);
                self.refreshes.forget_versions();
                self.history.rewritten_at = now;
            }
            if matches!(reason, Reason::Rewritten | Reason::Expiry) {
                self.refreshes.hurry(reason, now);
            }
            let since = match reason {
                Reason::Expiry => Moment::NEVER,
                Reason::Schema => schema,
                _ => hint.max(next),
            };
            let latest = self.check_state.range().map(|it| it.latest);
            (self.refreshes).add_version(latest, since..now, self.policy.settle_time);
        }
        let expiry = (change.is_some() || lacks_floor)
            .then(|| self.watch_floors(lacks_floor, earliest..now));
        (change, expiry.flatten().or(rolled_back))
    }

    /// A rollback that deletes the cached snapshot fails queries, as an expiry does.
    fn note_rollback(&mut self, between: Range<Moment>) -> Option<Record> {
        let floor = self.refreshes.confirmed.oldest_id()?;
        let range = self.check_state.range().filter(|it| it.latest.id < floor)?;
        self.history.note_expiry(floor, range.earliest.id, between)
    }

    /// Hurries the refresh if expiry is near, and notes it if expiry came first.
    fn watch_floors(&mut self, lacks_floor: bool, between: Range<Moment>) -> Option<Record> {
        let (range, now) = (self.check_state.range()?, between.end);
        let retention = self.timeline()?.stated_retention(&self.policy);
        if let Some(floor) = self.refreshes.newest().oldest_id() {
            let (sent_at, settle) = (self.refreshes.newest().sent_at, self.policy.settle_time);
            let refreshed = floor.max(self.check_state.latest_at(sent_at - settle)?);
            let turn = (sent_at + self.interval()).max(self.refreshes.quiet_until);
            let is_far_behind =
                now + settle < turn && rule::is_far_behind(refreshed, range, retention);
            let is_gone = lacks_floor || floor < range.earliest.id;
            // Later commits must not add a second refresh to the one that is on its way.
            match self.refreshes.urgent.map(|it| (it.reason, it.first)) {
                None if is_gone => self.refreshes.hurry(Reason::FloorGone, now),
                Some((Reason::Expiry, at)) if is_gone => {
                    self.refreshes.hurry(Reason::FloorGone, at)
                }
                None if is_far_behind => self.refreshes.hurry(Reason::Expiry, now),
                _ => {}
            }
        }
        let floor = self.refreshes.confirmed.oldest_id()?;
        let is_gone = lacks_floor || floor < range.earliest.id;
        is_gone.then(|| self.history.note_expiry(floor, range.earliest.id, between))?
    }

    pub fn begin_refresh(&mut self, now: Moment) {
        let is_blind = !self.is_visible(now);
        (self.refreshes).begin_refresh(now, self.policy.settle_time, is_blind);
    }

    pub fn end_refresh(&mut self, record: Record, is_done: bool) {
        self.refreshes.in_flight.take_if(|_| !is_done);
        let interval = self.interval();
        self.refreshes.complete_refresh(&self.policy, interval);
        self.history.note_refresh(record);
    }

    /// Returns the range of an expiry that the confirmed refresh has ended.
    pub fn end_expiry(&mut self, now: Moment) -> Option<Range<Moment>> {
        let earliest = self.check_state.range().map_or(0, |it| it.earliest.id);
        let is_whole = self
            .refreshes
            .confirmed
            .oldest_id()
            .is_none_or(|id| id >= earliest);
        is_whole.then(|| self.history.end_expiry(now))?
    }

    /// `None` for what is no table, or not known to be one yet.
    pub fn verdict(&self) -> Option<Verdict> {
        match self.check_state.last_check {
            _ if !self.exists() => None,
            LastCheck::OtherKind => None,
            LastCheck::Table => self.timeline().map(Timeline::verdict),
            LastCheck::Failed(_) => Some(Verdict::Unreadable),
            LastCheck::Pending if self.presence.storage != InStorage::Absent => None,
            _ => Some(Verdict::Unwatched),
        }
    }

    pub fn report(&self, catalog: &Arc<str>) -> Option<TableReport> {
        let (name, verdict, policy) = (self.shown_name(), self.verdict()?, &self.policy);
        let trouble = match (&self.check_state.last_check, self.timeline()) {
            (LastCheck::Table, Some(seen)) => {
                return Some(verdict::describe(catalog, &name, seen, policy));
            }
            (LastCheck::Failed(error), _) => error.to_string(),
            (_, Some(_)) => {
                "The warehouse no longer shows this table, so it is refreshed at every \
                interval until Doris no longer lists it. If it was not dropped, check the mount or \
                the bucket."
                    .to_owned()
            }
            (_, None) => format!(
                "Doris lists this table and the warehouse does not show it, so it is refreshed at \
                 every interval. Add `{name}` to `locations`, or to `exclude`."
            ),
        };
        Some(match self.timeline() {
            None => verdict::unseen(catalog, &name, verdict, trouble, policy),
            Some(seen) => TableReport {
                verdict,
                advice: Some(trouble),
                fix: None,
                alter_statement: None,
                ..verdict::describe(catalog, &name, seen, policy)
            },
        })
    }

    /// How this table, if it is a fallback branch, limits queries on `main`.
    pub fn fallback_of(&self, main: &Table) -> Option<FallbackBranch> {
        let is_seen = |it: &Table| it.check_state.last_check == LastCheck::Table;
        let branch = (self.branch.as_ref()).filter(|_| is_seen(self) && is_seen(main))?;
        FallbackBranch::of(main.timeline()?, branch, self.timeline()?, &self.policy)
    }
}

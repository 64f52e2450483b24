//! The rule: how often a table is checked, and when it is refreshed. Pure functions.

use std::ops::Range;
use std::time::Duration;

use super::refresh_state::RefreshState;
use crate::model::{Moment, Policy, Reason, Retention, SnapshotRange};

pub const HOUR: Duration = Duration::from_secs(3600);
/// Every kind of change is looked for at least this often, however long the interval is.
pub const LONGEST_CYCLE: Duration = Duration::from_secs(300);
/// Even on a busy host, storage that works answers within this time.
const LEAST_GRACE: Duration = Duration::from_secs(1);

/// When a table or a catalog is next refreshed, and why.
#[derive(Clone, Copy, PartialEq)]
pub struct Plan {
    pub reason: Reason,
    /// The refresh may be sent from then on.
    pub due: Moment,
    /// Sent any later, it breaks the promise.
    pub deadline: Moment,
    /// How much later it could be sent if only expiry mattered.
    pub spare: Duration,
}

/// All that a plan depends on.
pub struct Facts<'a> {
    pub policy: &'a Policy,
    pub refreshes: &'a RefreshState,
    pub added_at: Moment,
    pub interval: Duration,
    /// The interval if only expiry mattered.
    pub safe_interval: Duration,
    /// From when it counts as changed, unless storage shows it first, and for what reason.
    pub unseen: (Moment, Reason),
    /// Storage failed to show it the last time, or has yet to show it for the next DAG.
    pub is_blind: bool,
    pub timer: Moment,
    /// When to refresh it for the next DAG that reads it.
    pub before_firing: Option<Range<Moment>>,
}

/// Each rule that applies adds a refresh, and the earliest wins.
pub fn plan(facts: &Facts) -> Plan {
    let (policy, refreshes, interval) = (facts.policy, facts.refreshes, facts.interval);
    let (last, settle, step) = (refreshes.sent.sent_at, policy.settle_time, policy.step());
    let slack = settle + step;
    let earliest = last.max(refreshes.own_turn) + policy.min_refresh_interval;
    // A first round takes a moment, however old the cached snapshots are.
    let first_round_ends = facts.added_at + first_look_time(policy) + settle;
    // For a change that can have happened `since` then.
    let deadline = |since: Moment| (since.max(last) + interval + slack).max(first_round_ends);

    let mut plan = Plan {
        reason: Reason::Timer,
        due: facts.timer,
        deadline: facts.timer + interval,
        spare: facts.safe_interval.saturating_sub(interval),
    };
    if let Some(change) = refreshes.change {
        let ready = (change.first + settle).min(deadline(change.since) - step / 2);
        let turn = match change.reason {
            Reason::Schema => earliest,
            _ => refreshes.own_turn + interval,
        };
        plan.add(change.reason, ready.max(turn), deadline(change.since));
    } else if refreshes.unsettled_since.is_some() {
        plan.add(Reason::Settle, last + interval, deadline(last));
    }
    // Not seen in time counts as changed.
    let unseen_at = facts.unseen.0.max(last + interval);
    plan.add(facts.unseen.1, unseen_at, unseen_at.max(deadline(last)));

    // A fan-out adds one window at most, and nothing that expiry cannot spare.
    if plan.due < refreshes.quiet_until {
        let spare = std::mem::take(&mut plan.spare).min(policy.fanout_window);
        let latest = (plan.deadline + spare - slack).min(facts.timer + policy.fanout_window);
        plan = plan.not_before(refreshes.quiet_until.min(latest), slack);
    }
    // A table that has changed, or may have, goes just before a DAG fires.
    let changed = refreshes.change.map(|change| change.first + settle);
    let allowed_at = earliest.max(refreshes.quiet_until);
    if let Some(ready) = changed.or(facts.is_blind.then_some(Moment::LONG_AGO))
        && let Some(before) = facts.before_firing.as_ref().filter(|it| last < it.start)
        && let due = ready.max(before.start).max(allowed_at)
        && due <= before.end
    {
        plan.add(Reason::Dag, due, before.end);
    }
    if let Some(urgent) = refreshes.urgent {
        let due = urgent.first + settle;
        plan.add(urgent.reason, due, due + slack);
        (plan.reason, plan.spare) = (urgent.reason, Duration::ZERO);
    }
    plan.not_before(earliest, step)
}

impl Plan {
    /// One refresh serves every reason, so the earliest of each moment counts.
    fn add(&mut self, reason: Reason, due: Moment, deadline: Moment) {
        if due < self.due || due == self.due && reason != Reason::Blind {
            (self.reason, self.due) = (reason, due);
        }
        self.deadline = self.deadline.min(deadline);
    }

    /// Puts it off to `at`, and leaves it some `room` before its deadline.
    pub fn not_before(mut self, at: Moment, room: Duration) -> Self {
        self.due = self.due.max(at);
        self.deadline = self.deadline.max(self.due).max(at + room);
        self
    }
}

/// The time that the kept snapshots span, plus `idle`, and no more than the retention allows.
pub fn life(range: SnapshotRange, span: Duration, idle: Duration, keeps: Retention) -> Duration {
    let gaps = range.gaps();
    let keeping = |count: u32| {
        let kept = count.saturating_sub(1).min(gaps);
        (span / gaps).saturating_mul(kept).saturating_add(idle)
    };
    keeps.expiry(keeping, keeps.time_retained.min(keeping(u32::MAX)))
}

/// Whether a third of the kept snapshots are newer than `refreshed`.
pub fn is_far_behind(refreshed: i64, range: SnapshotRange, retention: Retention) -> bool {
    let kept = range.gaps().min(retention.max.unwrap_or(u32::MAX));
    range.latest.id.saturating_sub(refreshed).saturating_mul(3) >= kept.into()
}

/// The time between checks that the interval asks for.
pub fn check_period(interval: Duration, idle: Duration) -> Duration {
    interval.min(LONGEST_CYCLE) / if idle < HOUR { 4 } else { 2 }
}

/// The time between checks, within the configured bounds.
pub fn bounded(period: Duration, policy: &Policy) -> Duration {
    let most = policy.idle_poll_interval.unwrap_or(Duration::MAX);
    period.min(most).max(policy.poll_interval)
}

/// Whether the table expires snapshots, and keeps so few that one batch can delete them all.
pub fn keeps_little(range: SnapshotRange, interval: Duration) -> bool {
    range.earliest.id > 1 && range.span() < interval.min(LONGEST_CYCLE)
}

/// How late an answer from storage may be before it counts as missing.
pub fn grace(policy: &Policy) -> Duration {
    (policy.settle_time + policy.step() / 2).max(LEAST_GRACE)
}

/// How long a first refresh waits for storage to show what it is refreshing.
pub fn first_look_time(policy: &Policy) -> Duration {
    (policy.settle_time + policy.step()).max(LEAST_GRACE)
}

/// Each `SYNC` is a statement on every follower, so the refreshes of this much time share one.
pub fn sync_spacing(step: Duration, min_refresh_interval: Duration) -> Duration {
    (step * 4).min(min_refresh_interval)
}

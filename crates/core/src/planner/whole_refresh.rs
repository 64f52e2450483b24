//! When to send `REFRESH CATALOG`: by the rule, or in place of tables that would be late.

use std::time::Duration;

use super::dags::Dags;
use super::discovery::Discovery;
use super::refresh_state::RefreshState;
use super::rule::{self, Facts, Plan};
use crate::model::{CatalogSettings, Moment, Policy, Reason};
use crate::verdict;

#[derive(Default)]
pub struct WholeRefresh {
    pub refreshes: RefreshState,
    /// The time between its refreshes while its tables cannot be listed.
    pub interval: Duration,
    safe_interval: Duration,
    /// The shortest interval of any table that was seen to expire snapshots.
    pub shortest_interval: Duration,
    policy: Policy,
    /// For the tables that it replaces. A fan-out may put it off from `due` to `deadline`.
    pub fallback: Option<Plan>,
}

impl WholeRefresh {
    pub fn configure(&mut self, settings: &CatalogSettings) {
        self.interval = verdict::blind_interval(settings);
        self.safe_interval = verdict::blind_safe_interval(settings);
        (self.shortest_interval, self.policy) = (self.interval, settings.policy);
    }

    /// Has the catalog refreshed for a table with this plan: in time for it, or when a timer would.
    pub fn fall_back_for(&mut self, mut plan: Plan) {
        // It may have to wait its turn.
        let by = (plan.deadline - self.policy.settle_time - self.policy.step()).max(plan.due);
        plan.due = (self.refreshes.sent.sent_at + self.interval).clamp(plan.due, by);
        plan.deadline = by + plan.spare.min(self.policy.fanout_window);
        let first = self.fallback.get_or_insert(plan);
        (first.due, first.deadline) = (first.due.min(plan.due), first.deadline.min(plan.deadline));
    }

    pub fn refreshed(&mut self) {
        self.fallback = None;
        self.refreshes.complete_refresh(&self.policy, self.interval);
    }

    /// When it is next refreshed, and why. If `is_hopeful`, listings come in time.
    pub fn next(&self, discovery: &Discovery, dags: &Dags, is_hopeful: bool) -> (Moment, Reason) {
        let (policy, refreshes, started_at) = (&self.policy, &self.refreshes, discovery.started_at);
        let (last, is_blind) = (refreshes.sent.sent_at, discovery.is_blind());
        // The catalog follows the rule too. Its listing is its check.
        let mut unseen = discovery.overdue(last, self.interval);
        if is_hopeful && !is_blind {
            unseen.0 = Moment::NEVER;
        }
        let timer = discovery.settings.refresh_catalog_every;
        let own = rule::plan(&Facts {
            policy,
            refreshes,
            added_at: started_at,
            interval: self.interval,
            safe_interval: self.safe_interval,
            unseen,
            is_blind,
            timer: last.max(started_at) + timer.unwrap_or(Duration::MAX),
            before_firing: dags.ahead_of(dags.soonest(), 1),
        });
        let mut next = (own.due, own.reason);
        if let Some(it) = self.fallback {
            next = next.min((refreshes.quiet_until.clamp(it.due, it.deadline), it.reason));
        }
        if discovery.awaits_first_checks() && last > started_at {
            // Tables that have had no first check may be as short-lived as any that has.
            next = next.min((last + self.shortest_interval, Reason::Start));
        }
        let distance = self.shortest_interval.min(policy.fanout_window);
        let allowed_at = match refreshes.own_turn {
            Moment::LONG_AGO => discovery.first_refresh_at(distance),
            turn => turn + policy.min_refresh_interval,
        };
        let (at, reason) = next;
        (at.max(allowed_at).max(refreshes.backoff.retry_at), reason)
    }
}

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
    fallback: Option<Plan>,
}

impl WholeRefresh {
    pub fn configure(&mut self, settings: &CatalogSettings) {
        self.interval = verdict::blind_interval(settings);
        self.safe_interval = verdict::blind_safe_interval(settings);
        self.shortest_interval = self.interval;
        self.policy = settings.policy;
    }

    /// Has the catalog refreshed for a table with this plan: in time for it, or when a timer would.
    pub fn fall_back_for(&mut self, plan: Plan) {
        // It may have to wait its turn.
        let by = (plan.deadline - self.policy.settle_time - self.policy.step()).max(plan.due);
        let due = (self.refreshes.sent.sent_at + self.interval).clamp(plan.due, by);
        let deadline = by + plan.spare.min(self.policy.fanout_window);
        let fallback = self.fallback.get_or_insert(Plan {
            due,
            deadline,
            ..plan
        });
        (fallback.due, fallback.deadline) =
            (fallback.due.min(due), fallback.deadline.min(deadline));
    }

    pub fn is_fallback(&self) -> bool {
        self.fallback.is_some() && self.refreshes.backoff.error().is_none()
    }

    pub fn refreshed(&mut self) {
        self.fallback = None;
        self.refreshes.complete_refresh(&self.policy, self.interval);
    }

    /// When it is next refreshed, and why. If `is_hopeful`, listings come in time.
    pub fn next(
        &self,
        settings: &CatalogSettings,
        discovery: &Discovery,
        dags: &Dags,
        is_hopeful: bool,
    ) -> Option<(Moment, Reason)> {
        let (policy, refreshes, started_at) =
            (&settings.policy, &self.refreshes, discovery.started_at);
        let (last, is_blind) = (refreshes.sent.sent_at, discovery.is_blind());
        // The catalog follows the rule too. Its listing is its check.
        let unseen_at = discovery.overdue_at(self.interval);
        let is_start = last < started_at && unseen_at <= discovery.first_round_at();
        let own = rule::plan(&Facts {
            policy,
            refreshes,
            added_at: started_at,
            interval: self.interval,
            safe_interval: self.safe_interval,
            unseen_at: if is_hopeful && !is_blind {
                Moment::NEVER
            } else {
                unseen_at
            },
            unseen_reason: if is_start {
                Reason::Start
            } else {
                Reason::Blind
            },
            is_blind,
            timer: last.max(started_at) + settings.refresh_catalog_every.unwrap_or(Duration::MAX),
            before_firing: dags.before_any_firing(),
        });
        let fallback = (self.fallback).map(|it| {
            (
                it.due.max(refreshes.quiet_until.min(it.deadline)),
                it.reason,
            )
        });
        // Tables that have had no first check may be as short-lived as any that has.
        let unchecked = (discovery.awaits_first_checks() && last > started_at)
            .then_some((last + self.shortest_interval, Reason::Start));
        let others = fallback.into_iter().chain(unchecked);
        let (at, reason) = others.fold((own.due, own.reason), Ord::min);
        let allowed_at = match refreshes.own_turn == Moment::LONG_AGO {
            true => discovery.first_refresh_at(self.shortest_interval.min(policy.fanout_window)),
            false => refreshes.own_turn + policy.min_refresh_interval,
        };
        Some((
            at.max(allowed_at)
                .max(refreshes.backoff.retry_at())
                .finite()?,
            reason,
        ))
    }
}

//! How fast the Master may be asked, and how fast it answers.

use std::time::Duration;

use super::protocol::PlannerSettings;
use crate::model::{Budget, Moment};

#[derive(Default)]
pub struct StatementRate {
    pub budget: Budget,
    /// The shortest `min_refresh_interval` of any catalog.
    pub retry_interval: Duration,
    /// The shortest `Policy::step` of any catalog.
    pub step: Duration,
    latency: Duration,
}

impl StatementRate {
    pub fn configure(&mut self, settings: &PlannerSettings) {
        let rate = settings.max_statements_per_second;
        self.budget.set_rate(Some(rate));
        let policies = settings.catalogs.iter().map(|it| it.policy);
        let pauses = policies.clone().map(|it| it.min_refresh_interval);
        self.retry_interval = pauses.min().unwrap_or_default();
        self.step = policies.map(|it| it.step()).min().unwrap_or_default();
    }

    /// The time that each statement of a long run takes.
    pub fn statement_cost(&self) -> Duration {
        self.budget.spacing().max(self.latency)
    }

    /// How long a statement holds up those of other catalogs.
    pub fn overdue_after(&self) -> Duration {
        (self.step / 2).max(self.latency * 4)
    }

    /// When a statement goes that has `ahead` others before it. A short wait counts as none,
    /// since a catalog refresh would be no sooner.
    pub fn sent_at(&self, now: Moment, ahead: usize) -> Moment {
        let mut budget = self.budget;
        budget.spend(now, ahead as u32);
        let at = (budget.available_at()).max(now + self.latency.saturating_mul(ahead as u32));
        let is_short = at.since(now) <= Duration::from_millis(500);
        if is_short { Moment::LONG_AGO } else { at }
    }

    pub fn measure(&mut self, took: Duration) {
        // One slow answer, such as a cold catalog's, must not make every table look late.
        let most = (self.latency + self.budget.spacing()) * 4;
        self.latency = (self.latency * 3 + took.min(most)) / 4;
    }

    /// For tables that need more statements than can be sent. A catalog refresh may have `saved` them.
    pub fn shortage(&self, saved: bool) -> String {
        let rate = 1.0 / self.statement_cost().as_secs_f64();
        let effect = match saved {
            true => "the whole catalog is refreshed instead",
            false => "some refreshes are late",
        };
        let fix = match self.latency > self.budget.spacing() {
            true => "the Master answers too slowly for more; raise max_staleness or the retention",
            false => "raise doris.max_statements_per_second, max_staleness or the retention",
        };
        let need = format!("tables need more than the statement budget of {rate:.1} a second");
        format!("{need}, so {effect}: {fix}")
    }
}

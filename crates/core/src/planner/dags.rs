//! When each of a catalog's DAGs fires, and when its tables are checked and refreshed for that.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use super::table::Table;
use crate::model::{CatalogSettings, Moment, Policy};

/// Cron has no finer grain, so two times closer than this are one firing seen on drifting clocks.
const SAME_FIRING: Duration = Duration::from_millis(500);

/// A DAG is known by its index in the catalog's settings.
#[derive(Default)]
pub struct Dags {
    policy: Policy,
    /// The time that the budget takes to earn one statement.
    spacing: Duration,
    pub next: Vec<Moment>,
    last: Vec<Moment>,
    /// How many tables each reads.
    sizes: Vec<u32>,
    /// The DAGs that have fired or been rescheduled, each with its last firing.
    rescheduled: BTreeMap<usize, Moment>,
}

impl Dags {
    pub fn configure(&mut self, old: &CatalogSettings, new: &CatalogSettings, spacing: Duration) {
        (self.policy, self.spacing) = (new.policy, spacing);
        if old.dags != new.dags {
            self.next = vec![Moment::NEVER; new.dags.len()];
            self.last = vec![Moment::LONG_AGO; new.dags.len()];
        }
    }

    /// `readers` has a DAG once for each table that it reads.
    pub fn count_tables<'a>(&mut self, readers: impl Iterator<Item = &'a usize>) {
        self.sizes = vec![0; self.next.len()];
        readers.for_each(|dag| self.sizes[*dag] += 1);
    }

    pub fn soonest(&self) -> Moment {
        self.next.iter().copied().fold(Moment::NEVER, Moment::min)
    }

    pub fn schedule(&mut self, dag: usize, at: Moment, now: Moment) {
        let is_same = |known: Moment| known - SAME_FIRING < at && at < known + SAME_FIRING;
        if dag < self.next.len() && !is_same(self.next[dag]) && !is_same(self.last[dag]) {
            // The wall clock may pass a firing a moment before ours does.
            self.fire(dag, now + SAME_FIRING);
            self.next[dag] = at;
            self.rescheduled.insert(dag, self.last[dag]);
        }
    }

    fn fire(&mut self, dag: usize, now: Moment) {
        if self.next[dag] <= now {
            self.last[dag] = std::mem::replace(&mut self.next[dag], Moment::NEVER);
            self.rescheduled.insert(dag, self.last[dag]);
        }
    }

    pub fn take_rescheduled(&mut self, now: Moment) -> BTreeMap<usize, Moment> {
        (0..self.next.len()).for_each(|dag| self.fire(dag, now));
        std::mem::take(&mut self.rescheduled)
    }

    /// When to send these many refreshes, so that the FEs have replayed them by the firing.
    pub fn ahead_of(&self, firing: Moment, refreshes: u32) -> Option<Range<Moment>> {
        let (firing, step) = (firing.finite()?, self.policy.step());
        let all = self.spacing.saturating_mul(refreshes);
        // A second's worth of statements may go at once.
        let rest = all.saturating_sub(Duration::from_secs(1));
        Some(firing - step * 2 - rest.min(self.policy.min_refresh_interval)..firing - step * 5 / 4)
    }

    /// When to refresh the table for the next DAG that reads it.
    pub fn before_firing(&self, table: &Table) -> Option<Range<Moment>> {
        let dag = *table.dags.iter().min_by_key(|dag| self.next[**dag])?;
        self.ahead_of(self.next[dag], self.sizes[dag])
    }

    /// The last moment at which a check can still find a change in time for that.
    pub fn check_by(&self, table: &Table) -> Moment {
        let refresh_at = self.before_firing(table).map(|it| it.start);
        refresh_at.unwrap_or(Moment::NEVER) - table.policy.settle_time - table.policy.step() / 2
    }
}

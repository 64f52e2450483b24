//! The planned refreshes of one catalog's tables, earliest deadline first.

use std::collections::BTreeSet;

use super::context::TableId;
use super::rule::Plan;
use crate::model::Moment;

/// A refresh has a rank in each of two orders. While the second is late, the first has one turn in four.
pub type Ranks = [Moment; 2];

#[derive(Default)]
pub struct Queue {
    plans: slotmap::SecondaryMap<TableId, (Plan, Ranks)>,
    /// By when they are due.
    waiting: BTreeSet<(Moment, TableId)>,
    /// Those that were due at `admitted_at`, in each order.
    ready: [BTreeSet<(Moment, TableId)>; 2],
    pub admitted_at: Moment,
    /// How many turns in a row have gone to the second order, with the one that is next.
    streak: usize,
}

impl Queue {
    pub fn set(&mut self, id: TableId, plan: Option<(Plan, Ranks)>) {
        if let Some((old, ranks)) = self.plans.remove(id) {
            self.waiting.remove(&(old.due, id));
            for (order, rank) in self.ready.iter_mut().zip(ranks) {
                order.remove(&(rank, id));
            }
        }
        if let Some(plan) = plan {
            self.plans.insert(id, plan);
            self.waiting.insert((plan.0.due, id));
        }
    }

    pub fn next_due(&self) -> Moment {
        self.waiting.first().map_or(Moment::NEVER, |(due, _)| *due)
    }

    /// Makes ready all that is due, and returns those plans.
    pub fn admit(&mut self, now: Moment) -> Vec<Plan> {
        self.admitted_at = now;
        let mut admitted = Vec::new();
        while self.next_due() <= now
            && let Some((_, id)) = self.waiting.pop_first()
        {
            let (plan, ranks) = self.plans[id];
            for (order, rank) in self.ready.iter_mut().zip(ranks) {
                order.insert((rank, id));
            }
            admitted.push(plan);
        }
        admitted
    }

    pub fn end_turn(&mut self, now: Moment) {
        let is_late = self.ready[1].first().is_some_and(|(rank, _)| *rank < now);
        self.streak = if is_late { (self.streak + 1) % 4 } else { 0 };
    }

    pub fn ready(&self) -> impl ExactSizeIterator<Item = (TableId, Plan)> {
        let order = &self.ready[self.streak.min(1)];
        order.iter().map(|(_, id)| (*id, self.plans[*id].0))
    }
}

//! A budget that does not keep up, from when that first shows until it has not shown for a while.

use std::time::Duration;

use super::context::Outbox;
use super::protocol::Notice;
use crate::model::BudgetKind::{Requests, Statements};
use crate::model::{Moment, Shortage};

const REPORTED_FOR: Duration = Duration::from_secs(60);

#[derive(smart_default::SmartDefault)]
pub struct RecentShortage {
    pub current: Option<Shortage>,
    #[default(Moment::NEVER)]
    pub ends: Moment,
}

impl RecentShortage {
    /// Each catalog has a budget of requests, and all share the one of statements.
    pub fn note(&mut self, message: String, now: Moment, outbox: &mut Outbox) {
        let shortage = Shortage {
            budget: (outbox.catalog.as_ref()).map_or(Statements, |_| Requests),
            catalog: outbox.catalog.clone(),
            message,
        };
        self.ends = now + REPORTED_FOR;
        if self.current.replace(shortage.clone()).is_none() {
            outbox.tell(None, Notice::BudgetShort(shortage));
        }
    }

    pub fn expire(&mut self, now: Moment, outbox: &mut Outbox) {
        if let Some(past) = self.current.take_if(|_| self.ends <= now) {
            self.ends = Moment::NEVER;
            outbox.tell(None, Notice::BudgetRecovered(past.budget));
        }
    }
}

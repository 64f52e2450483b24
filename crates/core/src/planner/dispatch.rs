//! Whose `REFRESH` goes next. Catalogs take turns, and barriers get every other one.
//!
//! One is in flight at a time. But once that one is overdue another catalog's may go, so that a
//! catalog whose statements hang holds up no other.

use std::time::Duration;

use super::context::{CatalogId, Context, Key};
use super::protocol::{Notice, OpId};
use super::refresh_state::Backoff;
use super::reporter::RecentShortage;
use super::statement::{Failure, Statement};
use super::statement_rate::StatementRate;
use crate::model::{DorisErrorKind, Histogram, Moment, Reason};

/// A review walks every refresh that is due, so it is not repeated for each statement.
const REVIEW_EVERY: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Dispatch {
    pub dry_run: bool,
    pub rate: StatementRate,
    pub in_flight: Vec<Statement>,
    last_catalog: Option<CatalogId>,
    barrier_had_last_turn: bool,
    barrier_turns: usize,
    reviewed_at: Moment,
    pub shortage: RecentShortage,
    /// Doris takes no statement at all.
    pub outage: Backoff,
    is_known_down: bool,
    pub durations: Histogram,
}

impl Dispatch {
    /// `wanted` has the statements that barriers wait for, each with the time from which it may go.
    pub fn wake(&self, wanted: &[(Key, Moment)], cx: &Context) -> Moment {
        let routine = cx.catalogs.iter().map(|(id, catalog)| {
            let next = catalog.next_statement().map_or(Moment::NEVER, |it| it.0);
            (id, next.min(catalog.queue.next_due()))
        });
        let all = routine.chain(wanted.iter().map(|((id, _), at)| (*id, *at)));
        let times = all.map(|(id, at)| at.max(self.opens_at(id)));
        times.fold(self.shortage.ends, Moment::min)
    }

    /// When the catalog may send its next statement.
    fn opens_at(&self, id: CatalogId) -> Moment {
        let others = self.in_flight.iter().map(|sent| match sent.catalog == id {
            true => Moment::NEVER,
            false => sent.sent_at + self.rate.overdue_after(),
        });
        let allowed_at = self.outage.retry_at.max(self.rate.budget.available_at());
        others.fold(allowed_at, Moment::max)
    }

    pub fn advance(&mut self, wanted: &[(Key, Moment)], cx: &mut Context) {
        self.shortage.expire(cx.now, &mut cx.outbox);
        if self.wake(wanted, cx) > cx.now {
            return;
        }
        self.review(wanted.len(), cx);
        let may_go = |id: CatalogId, at: Moment| at.max(self.opens_at(id)) <= cx.now;
        let wanted = Vec::from_iter(wanted.iter().filter(|((id, _), at)| may_go(*id, *at)));
        let for_barrier = wanted.get(self.barrier_turns % wanted.len().max(1));
        let routine = (cx.catalogs.iter())
            .filter_map(|(id, it)| Some((id, it.next_statement().filter(|it| may_go(id, it.0))?)))
            .min_by_key(|(id, _)| (Some(*id) <= self.last_catalog, *id));
        let (key, reason) = match (for_barrier, routine) {
            (Some((key, _)), _) if routine.is_none() || !self.barrier_had_last_turn => {
                self.barrier_turns += 1;
                (*key, Reason::Barrier)
            }
            (_, Some((id, (_, target, reason)))) => {
                self.last_catalog = Some(id);
                cx.catalogs[id].queue.end_turn(cx.now);
                ((id, target), reason)
            }
            _ => return,
        };
        self.barrier_had_last_turn = reason == Reason::Barrier;
        self.rate.budget.spend(cx.now, 1);
        self.in_flight.push(Statement::send(key, reason, cx));
    }

    /// Has each catalog see whether its tables can be refreshed in time, one by one.
    fn review(&mut self, barriers: usize, cx: &mut Context) {
        let (now, catalogs) = (cx.now, &mut cx.catalogs);
        let others = catalogs.len().saturating_sub(1) as u32;
        let wait = self.rate.statement_cost().saturating_mul(others);
        catalogs.values_mut().for_each(|it| it.longest_wait = wait);
        let mut queues = Vec::from_iter(catalogs.values_mut().map(|it| it.admit(now)));
        if queues.iter().sum::<usize>() < 2 || now < self.reviewed_at + REVIEW_EVERY {
            return;
        }
        self.reviewed_at = now;
        queues.push(barriers);
        for catalog in catalogs.values_mut().filter(|it| !it.must_refresh_whole()) {
            // Every queue has as many turns meanwhile, while it lasts, and may have the first.
            let ahead = |own: usize| queues.iter().map(|it| (own + 1).min(*it)).sum::<usize>() - 1;
            if catalog.review(now, |own| self.rate.sent_at(now, ahead(own))) == Some(true) {
                let why = self.rate.shortage(catalog.may_refresh_whole());
                self.shortage.note(why, now, &mut cx.outbox);
            }
        }
    }

    /// Returns the statement that ended, unless its catalog has gone meanwhile.
    pub fn ended(&mut self, op: OpId, error: Failure, cx: &mut Context) -> Option<Statement> {
        let sent = self.in_flight.extract_if(.., |it| it.op == op).next()?;
        self.durations.record(cx.now.since(sent.sent_at));
        match error {
            Some(error) if error.is_outage() => {
                self.outage.fail(error, cx.now, self.rate.retry_interval);
                self.note_health(Some(error), cx);
            }
            Some(error) if error.kind == DorisErrorKind::TimedOut => {}
            _ => {
                self.outage = Backoff::default();
                self.rate.measure(cx.now.since(sent.sent_at));
                self.note_health(None, cx);
            }
        }
        let catalog = cx.catalogs.get_mut(sent.catalog)?;
        sent.end(error, self.dry_run, catalog, cx.now);
        Some(sent)
    }

    /// What the old Master refused or left unanswered says nothing of the new one.
    pub fn forget_failures(&mut self, cx: &mut Context) {
        self.outage = Backoff::default();
        for catalog in cx.catalogs.values_mut() {
            (catalog.refusal, catalog.whole.refreshes.backoff) = Default::default();
        }
    }

    /// Tells when Doris goes down, and when it is back.
    pub fn note_health(&mut self, error: Failure, cx: &mut Context) {
        let is_down = error.is_some() || self.outage.error.is_some();
        if std::mem::replace(&mut self.is_known_down, is_down) != is_down {
            let notice = error.cloned().map_or(Notice::DorisBack, Notice::DorisDown);
            cx.outbox.tell(None, notice);
        }
    }
}

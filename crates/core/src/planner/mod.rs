//! Decides what to do next. No I/O, async or clock: the same events give the same actions.
//!
//! A driver calls `handle` for each event, takes actions from `poll_action` until there is none,
//! and sleeps until `next_wake`. The planner only routes each event to its owner. Start at `rule`.

mod barrier;
mod catalog;
mod check_state;
mod checks;
mod confirm;
mod context;
mod dags;
mod discovery;
mod dispatch;
mod history;
mod inventory;
mod loads;
mod protocol;
mod queue;
mod refresh_state;
mod reporter;
mod rule;
mod statement;
mod statement_rate;
mod status;
mod table;
mod tables;
#[cfg(test)]
mod tests;
mod whole_refresh;

pub use check_state::costs_per_second;
pub use inventory::Inventory;
pub use protocol::*;
pub use status::View;

use crate::model::{ClockReading, Moment};
use catalog::Catalog;

#[derive(Default)]
pub struct Planner {
    cx: context::Context,
    dispatch: dispatch::Dispatch,
    confirm: confirm::Confirm,
    loads: loads::Loads,
    barriers: barrier::Barriers,
}

impl Planner {
    pub fn new(clock: ClockReading, settings: PlannerSettings, beginning: Beginning) -> Self {
        let mut planner = Self::default();
        (planner.cx.began, planner.cx.now) = (clock, clock.moment);
        planner.configure(settings, beginning);
        planner
    }

    /// Keeps what it knows of every catalog whose warehouse is the same, and starts the others anew.
    pub fn reconfigure(&mut self, now: Moment, settings: PlannerSettings) {
        self.cx.tick(now);
        self.cx.catalogs.retain(|id, catalog| {
            let old = &catalog.settings;
            if !settings.catalogs.contains(old) {
                self.barriers.cancel(id, &mut self.cx.outbox);
            }
            let mut new = settings.catalogs.iter();
            new.any(|it| it.name == old.name && it.warehouse == old.warehouse)
        });
        self.configure(settings, Beginning::Start);
    }

    fn configure(&mut self, settings: PlannerSettings, beginning: Beginning) {
        self.dispatch.rate.configure(&settings);
        self.dispatch.dry_run = settings.dry_run;
        let (spacing, now) = (self.dispatch.rate.budget.spacing(), self.cx.now);
        for new in settings.catalogs {
            let start = |id| Catalog::new(id, &new, beginning, now);
            let known = self.cx.named(&new.name);
            let id = known.unwrap_or_else(|| self.cx.catalogs.insert_with_key(start));
            self.cx.catalogs[id].configure(new, spacing, now);
        }
    }

    pub fn handle(&mut self, now: Moment, event: Event) {
        self.cx.tick(now);
        self.route(event);
    }

    /// `None` for an event that has no more effect, such as one for a catalog that has gone.
    fn route(&mut self, event: Event) -> Option<()> {
        let (now, clock, room, cx) = (self.cx.now, self.cx.began, self.cx.room(), &mut self.cx);
        match event {
            Event::Checked(op, reading) => cx.asker(op)?.checked(op, reading, clock.at(now))?,
            Event::Discovered(op, reading) => cx.asker(op)?.discovered(reading, room, now),
            Event::DorisListed(op, result) => cx.asker(op)?.doris_listed(result, room, now),
            Event::Inspected(op, result) => cx.asker(op)?.discovery.inspected(result.ok(), now),
            Event::Loaded(op, result) => self.loads.ended(op, result, cx)?,
            Event::Refreshed(op, result) => {
                let error = result.map_or_else(Some, statement::may_be_skipped);
                let sent = self.dispatch.ended(op, error.as_ref(), cx)?;
                match error {
                    None => self.confirm.acknowledged(&sent),
                    Some(error) => self.barriers.on_error(&sent, &error, cx),
                }
            }
            Event::Synced(_, result) => {
                let (dispatch, loads) = (&mut self.dispatch, &mut self.loads);
                let began = self.confirm.ended(&result, dispatch, loads, cx)?;
                self.barriers.release(began, &result.ok()?, cx);
            }
            Event::MasterFound => {
                self.dispatch.forget_failures(cx);
                self.confirm.retry_at = Moment::LONG_AGO;
            }
            Event::DagScheduled(catalog, dag, at) => {
                let id = cx.named(&catalog)?;
                cx.catalogs[id].dags.schedule(dag, at, now);
            }
            Event::BarrierCalled(call, request) => self.barriers.called(call, request, cx),
            Event::CallersLeft(calls) => self.barriers.forget(&calls),
        }
        Some(())
    }

    pub fn poll_action(&mut self, now: Moment) -> Option<Action> {
        let cx = &mut self.cx;
        if cx.outbox.actions.is_empty() {
            cx.tick(now);
            self.barriers.time_out(&self.dispatch, &self.confirm, cx);
            self.barriers.advance(&self.dispatch, &mut self.loads, cx);
            for catalog in cx.catalogs.values_mut() {
                catalog.advance(cx.now);
                cx.outbox.actions.append(&mut catalog.outbox.actions);
            }
            self.dispatch.advance(&self.barriers.wanted, cx);
            self.loads.start_warming(cx);
            if self.confirm.wake(&self.dispatch, self.barriers.awaits_sync) <= cx.now {
                self.confirm.start(cx);
            }
        }
        cx.outbox.actions.pop_front()
    }

    /// When to call `poll_action` again, once it has returned `None`, if no event comes first.
    /// Calling it early is harmless.
    pub fn next_wake(&self) -> Option<Moment> {
        let statement_at = self.dispatch.wake(&self.barriers.wanted, &self.cx);
        let sync_at = self.confirm.wake(&self.dispatch, self.barriers.awaits_sync);
        let shared = statement_at.min(sync_at).min(self.barriers.wake());
        let load_at = Some(self.loads.retry_at).filter(|at| *at > self.cx.now);
        let others = self.cx.catalogs.values().map(Catalog::wake).chain(load_at);
        others.fold(shared, Moment::min).max(self.cx.now).finite()
    }

    /// Whether the first look at every catalog has ended, well or badly.
    pub fn is_ready(&self) -> bool {
        let mut catalogs = self.cx.catalogs.values();
        catalogs.all(|it| it.discovery.has_looked())
    }

    pub fn view(&self, clock: ClockReading) -> View {
        View::new(self, clock)
    }
}

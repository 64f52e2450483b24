//! The barrier. Calls that ask the same share a reading of storage, and then the refreshes.
//! They are answered once a later `SYNC` has ended well. No call waits for another's tables.

mod reading;
mod steps;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;

use super::confirm::Confirm;
use super::context::{CatalogId, Context, Key, Outbox};
use super::dispatch::Dispatch;
use super::loads::Loads;
use super::protocol::{Action, CallId};
use super::statement::Statement;
use crate::model::BarrierError::{NotFound, Refused, TimedOut, TooManyWaiting, Unavailable};
use crate::model::{
    BarrierAnswer, BarrierRequest, DorisError, DorisErrorKind, MAX_WAITING_BARRIERS, Moment,
    SyncReport,
};
use reading::{FEW_SECONDS, Reading};
use steps::{Step, Steps};

/// Calls that ask the same. Those that come during a reading gather for the next.
struct Batch {
    catalog: CatalogId,
    /// With no timeout.
    request: BarrierRequest,
    /// By when they time out.
    calls: BTreeSet<(Moment, CallId)>,
    /// It has the first, then the second too.
    reading: Option<Reading>,
    steps: Option<Steps>,
}

impl Batch {
    /// Answers the calls that time out `by` then, and forgets them.
    fn answer(&mut self, answer: BarrierAnswer, by: Moment, outbox: &mut Outbox) {
        let calls = self.calls.extract_if(.., |(timeout, _)| *timeout <= by);
        let answers = calls.map(|(_, call)| Action::Answer(call, answer.clone()));
        outbox.actions.extend(answers);
    }

    fn asks(&self, request: &BarrierRequest) -> bool {
        self.steps.is_none() && !self.calls.is_empty() && self.request == *request
    }
}

#[derive(Default)]
pub struct Barriers {
    /// Oldest first.
    batches: Vec<Batch>,
    /// The statements that the batches wait for, each with the time from which it may go.
    pub wanted: Vec<(Key, Moment)>,
    pub awaits_sync: bool,
}

impl Barriers {
    pub fn waiting(&self) -> usize {
        self.batches.iter().map(|it| it.calls.len()).sum()
    }

    pub fn wake(&self) -> Moment {
        let timeouts = self.batches.iter().filter_map(|batch| {
            let reading = batch.reading.as_ref().filter(|_| batch.steps.is_none());
            Some((batch.calls.first()?.0).min(reading.map_or(Moment::NEVER, |it| it.ends)))
        });
        timeouts.fold(Moment::NEVER, Moment::min)
    }

    pub fn called(&mut self, call: CallId, mut request: BarrierRequest, cx: &mut Context) {
        let timeout = cx.now + std::mem::take(&mut request.timeout);
        let is_open = |it: &Batch| it.reading.is_none() && it.asks(&request);
        let (name, named) = (&request.catalog, cx.named(&request.catalog));
        let mut refuse = |why| cx.outbox.actions.push_back(Action::Answer(call, Err(why)));
        let Some(catalog) = named else {
            let known = cx.catalogs.values().map(|it| &it.settings.name).join(", ");
            let message = format!("no catalog `{name}` is configured; there is: {known}");
            return refuse(NotFound(message));
        };
        match self.batches.iter().position(is_open) {
            _ if self.waiting() >= MAX_WAITING_BARRIERS => refuse(TooManyWaiting),
            Some(open) => self.batches[open].calls.extend([(timeout, call)]),
            None => self.batches.push(Batch {
                catalog,
                request,
                calls: [(timeout, call)].into(),
                reading: None,
                steps: None,
            }),
        }
    }

    pub fn forget(&mut self, calls: &BTreeSet<CallId>) {
        for batch in &mut self.batches {
            batch.calls.retain(|(_, call)| !calls.contains(call));
        }
    }

    pub fn cancel(&mut self, id: CatalogId, outbox: &mut Outbox) {
        let message = "the catalog's configuration has just changed: call again";
        for mut batch in self.batches.extract_if(.., |it| it.catalog == id) {
            batch.answer(Err(Unavailable(message.into())), Moment::NEVER, outbox);
        }
    }

    pub fn time_out(&mut self, dispatch: &Dispatch, confirm: &Confirm, cx: &mut Context) {
        let is_late = |it: &&mut Batch| it.calls.first().is_some_and(|it| it.0 <= cx.now);
        for batch in self.batches.iter_mut().filter(is_late) {
            let why = match &batch.steps {
                Some(steps) => steps.why_late(&cx.catalogs[batch.catalog], dispatch, confirm),
                None => "the storage had not answered".to_owned(),
            };
            let message = format!("timed out because {why}; retry, or allow a longer timeout");
            batch.answer(Err(TimedOut(message)), cx.now, &mut cx.outbox);
        }
        self.batches.retain(|it| !it.calls.is_empty());
    }

    /// Moves each batch on, and notes which statements and `SYNC` they wait for.
    pub fn advance(&mut self, dispatch: &Dispatch, loads: &mut Loads, cx: &mut Context) {
        let table_cost = dispatch.rate.statement_cost().saturating_mul(2) + loads.cost();
        (self.awaits_sync, self.wanted) = (false, Vec::new());
        for place in 0..self.batches.len() {
            self.read(place, table_cost, cx);
            self.step(place, loads, cx);
        }
        // A fan-out's callers arrive within moments, and must not each cost a catalog refresh.
        let mut whole = Vec::from_iter(self.wanted.extract_if(.., |it| it.0.1.is_none()));
        whole.sort();
        for times in whole.chunk_by(|one, other| one.0 == other.0) {
            let ((catalog, _), first) = times[0];
            let shared_by = first + cx.catalogs[catalog].settings.policy.settle_time;
            let last = times.iter().rfind(|it| it.1 <= shared_by);
            self.wanted.extend(last);
        }
    }

    /// Begins or ends a batch's reading. `table_cost` is what the steps take for one table.
    fn read(&mut self, place: usize, table_cost: Duration, cx: &mut Context) -> Option<()> {
        let (batch, earlier) = self.batches[..=place].split_last_mut()?;
        let (id, request, now) = (batch.catalog, &batch.request, cx.now);
        // One impatient caller does not decide for all.
        let (catalog, time_left) = (&mut cx.catalogs[id], batch.calls.last()?.0.since(now));
        if batch.reading.is_none() && !earlier.iter().any(|it| it.asks(request)) {
            batch.reading = Some(Reading::new(request.clone(), time_left, catalog, now));
        }
        let reading = batch.reading.as_mut().filter(|_| batch.steps.is_none())?;
        reading.advance(catalog, now).then_some(())?;
        let steps = Steps::new(reading, catalog, now);
        let refuse = |refusal| batch.answer(Err(refusal), Moment::NEVER, &mut cx.outbox);
        let mut steps = steps.map_err(refuse).ok()?;
        let mut all = BTreeSet::from_iter(steps.fenced().map(|it| (id, it)));
        for other in &self.batches {
            let theirs = other.steps.as_ref().filter(|_| !all.is_empty());
            all.extend((theirs.into_iter().flat_map(Steps::fenced)).map(|it| (other.catalog, it)));
        }
        let takes = table_cost.saturating_mul(all.len() as u32);
        if all.len() > 1 && takes > FEW_SECONDS.min(time_left / 2) {
            steps.use_catalog_refresh("that would take too long for so many", catalog);
        }
        self.batches[place].steps = Some(steps);
        Some(())
    }

    /// Begins a batch's next loads, and notes the statement or the `SYNC` that it waits for.
    fn step(&mut self, place: usize, loads: &mut Loads, cx: &mut Context) -> Option<()> {
        let (id, steps) = (self.batches[place].catalog, &mut self.batches[place].steps);
        let next = steps.as_mut()?.review(&cx.catalogs[id], cx.now);
        let (mut wanted, mut is_sending, mut is_unconfirmed) = (None, false, next.is_empty());
        for &(target, step) in &next {
            match step {
                Step::Refresh(at) => {
                    wanted = wanted.into_iter().chain([(at, target)]).min();
                    is_sending |= at <= cx.now;
                }
                Step::Wait => is_sending = true,
                Step::Sync => is_unconfirmed = true,
                Step::Load => loads.fence((id, target), next.len(), cx),
            }
        }
        self.awaits_sync |= is_unconfirmed && !is_sending;
        wanted.map(|(at, target)| self.wanted.push(((id, target), at)))
    }

    pub fn on_error(&mut self, sent: &Statement, error: &DorisError, cx: &mut Context) {
        for batch in &mut self.batches {
            if (batch.catalog == sent.catalog || error.kind == DorisErrorKind::Login)
                && let Some(steps) = &mut batch.steps
                && let Some(refusal) = steps.on_error(sent, error, &cx.catalogs[sent.catalog])
            {
                batch.answer(Err(Refused(refusal)), Moment::NEVER, &mut cx.outbox);
            }
        }
    }

    /// A `SYNC` that `began` then has confirmed every live FE.
    pub fn release(&mut self, began: Moment, sync: &SyncReport, cx: &mut Context) {
        for batch in &mut self.batches {
            let catalog = &mut cx.catalogs[batch.catalog];
            if let Some(steps) = batch.steps.as_mut().filter(|it| it.formed_at <= began)
                && steps.review(catalog, cx.now).is_empty()
            {
                catalog.begin_fan_out(&steps.tables, cx.now);
                let report = Arc::new(steps.conclude(sync, catalog));
                batch.answer(Ok(report), Moment::NEVER, &mut cx.outbox);
            }
        }
    }
}

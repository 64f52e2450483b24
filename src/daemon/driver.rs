//! The one loop that feeds the planner and performs its actions.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;
use tracing::info;

use super::backends::{Backends, Operation};
use super::clock::Clock;
use super::dags::Firings;
use super::election::Role;
use super::notices;
use refreshd_core::model::{BarrierAnswer, BarrierRequest, ClockReading, DorisStatus, Moment};
use refreshd_core::planner::{Action, Beginning, CallId, Event, Planner, PlannerSettings, View};

/// The most completions or requests taken in one turn, so that neither starves the other.
const BATCH: usize = 256;

pub enum Request {
    Ping(oneshot::Sender<()>),
    StatusParts(oneshot::Sender<StatusParts>),
    /// The reply is dropped if this daemon does not lead, or stops leading.
    Barrier(BarrierRequest, oneshot::Sender<BarrierAnswer>),
    Reconfigure(Arc<Backends>, oneshot::Sender<()>),
}

/// What a status is rendered from.
pub struct StatusParts {
    pub view: View,
    pub doris: DorisStatus,
    pub leader: bool,
}

/// Sends requests to the loop.
#[derive(Clone)]
pub struct Mailbox {
    requests: mpsc::Sender<Request>,
    pub ready: watch::Receiver<bool>,
}

impl Mailbox {
    /// `None`: the loop dropped the request, or has ended.
    pub async fn ask<T>(&self, request: impl FnOnce(oneshot::Sender<T>) -> Request) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.requests.send(request(reply)).await.ok()?;
        answer.await.ok()
    }
}

/// A planner and all that waits on it. They go together, so a new planner never hears of an old
/// one's operations.
struct Term {
    planner: Planner,
    leading: bool,
    /// The planner bounds how many there are.
    operations: FuturesUnordered<Operation>,
    callers: HashMap<CallId, oneshot::Sender<BarrierAnswer>>,
    calls_made: u64,
    firings: Firings,
}

impl Term {
    fn new(clock: ClockReading, backends: &Backends, leading: bool, beginning: Beginning) -> Self {
        let settings = planner_settings(backends, leading);
        Self {
            firings: Firings::new(&settings.catalogs),
            planner: Planner::new(clock, settings, beginning),
            leading,
            operations: FuturesUnordered::new(),
            callers: HashMap::new(),
            calls_made: 0,
        }
    }
}

/// A standby's planner has no catalogs, so it neither checks nor refreshes.
fn planner_settings(backends: &Backends, leading: bool) -> PlannerSettings {
    let mut settings = backends.settings.clone();
    if !leading {
        settings.catalogs.clear();
    }
    settings
}

pub struct Driver {
    clock: Clock,
    backends: Arc<Backends>,
    term: Term,
    requests: mpsc::Receiver<Request>,
    role_changes: watch::Receiver<Role>,
    role: Role,
    ready: watch::Sender<bool>,
    check_in: BoxFuture<'static, ()>,
}

impl Driver {
    pub fn new(
        backends: Arc<Backends>,
        mut role_changes: watch::Receiver<Role>,
    ) -> (Self, Mailbox) {
        let clock = Clock::start();
        let role = role_changes.borrow_and_update().clone();
        let (request_sender, requests) = mpsc::channel(BATCH);
        let ready = watch::Sender::new(false);
        let mailbox = Mailbox {
            requests: request_sender,
            ready: ready.subscribe(),
        };
        let driver = Self {
            clock,
            term: Term::new(
                clock.reading(),
                &backends,
                role == Role::Leader,
                Beginning::Start,
            ),
            check_in: backends.check_in(),
            backends,
            requests,
            role_changes,
            role,
            ready,
        };
        (driver, mailbox)
    }

    pub async fn run(mut self, stop: CancellationToken) {
        let mut requests = Vec::new();
        loop {
            if self.term.firings.stale_at <= self.clock.now() {
                let reading = self.clock.reading();
                for event in self.term.firings.upcoming(reading) {
                    self.term.planner.handle(reading.moment, event);
                }
            }
            self.perform_actions();
            self.note_readiness();
            let planned = self.term.planner.next_wake().unwrap_or(Moment::NEVER);
            let wake = planned.min(self.term.firings.stale_at);
            tokio::select! {
                () = stop.cancelled() => break,
                () = self.clock.sleep_until(wake) => {}
                Some(event) = self.term.operations.next() => self.complete(event),
                1.. = self.requests.recv_many(&mut requests, BATCH) => {
                    self.forget_callers_who_left();
                    requests.drain(..).for_each(|request| self.serve(request));
                }
                Ok(()) = self.role_changes.changed() => self.follow_role(),
                () = &mut self.check_in => self.check_in = self.backends.check_in(),
                () = self.backends.master_found() => self.complete(Event::MasterFound),
            }
        }
    }

    fn perform_actions(&mut self) {
        let (now, backends, term) = (self.clock.now(), &self.backends, &mut self.term);
        while let Some(action) = term.planner.poll_action(now) {
            notices::log_statement(&action);
            match action {
                Action::Answer(call, answer) => {
                    if let Some(caller) = term.callers.remove(&call) {
                        let _ = caller.send(answer);
                    }
                }
                Action::Tell(catalog, table, notice) => {
                    notices::log(catalog.as_deref(), table.as_ref(), &notice, self.clock)
                }
                _ => term.operations.extend(backends.perform(action)),
            }
        }
    }

    /// Takes in the other completions that are already there too.
    fn complete(&mut self, first: Event) {
        let operations = &mut self.term.operations;
        let others = std::iter::from_fn(|| operations.next().now_or_never().flatten());
        for event in std::iter::once(first).chain(others).take(BATCH) {
            self.term.planner.handle(self.clock.now(), event);
        }
    }

    /// Runs before any request, so that callers who hung up keep no place from a new one.
    fn forget_callers_who_left(&mut self) {
        let gone = self.term.callers.extract_if(|_, reply| reply.is_closed());
        let calls: BTreeSet<CallId> = gone.map(|(call, _)| call).collect();
        if !calls.is_empty() {
            let event = Event::CallersLeft(calls);
            self.term.planner.handle(self.clock.now(), event);
        }
    }

    fn serve(&mut self, request: Request) {
        let now = self.clock.now();
        match request {
            Request::Ping(reply) => {
                let _ = reply.send(());
            }
            Request::StatusParts(reply) => {
                let _ = reply.send(StatusParts {
                    view: self.term.planner.view(self.clock.reading()),
                    doris: self.backends.doris_status(),
                    leader: self.term.leading,
                });
            }
            Request::Barrier(request, reply) if self.term.leading => {
                let term = &mut self.term;
                term.calls_made += 1;
                let call = CallId(term.calls_made);
                term.callers.insert(call, reply);
                term.planner
                    .handle(now, Event::BarrierCalled(call, request));
            }
            Request::Barrier(..) => {}
            Request::Reconfigure(backends, reply) => {
                self.reconfigure(backends);
                let _ = reply.send(());
            }
        }
    }

    fn reconfigure(&mut self, backends: Arc<Backends>) {
        // What the planner has decided so far belongs to the old backends.
        self.perform_actions();
        let (now, leading) = (self.clock.now(), self.term.leading);
        if backends.shares_a_frontend_with(&self.backends) {
            let settings = planner_settings(&backends, leading);
            self.term.firings = Firings::new(&settings.catalogs);
            self.term.planner.reconfigure(now, settings);
        } else {
            info!("no FE is the same as before, so every table is refreshed once");
            self.term = Term::new(
                self.clock.reading(),
                &backends,
                leading,
                Beginning::Takeover,
            );
        }
        self.check_in = backends.check_in();
        self.backends = backends;
    }

    fn follow_role(&mut self) {
        let role = self.role_changes.borrow_and_update().clone();
        let leading = role == Role::Leader;
        if leading != self.term.leading {
            let beginning = match self.role {
                Role::Undecided => Beginning::Start,
                _ => Beginning::Takeover,
            };
            self.term = Term::new(self.clock.reading(), &self.backends, leading, beginning);
        }
        self.role = role;
    }

    /// Readiness is never taken back: in a takeover that would leave a Service with no pod.
    fn note_readiness(&self) {
        if !*self.ready.borrow() && self.role != Role::Undecided && self.term.planner.is_ready() {
            self.ready.send_replace(true);
            info!("ready");
        }
    }
}

#[cfg(test)]
impl Mailbox {
    /// The mailbox of a loop that does nothing but what the test does with its requests.
    pub fn unattended() -> (Self, mpsc::Receiver<Request>) {
        let (requests, unserved) = mpsc::channel(BATCH);
        let ready = watch::channel(true).1;
        (Self { requests, ready }, unserved)
    }
}

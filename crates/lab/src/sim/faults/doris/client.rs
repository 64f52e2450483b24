//! The client through which the planner sees the cluster.
//!
//! It learns of a new Master from a failure, a round of `SYNC` or its periodic question, and not before.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::cluster::{Cluster, Health};
use crate::sim::faults::context::{Caller, Context, FrontendStep, Refresh, Step};
use crate::sim::faults::scenario::{Incident, StatementFault, Target};
use crate::sim::seconds_in;
use refreshd_core::model::{
    CatalogFacts, DorisError, DorisErrorKind, LoadReport, Moment, RefreshReport, Replay, SyncReport,
};
use refreshd_core::planner::{Event, OpId};

const ASKS_FOR_MASTER_EVERY: Duration = Duration::from_secs(5);
const ROUND_TRIP: Duration = Duration::from_millis(5);
/// How long a refresh waits for an FE to open the table.
const OPEN_TIMEOUT: Duration = Duration::from_millis(500);
const LISTING_TAKES: Duration = Duration::from_millis(300);

pub struct Client {
    pub cluster: Cluster,
    /// Whether it opens a table on the other FEs before it refreshes it. Only a test clears this.
    pub opens: bool,
    /// The FE that it takes for the Master.
    route: usize,
    state: ProcessState,
}

/// What a restart forgets.
#[derive(Default)]
struct ProcessState {
    /// When its unconfirmed refreshes were acknowledged, and by which FE.
    acknowledged: Vec<(Moment, usize)>,
    /// It has seen that one of those FEs is no longer the Master.
    master_changed: bool,
    /// No Master took its last refresh.
    is_cut_off: bool,
    /// Until then some open is outstanding, and it waits for no other.
    opening_until: Moment,
}

fn frontend_address(number: usize) -> Arc<str> {
    format!("fe-{number}:9030").into()
}

fn error(kind: DorisErrorKind) -> DorisError {
    let message = format!("simulated {kind:?}").into();
    DorisError { kind, message }
}

impl Client {
    pub fn new(cx: &mut Context) -> Self {
        cx.after(ASKS_FOR_MASTER_EVERY, Step::FindMaster);
        Self {
            cluster: Cluster::new(cx),
            opens: true,
            route: 0,
            state: ProcessState::default(),
        }
    }

    pub fn restart(&mut self) {
        self.state = ProcessState::default();
    }

    /// Takes a step of Doris or of the client, and ignores any other.
    pub fn step(&mut self, cx: &mut Context, step: Step) {
        match step {
            Step::Incident(&Incident::Doris(fault, lasts)) => self.cluster.inject(cx, fault, lasts),
            Step::Frontend(fe, step) => self.cluster.step(cx, fe, step),
            Step::Execute(refresh, caller) => {
                let result = self.cluster.execute(cx, &refresh);
                if let Some((_, op)) = caller.filter(|it| it.0 == cx.process) {
                    self.reply(cx, op, &refresh, result);
                }
            }
            Step::EndSync((process, op), began, length) if process == cx.process => {
                self.find_master();
                let result = match self.failure(cx, None) {
                    Some((_, error)) => Err(error),
                    None => Ok(self.sync_report(cx, began, length)),
                };
                cx.complete_at(cx.now, Event::Synced(op, result));
            }
            Step::FindMaster => {
                let is_news = self.state.is_cut_off || self.route != self.cluster.master;
                if is_news && self.failure(cx, None).is_none() {
                    self.find_master();
                    self.state.is_cut_off = false;
                    cx.complete_at(cx.now, Event::MasterFound);
                }
                cx.after(ASKS_FOR_MASTER_EVERY, Step::FindMaster);
            }
            _ => {}
        }
    }

    pub fn find_master(&mut self) {
        self.route = self.cluster.master;
        let state = &mut self.state;
        state.master_changed |= state.acknowledged.iter().any(|&(_, fe)| fe != self.route);
    }

    /// How a statement that changes nothing fails, and after how long.
    fn failure(&self, cx: &mut Context, catalog: Option<usize>) -> Option<(Duration, DorisError)> {
        let (after, kind) = match self.cluster.fault(cx, catalog) {
            None | Some(StatementFault::Slow) if cx.now >= self.cluster.electing_until => {
                return None;
            }
            Some(StatementFault::LoginRefused) => (ROUND_TRIP, DorisErrorKind::Login),
            Some(StatementFault::Hanging) => (
                cx.scenario.doris.statement_timeout,
                DorisErrorKind::TimedOut,
            ),
            _ => (ROUND_TRIP, DorisErrorKind::Unavailable),
        };
        Some((after, error(kind)))
    }

    /// When such a statement ends, and how.
    fn ask<T>(
        &mut self,
        cx: &mut Context,
        catalog: usize,
        answer: impl FnOnce(&mut Self, &mut Context) -> (Duration, T),
    ) -> (Moment, Result<T, DorisError>) {
        if let Some((after, error)) = self.failure(cx, Some(catalog)) {
            return (cx.now + after, Err(error));
        }
        let (after, answer) = answer(self, cx);
        (cx.now + after, Ok(answer))
    }

    /// Gives the FEs that did not open the table in time, and how long the refresh waited.
    fn open(&mut self, cx: &mut Context, table: usize) -> (Vec<usize>, Duration) {
        let (mut unopened, mut waited) = (self.cluster.live(), Duration::ZERO);
        unopened.retain(|&fe| fe != self.route && Some(fe) != cx.scenario.doris.unreachable);
        unopened.retain(|&fe| {
            let opens_from = self.cluster.frontends[fe].opens_from.max(cx.now);
            if self.opens {
                (cx.agenda).add(opens_from, Step::Frontend(fe, FrontendStep::Open(table)));
            }
            if cx.now < opens_from && self.state.opening_until <= cx.now {
                (self.state.opening_until, waited) = (opens_from, OPEN_TIMEOUT);
            }
            cx.now < opens_from || !self.opens
        });
        (unopened, waited)
    }

    /// With no `op`, nobody waits for the reply.
    pub fn refresh(&mut self, cx: &mut Context, op: Option<OpId>, target: Target) {
        let (unopened, waited) = match target {
            Target::Table(table) => self.open(cx, table),
            Target::Catalog(_) => Default::default(),
        };
        let refresh = Refresh {
            target,
            via: self.route,
            unopened,
        };
        let execute = |caller: Option<Caller>| Step::Execute(refresh, caller);
        let (doris, caller) = (&cx.scenario.doris, op.map(|op| (cx.process, op)));
        let usual = seconds_in(&mut cx.rng, doris.statement_seconds.clone());
        let timeout = doris.statement_timeout;
        let fault = self.cluster.fault(cx, Some(cx.scenario.catalog_of(target)));
        let (kind, fails_after, may_run_within) = match fault {
            None => return cx.after(waited + usual, execute(caller)),
            Some(StatementFault::Slow) => return cx.after(waited + usual * 20, execute(caller)),
            Some(StatementFault::LoginRefused) => (DorisErrorKind::Login, ROUND_TRIP, None),
            Some(StatementFault::LostReplies) => (DorisErrorKind::Unavailable, usual, Some(usual)),
            Some(StatementFault::Hanging) => (DorisErrorKind::TimedOut, timeout, Some(timeout * 4)),
        };
        if let Some(within) = may_run_within.filter(|_| cx.rng.bool()) {
            let delay = within.mul_f64(cx.rng.f64());
            cx.after(delay, execute(None));
        }
        self.find_master();
        self.state.is_cut_off = kind != DorisErrorKind::TimedOut;
        if let Some(op) = op {
            let result = Err(error(kind));
            cx.complete_at(cx.now + fails_after, Event::Refreshed(op, result));
        }
    }

    fn reply(
        &mut self,
        cx: &mut Context,
        op: OpId,
        sent: &Refresh,
        result: Result<(), DorisErrorKind>,
    ) {
        self.state.is_cut_off = result == Err(DorisErrorKind::Unavailable);
        if result.is_ok() {
            self.state.acknowledged.push((cx.now, sent.via));
            self.state.master_changed |= sent.via != self.route;
        } else if self.state.is_cut_off {
            self.find_master();
        }
        let reported = sent.unopened.iter().filter(|_| self.opens);
        let unopened = reported.copied().map(frontend_address).collect();
        let result = result.map(|()| RefreshReport { unopened }).map_err(error);
        cx.complete_at(cx.now, Event::Refreshed(op, result));
    }

    /// Each FE waits for a load in flight, or else loads what it lacks.
    pub fn load(&mut self, cx: &mut Context, op: OpId, table: usize) {
        let (scenario, doris) = (cx.scenario, &cx.scenario.doris);
        let (at, result) = self.ask(
            cx,
            scenario.catalog_of(Target::Table(table)),
            |client, cx| {
                let (mut report, mut slowest) = (LoadReport::default(), Duration::ZERO);
                for fe in client.cluster.live() {
                    let (ends, has_loaded) = match client.cluster.frontends[fe].opens_from {
                        _ if Some(fe) == doris.unreachable => (cx.now, false),
                        opens_from if cx.now < opens_from => (opens_from, false),
                        _ => (
                            client.cluster.caches.read(cx, fe, table),
                            scenario.exists(table, cx.now),
                        ),
                    };
                    let took = ends.since(cx.now) + ROUND_TRIP;
                    slowest = took.min(doris.statement_timeout).max(slowest);
                    if !has_loaded || took > doris.statement_timeout {
                        let why = "simulated failure".into();
                        report.unloaded.push((frontend_address(fe), why));
                    }
                }
                (slowest, report)
            },
        );
        cx.complete_at(at, Event::Loaded(op, result));
    }

    pub fn inspect(&mut self, cx: &mut Context, op: OpId, catalog: usize) {
        let (updated, is_dated) = (self.cluster.updated[catalog], !cx.scenario.doris.is_3_0);
        let facts = CatalogFacts {
            age: updated.filter(|_| is_dated).map(|at| cx.now.since(at)),
        };
        let (at, result) = self.ask(cx, catalog, |_, _| (ROUND_TRIP, facts));
        cx.complete_at(at, Event::Inspected(op, result));
    }

    pub fn list(&mut self, cx: &mut Context, op: OpId, catalog: usize, skipped: BTreeSet<String>) {
        let listing = cx.scenario.warehouses[catalog]
            .lake
            .listing(cx.now)
            .without(skipped);
        let (at, result) = self.ask(cx, catalog, |_, _| (LISTING_TAKES, listing));
        cx.complete_at(at, Event::DorisListed(op, result));
    }

    pub fn sync(&mut self, cx: &mut Context, op: OpId) {
        let (cluster, doris) = (&self.cluster, &cx.scenario.doris);
        let length = cluster.log_length();
        let replayed_by = (cluster.frontends.iter().zip(&doris.replay_lags))
            .filter(|(frontend, _)| frontend.health == Health::Up && frontend.replayed < length)
            .map(|(frontend, &lag)| frontend.replays_from.max(cluster.last_logged + lag))
            .fold(cx.now, Moment::max);
        let wait = replayed_by.since(cx.now).min(doris.statement_timeout);
        cx.after(
            wait + ROUND_TRIP,
            Step::EndSync((cx.process, op), cx.now, length),
        );
    }

    fn sync_report(&mut self, cx: &Context, began: Moment, length: usize) -> SyncReport {
        let replays = self.cluster.frontends.iter().map(|it| match it.health {
            Health::Down => Replay::Dead,
            Health::Deposed => Replay::Unconfirmed("it takes itself for the Master".into()),
            Health::Up if it.replayed < length => Replay::Unconfirmed("late".into()),
            Health::Up => Replay::Confirmed(cx.now.since(began)),
        });
        let frontends: Vec<_> = (0..).map(frontend_address).zip(replays).collect();
        let state = &mut self.state;
        if state.master_changed {
            state.acknowledged.retain(|&(_, fe)| fe == self.route);
        }
        if !(frontends.iter()).any(|(_, it)| matches!(it, Replay::Unconfirmed(_))) {
            state.acknowledged.retain(|&(at, _)| at > began);
        }
        SyncReport {
            frontends,
            master_changed: std::mem::take(&mut state.master_changed),
            caveat: None,
            has_unreachable_frontends: cx.scenario.doris.unreachable.is_some(),
        }
    }
}

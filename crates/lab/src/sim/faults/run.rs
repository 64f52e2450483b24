//! Plays one scenario: does what the daemon would, and records what happens.

use std::time::Duration;

use super::context::{Context, Step, Trace};
use super::doris::Client;
use super::judge::{self, Limits};
use super::process::{Process, Tampering};
use super::record::{Call, Rule};
use super::scenario::{Incident, Scenario, Target};
use crate::sim::CATALOG;
use crate::sim::storage::Session;
use refreshd_core::model::{Glob, Moment, Status};
use refreshd_core::planner::{Action, CallId, Event, PlannerSettings};

/// More steps than this in one moment mean that the planner will never let time pass.
const SPIN_LIMIT: usize = 10_000;
/// A status is costly, so the next one waits this long for each table in it.
const STATUS_SPACING: Duration = Duration::from_millis(200);
const LONGEST_STATUS_SPACING: Duration = Duration::from_secs(60);

pub struct Simulation<'a> {
    pub cx: Context<'a>,
    client: Client,
    settings: PlannerSettings,
    tampering: Tampering,
    /// `None` while the daemon is down.
    process: Option<Process>,
    limits: Limits,
    /// When the reported floors are next judged.
    pub next_status: Moment,
    /// How far the daemon's wall clock is ahead, in seconds.
    wall_error: f64,
    next_firing: Moment,
}

impl<'a> Simulation<'a> {
    pub fn new(scenario: &'a Scenario, tampering: Tampering, trace: Option<Trace>) -> Self {
        let mut cx = Context::new(scenario, trace);
        cx.outage(Duration::ZERO).during.start = Moment::LONG_AGO;
        let mut client = Client::new(&mut cx);
        client.opens = tampering.opens;
        Self {
            cx,
            client,
            settings: scenario.settings.clone(),
            tampering,
            process: None,
            limits: Limits::default(),
            next_status: Moment::ORIGIN,
            wall_error: 0.0,
            next_firing: Moment::NEVER,
        }
    }

    pub fn play_until(&mut self, end: Moment) {
        let mut steps_in_moment = 0;
        // Every FE may drop and load every table in one moment.
        let limit = SPIN_LIMIT + 10 * self.cx.scenario.tables().len();
        while self.cx.now < end && !self.cx.violations.breaks(Rule::Runs) {
            let wake = self.process.as_ref().map_or(end, Process::next_wake);
            let wake = wake.clamp(self.cx.now, end);
            let next = self.cx.agenda.take_by(wake);
            let now = next.as_ref().map_or(wake, |&(at, _)| at);
            if std::mem::replace(&mut self.cx.now, now) != now {
                steps_in_moment = 0;
            }
            steps_in_moment += 1;
            let passes = steps_in_moment < limit;
            self.cx.ensure(Rule::Runs, passes, "time stands still");
            match next {
                Some((_, step)) => self.take(step),
                None if now < self.resumes() => {}
                None => self.turn(None),
            }
        }
    }

    /// Applies the rules that need the whole record.
    pub fn finish(mut self) -> Context<'a> {
        judge::check_staleness(&mut self.cx);
        judge::check_barriers(&mut self.cx);
        judge::check_fan_outs(&mut self.cx);
        self.cx
    }

    pub fn status(&self) -> Option<Status> {
        Some(self.process.as_ref()?.status(self.cx.now))
    }

    fn resumes(&self) -> Moment {
        (self.process.as_ref()).map_or(self.cx.now, |process| process.paused_until)
    }

    fn take(&mut self, step: Step<'a>) {
        let (resumes, cx) = (self.resumes(), &mut self.cx);
        match step {
            Step::Complete(..)
            | Step::DagFires
            | Step::Incident(
                Incident::Barrier(_) | Incident::WallClockJump { .. } | Incident::Reconfigure,
            ) if cx.now < resumes => cx.agenda.add(resumes, step),
            Step::Incident(incident) => self.inject(incident),
            Step::Start(beginning) => {
                cx.note(format_args!("refreshd begins: {beginning:?}"));
                cx.record.starts.push(cx.now);
                let (settings, error) = (self.settings.clone(), self.wall_error);
                let process = Process::start(cx.now, error, settings, beginning, self.tampering);
                self.process = Some(process);
                self.announce_firing();
            }
            Step::Complete(process, event) if process == cx.process => self.complete(event),
            Step::DagFires if cx.now >= self.next_firing => {
                cx.note("the DAG fires");
                cx.record.firings.push(self.next_firing);
                self.announce_firing();
            }
            step => self.client.step(cx, step),
        }
    }

    fn inject(&mut self, incident: &'a Incident) {
        let (now, cx) = (self.cx.now, &mut self.cx);
        if !matches!(incident, Incident::Barrier(_)) {
            cx.note(format_args!("FAULT {incident:.1?}"));
        }
        match (incident, &mut self.process) {
            (Incident::Doris(..), _) => self.client.step(cx, Step::Incident(incident)),
            (Incident::Table(..), _) | (_, None) => {}
            (&Incident::Pause(lasts), Some(process)) => {
                process.paused_until = process.paused_until.max(now + lasts);
                cx.outage(lasts);
            }
            (&Incident::Restart(beginning, down), _) => {
                (self.process, self.limits) = (None, Limits::default());
                self.client.restart();
                cx.process += 1;
                cx.outage(down);
                cx.after(down, Step::Start(beginning));
            }
            (Incident::Reconfigure, Some(process)) => {
                for catalog in &mut self.settings.catalogs {
                    catalog.filter.exclude.extend(Glob::new("scratch.*"));
                }
                process.reconfigure(now, self.settings.clone());
                self.announce_firing();
            }
            (Incident::WallClockJump { seconds }, _) => {
                self.wall_error += seconds;
                self.announce_firing();
            }
            (Incident::Barrier(request), _) => {
                let (call, request) = (CallId(cx.record.calls.len() as u64), request.clone());
                let tables: Vec<_> = request.tables.iter().map(Glob::as_str).collect();
                let (id, catalog) = (call.0, &request.catalog);
                cx.note(format_args!(
                    "barrier call {id} for {tables:?} of {catalog}"
                ));
                cx.record.calls.push(Call {
                    request: request.clone(),
                    at: now,
                    answer: None,
                });
                self.limits.waiting.insert(call);
                self.turn(Some(Event::BarrierCalled(call, request)));
            }
        }
    }

    /// The DAG fires whenever the daemon's wall clock shows a multiple of its period.
    fn announce_firing(&mut self) {
        if self.settings.catalogs[0].dags.is_empty() {
            return self.turn(None);
        }
        let period = self.cx.scenario.dag_period.as_secs_f64();
        // The millisecond keeps rounding from announcing the firing that has just come.
        let into_period = (self.cx.now.seconds() + self.wall_error + 1e-3).rem_euclid(period);
        self.next_firing = self.cx.now + Duration::from_secs_f64(period - into_period + 1e-3);
        let (catalog, dag, at) = (CATALOG.into(), 0, self.next_firing);
        self.cx.agenda.add(at, Step::DagFires);
        self.turn(Some(Event::DagScheduled(catalog, dag, at)));
    }

    /// Gives the planner an event or wakes it, and does all that it asks.
    fn turn(&mut self, event: Option<Event>) {
        if let Some(process) = &mut self.process {
            let actions = process.turn(self.cx.now, event, SPIN_LIMIT);
            let is_finite = actions.len() < SPIN_LIMIT;
            (self.cx).ensure(Rule::Runs, is_finite, "the actions never end");
            actions.into_iter().for_each(|action| self.perform(action));
            self.limits.check_timeouts(&mut self.cx);
        }
    }

    fn perform(&mut self, action: Action) {
        let (scenario, cx) = (self.cx.scenario, &mut self.cx);
        match action {
            Action::Discover(op, catalog) => {
                let number = scenario.catalog_named(&catalog);
                let (reading, cost) = session(cx, number).discover();
                let found = reading.result.as_ref().map(|it| it.tables.len());
                cx.note(format_args!("  list the tables of {catalog}: {found:?}"));
                cx.complete_at(cost.ended, Event::Discovered(op, reading));
                cx.record.sent.requests += u64::from(cost.requests);
                self.limits.read(cx, op, number, cost.requests, true);
            }
            Action::Check(op, catalog, request) => {
                let number = scenario.catalog_named(&catalog);
                let (reading, cost) = session(cx, number).check(&request);
                let (name, requests, took) =
                    (&request.table, cost.requests, cost.ended.since(cx.now));
                let error = reading.result.as_ref().err();
                cx.note(format_args!(
                    "  check {name}: {requests} requests in {took:.0?}, error {error:?}"
                ));
                cx.record.sent.checks += 1;
                cx.record.sent.requests += u64::from(requests);
                cx.complete_at(cost.ended, Event::Checked(op, reading));
                self.limits.read(cx, op, number, requests, false);
            }
            Action::Refresh(op, target, reason) => {
                let catalog = &target.catalog;
                let target = if let Some(name) = &target.table {
                    cx.note(format_args!("REFRESH TABLE {catalog}.{name} ({reason})"));
                    Target::Table(scenario.table_named(catalog, name))
                } else {
                    cx.note(format_args!("REFRESH CATALOG {catalog} ({reason})"));
                    Target::Catalog(scenario.catalog_named(catalog))
                };
                cx.record.refreshes.push((cx.now, target));
                *cx.record.sent.refreshes.entry(reason).or_default() += 1;
                self.limits.refresh(cx, op, target);
                self.client.refresh(cx, Some(op), target);
            }
            Action::Sync(op) => {
                cx.note("SYNC");
                cx.record.sent.syncs += 1;
                self.limits.sync(cx, op);
                self.client.sync(cx, op);
            }
            Action::Load(op, catalog, table, _) => {
                cx.note(format_args!("load {catalog}.{table}"));
                let table = scenario.table_named(&catalog, &table);
                self.limits.load(cx, table);
                self.client.load(cx, op, table);
            }
            Action::Inspect(op, catalog) => {
                self.client
                    .inspect(cx, op, scenario.catalog_named(&catalog));
            }
            Action::ListDoris(op, catalog, skipped) => {
                cx.note(format_args!("  SHOW TABLES of {catalog}, but {skipped:?}"));
                self.client
                    .list(cx, op, scenario.catalog_named(&catalog), skipped);
            }
            Action::Answer(call, answer) => {
                let shown = (answer.as_ref()).map(|it| (it.scope, &it.refreshed, &it.warnings));
                cx.note(format_args!(
                    "barrier call {} is answered: {shown:?}",
                    call.0
                ));
                self.limits.answered(cx, call, answer);
            }
            Action::Tell(..) => {}
        }
    }

    fn complete(&mut self, event: Event) {
        let cx = &mut self.cx;
        match &event {
            Event::Checked(op, _) | Event::Discovered(op, _) => self.limits.ended(*op, true),
            Event::Refreshed(op, result) => {
                cx.note(format_args!("  REFRESH ends: {result:?}"));
                self.limits.ended(*op, result.is_ok());
            }
            Event::Synced(op, result) => {
                let shown = result.as_ref().map(|it| (&it.frontends, it.master_changed));
                cx.note(format_args!("  SYNC ends: {shown:.1?}"));
                self.limits.ended(*op, true);
            }
            Event::Loaded(_, result) => cx.note(format_args!("  load ends: {result:.1?}")),
            Event::MasterFound => cx.note("the client finds the Master"),
            _ => {}
        }
        let may_raise_floors = matches!(event, Event::Synced(..) | Event::Refreshed(..));
        self.turn(Some(event));
        if may_raise_floors
            && self.cx.now >= self.next_status
            && let Some(status) = self.status()
        {
            let spacing = STATUS_SPACING * (status.tables.len() as u32).saturating_sub(6);
            self.next_status = self.cx.now + spacing.min(LONGEST_STATUS_SPACING);
            judge::check_floors(&mut self.cx, &self.client.cluster.caches, &status);
        }
    }
}

fn session<'a>(cx: &'a mut Context, catalog: usize) -> Session<'a> {
    let warehouse = &cx.scenario.warehouses[catalog];
    Session::new(&warehouse.lake, &warehouse.faults, cx.now, &mut cx.rng)
}

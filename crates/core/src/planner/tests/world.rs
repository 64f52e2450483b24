//! A planner, a lake and a Doris on one virtual clock. Times are seconds since the start.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::lake::LakeTable;
use crate::model::*;
use crate::planner::{Action, Beginning, CallId, Event, Notice, Planner, PlannerSettings};

pub const CATALOG: &str = "paimon";

/// `target` is `database.table`, or `*` for the catalog.
#[derive(Clone, Debug, PartialEq)]
pub struct Sent {
    pub at: f64,
    pub target: String,
    pub reason: Reason,
}

type Refusal = Box<dyn FnMut(&str) -> Option<DorisErrorKind>>;

pub struct World {
    pub planner: Planner,
    pub now: f64,
    pub tables: BTreeMap<String, LakeTable>,
    pub is_listing_down: bool,
    /// Folders that the warehouse lists, whether or not they hold a table.
    pub folders: Vec<TableName>,
    pub unreadable_databases: Vec<Arc<str>>,
    /// The tables under `locations`.
    pub configured: Vec<TableName>,
    pub storage_latency: f64,
    /// Its checks never end.
    pub hung_table: Option<&'static str>,
    /// Its checks take twice as long.
    pub slow_table: Option<&'static str>,
    pub statement_latency: f64,
    pub replay_delay: f64,
    pub load_time: f64,
    pub load_error: Option<DorisError>,
    /// An FE fails to load it, at once.
    pub unloadable_table: Option<&'static str>,
    /// The FEs that open no table, and whether one cannot be reached at all.
    pub unopened: Vec<Arc<str>>,
    pub has_unreachable_frontends: bool,
    /// When the catalog was last refreshed whole.
    pub updated_at: Option<f64>,
    pub refuse: Refusal,
    pub next_sync: Option<SyncReport>,
    pub doris_listing: DorisListing,
    pub doris_listing_failure: Option<DorisErrorKind>,
    pub doris_listing_latency: f64,
    /// Those that skipped no database.
    pub doris_listings: usize,
    pub sent: Vec<Sent>,
    pub syncs: Vec<f64>,
    pub loads: Vec<(f64, String, LoadPurpose)>,
    pub polls: Vec<(f64, String)>,
    pub notices: Vec<Notice>,
    pub answers: BTreeMap<CallId, (f64, BarrierAnswer)>,
    agenda: BTreeMap<(Moment, u64), Event>,
    sequence: u64,
}

pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// The defaults, but for queries of one minute.
pub fn catalog() -> CatalogSettings {
    let mut catalog = CatalogSettings::new(CATALOG, Some("/lake"));
    catalog.policy.max_query_duration = seconds(60);
    catalog
}

pub fn settings(catalog: CatalogSettings) -> PlannerSettings {
    PlannerSettings {
        catalogs: vec![catalog],
        max_statements_per_second: 20.0,
        dry_run: false,
    }
}

pub fn name(text: &str) -> TableName {
    let (database, table) = text.split_once('.').unwrap();
    TableName::new(database, table)
}

pub fn globs(texts: &[&str]) -> Vec<Glob> {
    texts.iter().map(|text| Glob::new(text).unwrap()).collect()
}

pub fn many(count: usize, table: &LakeTable) -> Vec<(String, LakeTable)> {
    (0..count)
        .map(|n| (format!("db.t{n:05}"), table.clone()))
        .collect()
}

impl World {
    pub fn of(table: LakeTable) -> Self {
        Self::new(catalog(), [("db.t", table)])
    }

    pub fn new(
        catalog: CatalogSettings,
        tables: impl IntoIterator<Item = (impl Into<String>, LakeTable)>,
    ) -> Self {
        Self::beginning(settings(catalog), Beginning::Start, tables)
    }

    pub fn beginning(
        settings: PlannerSettings,
        beginning: Beginning,
        tables: impl IntoIterator<Item = (impl Into<String>, LakeTable)>,
    ) -> Self {
        Self {
            planner: Planner::new(ClockReading::at_origin(0), settings, beginning),
            now: 0.0,
            tables: tables
                .into_iter()
                .map(|(name, table)| (name.into(), table))
                .collect(),
            is_listing_down: false,
            folders: Vec::new(),
            unreadable_databases: Vec::new(),
            configured: Vec::new(),
            storage_latency: 0.005,
            hung_table: None,
            slow_table: None,
            statement_latency: 0.005,
            replay_delay: 0.2,
            refuse: Box::new(|_| None),
            next_sync: None,
            doris_listing: DorisListing::default(),
            doris_listing_failure: None,
            doris_listing_latency: 0.01,
            doris_listings: 0,
            sent: Vec::new(),
            syncs: Vec::new(),
            loads: Vec::new(),
            load_time: 0.003,
            load_error: None,
            unloadable_table: None,
            unopened: Vec::new(),
            has_unreachable_frontends: false,
            updated_at: None,
            polls: Vec::new(),
            notices: Vec::new(),
            answers: BTreeMap::new(),
            agenda: BTreeMap::new(),
            sequence: 0,
        }
    }

    pub fn table(&mut self, name: &str) -> &mut LakeTable {
        self.tables.get_mut(name).unwrap()
    }

    pub fn commit(&mut self, name: &str) {
        let now = self.now;
        self.table(name).commit(now);
    }

    /// Runs until the next refresh has been sent, and returns when that was.
    pub fn run_to_refresh(&mut self) -> f64 {
        let (count, give_up) = (self.sent.len(), self.now + 4000.0);
        while self.sent.len() == count {
            assert!(self.now < give_up, "no refresh was sent");
            self.run_until(self.now + 0.002);
        }
        self.sent[count].at
    }

    pub fn tell(&mut self, event: Event) {
        self.after(0.0, event);
    }

    pub fn call(&mut self, tables: &[&str]) -> CallId {
        self.call_with(tables, |_| {})
    }

    pub fn call_with(
        &mut self,
        tables: &[&str],
        adjust: impl FnOnce(&mut BarrierRequest),
    ) -> CallId {
        let mut request = BarrierRequest {
            catalog: CATALOG.into(),
            tables: globs(tables),
            timeout: seconds(50),
            job_duration: None,
            on_short_life: Default::default(),
        };
        adjust(&mut request);
        let call = CallId(self.sequence);
        self.tell(Event::BarrierCalled(call, request));
        call
    }

    pub fn wait_for(&mut self, call: CallId) -> BarrierAnswer {
        let give_up = self.now + 100.0;
        while !self.answers.contains_key(&call) {
            assert!(self.now < give_up, "the call was never answered");
            self.run_until(self.now + 0.1);
        }
        self.answers[&call].1.clone()
    }

    /// Runs to `end`, and forgets what was sent on the way.
    pub fn settle_until(&mut self, end: f64) {
        self.run_until(end);
        self.sent.clear();
        self.syncs.clear();
        self.doris_listings = 0;
        self.loads.clear();
        self.polls.clear();
    }

    pub fn run_until(&mut self, end: f64) {
        let end = Moment::from_seconds(end);
        let mut now = Moment::from_seconds(self.now);
        let mut commit_at = self.commit_streams();
        for _ in 0..5_000_000 {
            while let Some(action) = self.planner.poll_action(now) {
                self.perform(action);
            }
            let event_at = self.agenda.first_key_value().map(|((at, _), _)| *at);
            let next = [event_at, self.planner.next_wake(), Some(commit_at)]
                .into_iter()
                .flatten()
                .min();
            let Some(next) = next.filter(|next| *next <= end) else {
                self.now = end.seconds();
                return;
            };
            now = now.max(next);
            self.now = now.seconds();
            if commit_at <= now {
                commit_at = self.commit_streams();
            }
            if let Some(entry) = self
                .agenda
                .first_entry()
                .filter(|entry| entry.key().0 <= now)
            {
                self.planner.handle(now, entry.remove());
            }
        }
        panic!("the planner never rests");
    }

    fn commit_streams(&mut self) -> Moment {
        let mut next = Moment::NEVER;
        for table in self.tables.values_mut() {
            while let Some((gap, at)) = table.stream.filter(|(_, at)| *at <= self.now + 1e-6) {
                table.commit(at);
                table.stream = Some((gap, at + gap));
            }
            next = table
                .stream
                .map_or(next, |(_, at)| next.min(Moment::from_seconds(at)));
        }
        next
    }

    fn after(&mut self, delay: f64, event: Event) {
        self.sequence += 1;
        self.agenda.insert(
            (Moment::from_seconds(self.now + delay), self.sequence),
            event,
        );
    }

    fn perform(&mut self, action: Action) {
        match action {
            Action::Discover(op, _) => {
                let tables = self
                    .tables
                    .keys()
                    .filter(|key| !key.contains('$'))
                    .map(|key| name(key))
                    .chain(self.folders.clone());
                let error = || StorageError("timed out".into());
                let unreadable = self.unreadable_databases.iter();
                let result = match self.is_listing_down {
                    true => Err(error()),
                    false => Ok(Listing {
                        tables: tables.chain(self.configured.clone()).collect(),
                        configured: self.configured.clone(),
                        unreadable: unreadable.map(|it| (it.clone(), error())).collect(),
                    }),
                };
                self.after(
                    self.storage_latency,
                    Event::Discovered(
                        op,
                        Metered {
                            result,
                            requests: 2,
                        },
                    ),
                );
            }
            Action::Check(op, _, request) => {
                let branch = request
                    .branch
                    .as_ref()
                    .map(|branch| request.table.on_branch(branch));
                let key = branch.as_ref().unwrap_or(&request.table).to_string();
                if self.hung_table == Some(&key) {
                    return;
                }
                let result = self
                    .tables
                    .get(&key)
                    .map_or(Ok(CheckResult::Nothing), |table| table.check(&request));
                let slowness = if self.slow_table == Some(&key) {
                    2.0
                } else {
                    1.0
                };
                self.polls.push((self.now, key));
                self.after(
                    self.storage_latency * slowness,
                    Event::Checked(
                        op,
                        Metered {
                            result,
                            requests: 2,
                        },
                    ),
                );
            }
            Action::Refresh(op, target, reason) => {
                let outstanding = self
                    .agenda
                    .values()
                    .any(|event| matches!(event, Event::Refreshed(..)));
                assert!(!outstanding, "two refreshes are in flight");
                let target = target
                    .table
                    .map_or("*".to_owned(), |table| table.to_string());
                let unopened = if target == "*" {
                    Vec::new()
                } else {
                    self.unopened.clone()
                };
                let result = self.refresh(&target).map(|()| RefreshReport { unopened });
                self.sent.push(Sent {
                    at: self.now,
                    target,
                    reason,
                });
                self.after(self.statement_latency, Event::Refreshed(op, result));
            }
            Action::Sync(op) => {
                let replay = Replay::Confirmed(Duration::from_secs_f64(self.replay_delay));
                let usual = SyncReport {
                    frontends: vec![("fe-1:9030".into(), replay)],
                    has_unreachable_frontends: self.has_unreachable_frontends,
                    ..Default::default()
                };
                let result = Ok(self.next_sync.take().unwrap_or(usual));
                self.syncs.push(self.now);
                self.after(self.replay_delay, Event::Synced(op, result));
            }
            Action::ListDoris(op, _, skipped) => {
                self.doris_listings += usize::from(skipped.is_empty());
                let message = "no list".into();
                let result = match self.doris_listing_failure {
                    Some(kind) => Err(DorisError { kind, message }),
                    None => Ok(self.doris_listing.clone().without(skipped)),
                };
                self.after(self.doris_listing_latency, Event::DorisListed(op, result));
            }
            Action::Answer(call, answer) => {
                assert!(
                    self.answers.insert(call, (self.now, answer)).is_none(),
                    "answered twice"
                );
            }
            Action::Load(op, _, table, purpose) => {
                self.loads.push((self.now, table.to_string(), purpose));
                let mut report = LoadReport::default();
                let mut takes = self.load_time;
                if self.unloadable_table == Some(&table.to_string()) {
                    report.unloaded.push(("fe-1:9030".into(), "denied".into()));
                    takes = 0.005;
                }
                let result = self.load_error.clone().map_or(Ok(report), Err);
                self.after(takes, Event::Loaded(op, result));
            }
            Action::Inspect(op, _) => {
                let result = Ok(CatalogFacts {
                    age: (self.updated_at).map(|at| Duration::from_secs_f64(self.now - at)),
                });
                self.after(0.01, Event::Inspected(op, result));
            }
            Action::Tell(.., notice) => self.notices.push(notice),
        }
    }

    fn refresh(&mut self, target: &str) -> Result<(), DorisError> {
        if let Some(kind) = (self.refuse)(target) {
            return Err(DorisError {
                kind,
                message: format!("{kind:?}").into(),
            });
        }
        if target == "*" {
            self.updated_at = Some(self.now);
        }
        let replayed_at = self.now + self.statement_latency + self.replay_delay;
        for (name, table) in &mut self.tables {
            if target == "*" || name.split('$').next() == Some(target) {
                table.pins.push((replayed_at, table.latest()));
            }
        }
        Ok(())
    }

    pub fn status(&self) -> Status {
        let moment = Moment::from_seconds(self.now);
        let clock = ClockReading {
            moment,
            wall: WallTime::default(),
        };
        self.planner.view(clock).into_status()
    }

    pub fn status_of(&self, table: &str) -> TableStatus {
        let is_it = |status: &TableStatus| {
            format!("{}.{}", status.report.database, status.report.table) == table
        };
        self.status().tables.into_iter().find(is_it).unwrap()
    }

    pub fn times_of(&self, target: &str) -> Vec<f64> {
        self.sent
            .iter()
            .filter(|sent| sent.target == target)
            .map(|sent| sent.at)
            .collect()
    }

    /// Between the refreshes of the table, by its own statement or the catalog's.
    pub fn longest_gap(&self, table: &str) -> f64 {
        let covering = self
            .sent
            .iter()
            .filter(|it| it.target == table || it.target == "*");
        let times = Vec::from_iter(covering.map(|it| it.at).chain([self.now]));
        let gaps = times.windows(2).map(|pair| pair[1] - pair[0]);
        gaps.reduce(f64::max).expect("it was never refreshed")
    }

    pub fn gaps_of(&self, target: &str) -> Vec<f64> {
        let gaps: Vec<f64> = self
            .times_of(target)
            .windows(2)
            .map(|pair| pair[1] - pair[0])
            .collect();
        assert!(!gaps.is_empty(), "{target} was refreshed less than twice");
        gaps
    }

    pub fn reasons(&self) -> Vec<Reason> {
        self.sent.iter().map(|sent| sent.reason).collect()
    }

    pub fn targets(&self) -> Vec<&str> {
        self.sent.iter().map(|sent| sent.target.as_str()).collect()
    }

    pub fn told(&self, is_it: impl Fn(&Notice) -> bool) -> usize {
        self.notices.iter().filter(|notice| is_it(notice)).count()
    }
}

#[track_caller]
pub fn assert_all_within(values: &[f64], range: std::ops::Range<f64>) {
    assert!(!values.is_empty(), "there is nothing to check");
    assert!(
        values.iter().all(|value| range.contains(value)),
        "{values:?} is not within {range:?}"
    );
}

//! The one value that `/v1/status`, `/metrics` and the page are drawn from.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{ClockReading, Moment, Outcome, Policy, Reason, Scope, TableReport, Verdict, WallTime};
use crate::labels;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub time: WallTime,
    /// When this process started or became the leader. It knows of nothing earlier.
    pub watching_since: WallTime,
    pub daemon: DaemonStatus,
    pub doris: DorisStatus,
    /// The budgets that cannot keep up just now.
    pub shortages: Vec<Shortage>,
    pub waiting_barriers: usize,
    pub refresh_duration: Histogram,
    pub catalogs: Vec<CatalogStatus>,
    /// The latest refreshes and misses of all tables, newest first.
    pub recent: Vec<RecentEntry>,
    /// The latest expiries and failed refreshes, newest first. Routine refreshes never push them out.
    pub incidents: Vec<RecentEntry>,
    /// A reply has one page of them in their place.
    #[serde(skip_serializing)]
    pub tables: Vec<TableStatus>,
}

impl Status {
    /// No change of retention fixes an outage, so none is offered during one.
    pub fn is_outage_for(&self, table: &TableStatus) -> bool {
        table.error.is_some() || !(self.doris.master_up || self.daemon.dry_run)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DaemonStatus {
    pub version: String,
    pub ready: bool,
    /// True when there is no election.
    pub leader: bool,
    pub dry_run: bool,
    /// Why the last reload left the old configuration running.
    pub reload_error: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DorisStatus {
    /// `host:port`, when known.
    pub master: Option<Arc<str>>,
    /// Whether statements reach the Master, directly or forwarded.
    pub master_up: bool,
    /// The configured FE that statements go through while the Master cannot be reached directly.
    pub forwarding_through: Option<Arc<str>>,
    pub error: Option<Arc<str>>,
    pub frontends: Vec<FrontendStatus>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FrontendStatus {
    pub address: Arc<str>,
    /// `master`, `follower`, `observer` or `unknown`.
    pub role: Arc<str>,
    pub alive: bool,
    pub version: Option<Arc<str>>,
    /// How long the last `SYNC` took, or has been failing.
    pub replay_delay_seconds: Option<f64>,
    pub error: Option<Arc<str>>,
}

labels! {
    BudgetKind {
        Statements = "statements",
        Requests = "requests",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shortage {
    pub budget: BudgetKind,
    /// `None` for statements, whose budget all catalogs share.
    pub catalog: Option<Arc<str>>,
    /// What is late, and the key to raise.
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CatalogStatus {
    pub name: Arc<str>,
    pub warehouse: Option<Arc<str>>,
    /// Why the last listing failed.
    pub error: Option<Arc<str>>,
    pub warnings: Vec<String>,
    /// With no warehouse to read: the verdict on any table that has the configured retention.
    pub assumed_verdict: Option<Verdict>,
    pub worst_lag_seconds: Option<f64>,
    pub least_headroom_seconds: Option<f64>,
    pub last_good_poll: Option<WallTime>,
    /// The real time between checks of an idle table, which a short budget stretches.
    pub idle_poll_interval_seconds: Option<f64>,
    /// The time between catalog refreshes, when they run on a timer.
    pub interval_seconds: Option<f64>,
    pub next_refresh: Option<NextRefresh>,
    pub dags: Vec<DagStatus>,
    pub storage_requests: u64,
    pub storage_errors: u64,
    pub floors_expired: u64,
    /// Only the combinations that have occurred.
    pub refreshes: Vec<RefreshCount>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DagStatus {
    pub name: Arc<str>,
    pub next_firing: Option<WallTime>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RefreshCount {
    pub scope: Scope,
    pub reason: Reason,
    pub outcome: Outcome,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableStatus {
    #[serde(flatten)]
    pub report: TableReport,
    /// The oldest snapshot that a live FE can still hold, as confirmed by `SYNC`.
    pub floor_snapshot: Option<i64>,
    pub lag_snapshots: Option<i64>,
    pub lag_seconds: Option<f64>,
    /// Until the floor can expire; negative once it may have.
    pub expiry_headroom_seconds: Option<f64>,
    /// The policy that the lag and the headroom are to be judged by.
    pub max_staleness_seconds: Option<f64>,
    pub max_query_duration_seconds: f64,
    /// By when every FE must have dropped the floor.
    pub deadline: Option<WallTime>,
    pub next_refresh: Option<NextRefresh>,
    pub last_refreshed: Option<LastRefresh>,
    pub last_expired: Option<Expired>,
    /// Why the last check or refresh failed.
    pub error: Option<Arc<str>>,
    /// The latest refreshes and misses, newest first.
    pub recent: Vec<Happening>,
}

impl TableStatus {
    pub fn full_name(&self) -> String {
        let report = &self.report;
        format!("{}.{}.{}", report.catalog, report.database, report.table)
    }

    pub fn has_default_query_duration(&self) -> bool {
        self.max_query_duration_seconds == Policy::default().max_query_duration.as_secs_f64()
    }

    /// The entry of `recent` into which its expiries are folded.
    pub fn expiries(&self) -> Option<&Happening> {
        let is_miss = |it: &&Happening| matches!(it.what, Happened::Miss { .. });
        self.recent.iter().find(is_miss)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct NextRefresh {
    pub at: WallTime,
    pub reason: Reason,
}

/// The last refresh that the Master took, of the table or of its whole catalog.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastRefresh {
    pub at: WallTime,
    pub reason: Reason,
}

/// The last time during which an FE may have held a deleted snapshot. Rerun the queries in it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expired {
    /// When the snapshot was last seen to exist.
    pub from: WallTime,
    /// When every FE had replayed a refresh. `None` until then.
    pub until: Option<WallTime>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Happening<Time = WallTime> {
    /// If it happened several times, the last of them.
    pub at: Time,
    /// How many times the same thing happened. Repeats are folded into one entry.
    pub times: u32,
    /// For a miss, when the snapshot was last seen to exist. For repeats, when the first began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    #[serde(flatten)]
    pub what: Happened,
}

impl Happening<Moment> {
    pub fn new(at: Moment, since: Option<Moment>, what: Happened) -> Self {
        Self {
            at,
            since,
            times: 1,
            what,
        }
    }

    pub fn refresh(&self) -> Option<&Refreshed> {
        match &self.what {
            Happened::Refresh(refreshed) => Some(refreshed),
            Happened::Miss { .. } => None,
        }
    }

    pub fn dated(&self, clock: ClockReading) -> Happening {
        Happening {
            at: clock.wall_time(self.at),
            since: self.since.map(|at| clock.wall_time(at)),
            times: self.times,
            what: self.what.clone(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Happened {
    Refresh(Refreshed),
    /// The floor expired before a refresh had replaced it.
    Miss {
        floor_snapshot: i64,
        earliest_snapshot: i64,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refreshed {
    pub scope: Scope,
    pub reason: Reason,
    pub outcome: Outcome,
    pub error: Option<Arc<str>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecentEntry {
    pub catalog: Arc<str>,
    /// `database.table`, or `None` for the whole catalog.
    pub table: Option<String>,
    #[serde(flatten)]
    pub happening: Happening,
}

/// Durations counted in fixed buckets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    /// How many were at most each of `BOUNDS_SECONDS`.
    pub cumulative_counts: [u64; Histogram::BOUNDS_SECONDS.len()],
    pub count: u64,
    pub sum_seconds: f64,
}

impl Histogram {
    pub const BOUNDS_SECONDS: [f64; 12] = [
        0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0,
    ];

    pub fn record(&mut self, duration: Duration) {
        let seconds = duration.as_secs_f64();
        for (count, bound) in self.cumulative_counts.iter_mut().zip(Self::BOUNDS_SECONDS) {
            *count += u64::from(seconds <= bound);
        }
        self.count += 1;
        self.sum_seconds += seconds;
    }
}

//! What goes into the planner and what comes out.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use crate::model::{
    BarrierAnswer, BarrierRequest, BudgetKind, CatalogFacts, CatalogSettings, CheckRequest,
    CheckResult, DorisError, DorisListing, Listing, LoadPurpose, LoadReport, Metered, Moment,
    Outcome, Reason, RefreshReport, RefreshTarget, Scope, Shortage, StorageError, SyncReport,
    TableName, Verdict,
};

#[derive(Clone, Debug, PartialEq)]
pub struct PlannerSettings {
    pub catalogs: Vec<CatalogSettings>,
    pub max_statements_per_second: f64,
    /// Only labels the outcomes: the driver completes statements without sending them.
    pub dry_run: bool,
}

/// How this planner came to be in charge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Beginning {
    /// The process started, perhaps in a crash loop.
    Start,
    /// A standby took over.
    Takeover,
}

/// Pairs an action with its completion. An id that the planner is not waiting for is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OpId(pub(super) u64);

/// Chosen by the driver, and unique among waiting calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub u64);

/// The driver must complete every action that has an `op`, exactly once and in bounded time.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Discover {
        op: OpId,
        catalog: Arc<str>,
    },
    Check {
        op: OpId,
        catalog: Arc<str>,
        request: CheckRequest,
    },
    /// One at a time. Another catalog's may follow one that is overdue.
    Refresh {
        op: OpId,
        target: RefreshTarget,
        reason: Reason,
    },
    /// Never more than one is outstanding. It may overlap a refresh.
    Sync {
        op: OpId,
    },
    /// Makes every live FE load the table.
    Load {
        op: OpId,
        catalog: Arc<str>,
        table: TableName,
        purpose: LoadPurpose,
    },
    /// Asks when the catalog was last refreshed, so that a crash loop is no storm.
    Inspect {
        op: OpId,
        catalog: Arc<str>,
    },
    /// Lists the tables of all databases but the `skipped` ones, which are in lower case.
    ListDoris {
        op: OpId,
        catalog: Arc<str>,
        skipped: BTreeSet<String>,
    },
    Answer {
        call: CallId,
        answer: BarrierAnswer,
    },
    Tell(Notice),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Discovered {
        op: OpId,
        reading: Metered<Listing>,
    },
    Checked {
        op: OpId,
        reading: Metered<CheckResult>,
    },
    Refreshed {
        op: OpId,
        result: Result<RefreshReport, DorisError>,
    },
    Synced {
        op: OpId,
        result: Result<SyncReport, DorisError>,
    },
    Loaded {
        op: OpId,
        result: Result<LoadReport, DorisError>,
    },
    Inspected {
        op: OpId,
        result: Result<CatalogFacts, DorisError>,
    },
    /// Outside a refresh, the client found a new Master, or the old one again after an outage.
    MasterFound,
    DorisListed {
        op: OpId,
        result: Result<DorisListing, DorisError>,
    },
    /// The next firing of `dags[dag]`. Send it at the start, after each firing or reload, and when
    /// the wall clock jumps. Repeating it is harmless.
    DagScheduled {
        catalog: Arc<str>,
        dag: usize,
        at: Moment,
    },
    BarrierCalled {
        call: CallId,
        request: BarrierRequest,
    },
    /// These calls time out now, which frees their places.
    CallersLeft {
        calls: Vec<CallId>,
    },
}

/// Something for the log. Each is told when something changes, not for as long as it lasts.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub catalog: Option<Arc<str>>,
    pub table: Option<TableName>,
    pub kind: NoticeKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum NoticeKind {
    /// A statement that failed because all of Doris is down is `DorisDown` instead.
    Refreshed(Refreshed),
    DorisDown(DorisError),
    DorisBack,
    /// The floor, the earliest snapshot that is left, and when the floor was last seen to exist.
    FloorExpired(i64, i64, Moment),
    /// Every FE has dropped an expired floor. Queries in this range may have failed.
    FloorReplaced(Range<Moment>),
    /// The first look at a catalog found this many tables.
    Watching(usize),
    TableAdded,
    TableDropped,
    /// A table became `tight`, `unsafe`, `unreadable` or `unwatched`. With the advice.
    AtRisk(Verdict, String),
    StorageDown(StorageError),
    StorageBack,
    BudgetShort(Shortage),
    BudgetRecovered(BudgetKind),
    Warning(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Refreshed {
    pub scope: Scope,
    pub reason: Reason,
    pub outcome: Outcome,
    pub took: Duration,
    pub floor: Option<i64>,
    pub error: Option<Arc<str>>,
}

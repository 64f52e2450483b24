//! What goes into the planner and what comes out.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::context::CatalogId;
use crate::model::{
    BarrierAnswer, BarrierRequest, BudgetKind, CatalogFacts, CatalogSettings, CheckRequest,
    CheckResult, DorisError, DorisListing, Listing, LoadPurpose, LoadReport, Metered, Moment,
    Reason, RefreshReport, RefreshTarget, Refreshed, Shortage, StorageError, SyncReport, TableName,
    Verdict,
};

pub type CatalogName = Arc<str>;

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

/// Pairs an action with its completion: who asked, and how much it had asked for before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OpId(pub(super) CatalogId, pub(super) u64);

/// Chosen by the driver, and unique among waiting calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub u64);

/// The driver must complete every action that has an `OpId`, exactly once and in bounded time.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Discover(OpId, CatalogName),
    Check(OpId, CatalogName, CheckRequest),
    /// One at a time. Another catalog's may follow one that is overdue.
    Refresh(OpId, RefreshTarget, Reason),
    /// Never more than one is outstanding. It may overlap a refresh.
    Sync(OpId),
    /// Makes every live FE load the table.
    Load(OpId, CatalogName, TableName, LoadPurpose),
    /// Asks when the catalog was last refreshed, so that a crash loop is no storm.
    Inspect(OpId, CatalogName),
    /// Lists the tables of all databases but these, which are in lower case.
    ListDoris(OpId, CatalogName, BTreeSet<String>),
    Answer(CallId, BarrierAnswer),
    /// Something for the log. Each is told when something changes, not for as long as it lasts.
    Tell(Option<CatalogName>, Option<TableName>, Notice),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Discovered(OpId, Metered<Listing>),
    Checked(OpId, Metered<CheckResult>),
    Refreshed(OpId, Result<RefreshReport, DorisError>),
    Synced(OpId, Result<SyncReport, DorisError>),
    Loaded(OpId, Result<LoadReport, DorisError>),
    Inspected(OpId, Result<CatalogFacts, DorisError>),
    DorisListed(OpId, Result<DorisListing, DorisError>),
    /// Outside a refresh, the client found a new Master, or the old one again after an outage.
    MasterFound,
    /// The next firing of the DAG with this index. Send it at the start, after each firing or
    /// reload, and when the wall clock jumps. Repeating it is harmless.
    DagScheduled(CatalogName, usize, Moment),
    BarrierCalled(CallId, BarrierRequest),
    /// These calls need no answer, which frees their places.
    CallersLeft(BTreeSet<CallId>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    /// With the time that it took, and the floor. If all of Doris is down, it is `DorisDown` instead.
    Refreshed(Refreshed, Duration, Option<i64>),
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

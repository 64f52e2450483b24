//! What the planner asks of a warehouse, and what it hears back.

use std::sync::Arc;
use std::time::Duration;

use super::{Retention, TableName};

/// A snapshot's id and the time on its writer's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub id: i64,
    pub time_millis: i64,
}

impl Stamp {
    /// Zero when the writer's clock went back.
    pub fn since(self, earlier: Self) -> Duration {
        let millis = self.time_millis.saturating_sub(earlier.time_millis);
        Duration::from_millis(millis.max(0).unsigned_abs())
    }
}

/// The snapshots that a table holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SnapshotRange {
    pub earliest: Stamp,
    pub latest: Stamp,
    /// Tells the latest snapshot from another that later takes its id.
    pub latest_fingerprint: u64,
}

impl SnapshotRange {
    pub fn span(self) -> Duration {
        self.latest.since(self.earliest)
    }

    pub fn count(self) -> u32 {
        let gaps = self.latest.id.saturating_sub(self.earliest.id).max(0);
        u32::try_from(gaps).unwrap_or(u32::MAX).saturating_add(1)
    }

    /// The steps from one snapshot to the next. At least one, so that it can divide.
    pub fn gaps(self) -> u32 {
        self.count().max(2) - 1
    }
}

/// What matters in a table's newest schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaFacts {
    pub id: i64,
    /// Tells this schema from another that later takes its id.
    pub fingerprint: u64,
    /// The schema's options over Paimon's defaults.
    pub declared: Retention,
    /// Its writer expires nothing, though a compaction job may.
    pub is_write_only: bool,
    /// Branches that reads of this table also use.
    pub fallback_branches: Vec<Arc<str>>,
}

/// A table as one check found it. The next check starts from here, so a probe keeps no state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableState {
    pub schema: SchemaFacts,
    /// `None`: never written.
    pub snapshots: Option<SnapshotRange>,
    /// `None`: there is no `LATEST` file, or a catalog names the latest snapshot instead.
    pub hint: Option<Hint>,
}

/// The `LATEST` file. Every commit and every rollback writes it again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hint {
    /// `None`: the file holds no id.
    pub id: Option<i64>,
    pub modified: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckRequest {
    pub table: TableName,
    /// Look at this branch of the table instead of the main one.
    pub branch: Option<Arc<str>>,
    /// `None` for a first look.
    pub known: Option<TableState>,
    pub depth: Depth,
    /// The oldest snapshot that an FE may hold. A look at the earliest snapshot covers it too.
    pub floor: Option<i64>,
}

impl CheckRequest {
    pub fn first_look(table: TableName, branch: Option<Arc<str>>) -> Self {
        Self {
            table,
            branch,
            known: None,
            depth: Depth::Thorough,
            floor: None,
        }
    }

    /// Paimon's name for the table or branch.
    pub fn shown_name(&self) -> TableName {
        match &self.branch {
            Some(branch) => self.table.on_branch(branch),
            None => self.table.clone(),
        }
    }
}

/// One request that shows whether a table has changed in some way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    /// `LATEST` and its date: a commit, a rollback or a re-create.
    Hint,
    /// The snapshot after the latest: a commit that the hint does not show.
    Next,
    /// The schema after the newest.
    Schema,
    /// The earliest snapshot: a history that was cut.
    Earliest,
}

impl Probe {
    pub const ALL: [Self; 4] = [Self::Hint, Self::Next, Self::Schema, Self::Earliest];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Only the chosen ones of `Probe::ALL`, unless one of them shows a change.
    Routine([bool; Probe::ALL.len()]),
    /// Takes nothing on trust.
    Thorough,
}

impl Depth {
    pub fn of(is_chosen: impl Fn(Probe) -> bool) -> Self {
        Self::Routine(Probe::ALL.map(is_chosen))
    }

    pub fn includes(self, probe: Probe) -> bool {
        match self {
            Self::Routine(chosen) => chosen[probe as usize],
            Self::Thorough => true,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Observation {
    pub state: TableState,
    /// Snapshots that the request did not know, oldest first, ending with the latest; empty when
    /// there is none. After a first look, a rewrite or a long absence this is only a sample.
    pub new_snapshots: Vec<Stamp>,
    /// The latest id fell, or a known id has other content: a rollback, re-create or fast-forward.
    pub rewritten: bool,
    pub clues: Clues,
}

impl Observation {
    pub fn unchanged(state: TableState) -> Self {
        Self {
            state,
            new_snapshots: Vec::new(),
            rewritten: false,
            clues: Clues::default(),
        }
    }
}

/// What else a check learned. Most of it can explain a short history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clues {
    /// A batch job made the latest snapshot.
    pub is_batch: bool,
    /// The earliest snapshot is a purge, or the tag that this branch was made from.
    pub begins_afresh: bool,
    /// What the schema before the newest declared. Only a first look reads it.
    pub earlier_retention: Option<Retention>,
    /// The file of the request's floor is gone, while older ones are not.
    pub is_floor_deleted: bool,
    /// The file after the latest snapshot is half written.
    pub is_half_written: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::large_enum_variant, reason = "nearly every result is a table")]
pub enum CheckResult {
    Table(Observation),
    /// No schema is there: a dropped table, or a folder that never was one.
    Nothing,
    /// A type of table that has no snapshots, such as a format table.
    OtherKind,
}

/// Storage did not say. That means unknown, never unchanged or dropped. Holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct StorageError(pub Arc<str>);

/// What may be a table. A check tells whether it is one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    pub tables: Vec<TableName>,
    /// Those of `tables` that the configuration names, so that listing them proves nothing.
    pub configured: Vec<TableName>,
    /// Databases whose tables could not be listed.
    pub unreadable: Vec<(Arc<str>, StorageError)>,
}

/// The answer to a check or a listing, and the storage requests that it took.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Metered<T> {
    pub result: Result<T, StorageError>,
    pub requests: u32,
}

impl<T> Metered<T> {
    pub fn new(result: Result<T, StorageError>, requests: u32) -> Self {
        Self { result, requests }
    }
}

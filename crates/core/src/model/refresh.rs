//! What the planner asks of Doris, and what it hears back.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::TableName;

/// An enum whose variants each have one spelling in JSON, metrics and logs.
#[macro_export]
macro_rules! labels {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $label:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$variant_doc])* #[serde(rename = $label)] $variant,)+
        }

        impl $name {
            pub const ALL: [Self; [$($label),+].len()] = [$(Self::$variant),+];

            pub fn label(self) -> &'static str {
                match self {
                    $(Self::$variant => $label,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.label())
            }
        }
    };
}

labels! {
    /// Why a refresh is sent.
    #[derive(Default)]
    Reason {
        /// After a start, Doris may hold any snapshot.
        #[default]
        Start = "start",
        NewTable = "new_table",
        /// The table changed.
        Staleness = "staleness",
        /// A third of the kept snapshots are newer than the last refresh, or the history was cut.
        Expiry = "expiry",
        /// The floor has been deleted.
        FloorGone = "floor_gone",
        /// A rollback, re-create or fast-forward.
        Rewritten = "rewritten",
        Schema = "schema",
        /// A whole interval has passed since the last change.
        Settle = "settle",
        /// Storage did not show the table in time, so it counts as changed.
        Blind = "blind",
        /// The hourly refresh, or `refresh_catalog_every`.
        Timer = "timer",
        Dag = "dag",
        Barrier = "barrier",
        /// The catalog, in place of tables whose own refreshes would be late or have failed.
        Overload = "overload",
        /// The Master changed before the last refresh was confirmed.
        MasterChanged = "master_changed",
    }
}

labels! {
    Scope {
        Table = "table",
        Catalog = "catalog",
    }
}

labels! {
    Outcome {
        Ok = "ok",
        Error = "error",
        DryRun = "dry_run",
    }
}

/// What one `REFRESH` statement names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RefreshTarget {
    pub catalog: Arc<str>,
    /// `None`: the whole catalog.
    pub table: Option<TableName>,
}

impl RefreshTarget {
    pub fn scope(&self) -> Scope {
        if self.table.is_some() {
            Scope::Table
        } else {
            Scope::Catalog
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DorisErrorKind {
    /// No FE or no Master took the statement, or the link broke. Every statement would fail alike.
    Unavailable,
    /// The statement got no answer in time. It may or may not have run.
    TimedOut,
    /// The login was refused, or the FEs are not one cluster. Only a person can fix it.
    Login,
    /// Doris does not know the catalog, or denies the user the whole of it.
    Catalog,
    /// Doris says that the table or database does not exist, which a failed listing also causes.
    NotFound,
    /// Doris refused this statement for another cause, such as a privilege on the table.
    Refused,
}

/// Holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct DorisError {
    pub kind: DorisErrorKind,
    pub message: Arc<str>,
}

impl DorisError {
    /// Every statement would have failed alike.
    pub fn is_outage(&self) -> bool {
        matches!(
            self.kind,
            DorisErrorKind::Unavailable | DorisErrorKind::Login
        )
    }
}

/// What a `REFRESH` that the Master acknowledged will do on the other FEs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RefreshReport {
    /// Live FEs that had not opened the table when it was sent, and so may skip its replay.
    /// Empty for a catalog.
    pub unopened: Vec<Arc<str>>,
}

/// Why every FE is made to load a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LoadPurpose {
    /// Between a barrier's two refreshes: waits for any load that could store an old snapshot.
    Fence,
    /// After a refresh: the next query does not pay for the load.
    Warm,
}

/// The result of loading a table on every live FE.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LoadReport {
    /// Live FEs on which it failed or did not end in time, and why.
    pub unloaded: Vec<(Arc<str>, Arc<str>)>,
}

/// One catalog's row of `SHOW CATALOGS`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CatalogFacts {
    /// How long ago it was altered or refreshed whole, by Doris's clock. `None`: never, or unknown.
    pub age: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Replay {
    /// Has replayed all that the Master logged before the round began; the wait took this long.
    Confirmed(Duration),
    /// Down, so it serves no query and nothing can be said for it.
    Dead,
    /// Alive, but not shown to have replayed; the text says why.
    Unconfirmed(Arc<str>),
}

/// The result of one round of `SYNC`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SyncReport {
    /// Every known FE, by `host:port`.
    pub frontends: Vec<(Arc<str>, Replay)>,
    /// An FE that acknowledged a refresh not yet confirmed is no longer the Master, so that
    /// refresh may never have been logged.
    pub master_changed: bool,
    /// Why the list of FEs may be incomplete, such as a missing privilege.
    pub caveat: Option<Arc<str>>,
    /// Some live FE cannot be reached by itself, so no table can be opened or loaded on it.
    pub has_unreachable_frontends: bool,
}

/// The tables that Doris shows in one catalog.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DorisListing {
    pub tables: Vec<TableName>,
    pub visibility: Visibility,
    /// Databases whose tables Doris could not list.
    pub unreadable: Vec<(Arc<str>, DorisError)>,
    /// Databases whose tables it was not asked for, in lower case.
    pub skipped: BTreeSet<String>,
}

impl DorisListing {
    /// What Doris would have listed if it had been asked to skip these databases.
    pub fn without(mut self, skipped: BTreeSet<String>) -> Self {
        let is_asked = |database: &str| !skipped.contains(&database.to_lowercase());
        self.tables.retain(|it| is_asked(&it.database));
        self.unreadable.retain(|it| is_asked(&it.0));
        Self { skipped, ..self }
    }
}

/// A Doris catalog's own include and exclude lists. An empty include list means all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Visibility {
    pub include_databases: Vec<String>,
    pub exclude_databases: Vec<String>,
    /// Restricts only the databases that it names.
    pub include_tables: Vec<TableName>,
}

impl Visibility {
    pub fn shows_database(&self, database: &str) -> bool {
        let lists = |databases: &[String]| databases.iter().any(|listed| listed == database);
        (self.include_databases.is_empty() || lists(&self.include_databases))
            && !lists(&self.exclude_databases)
    }

    pub fn shows(&self, name: &TableName) -> bool {
        let mut siblings = self
            .include_tables
            .iter()
            .filter(|listed| listed.database == name.database)
            .peekable();
        self.shows_database(&name.database)
            && (siblings.peek().is_none() || siblings.any(|listed| listed == name))
    }
}

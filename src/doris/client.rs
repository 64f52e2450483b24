//! The client that the daemon holds.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use super::frontends::Frontends;
use super::master::Master;
use super::metastore::DorisMetastore;
use super::open::{Opened, Opener};
use super::peers::{Miss, Peer};
use super::pool::Pool;
use super::session::Session;
use super::sync::Confirmer;
use super::{Address, DorisSettings, statement};
use crate::warehouse::Warehouse;
use refreshd_core::model::{
    CatalogFacts, CatalogSettings, DorisError, DorisListing, DorisStatus, LoadReport,
    RefreshReport, RefreshTarget, SyncReport, TableFilter, TableName,
};

/// One Doris cluster. Calls end in bounded time and may overlap. Clones share all that it knows.
#[derive(Clone)]
pub struct Doris {
    pool: Arc<Pool>,
    frontends: Arc<Frontends>,
    master: Arc<Master>,
    opener: Opener,
    confirmer: Arc<Confirmer>,
}

impl Doris {
    pub fn new(settings: DorisSettings) -> Self {
        let pool = Arc::new(Pool::new(settings));
        let frontends = Arc::new(Frontends::new(pool.clone()));
        let master = Arc::new(Master::new(pool.clone(), frontends.clone()));
        Self {
            opener: Opener::new(frontends.clone()),
            confirmer: Arc::new(Confirmer::new(master.clone(), frontends.clone())),
            pool,
            frontends,
            master,
        }
    }

    /// Opens a table on the other FEs, then sends one `REFRESH`, once.
    pub async fn refresh(&self, target: &RefreshTarget) -> Result<RefreshReport, DorisError> {
        let (route, mut link) = self.master.connect().await?;
        let opened = match &target.table {
            Some(table) => self.opener.open(&route, &target.catalog, table).await,
            None => Opened::default(),
        };
        let outcome = link.connection.time(&statement::refresh(target)).await;
        self.master.note_outcome(&route, outcome.as_ref().err());
        (self.confirmer).note_refresh(&route, outcome.is_ok(), opened.skipped_unreachable);
        outcome?;
        Ok(RefreshReport {
            unopened: opened.not_on,
        })
    }

    /// Waits until the other FEs have replayed the refreshes. Fails only when no Master answers.
    pub async fn sync(&self) -> Result<SyncReport, DorisError> {
        self.confirmer.sync().await
    }

    /// Has every live FE load a table, all at once. Fails only when no FE answers.
    pub async fn load(&self, catalog: &str, table: &TableName) -> Result<LoadReport, DorisError> {
        let route = self.master.route().await?;
        let sql = statement::load(catalog, table);
        let mut all = self.frontends.peers(&route);
        let master = route.master.as_ref();
        all.extend(master.map(|it| Peer::new(&it.address, Some(it))));
        let loads = join_all(all.iter().map(|fe| self.frontends.run(fe, &sql)));
        let mut report = LoadReport::default();
        for (fe, answer) in all.iter().zip(loads.await) {
            match answer {
                Ok(_) | Err(Miss::Dead) => {}
                Err(Miss::Unreachable(it) | Miss::Failed(it)) => {
                    (report.unloaded).push((fe.address.to_string().into(), it.error.message));
                }
            }
        }
        Ok(report)
    }

    pub async fn inspect(&self, catalog: &str) -> Result<CatalogFacts, DorisError> {
        self.session().await?.last_update(catalog).await
    }

    pub async fn list(
        &self,
        catalog: &str,
        skipped: BTreeSet<String>,
        filter: &TableFilter,
    ) -> Result<DorisListing, DorisError> {
        let mut session = self.session().await?;
        session.list_except(catalog, skipped, filter).await
    }

    /// Has the warehouse follow the catalog's tables to where this Doris says they are. A discovery
    /// waits for Doris no longer than `timeout`.
    pub fn guide(
        &self,
        warehouse: Warehouse,
        catalog: &CatalogSettings,
        timeout: Duration,
    ) -> Warehouse {
        let metastore = DorisMetastore {
            master: self.master.clone(),
            catalog: catalog.name.clone(),
        };
        warehouse.consulting(metastore, &catalog.filter, timeout)
    }

    /// Waits until the client has found a new Master, or any Master after a time with none.
    pub async fn master_found(&self) {
        self.master.found().await;
    }

    /// Looks for the Master again, without holding up a refresh.
    pub async fn check_in(&self) {
        self.master.check().await;
    }

    pub fn status(&self) -> DorisStatus {
        self.master.status()
    }

    /// Whether FEs take statements but do not list the cluster in time.
    pub fn list_of_frontends_hangs(&self) -> bool {
        self.pool.list_hangs()
    }

    /// A connection of its own for slow statements, to the FE that refreshes go to.
    pub async fn session(&self) -> Result<Session, DorisError> {
        self.master.session().await
    }

    /// Like `session`, to one of the FEs in the status.
    pub async fn session_on(&self, fe: &Address) -> Result<Session, DorisError> {
        Session::open(&self.pool, fe).await
    }

    pub fn settings(&self) -> &DorisSettings {
        &self.pool.settings
    }
}

//! The warehouses and the Doris of one configuration, and the planner's operations on them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, ready};

use super::{DaemonError, Options, joined};
use crate::config::Config;
use crate::doris::{Doris, DorisSettings};
use crate::warehouse::{Warehouse, WarehouseSettings};
use refreshd_core::model::{
    CatalogSettings, DorisError, DorisStatus, Metered, StorageError, TableFilter,
};
use refreshd_core::planner::{Action, Event, PlannerSettings};

const CHECK_IN_PERIOD: Duration = Duration::from_secs(5);
/// How long a discovery waits for Doris to say where the tables are.
const METASTORE_TIMEOUT: Duration = Duration::from_secs(3);

/// Ends in bounded time, with the event that completes it.
pub type Operation = BoxFuture<'static, Event>;

pub struct Backends {
    pub settings: PlannerSettings,
    warehouses: HashMap<Arc<str>, Arc<WarehouseLink>>,
    /// `None` in a dry run.
    doris: Option<Arc<DorisLink>>,
}

struct WarehouseLink {
    settings: WarehouseSettings,
    filter: TableFilter,
    doris: Option<DorisSettings>,
    warehouse: Warehouse,
}

struct DorisLink {
    client: Doris,
    /// A statement has succeeded since the last check-in was due.
    answered: AtomicBool,
}

impl Backends {
    /// Keeps each link of `old` whose settings are the same. May block on a local folder.
    pub fn open(
        config: &Config,
        options: Options,
        old: Option<&Self>,
    ) -> Result<Self, DaemonError> {
        let doris = if options.dry_run {
            None
        } else {
            let old = old.and_then(|old| old.doris.as_ref());
            Some(DorisLink::open(config.require_doris()?, old))
        };
        let mut warehouses = HashMap::new();
        for catalog in &config.catalogs {
            let (name, Some(settings)) = (&catalog.settings.name, &catalog.warehouse) else {
                continue;
            };
            let old = old.and_then(|old| old.warehouses.get(name));
            let link = WarehouseLink::open(settings, &catalog.settings, doris.as_deref(), old)
                .map_err(|source| {
                    let catalog = name.clone();
                    DaemonError::Warehouse { catalog, source }
                })?;
            warehouses.insert(name.clone(), link);
        }
        let catalogs = config.catalogs.iter();
        let settings = PlannerSettings {
            catalogs: catalogs.map(|catalog| catalog.settings.clone()).collect(),
            max_statements_per_second: config.max_statements_per_second,
            dry_run: options.dry_run,
        };
        Ok(Self {
            settings,
            warehouses,
            doris,
        })
    }

    /// With no FE in common this may be another cluster, whose caches were never refreshed.
    pub fn shares_a_frontend_with(&self, other: &Self) -> bool {
        let (Some(ours), Some(theirs)) = (&self.doris, &other.doris) else {
            return true;
        };
        let mut frontends = ours.client.settings().frontends.iter();
        frontends.any(|frontend| theirs.client.settings().frontends.contains(frontend))
    }

    pub fn doris_status(&self) -> DorisStatus {
        let status = self.doris.as_ref().map(|link| link.client.status());
        status.unwrap_or_default()
    }

    /// `None` for an action that asks nothing of storage or Doris.
    pub fn perform(&self, action: Action) -> Option<Operation> {
        Some(match action {
            Action::Discover(op, catalog) => {
                let link = self.warehouses.get(&catalog).cloned();
                Box::pin(async move {
                    let reading = match link {
                        Some(link) => link.warehouse.discover().await,
                        None => no_warehouse(),
                    };
                    Event::Discovered(op, reading)
                })
            }
            Action::Check(op, catalog, request) => {
                let link = self.warehouses.get(&catalog).cloned();
                Box::pin(async move {
                    let reading = match link {
                        Some(link) => link.warehouse.check(&request).await,
                        None => no_warehouse(),
                    };
                    super::notices::log_check(&catalog, &request, &reading);
                    Event::Checked(op, reading)
                })
            }
            Action::Refresh(op, target, _) => self
                .ask_doris(|link| async move { link.noting(link.client.refresh(&target).await) })
                .map(move |result| Event::Refreshed(op, result))
                .boxed(),
            Action::Sync(op) => self
                .ask_doris(|link| async move { link.client.sync().await })
                .map(move |result| Event::Synced(op, result))
                .boxed(),
            Action::Load(op, catalog, table, _) => self
                .ask_doris(|link| async move { link.client.load(&catalog, &table).await })
                .map(move |result| Event::Loaded(op, result))
                .boxed(),
            Action::Inspect(op, catalog) => self
                .ask_doris(|link| async move { link.client.inspect(&catalog).await })
                .map(move |result| Event::Inspected(op, result))
                .boxed(),
            Action::ListDoris(op, catalog, skipped) => {
                let link = self.warehouses.get(&catalog);
                let filter = link.map(|it| it.filter.clone()).unwrap_or_default();
                self.ask_doris(
                    |link| async move { link.client.list(&catalog, skipped, &filter).await },
                )
                .map(move |result| Event::DorisListed(op, result))
                .boxed()
            }
            Action::Answer(..) | Action::Tell(..) => return None,
        })
    }

    /// Keeps the status of Doris true while no refresh shows it. Ends when the next one is due.
    pub fn check_in(&self) -> BoxFuture<'static, ()> {
        let asked = self.ask_doris(|link| async move {
            if !link.answered.swap(false, Ordering::Relaxed) {
                link.client.check_in().await;
            }
            Ok(())
        });
        asked.then(|_| tokio::time::sleep(CHECK_IN_PERIOD)).boxed()
    }

    /// Never ends in a dry run.
    pub async fn master_found(&self) {
        match &self.doris {
            Some(link) => link.client.master_found().await,
            None => std::future::pending().await,
        }
    }

    /// Runs as its own task, so that a statement is never abandoned halfway. A dry run succeeds.
    fn ask_doris<T, F>(
        &self,
        call: impl FnOnce(Arc<DorisLink>) -> F,
    ) -> BoxFuture<'static, Result<T, DorisError>>
    where
        T: Default + Send + 'static,
        F: Future<Output = Result<T, DorisError>> + Send + 'static,
    {
        match &self.doris {
            Some(link) => tokio::spawn(call(link.clone())).then(joined).boxed(),
            None => ready(Ok(T::default())).boxed(),
        }
    }
}

impl WarehouseLink {
    fn open(
        settings: &WarehouseSettings,
        catalog: &CatalogSettings,
        doris: Option<&DorisLink>,
        old: Option<&Arc<Self>>,
    ) -> Result<Arc<Self>, StorageError> {
        let doris_settings = doris.map(|doris| doris.client.settings());
        let wanted = (settings, &catalog.filter, doris_settings);
        if let Some(old) =
            old.filter(|old| (&old.settings, &old.filter, old.doris.as_ref()) == wanted)
        {
            return Ok(old.clone());
        }
        let mut warehouse = Warehouse::open(settings)?;
        if let Some(doris) = doris {
            warehouse = doris.client.guide(warehouse, catalog, METASTORE_TIMEOUT);
        }
        Ok(Arc::new(Self {
            settings: settings.clone(),
            filter: catalog.filter.clone(),
            doris: doris_settings.cloned(),
            warehouse,
        }))
    }
}

impl DorisLink {
    fn open(settings: &DorisSettings, old: Option<&Arc<Self>>) -> Arc<Self> {
        match old {
            Some(old) if old.client.settings() == settings => old.clone(),
            _ => Arc::new(Self {
                client: Doris::new(settings.clone()),
                answered: AtomicBool::new(false),
            }),
        }
    }

    fn noting<T>(&self, result: Result<T, DorisError>) -> Result<T, DorisError> {
        self.answered.store(result.is_ok(), Ordering::Relaxed);
        result
    }
}

fn no_warehouse<T>() -> Metered<T> {
    Metered::new(Err(StorageError::new("the catalog has no warehouse")), 0)
}

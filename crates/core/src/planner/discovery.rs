//! When a catalog's tables are listed, in its warehouse and in Doris, and how far a start has come.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use smart_default::SmartDefault;

use super::context::Context;
use super::inventory::Inventory;
use super::protocol::{Action, Beginning, OpId};
use super::rule::{self, HOUR};
use super::tables::Tables;
use crate::model::{
    CatalogFacts, CatalogSettings, DorisError, DorisListing, Listing, Moment, Policy, Reason,
    StorageError,
};

/// Some Doris releases open every table to list it, so slow listings come less often.
const PAUSE_PER_LISTING_TIME: u32 = 5;
/// Doris lists every table once an hour, or after this many discoveries if it failed.
const DISCOVERIES_PER_DORIS_LISTING: u32 = 5;

/// Something that is asked again and again, one at a time.
#[derive(SmartDefault)]
struct Repeated {
    #[default(Moment::NEVER)]
    next: Moment,
    asked_at: Moment,
    outstanding: Option<OpId>,
}

impl Repeated {
    fn ask_by(&mut self, at: Moment) {
        self.next = self.next.min(at);
    }

    fn wake(&self) -> Moment {
        self.outstanding.map_or(self.next, |_| Moment::NEVER)
    }

    fn start(&mut self, cx: &mut Context, action: impl FnOnce(OpId) -> Action) {
        if self.wake() <= cx.now {
            self.next = Moment::NEVER;
            self.asked_at = cx.now;
            self.outstanding = Some(cx.begin(action));
        }
    }
}

#[derive(Default)]
pub struct Discovery {
    pub inventory: Inventory,
    /// What Doris's last listing left out, and why.
    pub unlisted: Option<String>,
    policy: Policy,
    interval: Duration,
    has_warehouse: bool,
    warehouse: Repeated,
    doris: Repeated,
    /// From then on, Doris's next listing skips no database.
    full_listing_at: Moment,
    doris_took: Duration,
    /// Asks when the catalog was last refreshed, so that a crash loop is no storm.
    inspection: Repeated,
    refreshed_before: Option<Moment>,
    pub started_at: Moment,
    /// When every table had had its first check. `NEVER` until then.
    pub first_look_ended: Moment,
    /// When the last discovery that ended began, and the last that was complete.
    pub discovered_at: Moment,
    completely_discovered_at: Moment,
}

impl Discovery {
    pub fn new(settings: &CatalogSettings, beginning: Beginning, now: Moment) -> Self {
        let mut discovery = Self {
            started_at: now,
            first_look_ended: settings.warehouse.as_ref().map_or(now, |_| Moment::NEVER),
            ..Self::default()
        };
        match beginning {
            Beginning::Start => discovery.inspection.ask_by(now),
            Beginning::Takeover => discovery.refreshed_before = Some(Moment::LONG_AGO),
        }
        discovery
    }

    pub fn configure(&mut self, settings: &CatalogSettings, now: Moment) {
        self.policy = settings.policy;
        self.interval = settings.discovery_interval;
        let is_first = !std::mem::replace(&mut self.has_warehouse, settings.warehouse.is_some());
        self.list_warehouse_now(now);
        if self.has_warehouse && (self.inventory.set_filter(&settings.filter) || is_first) {
            self.doris.ask_by(now);
            self.full_listing_at = now;
            self.started_at = now;
            self.completely_discovered_at = Moment::LONG_AGO;
        }
    }

    fn requests(&self) -> impl Iterator<Item = &Repeated> {
        [&self.warehouse, &self.doris, &self.inspection].into_iter()
    }

    pub fn wake(&self) -> Moment {
        self.requests()
            .map(Repeated::wake)
            .fold(Moment::NEVER, Moment::min)
    }

    pub fn awaits(&self, op: OpId) -> bool {
        self.requests().any(|it| it.outstanding == Some(op))
    }

    pub fn start(&mut self, name: &Arc<str>, tables: &Tables, cx: &mut Context) {
        let catalog = || name.clone();
        self.warehouse.start(cx, |op| Action::Discover {
            op,
            catalog: catalog(),
        });
        if self.doris.wake() <= cx.now {
            let (catalog, skipped) = (catalog(), self.beyond_doubt(tables, cx.now));
            self.doris.start(cx, |op| Action::ListDoris {
                op,
                catalog,
                skipped,
            });
        }
        self.inspection.start(cx, |op| Action::Inspect {
            op,
            catalog: catalog(),
        });
    }

    /// Has the warehouse listed now, if there is one.
    pub fn list_warehouse_now(&mut self, now: Moment) {
        if self.has_warehouse {
            self.warehouse.ask_by(now);
        }
    }

    /// The databases of which Doris need not be asked: storage shows them, with no table in doubt.
    fn beyond_doubt(&self, tables: &Tables, now: Moment) -> BTreeSet<String> {
        let shown = self
            .inventory
            .shown()
            .filter(|_| now < self.full_listing_at);
        let mut databases = BTreeSet::from_iter(shown.map(|it| it.to_lowercase()));
        for table in tables
            .all()
            .filter(|it| it.is_in_doubt(self.doris.asked_at))
        {
            databases.remove(&table.name.database.to_lowercase());
        }
        databases
    }

    /// Has Doris asked about the databases that are in doubt.
    pub fn list_doris_soon(&mut self, now: Moment) {
        let pause = (self.period() / 2).max(self.doris_took * PAUSE_PER_LISTING_TIME);
        self.doris.ask_by(now.max(self.doris.asked_at + pause));
    }

    /// A new table is refreshed within `discovery_interval`, and within `max_staleness` too.
    fn period(&self) -> Duration {
        self.policy
            .less_margin(self.interval)
            .min(self.policy.interval(Duration::MAX))
    }

    /// Takes in up to `room` more tables, and returns the reason for their first refresh.
    pub fn discovered(
        &mut self,
        result: Result<Listing, StorageError>,
        room: usize,
        now: Moment,
    ) -> Reason {
        let (began, period) = (self.warehouse.asked_at, self.period());
        // Otherwise Doris may have held a table that appears now for any length of time.
        let is_new = self.completely_discovered_at >= self.discovered_at.max(self.started_at);
        if result.is_ok() {
            self.list_doris_soon(now);
        }
        self.inventory.adopt_warehouse(result, room);
        self.warehouse.outstanding = None;
        self.discovered_at = began;
        if self.inventory.is_complete_for(&[]) {
            self.completely_discovered_at = began;
        }
        // The next should end, and not only begin, within the period.
        self.warehouse
            .ask_by((began + period - now.since(began)).max(now + period / 4));
        if !self.inventory.was_listed() {
            self.warehouse
                .ask_by(now + self.policy.min_refresh_interval);
        }
        if is_new {
            Reason::NewTable
        } else {
            Reason::Start
        }
    }

    pub fn doris_listed(
        &mut self,
        result: Result<DorisListing, DorisError>,
        room: usize,
        now: Moment,
    ) {
        self.doris.outstanding = None;
        self.doris_took = now.since(self.doris.asked_at);
        let trouble = match result {
            Ok(listing) => {
                let first = listing.unreadable.first();
                let trouble = first.map(|(name, error)| format!("database {name}: {error}"));
                if listing.visibility != *self.inventory.visibility() {
                    self.list_warehouse_now(now);
                }
                self.inventory.adopt_doris(listing, room);
                trouble
            }
            // Doris being down is told elsewhere, and asking again costs it nothing.
            Err(error) if error.is_outage() => {
                return self.doris.ask_by(now + self.policy.min_refresh_interval);
            }
            Err(error) => Some(format!("its tables: {error}")),
        };
        if self.full_listing_at <= self.doris.asked_at {
            (self.full_listing_at, self.unlisted) = (now + HOUR, None);
        }
        if trouble.is_some() {
            let retry_at = now + self.interval * DISCOVERIES_PER_DORIS_LISTING;
            (self.full_listing_at, self.unlisted) = (self.full_listing_at.min(retry_at), trouble);
        }
        self.doris.ask_by(self.full_listing_at);
    }

    pub fn inspected(&mut self, facts: Option<CatalogFacts>, now: Moment) {
        let age = facts.and_then(|facts| facts.age);
        self.inspection.outstanding = None;
        self.refreshed_before = Some(age.map_or(Moment::LONG_AGO, |age| now - age));
    }

    pub fn has_looked(&self) -> bool {
        self.first_look_ended < Moment::NEVER
    }

    pub fn awaits_first_checks(&self) -> bool {
        !self.has_looked() && self.discovered_at > Moment::LONG_AGO
    }

    /// Whether the catalog may have tables that nobody has listed.
    pub fn is_blind(&self) -> bool {
        !(self.inventory.is_complete_for(&[]) && self.inventory.was_listed_by_doris())
    }

    /// When a first refresh stops waiting for the listings.
    pub fn first_round_at(&self) -> Moment {
        self.started_at + rule::first_look_time(&self.policy) * self.has_warehouse.into()
    }

    /// From when the catalog counts as changed, unless a complete listing comes first.
    pub fn overdue_at(&self, interval: Duration) -> Moment {
        let listed_at = match self.inventory.was_listed_by_doris() {
            true => self.completely_discovered_at,
            false => Moment::LONG_AGO,
        };
        (listed_at + self.period().max(interval) + rule::grace(&self.policy))
            .max(self.first_round_at())
    }

    /// The first catalog refresh keeps its `distance` from the last before the start, and waits a
    /// moment for the first checks, so that it serves them all.
    pub fn first_refresh_at(&self, distance: Duration) -> Moment {
        let waited_at = self.started_at + rule::first_look_time(&self.policy);
        let looked_at = self.first_look_ended.min(waited_at);
        let settled_at = looked_at + self.policy.settle_time * self.has_warehouse.into();
        settled_at.max(
            self.refreshed_before
                .map_or(waited_at, |last| last + distance),
        )
    }
}

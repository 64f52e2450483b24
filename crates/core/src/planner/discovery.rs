//! When a catalog's tables are listed, in its warehouse and in Doris, and how far a start has come.

use std::collections::BTreeSet;
use std::time::Duration;

use super::context::Outbox;
use super::inventory::Inventory;
use super::protocol::{Action, OpId};
use super::rule::{self, HOUR};
use super::tables::Tables;
use crate::model::{
    CatalogFacts, CatalogSettings, DorisError, DorisListing, Listing, Moment, Reason, StorageError,
};

/// Some Doris releases open every table to list it, so slow listings come less often.
const PAUSE_PER_LISTING_TIME: u32 = 5;
/// Doris lists every table once an hour, or after this many discoveries if it failed.
const DISCOVERIES_PER_DORIS_LISTING: u32 = 5;

pub type DorisAnswer = Result<DorisListing, DorisError>;
pub type WarehouseAnswer = Result<Listing, StorageError>;

/// Something that is asked again and again, one at a time.
#[derive(smart_default::SmartDefault)]
struct Repeated {
    #[default(Moment::NEVER)]
    next: Moment,
    asked_at: Moment,
    is_outstanding: bool,
}

impl Repeated {
    fn ask_by(&mut self, at: Moment) {
        self.next = self.next.min(at);
    }

    fn wake(&self) -> Moment {
        match self.is_outstanding {
            true => Moment::NEVER,
            false => self.next,
        }
    }

    fn start(&mut self, now: Moment, outbox: &mut Outbox, action: impl FnOnce(OpId) -> Action) {
        if self.wake() <= now {
            (self.next, self.asked_at, self.is_outstanding) = (Moment::NEVER, now, true);
            outbox.begin(action);
        }
    }
}

#[derive(Default)]
pub struct Discovery {
    pub inventory: Inventory,
    /// What Doris's last listing left out, and why.
    pub unlisted: Option<String>,
    pub settings: CatalogSettings,
    warehouse: Repeated,
    doris: Repeated,
    /// From then on, Doris's next listing skips no database.
    full_listing_at: Moment,
    doris_took: Duration,
    /// When the catalog was last refreshed before the start, once that is known.
    pub refreshed_before: Option<Moment>,
    pub started_at: Moment,
    /// When every table had had its first check. `NEVER` until then.
    pub first_look_ended: Moment,
    /// When the last discovery that ended began, and the last that was complete.
    pub discovered_at: Moment,
    completely_discovered_at: Moment,
}

impl Discovery {
    pub fn configure(&mut self, settings: &CatalogSettings, now: Moment) {
        let is_first = !self.has_warehouse();
        self.settings = settings.clone();
        self.list_warehouse_now(now);
        if self.has_warehouse() && (self.inventory.set_filter(&settings.filter) || is_first) {
            self.doris.ask_by(now);
            (self.full_listing_at, self.started_at) = (now, now);
            self.completely_discovered_at = Moment::LONG_AGO;
        }
    }

    pub fn has_warehouse(&self) -> bool {
        self.settings.warehouse.is_some()
    }

    pub fn wake(&self) -> Moment {
        self.warehouse.wake().min(self.doris.wake())
    }

    pub fn start(&mut self, tables: &Tables, now: Moment, outbox: &mut Outbox) {
        let name = || self.settings.name.clone();
        let discover = |op| Action::Discover(op, name());
        self.warehouse.start(now, outbox, discover);
        let (asked_at, may_skip) = (self.doris.asked_at, now < self.full_listing_at);
        self.doris.start(now, outbox, |op| {
            // Doris need not be asked of a database that storage shows, with no table in doubt.
            let shown = self.inventory.shown.iter().filter(|_| may_skip);
            let mut skipped = BTreeSet::from_iter(shown.map(|it| it.to_lowercase()));
            for table in tables.all().filter(|it| it.is_in_doubt(asked_at)) {
                skipped.remove(&table.name.database.to_lowercase());
            }
            Action::ListDoris(op, name(), skipped)
        });
    }

    pub fn list_warehouse_now(&mut self, now: Moment) {
        if self.has_warehouse() {
            self.warehouse.ask_by(now);
        }
    }

    /// Has Doris asked about the databases that are in doubt.
    pub fn list_doris_soon(&mut self, now: Moment) {
        let pause = (self.period() / 2).max(self.doris_took * PAUSE_PER_LISTING_TIME);
        self.doris.ask_by(now.max(self.doris.asked_at + pause));
    }

    /// A new table is refreshed within `discovery_interval`, and within `max_staleness` too.
    fn period(&self) -> Duration {
        let policy = &self.settings.policy;
        let for_discovery = policy.less_margin(self.settings.discovery_interval);
        for_discovery.min(policy.interval(Duration::MAX))
    }

    /// Takes in up to `room` more tables, and returns whether those have just been made.
    pub fn discovered(&mut self, result: WarehouseAnswer, room: usize, now: Moment) -> bool {
        let (began, period) = (self.warehouse.asked_at, self.period());
        // Otherwise Doris may have held a table that appears now for any length of time.
        let is_new = self.completely_discovered_at >= self.discovered_at.max(self.started_at);
        if result.is_ok() {
            self.list_doris_soon(now);
        }
        self.inventory.adopt_warehouse(result, room);
        (self.warehouse.is_outstanding, self.discovered_at) = (false, began);
        if self.inventory.is_complete_for(&[]) {
            self.completely_discovered_at = began;
        }
        // The next should end, and not only begin, within the period.
        let mut next = (began + period - now.since(began)).max(now + period / 4);
        if !self.inventory.was_listed {
            next = next.min(now + self.settings.policy.min_refresh_interval);
        }
        self.warehouse.ask_by(next);
        is_new
    }

    pub fn doris_listed(&mut self, result: DorisAnswer, room: usize, now: Moment) {
        (self.doris.is_outstanding, self.doris_took) = (false, now.since(self.doris.asked_at));
        let pause = self.settings.policy.min_refresh_interval;
        let trouble = match result {
            Ok(listing) => {
                let first = listing.unreadable.first();
                let trouble = first.map(|(name, error)| format!("database {name}: {error}"));
                let shows_others = listing.visibility != self.inventory.visibility;
                // A table that only Doris lists may have been made since the last discovery.
                let has_more = self.inventory.adopt_doris(listing, room);
                if shows_others || has_more && self.inventory.was_listed {
                    self.list_warehouse_now(now);
                }
                trouble
            }
            // Doris being down is told elsewhere, and asking again costs it nothing.
            Err(error) if error.is_outage() => return self.doris.ask_by(now + pause),
            Err(error) => Some(format!("its tables: {error}")),
        };
        if self.full_listing_at <= self.doris.asked_at {
            (self.full_listing_at, self.unlisted) = (now + HOUR, None);
        }
        if trouble.is_some() {
            let retry_at = now + self.settings.discovery_interval * DISCOVERIES_PER_DORIS_LISTING;
            (self.full_listing_at, self.unlisted) = (self.full_listing_at.min(retry_at), trouble);
        }
        self.doris.ask_by(self.full_listing_at);
    }

    pub fn inspected(&mut self, facts: Option<CatalogFacts>, now: Moment) {
        let age = facts.and_then(|facts| facts.age);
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
        !(self.inventory.is_complete_for(&[]) && self.inventory.was_listed_by_doris)
    }

    /// From when a catalog that was `last` refreshed then counts as changed, unless a complete
    /// listing comes first. A first refresh waits a moment for the listings.
    pub fn overdue(&self, last: Moment, interval: Duration) -> (Moment, Reason) {
        let policy = &self.settings.policy;
        let first = self.started_at + rule::first_look_time(policy) * self.has_warehouse().into();
        let allowed = self.period().max(interval) + rule::grace(policy);
        match self.completely_discovered_at + allowed {
            at if at > first && self.inventory.was_listed_by_doris => (at, Reason::Blind),
            _ if last < self.started_at => (first, Reason::Start),
            _ => (first, Reason::Blind),
        }
    }

    /// The first catalog refresh keeps its `distance` from the last before the start, and waits a
    /// moment for the first checks, so that it serves them all.
    pub fn first_refresh_at(&self, distance: Duration) -> Moment {
        let waited_at = self.started_at + rule::first_look_time(&self.settings.policy);
        let settle_time = self.settings.policy.settle_time * self.has_warehouse().into();
        let spaced_at = self.refreshed_before.map_or(waited_at, |it| it + distance);
        spaced_at.max(self.first_look_ended.min(waited_at) + settle_time)
    }
}

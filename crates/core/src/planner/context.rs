//! What the parts of the planner share: the time, the catalogs, and a way to ask for something.

use std::collections::VecDeque;
use std::time::Duration;

use super::catalog::Catalog;
use super::protocol::{Action, CatalogName, Notice, OpId};
use crate::model::{ClockReading, MAX_TABLES, Moment, TableName};

slotmap::new_key_type! {
    pub struct CatalogId;
    /// A table or a fallback branch of one catalog. It stays dead once that is removed.
    pub struct TableId;
}

/// What a statement refreshes: a table, or with `None` the whole catalog.
pub type Target = Option<TableId>;
/// A target among those of every catalog.
pub type Key = (CatalogId, Target);

#[derive(Default)]
pub struct Context {
    /// Both clocks at the start.
    pub began: ClockReading,
    /// Rises with every call, so that two things never happen at the same moment.
    pub now: Moment,
    pub catalogs: slotmap::SlotMap<CatalogId, Catalog>,
    pub outbox: Outbox,
}

impl Context {
    pub fn tick(&mut self, now: Moment) {
        self.now = now.max(self.now + Duration::from_nanos(1));
    }

    pub fn named(&self, name: &str) -> Option<CatalogId> {
        let is_named = |id: &CatalogId| *self.catalogs[*id].settings.name == *name;
        self.catalogs.keys().find(is_named)
    }

    pub fn asker(&mut self, op: OpId) -> Option<&mut Catalog> {
        self.catalogs.get_mut(op.0)
    }

    /// How many more tables may be watched.
    pub fn room(&self) -> usize {
        let watched = |it: &Catalog| it.discovery.inventory.tables().len();
        MAX_TABLES.saturating_sub(self.catalogs.values().map(watched).sum())
    }
}

/// What the driver has yet to take. Each catalog has one, and so has the planner.
#[derive(Default)]
pub struct Outbox {
    pub catalog: Option<CatalogName>,
    pub last_op: OpId,
    pub actions: VecDeque<Action>,
}

impl Outbox {
    pub fn tell(&mut self, table: Option<TableName>, notice: Notice) {
        let catalog = self.catalog.clone();
        self.actions.push_back(Action::Tell(catalog, table, notice));
    }

    /// Asks for something that an event will complete.
    pub fn begin(&mut self, action: impl FnOnce(OpId) -> Action) -> OpId {
        self.last_op.1 += 1;
        self.actions.push_back(action(self.last_op));
        self.last_op
    }
}

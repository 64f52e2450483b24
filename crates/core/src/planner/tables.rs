//! The tables of one catalog, with their branches. It notes which ones have been changed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use slotmap::SlotMap;

use super::inventory::Inventory;
use super::table::Table;
use super::target::TableId;
use crate::model::{CatalogSettings, Moment, Reason, TableName};

#[derive(Default)]
pub struct Tables {
    /// Shared with views, and copied only when a table changes while one is being rendered.
    all: SlotMap<TableId, Arc<Table>>,
    /// By name and branch, so each table comes just before its branches.
    ids: BTreeMap<(TableName, Option<Arc<str>>), TableId>,
    /// By the index of the DAG that reads them.
    read_by: Vec<BTreeSet<TableId>>,
    changed: Vec<TableId>,
}

/// What following the inventory did.
#[derive(Default)]
pub struct Changes {
    pub dropped: Vec<TableName>,
    /// Those of which storage or Doris says something new.
    pub moved: Vec<TableId>,
}

impl Tables {
    pub fn get(&self, id: TableId) -> Option<&Arc<Table>> {
        self.all.get(id)
    }

    pub fn get_mut(&mut self, id: TableId) -> Option<&mut Table> {
        self.changed.push(id);
        self.all.get_mut(id).map(Arc::make_mut)
    }

    /// The tables that have been changed, added or removed since the last call.
    pub fn take_changed(&mut self) -> Vec<TableId> {
        self.changed.dedup();
        std::mem::take(&mut self.changed)
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = TableId> {
        self.ids.values().copied()
    }

    pub fn all(&self) -> impl DoubleEndedIterator<Item = &Table> {
        self.ids().map(|id| &self[id])
    }

    /// All that one `REFRESH TABLE` refreshes, the main branch first.
    pub fn family(&self, name: &TableName) -> Vec<TableId> {
        let from = self.ids.range((name.clone(), None)..);
        from.map_while(|(key, id)| (key.0 == *name).then_some(*id))
            .collect()
    }

    pub fn read_by(&self, dag: usize) -> Vec<TableId> {
        self.read_by
            .get(dag)
            .into_iter()
            .flatten()
            .copied()
            .collect()
    }

    pub fn count_read_by(&self, dag: usize) -> usize {
        self.read_by[dag].len()
    }

    pub fn configure(&mut self, settings: &CatalogSettings) {
        self.read_by = vec![BTreeSet::new(); settings.dags.len()];
        for id in Vec::from_iter(self.ids()) {
            self[id].configure(settings);
            self.index_dags(id);
        }
    }

    fn index_dags(&mut self, id: TableId) {
        for dag in &self.all[id].dags {
            self.read_by[*dag].insert(id);
        }
    }

    fn add(&mut self, mut table: Table, settings: &CatalogSettings) {
        table.configure(settings);
        let key = (table.name.clone(), table.branch.clone());
        let id = self.all.insert(Arc::new(table));
        self.ids.insert(key, id);
        self.index_dags(id);
        self.changed.push(id);
    }

    fn remove(&mut self, id: TableId) {
        if let Some(table) = self.all.remove(id) {
            self.ids.remove(&(table.name.clone(), table.branch.clone()));
            for &dag in &table.dags {
                self.read_by[dag].remove(&id);
            }
            self.changed.push(id);
        }
    }

    /// Makes the tables those that the inventory holds. `added` dates the new ones, with a reason.
    pub fn follow(
        &mut self,
        inventory: &Inventory,
        settings: &CatalogSettings,
        added: (Moment, Reason),
    ) -> Changes {
        let mut changes = Changes::default();
        for name in inventory.names() {
            if !self.ids.contains_key(&(name.clone(), None)) {
                self.add(Table::new(name.clone(), None, added), settings);
            }
        }
        for id in Vec::from_iter(self.ids()) {
            let (before, after) = (self[id].presence, inventory.presence(&self[id].name));
            if after == Some(before) {
                continue;
            }
            let table = &mut self[id];
            let was_seen = table.was_seen() && table.branch.is_none();
            table.presence = after.unwrap_or_default();
            if was_seen
                && !(after.is_some() && table.exists())
                && settings.filter.admits(&table.name)
            {
                changes.dropped.push(table.name.clone());
            }
            match after {
                Some(_) => changes.moved.push(id),
                None => self.remove(id),
            }
        }
        changes
    }

    /// Makes the watched branches those that the table's schema names.
    pub fn follow_branches(&mut self, id: TableId, settings: &CatalogSettings, now: Moment) {
        let main = &self[id];
        let Some(seen) = main.timeline().filter(|_| main.branch.is_none()) else {
            return;
        };
        let mut named = BTreeSet::from_iter(seen.state().schema.fallback_branches.clone());
        let (name, presence, added) = (main.name.clone(), main.presence, (now, main.added.1));
        for old in self.family(&name) {
            if self[old]
                .branch
                .as_ref()
                .is_some_and(|it| !named.remove(it))
            {
                self.remove(old);
            }
        }
        for branch in named {
            let new = Table::new(name.clone(), Some(branch), added);
            self.add(Table { presence, ..new }, settings);
        }
    }
}

impl Index<TableId> for Tables {
    type Output = Table;

    fn index(&self, id: TableId) -> &Table {
        &self.all[id]
    }
}

impl IndexMut<TableId> for Tables {
    fn index_mut(&mut self, id: TableId) -> &mut Table {
        self.changed.push(id);
        Arc::make_mut(&mut self.all[id])
    }
}

//! The tables of one catalog, with their branches. It notes which ones have been changed.

use std::collections::BTreeMap;
use std::ops::Index;
use std::sync::Arc;

use super::context::TableId;
use super::table::Table;
use crate::model::{CatalogSettings, Moment, Reason, TableName};

/// With the branch, so each table sorts just before its branches.
type Name = (TableName, Option<Arc<str>>);

#[derive(Default)]
pub struct Tables {
    /// Shared with views, and copied only when a table changes while one is being rendered.
    all: slotmap::SlotMap<TableId, Arc<Table>>,
    ids: BTreeMap<Name, TableId>,
    /// Those that have been changed, added or removed since they were last planned for.
    pub changed: Vec<TableId>,
}

impl Tables {
    pub fn get(&self, id: TableId) -> Option<&Arc<Table>> {
        self.all.get(id)
    }

    pub fn get_mut(&mut self, id: TableId) -> Option<&mut Table> {
        self.changed.push(id);
        self.all.get_mut(id).map(Arc::make_mut)
    }

    /// Changes the table, unless it has been removed.
    pub fn edit(&mut self, id: TableId, change: impl FnOnce(&mut Table)) {
        self.get_mut(id).map(change);
    }

    pub fn ids(&self) -> Vec<TableId> {
        self.ids.values().copied().collect()
    }

    pub fn all(&self) -> impl DoubleEndedIterator<Item = &Arc<Table>> {
        self.ids.values().map(|id| &self.all[*id])
    }

    /// All that one `REFRESH TABLE` refreshes, the main branch first.
    pub fn family(&self, name: &TableName) -> Vec<TableId> {
        let from = self.ids.range((name.clone(), None)..);
        Vec::from_iter(from.map_while(|(key, id)| (key.0 == *name).then_some(*id)))
    }

    /// Adds the table or branch, unless it is there. `added` says when, and why it is refreshed.
    pub fn add(&mut self, name: Name, added: (Moment, Reason), settings: &CatalogSettings) {
        if !self.ids.contains_key(&name) {
            let main = self.ids.get(&(name.0.clone(), None));
            let mut table = Table {
                name: name.0.clone(),
                branch: name.1.clone(),
                added,
                presence: main.map(|id| self.all[*id].presence).unwrap_or_default(),
                ..Table::default()
            };
            table.configure(settings);
            let id = self.all.insert(Arc::new(table));
            self.ids.insert(name, id);
            self.changed.push(id);
        }
    }

    pub fn remove(&mut self, id: TableId) {
        if let Some(table) = self.all.remove(id) {
            self.ids.remove(&(table.name.clone(), table.branch.clone()));
            self.changed.push(id);
        }
    }

    /// Makes the watched branches those that the table's schema names.
    pub fn follow_branches(&mut self, id: TableId, settings: &CatalogSettings, now: Moment) {
        let main = self.all[id].clone();
        let Some(seen) = main.timeline().filter(|_| main.branch.is_none()) else {
            return;
        };
        let named = &seen.state.schema.fallback_branches;
        for old in self.family(&main.name) {
            if matches!(&self[old].branch, Some(branch) if !named.contains(branch)) {
                self.remove(old);
            }
        }
        for branch in named.iter().cloned().map(Some) {
            self.add((main.name.clone(), branch), (now, main.added.1), settings);
        }
    }
}

impl Index<TableId> for Tables {
    type Output = Table;

    fn index(&self, id: TableId) -> &Table {
        &self.all[id]
    }
}

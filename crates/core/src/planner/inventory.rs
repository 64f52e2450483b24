//! Which tables a catalog has, by its warehouse and by Doris, and how complete that knowledge is.
//!
//! The daemon, `plan` and `doctor` all compare the two through this.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;

use super::check_state::Found;
use super::discovery::WarehouseAnswer;
use crate::model::{
    CheckResult, DorisListing, Glob, StorageError, TableFilter, TableName, Visibility,
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum InStorage {
    /// The warehouse has not listed its database since Doris listed it.
    #[default]
    Unknown,
    Listed,
    Absent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Presence {
    pub storage: InStorage,
    /// Doris has listed it or storage has shown it, and the two have not both denied it since.
    pub doris_may_hold: bool,
    /// Its folder holds no table, or one that has no snapshots.
    has_no_table: bool,
    was_stored: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Inventory {
    filter: TableFilter,
    pub(super) visibility: Visibility,
    /// By the name in lower case first, because Doris and its callers may spell it so.
    tables: BTreeMap<(TableName, TableName), Presence>,
    /// The tables that Doris spells otherwise than storage does.
    spelled_by_doris: BTreeMap<TableName, TableName>,
    /// The warehouse's tables that `include` and `exclude` leave out.
    pub(super) excluded: Vec<TableName>,
    pub(super) was_listed: bool,
    /// Why the last listing failed as a whole.
    failure: Option<StorageError>,
    unreadable: Vec<(Arc<str>, StorageError)>,
    /// How many tables the last listing had no room for.
    pub left_out: usize,
    /// The databases in which the last listing showed anything, and those that have vanished.
    pub(super) shown: BTreeSet<Arc<str>>,
    vanished: BTreeSet<Arc<str>>,
    /// Storage can hide a database, and a table can live elsewhere. Only Doris's list shows those.
    pub(super) was_listed_by_doris: bool,
}

impl Inventory {
    pub fn tables(&self) -> impl ExactSizeIterator<Item = (&TableName, &Presence)> {
        self.tables.iter().map(|((_, name), it)| (name, it))
    }

    /// The name to put into a statement.
    pub fn spelling(&self, name: &TableName) -> TableName {
        self.spelled_by_doris.get(name).unwrap_or(name).clone()
    }

    pub fn presence(&self, name: &TableName) -> Option<Presence> {
        self.tables.get(&key(name)).copied()
    }

    /// Why the last listing of the warehouse may have missed tables.
    pub fn error(&self) -> Option<StorageError> {
        let unreadable = self.unreadable_databases().next();
        let message = match (&self.failure, unreadable, self.vanished.first()) {
            (Some(failure), ..) => return Some(failure.clone()),
            (_, Some((database, error)), _) => format!("cannot list database {database}: {error}"),
            (.., Some(database)) => format!(
                "the warehouse no longer shows database {database}, and Doris has not said that \
                 it was dropped: check the mount or the bucket"
            ),
            _ => return None,
        };
        Some(StorageError(message.into()))
    }

    /// Those that could hold a table that is wanted.
    pub fn unreadable_databases(&self) -> impl Iterator<Item = &(Arc<str>, StorageError)> {
        self.unreadable.iter().filter(|(database, _)| {
            self.filter.may_admit_from(database) && self.visibility.shows_database(database)
        })
    }

    /// Whether the last listing showed every table that the globs can name. None means all.
    pub fn is_complete_for(&self, globs: &[Glob]) -> bool {
        let unreadable = self.unreadable_databases().map(|(database, _)| database);
        let is_named = |database: &Arc<str>| {
            let names_it = |it: &Glob| it.to_lowercase().may_match_in(&database.to_lowercase());
            globs.is_empty() || globs.iter().any(names_it)
        };
        let is_whole = self.was_listed && self.failure.is_none() && self.left_out == 0;
        is_whole && !unreadable.chain(&self.vanished).any(is_named)
    }

    /// Names that differ only by case.
    pub fn twins(&self) -> impl Iterator<Item = [TableName; 2]> {
        let pairs = self.tables.keys().tuple_windows();
        let twins = pairs.filter(|(one, other)| one.0 == other.0);
        twins.map(|(one, other)| [one.1.clone(), other.1.clone()])
    }

    /// A caller may use Doris's spelling, so case counts only among names that differ by it.
    pub fn named_by(&self, glob: &Glob) -> Vec<&TableName> {
        if glob.has_wildcard() {
            let glob = glob.to_lowercase();
            let matching = self.tables.keys().filter(|(lower, _)| glob.matches(lower));
            return matching.map(|(_, name)| name).collect();
        }
        // A database's name may hold a dot too.
        let text = glob.as_str().to_lowercase();
        let splits = text.match_indices('.');
        let names = splits.map(|(dot, _)| TableName::new(&text[..dot], &text[dot + 1..]));
        let found: Vec<_> = names.flat_map(|lower| self.spellings(lower)).collect();
        let exact = found.iter().find(|name| glob.matches(name));
        exact.map_or(found.clone(), |name| vec![name])
    }

    fn spellings(&self, lower: TableName) -> impl Iterator<Item = &TableName> {
        let from = self.tables.range((lower.clone(), TableName::default())..);
        from.map_while(move |((other, name), _)| (*other == lower).then_some(name))
    }

    /// Forgets the tables that the filter leaves out. Returns whether it is a new one.
    pub fn set_filter(&mut self, filter: &TableFilter) -> bool {
        if self.filter == *filter {
            return false;
        }
        self.tables.retain(|(_, name), it| match it.was_stored {
            true => filter.admits(name),
            false => filter.admits_in_any_case(name),
        });
        (self.filter, self.was_listed_by_doris) = (filter.clone(), false);
        self.tidy();
        true
    }

    /// Takes in what a check found in a table's folder.
    pub fn note_folder(&mut self, name: &TableName, found: &Found) -> Presence {
        if let (Some(table), Ok(found)) = (self.tables.get_mut(&key(name)), found) {
            table.has_no_table = !matches!(found, CheckResult::Table(_));
            table.doris_may_hold |= !table.has_no_table;
        }
        self.presence(name).unwrap_or_default()
    }

    /// Takes in the warehouse's listing, with up to `room` more tables.
    pub fn adopt_warehouse(&mut self, listing: WarehouseAnswer, room: usize) {
        let limit = self.tables.len() + room;
        self.failure = listing.as_ref().err().cloned();
        let Ok(listing) = listing else {
            return;
        };
        (self.was_listed, self.unreadable) = (true, listing.unreadable);
        let configured = BTreeSet::from_iter(listing.configured);
        let found = listing.tables.iter().filter(|it| !configured.contains(it));
        self.shown = found.map(|name| name.database.clone()).dedup().collect();
        for ((_, name), table) in &mut self.tables {
            if !self.unreadable.iter().any(|it| it.0 == name.database) {
                table.storage = InStorage::Absent;
            }
        }
        (self.left_out, self.excluded) = (0, Vec::new());
        for name in listing.tables {
            let (key, has_room) = (key(&name), self.tables.len() < limit);
            match self.tables.get(&key) {
                None if !self.visibility.shows(&name) => {}
                None if !self.filter.admits(&name) => self.excluded.push(name),
                None if !has_room => self.left_out += 1,
                _ => {
                    let table = self.tables.entry(key).or_default();
                    (table.storage, table.was_stored) = (InStorage::Listed, true);
                }
            }
        }
        // Doris may have listed a table first, in its own spelling.
        for twins in Vec::from_iter(self.twins()) {
            let [one, other] = twins.map(|it| (self.presence(&it).map(|it| it.was_stored), it));
            if let ((Some(true), stored), (Some(false), alias))
            | ((Some(false), alias), (Some(true), stored)) = (one, other)
            {
                self.tables.remove(&key(&alias));
                self.tables.entry(key(&stored)).or_default().doris_may_hold = true;
                self.spelled_by_doris.insert(stored, alias);
            }
        }
        self.tidy();
    }

    /// Takes in the tables that Doris lists, up to `room` more. Returns whether any was new.
    pub fn adopt_doris(&mut self, listing: DorisListing, room: usize) -> bool {
        let known = self.tables.len();
        let unreadable = listing.unreadable.iter().map(|it| it.0.to_lowercase());
        let unknown = BTreeSet::from_iter(unreadable.chain(listing.skipped));
        self.was_listed_by_doris |= unknown.is_empty();
        self.visibility = listing.visibility;
        let is_known = |name: &TableName| !unknown.contains(&name.database.to_lowercase());
        for ((_, name), table) in self.tables.iter_mut().filter(|it| is_known(&it.0.1)) {
            table.doris_may_hold &= table.is_shown() && self.visibility.shows(name);
        }
        self.spelled_by_doris.retain(|name, _| !is_known(name));
        let listed = BTreeSet::from_iter(listing.tables);
        for name in &listed {
            let mut spellings = Vec::from_iter(self.spellings(name.to_lowercase()).cloned());
            let has_room = self.tables.len() < known + room;
            if spellings.is_empty() && has_room && self.filter.admits_in_any_case(name) {
                spellings.push(name.clone());
            }
            spellings.retain(|it| it == name || !listed.contains(it));
            for ours in spellings {
                self.tables.entry(key(&ours)).or_default().doris_may_hold = true;
                if ours != *name {
                    self.spelled_by_doris.insert(ours, name.clone());
                }
            }
        }
        let has_grown = self.tables.len() > known;
        self.tidy();
        has_grown
    }

    /// Drops what neither has, and finds the databases that storage has stopped showing.
    fn tidy(&mut self) {
        // What Doris lists it does not hide, however its own lists are spelled.
        self.tables.retain(|(_, name), it| {
            it.doris_may_hold || it.storage == InStorage::Listed && self.visibility.shows(name)
        });
        let lost = (self.tables.iter())
            .filter(|(_, it)| it.was_stored && it.storage == InStorage::Absent)
            .map(|((_, name), _)| name.database.clone());
        self.vanished = lost.filter(|it| !self.shown.contains(it)).collect();
    }
}

impl Presence {
    pub fn is_shown(&self) -> bool {
        self.storage == InStorage::Listed && !self.has_no_table
    }
}

fn key(name: &TableName) -> (TableName, TableName) {
    (name.to_lowercase(), name.clone())
}

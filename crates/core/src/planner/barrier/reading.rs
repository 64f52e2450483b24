//! A barrier's look at storage: a listing if it needs one, and then a check of each table.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::model::{BarrierError, BarrierRequest, Glob, Moment, TableName, first_few};
use crate::planner::catalog::Catalog;
use crate::planner::context::TableId;
use crate::planner::inventory::InStorage::Listed;
use crate::planner::table::Table;

/// No step of a barrier takes longer than this while one catalog refresh could replace it.
pub const FEW_SECONDS: Duration = Duration::from_secs(3);

/// It begins after the calls that it serves. What it has not checked in time counts as changed.
pub struct Reading {
    pub request: BarrierRequest,
    pub began: Moment,
    /// The time allowed for the listing, and again for the checks.
    allowed: Duration,
    pub ends: Moment,
    is_listing: bool,
    /// Whether every table that the globs can name is known.
    is_complete: bool,
    unchecked: Vec<TableId>,
}

impl Reading {
    pub fn new(asked: BarrierRequest, left: Duration, catalog: &mut Catalog, now: Moment) -> Self {
        let (inventory, globs) = (&catalog.discovery.inventory, &asked.tables);
        let is_stored = |name| inventory.presence(name).map(|it| it.storage) == Some(Listed);
        let are_stored = |names: Vec<_>| !names.is_empty() && names.into_iter().all(is_stored);
        let is_known = |glob: &Glob| !glob.has_wildcard() && are_stored(inventory.named_by(glob));
        // Otherwise Doris may have cached a table that was created since the last listing.
        let is_complete = !globs.is_empty() && globs.iter().all(is_known);
        if !is_complete {
            catalog.discovery.list_warehouse_now(now);
        }
        let allowed = match catalog.may_refresh_whole() {
            true => FEW_SECONDS.min(left / 4),
            false => left / 3,
        };
        Self {
            request: asked,
            began: now,
            allowed,
            ends: now + allowed,
            is_listing: !is_complete && catalog.settings.warehouse.is_some(),
            is_complete,
            unchecked: Vec::new(),
        }
    }

    pub fn has_checked(&self, table: &Table) -> bool {
        table.checks.thoroughly_checked_at >= self.began
    }

    /// Returns whether it has ended.
    pub fn advance(&mut self, catalog: &mut Catalog, now: Moment) -> bool {
        let (inventory, tables) = (&catalog.discovery.inventory, &catalog.tables);
        // An empty mount looks like an empty warehouse, until Doris has listed its tables.
        let awaits_doris = !inventory.was_listed_by_doris && catalog.may_refresh_whole();
        if self.is_listing && catalog.discovery.discovered_at >= self.began && !awaits_doris {
            (self.is_listing, self.ends) = (false, now + self.allowed);
            self.is_complete = inventory.is_complete_for(&self.request.tables);
        }
        if self.is_listing || self.ends <= now {
            return self.ends <= now;
        }
        let is_unchecked = |it: &Table| it.is_checked() && !self.has_checked(it);
        let awaits = |id: &TableId| tables.get(*id).is_some_and(|it| is_unchecked(it));
        if let Some(last) = self.unchecked.iter().rposition(awaits) {
            self.unchecked.truncate(last + 1);
            return false;
        }
        // A check can bring a new branch to light, so this repeats until it finds nothing.
        self.unchecked = self.select(catalog).0.into_iter().filter(awaits).collect();
        let is_too_slow = catalog.checks.time_for(&self.unchecked) > self.allowed;
        if self.unchecked.len() > 1 && is_too_slow && catalog.may_refresh_whole() {
            return true;
        }
        catalog.checks.hurry(&self.unchecked);
        self.unchecked.is_empty()
    }

    /// The tables and branches that the globs name, and the first glob that names no table.
    fn select(&self, catalog: &Catalog) -> (BTreeSet<TableId>, Option<&Glob>) {
        let (tables, mut selected, mut unmatched) = (&catalog.tables, BTreeSet::new(), None);
        if self.request.tables.is_empty() {
            selected.extend(tables.ids());
        }
        let is_table = |it: &Table| it.exists() || !it.is_missing() || !self.has_checked(it);
        for glob in &self.request.tables {
            let names = catalog.discovery.inventory.named_by(glob).into_iter();
            let found = Vec::from_iter(names.map(|name| tables.family(name)));
            if !found.iter().any(|it| is_table(&tables[it[0]])) {
                unmatched = unmatched.or(Some(glob));
            }
            selected.extend(found.into_iter().flatten());
        }
        (selected, unmatched)
    }

    /// The tables that the calls are for, and whether they may be for more that could not be listed.
    pub fn conclude(&self, catalog: &Catalog) -> Result<(BTreeSet<TableId>, bool), BarrierError> {
        let (selected, unmatched) = self.select(catalog);
        let globs = &self.request.tables;
        let is_open = globs.is_empty() || globs.iter().any(Glob::has_wildcard);
        match (!self.is_complete && (is_open || unmatched.is_some()), unmatched) {
            (true, _) if !catalog.may_refresh_whole() => Err(BarrierError::Refused(
                "the warehouse cannot be listed, and `refresh_scope: table` forbids refreshing the \
                 catalog instead: fix the storage, or name each table"
                    .into(),
            )),
            (false, Some(glob)) => Err(BarrierError::NotFound(format!(
                "`{}` names no watched table of catalog `{}`: check its spelling, `include` and `exclude`",
                glob.as_str(),
                catalog.settings.name
            ))),
            (may_be_more, _) => Ok((selected, may_be_more)),
        }
    }

    pub fn warning_of_excluded(&self, catalog: &Catalog) -> Option<String> {
        let (globs, excluded) = (&self.request.tables, &catalog.discovery.inventory.excluded);
        let patterns = globs.iter().filter(|it| it.has_wildcard());
        let patterns = Vec::from_iter(patterns.map(Glob::to_lowercase));
        let names_it = |lower: TableName| patterns.iter().any(|it| it.matches(&lower));
        let is_covered = |name: &&TableName| globs.is_empty() || names_it(name.to_lowercase());
        let names = first_few(excluded.iter().filter(is_covered), 5);
        (!names.is_empty()).then_some(format!(
            "The configuration excludes {names}, so the call left that out. Change `include` or \
             `exclude` if the job reads it"
        ))
    }
}

//! The refreshes that a batch of calls waits for, and their answer.
//!
//! A changed table gets refresh, load, refresh. The load waits for any load that is under way, and
//! the second refresh drops what that stored. The table's state says which step is next, so batches
//! that overlap share the steps.

use std::collections::BTreeSet;
use std::time::Duration;

use super::reading::Reading;
use crate::model::{
    BarrierError, BarrierReport, DorisError, DorisErrorKind, Moment, OnShortLife, Replay, Scope,
    ShortLived, SyncReport, TableName,
};
use crate::planner::catalog::Catalog;
use crate::planner::confirm::Confirm;
use crate::planner::context::{TableId, Target};
use crate::planner::dispatch::Dispatch;
use crate::planner::refresh_state::Floor;
use crate::planner::reporter::paimon_cache_caveat;
use crate::planner::statement::Statement;
use crate::verdict::{blind_outlook, too_short_for};

/// Paimon's cache keeps a table for at most this long, in the releases that bound it.
const PAIMON_CACHE_LIFE: Duration = Duration::from_secs(1800);

/// With a moment by which all that the callers must see had been committed.
type Owed = (Target, Moment);

#[derive(Default)]
pub struct Steps {
    pub tables: Vec<TableId>,
    /// What still needs a refresh.
    pending: Vec<Owed>,
    /// Whether a complete listing since the calls can show that a table was dropped.
    has_listed: bool,
    /// Why one refresh after `settle_time` has to do, with no load.
    shortcut: Option<String>,
    /// The tables for which it has to do, because an FE could not load them.
    unloadable: BTreeSet<Target>,
    /// Only a `SYNC` that begins later says which FEs the answer holds for.
    pub formed_at: Moment,
    report: BarrierReport,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    /// At or after this moment.
    Refresh(Moment),
    /// For the Master's answer.
    Wait,
    Sync,
    Load,
}

impl Steps {
    pub fn new(reading: &Reading, catalog: &Catalog, now: Moment) -> Result<Self, BarrierError> {
        let (selected, may_be_more) = reading.conclude(catalog)?;
        let (mut steps, request) = (Self::default(), &reading.request);
        let report = &mut steps.report;
        for (id, table) in selected.into_iter().map(|id| (id, &catalog.tables[id])) {
            let committed_by = match reading.has_checked(table) {
                true if !table.exists() => continue,
                true if table.checks.found_table() => table.refreshes.changed_at,
                _ => reading.began,
            };
            steps.tables.push(id);
            if table.refreshes.sent.proves < committed_by {
                report.refreshed.push(table.shown_name().to_string());
            }
            if table.refreshes.confirmed.proves < committed_by {
                steps.pending.push((Some(id), committed_by));
            }
            if now < table.history.rewritten_at + PAIMON_CACHE_LIFE {
                report.warnings.push(paimon_cache_caveat(table));
            }
        }
        let judge = |job| too_short(&steps.tables, may_be_more, catalog, job);
        let short = request.job_duration.map_or(Vec::new(), judge);
        if request.on_short_life == OnShortLife::Fail && !short.is_empty() {
            return Err(BarrierError::ShortLived(short.into()));
        }
        for ShortLived { table, advice, .. } in short {
            let warning = format!("{table} may not last as long as the job. {advice}");
            report.warnings.push(warning);
        }
        report.warnings.extend(reading.warning_of_excluded(catalog));
        report.refreshed.sort();
        (report.catalog, report.tables_checked) = (request.catalog.clone(), steps.tables.len());
        report.scope = match catalog.must_refresh_whole() {
            _ if report.refreshed.is_empty() => None,
            true => Some(Scope::Catalog),
            false => Some(Scope::Table),
        };
        let is_recent = catalog.discovery.discovered_at >= reading.began;
        steps.has_listed = is_recent && catalog.discovery.inventory.is_complete_for(&[]);
        steps.formed_at = now;
        if may_be_more {
            steps.pending.push((None, reading.began));
            steps.use_catalog_refresh("the tables could not all be listed", catalog);
        }
        Ok(steps)
    }

    /// What is still to get refresh, load, refresh.
    pub fn fenced(&self) -> impl Iterator<Item = Target> {
        let targets = self.pending.iter().map(|it| it.0);
        targets.filter(|it| self.shortcut.is_none() && !self.unloadable.contains(it))
    }

    /// Lets one catalog refresh serve all that is pending, if the configuration allows it.
    pub fn use_catalog_refresh(&mut self, why: &str, catalog: &Catalog) {
        let newest = self.pending.iter().map(|(_, at)| *at).max();
        if let Some(at) = newest.filter(|_| catalog.may_refresh_whole()) {
            self.pending = vec![(None, at)];
            (self.shortcut, self.report.scope) = (Some(why.to_owned()), Some(Scope::Catalog));
        }
    }

    /// `None` once it is done.
    fn step(&self, (target, committed_by): Owed, catalog: &Catalog) -> Option<Step> {
        let refreshes = catalog.refreshes(target)?;
        let sender = catalog.refreshes(target.filter(|_| !catalog.must_refresh_whole()))?;
        let retry_at = sender.backoff.retry_at.max(catalog.refusal.retry_at);
        let towards = |at: Moment, date: fn(&Floor) -> Moment| match refreshes.in_flight {
            _ if date(&refreshes.confirmed) >= at => None,
            _ if date(&refreshes.sent) >= at => Some(Step::Sync),
            Some(_) => Some(Step::Wait),
            None => Some(Step::Refresh(at.max(retry_at))),
        };
        if self.shortcut.is_some() || self.unloadable.contains(&target) {
            let policy = target.map_or(&catalog.settings.policy, |id| &catalog.tables[id].policy);
            towards(committed_by + policy.settle_time, |floor| floor.sent_at)
        } else if refreshes.loaded_after.max(refreshes.sent.proves) >= committed_by {
            towards(committed_by, |floor| floor.proves)
        } else {
            towards(committed_by, |floor| floor.sent_at).or(Some(Step::Load))
        }
    }

    /// Gives up the loads if they cannot help, and returns the next step of all that is not done.
    pub fn review(&mut self, catalog: &Catalog, now: Moment) -> Vec<(Target, Step)> {
        let is_dropped = |it: &Owed| catalog.refreshes(it.0).is_none();
        if self.pending.iter().any(is_dropped) {
            // It may have been made again since the listing that dropped it.
            self.use_catalog_refresh("a table was dropped", catalog);
        } else if catalog.has_unreachable_frontend && self.fenced().next().is_some() {
            let why = "an FE cannot be reached directly";
            self.shortcut = Some(why.into());
            self.use_catalog_refresh(why, catalog);
        }
        let mut next = Vec::new();
        for mut owed in std::mem::take(&mut self.pending) {
            let failed_at = catalog.refreshes(owed.0).map(|it| it.load_failed_at);
            if failed_at >= Some(self.formed_at) && self.step(owed, catalog) == Some(Step::Load) {
                self.unloadable.insert(owed.0);
                // The later the refresh, the more loads it outlasts.
                owed.1 = owed.1.max(now - catalog.settings.policy.settle_time);
            }
            if let Some(step) = self.step(owed, catalog) {
                self.pending.push(owed);
                next.push((owed.0, step));
            }
        }
        next
    }

    pub fn why_late(&self, catalog: &Catalog, dispatch: &Dispatch, confirm: &Confirm) -> String {
        let mut steps = (self.pending.iter()).map(|it| (it.0, self.step(*it, catalog)));
        let is_loading = steps.clone().any(|it| it.1 == Some(Step::Load));
        let unsent = steps.find(|it| matches!(it.1, Some(Step::Refresh(_) | Step::Wait)));
        let own = unsent.and_then(|it| catalog.refreshes(it.0)?.backoff.error.as_ref());
        let error = (own.or(catalog.refusal.error.as_ref())).or(dispatch.outage.error.as_ref());
        match (unsent, error, &confirm.trouble) {
            (Some(_), Some(error), _) => format!("Doris did not take the refresh: {error}"),
            (Some(_), ..) => format!("it still needed {} more refresh(es)", self.pending.len()),
            _ if is_loading => "an FE was still loading a table".into(),
            (.., Some(trouble)) => trouble.clone(),
            _ => "an FE had not yet replayed the refresh".into(),
        }
    }

    /// Takes in a statement of its own catalog that failed. Returns the refusal, if that ends it.
    pub fn on_error(&mut self, sent: &Statement, why: &DorisError, of: &Catalog) -> Option<String> {
        use DorisErrorKind::{Login, NotFound, TimedOut, Unavailable};
        let is_hit = |(target, _): &Owed| match sent.name {
            None => target.is_none() || of.must_refresh_whole(),
            Some(_) => target.is_some_and(|id| sent.tables.contains(&id)),
        };
        let what = (sent.name.as_ref()).map_or("the catalog".to_owned(), ToString::to_string);
        let refusal = format!("Doris refused to refresh {what}: {why}");
        match (why.kind, sent.target().and_then(|id| of.tables.get(id))) {
            (Login, _) if !self.pending.is_empty() => return Some(refusal),
            _ if why.kind == Unavailable || !self.pending.iter().any(is_hit) => {}
            (_, Some(_)) if of.may_refresh_whole() => self.use_catalog_refresh(&refusal, of),
            (TimedOut, _) => {}
            (NotFound, Some(table)) if table.is_missing() && self.has_listed => {
                self.pending.retain(|it| !is_hit(it));
                (self.report.warnings).push(format!("Doris no longer knows {what}"));
            }
            _ => return Some(refusal),
        }
        None
    }

    pub fn conclude(&mut self, sync: &SyncReport, catalog: &Catalog) -> BarrierReport {
        let mut report = std::mem::take(&mut self.report);
        let is_earlier = catalog.whole.refreshes.sent.sent_at < self.formed_at;
        if report.scope == Some(Scope::Catalog) && is_earlier {
            // An earlier catalog refresh has served.
            (report.scope, report.refreshed) = (None, Vec::new());
        }
        let unloaded = self.unloadable.first().map(|_| "an FE could not load one");
        let shortcut = self.shortcut.as_deref().or(unloaded);
        report.fenced = report.scope.is_some() && shortcut.is_none();
        let warnings = &mut report.warnings;
        if let Some(why) = shortcut {
            warnings.push(format!(
                "Not every table was fenced, because {why}. The refresh waited for settle_time \
                 instead, so a query that took longer to load a table may have kept an older snapshot"
            ));
        }
        if catalog.has_unreachable_frontend && !catalog.may_refresh_whole() {
            let warning = "An FE cannot be reached directly, and may have skipped a table's refresh. \
                Only a catalog refresh rules that out, which `refresh_scope: table` forbids";
            warnings.push(warning.into());
        }
        for (fe, replay) in sync.frontends.iter().cloned() {
            if replay == Replay::Dead {
                warnings.push(format!("FE {fe} is down, so nothing can be said for it"));
                report.dead_frontends.push(fe);
            } else {
                report.confirmed_frontends.push(fe);
            }
        }
        warnings.extend(sync.caveat.as_deref().map(String::from));
        report
    }
}

/// Those of the tables whose snapshots will not last as long as the job. With `more`, it may read
/// tables that could not be listed too.
fn too_short(ids: &[TableId], more: bool, catalog: &Catalog, job: Duration) -> Vec<ShortLived> {
    let (tables, (_, policy)) = (&catalog.tables, blind_outlook(&catalog.settings));
    let listed = ids.iter().map(|id| &tables[*id]).filter_map(|table| {
        let main = &tables[tables.family(&table.name)[0]];
        let seen = (table.timeline(), table.fallback_of(main));
        too_short_for(job, &table.shown_name(), seen, table.policy)
    });
    let unlisted = too_short_for(job, &TableName::new("*", "*"), (None, None), policy);
    listed.chain(unlisted.filter(|_| more)).collect()
}

//! Proving with `SYNC` that the followers have replayed what the Master acknowledged.

use std::collections::BTreeMap;
use std::mem::take;

use itertools::Itertools;

use super::context::{Context, Key};
use super::dispatch::Dispatch;
use super::loads::Loads;
use super::protocol::{Action, Notice};
use super::rule::sync_spacing;
use super::statement::Statement;
use crate::model::{DorisError, Moment, Reason, Replay, SyncReport};

/// With whether a statement for one table refreshed it, which an FE can skip.
type Refreshes = BTreeMap<Key, bool>;

#[derive(Default)]
pub struct Confirm {
    unconfirmed: Refreshes,
    unconfirmed_since: Moment,
    /// What the outstanding `SYNC` is to confirm.
    syncing: Option<Refreshes>,
    last_began: Moment,
    pub retry_at: Moment,
    /// Why the last `SYNC` confirmed nothing.
    pub trouble: Option<String>,
}

impl Confirm {
    pub fn acknowledged(&mut self, sent: &Statement) {
        if self.unconfirmed.is_empty() {
            self.unconfirmed_since = sent.sent_at;
        }
        let entry = |target| ((sent.catalog, target), sent.name.is_some());
        self.unconfirmed.extend(sent.targets().map(entry));
    }

    pub fn wake(&self, dispatch: &Dispatch, for_barrier: bool) -> Moment {
        let rate = &dispatch.rate;
        let spaced_at = self.last_began + sync_spacing(rate.step, rate.retry_interval);
        self.retry_at.max(match self.syncing {
            None if for_barrier => Moment::LONG_AGO,
            _ if self.syncing.is_some() || self.unconfirmed.is_empty() => Moment::NEVER,
            _ if dispatch.in_flight.is_empty() => spaced_at,
            // Another refresh is about to end, which is worth a moment's wait.
            _ => spaced_at.max(self.unconfirmed_since) + rate.step,
        })
    }

    pub fn start(&mut self, cx: &mut Context) {
        for &(id, target) in self.syncing.insert(take(&mut self.unconfirmed)).keys() {
            if let Some(catalog) = cx.catalogs.get_mut(id) {
                catalog.edit(target, |it| it.syncing = it.sent);
            }
        }
        self.last_began = cx.now;
        cx.outbox.begin(Action::Sync);
    }

    /// If every live FE has replayed what came before this `SYNC`, returns when it began.
    pub fn ended(
        &mut self,
        result: &Result<SyncReport, DorisError>,
        dispatch: &mut Dispatch,
        loads: &mut Loads,
        cx: &mut Context,
    ) -> Option<Moment> {
        let mut refreshes = self.syncing.take()?;
        refreshes.retain(|(id, _), _| cx.catalogs.contains_key(*id));
        dispatch.note_health(result.as_ref().err(), cx);
        let (pause, trouble) = match result {
            Err(error) => (dispatch.rate.retry_interval, Some(error.to_string())),
            // A deposed Master's OK proves nothing.
            Ok(report) if report.master_changed => {
                dispatch.forget_failures(cx);
                refreshes.append(&mut self.unconfirmed);
                withdraw(take(&mut refreshes), Reason::MasterChanged, cx);
                (dispatch.rate.step, Some("the Master changed".to_owned()))
            }
            Ok(report) => {
                for catalog in cx.catalogs.values_mut() {
                    if catalog.has_unreachable_frontend != report.has_unreachable_frontends {
                        catalog.has_unreachable_frontend = report.has_unreachable_frontends;
                        // Every table that is due has to be admitted anew.
                        catalog.tables.changed.extend(catalog.tables.ids());
                    }
                }
                let skipped = refreshes.extract_if(.., |(id, _), is_for_table| {
                    *is_for_table && cx.catalogs[*id].must_refresh_whole()
                });
                withdraw(skipped.collect(), Reason::Overload, cx);
                // A slow FE must not keep the others cold.
                if self.trouble.is_none() || behind(report).is_none() {
                    loads.to_warm.extend(refreshes.keys());
                }
                (dispatch.rate.step, behind(report))
            }
        };
        self.trouble = trouble;
        if self.trouble.is_some() {
            refreshes.append(&mut self.unconfirmed);
            (self.unconfirmed, self.retry_at) = (refreshes, cx.now + pause);
            return None;
        }
        for (id, target) in refreshes.into_keys() {
            let catalog = &mut cx.catalogs[id];
            catalog.edit(target, |it| it.confirmed = it.syncing);
            if let Some(table) = target.and_then(|id| catalog.tables.get_mut(id))
                && let Some(notice) = table.end_expiry(cx.now).map(Notice::FloorReplaced)
            {
                catalog.outbox.tell(Some(table.shown_name()), notice);
            }
        }
        Some(self.last_began)
    }
}

fn withdraw(refreshes: Refreshes, reason: Reason, cx: &mut Context) {
    for (id, target) in refreshes.into_keys() {
        if let Some(catalog) = cx.catalogs.get_mut(id) {
            // What it was sent for has settled already.
            let seen_at = cx.now - catalog.settings.policy.settle_time;
            catalog.edit(target, |it| it.withdraw_unconfirmed(reason, seen_at));
        }
    }
}

/// Names the live FEs that have not replayed.
fn behind(report: &SyncReport) -> Option<String> {
    let mut behind = report.frontends.iter().filter_map(|(fe, it)| match it {
        Replay::Unconfirmed(why) => Some(format!("FE {fe} has not replayed: {why}")),
        Replay::Confirmed(_) | Replay::Dead => None,
    });
    Some(behind.join("; ")).filter(|it| !it.is_empty())
}

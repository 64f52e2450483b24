//! Making every FE load a table: for a barrier, or to warm it after a refresh.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::context::{Context, Key};
use super::protocol::{Action, OpId};
use crate::model::{DorisError, LoadPurpose, LoadReport, Moment};

const LOADS_AT_ONCE: usize = 8;
/// A barrier on this few tables has as many places more, so others' slow loads cannot stop it.
const FEW_TABLES: usize = 3;
const WARMINGS_AT_ONCE: usize = 2;

type Answer = Result<LoadReport, DorisError>;

#[derive(Default)]
pub struct Loads {
    /// With when each began, and when the last refresh was sent that every FE had replayed by then.
    for_barriers: BTreeMap<Key, (OpId, Moment, Moment)>,
    pub to_warm: BTreeSet<Key>,
    warming: BTreeSet<OpId>,
    /// How long barriers' loads have lately taken.
    latency: Duration,
    /// Doris was down, so no barrier's load begins before then.
    pub retry_at: Moment,
}

impl Loads {
    /// The time that each load of a long run takes.
    pub fn cost(&self) -> Duration {
        self.latency / LOADS_AT_ONCE as u32
    }

    /// Begins a load for a barrier that waits for `tables`, unless one is running or there is no room.
    pub fn fence(&mut self, key: Key, tables: usize, cx: &mut Context) {
        let room = LOADS_AT_ONCE + if tables <= FEW_TABLES { FEW_TABLES } else { 0 };
        if (self.for_barriers.len() < room && !self.for_barriers.contains_key(&key))
            && self.retry_at <= cx.now
            && let Some((op, after)) = begin(key, LoadPurpose::Fence, cx)
        {
            self.for_barriers.insert(key, (op, cx.now, after));
        }
    }

    pub fn start_warming(&mut self, cx: &mut Context) {
        while self.warming.len() < WARMINGS_AT_ONCE
            && let Some(key) = self.to_warm.pop_first()
        {
            let begun = begin(key, LoadPurpose::Warm, cx);
            self.warming.extend(begun.map(|(op, _)| op));
        }
    }

    pub fn ended(&mut self, op: OpId, result: Answer, cx: &mut Context) -> Option<()> {
        self.warming.remove(&op);
        let mut ended = self.for_barriers.extract_if(.., |_, it| it.0 == op);
        let ((catalog, target), (_, began, after)) = ended.next()?;
        let table = cx.catalogs.get_mut(catalog)?.tables.get_mut(target?)?;
        let took = cx.now.since(began);
        self.latency = (self.latency * 7 + took) / 8;
        if result.as_ref().is_err_and(DorisError::is_outage) {
            self.retry_at = cx.now + table.policy.min_refresh_interval;
        } else if result.is_ok_and(|report| report.unloaded.is_empty()) {
            table.refreshes.loaded_after = table.refreshes.loaded_after.max(after);
        } else if took <= table.policy.settle_time {
            // One that only took too long is tried again, since that is the load to wait for.
            table.refreshes.load_failed_at = cx.now;
        }
        Some(())
    }
}

/// Returns when the table's last confirmed refresh was sent too. `None` if it needs no such load.
fn begin((id, target): Key, purpose: LoadPurpose, cx: &mut Context) -> Option<(OpId, Moment)> {
    let catalog = cx.catalogs.get(id)?;
    let table = catalog.tables.get(target?)?;
    // Loading a table loads its branches.
    let is_warmed = table.policy.warm && table.branch.is_none() && table.exists();
    (purpose == LoadPurpose::Fence || is_warmed).then_some(())?;
    let spelling = catalog.discovery.inventory.spelling(&table.name);
    let load = |op| Action::Load(op, catalog.settings.name.clone(), spelling, purpose);
    Some((cx.outbox.begin(load), table.refreshes.confirmed.sent_at))
}

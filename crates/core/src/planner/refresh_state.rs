//! What Doris may still hold of one table or catalog, and the refreshes that are owed to it.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use crate::model::{DorisError, Moment, Policy, Reason, Stamp};

/// One state of a table, from the check that first showed it until the next change.
#[derive(Clone, Copy)]
pub struct Version {
    /// The latest snapshot; `None` for a table that was never written.
    pub snapshot: Option<Stamp>,
    seen_at: Moment,
    /// The earliest that the next change can have happened. `NEVER` while there is none.
    pub superseded_at: Moment,
}

/// What one refresh achieves.
#[derive(Clone, Copy, Default)]
pub struct Floor {
    /// The oldest state that an FE can hold afterwards, if that is known.
    pub version: Option<Version>,
    pub sent_at: Moment,
    /// The changes that were seen by then have reached the FEs, however slow a load was.
    pub proves: Moment,
    /// The table's interval at that time.
    pub interval: Duration,
    /// It was sent while storage did not show the table, so the true floor may be far higher.
    is_blind: bool,
}

impl Floor {
    /// An FE that saw an empty table may cache its first snapshot next.
    pub fn oldest_id(&self) -> Option<i64> {
        Some(self.version?.snapshot.map_or(1, |snapshot| snapshot.id))
    }
}

/// Changes that no refresh has covered. A stream of them can neither put it off nor be lost.
#[derive(Clone, Copy)]
pub struct Pending {
    pub reason: Reason,
    /// The earliest that the first can have happened.
    pub since: Moment,
    /// When the first and the last were seen.
    pub first: Moment,
    last: (Moment, Reason),
}

impl Pending {
    fn add(slot: &mut Option<Self>, reason: Reason, since: Moment, now: Moment) {
        let owed = slot.get_or_insert(Self {
            reason,
            since,
            first: now,
            last: (now, reason),
        });
        owed.last = (owed.last.0.max(now), reason);
        if matches!(owed.reason, Reason::Staleness | Reason::Expiry) {
            owed.reason = reason;
        }
    }

    fn serve(slot: &mut Option<Self>, covers: Moment) {
        slot.take_if(|owed| owed.last.0 <= covers);
        if let Some(owed) = slot.as_mut().filter(|owed| owed.first <= covers) {
            (owed.first, owed.reason) = owed.last;
        }
    }
}

/// Waiting after a refresh that failed: one pause after the first failure, and two after each other.
#[derive(Clone, Default)]
pub struct Backoff {
    pub error: Option<Arc<str>>,
    pub retry_at: Moment,
}

impl Backoff {
    pub fn fail(&mut self, error: &DorisError, now: Moment, pause: Duration) {
        let is_repeat = self.error.replace(error.message.clone()).is_some();
        self.retry_at = now + if is_repeat { pause * 2 } else { pause };
    }
}

/// A floor is in flight, then sent, syncing and confirmed. Plans run from the one that was sent,
/// and the status shows the one that was confirmed.
#[derive(Clone, Default)]
pub struct RefreshState {
    /// The newest state that is `settle_time` old, and all that followed it.
    versions: Vec<Version>,
    pub in_flight: Option<Floor>,
    pub sent: Floor,
    pub syncing: Floor,
    pub confirmed: Floor,
    /// When it last had its turn, from which "once an interval at most" counts.
    pub own_turn: Moment,
    pub change: Option<Pending>,
    /// A change that does not wait for the interval or a fan-out.
    pub urgent: Option<Pending>,
    /// When the last change was seen.
    pub changed_at: Moment,
    /// A refresh that comes a whole interval after this settles the table. `None`: it is settled.
    pub unsettled_since: Option<Moment>,
    /// Every FE has loaded the table after replaying the refresh that was sent then.
    pub loaded_after: Moment,
    pub load_failed_at: Moment,
    pub quiet_until: Moment,
    pub backoff: Backoff,
}

impl RefreshState {
    pub fn keep_quiet(&mut self, until: Moment) {
        self.quiet_until = self.quiet_until.max(until);
    }

    /// The floor of the newest refresh, even if the Master has yet to answer.
    pub fn newest(&self) -> &Floor {
        self.in_flight.as_ref().unwrap_or(&self.sent)
    }

    /// Notes a change that was seen `now`, and cannot have happened before `since`.
    pub fn note_change(&mut self, reason: Reason, since: Moment, now: Moment) {
        Pending::add(&mut self.change, reason, since, now);
        (self.changed_at, self.unsettled_since) = (now, Some(now));
    }

    pub fn hurry(&mut self, reason: Reason, seen_at: Moment) {
        Pending::add(&mut self.urgent, reason, seen_at, seen_at);
    }

    /// The table came to be at this snapshot at some time `within` the range.
    pub fn add_version(&mut self, latest: Option<Stamp>, within: Range<Moment>, policy: &Policy) {
        for floor in self.floors() {
            floor.version.take_if(|_| floor.is_blind);
            if let Some(version) = &mut floor.version {
                version.superseded_at = version.superseded_at.min(within.start);
            }
        }
        if let Some(last) = self.versions.last_mut() {
            last.superseded_at = within.start;
        }
        let settled = self.newest_seen_by(within.end - policy.settle_time);
        self.versions.drain(..settled.unwrap_or(0));
        self.versions.reserve_exact(1);
        self.versions.push(Version {
            snapshot: latest,
            seen_at: within.end,
            superseded_at: Moment::NEVER,
        });
    }

    fn newest_seen_by(&self, moment: Moment) -> Option<usize> {
        self.versions.iter().rposition(|it| it.seen_at <= moment)
    }

    /// The ids that the floors name no longer mean what they did.
    pub fn forget_versions(&mut self) {
        self.versions.clear();
        self.floors().for_each(|floor| floor.version = None);
    }

    fn floors(&mut self) -> impl Iterator<Item = &mut Floor> {
        let landed = [&mut self.sent, &mut self.syncing, &mut self.confirmed];
        self.in_flight.iter_mut().chain(landed)
    }

    pub fn begin_refresh(&mut self, now: Moment, policy: &Policy, is_blind: bool) {
        // A query that is loading an older state can store it just after the refresh.
        let covers = self.loaded_after.max(now - policy.settle_time);
        self.in_flight = Some(Floor {
            version: self.newest_seen_by(covers).map(|it| self.versions[it]),
            sent_at: now,
            proves: self.sent.proves.max(self.loaded_after),
            is_blind,
            ..Floor::default()
        });
    }

    pub fn complete_refresh(&mut self, policy: &Policy, interval: Duration) {
        let Some(floor) = self.in_flight.take() else {
            return;
        };
        self.sent = Floor { interval, ..floor };
        let covers = floor.proves.max(floor.sent_at - policy.settle_time);
        Pending::serve(&mut self.change, covers);
        Pending::serve(&mut self.urgent, covers);
        let wait = policy.settling_time(interval);
        let settles = |since: Moment| self.change.is_none() && since + wait <= floor.sent_at;
        if self.unsettled_since.is_none_or(settles) {
            (self.unsettled_since, self.sent.proves) = (None, floor.proves.max(self.changed_at));
        }
    }

    /// The unconfirmed refreshes may not have reached every FE, so they are owed again.
    pub fn withdraw_unconfirmed(&mut self, reason: Reason, seen_at: Moment) {
        self.sent = self.confirmed;
        if self.sent.proves < self.changed_at {
            self.unsettled_since.get_or_insert(Moment::LONG_AGO);
        }
        self.hurry(reason, seen_at);
    }
}

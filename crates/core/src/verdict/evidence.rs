//! What the expiries of a table show about the retention that is really in force.

use std::time::Duration;

use crate::model::{Clues, Retention, SnapshotRange};

/// A check can see a checkpoint's snapshots and not the expiry that follows them, or the reverse.
const SPARE_SNAPSHOTS: u32 = 2;

/// The last time that snapshots expired.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cut {
    pub before: SnapshotRange,
    pub after: SnapshotRange,
    /// The most that the youngest of them can have aged. `None`: it was before the first look.
    pub age: Option<Duration>,
    /// How far ages can be off: expiry runs only at a commit.
    pub slack: Duration,
}

impl Cut {
    pub fn is_allowed_by(&self, retention: Retention) -> bool {
        let age = self.age.unwrap_or_default().max(self.after.span());
        let is_old = age.saturating_add(self.slack) >= retention.time_retained;
        let count = self.after.count().saturating_add(self.spare());
        retention.max.is_some_and(|max| count >= max) || (count >= retention.min && is_old)
    }

    /// A first look must judge at once. Later ones can wait for the next cut.
    fn spare(&self) -> u32 {
        self.age.map_or(0, |_| SPARE_SNAPSHOTS)
    }

    fn spared_more_than(&self, retention: Retention) -> bool {
        let is_above = |limit: u32| self.after.count() > limit.saturating_add(self.spare());
        let is_old = self.after.span() > retention.time_retained.saturating_add(self.slack);
        retention.max.is_some_and(is_above) || (is_above(retention.min) && is_old)
    }

    /// Whether the history has since grown past any limit, by count or age, that made this cut.
    pub fn is_outgrown_by(&self, held: SnapshotRange) -> bool {
        is_clearly_more(held.count(), self.before.count().max(self.after.count()))
            && held.span() > self.before.span().saturating_add(self.slack)
    }
}

fn is_clearly_more(count: u32, than: u32) -> bool {
    count > than.saturating_add(SPARE_SNAPSHOTS)
}

/// What decides when a table's snapshots expire.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Limit {
    /// The schema, tightened by the configuration.
    #[default]
    Stated,
    /// The options from before an `ALTER TABLE`, which a running job keeps.
    Earlier(Retention),
    /// Something that no file records was seen to keep this many snapshots.
    Unrecorded(u32),
    /// The first look found only this many, and nothing says why.
    Short(u32),
    /// The writer is `write-only`, and no other job expires snapshots regularly.
    Dormant,
}

#[derive(Clone, Copy)]
pub(super) struct Evidence {
    pub last_cut: Option<Cut>,
    /// The last cut was one cleanup, such as a call of `expire_snapshots`, and no standing limit.
    was_cleanup: bool,
    earlier_retention: Option<Retention>,
    pub is_batch: bool,
}

impl Evidence {
    /// `range` is what a first look found.
    pub fn new(range: Option<SnapshotRange>, clues: Clues, slack: Duration) -> Self {
        // No running job keeps one snapshot only: that is a purge, a rollback or a new branch.
        let held = range.filter(|it| (2..it.latest.id).contains(&it.earliest.id));
        Self {
            last_cut: (held.filter(|_| !clues.begins_afresh)).map(|held| Cut {
                before: held,
                after: held,
                age: None,
                slack,
            }),
            was_cleanup: false,
            earlier_retention: clues.earlier_retention.filter(|_| !clues.is_batch),
            is_batch: clues.is_batch,
        }
    }

    pub fn note_cut(&mut self, cut: Cut, stated: Retention) {
        let held_more = |than: Cut| is_clearly_more(cut.before.count(), than.after.count());
        let is_alone =
            |last: Cut| last.is_allowed_by(stated) || self.was_cleanup && !held_more(last);
        self.was_cleanup = held_more(cut) && self.last_cut.is_none_or(is_alone);
        self.last_cut = Some(cut);
    }

    pub fn note_alteration(&mut self, old: Retention) {
        if self.is_batch {
            // The next batch reads its options afresh.
            self.last_cut = None;
        } else if self.last_cut.is_none_or(|cut| cut.is_allowed_by(old)) {
            self.earlier_retention = Some(old);
        }
    }

    pub fn limit(&self, stated: Retention, is_write_only: bool) -> Limit {
        use Limit::{Dormant, Earlier, Short, Stated, Unrecorded};
        let presumed = if is_write_only { Dormant } else { Stated };
        let Some(cut) = self.last_cut else {
            return presumed;
        };
        if cut.is_allowed_by(stated) && !(is_write_only && cut.spared_more_than(stated)) {
            return Stated;
        }
        match (self.earlier_retention).map(|it| (it, cut.spared_more_than(it))) {
            _ if self.was_cleanup => presumed,
            Some((earlier, false)) if cut.is_allowed_by(earlier) => Earlier(earlier),
            // The job has been restarted, and the history is refilling.
            Some((_, true)) if cut.age.is_none() => presumed,
            _ if cut.age.is_none() => Short(cut.after.count()),
            _ => Unrecorded(cut.after.count()),
        }
    }
}

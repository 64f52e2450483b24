//! How long a table's snapshots live by the evidence, and the verdict that follows.

use std::time::Duration;

use super::cadence::{Cadence, SAFETY_FACTOR, times};
use super::evidence::{Cut, Limit};
use super::timeline::Timeline;
use crate::model::{Policy, Retention, SnapshotRange, Stamp, Verdict};

/// A batch table whose whole history spans less than this share of its time limit holds one run.
const ONE_RUN_SHARE: u32 = 6;

#[derive(Clone, Copy, Default)]
pub struct Outlook {
    pub retention: Retention,
    pub cadence: Option<Cadence>,
    /// From a snapshot's successor to its expiry, at the table's usual rate.
    pub lifetime: Option<Duration>,
    /// The same with commits coming faster.
    pub cautious_life: Option<Duration>,
    pub verdict: Verdict,
    pub(super) limit: Limit,
    /// Each batch expires all that the last one left, so a life ends when the next batch starts.
    pub ends_with_next_batch: bool,
}

impl Outlook {
    pub(super) fn new(retention: Retention, cadence: Option<Cadence>, policy: &Policy) -> Self {
        let life_at = |factor: f64| match cadence {
            Some(cadence) => {
                // The time limit counts from the commit, and a life from its successor.
                let too_old = retention.time_retained.saturating_sub(cadence.pause());
                let outnumbered = |kept| times(cadence.typical, (f64::from(kept) - 1.0) / factor);
                Some(retention.expiry(outnumbered, too_old))
            }
            None if retention.max.is_none() => Some(retention.time_retained),
            None => (retention.max == Some(1)).then_some(Duration::ZERO),
        };
        let needed = policy.max_query_duration.saturating_add(margin(policy));
        Self {
            retention,
            cadence,
            lifetime: life_at(1.0),
            cautious_life: life_at(SAFETY_FACTOR),
            verdict: match life_at(SAFETY_FACTOR).map(|life| life.saturating_sub(needed)) {
                Some(spare) if spare < policy.min_refresh_interval => Verdict::Unsafe,
                Some(spare) if spare < policy.fanout_window => Verdict::Tight,
                _ => Verdict::Ok,
            },
            ..Self::default()
        }
    }

    /// The cautious life. `Duration::MAX` when no limit is known.
    pub fn life(&self) -> Duration {
        self.cautious_life.unwrap_or(Duration::MAX)
    }

    /// For a table that was never seen: the configured retention over Paimon's defaults.
    pub fn assume(policy: &Policy) -> Self {
        let configured = policy.retention.over(Retention::default());
        let mut retention = configured.tightened_by(policy.retention);
        let cadence = policy.checkpoint_interval.map(Cadence::assume);
        // A count says nothing about time without a cadence.
        retention.max = cadence.and(retention.max);
        Self::new(retention, cadence, policy)
    }
}

impl Timeline {
    /// `None` for a table that was never written.
    pub(super) fn judge(&self, policy: &Policy) -> Option<Outlook> {
        let (stated, held) = (self.stated_retention(policy), self.state.snapshots?);
        let (last_cut, is_write_only) = (self.evidence.last_cut, self.state.schema.is_write_only);
        // A batch job's commits come back to back.
        let is_burst = |cadence: Cadence| cadence.checkpoint_gap < policy.poll_interval / 4;
        let is_batch = self.evidence.is_batch || self.measured.is_some_and(is_burst);
        let may_be_one_run = is_batch
            && held.span().saturating_mul(ONE_RUN_SHARE) < stated.time_retained
            && stated.max.is_none_or(|max| held.count() < max);
        let limit = match self.evidence.limit(stated, is_write_only) {
            // What went before this run may well have been old enough.
            Limit::Short(kept) if may_be_one_run && kept >= stated.min => Limit::Stated,
            limit => limit,
        };
        let mut retention = stated;
        match limit {
            Limit::Stated | Limit::Dormant => {}
            Limit::Earlier(earlier) => retention = earlier.tightened_by(policy.retention),
            // The stated limits may be far below what the compaction job has left.
            Limit::Unrecorded(kept) | Limit::Short(kept) if is_write_only => {
                (retention.min, retention.max) = (kept, Some(kept));
            }
            Limit::Unrecorded(kept) | Limit::Short(kept) => {
                let max = stated.max.unwrap_or(kept).min(kept);
                (retention.min, retention.max) = (stated.min.min(max), Some(max));
            }
        }
        let is_as_stated = |cut: Cut| cut.age.is_none() || cut.is_allowed_by(stated);
        let expires_as_stated = limit == Limit::Stated && last_cut.is_some_and(is_as_stated);
        if is_batch && expires_as_stated && !may_be_one_run && held.count() > 1 {
            // A pause between batches uses up a snapshot's age before it has a successor.
            retention.time_retained = retention.time_retained.min(held.span());
        }
        let cadence = match self.measured {
            // One run does not tell how long the runs that reach a count limit will take.
            Some(_) if may_be_one_run && limit == Limit::Stated && stated.max.is_some() => None,
            measured => measured.map(|cadence| borne_out(cadence, held, is_batch)),
        };
        let cadence = cadence.or(policy.checkpoint_interval.map(Cadence::assume));
        let mut outlook = Outlook::new(retention, cadence, policy);
        let is_ok = outlook.verdict == Verdict::Ok;
        outlook.ends_with_next_batch = may_be_one_run && expires_as_stated && is_ok;
        if outlook.ends_with_next_batch || limit == Limit::Dormant {
            (outlook.lifetime, outlook.cautious_life, outlook.verdict) = (None, None, Verdict::Ok);
        }
        Some(Outlook { limit, ..outlook })
    }

    /// How long after the latest commit Paimon may delete the snapshot, if the table goes on as it
    /// has. `idle` has passed with no commit.
    pub fn expires_after(&self, stamp: Stamp, idle: Duration, policy: &Policy) -> Option<Duration> {
        let outlook = self.judge(policy).filter(|it| it.limit != Limit::Dormant)?;
        let (latest, retention, cadence) = (self.latest()?, outlook.retention, outlook.cadence?);
        let outnumbered = |kept: u32| {
            let commits = stamp.id.saturating_add(kept.into()) as f64 - latest.id as f64;
            // Snapshots come in pairs, so the mean gap dates a commit only to within half of it.
            let on_time = times(cadence.typical, commits + 0.5);
            // An overdue commit can come at any moment, but it has not come yet.
            on_time.max(idle.saturating_add(times(cadence.typical, commits - 0.5)))
        };
        let age = latest.since(stamp).saturating_add(cadence.skew);
        Some(retention.expiry(outnumbered, retention.time_retained.saturating_sub(age)))
    }
}

/// A stream is no slower than its whole history shows. A batch table's pauses are its rhythm.
fn borne_out(cadence: Cadence, held: SnapshotRange, is_batch: bool) -> Cadence {
    let typical = match held.span().checked_div(held.count() - 1) {
        None | Some(Duration::ZERO) => cadence.typical,
        Some(overall) if is_batch => overall,
        Some(overall) => overall.min(cadence.typical),
    };
    Cadence { typical, ..cadence }
}

/// What a refresh loses to settling, to checking, and to queueing and replay.
pub(super) fn margin(policy: &Policy) -> Duration {
    let checking = policy.poll_interval.saturating_mul(2);
    policy.settle_time.saturating_add(checking)
}

/// What is left of a life when refreshes come as often as they may.
pub(super) fn longest_safe_query(life: Duration, policy: &Policy) -> Duration {
    life.saturating_sub(margin(policy).saturating_add(policy.min_refresh_interval))
}

//! A table's life by the evidence. Verdicts, refusals and alerts follow this.

use std::time::Duration;

use super::cadence::{Cadence, elapsed, times};
use super::evidence::{Cut, Held, Limit};
use super::outlook::Outlook;
use super::timeline::Timeline;
use crate::model::RetentionSource::Observed;
use crate::model::{Policy, Retention, Stamp, Verdict};

/// A batch table whose whole history spans less than this share of its time limit holds one run.
const ONE_RUN_SHARE: u32 = 6;

pub(super) struct Judgement {
    pub outlook: Outlook,
    pub limit: Limit,
    /// Each batch expires all that the last one left, so a life ends when the next batch starts.
    pub ends_with_next_batch: bool,
}

impl Timeline {
    pub(super) fn judge(&self, policy: &Policy) -> Judgement {
        let (stated, held) = (self.stated_retention(policy), self.held());
        let (last_cut, is_write_only) = (self.evidence.last_cut, self.state.schema.is_write_only);
        // A batch job's commits come back to back.
        let is_burst = |cadence: Cadence| cadence.checkpoint_gap < policy.poll_interval / 4;
        let is_batch = self.evidence.is_batch || self.measured.is_some_and(is_burst);
        let may_be_one_run = is_batch
            && held.span.saturating_mul(ONE_RUN_SHARE) < stated.time_retained
            && stated.max.is_none_or(|max| held.count < max);
        let limit = match self.evidence.limit(stated, is_write_only) {
            // What went before this run may well have been old enough.
            Limit::Short(kept) if may_be_one_run && kept >= stated.min => Limit::Stated,
            limit => limit,
        };
        let (mut retention, source) = match limit {
            Limit::Stated | Limit::Dormant => (stated, self.stated_source(policy)),
            Limit::Earlier(earlier) => (earlier.tightened_by(policy.retention), Observed),
            Limit::Unrecorded(kept) | Limit::Short(kept) => (self.keeping(kept, stated), Observed),
        };
        let is_as_stated = |cut: Cut| cut.age.is_none() || cut.is_allowed_by(stated);
        let expires_as_stated = limit == Limit::Stated && last_cut.is_some_and(is_as_stated);
        if is_batch && expires_as_stated && !may_be_one_run && held.count > 1 {
            // A pause between batches uses up a snapshot's age before it has a successor.
            retention.time_retained = retention.time_retained.min(held.span);
        }
        let cadence = match self.measured {
            // One run does not tell how long the runs that reach a count limit will take.
            Some(_) if may_be_one_run && limit == Limit::Stated && stated.max.is_some() => None,
            measured => measured.map(|cadence| borne_out(cadence, held, is_batch)),
        };
        let cadence = cadence.or(policy.checkpoint_interval.map(Cadence::assume));
        let mut outlook = Outlook::new(retention, source, cadence, policy);
        let ends_with_next_batch =
            may_be_one_run && expires_as_stated && outlook.verdict == Verdict::Ok;
        if ends_with_next_batch || limit == Limit::Dormant {
            (outlook.lifetime, outlook.cautious_life, outlook.verdict) = (None, None, Verdict::Ok);
        }
        Judgement {
            outlook,
            limit,
            ends_with_next_batch,
        }
    }

    /// How long after the latest commit Paimon may delete the snapshot, if the table goes on as it
    /// has. It goes once `min` newer ones exist, and either `max` do or it is too old.
    /// `idle` has passed with no commit.
    pub fn expires_after(&self, stamp: Stamp, idle: Duration, policy: &Policy) -> Option<Duration> {
        let Judgement { outlook, limit, .. } = self.judge(policy);
        let cadence = outlook.cadence.filter(|_| limit != Limit::Dormant)?;
        let (latest, retention) = (self.latest()?, outlook.retention);
        let outnumbered = |kept: u32| {
            let commits = stamp.id.saturating_add(kept.into()) as f64 - latest.id as f64;
            // Snapshots come in pairs, so the mean gap dates a commit only to within half of it.
            let on_time = times(cadence.typical, commits + 0.5);
            // An overdue commit can come at any moment, but it has not come yet.
            on_time.max(idle.saturating_add(times(cadence.typical, commits - 0.5)))
        };
        let by_max = retention.max.map_or(Duration::MAX, outnumbered);
        let age = elapsed(stamp, latest).saturating_add(cadence.skew);
        let by_age = retention.time_retained.saturating_sub(age);
        Some(outnumbered(retention.min).max(by_max.min(by_age)))
    }

    /// The retention of a job that is seen to keep `count` snapshots.
    fn keeping(&self, count: u32, stated: Retention) -> Retention {
        let mut kept = stated;
        // A write-only table's stated limits may be far below what the compaction job has left.
        (kept.min, kept.max) = (count, Some(count));
        if !self.state.schema.is_write_only {
            let max = stated.max.unwrap_or(count).min(count);
            (kept.min, kept.max) = (stated.min.min(max), Some(max));
        }
        kept
    }
}

/// A stream is no slower than its whole history shows. A batch table's pauses are its rhythm.
fn borne_out(cadence: Cadence, held: Held, is_batch: bool) -> Cadence {
    let overall = held.span.checked_div(held.count.saturating_sub(1));
    let typical = match overall.filter(|gap| *gap > Duration::ZERO) {
        Some(overall) if is_batch => overall,
        Some(overall) => overall.min(cadence.typical),
        None => cadence.typical,
    };
    Cadence { typical, ..cadence }
}

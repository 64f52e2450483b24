//! How long a table's snapshots live, and the verdict that follows.

use std::time::Duration;

use super::cadence::{Cadence, SAFETY_FACTOR, times};
use crate::model::{Policy, Retention, RetentionSource, Verdict};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outlook {
    pub retention: Retention,
    pub source: RetentionSource,
    pub cadence: Option<Cadence>,
    /// From a snapshot's successor to its expiry, at the table's usual rate.
    pub lifetime: Option<Duration>,
    /// The same with commits coming faster.
    pub cautious_life: Option<Duration>,
    pub verdict: Verdict,
}

impl Outlook {
    pub(super) fn new(
        retention: Retention,
        source: RetentionSource,
        cadence: Option<Cadence>,
        policy: &Policy,
    ) -> Self {
        let life_at = |factor: f64| match cadence {
            Some(cadence) => {
                // The time limit counts from the commit, and a life from its successor.
                let by_age = retention.time_retained.saturating_sub(cadence.pause());
                let outnumbered =
                    |kept: u32| times(cadence.typical, (f64::from(kept) - 1.0) / factor);
                let by_max = retention.max.map_or(Duration::MAX, outnumbered);
                Some(outnumbered(retention.min).max(by_max.min(by_age)))
            }
            None if retention.max.is_none() => Some(retention.time_retained),
            None => (retention.max == Some(1)).then_some(Duration::ZERO),
        };
        let cautious_life = life_at(SAFETY_FACTOR);
        let needed = policy.max_query_duration.saturating_add(margin(policy));
        Self {
            retention,
            source,
            cadence,
            lifetime: life_at(1.0),
            cautious_life,
            verdict: match cautious_life.map(|life| life.saturating_sub(needed)) {
                Some(spare) if spare < policy.min_refresh_interval => Verdict::Unsafe,
                Some(spare) if spare < policy.fanout_window => Verdict::Tight,
                _ => Verdict::Ok,
            },
        }
    }

    /// The cautious life. `Duration::MAX` when no limit is known.
    pub fn life(&self) -> Duration {
        self.cautious_life.unwrap_or(Duration::MAX)
    }

    /// For a table that was never seen: the configured retention over Paimon's defaults.
    pub fn assume(policy: &Policy) -> Self {
        let mut retention = policy.retention.over(Retention::default());
        retention = retention.tightened_by(policy.retention);
        let cadence = policy.checkpoint_interval.map(Cadence::assume);
        // A count says nothing about time without a cadence.
        retention.max = cadence.and(retention.max);
        Self::new(retention, RetentionSource::Config, cadence, policy)
    }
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

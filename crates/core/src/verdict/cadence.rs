//! How fast a table commits, from the stamps of its recent snapshots.

use std::time::Duration;

use crate::model::Stamp;

/// Commits may come this much faster than they have.
pub const SAFETY_FACTOR: f64 = 1.25;
/// A gap of this many checkpoints is a stall, not the table's rhythm.
const STALL_GAPS: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cadence {
    /// The mean time for one snapshot, stalls left out.
    pub typical: Duration,
    /// The time between checkpoints, each of which may make several snapshots at once.
    pub checkpoint_gap: Duration,
    /// How far the clocks of the table's committers are apart.
    pub skew: Duration,
}

impl Cadence {
    /// `stamps` ascend by id and may skip ids. `None` with fewer than two.
    pub fn measure(stamps: &[Stamp]) -> Option<Self> {
        let (steps, skew) = align_clocks(stamps);
        let mut gaps = Vec::from_iter(steps.iter().map(|(millis, commits)| millis / commits));
        gaps.sort_unstable_by(f64::total_cmp);
        let checkpoint_gap = gaps[(gaps.len().checked_sub(1)? * 3).div_ceil(4)];

        // A table that often falls silent still commits at its checkpoints' rate in between. That
        // is the middle gap, once those from a checkpoint to its compaction are left out.
        gaps.retain(|gap| *gap >= checkpoint_gap / 8.0);
        let rhythm = checkpoint_gap.min(gaps[gaps.len() / 2]);

        let (mut millis, mut commits) = (0.0, 0.0);
        for (took, made) in steps {
            // A stretch of unread snapshots is left out too, if it is a stall longer than their gaps.
            if took <= rhythm * (STALL_GAPS + (made - 1.0) * SAFETY_FACTOR) {
                (millis, commits) = (millis + took, commits + made);
            }
        }
        Some(Self {
            typical: from_millis(millis / commits),
            checkpoint_gap: from_millis(checkpoint_gap),
            skew,
        })
    }

    /// For a table that cannot be measured. Each checkpoint may add a compaction snapshot.
    pub fn assume(checkpoint_interval: Duration) -> Self {
        Self {
            typical: checkpoint_interval / 2,
            checkpoint_gap: checkpoint_interval,
            skew: Duration::ZERO,
        }
    }

    /// How long a snapshot can seem to wait for a successor.
    pub fn pause(&self) -> Duration {
        self.checkpoint_gap + self.skew
    }
}

/// The milliseconds and the commits from each stamp to the next, with no step back, and the largest
/// difference between clocks that this took out.
///
/// Committers whose clocks differ make a step forward for each step back, and the two together are
/// real time. A step back with no such partner is one clock being set, and counts as no time.
fn align_clocks(stamps: &[Stamp]) -> (Vec<(f64, f64)>, Duration) {
    let step = |pair: &[Stamp]| pair[1].time_millis.saturating_sub(pair[0].time_millis) as f64;
    let made = |pair: &[Stamp]| pair[1].id.saturating_sub(pair[0].id).max(1) as f64;
    let mut steps = Vec::from_iter(stamps.windows(2).map(step));
    let ids = Vec::from_iter(stamps.windows(2).map(made));
    let gaps = stamps.windows(2).map(|it| step(it) / made(it));
    let mut gaps = Vec::from_iter(gaps.filter(|it| *it > 0.0));
    gaps.sort_unstable_by(f64::total_cmp);
    let (usual, mut skew) = (*gaps.get(gaps.len() / 2).unwrap_or(&0.0), 0.0);
    for back in 0..steps.len() {
        let lost = -steps[back];
        steps[back] = steps[back].max(0.0);
        let partners = (0..steps.len()).filter(|&place| lost > 0.0 && steps[place] >= lost);
        if let Some(forward) = partners.min_by_key(|place| place.abs_diff(back)) {
            // The partner may be a pause or a jump of its own, which must stay one long gap.
            let both = steps[forward] - lost;
            steps[back] = (both / (ids[forward] + ids[back])).min(usual) * ids[back];
            steps[forward] = both - steps[back];
            skew = f64::max(skew, lost + steps[back]);
        }
    }
    let whole = steps.into_iter().map(f64::trunc);
    (whole.zip(ids).collect(), from_millis(skew))
}

pub fn times(duration: Duration, factor: f64) -> Duration {
    from_millis(duration.as_secs_f64() * 1000.0 * factor)
}

/// Saturates, because counts and stamps come from files.
fn from_millis(millis: f64) -> Duration {
    Duration::from_micros((millis * 1000.0 + 0.5) as u64)
}

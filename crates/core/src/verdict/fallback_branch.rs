//! A table that also reads a branch.
//!
//! Doris caches the main table's latest snapshot, and Paimon then reads the branch as it was at that
//! commit, or its snapshot 1 if that has expired. So the branch's cached snapshot ages until the main table
//! commits, however often it is refreshed.

use std::time::Duration;

use super::outlook::longest_safe_query;
use super::report::shortfall;
use super::timeline::Timeline;
use crate::model::{Policy, Stamp, TableReport, Verdict, to_seconds};

const FIX: &str = "Doris reads a fallback branch as it was at the main table's last commit, so no \
    refresh helps until the main table commits. Commit to it more often, or keep the branch's \
    snapshots for longer than it pauses, or query the branch by name.";

/// How a branch that has moved on from its main table limits queries on that table.
pub struct FallbackBranch {
    /// What is left of the life of the branch snapshot that queries read.
    pub(super) life: Duration,
    pub(super) reason: String,
    is_gone: bool,
}

impl FallbackBranch {
    /// `None` while the branch has no commit newer than the main table's, or no known limit.
    pub fn of(main: &Timeline, name: &str, branch: &Timeline, policy: &Policy) -> Option<Self> {
        let (cached, range) = (main.latest()?, branch.state.snapshots?);
        let is_gone = branch.as_of(cached).id < range.earliest.id;
        let behind = Some(range.latest.since(cached)).filter(|behind| !behind.is_zero())?;
        let pause = (main.measured).map_or(behind, |main| main.checkpoint_gap.max(behind));
        let whole_life = branch.judge(policy)?.cautious_life;
        let (life, fate) = match is_gone {
            true => (Duration::ZERO, "has expired, so queries fail"),
            false => (whole_life?, "expires as the branch goes on"),
        };
        Some(Self {
            life: life.saturating_sub(pause),
            reason: format!("The snapshot that queries read of the branch `{name}` {fate}. {FIX}"),
            is_gone,
        })
    }

    /// Lowers the report on the main table, or on the branch, to what the branch allows.
    pub fn limit(&self, report: &mut TableReport, policy: &Policy) {
        let longest = longest_safe_query(self.life, policy);
        let own = report.longest_safe_query_seconds.unwrap_or(f64::INFINITY);
        report.longest_safe_query_seconds = Some(own.min(to_seconds(longest)));
        report.lifetime_seconds = self.is_gone.then_some(0.0).or(report.lifetime_seconds);
        // A table that is unsafe by itself keeps its own advice, until its queries fail.
        let is_news = longest < policy.max_query_duration && report.verdict != Verdict::Unsafe;
        if self.is_gone || is_news {
            let advice = format!("{} {}", shortfall(longest, policy), self.reason);
            report.overrule(Verdict::Unsafe, advice, Some(FIX.into()));
        }
    }
}

impl Timeline {
    /// The snapshot that Doris reads of a branch, while it holds this one of the main table.
    pub fn as_of(&self, cached: Stamp) -> Stamp {
        let earliest = self.state.snapshots.map(|range| range.earliest);
        let is_later = |stamp: &Stamp| earliest.is_some_and(|it| it.id < stamp.id);
        let known = (earliest.into_iter()).chain(self.stamps.iter().copied().filter(is_later));
        let before = (known.clone()).rfind(|stamp| stamp.time_millis <= cached.time_millis);
        let after = before.and_then(|before| known.clone().find(|stamp| stamp.id > before.id));
        let id = match (before, after) {
            // The stamps between two known ones are taken to be evenly spread.
            (Some(before), Some(after)) => {
                let share = cached.since(before).div_duration_f64(after.since(before));
                before.id + (share * (after.id - before.id) as f64) as i64
            }
            (before, _) => before.map_or(1, |before| before.id),
        };
        Stamp { id, ..cached }
    }
}

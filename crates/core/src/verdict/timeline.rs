//! What the checks have shown of one table's commits and expiries.

use std::time::Duration;

use super::cadence::Cadence;
use super::evidence::{Cut, Evidence};
use crate::model::{Observation, Policy, Retention, Stamp, TableState, Verdict};

/// "Lately" is this many snapshots.
const REMEMBERED_STAMPS: usize = 32;
/// With fewer recent commits than this, the earliest snapshot helps to measure the cadence.
const FEW_COMMITS: i64 = 8;

#[derive(Clone)]
pub struct Timeline {
    pub state: TableState,
    pub(super) stamps: Vec<Stamp>,
    pub(super) evidence: Evidence,
    pub(super) measured: Option<Cadence>,
    pub verdict: Verdict,
}

impl Timeline {
    /// From a first look.
    pub fn new(seen: &Observation, policy: &Policy) -> Self {
        let mut stamps = seen.new_snapshots.clone();
        if let Some((earliest, latest)) = seen.state.snapshots.map(|it| (it.earliest, it.latest)) {
            if stamps.last() != Some(&latest) {
                stamps = vec![latest];
            }
            if earliest.id < stamps[0].id && latest.id - stamps[0].id < FEW_COMMITS {
                stamps.insert(0, earliest);
            }
        }
        let measured = Cadence::measure(&stamps);
        let mut timeline = Self {
            state: seen.state.clone(),
            stamps,
            evidence: Evidence::new(seen.state.snapshots, seen.clues, age_slack(measured)),
            measured,
            verdict: Verdict::Empty,
        };
        timeline.reassess(policy);
        timeline
    }

    pub fn absorb(&mut self, seen: Observation, policy: &Policy) {
        if seen.state == self.state {
            return;
        }
        let latest = seen.state.snapshots.map(|range| range.latest);
        let has_moved = latest != self.latest();
        if seen.rewritten && has_moved {
            let old = std::mem::replace(self, Self::new(&seen, policy));
            if old.state.schema == self.state.schema {
                // A rollback shortens the history, and says nothing new about pace or retention.
                (self.measured, self.evidence) = (self.measured.or(old.measured), old.evidence);
            }
            return self.reassess(policy);
        }
        if let Some(latest) = latest.filter(|_| has_moved) {
            for stamp in seen.new_snapshots.iter().chain([&latest]) {
                if self.stamps.last().is_none_or(|last| last.id < stamp.id) {
                    if self.stamps.len() >= REMEMBERED_STAMPS {
                        self.stamps.remove(0);
                    }
                    self.stamps.push(*stamp);
                }
            }
            self.measured = Cadence::measure(&self.stamps);
            self.evidence.is_batch = seen.clues.is_batch;
        }
        self.weigh_evidence(&seen, policy);
        self.state = seen.state;
        self.reassess(policy);
    }

    /// While `self.state` is still the state before `seen`.
    fn weigh_evidence(&mut self, seen: &Observation, policy: &Policy) {
        let declared = self.state.schema.declared;
        if seen.state.schema.declared != declared {
            self.evidence.note_alteration(declared);
        }
        let (Some(before), Some(after)) = (self.state.snapshots, seen.state.snapshots) else {
            return;
        };
        let expired = before.earliest.id..after.earliest.id;
        let has_only_grown = before.earliest == after.earliest;
        // After a purge the history begins again, and what expired says nothing of retention.
        if has_only_grown || seen.clues.begins_afresh {
            let still_holds = |cut: &Cut| has_only_grown && !cut.is_outgrown_by(after);
            self.evidence.last_cut = self.evidence.last_cut.filter(still_holds);
            return;
        }
        let youngest = self.stamps.iter().rfind(|it| expired.contains(&it.id));
        let cut = Cut {
            before,
            after,
            age: Some(after.latest.since(*youngest.unwrap_or(&before.earliest))),
            slack: age_slack(self.measured),
        };
        self.evidence.note_cut(cut, self.stated_retention(policy));
    }

    pub fn reassess(&mut self, policy: &Policy) {
        self.verdict = self.judge(policy).map_or(Verdict::Empty, |it| it.verdict);
    }

    /// The schema's, tightened by the configuration's.
    pub fn stated_retention(&self, policy: &Policy) -> Retention {
        self.state.schema.declared.tightened_by(policy.retention)
    }

    pub fn latest(&self) -> Option<Stamp> {
        self.state.snapshots.map(|range| range.latest)
    }
}

/// Expiry runs a little after a commit, and the last snapshot to go is older than the earliest.
fn age_slack(cadence: Option<Cadence>) -> Duration {
    cadence.map_or(Duration::ZERO, |it| it.checkpoint_gap + it.pause())
}

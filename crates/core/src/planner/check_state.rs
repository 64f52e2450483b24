//! What the checks have shown of one table, and what the next one should look at.

use std::time::Duration;

use super::rule::{self, HOUR, LONGEST_CYCLE};
use crate::model::{
    CheckResult, ClockReading, Depth, Moment, Observation, Policy, Probe, Reason, SnapshotRange,
    StorageError,
};
use crate::verdict::{Outlook, Timeline};

pub type Found = Result<CheckResult, StorageError>;
/// When a check began, how deep it looked, and when it ended.
pub type Check = (Moment, Depth, ClockReading);

#[derive(Clone, Default, PartialEq)]
pub enum LastCheck {
    /// The first has not ended.
    #[default]
    Pending,
    Table,
    Failed(StorageError),
    /// No table is there. A lost mount looks the same.
    Nothing,
    OtherKind,
}

#[derive(Clone, Default)]
pub struct CheckState {
    pub last: LastCheck,
    /// `None` until a check has found the table.
    pub timeline: Option<Timeline>,
    /// When the latest snapshot was made, as nearly as the checks can tell.
    pub committed_at: Moment,
    /// When the last check began, whatever it found, and the last thorough one.
    pub checked_at: Moment,
    pub thoroughly_checked_at: Moment,
    /// When the last check that found the table ended.
    pub seen_at: Moment,
    /// When the last one ended that found a commit, the first look aside.
    commit_seen_at: Moment,
    pub probed_at: [Moment; Probe::ALL.len()],
    is_half_written: bool,
    /// The first snapshot after the writer's clock last jumped ahead, and by how much it did.
    clock_jump: (i64, Duration),
}

impl CheckState {
    pub fn found_table(&self) -> bool {
        self.last == LastCheck::Table
    }

    pub fn range(&self) -> Option<SnapshotRange> {
        self.timeline.as_ref()?.state.snapshots
    }

    /// Every change until then has been seen. A cut history makes nothing out of date.
    pub fn known_until(&self) -> Moment {
        let [hint, next, schema, _] = self.probed_at;
        hint.min(next).min(schema)
    }

    /// For how long the table had made no commit when it was last seen.
    pub fn idle(&self) -> Duration {
        self.seen_at.since(self.committed_at)
    }

    /// With no snapshot to go by, it is the configured retention.
    pub fn life(&self, policy: &Policy) -> Duration {
        let Some((timeline, range)) = self.timeline.as_ref().zip(self.range()) else {
            return Outlook::assume(policy).life();
        };
        let span = range.span().saturating_sub(self.jump_in(range));
        let idle = self.idle().min(self.seen_at.since(self.commit_seen_at));
        rule::life(range, span, idle, timeline.stated_retention(policy))
    }

    pub fn interval(&self, policy: &Policy) -> Duration {
        policy.interval(self.life(policy))
    }

    /// How much of the time between these snapshots' stamps never passed.
    fn jump_in(&self, range: SnapshotRange) -> Duration {
        let (id, jump) = self.clock_jump;
        jump * u32::from(range.earliest.id < id && id <= range.latest.id)
    }

    /// The time between checks, and whether that is shorter than the interval asks for.
    pub fn period(&self, policy: &Policy) -> (Duration, bool) {
        let interval = self.interval(policy);
        let usual = match (&self.timeline, &self.last) {
            (None, LastCheck::Nothing | LastCheck::OtherKind) => interval.min(LONGEST_CYCLE),
            _ => rule::check_period(interval, self.idle()),
        };
        let period = match self.range().filter(|it| rule::keeps_little(*it, interval)) {
            Some(_) => rule::bounded(usual.min(policy.min_refresh_interval), policy),
            None => rule::bounded(usual, policy),
        };
        (period, period < usual)
    }

    /// The probes of a check that begins `now`. Each has its turn within one interval, and the hint,
    /// which shows the most, at every other check, or at each while commits come fast.
    pub fn depth(&self, policy: &Policy, for_dag: bool, spares_old: bool, now: Moment) -> Depth {
        if !self.found_table() || self.is_half_written {
            return Depth::Thorough;
        }
        let (period, is_frequent) = self.period(policy);
        let cycle = self.interval(policy).min(LONGEST_CYCLE).min(period * 4);
        let allowed_age = |probe: Probe| match probe {
            _ if for_dag => Duration::ZERO,
            Probe::Hint if is_frequent || self.commit_seen_at == self.seen_at => Duration::ZERO,
            Probe::Hint => cycle.min(period * 2),
            Probe::Earliest if spares_old && self.idle() >= HOUR => HOUR,
            Probe::Earliest if spares_old => LONGEST_CYCLE,
            _ => cycle,
        };
        let due_at = |probe: &Probe| self.probed_at[*probe as usize] + allowed_age(*probe);
        let soonest = Probe::ALL.into_iter().min_by_key(due_at);
        let next_check = now + period - policy.step() / 2;
        Depth::of(|probe| due_at(&probe) < next_check || Some(probe) == soonest)
    }

    /// Takes in a check's result, and says how the table has changed since the last.
    pub fn absorb(&mut self, check: Check, found: Found, policy: &Policy) -> Option<Reason> {
        let (began, depth, clock) = check;
        self.checked_at = began;
        if depth == Depth::Thorough {
            self.thoroughly_checked_at = began;
        }
        let was_table = self.timeline.is_some() && self.last != LastCheck::OtherKind;
        self.last = match &found {
            Ok(CheckResult::Table(_)) => LastCheck::Table,
            Ok(CheckResult::Nothing) => LastCheck::Nothing,
            Ok(CheckResult::OtherKind) => LastCheck::OtherKind,
            Err(error) => LastCheck::Failed(error.clone()),
        };
        let Ok(CheckResult::Table(seen)) = found else {
            return (was_table && self.last == LastCheck::OtherKind).then_some(Reason::Rewritten);
        };
        let (before, after, now) = (self.range(), seen.state.snapshots, clock.moment);
        let (old, new) = (before.map(|it| it.latest), after.map(|it| it.latest));
        let is_rewritten = seen.rewritten || new.map(|it| it.id) < old.map(|it| it.id);
        let change = match self.timeline.as_ref().map(|it| &it.state) {
            None => Some(Reason::NewTable),
            Some(_) if is_rewritten => Some(Reason::Rewritten),
            Some(known) if known.schema != seen.state.schema => Some(Reason::Schema),
            Some(_) if old != new => Some(Reason::Staleness),
            Some(_) if before != after => Some(Reason::Expiry),
            // A late hint can hide a commit that was rolled back.
            Some(known) if seen.state.hint.or(known.hint) != known.hint => Some(Reason::Staleness),
            Some(_) => None,
        };
        self.committed_at = match (change, old, new) {
            (Some(Reason::NewTable), _, Some(new)) => clock.moment_of(new.time_millis).min(now),
            (Some(Reason::NewTable | Reason::Rewritten), ..) | (_, None, Some(_)) => now,
            // Writers' clocks can be hours off, so the checks bound what the stamps say.
            (_, Some(old), Some(new)) if old != new => {
                self.commit_seen_at = now;
                let stamped = self.committed_at + new.since(old);
                if stamped > now + policy.step() {
                    let earlier = before.map_or(Duration::ZERO, |it| self.jump_in(it));
                    self.clock_jump = (new.id, earlier.saturating_add(stamped.since(now)));
                }
                stamped.max(self.probed_at[Probe::Hint as usize]).min(now)
            }
            _ => self.committed_at,
        };
        for probe in Probe::ALL {
            // Finding a commit takes a look at both ends of the history.
            if depth.includes(probe) || old != new && probe != Probe::Schema {
                self.probed_at[probe as usize] = began;
            }
        }
        (self.seen_at, self.is_half_written) = (now, seen.clues.is_half_written);
        match &mut self.timeline {
            Some(timeline) => timeline.absorb(seen, policy),
            None => self.timeline = Some(Timeline::new(&seen, policy)),
        }
        change
    }
}

/// The storage requests and the refreshes that a table takes each second, if it goes on as a first
/// look found it. An estimate.
pub fn costs_per_second(seen: &Observation, policy: &Policy, clock: ClockReading) -> (f64, f64) {
    let (mut state, found) = (CheckState::default(), Ok(CheckResult::Table(seen.clone())));
    state.absorb((clock.moment, Depth::Thorough, clock), found, policy);
    let rate = |every: Duration| 1.0 / every.as_secs_f64().max(0.001);
    let usual = |it: SnapshotRange| rate(it.span()) * f64::from(it.gaps());
    let commits = state.range().map_or(0.0, usual).min(rate(state.idle()));
    let (interval, checks) = (state.interval(policy), rate(state.period(policy).0));
    let cycles = rate(interval.min(LONGEST_CYCLE)).clamp(checks / 4.0, checks);
    // A check that finds commits reads each, and takes three more requests.
    let requests = checks + cycles + commits.min(checks) * 3.0 + commits;
    let is_hourly = policy.max_staleness.is_some_and(|it| it <= HOUR);
    let hourly = if is_hourly { rate(HOUR) } else { 0.0 };
    // Each commit of a slow table is refreshed, and then settled.
    (requests, (commits * 2.0).max(hourly).min(rate(interval)))
}

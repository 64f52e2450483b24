//! refreshd's planner, from one start until it is killed.

use crate::sim::history::ORIGIN_MILLIS;
use refreshd_core::model::{ClockReading, Moment, Status};
use refreshd_core::planner::{Action, Beginning, Event, Planner, PlannerSettings};

/// Ways to break the planner from outside, with which the tests show that each check can fail.
#[derive(Clone, Copy)]
pub struct Tampering {
    pub settings: fn(&mut PlannerSettings),
    pub event: fn(&mut Event),
    pub actions: fn(&mut Vec<Action>),
    pub wake: fn(&mut Option<Moment>),
    pub status: fn(&mut Status),
    /// Whether the client opens a table on the other FEs before it refreshes it.
    pub opens: bool,
}

impl Tampering {
    pub const NONE: Self = Self {
        settings: |_| {},
        event: |_| {},
        actions: |_| {},
        wake: |_| {},
        status: |_| {},
        opens: true,
    };
}

pub struct Process {
    planner: Planner,
    clock: ClockReading,
    tampering: Tampering,
    pub paused_until: Moment,
}

impl Process {
    /// Its wall clock is `wall_error` seconds ahead.
    pub fn start(
        now: Moment,
        wall_error: f64,
        mut settings: PlannerSettings,
        beginning: Beginning,
        tampering: Tampering,
    ) -> Self {
        (tampering.settings)(&mut settings);
        let clock = ClockReading::at_origin(ORIGIN_MILLIS + (wall_error * 1e3) as i64).at(now);
        Self {
            planner: Planner::new(clock, settings, beginning),
            clock,
            tampering,
            paused_until: now,
        }
    }

    pub fn reconfigure(&mut self, now: Moment, mut settings: PlannerSettings) {
        (self.tampering.settings)(&mut settings);
        self.planner.reconfigure(now, settings);
    }

    /// Gives it an event or only wakes it, and takes at most `limit` actions.
    pub fn turn(&mut self, now: Moment, event: Option<Event>, limit: usize) -> Vec<Action> {
        if let Some(mut event) = event {
            (self.tampering.event)(&mut event);
            self.planner.handle(now, event);
        }
        let actions = std::iter::from_fn(|| self.planner.poll_action(now));
        let mut actions = actions.take(limit).collect();
        (self.tampering.actions)(&mut actions);
        actions
    }

    pub fn next_wake(&self) -> Moment {
        let mut wake = self.planner.next_wake();
        (self.tampering.wake)(&mut wake);
        wake.unwrap_or(Moment::NEVER).max(self.paused_until)
    }

    pub fn status(&self, now: Moment) -> Status {
        let mut status = self.planner.view(self.clock.at(now)).into_status();
        (self.tampering.status)(&mut status);
        status
    }
}

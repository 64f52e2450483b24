//! Turns the DAGs' wall-clock schedules into moments on the planner's monotonic clock.

use std::time::Duration;

use chrono::SubsecRound;

use refreshd_core::model::{CatalogSettings, ClockReading, Dag, Moment};
use refreshd_core::planner::Event;

/// A firing stays the next one for this long, so that the planner sees it pass.
const GRACE: Duration = Duration::from_millis(250);

/// How soon a jump of the wall clock, or a host that woke from sleep, is noticed.
const CLOCK_CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub struct Firings {
    /// Those that have DAGs.
    catalogs: Vec<CatalogSettings>,
    /// When `upcoming` must be called again.
    pub stale_at: Moment,
}

impl Firings {
    pub fn new(catalogs: &[CatalogSettings]) -> Self {
        let with_dags = catalogs.iter().filter(|it| !it.dags.is_empty());
        Self {
            catalogs: with_dags.cloned().collect(),
            stale_at: Moment::LONG_AGO,
        }
    }

    /// Each DAG's next firing. The planner ignores those that it knows.
    pub fn upcoming(&mut self, clock: ClockReading) -> Vec<Event> {
        let after = (clock.wall - GRACE).to_utc().trunc_subsecs(0);
        let clock_check = clock.moment + CLOCK_CHECK_INTERVAL;
        let mut events = Vec::new();
        self.stale_at = Moment::NEVER;
        for catalog in &self.catalogs {
            for (dag, Dag { schedule, .. }) in catalog.dags.iter().enumerate() {
                let firing = schedule.next_after(after);
                let at = firing.map_or(Moment::NEVER, |wall| clock.moment(wall.fixed_offset()));
                self.stale_at = self.stale_at.min(at + GRACE).min(clock_check);
                let catalog = catalog.name.clone();
                events.push(Event::DagScheduled(catalog, dag, at));
            }
        }
        events
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use refreshd_core::model::Schedule;

    fn hourly() -> Firings {
        let mut catalog = CatalogSettings::new("paimon", None);
        catalog.dags.push(Dag {
            name: "hourly".into(),
            schedule: Schedule::parse("0 5 * * * ? *", chrono_tz::Asia::Shanghai).unwrap(),
            tables: Vec::new(),
        });
        Firings::new(&[catalog])
    }

    /// The seconds at which the planner is told that the DAG fires.
    fn told(firings: &mut Firings, seconds: f64, time: &str) -> Vec<f64> {
        let events = firings.upcoming(ClockReading {
            moment: Moment::from_seconds(seconds),
            wall: format!("2026-03-02T{time}+08:00").parse().unwrap(),
        });
        let moments = events.into_iter().map(|event| match event {
            Event::DagScheduled(_, _, at) => at.seconds(),
            other => panic!("{other:?}"),
        });
        moments.collect()
    }

    #[test]
    fn the_next_firing_is_told_only_after_this_one_has_passed() {
        let mut firings = hourly();
        assert_eq!(told(&mut firings, 0.0, "10:00:00"), [300.0]);
        assert_eq!(told(&mut firings, 300.125, "10:05:00.125"), [300.0]);
        assert_eq!(firings.stale_at.seconds(), 300.25);
        assert_eq!(told(&mut firings, 300.25, "10:05:00.250"), [3900.0]);
    }

    #[test]
    fn a_jump_of_the_wall_clock_moves_the_firing() {
        let mut firings = hourly();
        told(&mut firings, 0.0, "10:00:00");
        assert_eq!(firings.stale_at.seconds(), 1.0, "the clock is watched");
        assert_eq!(told(&mut firings, 10.0, "10:04:00"), [70.0]);
        assert_eq!(told(&mut firings, 20.0, "09:55:00"), [620.0]);
    }

    #[test]
    fn with_no_dags_nothing_is_ever_due() {
        let mut firings = Firings::new(&[CatalogSettings::new("paimon", None)]);
        assert!(told(&mut firings, 0.0, "10:00:00").is_empty());
        assert_eq!(firings.stale_at, Moment::NEVER);
    }
}

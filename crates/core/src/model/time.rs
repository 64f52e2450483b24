use std::ops::{Add, AddAssign, Sub};
use std::time::Duration;

use chrono::{DateTime, FixedOffset, SubsecRound, TimeDelta};

/// A point on a monotonic clock, real or virtual. Arithmetic saturates. What has not happened yet
/// is dated `LONG_AGO`, so that is the default.
#[derive(Clone, Copy, Debug, smart_default::SmartDefault, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Moment(#[default(Moment::LONG_AGO.0)] i64);

impl Moment {
    /// Where the clock started.
    pub const ORIGIN: Self = Self(0);
    pub const LONG_AGO: Self = Self(i64::MIN / 2);
    pub const NEVER: Self = Self(i64::MAX / 2);

    pub fn from_seconds(seconds: f64) -> Self {
        Self((seconds * 1e9) as i64).clamp(Self::LONG_AGO, Self::NEVER)
    }

    /// Seconds since the origin.
    pub fn seconds(self) -> f64 {
        self.0 as f64 / 1e9
    }

    /// Zero when `earlier` is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0).max(0).unsigned_abs())
    }

    /// Negative when `later` is earlier.
    pub fn seconds_until(self, later: Self) -> f64 {
        later.0.saturating_sub(self.0) as f64 / 1e9
    }

    /// The last multiple of `step` at or before this moment.
    pub fn round_down(self, step: Duration) -> Self {
        Self(self.0 - self.0.rem_euclid(nanos(step).max(1)))
    }

    /// `None` for a moment that never comes.
    pub fn finite(self) -> Option<Self> {
        (self < Self::NEVER).then_some(self)
    }
}

fn nanos(duration: Duration) -> i64 {
    i64::try_from(duration.as_nanos()).unwrap_or(i64::MAX)
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(nanos(duration))).min(Self::NEVER)
    }
}

impl AddAssign<Duration> for Moment {
    fn add_assign(&mut self, duration: Duration) {
        *self = *self + duration;
    }
}

impl Sub<Duration> for Moment {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        if self == Self::NEVER {
            return self;
        }
        Self(self.0.saturating_sub(nanos(duration))).max(Self::LONG_AGO)
    }
}

/// A time for people to read, with its zone offset.
pub type WallTime = DateTime<FixedOffset>;

/// One reading of both clocks, to translate between them.
#[derive(Clone, Copy, Debug, Default)]
pub struct ClockReading {
    pub moment: Moment,
    pub wall: WallTime,
}

impl ClockReading {
    /// For virtual time: the wall clock shows this Unix time at `Moment::ORIGIN`.
    pub fn at_origin(unix_millis: i64) -> Self {
        let wall = DateTime::from_timestamp_millis(unix_millis).unwrap_or_default();
        Self {
            moment: Moment::ORIGIN,
            wall: wall.fixed_offset(),
        }
    }

    /// When the wall clock showed this Unix time.
    pub fn moment_of(&self, unix_millis: i64) -> Moment {
        let ahead = unix_millis.saturating_sub(self.wall.timestamp_millis());
        Moment::from_seconds(self.moment.seconds() + ahead as f64 / 1e3)
    }

    /// What both clocks will show at `moment`.
    pub fn at(&self, moment: Moment) -> Self {
        let wall = self.wall_time(moment);
        Self { moment, wall }
    }

    pub fn wall_time(&self, moment: Moment) -> WallTime {
        let ahead = TimeDelta::nanoseconds(moment.0.saturating_sub(self.moment.0));
        let wall = self.wall.checked_add_signed(ahead).unwrap_or(self.wall);
        wall.trunc_subsecs(3)
    }

    pub fn moment(&self, wall: WallTime) -> Moment {
        match (wall - self.wall).to_std() {
            Ok(ahead) => self.moment + ahead,
            Err(_) => self.moment - (self.wall - wall).to_std().unwrap_or_default(),
        }
    }
}

use std::time::Duration;

use smart_default::SmartDefault;

/// How long Paimon keeps a table's snapshots. The default is Paimon's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, SmartDefault)]
pub struct Retention {
    /// `snapshot.num-retained.min`
    #[default(10)]
    pub min: u32,
    /// `snapshot.num-retained.max`; `None` is unlimited.
    pub max: Option<u32>,
    /// `snapshot.time-retained`
    #[default(Duration::from_secs(3600))]
    pub time_retained: Duration,
}

/// The retention options that a schema or the configuration sets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RetentionOptions {
    pub min: Option<u32>,
    pub max: Option<u32>,
    pub time_retained: Option<Duration>,
}

impl RetentionOptions {
    /// These options, and `base` wherever they are silent.
    pub fn over(self, base: Retention) -> Retention {
        Retention {
            min: self.min.unwrap_or(base.min),
            max: self.max.or(base.max),
            time_retained: self.time_retained.unwrap_or(base.time_retained),
        }
    }
}

impl Retention {
    /// When a snapshot goes: once `min` newer ones exist, and either `max` do or it is too old.
    pub fn expiry(self, outnumbered: impl Fn(u32) -> Duration, too_old: Duration) -> Duration {
        let by_max = self.max.map_or(Duration::MAX, &outnumbered);
        outnumbered(self.min).max(by_max.min(too_old))
    }

    /// The stricter of the two, option by option.
    pub fn tightened_by(self, options: RetentionOptions) -> Self {
        let other = options.over(self);
        let max = self.max.into_iter().chain(other.max).min();
        Self {
            min: self.min.min(other.min).min(max.unwrap_or(u32::MAX)),
            max,
            time_retained: self.time_retained.min(other.time_retained),
        }
    }
}

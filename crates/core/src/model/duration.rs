use std::time::Duration;

/// Never quotes the text, which may have come from a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    #[error("a bare number is ambiguous: add a unit, such as 30s, 500ms or 5m")]
    NoUnit,
    #[error("not a duration: write a number and a unit, such as 500ms, 30s, 1.5m, 1h30m or 2d")]
    Malformed,
    #[error("longer than the limit of 10,000 years: check the number and the unit")]
    TooLong,
}

const LONGEST: Duration = Duration::from_secs(10_000 * 31_557_600);

/// Spellings that `humantime` lacks, longest first.
const MORE_UNITS: [(&str, &str); 12] = [
    ("milliseconds", "ms"),
    ("millisecond", "ms"),
    ("msecs", "ms"),
    ("毫秒", "ms"),
    ("秒钟", "s"),
    ("秒", "s"),
    ("分钟", "m"),
    ("分", "m"),
    ("小时", "h"),
    ("天", "d"),
    (" and ", " "),
    (", ", " "),
];

/// Reads a duration with a unit in any case, such as `500ms`, `30 s`, `1.5 Minutes` or `1h30m`.
pub fn parse_duration(text: &str) -> Result<Duration, DurationError> {
    let text = (MORE_UNITS.iter()).fold(text.trim().to_lowercase(), |text, (theirs, ours)| {
        text.replace(theirs, ours)
    });
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    if !text.is_empty() && text.chars().all(is_numeric) {
        return Err(DurationError::NoUnit);
    }
    // `humantime` reads `1 5s` as 15s, and panics on a sum of exactly 2^64 seconds.
    let has_odd_number = (text.split(char::is_alphabetic).map(str::trim))
        .any(|number| number.len() > 10 || !number.chars().all(is_numeric));
    if has_odd_number || text.len() > 64 {
        return Err(DurationError::Malformed);
    }
    let zero = if text.starts_with('.') { "0" } else { "" };
    match humantime::parse_duration(&format!("{zero}{text}")) {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        Ok(_) => Err(DurationError::TooLong),
        Err(_) => Err(DurationError::Malformed),
    }
}

/// A short form for people, rounded down, which `parse_duration` reads back.
pub fn format_duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let two_units = |large: u64, large_unit: &str, small: u64, small_unit: &str| match small {
        0 => format!("{large}{large_unit}"),
        _ => format!("{large}{large_unit}{small}{small_unit}"),
    };
    match seconds {
        0 if duration.as_millis() > 0 => format!("{}ms", duration.as_millis()),
        0..10 => format!("{}s", (duration.as_millis() / 100) as f64 / 10.0),
        10..60 => format!("{seconds}s"),
        60..3600 => two_units(seconds / 60, "m", seconds % 60, "s"),
        3600..86_400 => two_units(seconds / 3600, "h", seconds / 60 % 60, "m"),
        _ => two_units(seconds / 86_400, "d", seconds / 3600 % 24, "h"),
    }
}

/// For a report, to the millisecond.
pub fn to_seconds(duration: Duration) -> f64 {
    (duration.as_secs_f64() * 1000.0).round() / 1000.0
}

/// `format_duration` for the signed seconds of a report.
pub fn format_seconds(seconds: f64) -> String {
    let length = format_duration(Duration::try_from_secs_f64(seconds.abs()).unwrap_or_default());
    if seconds < 0.0 {
        format!("-{length}")
    } else {
        length
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_read_as_people_spell_them() {
        for text in [
            "90s",
            " 90 S ",
            "90 Seconds",
            "90secs",
            "1.5m",
            "1.5 MIN",
            "1m30s",
            "1 minute and 30 seconds",
            "1 min, 30 sec",
            "90000 milliseconds",
            "90000MS",
            "0.025h",
            ".025 hours",
            "90秒",
            "1分30秒",
            "90\u{a0}s",
        ] {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(90)), "{text}");
        }
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        for text in ["30", "0", "1.5"] {
            assert_eq!(parse_duration(text), Err(DurationError::NoUnit), "{text}");
        }
        for text in [
            "",
            "s",
            "-5s",
            "1 5s",
            "1,5s",
            "1, 5s",
            "1h30",
            "00:30",
            "1e3s",
            "5 fortnights",
            "18446744073709551615s 1000ms",
        ] {
            assert_eq!(
                parse_duration(text),
                Err(DurationError::Malformed),
                "{text}"
            );
        }
    }

    #[test]
    fn the_longest_duration_still_reads_back() {
        assert_eq!(parse_duration("10000y"), Ok(LONGEST));
        assert_eq!(parse_duration(&format_duration(LONGEST)), Ok(LONGEST));
        for text in ["10000y 1s", "72772725.1y1h95.1y125.1y1h95.1y1h9s"] {
            assert_eq!(parse_duration(text), Err(DurationError::TooLong), "{text}");
        }
    }

    #[test]
    fn parts_add_up_in_any_case_and_spacing() {
        let units = [
            ("ms", 1),
            ("Seconds", 1000),
            ("MIN", 60_000),
            ("hr", 3_600_000),
            ("D", 86_400_000),
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (mut text, mut millis) = (String::new(), 0);
            for _ in 0..rng.usize(1..4) {
                let (count, (unit, length)) = (rng.u64(..1000), units[rng.usize(..units.len())]);
                let gap = " ".repeat(rng.usize(..2));
                text += &format!("{count}{gap}{unit}{gap}");
                millis += count * length;
            }
            assert_eq!(
                parse_duration(&text),
                Ok(Duration::from_millis(millis)),
                "{text}"
            );
        }
    }

    #[test]
    fn the_short_form_reads_back_a_little_shorter_at_most() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let duration = Duration::from_millis(rng.u64(..1 << 36) >> rng.u32(..36));
            let read = parse_duration(&format_duration(duration)).unwrap();
            assert!(
                read <= duration && read >= duration.mul_f64(0.9),
                "{duration:?}"
            );
        }
    }
}

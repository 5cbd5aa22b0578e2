//! Durations as Go spells them.

use std::time::Duration;

use kube::core::duration::ParseError;

/// Go's limit, about 292 years. Adding it to an `Instant` cannot overflow.
const MAX: Duration = Duration::from_nanos(i64::MAX.unsigned_abs());

/// Parses `1m30s`, `1.5h`, `300ms` or `0`. Negative durations are refused.
pub fn duration(text: &str) -> Result<Duration, String> {
    // kube's parser also takes no text, several signs, and a last `0` without a unit. Go's does not.
    let unsigned = text.strip_prefix('+').unwrap_or(text);
    let well_formed =
        unsigned == "0" || (unsigned.ends_with(char::is_alphabetic) && !unsigned.contains(['+', '-']));
    match unsigned.parse::<kube::core::Duration>().map(Duration::from) {
        Ok(duration) if well_formed && duration <= MAX => Ok(duration),
        Ok(_) | Err(ParseError::Overflow) if well_formed => Err(format!("{text:?} is longer than 292 years")),
        _ => Err(format!("{text:?} is not a duration such as 500ms, 30s or 1m30s")),
    }
}

/// A [`duration`] that is not zero.
pub fn positive_duration(text: &str) -> Result<Duration, String> {
    Some(duration(text)?)
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| "must be more than zero".into())
}

/// Prints whole seconds for a person, as in `1h2m3s`.
pub fn format_duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, s) => format!("{s}s"),
        (0, m, s) => format!("{m}m{s}s"),
        (h, m, s) => format!("{h}h{m}m{s}s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn go_spellings_parse() {
        let cases = [("0", 0), ("1m30s", 90_000), ("1.5h30m", 7_200_000), (".5s", 500), ("+2.s", 2000)];
        for (text, millis) in cases {
            assert_eq!(duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        assert_eq!(duration("3\u{b5}s7ns"), Ok(Duration::from_nanos(3007)));
    }

    #[test]
    fn anything_else_is_refused_by_name() {
        let huge = format!("{}h", "9".repeat(60));
        for text in [
            "", "5", "s", ".s", "1..2s", "-1s", "1d", "1 s", "1s5", "1s0", "++1s", "+", "1e3s", "2562048h",
            &huge,
        ] {
            assert!(duration(text).unwrap_err().contains(&format!("{text:?}")), "{text}");
        }
    }

    #[test]
    fn what_is_printed_parses_again() {
        for (seconds, text) in [(0, "0s"), (59, "59s"), (90, "1m30s"), (90_061, "25h1m1s")] {
            assert_eq!(format_duration(Duration::from_secs(seconds)), text);
            assert_eq!(duration(text), Ok(Duration::from_secs(seconds)));
        }
    }
}

//! Durations as Go spells them.

use std::time::Duration;

const SECOND: u128 = 1_000_000_000;
/// Go's limit, about 292 years. Adding it to an `Instant` cannot overflow.
const MAX_NANOS: u64 = i64::MAX.unsigned_abs();
/// Digits past these are worth less than a nanosecond, even of an hour.
const FRACTION_DIGITS: usize = 18;

/// Parses `1m30s`, `1.5h`, `300ms` or `0`. Negative durations are refused.
pub fn duration(text: &str) -> Result<Duration, String> {
    let nanos = nanos(text.strip_prefix('+').unwrap_or(text))
        .ok_or_else(|| format!("{text:?} is not a duration such as 500ms, 30s or 1m30s"))?;
    let nanos = u64::try_from(nanos).ok().filter(|nanos| *nanos <= MAX_NANOS);
    nanos.map(Duration::from_nanos).ok_or_else(|| format!("{text:?} is longer than 292 years"))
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

fn nanos(mut text: &str) -> Option<u128> {
    if text == "0" {
        return Some(0);
    }
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0_u128;
    loop {
        let (number, rest) = text.split_at(text.find(|c| !numeric(c))?);
        let (unit, rest) = rest.split_at(rest.find(numeric).unwrap_or(rest.len()));
        total = total.saturating_add(scale(number, unit_nanos(unit)?)?);
        if rest.is_empty() {
            return Some(total);
        }
        text = rest;
    }
}

fn unit_nanos(unit: &str) -> Option<u128> {
    match unit {
        "ns" => Some(1),
        "us" | "\u{b5}s" | "\u{3bc}s" => Some(1_000),
        "ms" => Some(1_000_000),
        "s" => Some(SECOND),
        "m" => Some(60 * SECOND),
        "h" => Some(3600 * SECOND),
        _ => None,
    }
}

fn scale(number: &str, unit: u128) -> Option<u128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || (whole.is_empty() && fraction.is_empty()) {
        return None;
    }
    let value = |digits: &str| {
        digits.bytes().fold(0_u128, |sum, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into()))
    };
    let fraction = &fraction[..fraction.len().min(FRACTION_DIGITS)];
    let part = value(fraction) * unit / 10_u128.pow(u32::try_from(fraction.len()).ok()?);
    Some(value(whole).saturating_mul(unit).saturating_add(part))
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
        for text in ["", "5", "s", ".s", "1..2s", "-1s", "1d", "1 s", "1s5", "2562048h", &huge] {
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

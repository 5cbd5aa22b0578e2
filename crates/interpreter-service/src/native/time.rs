//! Times as Kubernetes reads and writes them.

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use smol_str::SmolStr;

/// Go's zero time, 0001-01-01, which Kubernetes writes as null.
const ZERO: Timestamp = Timestamp::constant(-62_135_596_800, 0);

/// Read as RFC 3339, compared as an instant, and written in UTC with whole seconds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Time(pub(super) Timestamp);

impl Time {
    fn parse(text: &str) -> Option<Self> {
        // jiff also takes ISO 8601's other forms and leap seconds, which Go refuses.
        let start = matches!(
            text.as_bytes(),
            [_, _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', _, _, b':', b'0'..=b'5', ..]
        );
        let end = matches!(text.as_bytes(), [.., b'Z'] | [.., b'+' | b'-', _, _, b':', _, _]);
        (start && end).then(|| text.parse().ok().map(Self))?
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = SmolStr::deserialize(deserializer)?;
        Self::parse(&text).ok_or_else(|| de::Error::custom(format_args!("{text:?} is not an RFC 3339 time")))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0 == ZERO {
            return serializer.serialize_none();
        }
        serializer.collect_str(&format_args!("{:.0}", self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_rfc_3339_is_read_and_it_is_written_in_utc() {
        for (text, want) in [
            ("2025-03-04T09:00:00Z", Some(r#""2025-03-04T09:00:00Z""#)),
            ("2025-03-04T01:30:59.999+02:00", Some(r#""2025-03-03T23:30:59Z""#)),
            ("0001-01-01T00:00:00Z", Some("null")),
            ("2025-03-04 09:00:00Z", None),
            ("2025-03-04T09:00Z", None),
            ("2025-03-04T09:00:00", None),
            ("2025-03-04T09:00:00+0200", None),
            ("2016-12-31T23:59:60Z", None),
            ("2025-02-30T09:00:00Z", None),
            ("", None),
        ] {
            let got = Time::parse(text).map(|time| serde_json::to_string(&time).unwrap());
            assert_eq!(got.as_deref(), want, "{text}");
        }
    }
}

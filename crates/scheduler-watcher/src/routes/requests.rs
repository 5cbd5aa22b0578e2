//! The bodies of requests, and their limits.

use std::{ops::RangeInclusive, time::Duration};

use axum::{
    body::Bytes,
    extract::{FromRequest, Request},
};
use hubside_core::{admin::ApiError, cli::duration};
use serde::{Deserialize, de::DeserializeOwned};

/// The most claims in one reply, and names or ids in one list.
const MAX_BATCH: usize = 1000;
const TTLS: RangeInclusive<Duration> = Duration::from_millis(100)..=Duration::from_hours(1);
const WAITS: RangeInclusive<Duration> = Duration::ZERO..=Duration::from_mins(1);

/// A JSON object, whatever the `Content-Type` says. No body is `{}`.
pub(super) struct Body<T>(pub(super) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        if request.uri().query().is_some_and(|query| !query.is_empty()) {
            return Err(ApiError::bad_request("this route takes a JSON body, and no query"));
        }
        let bytes = Bytes::from_request(request, state).await;
        parse(&bytes.map_err(|error| ApiError::new(error.status(), error.body_text()))?)
            .map(Self)
            .map_err(ApiError::bad_request)
    }
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let json = match bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii() {
        [] => b"{}",
        json @ [b'{', ..] => json,
        _ => return Err("the body must be a JSON object".into()),
    };
    let mut deserializer = serde_json::Deserializer::from_slice(json);
    let body = serde_path_to_error::deserialize(&mut deserializer).map_err(|error| error.to_string())?;
    deserializer.end().map_err(|error| error.to_string()).map(|()| body)
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Claim {
    pub(super) max: Max,
    pub(super) ttl: Ttl,
    pub(super) wait: Wait,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Done {
    pub(super) again: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Retry {}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Extend {
    pub(super) ttl: Ttl,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Add {
    pub(super) placements: Names,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Answers {
    pub(super) done: Names,
    pub(super) retry: Names,
}

#[derive(Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(super) struct Names(pub(super) Vec<String>);

impl TryFrom<Vec<String>> for Names {
    type Error = String;

    fn try_from(names: Vec<String>) -> Result<Self, String> {
        let count = names.len();
        (count <= MAX_BATCH).then_some(Self(names)).ok_or_else(|| format!("{count} is more than {MAX_BATCH}"))
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "i64")]
pub(super) struct Max(pub(super) usize);

impl Default for Max {
    fn default() -> Self {
        Self(1)
    }
}

impl TryFrom<i64> for Max {
    type Error = String;

    fn try_from(max: i64) -> Result<Self, String> {
        let allowed = usize::try_from(max).ok().filter(|max| (1..=MAX_BATCH).contains(max));
        allowed.map(Self).ok_or_else(|| format!("{max} is not from 1 to {MAX_BATCH}"))
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "Span")]
pub(super) struct Ttl(pub(super) Duration);

impl Default for Ttl {
    fn default() -> Self {
        Self(Duration::from_secs(30))
    }
}

impl TryFrom<Span> for Ttl {
    type Error = String;

    fn try_from(span: Span) -> Result<Self, String> {
        span.within(&TTLS).map(Self)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "Span")]
pub(super) struct Wait(pub(super) Duration);

impl TryFrom<Span> for Wait {
    type Error = String;

    fn try_from(span: Span) -> Result<Self, String> {
        span.within(&WAITS).map(Self)
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected seconds, or a duration such as \"30s\"")]
enum Span {
    Seconds(f64),
    Text(String),
}

impl Span {
    fn within(self, limits: &RangeInclusive<Duration>) -> Result<Duration, String> {
        let span = match self {
            Self::Seconds(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Self::Text(text) => Some(duration(&text)?),
        };
        let [least, most] = [limits.start(), limits.end()];
        span.filter(|span| limits.contains(span)).ok_or_else(|| format!("must be from {least:?} to {most:?}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_takes_seconds_or_durations_and_has_defaults() {
        let cases = [
            ("", (1, 30_000, 0)),
            ("\u{feff} {\"max\": 1000, \"ttl\": 0.1, \"wait\": \"1m\"}\r\n", (1000, 100, 60_000)),
        ];
        for (body, want) in cases {
            let Claim { max, ttl, wait } = parse(body.as_bytes()).unwrap();
            assert_eq!((max.0, ttl.0.as_millis(), wait.0.as_millis()), want, "{body}");
        }
    }

    #[test]
    fn a_bad_claim_is_told_which_field_and_why() {
        let deep = format!(r#"{{"ttl": {}"#, "[".repeat(100_000));
        let cases = [
            (r#"{"max": 0}"#, "max: 0 is not from 1 to 1000"),
            (r#"{"max": -1}"#, "max: -1 is not from 1 to 1000"),
            (r#"{"ttl": 1e300}"#, "ttl: must be from 100ms to 3600s"),
            (r#"{"wait": -1}"#, "wait: must be from 0ns to 60s"),
            (r#"{"wait": "soon"}"#, r#"wait: "soon" is not a duration"#),
            (r#"{"ttl": true}"#, "ttl: expected seconds"),
            (r#"{"limit": 1}"#, "unknown field `limit`"),
            ("{} {}", "trailing characters"),
            ("[1]", "must be a JSON object"),
            ("max=1", "must be a JSON object"),
            (&deep, "recursion limit exceeded"),
        ];
        for (body, want) in cases {
            let error = parse::<Claim>(body.as_bytes()).unwrap_err();
            assert!(error.contains(want), "{want}: {error:.200}");
        }
    }
}

//! What an instance runs with, as its leader publishes it for the commands. The chart reads `brake.engaged`.

use std::{fmt, str::FromStr, time::Duration};

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Settings {
    pub(crate) monitor_leases: bool,
    pub(crate) cluster_selector: Option<String>,
    #[serde(flatten)]
    pub(crate) protection: Protection,
    pub(crate) brake: BrakeStatus,
}

/// What makes our taints differ from OCM's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Protection {
    pub(crate) brake_threshold: Threshold,
    #[serde(with = "seconds")]
    pub(crate) taint_after: Duration,
    #[serde(with = "seconds")]
    pub(crate) untaint_after: Duration,
    pub(crate) keep_taints: bool,
}

impl Protection {
    pub(crate) const DEFAULT: Self = Self {
        brake_threshold: Threshold(Some(55.0)),
        taint_after: Duration::from_secs(30),
        untaint_after: Duration::from_mins(1),
        keep_taints: true,
    };
    /// OCM's own rule.
    pub(crate) const OFF: Self = Self {
        brake_threshold: Threshold(None),
        taint_after: Duration::ZERO,
        untaint_after: Duration::ZERO,
        keep_taints: false,
    };
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct BrakeStatus {
    pub(crate) engaged: bool,
    pub(crate) since: Option<Timestamp>,
    pub(crate) silent: usize,
    pub(crate) counted: u32,
}

/// The brake's share in percent, or none for no brake.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Threshold(pub(crate) Option<f64>);

impl FromStr for Threshold {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let percent = text.strip_suffix('%').and_then(|number| number.parse().ok());
        match percent.filter(|percent| (0.0..=100.0).contains(percent)) {
            None if text != "none" => Err("it must be from 0% to 100%, such as 55%, or none"),
            percent => Ok(Self(percent)),
        }
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(percent) => write!(f, "{percent}%"),
            None => f.write_str("none"),
        }
    }
}

impl TryFrom<String> for Threshold {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Threshold> for String {
    fn from(threshold: Threshold) -> Self {
        threshold.to_string()
    }
}

/// A duration as its flag takes it, such as `90s`.
mod seconds {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub(super) fn serialize<S: Serializer>(duration: &Duration, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&format_args!("{}s", duration.as_secs_f64()))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
        hubside_core::cli::duration(&String::deserialize(from)?).map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_a_leader_stored_is_read_and_written_alike() {
        let stored = json!({
            "monitorLeases": true, "clusterSelector": null,
            "brakeThreshold": "55%", "taintAfter": "30s", "untaintAfter": "60s", "keepTaints": true,
            "brake": {"engaged": true, "since": "2026-01-02T03:04:05Z", "silent": 24, "counted": 30},
        });
        let settings = Settings::deserialize(&stored).unwrap();
        assert_eq!((settings.protection, json!(settings)), (Protection::DEFAULT, stored));
    }
}

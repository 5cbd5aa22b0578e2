//! The fields of OCM's objects that we read.

pub(crate) mod addon;
pub(crate) mod cluster;
pub(crate) mod lease;
pub(crate) mod placement;
pub(crate) mod taint;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Deserializer};

/// Reads a time that we cannot represent, such as the last day of the year 9999, as none.
fn lenient_time<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Timestamp>, D::Error> {
    Ok(Option::<String>::deserialize(from)?.and_then(|text| text.parse().ok()))
}

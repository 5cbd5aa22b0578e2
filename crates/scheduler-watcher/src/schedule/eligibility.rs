//! Whether a cluster can take new work at all.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::api::{Cluster, Health};

/// KubeFleet's limit on the age of a heartbeat, and on the time that an agent may be unhealthy.
const TIMEOUT: SignedDuration = SignedDuration::from_secs(300);

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Ineligible {
    #[error("the cluster is leaving the fleet")]
    Leaving,
    #[error("the member agent is not online")]
    NoAgent,
    #[error("the member agent has sent no heartbeat")]
    NoHeartbeat,
    #[error("the last heartbeat is {0:#} old, and the limit is {TIMEOUT:#}")]
    HeartbeatTooOld(SignedDuration),
    #[error("the member agent has not joined")]
    NotJoined,
    #[error("the member agent has not reported its health")]
    NoHealth,
    #[error("the member agent has been unhealthy for more than {TIMEOUT:#}")]
    Unhealthy,
}

pub(crate) fn eligibility(cluster: &Cluster, now: Timestamp) -> Result<(), Ineligible> {
    if cluster.is_leaving() {
        return Err(Ineligible::Leaving);
    }
    let agent = cluster.agent.as_ref().ok_or(Ineligible::NoAgent)?;
    let age = now.duration_since(agent.heartbeat.ok_or(Ineligible::NoHeartbeat)?);
    if age > TIMEOUT {
        let rounded_up = age.as_secs() + i64::from(age.subsec_nanos() > 0);
        return Err(Ineligible::HeartbeatTooOld(SignedDuration::from_secs(rounded_up)));
    }
    if !agent.joined {
        return Err(Ineligible::NotJoined);
    }
    match agent.health {
        Health::Unreported => Err(Ineligible::NoHealth),
        Health::Unhealthy { since } if since.is_none_or(|since| now.duration_since(since) > TIMEOUT) => {
            Err(Ineligible::Unhealthy)
        }
        Health::Unhealthy { .. } | Health::Healthy => Ok(()),
    }
}

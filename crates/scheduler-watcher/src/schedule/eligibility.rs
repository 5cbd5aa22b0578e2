//! Whether a cluster can take new work at all.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::api::{Cluster, Health};

/// How long upstream puts up with silence or ill health.
const PATIENCE: SignedDuration = SignedDuration::from_secs(300);

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Ineligible {
    #[error("the cluster is leaving the fleet")]
    Leaving,
    #[error("the member agent is not online")]
    NoAgent,
    #[error("the member agent has sent no heartbeat")]
    NoHeartbeat,
    #[error("the last heartbeat is {0:#} old, and the limit is {PATIENCE:#}")]
    Silent(SignedDuration),
    #[error("the member agent has not joined")]
    NotJoined,
    #[error("the member agent has not reported its health")]
    NoHealth,
    #[error("the member agent has been unhealthy for more than {PATIENCE:#}")]
    Unhealthy,
}

pub(crate) fn eligibility(cluster: &Cluster, now: Timestamp) -> Result<(), Ineligible> {
    if cluster.deleting {
        return Err(Ineligible::Leaving);
    }
    let agent = cluster.agent.as_ref().ok_or(Ineligible::NoAgent)?;
    let silence = now.duration_since(agent.heartbeat.ok_or(Ineligible::NoHeartbeat)?);
    if silence > PATIENCE {
        let rounded_up = silence.as_secs() + i64::from(silence.subsec_nanos() > 0);
        return Err(Ineligible::Silent(SignedDuration::from_secs(rounded_up)));
    }
    if !agent.joined {
        return Err(Ineligible::NotJoined);
    }
    match agent.health {
        Health::Unreported => Err(Ineligible::NoHealth),
        Health::Unhealthy { since } if since.is_none_or(|since| now.duration_since(since) > PATIENCE) => {
            Err(Ineligible::Unhealthy)
        }
        Health::Unhealthy { .. } | Health::Healthy => Ok(()),
    }
}

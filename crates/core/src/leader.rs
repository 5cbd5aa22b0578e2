//! Leader election on a Lease.

mod election;
mod record;

use std::time::Duration;

use anyhow::ensure;
pub(crate) use election::Election;

use crate::cli::duration;
pub use crate::leadership::Leadership;

/// The flags of the election.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Leader election")]
pub(crate) struct LeaderArgs {
    /// Work only while holding a Lease, so that other replicas can stand by
    #[arg(long = "leader-elect", default_value_t = true)]
    pub(crate) enabled: bool,

    /// How long a standby waits for a silent leader
    #[arg(long = "leader-elect-lease-duration", default_value = "15s", value_name = "DURATION", value_parser = duration)]
    lease_duration: Duration,

    /// How long a leader may fail to renew before it exits
    #[arg(long = "leader-elect-renew-deadline", default_value = "10s", value_name = "DURATION", value_parser = duration)]
    renew_deadline: Duration,

    /// How often the Lease is renewed or tried
    #[arg(long = "leader-elect-retry-period", default_value = "2s", value_name = "DURATION", value_parser = duration)]
    retry_period: Duration,

    /// The namespace of the Lease [default: that of the pod, or of the kubeconfig context]
    #[arg(long = "leader-elect-resource-namespace", value_name = "NAMESPACE")]
    namespace: Option<String>,
}

impl LeaderArgs {
    fn validate(&self) -> anyhow::Result<()> {
        ensure!(!self.retry_period.is_zero(), "--leader-elect-retry-period must be more than 0");
        ensure!(
            self.lease_duration > self.renew_deadline,
            "--leader-elect-lease-duration must be longer than --leader-elect-renew-deadline"
        );
        ensure!(
            self.renew_deadline > self.retry_period.mul_f64(1.2),
            "--leader-elect-renew-deadline must be longer than 1.2 times --leader-elect-retry-period"
        );
        Ok(())
    }
}

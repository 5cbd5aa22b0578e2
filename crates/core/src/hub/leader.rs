//! Leader election on a Lease.

mod election;
mod record;

use std::{sync::Arc, time::Duration};

use anyhow::ensure;
pub(crate) use election::Election;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::cli::duration;

/// The flags of the election.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Leader election")]
pub struct LeaderArgs {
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

/// A shared view of who leads.
#[derive(Clone, Debug, Default)]
pub struct Leadership(Arc<Mutex<Standing>>);

#[derive(Debug, Default)]
struct Standing {
    term: Term,
    holder: Option<String>,
}

#[derive(Clone, Copy, Debug, Default)]
enum Term {
    #[default]
    None,
    /// Checked against the clock at each write, so a process that was paused knows at once.
    Until(Instant),
    /// No election is held.
    Uncontested,
    /// A dry run, which works but never writes.
    ReadOnly,
}

impl Leadership {
    pub(crate) fn without_election(dry_run: bool) -> Self {
        let term = if dry_run { Term::ReadOnly } else { Term::Uncontested };
        Self(Arc::new(Mutex::new(Standing { term, holder: None })))
    }

    /// Whether this replica is the one that works. Without an election, it always is.
    pub fn is_leader(&self) -> bool {
        match self.0.lock().term {
            Term::None => false,
            Term::Until(end) => Instant::now() < end,
            Term::Uncontested | Term::ReadOnly => true,
        }
    }

    /// The identity in the Lease when we last read it: `<hostname>_<uuid>`.
    pub fn holder(&self) -> Option<String> {
        self.0.lock().holder.clone()
    }

    pub(crate) fn may_write(&self) -> bool {
        let read_only = matches!(self.0.lock().term, Term::ReadOnly);
        !read_only && self.is_leader()
    }
}

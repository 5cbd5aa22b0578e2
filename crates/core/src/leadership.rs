//! Who leads, as the election tells the client and the services.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;

use crate::object::{Exists, Object};

/// A shared view of who leads.
#[derive(Clone, Debug, Default)]
pub struct Leadership(Arc<Mutex<Status>>);

#[derive(Debug, Default)]
pub(super) struct Status {
    pub(super) mode: Mode,
    pub(super) holder: Option<String>,
    pub(super) last_failed_write: Option<Instant>,
    /// The JSON that the leader keeps on its Lease.
    pub(super) settings: Option<String>,
    /// The Lease, once this replica has seen it.
    pub(super) lease: Option<Object<Exists>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Mode {
    #[default]
    Standby,
    /// The renew deadline is checked at each write, so a process that was paused stops writing at once.
    LeaderUntil(Instant),
    /// No election is held.
    Alone,
    /// A dry run, which works but never writes.
    ReadOnly,
}

impl Leadership {
    pub(crate) fn without_election(dry_run: bool) -> Self {
        let mode = if dry_run { Mode::ReadOnly } else { Mode::Alone };
        Self(Arc::new(Mutex::new(Status { mode, ..Status::default() })))
    }

    /// Whether this replica is the one that works. Without an election, it always is.
    pub fn is_leader(&self) -> bool {
        match self.status().mode {
            Mode::Standby => false,
            Mode::LeaderUntil(deadline) => Instant::now() < deadline,
            Mode::Alone | Mode::ReadOnly => true,
        }
    }

    /// The identity in the Lease when we last read it: `<hostname>_<uuid>`.
    pub fn holder(&self) -> Option<String> {
        self.status().holder.clone()
    }

    /// The election's Lease, for an Event about the service as a whole.
    pub fn lease(&self) -> Option<Object<Exists>> {
        self.status().lease.clone()
    }

    /// When this replica last failed to read or write the Lease, lost races aside.
    pub fn last_failed_write(&self) -> Option<Instant> {
        self.status().last_failed_write
    }

    pub(super) fn may_write(&self) -> bool {
        let read_only = matches!(self.status().mode, Mode::ReadOnly);
        !read_only && self.is_leader()
    }

    pub(super) fn status(&self) -> MutexGuard<'_, Status> {
        self.0.lock()
    }
}
